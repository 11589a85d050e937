"""Pairs sorted into a few groups by agreement pattern, for semi-automated review (Elections Canada 3.2)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from linkwright.arrays import Flags, Floats, Ints
from linkwright.compare.cells import BINS, PARTIAL

STATES = ("is missing", "differs", "agrees", "is close")  # indexed by level, with all the partial levels as one
_NOT = ("is present", "does not differ", "does not agree", "is not a near miss")
MOST = 10
SAMPLE = 20
_SPLIT_ANYWAY = 0.01  # the model may be wrong, so a large group is split even where its parts score alike


class Group(NamedTuple):
    """`members` index the pairs that were grouped."""

    pattern: str
    members: Ints


def grouped(names: Sequence[str], cells: Ints, probability: Floats, linked: Flags) -> list[Group]:
    """Whole patterns are too many to sample. So groups are split one field at a time, on the outcome that best parts
    the likely pairs from the unlikely, for as long as each part is worth a sample. The likeliest group comes first."""
    states = np.minimum(cells // BINS, PARTIAL)
    parts: list[tuple[Ints, tuple[int, ...]]] = [
        (at, ()) for side in (linked, ~linked) if len(at := np.flatnonzero(side))
    ]
    while len(parts) < MOST:
        splits = [(*_best_split(states[at], probability[at]), k) for k, (at, _) in enumerate(parts)]
        gain, field, state, k = max(splits, default=(0, 0, 0, 0))
        if gain <= 0:
            break
        at, fields = parts.pop(k)
        inside = states[at, field] == state
        parts += [(at[side], (*fields, field)) for side in (inside, ~inside)]
    parts.sort(key=lambda part: -probability[part[0]].mean())
    lead = ("not linked", "linked") if linked.any() else ("", "")
    return [Group(_pattern(lead[int(linked[at[0]])], names, states[at], fields), at) for at, fields in parts]


def _best_split(states: Ints, probability: Floats) -> tuple[float, int, int]:
    best, count = (0.0, 0, 0), len(states)
    for field, column in enumerate(states.T):
        sizes, sums = np.bincount(column), np.bincount(column, probability)
        for state in np.flatnonzero((sizes >= SAMPLE) & (count - sizes >= SAMPLE)):
            size, rest = sizes[state], count - sizes[state]
            gap = sums[state] / size - (sums.sum() - sums[state]) / rest
            best = max(best, (round(size * rest / count * (gap**2 + _SPLIT_ANYWAY), 9), field, int(state)))
    return best


def _pattern(lead: str, names: Sequence[str], states: Ints, fields: tuple[int, ...]) -> str:
    words = [lead] if lead else []
    for field in dict.fromkeys(fields):
        present = {state for state in range(len(STATES)) if (states[:, field] == state).any()}
        said = [STATES[state] for state in (2, 3, 1, 0) if state in present]
        if len(present) < len(STATES):
            words.append(f"{names[field]} {' or '.join(said) if len(said) < 3 else _NOT[6 - sum(present)]}")
    return "; ".join(words) or "any pattern"
