"""Clusters, built by merging groups on the evidence between them, surest first. A chain cannot join two people,
because each merge weighs the disagreement between its whole groups."""

from dataclasses import dataclass, field

import numpy as np

from linkwright.arrays import Flags, Floats, Ints
from linkwright.decide import kernels
from linkwright.model.groups import Evidence, Members
from linkwright.model.mixture import probability
from linkwright.model.one_to_one import connected
from linkwright.records.encode import tally
from linkwright.sorting import argsort, distinct_pairs, order_by

_STEPS = (16.0, 10.0, 6.0, 4.0, 2.5, 1.5, 0.7, 0.0)  # above the threshold, in natural log odds


def _no_pairs() -> Ints:
    return np.empty((2, 0), np.int64)


@dataclass(frozen=True)
class Constraints:
    """`together` and `apart` are [2, pairs] of rows. Rows whose `sources` share a bit never share a cluster."""

    together: Ints = field(default_factory=_no_pairs)
    apart: Ints = field(default_factory=_no_pairs)
    sources: Ints | None = None


@dataclass(frozen=True)
class Clusters:
    """For each row: `person`, the first row of its cluster; the lowest probability of the merges that made that
    cluster; and its highest probability of belonging with another. Then, for each edge, the probability that its
    rows are one entity, and the pairs expected to be false and missed among the groups that were compared."""

    person: Ints
    weakest: Floats
    nearest: Floats
    probability: Floats
    false_pairs: float
    missed_pairs: float


def cluster(
    a: Ints,
    b: Ints,
    log_odds: Floats,
    order: Ints,
    evidence: Evidence | None,
    constraints: Constraints,
    threshold: float = 0.0,
) -> Clusters:
    """`order` ranks the rows by their content; it breaks ties. With no `evidence`, a pair of groups has the log odds
    of its strongest edge, which gives the connected components of the edges above `threshold`."""
    named = np.concatenate([constraints.together.ravel(), constraints.apart.ravel()])
    used = np.zeros(len(order), bool)
    used[a] = used[b] = used[named] = True
    rows = np.flatnonzero(used)
    rows = rows[argsort(order[rows].astype(np.uint64))]
    node = np.zeros(len(order), np.int32)
    node[rows] = np.arange(len(rows))
    groups = _Groups(rows, node[a], node[b], log_odds, evidence, node[constraints.apart], constraints.sources)
    groups.join(connected(node[constraints.together[0]], node[constraints.together[1]], len(rows)))
    groups.weigh()
    groups.join_cliques(threshold + (_STEPS[2] if evidence else 0))
    for step in _STEPS:
        while groups.merge(threshold + step) or (step == 0 and groups.weigh()):
            pass
    return groups.result(len(order))


