"""Any file or frame as a Table of text."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import polars as pl

from linkwright.errors import InputError
from linkwright.records.table import Dialect, Table


def read(source: Any, dialect: Dialect = Dialect(), *, name: str | None = None, skip: Collection[str] = ()) -> Table:  # noqa: B008
    if isinstance(source, Table):
        frame, name = source.frame, name or source.name
    elif isinstance(source, str | Path):
        name = name or str(source)
        if not Path(source).exists():
            raise InputError(f"{name}: no such file.")
        if Path(source).suffix == ".parquet":
            frame = pl.read_parquet(source, glob=False)
        else:
            frame = pl.read_csv(source, infer_schema=False, glob=False, separator=dialect.separator or ",")
    else:
        frame = source.collect() if isinstance(source, pl.LazyFrame) else pl.DataFrame(source)
    return Table(name or "the table", frame.drop(skip, strict=False).cast(pl.String), dialect)
