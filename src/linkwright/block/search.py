"""The search for blocking rules: greedily, by the matches gained for each pair compared."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from linkwright.arrays import Flags, Floats
from linkwright.block.keys import Blocker, Key, Rule
from linkwright.block.sample import Background, Sample
from linkwright.block.scan import Blocked
from linkwright.compare.comparer import Comparer

MAX_RULES = 16
MAX_KEYS = 4
PAIRS_PER_MATCH = 20_000  # what one more match is worth in the largest jobs
PAIRS_PER_ROW = 0.25  # sorting a row by a rule's keys costs as much as comparing this many pairs
_BEAM = 48
_MOST_COUNTS = 12


@dataclass
class Costs:
    """The pairs that a rule makes in the whole job: counted on the sample's pools when it is about to be chosen,
    and until then guessed from how often its keys agree, alone and two at a time."""

    keys: Sequence[Key]
    sample: Sample
    comparer: Comparer
    background: Background

    def __post_init__(self) -> None:
        self.pools, self.counted = self.sample.pools(), dict[tuple[int, ...], float]()
        self.rates, self.lifts = np.array([self._rate(key) for key in self.keys]), self._lifts()

    def _lifts(self) -> Floats:
        """[keys, keys]: how much more often two keys agree together than by chance, where the sample shows it."""
        sampled, scope = self.background, self.sample.scope
        some = slice(None, None, len(sampled.a) // 60_000 + 1)
        a, b, weights = scope.a[sampled.a[some]], scope.b[sampled.b[some]], sampled.weights[some].astype(np.float32)
        agree = np.empty((len(self.keys), len(a)), np.float32)
        for k, key in enumerate(self.keys):
            words = np.append(key.words, 0)
            x = words[a[:, key.field]]
            agree[k] = (x == words[b[:, key.field]]) & (x != 0)
        weights /= max(weights.sum(), 1)
        both, squares = (agree * weights) @ agree.T, (agree * weights**2) @ agree.T
        lifts = both / np.maximum(np.outer(both.diagonal(), both.diagonal()), 1e-30)
        return np.where(both.astype(float) ** 2 > 8 * squares, np.maximum(lifts, 1), 1)

    def narrowing(self, rule: tuple[int, ...]) -> Floats:
        """For each key, the share of the rule's pairs that agree on it too."""
        return np.minimum(self.rates * self.lifts[list(rule)].max(axis=0, initial=1), 1)

    def _rate(self, key: Key) -> float:
        a, b = (np.append(key.words, 0)[codes[:20_000, key.field]] for codes in (self.pools.a, self.pools.b))
        words, counts = np.unique(np.concatenate([a, b]), return_counts=True)
        counts, rows = counts[words != 0].astype(float), len(a) + len(b)
        return float((counts * (counts - 1)).sum() + 0.5) / max(rows * (rows - 1), 1)

    def guess(self, rule: tuple[int, ...]) -> float:
        if not rule:
            return self.sample.whole.pairs
        last = max(rule, key=self.rates.__getitem__)
        rest = tuple(k for k in rule if k != last)
        return self.counted.get(rule) or self.guess(rest) * float(self.narrowing(rest)[last])

    def count(self, rule: tuple[int, ...]) -> None:
        pairs = Blocked(self.pools, Blocker([self.texts(rule)], self.comparer)).join(0).pairs
        self.counted[rule] = max(pairs, 0.5) * self.sample.whole.pairs / max(self.pools.pairs, 1)

    def texts(self, rule: tuple[int, ...]) -> Rule:
        return tuple(self.keys[k].text for k in rule)


