"""A table of text as the user gave it, and its columns as codes over distinct values."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from threading import Lock

import numpy as np
import polars as pl
from msgspec import Struct

from linkwright.arrays import Ints
from linkwright.records.encode import BATCH_ROWS, Encoder, tally
from linkwright.work import spread

Rows = Ints | list[int] | slice


class Dialect(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """How a file is laid out. None is inferred on reading, or does not apply to the format.

    `header_row` counts from 1, blank rows included, and is 0 for a file with no header.
    """

    encoding: str | None = None
    separator: str | None = None
    header_row: int | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Column:
    """Row i holds `values[codes[i]]`, or nothing where its int32 code is -1."""

    codes: Ints
    values: pl.Series

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def rows(self) -> int:
        return len(self.codes)

    def counts(self) -> Ints:
        """The number of rows that hold each value."""
        return tally(self.codes, len(self.values))

    def text(self, rows: Rows = slice(None)) -> pl.Series:
        return self.values.extend_constant(None, 1).rechunk().gather(self.codes[rows])

    def categorical(self) -> pl.Series:
        """Each row's value, as a Categorical whose categories no other column or job shares."""
        size = len(self.values)
        physical = pl.UInt8 if size < 1 << 7 else pl.UInt16 if size < 1 << 15 else pl.UInt32
        return replace(self, values=self.values.cast(pl.Categorical(pl.Categories.random(physical=physical)))).text()


class Table:
    """`name` is what messages call the table. Each of its `parts` is a column of text, as codes or as a Series."""

    def __init__(
        self, name: str, parts: pl.DataFrame | Mapping[str, Column | pl.Series], dialect: Dialect | None = None
    ) -> None:
        self.name, self.dialect = name, dialect or Dialect()
        self.parts: dict[str, Column | pl.Series] = {**(parts.to_dict() if isinstance(parts, pl.DataFrame) else parts)}
        self.headers = list(self.parts)
        self.height = len(next(iter(self.parts.values()), ()))
        self._locks: dict[str, Lock] = {}

    @cached_property
    def frame(self) -> pl.DataFrame:
        """String and Categorical columns. On a large table `text` and `rows` cost much less."""
        text = spread(lambda part: part.categorical() if isinstance(part, Column) else part, self.parts.values())
        return pl.DataFrame(dict(zip(self.headers, text, strict=True)))

    def text(self, header: str, rows: Rows = slice(None)) -> pl.Series:
        part = self.parts[header]
        if isinstance(part, Column):
            found = part.text(rows)
        else:
            found = part[rows] if isinstance(rows, slice) else part.gather(rows)
        return found.cast(pl.String).alias(header)

    def rows(self, rows: Rows) -> pl.DataFrame:
        return pl.DataFrame(spread(lambda header: self.text(header, rows), self.headers))

    def column(self, name: str) -> Column:
        """The values are those that occur, in order of first appearance. Threads may call this at once."""
        with self._locks.setdefault(name, Lock()):
            if not isinstance(part := self.parts[name], Column):
                codes, encoder = np.empty(self.height, np.int32), Encoder()
                for start in range(0, self.height, BATCH_ROWS):
                    codes[start : start + BATCH_ROWS] = encoder.encode(part.slice(start, BATCH_ROWS).cast(pl.String))
                part = self.parts[name] = Column(codes, encoder.values().alias(name))
            return part

    def select(self, names: Iterable[str], *, name: str | None = None) -> "Table":
        return Table(name or self.name, {header: self.parts[header] for header in names}, self.dialect)

    def take(self, rows: Ints | slice) -> "Table":
        return Table(self.name, self.frame[rows], self.dialect)

    def __reduce__(self) -> tuple[object, ...]:
        return Table, (self.name, self.frame, self.dialect)
