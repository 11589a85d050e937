"""The search for blocking rules: greedily, by the matches gained for each pair compared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from linkwright.arrays import Flags, Floats
from linkwright.block.keys import Blocker, Key, Rule
from linkwright.block.sample import Background, Sample
from linkwright.block.scan import Blocked
from linkwright.compare.comparer import Comparer
from linkwright.work import both, spread, thread_count

MAX_RULES = 16
MAX_KEYS = 4
PAIRS_PER_MATCH = 20_000  # what one more match is worth in the largest jobs
PAIRS_PER_ROW = 0.15  # sorting a row by a rule's keys costs as much as comparing this many pairs
_BEAM = 48
_MOST_COUNTS = 12
_NEAR_ENOUGH = 1.15  # a guess must promise this much more than a rule already counted

Keys = tuple[int, ...]


@dataclass
class Costs:
    """The pairs that a rule makes in the whole job: counted on the sample's pools when it is about to be chosen,
    and until then guessed from how often its keys agree, alone and two at a time."""

    keys: Sequence[Key]
    sample: Sample
    comparer: Comparer
    background: Background

    def __post_init__(self) -> None:
        self.pools, self.counted = self.sample.pools, dict[Keys, float]()
        self.rates, self.lifts = both(lambda: np.array(spread(self._rate, self.keys)), self._lifts)

    def _lifts(self) -> Floats:
        """[keys, keys]: how much more often two keys agree together than by chance, where the sample shows it."""
        sampled, scope = self.background, self.sample.scope
        some = slice(None, None, len(sampled.a) // 60_000 + 1)
        a, b, weights = (
            scope.a.take(sampled.a[some], 0),
            scope.b.take(sampled.b[some], 0),
            sampled.weights[some].astype(np.float32),
        )
        agree = np.empty((len(self.keys), len(a)), np.float32)
        for k, key in enumerate(self.keys):
            x = key.short.take(a[:, key.field])
            agree[k] = (x == key.short.take(b[:, key.field])) & (x != 0)
        weights /= max(weights.sum(), 1)
        joint, squares = (agree * weights) @ agree.T, (agree * weights**2) @ agree.T
        lifts = joint / np.maximum(np.outer(joint.diagonal(), joint.diagonal()), 1e-30)
        return np.where(joint.astype(float) ** 2 > 8 * squares, np.maximum(lifts, 1), 1)

    def _rate(self, key: Key) -> float:
        a, b = (key.short.take(codes[:20_000, key.field]) for codes in (self.pools.a, self.pools.b))
        counts = pl.Series(np.concatenate([a[a != 0], b[b != 0]])).unique_counts().to_numpy().astype(float)
        return float((counts * (counts - 1)).sum() + 0.5) / max((len(a) + len(b)) * (len(a) + len(b) - 1), 1)

    def count(self, rule: Keys) -> float:
        if rule not in self.counted:
            pairs = Blocked(self.pools, Blocker([self.texts(rule)], self.comparer)).join(0).pairs
            self.counted[rule] = max(pairs, 0.5) * self.sample.whole.pairs / max(self.pools.pairs, 1)
        return self.counted[rule]

    def texts(self, rule: Keys) -> Rule:
        return tuple(self.keys[k].text for k in rule)


def search(costs: Costs, agree: Flags, weights: Floats, budget: float) -> tuple[Rule, ...]:
    """`agree` [matches, keys] says which keys each simulated match agrees on, and `weights` how many of the whole
    job's matches it stands for. The rules together compare about `budget` non-matches at most."""
    whole = costs.sample.whole
    if whole.pairs <= budget / 8:
        return ((),)
    sorting = PAIRS_PER_ROW * (len(whole.a) + len(whole.b))
    prices = _Prices(sorting + budget / (4 * MAX_RULES), max(PAIRS_PER_MATCH, 2e10 / max(weights.sum(), 1)), 0)
    packed = np.packbits(np.pad(agree, ((0, 0), (0, 64 - agree.shape[1]))), axis=1).view(np.uint64).ravel()
    _, first, which = np.unique(packed, return_index=True, return_inverse=True)
    agree, weights = agree[first], np.bincount(which, weights)

    def price(rule: Keys) -> float:
        """Matches are compared once, whichever rule finds them."""
        return max(costs.count(rule) - weights[agree[:, rule].all(axis=1)].sum(), costs.count(rule) / 8)

    chosen: list[Keys] = []
    covers, left = [], np.ones(len(agree), bool)
    for _ in range(2 * MAX_RULES):
        if len(chosen) == MAX_RULES:
            break
        prices = prices._replace(share=budget / (MAX_RULES - len(chosen)))
        candidates = _candidates(costs, agree[left], weights[left], prices)
        if (best := _best(costs, candidates, price, prices, budget, not chosen)) is None:
            break
        chosen.append(best)
        covers.append(agree[:, best].all(axis=1))
        budget -= price(best) + sorting
        left &= ~covers[-1]
        # An early, narrow rule that the later ones have overtaken gives its share of the budget back.
        for at in reversed(range(len(chosen) - 1)):
            alone = covers[at] & (np.sum(covers, axis=0) == 1)
            if weights[alone].sum() * prices.match < prices.rule:
                budget += price(chosen.pop(at)) + sorting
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

    def score(self, gains: Floats, pairs: Floats) -> Floats:
        return gains / np.maximum(pairs + self.rule, self.share)


