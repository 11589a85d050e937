"""A pair of synthetic files with their truth."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl
from numpy.random import Generator

from linkwright.errors import InputError


@dataclass(frozen=True)
class Synthetic:
    """Two tables with the id column `rid`, and `truth`, which gives each rid's entity."""

    a: pl.DataFrame
    b: pl.DataFrame
    truth: pl.DataFrame

    def write(self, folder: str | Path, *, overwrite: bool = False) -> dict[Path, int]:
        """Write a.csv, b.csv and truth.csv, and return the number of rows in each."""
        return write_tables({"a": self.a, "b": self.b, "truth": self.truth}, folder, overwrite)


def write_tables(tables: dict[str, pl.DataFrame], folder: str | Path, overwrite: bool) -> dict[Path, int]:
    """Files that already have these names may be real data, so they are kept unless `overwrite` is set."""
    files = {Path(folder, f"{name}.csv"): table for name, table in tables.items()}
    try:
        for path in files:
            if path.exists() and not overwrite:
                raise InputError(f"{path} already exists. Choose another folder, or replace it with --overwrite.")
        Path(folder).mkdir(parents=True, exist_ok=True)
        for path, table in files.items():
            table.write_csv(path)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error}. Choose another folder.") from error
    return {path: table.height for path, table in files.items()}


def shuffled(rng: Generator, a: pl.DataFrame, b: pl.DataFrame) -> Synthetic:
    """Shuffle and number both tables, and move their `person` column to the truth."""
    a, b = (numbered(table[rng.permutation(table.height)], side) for side, table in (("a", a), ("b", b)))
    return Synthetic(a.drop("person"), b.drop("person"), truth_of(a, b))


def numbered(table: pl.DataFrame, prefix: str) -> pl.DataFrame:
    return table.select(pl.format(prefix + "{}", pl.int_range(1, pl.len() + 1)).alias("rid"), pl.all())


def truth_of(*tables: pl.DataFrame) -> pl.DataFrame:
    return pl.concat(table.select("rid", entity=pl.format("e{}", pl.col("person") + 1)) for table in tables)
