"""Rows that are copies of each other, and that say too much for chance to have made them so."""

from collections.abc import Sequence

import numpy as np

from linkwright.arrays import Floats, Ints
from linkwright.block.sample import content_hashes
from linkwright.compare.defaults import agreement_prior
from linkwright.spec.types import Field

_MARGIN = 5.0  # bits beyond those that would pick one row out of the table
_LASTING = ("given_name", "middle_name", "surname", "full_name", "date", "year", "sex")


def copies(
    fields: Sequence[Field], codes: Ints, counts: Sequence[Floats], lasting: bool = False, among: int = 0
) -> tuple[Ints, Ints]:
    """The rows that copy an earlier one, and for each that first row. `counts` are the rows with each value.

    With `lasting`, a person's rows need agree only on names, birth and sex, if the table has enough of those.
    `among` is the size of the table, if these are only some of its rows.
    """
    used = np.array([field.kind in _LASTING for field in fields])
    used = used if lasting and used.sum() >= 3 else np.ones(len(fields), bool)
    hashes = content_hashes(codes, used)
    ordered = np.sort(hashes)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    seen = np.zeros(1 << (32 * len(repeated)).bit_length(), bool)
    seen[repeated.view(np.int64) & (len(seen) - 1)] = True
    rows = np.flatnonzero(seen[hashes.view(np.int64) & (len(seen) - 1)])
    _, first, which = np.unique(hashes[rows], return_index=True, return_inverse=True)
    first = rows[first][which]
    rows, first = rows[rows != first], first[rows != first]

    bits = np.zeros((len(fields), len(rows)))
    for f in np.flatnonzero(used):
        left = counts[f] - np.bincount(codes[rows, f] + 1, minlength=len(counts[f]) + 1)[1:]
        bits[f] = np.append(-np.log2(agreement_prior(fields[f], np.maximum(left - 1, 0.1), left.sum(), 20)), 0)[
            codes[rows, f]
        ]
    # Whole households share a place, so it cannot be what tells.
    place = np.array([field.role == "place" for field in fields])
    told = bits[~place].sum(axis=0) + np.minimum(bits[place].max(axis=0, initial=0), _MARGIN)
    sure = told >= np.log2(max((among or len(codes)) - len(rows), 1)) + _MARGIN
    return rows[sure], first[sure]
