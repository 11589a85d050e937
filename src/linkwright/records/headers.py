"""Where the header of a grid of cells is, and what its columns are called."""

import math
import re
import statistics
import unicodedata
from collections.abc import Iterable, Sequence

import polars as pl

from linkwright.errors import InputError, SpecError
from linkwright.records.clean import maybe_padded
from linkwright.records.table import Table

SAMPLE_ROWS = 200
_TOTAL = re.compile(r"(?i)(grand )?totals?:?|\([0-9]+ rows?( affected)?\)")
_FENCE = re.compile(r"(?:```|~~~)\w*")
# A rule of dashes, a note in brackets, a date format or a unit.
_LEGEND = re.compile(
    r"(?i):?[-=]{3,}:?|\(.*\)|\[.*\]|[dmyjta]{2,4}(?:[-/. ][dmyjta]{2,4}){2}|yyyy(?:mmdd)?"
    r"|[%$£€]|kg|cm|mm|km|lbs?|years?|yrs|months|days|eur|usd|gbp"
)
_DATA = re.compile(r"[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{2,4}|[0-9]{5,}")


def header_names(cells: Iterable[str | None]) -> list[str]:
    """Trimmed and distinct: a blank third header is "column_3", and a second "name" is "name_2"."""
    given = [" ".join(unicodedata.normalize("NFC", cell or "").replace("\ufeff", "").split()) for cell in cells]
    given = [re.sub(r"^\^+(.*)\$$", r"\1", cell) for cell in given]  # Polars would take ^name$ for a pattern
    reserved, names = set(given), dict[str, None]()
    for position, cell in enumerate(given, 1):
        name = stem = cell or f"column_{position}"
        copy = 1
        while name in names or (name != cell and name in reserved):
            copy += 1
            name = f"{stem}_{copy}"
        names[name] = None
    return list(names)


def find_header(name: str, rows: Sequence[Sequence[str]], given: int | None) -> tuple[int, list[str]]:
    """The header's row number and cells, from the first rows of a grid."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise InputError(f"{name} is empty. It needs at least a header row.")
    if given == 0:
        return 0, [""] * max(map(len, rows))
    if given is not None:
        if not 0 < given <= len(rows) or not filled[given - 1]:
            raise SpecError(f"{name}: header_row is {given}, but that row is blank or absent. Rows count from 1.")
        return given, list(rows[given - 1])
    first = next(i for i, count in enumerate(filled) if count)
    at = next((i for i in range(len(rows)) if _heads(rows[i:], filled[i:], max(filled))), first)
    below = rows[at + 1] if at + 1 < len(rows) else []
    for cell, under in zip(rows[at], below, strict=False):
        if _DATA.fullmatch(cell.strip()) and _DATA.fullmatch(under.strip()) and len(cell) == len(under):
            raise InputError(
                f'{name}: row {at + 1} holds "{cell}", so it looks like a record and not a header. Add a header row, '
                f"or set header_row in the spec: 0 if there is none, {at + 1} if this is it."
            )
    return at + 1, list(rows[at])


def _heads(rows: Sequence[Sequence[str]], filled: Sequence[int], widest: int) -> bool:
    """Whether the first of `rows` is a header and not a title. `filled` counts the cells in each that hold text."""
    row, count, below = rows[0], filled[0], [count for count in filled[1:] if count]
    if count == 1 and _FENCE.fullmatch(row[0].strip()):
        return False
    if count == 1 and widest == 2 and len(row) == 2 and not row[0].strip():  # an index, and one column
        return True
    if count > 1 and 2 * sum(len(row) == 1 and bool(row[0].strip()) for row in rows) > len(below):
        return False  # one of the few cells, in a file of one column, that hold the separator
    if count in (0, widest):
        return count > 0
    if count == 1 or row[0].strip().endswith(":") or row[0].startswith("#"):
        return False
    if not below or count >= statistics.median_low(below):
        return True
    if filled[1] > count and _has_number(row) != _has_number(rows[1]):
        return _has_number(rows[1])
    return 2 * count > widest and not (filled[1] == 0 and below[0] == widest)


def _has_number(row: Sequence[str]) -> bool:
    return any(re.fullmatch("[0-9][0-9.,/: -]*", cell.strip()) for cell in row)


def records(batch: pl.DataFrame, header: Sequence[str]) -> pl.DataFrame:
    """Without blank rows, and without the copies of the header that joining files leaves."""
    blank = again = pl.Series(dtype=pl.UInt32)
    for i, text in enumerate(batch.get_columns()):
        cell = header[i].strip() if i < len(header) else ""
        if i == 0:
            rows = (maybe_padded(text) | text.str.starts_with(cell)).arg_true()
            if len(rows):
                text = text.gather(rows).str.strip_chars(" \t\r\xa0\ufeff\x1a").fill_null("")
                blank, again = rows.filter(text == ""), rows.filter(text == cell)
        elif len(blank) or len(again):
            blank = blank.filter(text.gather(blank).fill_null("").str.strip_chars() == "")
            again = again.filter(text.gather(again).fill_null("").str.strip_chars() == cell)
    gone = pl.concat([blank, again]) if batch.width > 1 else blank
    return batch.filter(pl.repeat(True, batch.height, eager=True).scatter(gone, False)) if len(gone) else batch


def without_margins(table: Table, header: Sequence[str]) -> Table:
    """Without the columns that have neither a header nor a value, a first row of units or dashes, and a last row that
    sums up the others or closes a code fence."""
    unnamed = {name for name, cell in zip(header_names(header), header, strict=True) if not cell.strip()}
    table = table.select(name for name in table.headers if name not in unnamed or table.text(name).count())
    first, last = (
        [cell.strip() for row in table.rows(end).rows() for cell in row if cell and cell.strip()]
        for end in (slice(1), slice(-1, None))
    )
    if len(last) == 1 and _FENCE.fullmatch(last[0]):
        table = table.take(slice(-1))
    if len(table.headers) > 1 and first and all(map(_LEGEND.fullmatch, first)):
        table = table.take(slice(1, None))
    return table.take(slice(-1)) if _ends_in_total(table) else table


def _ends_in_total(table: Table) -> bool:
    """A firm may be called Total, so each other cell must be its column's sum or count."""
    if table.height < 2 or len(table.headers) < 2:
        return False
    cells = [(text.name, text[0].strip()) for text in table.rows([-1]) if (text[0] or "").strip()]
    if not cells or not _TOTAL.fullmatch(cells[0][1]):
        return False
    for text in (table.text(name) for name, _ in cells[1:]):
        numbers = text.str.replace(",", ".").cast(pl.Float64, strict=False)
        totals = (float(numbers.head(-1).sum()), text.count() - 1)
        if numbers[-1] is None or not any(math.isclose(numbers[-1], total, abs_tol=0.005) for total in totals):
            return False
    return True
