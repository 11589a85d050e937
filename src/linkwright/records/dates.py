"""Dates as people write them, to "YYYY-MM-DD", or "YYYY-MM" or "YYYY" when that is all that is known."""

from datetime import date
from typing import Literal

import polars as pl

from linkwright.records.clean import fold, mend, whole

DateOrder = Literal["ymd", "dmy", "mdy"]
NO_YEAR = "0000"

_MONTH_NAMES = (
    "JANUARY JANVIER JANUAR JANUARI ENERO GENNAIO JANEIRO",
    "FEBRUARY FEVRIER FEBRUAR FEBRUARI FEBRERO FEBBRAIO FEVEREIRO",
    "MARCH MARS MARZ MRZ MAART MRT MARZO MARCO",
    "APRIL AVRIL ABRIL APRILE",
    "MAY MAI MEI MAYO MAGGIO MAIO",
    "JUNE JUIN JUNI JUNIO GIUGNO JUNHO",
    "JULY JUILLET JULI JULIO LUGLIO JULHO",
    "AUGUST AOUT AUGUSTUS AGOSTO",
    "SEPTEMBER SEPTEMBRE SEPTIEMBRE SETTEMBRE SETEMBRO",
    "OCTOBER OCTOBRE OKTOBER OCTUBRE OTTOBRE OUTUBRO",
    "NOVEMBER NOVEMBRE NOVIEMBRE NOVEMBRO",
    "DECEMBER DECEMBRE DEZEMBER DICIEMBRE DICEMBRE DEZEMBRO",
)
MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, 5, None)
    if name[:length] != "JUI"
}
_ISO = "^[0-9]{4}-(?:0[1-9]|[1-9][0-9])-(?:0[1-9]|[1-9][0-9])$"
_COMPACT = "^(1[6-9][0-9]{2}|20[0-9]{2})(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])$"
_SERIAL = r"^[1-6][0-9]{4}(?:\.[0-9]+)?$"
_TIME = "[T ,_:]+[0-9]{1,2}:[0-9]{2}.*$|T[0-9]{4,6}Z?$"
_WEEKDAY = "^(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*"
_WORKBOOK_EPOCH = 25569  # the serial of 1970-01-01
_DAY_MS = 86_400_000


def possible(dates: pl.Series) -> pl.Series:
    """Whether each canonical date is in the calendar, in a year that records can hold."""
    full = (dates.str.replace(f"^{NO_YEAR}", "2000") + "-01-01").str.head(10)
    return (
        full.str.to_date("%Y-%m-%d", strict=False, cache=False).is_not_null() & (full > "12") & (full < "22")
    ).fill_null(False)


def month_numbers(values: pl.Series) -> pl.Series:
    """Replace the names of months by their numbers."""
    return mend(values, "^[^0-9]{3,}$", lambda s: _month(fold(s).str.strip_chars(" .")).fill_null(s))


def _month(names: pl.Series) -> pl.Series:
    return names.replace_strict(MONTHS, default=None, return_dtype=pl.Int32).cast(pl.String)


def _has_serials(values: pl.Series) -> bool:
    """A short number is a workbook's count of days only in a column of them: alone, 1826 is a year."""
    return 4 * values.str.contains(_SERIAL).sum() > values.count()


