"""Matches drawn from the model. They show what a set of rules would lose, which no compared pair can."""

from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter

import numpy as np

from linkwright.arrays import Flags, Floats, Ints
from linkwright.block.keys import Key, Rule, key_of
from linkwright.block.scan import Scope
from linkwright.compare.cells import BINS, EXACT, MAX_LEVELS, MISSING
from linkwright.compare.comparer import Comparer
from linkwright.model.mixture import Class, Fixed, Mixture, log_sum
from linkwright.sorting import order_by
from linkwright.work import spread

DRAWS = 20_000  # or one for each record, if that is fewer
_TEMPER = 0.4  # rare levels are drawn more often, and weighted down, because the losses are among them


@dataclass(frozen=True)
class Simulated:
    """The match with `cells[i]` stands for the share `shares[i]` of all matches. `luck[i, f]` is uniform, and picks
    values for its field f."""

    cells: Ints
    shares: Floats
    log_odds: Floats
    luck: Floats


def simulate(mixture: Mixture, pools: Scope) -> Simulated:
    """Each factor of a match class must be one field's cells, given other fields. Gaps are those of real records."""
    rng, fields = np.random.default_rng(1), pools.a.shape[1]
    draws = min(DRAWS, max(len(pools.a) + len(pools.b), 4000))
    present = np.ones((draws, fields), bool)
    for codes in (pools.a, pools.b) if not pools.within else (pools.b, pools.b[::-1]):
        if len(codes):
            present &= codes[np.arange(draws) % len(codes)] >= 0
    classes = [each for each in mixture.classes if each.match]
    share = np.array([each.size / max(mixture.matches, 1e-12) for each in classes]) + 0.2
    ends = np.round(np.cumsum(share) / share.sum() * draws).astype(int)
    factors = [Fixed(factor.axes, _tempered(factor.log_table)) for factor in mixture.factors]
    cells, drawn = np.zeros((draws, fields), np.uint8), []
    for each, start, stop in zip(classes, [0, *ends], ends, strict=False):
        drawn.append(Class(each.name, True, float(stop - start), each.factors))
        own = {factors[at].axes[-1].field: factors[at] for at in each.factors}
        graph = {f: [axis.field for axis in factor.axes[:-1]] for f, factor in own.items()}
        uniform = rng.random((fields, stop - start))
        for f in TopologicalSorter(graph).static_order():
            cells[start:stop, f] = _draw(own[f], cells[start:stop], uniform[f]) * present[start:stop, f]
    proposal = Mixture(tuple(drawn), tuple(factors))
    entries = mixture.entries(cells)
    log_joint = mixture.log_joint(entries)
    shares = np.exp(log_sum(log_joint[mixture.is_match]) - log_sum(proposal.log_joint(entries)))
    return Simulated(cells, shares / shares.sum(), mixture.odds_of(log_joint), rng.random((draws, fields)))


def _tempered(log_table: Floats) -> Floats:
    table = np.exp(log_table).reshape(*log_table.shape[:-1], -1, BINS)
    seen = table[..., 1:, :]
    seen *= seen.sum(axis=-1, keepdims=True) ** -_TEMPER
    seen /= seen.sum(axis=(-2, -1), keepdims=True)
    return np.log(table).reshape(log_table.shape)


def _draw(factor: Fixed, cells: Ints, uniform: Floats) -> Ints:
    context = np.zeros(len(cells), int)
    for axis, size in zip(factor.axes[:-1], factor.log_table.shape, strict=False):
        context = context * size + axis.lookup[cells[:, axis.field]]
    table = np.exp(factor.log_table.reshape(-1, factor.log_table.shape[-1])[:, BINS:])
    found = np.searchsorted(table.cumsum(), context + uniform) - context * table.shape[1]
    return BINS + np.clip(found, 0, table.shape[1] - 1)


@dataclass(frozen=True)
class Examples:
    """Real pairs of rows with their cells, which show the keys that survive each level of difference."""

    a: Ints
    b: Ints
    cells: Ints


class Agreement:
    """Which keys and rules the simulated matches agree on."""

    def __init__(self, simulated: Simulated, comparer: Comparer, scope: Scope, examples: Sequence[Examples]) -> None:
        self.simulated, self.comparer = simulated, comparer
        self.cells = simulated.cells.copy()
        for (f, g, _), (both, _) in comparer.swaps().items():
            if both:
                self.cells[self.cells[:, f] == both, g] = MISSING
        self.unequal = spread(lambda f: self._drawn(scope, examples, f), range(scope.a.shape[1]))

    def _drawn(self, scope: Scope, examples: Sequence[Examples], f: int) -> tuple[Ints, Ints, Ints]:
        """The simulated matches whose values of field f differ, and for each the two values of an example at its
        level. Each set of examples displaces those before it, the more so the more it has."""
        level, luck = self.cells[:, f] // BINS, self.simulated.luck[:, f].copy()
        x, y = np.full((2, len(level)), -1)
        left = (level != EXACT) & (level != MISSING)
        for each in reversed(examples):
            levels = each.cells[:, f] // BINS
            rows, sizes = order_by(levels), np.bincount(levels, minlength=MAX_LEVELS)
            spare = 0 if each is examples[0] else 2
            place = luck * (sizes + spare)[level]
            at = np.flatnonzero(left & (place < sizes[level]))
            chosen = rows[(np.cumsum(sizes) - sizes)[level[at]] + place[at].astype(int)]
            x[at], y[at], left[at] = scope.a[each.a[chosen], f], scope.b[each.b[chosen], f], False
            luck = (place - sizes[level]) / max(spare, 1)
        at = np.flatnonzero(x >= 0)
        return at, x[at], y[at]

    def key(self, key: Key) -> Flags:
        by_cell = np.zeros(256)
        by_cell[EXACT * BINS : (EXACT + 1) * BINS] = key.by_bin
        agree = by_cell[self.cells[:, key.field]] > self.simulated.luck[:, key.field]
        at, x, y = self.unequal[key.field]
        agree[at] = (key.words[x] == key.words[y]) & (key.words[x] != 0)
        return agree

    def lost(self, rules: Sequence[Rule], floor: float) -> Flags:
        """The matches that no rule allows, or whose log odds are under `floor`."""
        agree = {text: self.key(key_of(text, self.comparer)) for text in {text for rule in rules for text in rule}}
        covered = np.zeros(len(self.cells), bool)
        for rule in rules:
            covered |= np.all([agree[text] for text in rule], axis=0)
        return ~covered | (self.simulated.log_odds < floor)
