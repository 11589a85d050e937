"""Rows that are copies of each other, and that say too much for chance to have made them so."""

from collections.abc import Sequence

import numpy as np

from linkwright.arrays import Flags, Floats, Ints
from linkwright.block.sample import content_hashes
from linkwright.compare.defaults import agreement_prior
from linkwright.sorting import equal_hashes
from linkwright.spec.types import Field

_MARGIN = 5.0  # bits beyond those that would pick one row out of the table
LASTING = ("given_name", "middle_name", "surname", "full_name", "date", "year", "sex")


def copies(
    fields: Sequence[Field], codes: Ints, counts: Sequence[Floats], lasting: bool = False, among: int = 0
) -> tuple[Ints, Ints]:
    """The rows that copy an earlier one, and for each that first row. `counts` are the rows with each value.

    With `lasting`, a person's rows need agree only on names, birth and sex, if the table has enough of those.
    `among` is the size of the table, if these are only some of its rows.
    """
    used = identifying(fields, lasting)
    rows, first = equal_rows(codes, used)
    left = [each - np.bincount(codes[rows, f] + 1, minlength=len(each) + 1)[1:] for f, each in enumerate(counts)]
    sure = telling(fields, used, codes[rows], left, (among or len(codes)) - len(rows))
    return rows[sure], first[sure]


def identifying(fields: Sequence[Field], lasting: bool) -> Flags:
    used = np.array([field.kind in LASTING for field in fields])
    return used if lasting and used.sum() >= 3 else np.ones(len(fields), bool)


def equal_rows(codes: Ints, used: Flags) -> tuple[Ints, Ints]:
    """The rows that equal an earlier one on the `used` fields, and for each that first row."""
    return equal_hashes(content_hashes(codes, used))


def telling(fields: Sequence[Field], used: Flags, codes: Ints, left: Sequence[Floats], others: int) -> Flags:
    """Whether each row of `codes` says enough to stand out among the `others`, whose values have the counts `left`."""
    bits = np.zeros((len(fields), len(codes)))
    for f in np.flatnonzero(used).tolist():
        agreement = agreement_prior(fields[f], np.maximum(left[f] - 1, 0.1), left[f].sum(), 20)
        bits[f] = np.append(-np.log2(agreement), 0)[codes[:, f]]
    # Whole households share a place, so it cannot be what tells.
    place = np.array([field.role == "place" for field in fields], bool)
    told = bits[~place].sum(axis=0) + np.minimum(bits[place].max(axis=0, initial=0), _MARGIN)
    return told >= np.log2(max(others, 1)) + _MARGIN
