"""Which columns only number a file's rows, and which of them is its id."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from linkwright.records import clean
from linkwright.records.table import Table
from linkwright.spec.meanings import header_meaning, is_silent, key

_OWN_ID = re.compile(
    "(?:r|u|uu|gu|rec|record|row|unique|line)?id|(?:rec|record|row|line)(?:no|nr|num|number|key)?|index"
)
_SOME_ID = re.compile("^id|id$|^(?:key|pk|ref|no|nr|serial|seq)$|(?:case|ref|serial|entry|seq)(?:no|nr|num|number)$")
_UUID = "^[0-9a-fA-F]{8}(?:-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}$"
_GLANCE = 200


def row_labels(table: Table, others: Sequence[Table], skipped: Sequence[str] = ()) -> list[str]:
    """The columns that label this file's rows and say nothing of the people, the best id first.

    A column called "id" counts even if a few ids are blank or repeated, so that the fault is reported.
    """
    found = []
    for header in table.frame.columns:
        text = key(header)
        own = bool(_OWN_ID.fullmatch(text))
        meaning = None if own else header_meaning(header)
        if header in skipped or meaning not in (None, "identifier"):
            continue
        named = own or (meaning is None and bool(_SOME_ID.search(text)))
        values = table.frame[header]
        # The first rows can prove that a column is no id, but never that it is one.
        if not own and not _is_unique(values.head(_GLANCE).cast(pl.String)):
            continue
        values = values.cast(pl.String)
        unique = _is_unique(values)
        if not unique and not (own and 2 * values.n_unique() > len(values)):
            continue
        if named and not others:
            label = True
        elif meaning == "identifier":
            label = _counts_from_one(values)
        elif named:
            label = not any(_shared(values, other, header) for other in others)
        else:
            label = _is_counter(values, is_silent(header)) or (
                len(values) > 0
                and values.str.contains(_UUID).all()
                and not any(_shared(values, other, header) for other in others)
            )
        if label:
            found.append((not unique, not own, not named, text, header))
    return [header for *_, header in sorted(found)]


def _is_unique(values: pl.Series) -> bool:
    if values.null_count():
        return False
    hashes = np.sort(values.hash().to_numpy())
    return not (hashes[1:] == hashes[:-1]).any()


def _serials(values: pl.Series) -> pl.Series | None:
    """The numbers in values such as "K17", if all have one and the same text before it."""
    first = values.drop_nulls().head(1).to_list()
    start = re.fullmatch(r"(\D*)[0-9]+(?:\.0)?", first[0].strip()) if first else None
    if start is None:
        return None
    numbers = values.str.strip_chars().str.strip_prefix(start[1]).cast(pl.Float64, strict=False)
    return numbers if numbers.null_count() == values.null_count() else None


def _density(numbers: pl.Series) -> float:
    """The share of the numbers in their range that are used."""
    x = numbers.drop_nulls().to_numpy()
    return len(x) / (float(x.max() - x.min()) + 1)


def _counts_from_one(values: pl.Series) -> bool:
    numbers = _serials(values)
    return numbers is not None and numbers.min() in (0, 1) and _density(numbers) == 1


def _is_counter(values: pl.Series, silent: bool) -> bool:
    numbers = _serials(values)
    if numbers is None or not (numbers == numbers.round()).all():
        return False
    if len(values) < 30:
        return _counts_from_one(values) and (silent or len(values) > 2)
    return _density(numbers) > 0.2


def _shared(values: pl.Series, other: Table, header: str) -> bool:
    """Whether the other file holds more of these values than two files that each number their own rows would."""
    theirs = [name for name in other.frame.columns if key(name) == key(header) or header_meaning(name) == "identifier"]
    numbers = _serials(values) if theirs else None
    if not theirs or (numbers is not None and _density(numbers) > 0.2):
        return False
    mine = clean.code(values).drop_nulls()
    for name in theirs:
        column = other.frame[name].cast(pl.String)
        common = mine.is_in(clean.code(column).implode()).sum()
        their_numbers = _serials(column)
        chance = 0.0
        if numbers is not None and their_numbers is not None:
            chance = min(len(mine) * _density(their_numbers), len(column) * _density(numbers))
        if common > 3 * chance + 3 * chance**0.5 and (numbers is not None or not _parallel(mine)):
            return True
    return False


def _parallel(codes: pl.Series) -> bool:
    """Whether labels such as "rec-12-a" are built on a counter, so that two files could share them by chance."""
    numbers = codes.str.extract("([0-9]+)[^0-9]*$").cast(pl.Float64).unique()
    return not numbers.null_count() and 2 * len(numbers) > len(codes) and _density(numbers) > 0.2