def _serials(text: pl.Series, serials: bool) -> pl.Series:
    """Write counts of milliseconds, and with `serials` of days, as dates."""

    def written(days: pl.Series) -> pl.Series:
        return days.cast(pl.Int32).cast(pl.Date).cast(pl.String)

    def from_milliseconds(s: pl.Series) -> pl.Series:
        count = s.cast(pl.Int64)
        return written(count // _DAY_MS).zip_with(count % _DAY_MS == 0, s)

    text = mend(text, "^-?[0-9]{3,8}00000$", from_milliseconds)
    if not serials:
        return text
    return mend(text, r"^[0-9]{1,5}(?:\.[0-9]+)?$", lambda s: written(s.cast(pl.Float64).floor() - _WORKBOOK_EPOCH))


def _pieces(values: pl.Series, serials: bool) -> pl.DataFrame:
    """Up to three runs of digits `a`, `b` and `c`, and the `month` if it is named."""
    text = mend(fold(whole(values)), "[:T]", lambda s: s.str.replace(_TIME, ""))
    text = _serials(mend(text, "^[0-9]{14}$", lambda s: s.str.head(8)), serials)
    word = text.str.replace(_WEEKDAY, "").str.extract("([A-Z]{3,})")
    runs = text.str.extract_all("[0-9]+")
    frame = pl.DataFrame({"runs": runs, "word": word, "month": _month(word)})
    count = pl.col("runs").list.len()
    # A word that is no month may qualify a year ("about 1826"), but beside more digits it is some other text.
    clear = (count <= 3) & (pl.col("word").is_null() | pl.col("month").is_not_null() | (count == 1))
    run = pl.when(clear).then("runs").list
    return frame.select("month", **{name: run.get(i, null_on_oob=True) for i, name in enumerate("abc")})


def _arrange(pieces: pl.DataFrame, order: DateOrder) -> pl.Series:
    """Canonical text, possible or not. A two-digit year is written "??84"."""
    a, b, c, month = pl.col("a"), pl.col("b"), pl.col("c"), pl.col("month")
    size, none = a.str.len_bytes(), pl.lit(None, pl.String)

    def placed(first: pl.Expr, second: pl.Expr, third: pl.Expr) -> tuple[pl.Expr, pl.Expr, pl.Expr]:
        by_letter = dict(zip(order, (first, second, third), strict=True))
        return by_letter["y"], by_letter["m"], by_letter["d"]

    def cut(width: int) -> tuple[pl.Expr, pl.Expr, pl.Expr]:
        digits, first = a.str.zfill(width), width - 4 if order == "ymd" else 2
        return placed(digits.str.head(first), digits.str.slice(first, 2), digits.str.slice(first + 2))

    named, alone = month.is_not_null(), b.is_null()
    year_months = pieces["a"].str.contains("^(?:1[6-9]|20)[0-9]{2}(?:0[0-9]|1[0-2])$").sum()
    six_is_partial = 2 * year_months > (pieces["a"].str.len_bytes() == 6).sum()
    layouts = [
        (named & (size == 4), (a, month, b)),
        (named, (b, month, a)),
        (alone & (size == 4), (a, none, none)),
        (alone & (size == 6), (a.str.head(4), a.str.tail(2), none) if six_is_partial else cut(6)),
        (alone & (size >= (8 if order == "ymd" else 7)) & (size <= 8), cut(8)),
        (size == 4, (a, b, c)),
        (c.is_null() & (b.str.len_bytes() == 4), (b, a, none)),
        (c.is_not_null(), placed(a, b, c)),
    ]
    parts = {}
    for i, name in enumerate("ymd"):
        parts[name] = none
        for test, found in reversed(layouts):
            parts[name] = pl.when(test).then(found[i]).otherwise(parts[name])
    return _join(pieces.select(**parts))


def _join(parts: pl.DataFrame) -> pl.Series:
    y, m, d = pl.col("y"), pl.col("m"), pl.col("d")
    year = y.str.pad_start(4, "?")
    fits = y.str.len_bytes().is_in([2, 4]) & (y != "0000")
    fits &= (m.str.len_bytes().fill_null(0) <= 2) & (d.str.len_bytes().fill_null(0) <= 2)
    month, day = (part.str.zfill(2).fill_null("00") for part in (m, d))
    text = pl.when(month == "00").then(year).when(day == "00").then(year + "-" + month)
    return parts.select(pl.when(fits).then(text.otherwise(year + "-" + month + "-" + day))).to_series()


def _valid(dates: pl.Series) -> pl.Series:
    return possible(dates.str.replace("??", "20", literal=True))


def date_order(values: pl.Series) -> DateOrder | None:
    """The order that a column's distinct values show, or None if they fit two orders, or contradict each other."""
    if values.str.contains(f"^[0-9]{{4}}(?:[-/.][0-9]{{1,2}}[-/.]|[-/]|$)|{_COMPACT}").sum() >= 0.9 * values.count():
        return "ymd"
    pieces = _pieces(values, _has_serials(values))
    ymd = _arrange(pieces, "ymd")
    by_year = _valid(ymd)
    if by_year.mean() > 0.95 and not ymd.str.starts_with("?").any():  # type: ignore[operator]
        return "ymd"
    dmy, mdy = _arrange(pieces, "dmy"), _arrange(pieces, "mdy")
    by_day, by_month = _valid(dmy), _valid(mdy)
    only_day, only_month = (by_day & ~by_month).sum(), (by_month & ~by_day).sum()
    if by_year.sum() > max(by_day.sum(), by_month.sum()) or (ymd.eq_missing(dmy) & ymd.eq_missing(mdy)).all():
        return "ymd"
    if only_day > 4 * only_month or not ((by_day | by_month) & (dmy != mdy)).any():
        return "dmy"
    return "mdy" if only_month > 4 * only_day else None


def dates(values: pl.Series, order: DateOrder) -> pl.Series:
    """Canonical dates, with "??" for a century that was not written. An impossible date keeps its digits."""
    serials = _has_serials(values)
    if order == "ymd":
        values = mend(values, "^[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]", lambda s: s.str.head(10))
        values = mend(values, _COMPACT, lambda s: s.str.replace(_COMPACT, "$1-$2-$3"))
    odd = (~values.str.contains(_ISO) | values.str.starts_with("0000")).arg_true()
    if not len(odd):
        return values
    pieces = _pieces(values.gather(odd), serials)
    found = _arrange(pieces, order)
    again = (~_valid(found)).arg_true()
    if len(again) and (order != "ymd" or found.has_nulls()):
        found = found.scatter(again, _stray(pieces[again], found.gather(again), order))
    return values.clone().scatter(odd, found)


def _stray(pieces: pl.DataFrame, found: pl.Series, order: DateOrder) -> pl.Series:
    """Read a value that is not in its column's layout, if it has only one reading."""
    if order != "ymd":
        other = _arrange(pieces, "ymd")
        return other.zip_with(possible(other), found)
    dmy, mdy = _arrange(pieces, "dmy"), _arrange(pieces, "mdy")
    by_day, by_month = possible(dmy), possible(mdy)
    clear = found.is_null() & ((by_day ^ by_month) | (by_day & dmy.eq_missing(mdy)))
    return dmy.zip_with(by_day, mdy).zip_with(clear, found)


def from_parts(parts: list[pl.Series]) -> pl.Series:
    """Dates from a year, a month and perhaps a day, each already a canonical number. A date stops at its first gap,
    but a day and month with no year are kept, in the year 0000."""
    frame = pl.DataFrame(dict(zip("ymd", parts, strict=False)))
    if len(parts) < 3:
        frame = frame.with_columns(d=pl.lit(None, pl.String))
    digits = pl.all().str.extract("^([0-9]+)$")
    frame = frame.select(digits).with_columns(pl.col("y").str.zfill(2))
    birthday = NO_YEAR + _join(frame.with_columns(y=pl.lit("2000"))).str.extract("^2000(-..-..)$")
    return birthday.zip_with(frame["y"].is_null(), _join(frame))


def with_century(found: pl.Series, known: pl.Series) -> pl.Series:
    """Give a two-digit year the century in which `known` has that date, else the latest that is not in the future."""

    def dated(short: pl.Series) -> pl.Series:
        rest = short.str.slice(2)
        best = ("20" + rest).zip_with(rest.str.head(2) <= f"{date.today().year % 100:02}", "19" + rest)
        for century in ("18", "19", "20"):
            seen = (century + rest).is_in(known.implode())
            best = (century + rest).zip_with(seen, best)
        return best

    return mend(found, r"^\?", dated)
