"""Records as rows of codes, with each field's distinct values and how common they are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from dataclasses import field as default
from typing import Any

import numpy as np
import polars as pl

from linkwright.arrays import Floats, Ints
from linkwright.compare import kernels
from linkwright.compare.cells import BINS
from linkwright.compare.repeats import without_repeats
from linkwright.records.dates import NO_YEAR
from linkwright.records.table import Table
from linkwright.spec.types import Field
from linkwright.spec.values import DATES, Values, field_values
from linkwright.work import spread, stretches

_STRETCH = 1 << 15


@dataclass(frozen=True)
class Records:
    """In table t, field f of row i holds `values[f][codes[t][i, f]]`, or nothing where that code is -1.

    `counts[f][t, v]` is how many of table t's people hold value v.
    """

    fields: tuple[Field, ...]
    values: tuple[pl.Series, ...]
    codes: tuple[Ints, ...]
    counts: tuple[Floats, ...]
    notes: tuple[str, ...] = ()  # on values that could not be read
    repeats: tuple[str, ...] = ()  # on fields that repeat others
    sketched: dict[int, dict[str, Any]] = default(
        default_factory=dict
    )  # what has been derived from each field's values

    def recounted(self, weights: Sequence[Floats | None]) -> "Records":
        """The same records, with each row counted by its weight: 1 over its person's number of rows. The
        counts must still be of rows."""
        if all(each is None for each in weights):
            return self
        counts = tuple(each.copy() for each in self.counts)
        for t, own in enumerate(weights):
            if own is not None:
                rows = np.flatnonzero(own < 1)
                codes, excess = self.codes[t].take(rows, axis=0), 1 - own[rows]
                for f, each in enumerate(counts):
                    each[t] = (each[t] - _counts(codes[:, f], each.shape[1], excess)).round(6)
        return replace(self, counts=counts)


def encode(fields: Sequence[Field], tables: Sequence[Table]) -> Records:
    """The records may have fewer fields, if one is found to hold nothing but the words of others."""
    fields, found, repeats = without_repeats(fields, spread(lambda field: field_values(field, tables), fields))
    counts, codes = spread(Values.counts, found), [_rows(found, t, table.height) for t, table in enumerate(tables)]
    notes = tuple(note for each in found for note in each.notes)
    return Records(
        tuple(fields), tuple(each.values for each in found), tuple(codes), tuple(counts), notes, tuple(repeats)
    )


def _rows(found: Sequence[Values], t: int, height: int) -> Ints:
    """Table t's codes side by side, a stretch at a time so that the rows being filled stay in the cache."""
    rows = np.empty((height, len(found)), np.int32)
    written = [np.require(each.written[t], np.int32, ["C", "W"]) for each in found]

    def fill(part: slice) -> None:
        for f, each in enumerate(found):
            kernels.fill(rows[part], f, written[f][part], each.places[t])

    spread(fill, stretches(height, _STRETCH))
    return rows


def _counts(codes: Ints, values: int, weights: Floats) -> Floats:
    """Rounded, so that the order in which weights were added leaves no trace."""
    return np.bincount(codes + 1, weights, values + 1)[1:].astype(float).round(6)


def rarity(field: Field, values: pl.Series, counts: Floats) -> Ints:
    """round(-log2 f) for each value. An initial or a partial date is as common as all the values that it fits."""
    counts = np.maximum(counts.sum(axis=0), 1e-9)
    total = counts.sum()
    stubs = (4, 7) if field.kind in DATES else (1,) if field.kind in ("given_name", "middle_name") else ()
    fitting = counts
    for length in stubs:
        lengths = values.str.len_chars().to_numpy()
        if (lengths == length).any():
            group = values.str.head(length).rle_id().to_numpy()
            fitting = np.where(lengths == length, np.bincount(group, counts)[group], fitting)
    if field.kind in DATES:
        fitting = np.where(values.str.starts_with(NO_YEAR).to_numpy(), total / 365, fitting)
    return np.round(-np.log2(fitting / max(total, 1e-9))).astype(np.int64)


def by_value(field: Field) -> bool:
    """Women and men each have a bin, so that other fields' weights can differ between them."""
    return field.kind == "sex" and field.frequency


def frequency_bins(field: Field, values: pl.Series, counts: Floats, lowest: int | None = None) -> tuple[Ints, int]:
    """Each value's bin, and the rarity that bin 0 stands for: `lowest`, or else that of the commonest value."""
    if not field.frequency or not len(values):
        return np.zeros(len(values), np.int64), lowest or 0
    if by_value(field):
        return np.select([(values == sex).to_numpy() for sex in "FM"], [0, 1], 2), 1
    found = rarity(field, values, counts)
    lowest = int(found.min()) if lowest is None else lowest
    return np.clip(found - lowest, 0, BINS - 1), lowest