def search(costs: Costs, agree: Flags, weights: Floats, budget: float) -> tuple[Rule, ...]:
    """`agree` [matches, keys] says which keys each simulated match agrees on, and `weights` how many of the whole
    job's matches it stands for. The rules together compare about `budget` pairs at most."""
    whole = costs.sample.whole
    if whole.pairs <= budget / 8:
        return ((),)
    sorting = PAIRS_PER_ROW * (len(whole.a) + len(whole.b))
    prices = _Prices(sorting + budget / (4 * MAX_RULES), max(PAIRS_PER_MATCH, 2e10 / max(weights.sum(), 1)), 0)
    packed = np.packbits(np.pad(agree, ((0, 0), (0, 64 - agree.shape[1]))), axis=1).view(np.uint64).ravel()
    _, first, which = np.unique(packed, return_index=True, return_inverse=True)
    agree, weights = agree[first], np.bincount(which, weights)
    chosen: list[tuple[int, ...]] = []
    covers, left = [], np.ones(len(agree), bool)
    for _ in range(2 * MAX_RULES):
        if len(chosen) == MAX_RULES:
            break
        prices = prices._replace(share=budget / (MAX_RULES - len(chosen)))
        best = _best(costs, agree[left], weights[left], prices, budget, not chosen)
        if best is None:
            break
        chosen.append(best)
        covers.append(agree[:, best].all(axis=1))
        budget -= costs.guess(best) + sorting
        left &= ~covers[-1]
        # An early, narrow rule that the later ones have overtaken gives its share of the budget back.
        for at in reversed(range(len(chosen) - 1)):
            alone = covers[at] & (np.sum(covers, axis=0) == 1)
            if weights[alone].sum() * prices.match < prices.rule:
                budget += costs.guess(chosen.pop(at)) + sorting
                left |= alone
                del covers[at]
    return tuple(costs.texts(rule) for rule in chosen)


class _Prices(NamedTuple):
    """In pairs compared: what one more rule costs, the most that one more match is worth, and a rule's `share` of
    what is left of the budget. Charging that much for any rule favours wide ones, which also catch what the model
    cannot foresee."""

    rule: float
    match: float
    share: float

    def charge(self, pairs: Any) -> Any:
        return np.maximum(pairs + self.rule, self.share)


def _best(
    costs: Costs, agree: Flags, weights: Floats, prices: _Prices, budget: float, first: bool
) -> tuple[int, ...] | None:
    """The first rule is the cheapest one if none is within the budget."""
    gains = _candidates(costs, agree, weights, prices)
    pairs = {rule: costs.guess(rule) + prices.rule for rule in gains}
    for tried in range(_MOST_COUNTS + 1):
        worthwhile = [
            rule
            for rule, gain in gains.items()
            if pairs[rule] <= min(budget, gain * prices.match) and (tried < _MOST_COUNTS or rule in costs.counted)
        ]
        if not worthwhile:
            break
        best = max(worthwhile, key=lambda rule: gains[rule] / max(pairs[rule], prices.share))
        if best in costs.counted:
            return best
        costs.count(best)
        pairs[best] = costs.guess(best) + prices.rule
    return min(pairs, key=pairs.__getitem__, default=None) if first else None


def _candidates(costs: Costs, agree: Flags, weights: Floats, prices: _Prices) -> dict[tuple[int, ...], float]:
    """Promising rules and the matches that each would gain, by a beam search that adds one key at a time."""
    fields, numbers = np.array([key.field for key in costs.keys]), agree.astype(np.float32)
    found: dict[tuple[int, ...], float] = {}
    beam: list[tuple[int, ...]] = [()]
    covered = weights[None, :].astype(np.float32)
    for _ in range(MAX_KEYS):
        gains = np.einsum("rm,mk->rk", covered, numbers)
        scores = gains / prices.charge(np.array([costs.guess(rule) * costs.narrowing(rule) for rule in beam]))
        for r, rule in enumerate(beam):
            scores[r, (fields[:, None] == fields[list(rule)]).any(axis=1)] = 0
        longer: dict[tuple[int, ...], tuple[int, int]] = {}
        for at in np.argsort(-scores, axis=None, kind="stable")[: 3 * _BEAM].tolist():
            r, k = divmod(at, len(fields))
            if scores[r, k] > 0 and len(longer) < _BEAM:
                longer.setdefault(tuple(sorted((*beam[r], k))), (r, k))
        if not longer:
            break
        found |= {rule: float(gains[at]) for rule, at in longer.items()}
        rows, keys = np.array(list(longer.values())).T
        beam, covered = list(longer), covered[rows] * numbers.T[keys]
    return found
