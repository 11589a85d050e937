"""One-to-one between people, when a person can have several rows in a file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from linkwright.arrays import Flags, Floats, Ints
from linkwright.block.sample import content_hashes
from linkwright.block.scan import Edges, Scope
from linkwright.decide.cluster import Constraints, cluster
from linkwright.model.groups import Evidence, Members, crossed
from linkwright.model.mixture import probability
from linkwright.model.one_to_one import log_scarcity, probabilities

_SURE_COPY = 5.0  # log odds at which identical rows are one person, however clean the file looks
_NEIGHBOURS = 3


@dataclass(frozen=True)
class People:
    """For each row of one file: the first row of its person, and the chance that it belongs with them."""

    person: Ints
    sure: Floats

    @classmethod
    def of(cls, rows: int, stated: Ints | None = None) -> "People":
        return cls(np.arange(rows, dtype=np.int32) if stated is None else stated, np.ones(rows, np.float32))

    @cached_property
    def _further(self) -> Ints:
        return np.flatnonzero(self.person != np.arange(len(self.person), dtype=np.int32))

    @property
    def repeated(self) -> int:
        """The number of rows beyond each person's first."""
        return len(self._further)

    @cached_property
    def several(self) -> Flags:
        """Whether each row's person has others."""
        flags = np.zeros(len(self.person), bool)
        flags[self._further] = flags[self.person[self._further]] = True
        return flags


class Claims(NamedTuple):
    """The `rows` of one file that claim a record along with another. Pair k of them, `i[k]` and `j[k]`, has the log
    `odds[k]`, and `likest` is each row's best with an earlier one. `people` is the records that any row claims."""

    rows: Ints
    i: Ints
    j: Ints
    odds: Floats
    likest: Floats
    people: int


def resolve(own: Ints, partner: Ints, log_odds: Floats, codes: Ints, evidence: Evidence, known: People) -> People:
    """Find the rows of one file that are one person, among those that claim the same record of the other file."""
    found = claims_of(own, partner, log_odds, codes, evidence, known)
    return merged(found, repeat_rate(found.likest, 1, found.people), codes, evidence, known)


def claims_of(own: Ints, partner: Ints, log_odds: Floats, codes: Ints, evidence: Evidence, known: People) -> Claims:
    """Edge e joins row `own[e]` of this file's `codes` to `partner[e]`, and is likely a match if `log_odds[e]` is
    over 0."""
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
    rows, (i, j) = _renumbered(x, y)
    odds = evidence.mixture.log_odds(evidence.comparer.cells(codes, codes, x, y)) if len(x) else np.empty(0)
    likest = np.full(len(rows), -np.inf)
    np.maximum.at(likest, j, odds)
    return Claims(rows, i, j, odds, likest, int(np.count_nonzero(claims)))


def repeat_rate(likest: Floats, counts: Ints | int, people: int) -> float:
    """Given that a row's person is in the file, a further row of theirs is expected at this rate. `counts` are the
    rows that have each of `likest`."""
    rate = 0.1
    for _ in range(30):
        rate = ((probability(likest + np.log(rate)) * counts).sum() + 0.5) / (people + 1)
    return rate


def merged(claims: Claims, rate: float, codes: Ints, evidence: Evidence, known: People) -> People:
    rows, i, j, odds, *_ = claims
    if not len(rows):
        return known
    _, first, which = np.unique(known.person[rows], return_index=True, return_inverse=True)
    copies = (codes[rows[i]] == codes[rows[j]]).all(axis=1) & (odds > _SURE_COPY)
    together = Constraints(together=np.hstack([[np.arange(len(rows)), first[which]], [i[copies], j[copies]]]))
    within = replace(evidence, scope=Scope(codes[rows], codes[rows], True), shift=float(np.log(min(rate, 1))))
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
    likely = likely_pairs(edges, a, b) if a.repeated or b.repeated else None
    return match_under(edges, a, b, evidence, scarcity_of(sizes, matches, likely))


def likely_pairs(edges: Edges, a: People, b: People) -> Floats:
    """The matches that the edges' own odds expect: as pairs of people, and as pairs of rows."""
    at, _, which = _of_repeated(edges, a, b)
    likely = probability(edges.log_odds)
    return np.array([likely.sum() - (likely[at] * (1 - 1 / np.bincount(which)[which])).sum(), likely.sum()])


def scarcity_of(people: Sequence[int], matches: float, likely: Floats | None) -> float:
    """`likely` is from `likely_pairs`, or None if nobody is repeated."""
    if likely is not None:
        matches = min(matches * (likely[0] / max(likely[1], 1e-9)), 0.999 * min(people))
    return log_scarcity(people[0], people[1], matches)


def _of_repeated(edges: Edges, a: People, b: People) -> tuple[Ints, Ints, Ints]:
    """The edges at which someone has several rows, the distinct pairs of people that they join, and each one's pair."""
    at = np.flatnonzero(a.several[edges.a] | b.several[edges.b])
    return at, *np.unique(a.person[edges.a[at]].astype(np.int64) << 32 | b.person[edges.b[at]], return_inverse=True)


def match_under(edges: Edges, a: People, b: People, evidence: Evidence, scarcity: float) -> Matching:
    """Given the log `scarcity`, each connected component of the edges stands alone."""
    if not a.repeated and not b.repeated:
        chance = probabilities(edges.a, edges.b, edges.log_odds + scarcity)
        return Matching(chance, scarcity, edges.a[:0], edges.b[:0], np.empty(0))
    at, keys, which = _of_repeated(edges, a, b)
    g, h = (part.astype(np.int32) for part in np.divmod(keys, 1 << 32))
    (x, g_x), (y, h_y) = _members(a, evidence.scope.a, g), _members(b, evidence.scope.b, h)
    whole = (g, h, evidence.log_odds(x, y, g_x, h_y))
    rows = (edges.a, edges.b, edges.log_odds)
    first, second, log_odds = (np.append(new, np.delete(old, at)) for new, old in zip(whole, rows, strict=True))
    of_people, others = np.split(probabilities(first, second, log_odds + scarcity), [len(keys)])
    likely = np.flatnonzero(of_people > 0.1)
    i, j, k = crossed(x, y, g_x[likely], h_y[likely])
    new = ~np.isin(i.astype(np.int64) << 32 | j, edges.a[at].astype(np.int64) << 32 | edges.b[at], assume_unique=True)

    def of_rows(pair: Ints, i: Ints, j: Ints) -> Floats:
        """If a merge is wrong, one of its rows is still the match."""
        return of_people[pair] * (1 + a.sure[i]) * (1 + b.sure[j]) / 4

    chance = np.insert(others, at - np.arange(len(at)), of_rows(which, edges.a[at], edges.b[at]))
    return Matching(chance, scarcity, i[new], j[new], of_rows(likely[k[new]], i[new], j[new]))


def _members(people: People, codes: Ints, wanted: Ints) -> tuple[Members, Ints]:
    """The rows of the `wanted` people, in the order of their content, and each of those people's group."""
    flags = np.zeros(len(codes), bool)
    flags[wanted] = True
    rows = np.flatnonzero(flags[people.person])
    rows = rows[np.argsort(content_hashes(codes[rows]))].astype(np.int32)
    known, group = np.unique(people.person[rows], return_inverse=True)
    return Members.of(group, rows), np.searchsorted(known, wanted)
