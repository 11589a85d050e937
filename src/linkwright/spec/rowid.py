"""Which columns only label a file's rows, and which of them is its id."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from linkwright.arrays import Ints
from linkwright.records import clean
from linkwright.records.table import Table
from linkwright.sorting import equal_hashes, first_rows
from linkwright.spec.meanings import header_meaning, is_id_like, key

_OWN_ID = re.compile(
    "(?:r|u|uu|gu|rec|record|row|unique|line)?id|(?:rec|record|row|line)(?:no|nr|num|number|key)?|index"
)
_UUID = "^[0-9a-fA-F]{8}(?:-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}$"
_SAMPLE = 2000
_FEW = 30  # fewer rows than this can fill a range of numbers by chance


def row_labels(table: Table, others: Sequence[Table], skipped: Sequence[str] = ()) -> list[str]:
    """The columns that label this file's rows and say nothing of the people, the best id first.

    A column called "id" counts even if a few ids are blank or repeated, so that the fault is reported.
    """
    found = []
    for header in table.headers:
        own = bool(_OWN_ID.fullmatch(key(header)))
        meaning = None if own else header_meaning(header)
        if header in skipped or meaning not in (None, "identifier") or not (own or _may_be_unique(table, header)):
            continue
        values = table.text(header)
        hashes = values.hash(0).to_numpy()
        distinct = len(values) - len(equal_hashes(hashes)[0])
        unique = distinct == len(values) and not values.null_count()
        if not unique and not (own and 2 * distinct > len(values)):
            continue
        rows = np.sort(first_rows(hashes, _SAMPLE + 1))
        named = own or (meaning is None and is_id_like(header))
        some = values.gather(rows).drop_nulls()
        from_one, dense = _counting(some, len(values))
        if meaning == "identifier":
            label = from_one and len(values) > 1
        elif from_one or (dense and (own or (named and len(values) < _FEW))):
            label = named or len(values) > 1
        else:
            label = named or (dense and len(values) >= _FEW) or (len(some) > 0 and some.str.contains(_UUID).all())
            label = label and not any(_identifies(table, header, rows, other) for other in others)
        if label:
            found.append((not unique, not own, not named, key(header), header))
    return [header for *_, header in sorted(found)]


def _may_be_unique(table: Table, header: str) -> bool:
    """The first rows can prove that a column is no id, but never that it is one."""
    first = table.text(header, slice(_SAMPLE))
    return first.n_unique() == len(first) and not first.null_count()


def _counting(some: pl.Series, rows: int) -> tuple[bool, bool]:
    """Whether a sample of labels such as "K17" counts the rows from 1, and whether it fills much of its range."""
    text = clean.whole(some)
    numbers = text.str.extract("([0-9]+)[^0-9]*$").cast(pl.Float64).drop_nulls().to_numpy()
    if not len(numbers) or len(numbers) < len(text) or text.str.replace("[0-9]+", "").n_unique() > 1:
        return False, False
    slack = 0 if rows <= _SAMPLE else 0.02 * rows
    return bool(numbers.min() <= 1 + slack and numbers.max() <= rows), bool(rows > 0.2 * (np.ptp(numbers) + 1))


def _identifies(table: Table, header: str, rows: Ints, other: Table) -> bool:
    """Whether rows of the two files that share a value of this column tend to be one person."""
    mine = pl.DataFrame({"key": clean.code(table.text(header, rows)), "here": rows})
    for name in other.headers:
        if (
            key(name) == key(header)
            or header_meaning(name) == "identifier"
            or is_id_like(name)
            or _may_be_unique(other, name)
        ):
            theirs = clean.code(other.text(name)).to_frame("key").with_row_index("there")
            both = mine.join(theirs, on="key").sort("key")
            if both.height and _agree(table.frame.drop(header), both["here"], other.frame.drop(name), both["there"]):
                return True
    return False


def _agree(one: pl.DataFrame, rows: pl.Series, other: pl.DataFrame, other_rows: pl.Series) -> bool:
    """Whether some two columns agree on these pairs of rows far more often than their values would by chance."""
    if not one.width or not other.width:
        return True
    mine, theirs = (
        [clean.code(column.gather(at).cast(pl.String)) for column in frame]
        for frame, at in ((one, rows), (other, other_rows))
    )
    for x in mine:
        for y in theirs:
            if 2 * (agreeing := (x == y).sum()) > len(x):
                counts = x.rename("value").value_counts().join(y.rename("value").value_counts(), on="value")
                chance = float(counts["count"].cast(pl.Float64).to_numpy() @ counts["count_right"].to_numpy()) / len(x)
                if agreeing > chance + 0.4 * len(x):
                    return True
    return False
