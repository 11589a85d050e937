"""Pairs that have too little in common to identify anybody.

The model takes gaps to say nothing, so in a small file it would link two stubs that hold only "Richard, male". But
nearly blank records are not a random sample of the people, and one name is no identity.
"""

from collections.abc import Sequence

import numpy as np

from linkwright.arrays import Flags, Ints
from linkwright.compare.cells import BINS
from linkwright.model.saved import Compared

_COARSE = ("sex", "category")
_SHARED = ("given_name", "middle_name", "surname", "year", "number")
FEWEST_FIELDS = 3  # with fewer, one field is all that there is to go on


def thin(fields: Sequence[Compared], cells: Ints) -> Flags:
    """Whether, sex and categories aside, both records have at most one field, and one that many people share."""
    telling = [f for f, field in enumerate(fields) if field.kind not in _COARSE]
    found = np.zeros(len(cells), bool)
    if len(telling) >= FEWEST_FIELDS:
        rows = np.flatnonzero((cells[:, telling[0]] < BINS) | (cells[:, telling[1]] < BINS))
        worth = np.array([1 if fields[f].kind in _SHARED or fields[f].role == "place" else 2 for f in telling])
        found[rows] = (cells[rows][:, telling] >= BINS) @ worth < 2
    return found
