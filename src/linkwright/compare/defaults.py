"""The partial levels that each kind of field gets, when the spec names none."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from linkwright.compare.encode import Records
from linkwright.records.dates import NO_YEAR
from linkwright.spec.types import Field

_NAME = ("words", "typo:1", "same:phonetic", "prefix", "typo:2", "jaro_winkler:0.84", "overlap:0.3")
_GIVEN = ("words", "nickname", "typo:1", "prefix", "initial", "jaro_winkler:0.84", "same:phonetic", "same:initial")
_WORDY = ("typo:1", "words", "similar:0.8", "overlap:0.5", "similar:0.6")
_LEVELS = {
    "given_name": _GIVEN,
    "middle_name": _GIVEN,
    "surname": _NAME,
    "full_name": (
        "same:sorted_words",
        "typo:1",
        "words",
        "similar:0.8",
        "jaro_winkler:0.9",
        "same:last_word",
        "overlap:0.3",
    ),
    "date": (
        *("precision:month", "precision:year", "no_year:month_day", "day_month", "birthday:2", "same:year_day"),
        *("date_typo", "same:year_month", "birthday:12", "same:month_day", "no_year:day", "same_day:2"),
        *("same:year", "years:2", "years:10"),
    ),
    "amount": ("percent:1", "percent:3", "percent:6", "percent:12", "percent:25"),
    "phone": ("typo:1", "same:suffix:7", "typo:2"),
    "email": ("typo:1", "similar:0.8", "same:prefix:6", "similar:0.6"),
    "address": _WORDY,
    "text": ("typo:1", "prefix", "words", "similar:0.8", "overlap:0.7", "overlap:0.45", "similar:0.6", "overlap:0.2"),
    "sex": (),
    "location": ("km:0.1", "km:1", "km:10", "km:100"),
    "list": ("shared:3", "shared:2", "shared:1"),
}
_BANDS = {
    "year": ("within", ((1, 1), (2, 2), (3, 4), (5, 7), (8, 11))),
    "event_date": ("days", ((1, 3), (4, 7), (8, 14), (15, 30), (31, 90), (91, 366))),
}
# How often strangers agree exactly, as far as is known without data. It decides only in tables of a few dozen rows.
_AGREEMENT = {"given_name": 0.01, "surname": 0.005, "full_name": 2e-4, "date": 2e-4, "middle_name": 0.07}
_AGREEMENT |= {"year": 0.03, "sex": 0.5, "category": 0.3, "number": 0.1, "phone": 1e-3, "email": 1e-3}


def agreement_prior(field: Field, agreeing: Any, pairs: float, strength: float) -> Any:
    """The share of `pairs` that agree, drawn toward the kind's usual one by `strength` further pairs."""
    return (agreeing + strength * _AGREEMENT.get(field.kind, 0.02)) / (pairs + strength)


def with_levels(records: Records) -> tuple[Field, ...]:
    """The fields, each with its levels written out."""
    return tuple(
        field if field.levels is not None else replace(field, levels=(*_swaps(records, f), *_levels(records, f)))
        for f, field in enumerate(records.fields)
    )


def _swaps(records: Records, f: int) -> list[str]:
    """A swap is a level of the given name, which is the likelier of the two to be present."""
    field, levels = records.fields[f], []
    for g, other in enumerate(records.fields):
        named = field.swap == other.name and other.kind != "given_name"
        if named or (other.swap == field.name and field.kind == "given_name"):
            if records.values[g].str.len_chars().max() == 1:
                levels += [f"swapped:{other.name}:initial"]
            else:
                levels += [f"swapped:{other.name}", f"crossed:{other.name}"]
    return levels[:4]


def _levels(records: Records, f: int) -> Sequence[str]:
    kind, values, counts = records.fields[f].kind, records.values[f], records.counts[f].sum(axis=0)
    lengths = values.str.len_chars().to_numpy()
    typical = round(float(np.average(lengths, weights=counts))) if counts.sum() else 0
    if kind in _BANDS:
        return _bands(records, *_BANDS[kind])
    if kind == "number":
        return ("within:1", "within:2", "typo:1", "within:5") if len(values) > 8 else ()
    if kind == "amount":
        return _LEVELS[kind]
    if lengths.max(initial=0) <= 1:
        return ()
    if kind == "code":
        return ("typo:1", "typo:2") if typical >= 6 else ("typo:1",)
    if kind == "postcode":
        return ("typo:1", f"same:prefix:{typical - 2}") if typical >= 4 else ()
    if kind == "category":
        return ("typo:1", "words", "similar:0.7") if typical >= 4 and len(values) > 12 else ()
    unused = {"precision:month": (lengths != 7).all(), "precision:year": (lengths != 4).all()}
    if kind == "date":
        yearless = values.str.starts_with(NO_YEAR).any()
        unused |= {"no_year:month_day": not yearless, "no_year:day": not yearless}
        unused |= {"birthday:12": yearless, "same:year": yearless}  # a field has room for 13 levels
    if kind.endswith("name") and not values.str.contains(" ", literal=True).any():
        unused |= {"words": True, "overlap:0.3": True}
    return [level for level in _LEVELS[kind] if not unused.get(level)]


def _bands(records: Records, name: str, bands: Sequence[tuple[int, int]]) -> list[str]:
    """Between two files a difference has a direction. Listing it from the smaller file's side gives the same cells
    whichever file comes first."""
    if len(records.codes) != 2:
        return [f"{name}:{far}" for _, far in bands]
    sides = [(len(codes), int(codes.sum(dtype=np.int64))) for codes in records.codes]
    order = 1 if sides[0] <= sides[1] else -1
    return [text for near, far in bands for text in (f"{name}:{near}:{far}", f"{name}:{-far}:{-near}")[::order]]
