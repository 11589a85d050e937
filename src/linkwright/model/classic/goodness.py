"""How well a model fits the patterns, for comparing models of the same pairs."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from linkwright.arrays import Floats
from linkwright.block.count import Tally
from linkwright.compare.cells import distinct
from linkwright.model.classic.coding import AGREE, Coding, unit
from linkwright.model.classic.table import table_of
from linkwright.model.mixture import Mixture, log_sum


class Dependence(NamedTuple):
    """The pairs that agree on both `fields`, those that the model expects, and G squared over all their states."""

    fields: tuple[str, str]
    observed: float
    expected: float
    g2: float


def log_likelihood(mixture: Mixture, tally: Tally) -> float:
    log_p = log_sum(mixture.log_joint(mixture.entries(tally.cells))) - np.log(mixture.sizes.sum())
    return float(tally.counts @ log_p)


def saturated(fields: Sequence[Coding], tally: Tally) -> float:
    """The log-likelihood with a parameter for every pattern, given which fields have a gap that is not modelled."""
    gaps = np.column_stack([each.at(tally.cells) >= len(each.states) for each in fields]).astype(np.uint8)
    which = distinct(gaps)[1]
    return float(tally.counts @ np.log(tally.counts / np.bincount(which, tally.counts)[which]))


def dependences(mixture: Mixture, fields: Sequence[Coding], tally: Tally) -> list[Dependence]:
    """Every two fields, with those that depart most from the model first."""
    found, at = [], {each: each.at(tally.cells).astype(np.int32) for each in fields}
    for f, g in combinations(fields, 2):
        observed = np.bincount(at[f] * (g.gap + 1) + at[g], tally.counts, (f.gap + 1) * (g.gap + 1))
        observed = observed.reshape(f.gap + 1, -1)[: len(f.states), : len(g.states)]
        expected = sum(share * _joint(mixture, k, f, g) for k, share in enumerate(unit(mixture.sizes))) * observed.sum()
        seen = observed > 0
        g2 = 2 * observed[seen] @ np.log(observed[seen] / np.maximum(expected[seen], 1e-12))
        both = float(observed[AGREE, AGREE]), float(expected[AGREE, AGREE])
        found.append(Dependence((f.name, g.name), *both, max(float(g2), 0)))
    return sorted(found, key=lambda each: -each.g2)


def _joint(mixture: Mixture, k: int, f: Coding, g: Coding) -> Floats:
    first, second = table_of(mixture, k, f), table_of(mixture, k, g)
    return first.margin(f, g) if first is second else np.outer(first.margin(f), second.margin(g))
