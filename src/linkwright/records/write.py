"""Tables to files."""

from pathlib import Path

import polars as pl

from linkwright.arrays import Ints
from linkwright.records.table import Table


def write(frame: pl.DataFrame, path: str | Path) -> None:
    frame.write_parquet(path) if Path(path).suffix == ".parquet" else frame.write_csv(path)


def store(table: Table, path: str | Path) -> None:
    table.frame.cast(pl.String).write_ipc(path)


def restore(path: str | Path, name: str) -> Table:
    return Table(name, pl.scan_ipc(path, glob=False).collect())


def restore_rows(path: str | Path, rows: Ints | list[int]) -> pl.DataFrame:
    return restore(path, "").frame[rows]
