"""A table of text as the user gave it, and its columns as codes over distinct values."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from msgspec import Struct

from linkwright.arrays import Ints


class Dialect(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """How a file is laid out. None is inferred on reading, or does not apply to the format."""

    encoding: str | None = None
    separator: str | None = None
    header_row: int | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Column:
    """Row i holds `values[codes[i]]`, or nothing where its int32 code is -1."""

    codes: Ints
    values: pl.Series

    def counts(self) -> Ints:
        """The number of rows that hold each value."""
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]


@dataclass(frozen=True)
class Table:
    """`name` is what messages call the table. Every column of `frame` is text: String or Categorical."""

    name: str
    frame: pl.DataFrame
    dialect: Dialect = field(default_factory=Dialect)
    _columns: dict[str, Column] = field(default_factory=dict, init=False, repr=False, compare=False)

    def column(self, name: str) -> Column:
        if name not in self._columns:
            text = self.frame[name].cast(pl.String)
            values = text.drop_nulls().unique(maintain_order=True)
            codes = text.cast(pl.Enum(values)).to_physical().cast(pl.Int32).fill_null(-1)
            self._columns[name] = Column(codes.to_numpy(), values)
        return self._columns[name]

    def take(self, rows: Ints) -> "Table":
        return Table(self.name, self.frame[rows], self.dialect)
