"""One-to-one between people, when a person can have several rows in a file."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from linkwright.arrays import Floats, Ints
from linkwright.block.sample import content_hashes
from linkwright.block.scan import Edges, Scope
from linkwright.decide.cluster import Constraints, cluster
from linkwright.model.groups import Evidence, Members, crossed
from linkwright.model.mixture import probability
from linkwright.model.one_to_one import log_scarcity, probabilities

_FEWEST = 3e-4  # further rows for each person that a file is taken to have, however clean it looks
_NEIGHBOURS = 3


class People(NamedTuple):
    """For each row of one file: the first row of its person, and the chance that it belongs with them."""

    person: Ints
    sure: Floats

    @classmethod
    def of(cls, rows: int, stated: Ints | None = None) -> "People":
        return cls(np.arange(rows, dtype=np.int32) if stated is None else stated, np.ones(rows))

    @property
    def repeated(self) -> int:
        """The rows beyond each person's first."""
        return int(np.count_nonzero(self.person != np.arange(len(self.person))))


def resolve(own: Ints, partner: Ints, log_odds: Floats, codes: Ints, evidence: Evidence, known: People) -> People:
    """Find the rows of one file that are one person, among those that claim the same record of the other file.

    Edge e joins row `own[e]` of this file's `codes` to `partner[e]`, and is likely a match if `log_odds[e]` is over 0.
    Given that a row's person is in the file, a further row of theirs is expected at some rate, which is fitted.
    """
    strong = np.flatnonzero(log_odds > 0)
    claims = np.bincount(partner[strong])
    at = strong[claims[partner[strong]] > 1]
    at = at[np.lexsort((content_hashes(codes[own[at]]), -log_odds[at].round(6), partner[at]))]
    own, partner = own[at].astype(np.int64), partner[at]
    places = np.arange(len(at))
    best = np.maximum.accumulate(np.where(np.diff(partner, prepend=-1) != 0, places, 0))
    earlier = np.concatenate([best, *(np.maximum(places - step, best) for step in range(1, _NEIGHBOURS + 1))])
    x, y = np.sort([own[earlier], np.tile(own, _NEIGHBOURS + 1)], axis=0)
    x, y = np.divmod(np.unique((x << 32 | y)[known.person[x] != known.person[y]]), 1 << 32)
    if not len(x):
        return known
    rows, (i, j) = _renumbered(x, y)
    within = replace(evidence, scope=Scope(codes[rows], codes[rows], True))
    odds = within.mixture.log_odds(within.comparer.cells(codes, codes, x, y))
    likest = np.full(len(rows), -np.inf)
    np.maximum.at(likest, j, odds)
    people, rate = np.count_nonzero(claims), 0.1
    for _ in range(30):
        rate = max((probability(likest + np.log(rate)).sum() + 0.5) / (people + 1), _FEWEST)
    _, first, which = np.unique(known.person[rows], return_index=True, return_inverse=True)
    together = Constraints(together=np.stack([np.arange(len(rows)), first[which]]))
    within = replace(within, shift=float(np.log(min(rate, 1))))
    found = cluster(i, j, odds + within.shift, content_hashes(codes[rows]), within, together)
    into, sure = np.arange(len(codes), dtype=np.int32), known.sure.copy()
    into[known.person[rows]], sure[rows] = known.person[rows[found.person]], found.weakest
    return People(into[known.person], sure)


def _renumbered(x: Ints, y: Ints) -> tuple[Ints, Ints]:
    rows, which = np.unique(np.concatenate([x, y]), return_inverse=True)
    return rows, which.reshape(2, -1)


@dataclass(frozen=True)
class Matching:
    """Each edge's `probability`; then the pairs of rows that are no edge, though their people are likely one."""

    probability: Floats
    log_scarcity: float
    more_a: Ints
    more_b: Ints
    more_probability: Floats


def match(edges: Edges, a: People, b: People, evidence: Evidence, matches: float) -> Matching:
    """`matches` is the number of the edges that are expected to be matches."""
    sizes = len(a.person) - a.repeated, len(b.person) - b.repeated
    if not a.repeated and not b.repeated:
        scarcity = log_scarcity(*sizes, matches)
        chance = probabilities(edges.a, edges.b, edges.log_odds + scarcity)
        return Matching(chance, scarcity, edges.a[:0], edges.b[:0], np.empty(0))
    keys, which = np.unique(a.person[edges.a].astype(np.int64) << 32 | b.person[edges.b], return_inverse=True)
    g, h = np.divmod(keys, 1 << 32)
    x, y = _members(a, evidence.scope.a), _members(b, evidence.scope.b)
    log_odds, pairs = np.empty(len(keys)), x.sizes[g] * y.sizes[h]
    log_odds[which] = edges.log_odds
    several = np.flatnonzero(pairs > 1)
    log_odds[several] = evidence.log_odds(x, y, g[several], h[several])
    likely = probability(edges.log_odds)
    for_each_row = (likely / np.bincount(which)[which]).sum() / max(likely.sum(), 1e-9)
    scarcity = log_scarcity(*sizes, min(matches * for_each_row, 0.999 * min(sizes)))
    chance = probabilities(g, h, log_odds + scarcity)
    short = np.flatnonzero((chance > 0.1) & (np.bincount(which, minlength=len(keys)) < pairs))
    i, j, k = crossed(x, y, g[short], h[short])
    new = ~np.isin(i.astype(np.int64) << 32 | j, edges.a.astype(np.int64) << 32 | edges.b, assume_unique=True)
    i, j, k = i[new], j[new], short[k[new]]

    def of_rows(person: Floats, i: Ints, j: Ints) -> Floats:
        """If a merge is wrong, one of its rows is still the match."""
        return person * (1 + a.sure[i]) * (1 + b.sure[j]) / 4

    return Matching(of_rows(chance[which], edges.a, edges.b), scarcity, i, j, of_rows(chance[k], i, j))


def _members(people: People, codes: Ints) -> Members:
    rows = np.argsort(content_hashes(codes)).astype(np.int32) if people.repeated else np.arange(len(codes))
    return Members.of(people.person[rows], rows, len(rows))
