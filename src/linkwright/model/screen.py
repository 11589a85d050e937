"""The most that a pair could score under a model, from what the kernel knows before any string metric has run."""

import numpy as np

from linkwright.arrays import Flags, Floats
from linkwright.block.scan import Screen
from linkwright.compare.cells import BINS, DISAGREE, PARTIAL, Axis
from linkwright.compare.comparer import Bound, Comparer, Comparison
from linkwright.model.mixture import Mixture


def screen(mixture: Mixture, comparer: Comparer, floor: float) -> Screen:
    """Keep the pairs whose log odds reach `floor`.

    The odds are at most the sum, over match classes, of each one's ratio to any single non-match class. So a pair
    that reaches the floor has a match class whose ratio to every non-match class reaches its share of the floor.
    """
    match, other = np.flatnonzero(mixture.is_match), np.flatnonzero(~mixture.is_match)
    lanes = (mixture.log_tables[:, match, None] - mixture.log_tables[:, None, other]).reshape(
        -1, len(match) * len(other)
    )
    for start, (axes, shape) in zip(mixture.layout.starts, mixture.shapes.items(), strict=False):
        table = lanes[start : start + np.prod(shape)].reshape(*shape, -1)
        for at, axis in enumerate(axes):
            table[:] = _best(table, at, _reachable(axis, shape[at], comparer.comparisons[axis.field]))
    floors = floor - np.log(len(match)) - mixture.log_sizes[match, None] + mixture.log_sizes[other] - 1e-2
    bound = Bound.of(mixture.layout, lanes.reshape(-1, *floors.shape), floors)
    return Screen(mixture.log_odds, floor, bound)


def _reachable(axis: Axis, size: int, comparison: Comparison) -> Flags:
    """[positions, positions]: where a pair can end up, if a level that it has only been screened for fails."""
    reach, bins = np.eye(size, dtype=bool), np.arange(BINS)
    for level, test in enumerate(comparison.tests, PARTIAL):
        if test.confirm:
            screened = axis.lookup[level * BINS + bins]
            reach[screened, axis.lookup[DISAGREE * BINS]] = True
            for weaker in range(level + 1, len(comparison.labels)):
                reach[screened, axis.lookup[weaker * BINS + bins]] = True
    return reach


def _best(table: Floats, at: int, reach: Flags) -> Floats:
    source, target = np.nonzero(reach)
    return np.maximum.reduceat(table.take(target, axis=at), np.searchsorted(source, np.arange(len(reach))), axis=at)