class _Groups:
    """Nodes are rows in the order of their content, and a group is known by its lowest node. `g`, `h` and `score`
    are the pairs of groups that some edge joins. Each of the `rounds` of joining records the pairs that it touched,
    those that fell inside a group and at what probability, and those that became new pairs and which.

    A pair whose groups have grown is `stale`: it keeps the best score of its parts until it comes up for merging.
    """

    def __init__(
        self,
        rows: Ints,
        a: Ints,
        b: Ints,
        log_odds: Floats,
        evidence: Evidence | None,
        apart: Ints,
        sources: Ints | None,
    ) -> None:
        self.rows, self.evidence, self.apart = rows, evidence, apart
        self.group, self.weakest = np.arange(len(rows), dtype=np.int32), np.ones(len(rows))
        self.sources = np.zeros(len(rows), np.int64) if sources is None else sources[rows]
        self.g, self.h, self.score = np.minimum(a, b), np.maximum(a, b), log_odds.copy()
        self.rounds: list[tuple[Ints, Ints, Floats, Ints, Ints]] = []
        self.stale, self.false_pairs = np.zeros(len(a), bool), 0.0

    def _allowed(self) -> Flags:
        allowed = self.sources[self.g] & self.sources[self.h] == 0 if self.sources.any() else np.ones(len(self.g), bool)
        if self.apart.size:
            x, y = np.sort(self.group[self.apart], axis=0).astype(np.int64)
            allowed &= ~np.isin(self.g.astype(np.int64) << 32 | self.h, x << 32 | y)
        return allowed

    def weigh(self, among: Ints | None = None) -> bool:
        """Weigh the stale pairs afresh, and say whether there were any."""
        at = np.flatnonzero(self.stale) if among is None else among[self.stale[among]]
        if self.evidence is None or not len(at):
            return False
        wanted = np.zeros(len(self.group), bool)
        wanted[self.g[at]] = wanted[self.h[at]] = True
        nodes = np.flatnonzero(wanted.take(self.group))
        members = Members.of(self.group[nodes], self.rows[nodes])
        self.score[at], self.stale[at] = self.evidence.log_odds(members, members, self.g[at], self.h[at]), False
        return True

    def merge(self, cut: float) -> bool:
        """Each group takes part in one merge at most. False if no pair is left to try."""
        at = np.flatnonzero((self.score > cut + 1e-9) & self._allowed())
        if not len(at):
            return False
        at = at[order_by((1e6 * (2000 - np.clip(self.score[at], -2000, 2000))).round(), self.g[at], self.h[at])]
        chosen = np.empty(len(at), bool)
        kernels.greedy(self.g[at], self.h[at], np.zeros(len(self.rows), bool), chosen)
        self.weigh(at := at[chosen])
        at, into = at[self.score[at] > cut + 1e-9], np.arange(len(self.rows), dtype=np.int32)
        into[self.h[at]] = self.g[at]
        self.join(into, weighed=True)
        return True

    def join_cliques(self, cut: float) -> None:
        """Groups that all match each other surely need no more weighing. Nor do any, for plain components."""
        strong, nodes = (self.score > cut + 1e-9) & self._allowed(), len(self.rows)
        root = connected(self.g[strong], self.h[strong], nodes)
        sizes = np.bincount(root[self.group == np.arange(nodes)], minlength=nodes)
        whole = np.bincount(root[self.g[strong]], minlength=nodes) == sizes * (sizes - 1) // 2
        if self.evidence is None and not self.apart.size and not self.sources.any():
            whole[:] = True
        self.join(np.where(whole[root], root, np.arange(nodes, dtype=np.int32)), weighed=True, cut=cut)

    def join(self, into: Ints, weighed: bool = False, cut: float = -np.inf) -> None:
        """Move each group to `into[group]`. A merge that is not `weighed` was ordered, and is taken as certain."""
        moved = np.flatnonzero(into != np.arange(len(into)))
        if not len(moved):
            return
        grown = np.zeros(len(into), bool)
        grown[moved] = grown[into[moved]] = True
        touched = grown.take(self.g) | grown.take(self.h)
        same, at = np.flatnonzero(~touched), np.flatnonzero(touched)
        g, h = into.take(self.g[at]), into.take(self.h[at])
        inside, changed = at[g == h], at[g != h]
        chance = probability(self.score[inside]) if weighed else np.ones(len(inside))
        sizes = tally(self.group, len(into))
        self.false_pairs += float(((1 - chance) * sizes[self.g[inside]] * sizes[self.h[inside]]).sum())
        np.minimum.at(self.weakest, into[moved], self.weakest[moved])
        deciding = self.score[inside] > cut
        np.minimum.at(self.weakest, into[self.g[inside[deciding]]], chance[deciding])
        np.bitwise_or.at(self.sources, into[moved], self.sources[moved])

        new_g, new_h, which = distinct_pairs(np.minimum(g, h)[g != h], np.maximum(g, h)[g != h])
        score = np.full(len(new_g), -np.inf)
        np.maximum.at(score, which, self.score[changed])
        self.rounds.append((np.packbits(touched), inside, chance, changed.astype(np.int32), which.astype(np.int32)))
        self.group = into.take(self.group)
        old, new = (self.g, self.h, self.score, self.stale), (new_g, new_h, score, np.ones(len(score), bool))
        self.g, self.h, self.score, self.stale = (np.append(x.take(same), y) for x, y in zip(old, new, strict=True))

    def _of_edges(self, chance: Floats) -> Floats:
        """Each edge's probability, from that of the pairs of groups that are left."""
        for touched, inside, closed, changed, which in reversed(self.rounds):
            kept = len(chance) - (which.max(initial=-1) + 1)
            before = np.empty(kept + len(inside) + len(changed))
            before[np.unpackbits(touched, count=len(before)) == 0] = chance[:kept]
            before[inside], before[changed], chance = closed, chance[kept + which], before
        return chance

    def result(self, height: int) -> Clusters:
        chance = np.where(self._allowed(), probability(self.score), 0)
        sizes, near = np.bincount(self.group, minlength=len(self.rows)), np.zeros(len(self.rows))
        np.maximum.at(near, self.g, chance)
        np.maximum.at(near, self.h, chance)
        person, weakest, nearest = np.arange(height, dtype=np.int32), np.ones(height), np.zeros(height)
        person[self.rows], weakest[self.rows], nearest[self.rows] = (
            self.rows[self.group],
            self.weakest[self.group],
            near[self.group],
        )
        missed = float((chance * sizes[self.g] * sizes[self.h]).sum())
        return Clusters(person, weakest, nearest, self._of_edges(chance), self.false_pairs, missed)
