"""Values that stand for a gap, such as UNKNOWN or 1900-01-01, told apart from values that are merely common."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from linkwright.records import clean, dates
from linkwright.records.table import Column, Table
from linkwright.spec.meanings import header_meaning
from linkwright.spec.sample import GAP_NAMES, GAP_WORDS
from linkwright.spec.types import Kind

_NAMES = ("given_name", "middle_name", "surname", "full_name")
_SPELLINGS = sorted(
    {form(word) for word in GAP_WORDS + GAP_NAMES for form in (str.lower, str.upper, str.title, str.capitalize)}
    | {"NaN", "NaT"}
)
_KEYED = re.compile(r"0{4,}|(\d)\1{6,}|9{5,}|X{3,}|0?12345678(?:90?)?|ZZ99.*|X0X0X0|A0A0A0")
_NO_MAIL = re.compile("(?:no|none|noemail|nomail|unknown|na|test|noreply)@.*", re.I)
_NEVER_A_DATE = re.compile("9999.*|0001-01-01")
_ROUND_DATE = re.compile("(?:..00|1753|1901|1970)-01-01|1899-12-3[01]|1111-11-11|1911-11-11|1999-09-09|..99-12-31")
_SUSPECT = r"^(?:[0 -]+|9[9 -]{2,}|-[0-9]+)(?:\.0)?$|^(?:9999|0001-?01)|[-/. ](?:9999|0001)$|^ZZ99"
_TOP = 20
_WHO = (*_NAMES, "name", "birth_date", "birth_year")


def fillers(table: Table, headers: Sequence[str], kind: Kind) -> tuple[str, ...]:
    """The fillers of the columns that make one field, as they are written."""
    found: set[str] = set()
    for header in headers:
        found.update(_gap_words(table, header, kind))
        if len(headers) == 1:
            found.update(_stand_ins(table, header, kind))
    if len(headers) == 3 and kind in ("date", "event_date"):
        found.update(_stand_in_parts([table.column(header) for header in headers]))
    return tuple(sorted(found))


def _gap_words(table: Table, header: str, kind: Kind) -> list[str]:
    column = table.column(header)
    at = column.values.is_in(_SPELLINGS).arg_true()
    if not len(at):
        return []
    counts = column.counts()
    written = zip(column.values.gather(at), counts[at.to_numpy()], strict=True)
    return [
        word
        for word, count in written
        if kind not in _NAMES or word.lower() not in GAP_NAMES or not _is_name(word, count, table, header)
    ]


def _is_name(word: str, count: int, table: Table, header: str) -> bool:
    """Na, Null and Nan are names, unless they are too common, in the wrong case, or in other columns too."""
    column = table.column(header)
    if word in ("NaN", "NaT", "None") or (count >= 5 and count > 0.02 * column.rows):
        return False
    if word.istitle():
        return True
    in_case = column.values.str.contains(r"\p{Ll}" if word.isupper() else r"\p{Lu}").not_().sum()
    if 2 * in_case < len(column.values):
        return False
    if word.isupper() and (column.codes < 0).any():
        return True
    others = (part for other, part in table.parts.items() if other != header)
    return not any(((part.values if isinstance(part, Column) else part) == word).any() for part in others)


def _stand_ins(table: Table, header: str, kind: Kind) -> list[str]:
    if kind not in ("date", "event_date", "year", "number", "code", "postcode", "phone", "email", "address"):
        return []
    column = table.column(header)
    counts = column.counts()
    if not len(counts):
        return []
    usual = np.partition(counts, -5)[-5] if len(counts) > 8 else 1
    floor = (
        3 * usual if kind in ("date", "event_date") else np.partition(counts, -_TOP)[-_TOP] if len(counts) > _TOP else 1
    )
    top = np.flatnonzero((counts > floor) | column.values.str.contains(_SUSPECT).to_numpy())
    if not len(top):
        return []
    values = column.values.gather(top)
    forms = values.to_list()
    if kind in ("date", "event_date"):
        by_day, by_month = (dates.dates(values, order) for order in ("dmy", "mdy"))
        by_year = dates.dates(values, "ymd")
        forms = by_year.zip_with(dates.possible(by_year), by_day.zip_with(dates.possible(by_day), by_month)).to_list()
    elif kind in ("code", "postcode", "phone"):
        forms = clean.words(clean.whole(values)).str.replace_all(" ", "").to_list()
    found = []
    for code, value, form in zip(top, values, forms, strict=True):
        count = counts[code]
        if (
            kind == "number"
            and count <= 3 * usual
            and column.values.str.contains(f"^{re.escape(value[:-1])}[0-6]$").any()
        ):
            continue  # district 999, in a run of districts
        spike = count >= 20 and count > 20 * usual and len(counts) > 50 and count > 0.01 * column.rows
        if form and (
            _looks_keyed(kind, form, count >= 3 and count > 3 * usual)
            or (
                spike
                and kind not in ("number", "year", "event_date")
                and _many_people(table, header, int(code), kind, form)
            )
        ):
            found.append(value.strip())
    return found


def _looks_keyed(kind: Kind, form: str, stands_out: bool) -> bool:
    if kind in ("date", "event_date"):
        return bool(_NEVER_A_DATE.fullmatch(form) or (stands_out and _ROUND_DATE.fullmatch(form)))
    if kind == "year":
        number = form.strip().removesuffix(".0")
        return number in ("9999", "9998", "-1", "-9", "0000") or (stands_out and number in ("0", "1800", "1900"))
    if kind == "number":
        return bool(re.fullmatch(r"-?9{3,}(?:\.0)?|-99(?:\.0)?", form.strip()))
    if kind == "email":
        return bool(_NO_MAIL.fullmatch(form))
    # A workbook turns 00000 into 0.
    return bool(_KEYED.fullmatch(form)) or (form == "0" and kind in ("postcode", "phone"))


def _many_people(table: Table, header: str, code: int, kind: Kind, form: str) -> bool:
    """Whether the rows with this value differ in most other columns, unlike the rows of one frequent visitor."""
    if kind == "code" and len(form) < 4:
        return False
    rows = table.rows(np.flatnonzero(table.column(header).codes == code)).drop(header)
    names = [name for name in rows.columns if table.text(name).n_unique() > 10]
    # A visit has its own number, date and bill, so where the headers show who the person is, only those count.
    names = [name for name in names if header_meaning(name) in _WHO] or names
    varied = [_varies(rows[name].drop_nulls()) for name in names]
    return sum(varied) > 0.7 * len(varied)


def _varies(values: pl.Series) -> bool:
    """Slips give one person many spellings, but most of her rows have the same one."""
    counts = values.unique_counts().to_numpy()
    return bool(len(counts) > 10 and 2 * counts.max() < counts.sum())


def _stand_in_parts(columns: list[Column]) -> list[str]:
    """A filler date that is spread over year, month and day columns, written as one date."""
    parts = [column.values.cast(pl.Float64, strict=False).fill_null(-1).to_numpy() for column in columns]
    year, month, day = (np.append(part, -1)[column.codes] for part, column in zip(parts, columns, strict=True))
    years, counts = np.unique(year[(month == 1) & (day == 1) & (year > 0)], return_counts=True)
    usual = np.sort(np.append(counts, [1] * 5))[-5]
    found = [(f"{number:04.0f}-01-01", count) for number, count in zip(years, counts, strict=True)]
    return [date for date, count in found if _looks_keyed("date", date, count >= 3 and count > 3 * usual)]
