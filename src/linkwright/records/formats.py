"""Files whose columns have types: Parquet, Arrow, JSON, SAS, Stata and SPSS."""

import io
from collections.abc import Collection
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from linkwright.errors import InputError
from linkwright.records.assemble import wanted
from linkwright.records.delimited import opened
from linkwright.records.extras import require
from linkwright.records.typed import as_text, objects_text, series_text

STATISTICAL = {
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
}


def scan_folder(folder: Path, name: str) -> pl.LazyFrame:
    """Every part, in order of name. Parts may differ in their columns, and folders such as `year=2020` add one."""
    parts = [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file()
        and not any(step.startswith((".", "_")) and "=" not in step for step in path.relative_to(folder).parts)
    ]
    if not parts:
        raise InputError(f"{name} is a folder with no Parquet files. Name a file, or a folder of Parquet files.")
    return pl.concat([_part(path, folder, name) for path in parts], how="diagonal")


def _part(path: Path, folder: Path, name: str) -> pl.LazyFrame:
    with path.open("rb") as file:
        if file.read(4) != b"PAR1":
            raise InputError(
                f"{name}: {path.relative_to(folder)} is not Parquet. Name one file, or a folder of Parquet files only."
            )
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    schema = scan.collect_schema()
    keys = dict(step.split("=", 1) for step in path.relative_to(folder).parts[:-1] if "=" in step)
    # Text first, since a column that is whole numbers in one part is often floats in another.
    return scan.select(
        (pl.nth(i) if isinstance(dtype, pl.Struct) else as_text(pl.nth(i), dtype)).alias(header)
        for i, (header, dtype) in enumerate(schema.items())
    ).with_columns(
        pl.lit(None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value), pl.String).alias(key)
        for key, value in keys.items()
        if key not in schema
    )


def scan_json(source: Path | bytes, *, document: bool) -> pl.LazyFrame:
    """JSON Lines, or an array of objects, which a `document` may wrap. A key that first comes late is kept."""
    with opened(source, "utf-8") as text:
        start = text.read(1 << 12).lstrip()
        text.seek(0)
        data = text.read().encode()
    if (
        not start.startswith("[")
        and start.partition("\n")[0].strip() != "{"
        and (not document or b"\n" in data.strip())
    ):
        return pl.scan_ndjson(io.BytesIO(data), infer_schema_length=None)
    frame = pl.read_json(data, infer_schema_length=None)
    lists = [part for part in frame if isinstance(part.dtype, pl.List) and isinstance(part.dtype.inner, pl.Struct)]
    if not start.startswith("[") and len(lists) == 1 and document:
        frame = lists[0][0].struct.unnest()
    return frame.lazy()


def scan_statistical(path: Path, encoding: str | None, name: str, skip: Collection[str]) -> pl.LazyFrame:
    """A value that has a label is read as the label, since the numbers behind labels differ from file to file."""
    pyreadstat = require("pyreadstat", "stats", name)
    suffix = path.suffix.lower()
    reader = getattr(pyreadstat, STATISTICAL[suffix])
    options = {"output_format": "polars"} | ({"encoding": encoding} if encoding and suffix != ".por" else {})
    try:
        _, meta = reader(str(path), metadataonly=True, **options)
        frame, meta = reader(str(path), usecols=list(wanted(name, meta.column_names, skip).values()), **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(
            f"{name} cannot be read as a {suffix} file ({error}). Export it again, or give --encoding."
        ) from None
    columns = {column.name: series_text(column) for column in frame}
    for header, labels in meta.variable_value_labels.items():
        if header in columns and labels:
            columns[header] = columns[header].replace(objects_text(list(labels)), list(labels.values()))
    return pl.LazyFrame(columns)
