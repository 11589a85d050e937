"""The run folder's copy of a table.

The file holds each column's codes as they are in memory, and its text in small Arrow blocks, so that a few rows can be
fetched without reading the rest. An index follows in JSON, and then the index's position in eight bytes.
"""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import msgspec
import numpy as np
import polars as pl

from linkwright.arrays import Ints
from linkwright.errors import RunError
from linkwright.records.table import Column, Dialect, Table

_MAGIC = b"linkwright records 1\n"
_BLOCK = 1 << 15


class _Part(msgspec.Struct, frozen=True):
    """Block i is the bytes from `bounds[i]` to `bounds[i + 1]`. With no `dtype`, the blocks hold every row's text."""

    bounds: list[int]
    dtype: str | None
    codes_at: int


class _Index(msgspec.Struct, frozen=True):
    rows: int
    dialect: Dialect
    parts: dict[str, _Part]


def dump(table: Table, file: IO[bytes]) -> None:
    file.write(_MAGIC)
    parts = {}
    for header, held in table.parts.items():
        text = held.values if isinstance(held, Column) else held
        bounds = [file.tell()]
        for start in range(0, len(text), _BLOCK):
            block = io.BytesIO()
            # The newer layout of text would bring along the buffers of rows that were dropped.
            some = text.slice(start, _BLOCK).cast(pl.String).to_frame("text")
            some.write_ipc_stream(block, compat_level=pl.CompatLevel.oldest())
            bounds.append(bounds[-1] + file.write(block.getbuffer()))
        dtype = None
        if isinstance(held, Column):
            dtype = np.min_scalar_type(-len(text) - 1).str
            file.write(np.ascontiguousarray(held.codes, dtype).data)
        parts[header] = _Part(bounds, dtype, bounds[-1])
    position = file.tell()
    file.write(msgspec.json.encode(_Index(table.height, table.dialect, parts)) + position.to_bytes(8))


def load(path: Path, name: str) -> Table:
    with _opened(path) as (data, index):
        columns: dict[str, Column | pl.Series] = {}
        for header, part in index.parts.items():
            text = _text(data, part, range(len(part.bounds) - 1)).rechunk().alias(header)
            columns[header] = Column(_codes(data, part, index).astype(np.int32), text) if part.dtype else text
        return Table(name, columns, index.dialect)


def load_rows(path: Path, rows: Ints | list[int]) -> pl.DataFrame:
    rows = np.asarray(rows, np.int64)
    with _opened(path) as (data, index):
        if len(rows) and not 0 <= rows.min() <= rows.max() < index.rows:
            raise IndexError(f"{path} has rows 0 to {index.rows - 1}, not {rows.min()} to {rows.max()}")
        columns = {}
        for header, part in index.parts.items():
            at = _codes(data, part, index)[rows].astype(np.int64) if part.dtype else rows
            block, offset = np.divmod(at, _BLOCK)
            needed = np.bincount(block[at >= 0], minlength=1) > 0
            text = _text(data, part, np.flatnonzero(needed).tolist()).extend_constant(None, 1)
            columns[header] = text.gather(np.where(at < 0, -1, (needed.cumsum() - 1)[block] * _BLOCK + offset))
        return pl.DataFrame(columns)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Ints, _Index]]:
    try:
        data = np.asarray(np.memmap(path, np.uint8, "r"))
        if data[: len(_MAGIC)].tobytes() != _MAGIC:
            raise ValueError("it is not a copy of records from this version")
        yield data, msgspec.json.decode(data[int.from_bytes(data[-8:].tobytes()) : -8].tobytes(), type=_Index)
    except (OSError, ValueError, msgspec.DecodeError, pl.exceptions.PolarsError) as error:
        raise RunError(f"{path} is missing or damaged ({error}). Run the linkage again.") from error


def _codes(data: Ints, part: _Part, index: _Index) -> Ints:
    return np.frombuffer(data, np.dtype(part.dtype), index.rows, part.codes_at)


def _text(data: Ints, part: _Part, blocks: Iterable[int]) -> pl.Series:
    found = [pl.read_ipc_stream(data[part.bounds[i] : part.bounds[i + 1]].tobytes()).to_series() for i in blocks]
    return pl.concat(found) if found else pl.Series([], dtype=pl.String)
