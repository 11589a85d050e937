"""Excel and OpenDocument workbooks."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import polars as pl

from linkwright.errors import InputError
from linkwright.records.assemble import assemble, wanted
from linkwright.records.extras import require
from linkwright.records.headers import SAMPLE_ROWS, find_header, header_names, records, without_margins
from linkwright.records.table import Dialect, Table


def read_workbook(source: Path | bytes, dialect: Dialect, name: str, skip: Collection[str]) -> Table:
    fastexcel = require("fastexcel", "excel", name)
    try:
        book = fastexcel.read_excel(source if isinstance(source, bytes) else source.read_bytes())
        sheet = _sheet(book, name, dialect.sheet)
        grid = _grid(sheet)
    except fastexcel.FastExcelError as error:
        raise InputError(
            f"{name} cannot be opened as a workbook ({str(error).splitlines()[0]}). Unpack it if it is a zip archive, "
            "and save it again if it has a password or is damaged."
        ) from None
    top = grid.head(SAMPLE_ROWS + max(dialect.header_row or 0, 0)).fill_null("").rows()
    header_row, header = find_header(name, top, dialect.header_row)
    kept = wanted(name, header_names(header), skip)
    body = records(grid.slice(header_row), header)
    found = Dialect(header_row=header_row, sheet=sheet.name)
    return without_margins(assemble(name, kept.values(), [[body.to_series(i) for i in kept]], found), header)


def _sheet(book: Any, name: str, given: str | None) -> Any:
    """The sheet that was asked for, or else the only one that is visible and holds a table."""

    def load(title: str) -> Any:
        return book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")

    titles = book.sheet_names
    if given is None:
        sheets = [sheet for sheet in map(load, titles) if sheet.width]
        sheets = [sheet for sheet in sheets if sheet.visible == "visible"] or sheets
        sheets = [sheet for sheet in sheets if sheet.width > 1 and sheet.height > 1] or sheets
        if len(sheets) < 2:
            return sheets[0] if sheets else load(titles[0])
        titles, problem = [sheet.name for sheet in sheets], "several sheets hold tables"
    else:
        for title in titles:
            if title.strip().casefold() == given.strip().casefold():
                return load(title)
        problem = f'there is no sheet "{given}"'
    listed = ", ".join(f'"{title}"' for title in titles)
    raise InputError(
        f'{name}: {problem}. Choose from {listed}: write the path as "{name.split("#")[0]}#{titles[0]}", or set sheet '
        "in the spec."
    )


def _grid(sheet: Any) -> pl.DataFrame:
    if not sheet.width:
        return pl.DataFrame()
    grid = sheet.to_polars()
    return grid.select(pl.all().str.replace(r"^([0-9]{4}-[0-9]{2}-[0-9]{2})[ T]00:00:00$", "$1"))
