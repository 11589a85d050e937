"""Tables that are already in memory: Polars, pandas, Arrow and DuckDB."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import polars as pl

from linkwright.errors import InputError
from linkwright.records.assemble import wanted
from linkwright.records.headers import header_names
from linkwright.records.typed import objects_text


def lazy_frame(source: Any, name: str, skip: Collection[str]) -> pl.LazyFrame:
    if isinstance(source, pl.LazyFrame):
        return source
    if isinstance(source, pl.DataFrame):
        return pl.LazyFrame({t.name: objects_text(t.to_list()) if t.dtype == pl.Object else t for t in source})
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return _from_pandas(source, name, skip)
    if hasattr(source, "__arrow_c_stream__"):
        return _from_arrow(source, name, skip)
    if isinstance(source, Mapping):
        return pl.LazyFrame({str(header): objects_text(list(values)) for header, values in source.items()})
    if isinstance(source, list) and source and all(isinstance(row, Mapping) for row in source):
        headers = dict.fromkeys(header for row in source for header in row)
        return lazy_frame({header: [row.get(header) for row in source] for header in headers}, name, skip)
    raise InputError(
        f"{name} is of type {type(source).__name__}. Pass a path, or a pandas, Polars, Arrow or DuckDB table."
    )


def _from_arrow(source: Any, name: str, skip: Collection[str]) -> pl.LazyFrame:
    if hasattr(source, "sql_query"):  # DuckDB, which need not compute the columns that are left out
        kept = wanted(name, header_names(source.columns), skip)
        source = source.project(", ".join(f"#{i + 1}" for i in kept) or "*")
    elif hasattr(source, "rename_columns"):
        source = source.rename_columns(header_names(source.column_names))
    return pl.DataFrame(source).lazy()


def _from_pandas(frame: Any, name: str, skip: Collection[str]) -> pl.LazyFrame:
    """An index that has a name is a column."""
    if levels := [level for level in frame.index.names if level is not None and level not in frame.columns]:
        frame = frame.reset_index(levels)
    headers = [" ".join(map(str, header)) if isinstance(header, tuple) else str(header) for header in frame.columns]
    kept = wanted(name, header_names(headers), skip)
    return pl.LazyFrame({header: _pandas_column(frame.iloc[:, i]) for i, header in kept.items()})


def _pandas_column(column: Any) -> pl.Series:
    if getattr(column.dtype, "tz", None) is not None:
        column = column.dt.tz_localize(None)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(column.to_numpy())
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "mM":
        return pl.Series(column.dt.as_unit("us").to_numpy())
    if getattr(column.dtype, "storage", None) == "pyarrow":
        return pl.Series(column)
    values = column.astype(object).to_numpy(copy=True)
    values[column.isna().to_numpy()] = None
    return objects_text(values.tolist())
