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
    a, b = (
        table[rng.permutation(table.height)].select(
            pl.format(side + "{}", pl.int_range(1, pl.len() + 1)).alias("rid"), pl.all()
        )
        for side, table in (("a", a), ("b", b))
    )
    truth = pl.concat([a, b]).select("rid", entity=pl.format("e{}", pl.col("person") + 1))
    return Synthetic(a.drop("person"), b.drop("person"), truth)