class _Candidates(NamedTuple):
    """Rules, the matches that each would gain, and a guess at its pairs."""

    rules: list[Keys]
    gains: Floats
    pairs: Floats


def _best(
    costs: Costs, found: _Candidates, price: Callable[[Keys], float], prices: _Prices, budget: float, first: bool
) -> Keys | None:
    """A rule is counted before it is chosen. The first is the cheapest one if none is within the budget."""
    pairs, counted = found.pairs.copy(), np.zeros(len(found.rules), bool)
    for tried in range(_MOST_COUNTS + 1):
        worthwhile = pairs + prices.rule <= np.minimum(budget, found.gains * prices.match)
        scores = np.where(worthwhile & (counted | (tried < _MOST_COUNTS)), prices.score(found.gains, pairs), 0)
        if not scores.any():
            break
        best = int(np.argmax(scores * np.where(counted, _NEAR_ENOUGH, 1)))
        if counted[best]:
            return found.rules[best]
        if found.rules[best] not in costs.counted:  # other threads count the rules that may be wanted next
            wanted = (found.rules[at] for at in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)])
            spread(costs.count, islice((rule for rule in wanted if rule not in costs.counted), thread_count()))
        pairs[best], counted[best] = price(found.rules[best]), True
    return found.rules[int(np.argmin(pairs))] if first and found.rules else None


def _candidates(costs: Costs, agree: Flags, weights: Floats, prices: _Prices) -> _Candidates:
    """A beam search that adds one key at a time."""
    fields, numbers = np.array([key.field for key in costs.keys]), agree.astype(np.float32)
    rules: list[Keys] = []
    by_key = np.ascontiguousarray(numbers.T)
    beam, pairs, found = np.empty((1, 0), int), np.array([float(costs.sample.whole.pairs)]), [np.empty((2, 0))]
    covered = weights[None, :].astype(np.float32)
    for _ in range(MAX_KEYS):
        gains = covered @ numbers
        longer = pairs[:, None] * np.minimum(costs.rates * costs.lifts[beam].max(axis=1, initial=1), 1)
        scores = prices.score(gains, longer) * (fields[beam][:, :, None] != fields).all(axis=1)
        r, k = np.divmod(np.argsort(-scores, axis=None, kind="stable")[: 3 * _BEAM], len(fields))
        r, k = r[scores[r, k] > 0], k[scores[r, k] > 0]
        grown = np.sort(np.column_stack([beam[r], k]), axis=1)
        kept = np.sort(np.unique((1 << grown).sum(axis=1), return_index=True)[1])[:_BEAM]
        if not len(kept):
            break
        r, k, beam = r[kept], k[kept], grown[kept]
        pairs, covered = longer[r, k], covered[r] * by_key[k]
        rules += map(tuple, beam.tolist())
        found.append(np.array([gains[r, k], pairs]))
    return _Candidates(rules, *np.concatenate(found, axis=1))
