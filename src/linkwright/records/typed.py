"""Typed columns as the text that a CSV file of them would hold."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import polars as pl

from linkwright.errors import InputError
from linkwright.records.assemble import assemble, wanted
from linkwright.records.encode import BATCH_ROWS
from linkwright.records.headers import header_names
from linkwright.records.table import Dialect, Table

LIST_SEPARATOR = "; "


def as_text(value: pl.Expr, dtype: Any) -> pl.Expr:
    if dtype.is_float():
        whole = value.cast(pl.Int128, strict=False).cast(pl.String)
        text = pl.when((value == value.floor()) & (value.abs() < 1e30)).then(whole).otherwise(value.cast(pl.String))
        return pl.when(value.is_not_nan()).then(text)
    if isinstance(dtype, pl.Decimal):
        return value.cast(pl.String).str.replace(r"\.0+$", "")
    if isinstance(dtype, pl.Datetime):
        local = value.dt.replace_time_zone(None)
        return local.dt.to_string("%Y-%m-%d %H:%M:%S%.f").str.strip_suffix(" 00:00:00")
    if isinstance(dtype, pl.Duration):
        return value.dt.to_string("iso")
    if isinstance(dtype, pl.Array):
        return as_text(value.arr.to_list(), pl.List(dtype.inner))
    if isinstance(dtype, pl.List):
        return value.list.eval(as_text(pl.element(), dtype.inner)).list.join(LIST_SEPARATOR)
    if isinstance(dtype, pl.Struct):
        parts = [as_text(value.struct[i], field.dtype) for i, field in enumerate(dtype.fields)]
        return pl.concat_str(parts or [pl.lit("")], separator=" ", ignore_nulls=True)
    if isinstance(dtype, pl.BaseExtension):
        return as_text(value.ext.storage(), dtype.ext_storage())
    return value.cast(pl.String)


def series_text(values: pl.Series) -> pl.Series:
    if values.dtype == pl.Object:
        return objects_text(values.to_list())
    return values.to_frame("x").select(as_text(pl.col("x"), values.dtype)).to_series()


def objects_text(values: list[Any]) -> pl.Series:
    """Python objects of any mix of types, converted a type at a time."""
    kinds = list(map(type, values))
    if set(kinds) <= {str, type(None)}:
        return pl.Series(values, dtype=pl.String)
    numbers = {kind: i for i, kind in enumerate(set(kinds))}
    which = np.fromiter(map(numbers.__getitem__, kinds), np.int32, len(kinds))
    text = pl.repeat(None, len(values), dtype=pl.String, eager=True)
    for number in numbers.values():
        rows = np.flatnonzero(which == number)
        part = list(map(values.__getitem__, rows.tolist()))
        typed = pl.Series(part, strict=False)
        lost = typed.dtype == pl.Object or (typed.has_nulls() and part[0] is not None)
        text.scatter(rows, pl.Series(list(map(str, part))) if lost else series_text(typed))
    return text


def read_lazy(frame: pl.LazyFrame, name: str, skip: Collection[str], dialect: Dialect) -> Table:
    """A struct column `address` becomes `address.city` and so on."""
    schema = frame.collect_schema()
    names = header_names(schema)
    top = wanted(name, names, skip)
    leaves = [leaf for i, dtype in enumerate(schema.dtypes()) if i in top for leaf in _leaves(top[i], pl.nth(i), dtype)]
    kept = wanted(name, header_names(header for header, _ in leaves), skip)
    if not names:
        raise InputError(f"{name} has no columns.")
    text = frame.select(leaves[i][1].alias(str(i)) for i in kept)
    batches = (batch.get_columns() for batch in text.collect_batches(chunk_size=BATCH_ROWS))
    return assemble(name, kept.values(), batches, dialect)


def _leaves(header: str, value: pl.Expr, dtype: Any) -> Iterator[tuple[str, pl.Expr]]:
    if isinstance(dtype, pl.Struct):
        for i, field in enumerate(dtype.fields):
            yield from _leaves(f"{header}.{field.name}", value.struct[i], field.dtype)
    else:
        yield header, as_text(value, dtype)
