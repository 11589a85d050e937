"""Batches of text to a Table, within the stated limits."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np
import polars as pl

from linkwright.arrays import Ints
from linkwright.errors import InputError
from linkwright.memory import reserve
from linkwright.records.encode import Encoder
from linkwright.records.ids import header_key
from linkwright.records.table import Column, Dialect, Table
from linkwright.text import see
from linkwright.work import spread

MAX_CELL = 32_767
MAX_COLUMNS = 2_000


def wanted(name: str, headers: Sequence[str], skip: Collection[str]) -> dict[int, str]:
    """The position and header of each column to read."""
    see(headers)
    loose = {header_key(header) for header in skip if header not in headers}
    kept = {i: header for i, header in enumerate(headers) if header not in skip and header_key(header) not in loose}
    if len(kept) > MAX_COLUMNS:
        raise InputError(f"{name}: {len(kept):,} columns, and the limit is {MAX_COLUMNS:,}. Save only those to link.")
    return kept


def assemble(name: str, headers: Iterable[str], batches: Iterable[list[pl.Series]], dialect: Dialect) -> Table:
    """Each batch holds one String series for each header."""
    growing = [_Growing(name, header) for header in headers]
    for batch in batches:
        reserve(100 * sum(map(len, batch)) + 4 * sum(part.rows for part in growing), f"Reading {name}")
        spread(lambda job: job[0].add(job[1]), zip(growing, batch, strict=False))
    return Table(name, {part.header: part.finish() for part in growing}, dialect)


class _Growing:
    """One column. It is kept as codes, unless its first batch is nearly unique, as an id is."""

    def __init__(self, name: str, header: str) -> None:
        self.name, self.header, self.rows = name, header, 0
        self.encoder: Encoder | None = Encoder()
        self.codes: list[Ints] = [np.empty(0, np.int32)]
        self.text: list[pl.Series] = []

    def add(self, text: pl.Series) -> None:
        new = text
        if self.encoder is not None:
            self.codes.append(self.encoder.encode(text))
            new = self.encoder.newest
            if not self.rows and len(self.encoder) > 0.95 * len(text):
                self.encoder, new = None, text
        sizes = new.str.len_bytes() if len(new) else None
        if sizes is not None and (sizes > MAX_CELL).any():
            self._check_length(text)
        if self.encoder is None:
            self.text.append(text.set(sizes == 0, None) if sizes is not None and sizes.min() == 0 else text)
        self.rows += len(text)

    def finish(self) -> Column | pl.Series:
        if self.encoder is None:
            text, self.text = self.text, []
            return pl.concat(text, rechunk=True)
        codes, self.codes = self.codes, []
        return Column(np.concatenate(codes), self.encoder.values().alias(self.header))

    def _check_length(self, text: pl.Series) -> None:
        for row in (text.str.len_chars() > MAX_CELL).arg_true().head(1):
            raise InputError(
                f'{self.name}: column "{self.header}" has {len(text[row]):,} characters on row {self.rows + row + 1}, '
                f"starting {text[row][:20]!r}, and the limit is {MAX_CELL:,}. Shorten it, or leave the column out "
                "with --never-read."
            )
