"""Correct values against the user's table of right ones, such as a list of streets."""

from collections.abc import Callable

import numpy as np
import polars as pl
from rapidfuzz.distance import OSA
from rapidfuzz.process import cdist

from linkwright.errors import SpecError
from linkwright.records.ids import find_column
from linkwright.records.read import read
from linkwright.spec.types import Reference

MAX_COMPARISONS = 5_000_000_000
_CELLS = 8_000_000  # similarities held at once


def corrected(
    values: pl.Series, reference: Reference, clean: Callable[[pl.Series], pl.Series], field: str, notes: list[str]
) -> pl.Series:
    """Canonical values, each unlisted one replaced by the nearest listed one with the same digits, unless two tie."""
    table = read(reference.path)
    listed = clean(table.column(find_column(table, reference.column)).values).drop_nulls().unique().sort()
    strays = values.filter(~values.is_in(listed.implode())).drop_nulls().unique().sort()
    if len(strays) * len(listed) > MAX_COMPARISONS:
        raise SpecError(
            f'Field "{field}": {len(strays):,} values are not among the {len(listed):,} of {table.name}, which is past '
            f"the limit of {MAX_COMPARISONS:,} comparisons. Check that the column is right, or use a shorter table."
        )
    changes = _nearest(strays, listed, reference.similarity) if len(listed) else {}
    if len(strays):
        notes.append(
            f'Field "{field}": {len(strays):,} values are not in {table.name}; {len(changes):,} were corrected.'
        )
    return values.replace(changes) if changes else values


def _nearest(strays: pl.Series, listed: pl.Series, similarity: float) -> dict[str, str]:
    choices, step = listed.to_list(), max(1, _CELLS // len(listed))
    changes: dict[str, str] = {}
    for start in range(0, len(strays), step):
        some = strays.slice(start, step)
        scores = cdist(some.to_list(), choices, scorer=OSA.normalized_similarity, dtype=np.float32)
        best = scores.max(axis=1)
        near = listed.gather(scores.argmax(axis=1))
        clear = (best >= similarity - 1e-6) & ((scores == best[:, None]).sum(axis=1) == 1)
        # 12TH AVENUE is no misspelling of 13TH AVENUE.
        clear &= (some.str.replace_all("[^0-9]", "") == near.str.replace_all("[^0-9]", "")).to_numpy()
        changes.update(zip(some.filter(clear), near.filter(clear), strict=True))
    return changes
