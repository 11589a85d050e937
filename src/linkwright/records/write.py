"""Tables to files that appear whole, and that only their owner can read."""

import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import polars as pl

from linkwright.arrays import Ints
from linkwright.errors import InputError, RunError
from linkwright.records import stored
from linkwright.records.assemble import MAX_CELL
from linkwright.records.extras import require
from linkwright.records.table import Table
from linkwright.records.typed import as_text, series_text
from linkwright.work import spread

SHEET_ROWS = 1_048_575
_SHEET_COLUMNS = 16_384
_FORMULA = r"^\s*(?:=|[-+@]\s*\S)"
_NUMBER = r"^\s*[-+](?:[0-9]+[.,]?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?\s*$"
# Ids must come back exactly, and one such as "-x7_Q" can call nothing.
_PLAIN_ID = r"^[-+@][\w.-]*$"
_ID_COLUMNS = ("id", "id_a", "id_b")


def write(frame: pl.DataFrame, path: str | Path) -> None:
    """Write .csv, .parquet or .xlsx. No text is left in a form that a spreadsheet would run."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".parquet", ".xlsx"):
        raise InputError(f'{path}: cannot write a file that ends in "{suffix}". End it in .csv, .parquet or .xlsx.')
    frame = frame.cast({pl.selectors.categorical() | pl.selectors.enum(): pl.String})
    with replacing(path) as file:
        if suffix == ".parquet":
            frame.write_parquet(file)
        elif suffix == ".csv":
            _inert(_flat(frame)).write_csv(file)
        else:
            file.write(_workbook(_flat(frame), path))


def csv_bytes(frame: pl.DataFrame, *, header: bool) -> bytes:
    """One part of a file that `write` would make."""
    return _inert(_flat(frame)).write_csv(include_header=header).encode()


def store(table: Table, path: str | Path) -> None:
    """Keep a copy of the records, in a form that is quick to write and to pick rows from."""
    with replacing(path) as file:
        stored.dump(table, file)


def restore(path: str | Path, name: str) -> Table:
    return stored.load(Path(path), name)


def restore_rows(path: str | Path, rows: Ints | list[int]) -> pl.DataFrame:
    """Those rows, in that order, as String columns."""
    return stored.load_rows(Path(path), rows)


@contextmanager
def replacing(path: str | Path) -> Iterator[IO[bytes]]:
    """An owner-only file that takes the place of `path` once it is complete."""
    target, draft = Path(path).expanduser(), None
    try:
        handle, draft = tempfile.mkstemp(prefix=".linkwright-", suffix=".part", dir=target.parent)
        with os.fdopen(handle, "wb") as file:
            yield file
        Path(draft).replace(target)
    except (OSError, pl.exceptions.ComputeError) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        advice = "Make the folder first" if isinstance(error, FileNotFoundError) else "Free some space"
        if isinstance(error, PermissionError | IsADirectoryError | NotADirectoryError):
            advice = "Check the path and its permissions"
        raise RunError(f"Cannot write {path}: {reason}. {advice}, or write somewhere else.") from error
    finally:
        if draft is not None:
            Path(draft).unlink(missing_ok=True)


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.select(
        as_text(pl.nth(i), dtype).alias(header) if dtype.is_nested() else pl.nth(i)
        for i, (header, dtype) in enumerate(frame.schema.items())
    )


def _inert(frame: pl.DataFrame) -> pl.DataFrame:
    headers = _quoted(pl.Series(frame.columns, dtype=pl.String))
    columns = spread(lambda text: _quoted(text) if text.dtype == pl.String else text, frame)
    return pl.DataFrame([column.alias(header) for header, column in zip(headers, columns, strict=True)])


def _quoted(text: pl.Series) -> pl.Series:
    """An apostrophe before each formula."""
    rows = text.str.contains(_FORMULA).arg_true()
    harmless = f"{_NUMBER}|{_PLAIN_ID}" if text.name in _ID_COLUMNS else _NUMBER
    rows = rows.filter(~text.gather(rows).str.contains(harmless))
    return text.clone().scatter(rows, "'" + text.gather(rows)) if len(rows) else text


def _workbook(frame: pl.DataFrame, path: str | Path) -> bytes:
    too_long = any((text.str.len_chars() > MAX_CELL).any() for text in frame if text.dtype == pl.String)
    if frame.height > SHEET_ROWS or frame.width > _SHEET_COLUMNS or too_long:
        found = "a longer cell" if too_long else f"{frame.height:,} rows and {frame.width:,} columns"
        raise InputError(
            f"{path}: a sheet holds {SHEET_ROWS:,} rows, {_SHEET_COLUMNS:,} columns and {MAX_CELL:,} characters in a "
            f"cell, and this table has {found}. Write .csv or .parquet instead."
        )
    data = io.BytesIO()
    # In memory, because the library's temporary files would leave records outside the user's folder.
    options = {"in_memory": True, "nan_inf_to_errors": True, "use_zip64": frame.height > 100_000}
    with require("xlsxwriter", "excel", str(path)).Workbook(data, options) as book:
        sheet = book.add_worksheet()
        bold, as_typed = book.add_format({"bold": True}), book.add_format({"num_format": "@"})
        sheet.freeze_panes(1, 0)
        for i, column in enumerate(frame):
            sheet.write_string(0, i, column.name, bold)
            # A spreadsheet keeps 15 digits of a number.
            number = column.dtype.is_float() or (
                column.dtype.is_integer() and not (column.cast(pl.Float64).abs() >= 1e15).any()
            )
            put, style = (sheet.write_number, None) if number else (sheet.write_string, as_typed)
            for row, value in enumerate(column if number else series_text(column), 1):
                if value is not None and value == value:
                    put(row, i, value, style)
    return data.getvalue()
