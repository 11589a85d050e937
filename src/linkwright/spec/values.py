"""A field's values in every table, as codes over one dictionary of canonical text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from msgspec.structs import replace

from linkwright.arrays import Floats, Ints
from linkwright.errors import SpecError
from linkwright.records import addresses, clean, compound, dates, names
from linkwright.records.derive import DATE_PARTS, derive
from linkwright.records.encode import Encoder, tally
from linkwright.records.numbers import numbers
from linkwright.records.table import Column, Table
from linkwright.spec.reference import corrected
from linkwright.spec.rows import located
from linkwright.spec.types import DateOrder, Field, Kind, Reading

DATES = ("date", "event_date")
NUMBERS = ("year", "number", "amount")
_CLEANERS: dict[str, Callable[[pl.Series], pl.Series]] = {
    "given_name": names.name,
    "middle_name": names.name,
    "surname": names.name,
    "full_name": names.full_name,
    "address": clean.address,
    "code": clean.code,
    "postcode": clean.postcode,
    "phone": clean.phone,
    "email": clean.email,
    "sex": clean.sex,
    "category": clean.category,
    "location": compound.location,
    "list": compound.items,
    "amount": numbers,
    "number": lambda values: numbers(dates.month_numbers(values), whole=True),
}


@dataclass(frozen=True)
class Values:
    """Row i of table t holds `values[codes[t][i]]`, or nothing where that int32 code is -1. `values` is sorted.

    A pass over all the rows is costly, so the codes are held as `places[t][written[t]]`, where a -1 picks a last -1.
    """

    values: pl.Series
    written: tuple[Ints, ...]
    places: tuple[Ints, ...]
    notes: tuple[str, ...] = ()

    @cached_property
    def codes(self) -> tuple[Ints, ...]:
        return tuple(places.take(written) for places, written in zip(self.places, self.written, strict=True))

    def counts(self) -> Floats:
        """[tables, values]"""
        found = [
            np.bincount(places[:-1] + 1, tally(written, len(places) - 1), len(self.values) + 1)[1:]
            for places, written in zip(self.places, self.written, strict=True)
        ]
        return np.array(found, float)


def field_values(field: Field, tables: Sequence[Table]) -> Values:
    notes: list[str] = []
    field = replace(field, kind=written_kind(field))
    columns = [
        _read(field.kind, reading, table, notes) for reading, table in zip(readings(field, tables), tables, strict=True)
    ]
    if field.kind in DATES:
        columns = _at_shared_precision(_with_centuries(columns))
    if field.kind == "sex":
        columns = _without_unknown_codes(field, columns, tables, notes)
    found = standardised(field, pl.concat([column.values for column in columns]), notes)
    # Sorting text is slow, so each value is sorted once, and found again by its hash.
    encoder = Encoder(len(found) // 2)
    numbers_of, values = encoder.encode(found), encoder.values().sort().rename(field.name)
    ranks = np.full(len(values) + 1, -1, np.int32)
    ranks[encoder.encode(values)] = np.arange(len(values))
    ends = np.cumsum([len(column.values) for column in columns])
    places = tuple(np.append(part, np.int32(-1)) for part in np.split(ranks[numbers_of], ends[:-1]))
    return Values(values, tuple(column.codes for column in columns), places, tuple(notes))


def written_kind(field: Field) -> Kind:
    """The kind of what the files hold, which for a part of a date is a date."""
    return "date" if field.derive in DATE_PARTS and field.kind not in DATES else field.kind


def readings(field: Field, tables: Sequence[Table]) -> tuple[Reading, ...]:
    """One reading for each table. A single reading serves them all."""
    read = field.read or (Reading((field.name,)),)
    if len(read) not in (1, len(tables)):
        raise SpecError(
            f'Field "{field.name}": read has {len(read)} entries, for {len(tables)} input(s). Give one for each.'
        )
    return read * (len(tables) // len(read))


def standardised(field: Field, values: pl.Series, notes: list[str]) -> pl.Series:
    if field.reference is not None:
        values = corrected(values, field.reference, lambda listed: canonical(field.kind, listed), field.name, notes)
    if field.derive == "root":
        return names.roots(values, field.nicknames)
    if field.nicknames:
        values = values.replace(names.own_roots(field.nicknames))
    return values if field.derive is None else derive(field.derive, values)


def canonical(kind: Kind, values: pl.Series, order: DateOrder | None = None) -> pl.Series:
    """The canonical form of each of one column's values, or null."""
    if kind in DATES:
        return dates.dates(values, order or dates.date_order(values) or "dmy")
    if kind == "year":
        if (
            2 * values.str.contains("[0-9][-/ ]+[0-9A-Za-z]|[0-9]{5}|[0-9][.][0-9]+[.]|[A-Za-z][0-9]").sum()
            <= values.count()
        ):
            return numbers(values, whole=True)
        found = canonical("date", values, order)
        return numbers(dates.with_century(found, found.clear()).str.head(4))
    return _CLEANERS.get(kind, clean.words)(values)


def settled_order(
    table: Table, column: str, fillers: Sequence[str] = (), default: DateOrder | None = None
) -> DateOrder:
    """The order of day, month and year that a column's values show, else `default`."""
    values = _without(table.column(column).values, fillers).drop_nulls()
    order = dates.date_order(values) or default
    if order is None:
        example = values.filter(values.str.contains("[0-9]")).min()
        raise SpecError(
            f'{table.name}: the dates in "{column}", such as "{example!s}", do not settle whether the day or the month '
            "comes first. Say which with --date-order dmy or --date-order mdy, or with date_order in the spec."
        )
    return order


