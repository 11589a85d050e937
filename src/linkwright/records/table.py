"""A table of text as the user gave it, and its columns as codes over distinct values."""

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from threading import Lock

import numpy as np
import polars as pl
from msgspec import Struct

from linkwright.arrays import Ints
from linkwright.records.encode import BATCH_ROWS, Encoder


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

    @property
    def rows(self) -> int:
        return len(self.codes)

    def counts(self) -> Ints:
        """The number of rows that hold each value."""
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def text(self) -> pl.Series:
        """Each row's value, as a Categorical whose categories no other column or job shares."""
        size = len(self.values)
        physical = pl.UInt8 if size < 1 << 7 else pl.UInt16 if size < 1 << 15 else pl.UInt32
        values = self.values.cast(pl.Categorical(pl.Categories.random(physical=physical)))
        return values.extend_constant(None, 1).rechunk().gather(self.codes)


@dataclass(frozen=True)
class Table:
    """`name` is what messages call the table. Every column of `frame` is text: String or Categorical."""

    name: str
    frame: pl.DataFrame
    dialect: Dialect = field(default_factory=Dialect)
    _columns: dict[str, Column] = field(default_factory=dict, init=False, repr=False, compare=False)
    _locks: dict[str, Lock] = field(default_factory=dict, init=False, repr=False, compare=False)

    @classmethod
    def of(cls, name: str, columns: Mapping[str, Column | pl.Series], dialect: Dialect) -> "Table":
        """A table that keeps the codes of the columns that already have them."""
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            text = pool.map(lambda part: part.text() if isinstance(part, Column) else part, columns.values())
            table = cls(name, pl.DataFrame(dict(zip(columns, text, strict=True))), dialect)
        table._columns.update({header: part for header, part in columns.items() if isinstance(part, Column)})
        return table

    def column(self, name: str) -> Column:
        """The values are those that occur, in order of first appearance. Threads may call this at once."""
        with self._locks.setdefault(name, Lock()):
            if name not in self._columns:
                text, encoder = self.frame[name], Encoder()
                codes = np.empty(len(text), np.int32)
                for start in range(0, len(text), BATCH_ROWS):
                    codes[start : start + BATCH_ROWS] = encoder.encode(text.slice(start, BATCH_ROWS).cast(pl.String))
                self._columns[name] = Column(codes, encoder.values().alias(name))
            return self._columns[name]

    def held(self, name: str) -> Column | pl.Series:
        """A column in the form that costs nothing to get: its codes if it has them, else its text."""
        return self._columns.get(name) or self.frame[name]

    def select(self, names: Iterable[str], *, name: str | None = None) -> "Table":
        table = Table(name or self.name, pl.DataFrame([self.frame[header] for header in names]), self.dialect)
        table._columns.update({key: self._columns[key] for key in table.frame.columns if key in self._columns})
        return table

    def take(self, rows: Ints) -> "Table":
        return Table(self.name, self.frame[rows], self.dialect)

    def __reduce__(self) -> tuple[object, ...]:
        return Table, (self.name, self.frame, self.dialect)
