"""Any file or frame as a Table of text."""

import io
import os
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import polars as pl
from msgspec.structs import replace

from linkwright.errors import InputError
from linkwright.records import formats
from linkwright.records.assemble import wanted
from linkwright.records.delimited import as_utf8, read_delimited
from linkwright.records.frames import lazy_frame
from linkwright.records.table import Dialect, Table
from linkwright.records.typed import read_lazy
from linkwright.records.workbook import read_workbook


def read(source: Any, dialect: Dialect = Dialect(), *, name: str | None = None, skip: Collection[str] = ()) -> Table:  # noqa: B008
    """Read a path, or a pandas, Polars, Arrow or DuckDB table, leaving out the columns in `skip`.

    What `dialect` leaves open is inferred, and the table's own dialect says what was used.
    """
    if isinstance(source, Table):
        return source.select(wanted(source.name, source.headers, skip).values(), name=name)
    is_path = isinstance(source, str | os.PathLike)
    name = name or (os.fspath(source) if is_path else "the table")
    try:
        if isinstance(source, io.BytesIO):
            return read_delimited(source.getvalue(), dialect, name, skip)
        if is_path:
            return _read_path(Path(source).expanduser(), dialect, name, skip)
        return read_lazy(lazy_frame(source, name, skip), name, skip, Dialect())
    except FileNotFoundError:
        raise InputError(f"{name}: no such file.") from None
    except UnicodeError:
        raise InputError(
            f"{name} is not {dialect.encoding or 'UTF-8'} text. Name its encoding with --encoding: often cp1252 for a "
            'CSV file from Windows, or utf-16 for "Unicode text".'
        ) from None
    except (OSError, EOFError, zlib.error, pl.exceptions.PolarsError) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
        raise InputError(
            f"{name} cannot be read ({reason}). Check that it is whole and that you may read it."
        ) from error


def _read_path(path: Path, dialect: Dialect, name: str, skip: Collection[str]) -> Table:
    book, mark, sheet = str(path).rpartition("#")
    if mark and not path.exists() and Path(book).is_file():
        path, dialect = Path(book), replace(dialect, sheet=sheet)
    if path.is_dir():
        return read_lazy(formats.scan_folder(path, name), name, skip, Dialect())
    if path.is_file() and path.suffix.lower() in formats.STATISTICAL:
        scan = formats.scan_statistical(path, dialect.encoding, name, skip)
        return read_lazy(scan, name, skip, Dialect(encoding=dialect.encoding))
    with path.open("rb") as file:
        start = file.read(8)
        source = path.absolute() if path.is_file() else start + file.read()  # a pipe can be read only once
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_workbook(source, dialect, name, skip)
    if start.startswith(b"PAR1\x15") or path.suffix.lower() == ".parquet":
        return read_lazy(pl.scan_parquet(source, glob=False, hive_partitioning=False), name, skip, Dialect())
    if start.startswith(b"ARROW1\0"):
        return read_lazy(pl.scan_ipc(source, glob=False, hive_partitioning=False), name, skip, Dialect())
    if start.startswith(b"\xff\xff\xff\xff"):
        return read_lazy(pl.read_ipc_stream(source).lazy(), name, skip, Dialect())
    if start.startswith(b'{"') or path.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson", ".json")):
        source, encoding = as_utf8(source, dialect.encoding)
        return read_lazy(
            formats.scan_json(source, document=".json" in path.suffixes), name, skip, Dialect(encoding=encoding)
        )
    return read_delimited(source, dialect, name, skip)
