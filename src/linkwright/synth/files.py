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

    def write(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write a.csv, b.csv and truth.csv. Files of those names may be real data, so they are kept by default."""
        tables = {Path(folder, f"{name}.csv"): getattr(self, name) for name in ("a", "b", "truth")}
        for path in tables:
            if path.exists() and not overwrite:
                raise InputError(f"{path} already exists. Choose another folder, or replace it with --overwrite.")
        try:
            Path(folder).mkdir(parents=True, exist_ok=True)
            for path, table in tables.items():
                table.write_csv(path)
        except OSError as error:
            raise InputError(f"Cannot write to {folder}: {error}. Choose another folder.") from error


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