def _without(values: pl.Series, fillers: Sequence[str]) -> pl.Series:
    """Fillers match as written, since NA is a gap where Na is a surname."""
    if not fillers:
        return values
    return values.set(values.str.strip_chars().is_in([filler.strip() for filler in fillers]), None)


def _read(kind: Kind, reading: Reading, table: Table, notes: list[str]) -> Column:
    """One table's rows as codes over canonical values, which may repeat or be null."""
    table, headers = located(table, reading)
    if not headers or not table.height:
        return Column(np.full(table.height, -1, np.int32), pl.Series([], dtype=pl.String))
    fillers = reading.fillers or ()
    codes, parts = _combinations([table.column(name) for name in headers])
    parts = [_without(part, fillers) for part in parts]
    if reading.recode:
        parts = [part.str.strip_chars().replace(dict(reading.recode)) for part in parts]
    raw = parts[0] if len(parts) == 1 else pl.select(pl.concat_str(parts, separator=" ", ignore_nulls=True)).to_series()
    if reading.part is not None:
        raw = (names.part if reading.part in names.PARTS else addresses.part)(reading.part, raw)
    order = reading.date_order
    if kind in DATES and len(parts) > 1:
        found = dates.from_parts([canonical("number", part) for part in parts])
    else:
        if kind in DATES:
            order = order or settled_order(table, headers[0], fillers)
        found = canonical(kind, raw, order)

    def report(faulty: pl.Series, what: str) -> None:
        if faulty.any():
            rows = np.flatnonzero(np.append(faulty.fill_null(False).to_numpy(), False)[codes])
            if len(rows):
                notes.append(f"{table.name}: {_listed(rows, raw.gather(codes[rows[:3]]), headers, what)}")

    if kind in (*DATES, *NUMBERS, "phone", "location"):
        nouns = {"phone": "a phone number", "location": "a latitude and a longitude"}
        noun = "a date" if kind in DATES else nouns.get(kind, "a number")
        if found.null_count() > raw.null_count():
            what = "too few parts of a date" if kind in DATES and len(parts) > 1 else f"text that is not {noun}"
            report(found.is_null() & raw.str.contains(r"[^\s\-./?]"), f"{what}, taken as missing")
        if fillers:
            gaps = canonical(kind, pl.Series(fillers, dtype=pl.String), order).drop_nulls()
            found = found.set(found.is_in(gaps.implode()).fill_null(False), None)
    if kind in DATES:
        impossible = found.is_not_null() & ~dates.possible(found.str.replace("??", "20", literal=True))
        report(impossible, "an impossible date, compared as written")
    if reading.add:
        found = numbers((found.cast(pl.Float64, strict=False) + reading.add).cast(pl.String))
    return Column(codes, found)


def _listed(rows: Ints, examples: pl.Series, headers: Sequence[str], what: str) -> str:
    shown = ", ".join(f'row {row + 1} "{value[:40]}"' for row, value in zip(rows, examples, strict=False))
    count = "1 row" if len(rows) == 1 else f"{len(rows):,} rows"
    return f'"{" + ".join(headers)}" has {count} with {what} ({shown}{", ..." if len(rows) > 3 else ""}).'


def _combinations(columns: list[Column]) -> tuple[Ints, list[pl.Series]]:
    """The distinct combinations of several columns: a code for each row, and each column's part of each code."""
    if len(columns) == 1:
        return columns[0].codes, [columns[0].values]
    codes = columns[0].codes
    for column in columns[1:]:
        keys = codes.astype(np.int64) * (len(column.values) + 1) + column.codes + 1
        _, codes = np.unique(keys, return_inverse=True)
    rows = np.empty(codes.max() + 1, np.int64)
    rows[codes] = np.arange(len(codes))
    return codes.astype(np.int32), [
        column.values.extend_constant(None, 1).gather(column.codes[rows]) for column in columns
    ]


def _with_centuries(columns: list[Column]) -> list[Column]:
    if not any(column.values.str.starts_with("?").any() for column in columns):
        return columns
    known = pl.concat([column.values for column in columns]).drop_nulls()
    return [Column(column.codes, dates.with_century(column.values, known)) for column in columns]


def _at_shared_precision(columns: list[Column]) -> list[Column]:
    """Where one of two files never gives the day, or the month, the other's cannot be compared."""
    lengths = [column.values.str.len_bytes().max() for column in columns]
    known = [length for length in lengths if isinstance(length, int)]
    if len(known) != 2 or known[0] == known[1]:
        return columns
    return [Column(column.codes, column.values.str.head(min(known))) for column in columns]


def _without_unknown_codes(
    field: Field, columns: list[Column], tables: Sequence[Table], notes: list[str]
) -> list[Column]:
    """Codes that one file has for M and F would disagree with every value of the other file."""
    lettered = [bool(column.values.is_in(["M", "F"]).any()) for column in columns]
    kept = []
    for column, table, known in zip(columns, tables, lettered, strict=True):
        if any(lettered) and not known and column.values.count():
            notes.append(
                f'{table.name}: the codes of "{field.name}" are not M and F, so they are taken as missing. Say what '
                'they mean in the spec, as in recode = [["0", "F"], ["1", "M"]].'
            )
            column = Column(column.codes, column.values.clear(len(column.values)))
        kept.append(column)
    return kept
