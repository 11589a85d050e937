"""Samples of records and of pairs. Rows are drawn by a hash of their content, so their order never matters."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linkwright.arrays import Flags, Floats, Ints
from linkwright.block import kernels
from linkwright.block.keys import Rule
from linkwright.block.scan import Edges, Scope, Screen, scan
from linkwright.compare.cells import BINS, EXACT, distinct, mixed
from linkwright.compare.comparer import Comparer
from linkwright.sorting import equal_hashes, first_rows, order_by
from linkwright.work import spread, stretches

POOL = 250_000


def content_hashes(codes: Ints, fields: Flags | None = None) -> Ints:
    out = np.empty(len(codes), np.uint64)
    used = np.arange(codes.shape[1]) if fields is None else np.flatnonzero(fields)
    spread(lambda part: kernels.content_hashes(codes[part], used, out[part]), stretches(len(codes), 1 << 19))
    return out


def own_hashes(codes: Ints) -> Ints:
    """Content hashes, with a different one for each of several identical rows."""
    hashes = content_hashes(codes)
    rows, first = equal_hashes(hashes)
    hashes[rows] = mixed(hashes[rows] + (np.arange(len(rows)) - np.searchsorted(first, first) + 1).view(np.uint64))
    return hashes


@dataclass(frozen=True)
class Sample:
    """Probes from the smaller side of a scope, each with all its partners, so that its rivals stay together.

    `pool_a` and `pool_b` are the rows of `scope` that background pairs come from: the probes, and a part of the
    other side. `rows_a` and `rows_b` lead from `scope` back to the whole; None is the identity.
    """

    scope: Scope
    whole: Scope
    pool_a: Ints
    pool_b: Ints
    rows_a: Ints | None
    rows_b: Ints | None
    b_leads: bool = False

    @classmethod
    def of(cls, whole: Scope, probes: int) -> "Sample":
        """Identical rows have one hash, so it is stirred, lest they be drawn together more often than other pairs."""
        if whole.within:
            hashes = own_hashes(whole.b)
            pool = first_rows(hashes, max(POOL, probes))
            rows = np.concatenate([pool, np.delete(np.arange(len(hashes)), pool)])
            b = np.empty_like(whole.b)
            spread(lambda part: whole.b.take(rows[part], 0, b[part], "clip"), stretches(len(b), 1 << 18))
            scope = Scope(b[:probes], b, True)
            return cls(scope, whole, np.arange(len(scope.a)), np.arange(len(pool)), rows[:probes], rows)
        hashes_a, hashes_b = spread(content_hashes, (whole.a, whole.b))
        if (len(hashes_b), hashes_b.sum()) < (len(hashes_a), hashes_a.sum()):
            rows = first_rows(hashes_b, probes)
            scope = Scope(whole.a, whole.b.take(rows, axis=0))
            return cls(scope, whole, first_rows(mixed(hashes_a), POOL), np.arange(len(rows)), None, rows, True)
        rows = first_rows(hashes_a, probes)
        scope = Scope(whole.a.take(rows, axis=0), whole.b)
        return cls(scope, whole, np.arange(len(rows)), first_rows(mixed(hashes_b), POOL), rows, None)

    @property
    def growth(self) -> float:
        """Pairs of the whole for each pair of the sample."""
        return self.whole.pairs / max(self.scope.pairs, 1)

    def edges(self, rules: Sequence[Rule], comparer: Comparer, screen: Screen) -> Edges:
        """The one step of a fit that reads rows outside the pools, so an engine can keep those elsewhere."""
        return scan(self.scope, rules, comparer, screen)[0]

    @cached_property
    def pools(self) -> Scope:
        return Scope(self.scope.a.take(self.pool_a, axis=0), self.scope.b.take(self.pool_b, axis=0), self.scope.within)


@dataclass(frozen=True)
class Background:
    """A weighted sample of a scope's pairs: rows `a` and `b`, each pair's `pattern` among `cells`, and the number of
    pairs that it stands for.

    A pair drawn at random stands for `coarse` pairs. One that agrees exactly on field f, on a value that a share s
    of the records hold, stands for about `fine` times s of them, or `finest` at least.
    """

    a: Ints
    b: Ints
    weights: Floats
    pattern: Ints
    cells: Ints
    coarse: float
    fine: float
    finest: float

    @cached_property
    def totals(self) -> Floats:
        return self.counts(slice(None))

    def counts(self, keep: Ints | slice) -> Floats:
        return np.bincount(self.pattern[keep], self.weights[keep], len(self.cells))


def background(sample: Sample, comparer: Comparer, random: int, agreeing: int) -> Background:
    """Random pairs alone almost never show what two housemates, or two namesakes, look like. So each field adds
    pairs that agree on it, and every pair is weighted by the chance that any of the draws would pick it."""
    pools, rng = sample.pools, np.random.default_rng(0)
    lead, other = (pools.b, pools.a) if sample.b_leads else (pools.a, pools.b)
    scale, crossed = sample.scope.pairs / max(pools.pairs, 1), len(lead) * len(other)
    partners: list[Ints] = []
    if crossed <= random + agreeing * lead.shape[1]:
        (i, j), random = np.divmod(np.arange(crossed), max(len(other), 1)), max(crossed, 1)
    else:
        drawn = [(np.arange(random) % len(lead), rng.integers(len(other), size=random))]
        for f, each in enumerate(comparer.comparisons):
            codes = other[:, f] + 1
            sizes = np.bincount(codes, minlength=len(each.bins) + 1)
            starts, sizes[0] = np.cumsum(sizes) - sizes, 0
            rows = order_by(codes)
            i = (np.arange(agreeing) + f * agreeing) % len(lead)
            i = i[sizes[lead[i, f] + 1] > 0]
            drawn.append((i, rows[starts[lead[i, f] + 1] + rng.integers(sizes[lead[i, f] + 1])]))
            partners.append(sizes[1:])
        i, j = map(np.concatenate, zip(*drawn, strict=True))
    if pools.within:
        i, j = i[i < j], j[i < j]
    a, b = (j, i) if sample.b_leads else (i, j)
    cells = comparer.cells(pools.a, pools.b, a, b)
    density = np.full(len(i), random / max(crossed, 1))
    for f, sizes in enumerate(partners):
        at = np.flatnonzero(cells[:, f] // BINS == EXACT)
        density[at] += agreeing / len(lead) / sizes[lead[i[at], f]]
    cells, pattern = distinct(cells)
    coarse = scale * max(crossed, 1) / random
    finest = scale * len(lead) / agreeing if partners else coarse
    return Background(
        sample.pool_a[a], sample.pool_b[b], scale / density, pattern, cells, coarse, finest * len(other), finest
    )
