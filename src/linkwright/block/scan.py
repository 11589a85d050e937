"""The scan: every pair that a rule allows is compared once, and only those that could be matches are kept."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from linkwright.arrays import Flags, Floats, Ints
from linkwright.block import kernels
from linkwright.block.keys import Blocker, Rule
from linkwright.compare.comparer import CHUNK, KEEP_ALL, Bound, Comparer
from linkwright.errors import SpecError
from linkwright.memory import reserve
from linkwright.work import spread, stage, thread_count

MAX_RULE_PAIRS = 2_000_000_000
_BYTES_TO_DECIDE = 200  # for each edge, at the peak of the steps after the scan


@dataclass(frozen=True)
class Scope:
    """A set of pairs: each row of codes in `a` with each in `b`.

    `within` one table, `a` is the first rows of `b`, and a row is paired only with later ones.
    """

    a: Ints
    b: Ints
    within: bool = False

    @property
    def pairs(self) -> int:
        return len(self.a) * len(self.b) - (len(self.a) * (len(self.a) + 1) // 2 if self.within else 0)


class Edges(NamedTuple):
    """Compared pairs: rows of the scope's two sides, cells [pairs, fields], the first rule to cover each, and the
    natural log of its odds."""

    a: Ints
    b: Ints
    cells: Ints
    rule: Ints
    log_odds: Floats

    def take(self, which: Ints) -> "Edges":
        which = np.flatnonzero(which) if which.dtype == bool else which
        return Edges(*(part.take(which, axis=0) for part in self))

    @classmethod
    def joined(cls, parts: Sequence["Edges"], fields: int) -> "Edges":
        rows = np.empty(0, np.int32)
        none = cls(rows, rows, np.empty((0, fields), np.uint8), np.empty(0, np.uint8), np.empty(0))
        return cls(*spread(np.concatenate, zip(none, *parts, strict=True)))


@dataclass(frozen=True)
class Screen:
    """Pairs whose `log_odds`, a function of their cells, fall below `floor` are dropped. `bound` spots most early."""

    log_odds: Callable[[Ints], Floats]
    floor: float = -np.inf
    bound: Bound = KEEP_ALL


class Join(NamedTuple):
    """One rule's pairs: row ranges[k, 0] of A with the rows in entries[ranges[k, 1]:ranges[k, 2]] of B."""

    rule: int
    ranges: Ints
    entries: Ints

    @property
    def pairs(self) -> int:
        return int((self.ranges[:, 2] - self.ranges[:, 1]).sum(dtype=np.int64))

    def split(self) -> list["Join"]:
        """Parts of even size, so that one large block is shared among threads."""
        ends = np.cumsum(self.ranges[:, 2] - self.ranges[:, 1], dtype=np.int64)
        cuts = np.unique([0, *np.searchsorted(ends, np.arange(CHUNK, self.pairs, CHUNK)), len(ends)])
        return [self._replace(ranges=self.ranges[start:stop]) for start, stop in pairwise(cuts)]


class Blocked:
    """A scope under some rules. Most rules bring up the same matches again, so it saves time to note in `found`, for
    a row of A, a likely partner that it has been compared with."""

    def __init__(self, scope: Scope, blocker: Blocker) -> None:
        self.scope = Scope(np.ascontiguousarray(scope.a), np.ascontiguousarray(scope.b), scope.within)
        self.blocker, self.rules = blocker, blocker.rules
        self.reached: list[Flags] = []
        self.found = np.full(len(scope.a), -1, np.int32)

    def join(self, rule: int) -> Join:
        """Most rows of the larger side whose block the smaller lacks are left out before sorting."""
        scope, entries = self.scope, self.blocker.entries
        seen = np.zeros(1 << min(len(scope.a), len(scope.b)).bit_length(), np.uint8)
        if scope.within and len(scope.a) == len(scope.b):
            a = b = entries(scope.a, rule)
        elif len(scope.a) <= len(scope.b):
            a, b = entries(scope.a, rule, seen=seen), entries(scope.b, rule, seen)
        else:
            b, a = entries(scope.b, rule, seen=seen), entries(scope.a, rule, seen)
        ranges = np.empty((len(a), 3), np.int32)
        return Join(rule, ranges[: kernels.ranges(a, b, scope.within, ranges)], b)

    def pairs(self, join: Join) -> tuple[Ints, Ints]:
        """The rows of the pairs in `join` that no earlier rule covers."""
        i, j = np.empty((2, join.pairs), np.int32)
        count = kernels.pairs(join.ranges, join.entries, self.found, i, j)
        return self.blocker.firsts(self.scope.a, self.scope.b, i[:count], j[:count], join.rule)


def check_rules(scope: Scope, rules: Sequence[Rule], comparer: Comparer) -> None:
    """Refuse a rule that is too wide before any fitting. Only one that looks wide on a few rows is counted in full."""
    if scope.pairs <= MAX_RULE_PAIRS:
        return
    a, b = (np.ascontiguousarray(side[:: len(side) // 20_000 + 1]) for side in (scope.a, scope.b))
    few = Blocked(Scope(b if scope.within else a, b, scope.within), Blocker(rules, comparer))
    for at, rule in enumerate(rules):
        if 2 * few.join(at).pairs * scope.pairs > MAX_RULE_PAIRS * few.scope.pairs:
            _check_size(rule, Blocked(scope, Blocker([rule], comparer)).join(0).pairs)


def _check_size(rule: Rule, pairs: int) -> None:
    if pairs > MAX_RULE_PAIRS:
        raise SpecError(
            f"The blocking rule {rule_text(rule)} makes {pairs:,} pairs, and the limit is {MAX_RULE_PAIRS:,}. Add a "
            "key to it."
        )


def partition(blocked: Blocked, join: Join, comparer: Comparer, screen: Screen) -> tuple[Edges, int]:
    """The unit of work on any engine: the edges among some of one rule's pairs, and how many pairs it compared."""
    i, j = blocked.pairs(join)
    if blocked.reached:
        blocked.reached[0][i] = blocked.reached[1][j] = True
    a, b, cells = comparer.compare(blocked.scope.a, blocked.scope.b, i, j, screen.bound)
    log_odds = screen.log_odds(cells)
    likely = np.flatnonzero(log_odds > 0)
    blocked.found[a.take(likely)] = b.take(likely)
    return Edges(a, b, cells, np.full(len(a), join.rule, np.uint8), log_odds).take(log_odds >= screen.floor), len(i)


def scan(
    scope: Scope,
    rules: Sequence[Rule],
    comparer: Comparer,
    screen: Screen,
    name: str | None = None,
    reached: list[Flags] | None = None,
) -> tuple[Edges, list[int]]:
    """The edges, and the pairs that each rule added to the earlier ones'. `name` is the stage to report.
    `reached` is filled, for each side, with whether each row was in any pair."""
    rows, narrower = len(scope.b) + len(scope.a) * (not scope.within), "use fewer or narrower blocking rules"
    reserve(rows * 24 * min(thread_count(), len(rules)), "Blocking", narrower)
    blocked = Blocked(scope, Blocker(rules, comparer))
    if reached is not None:
        reached[:] = blocked.reached = [np.zeros(len(side), bool) for side in (scope.a, scope.b)]
    kept: list[int] = []

    def compared(join: Join) -> tuple[Edges, int]:
        edges, count = partition(blocked, join, comparer, screen)
        kept.append(len(edges.a))
        reserve(sum(kept) * _BYTES_TO_DECIDE, f"Deciding on the first {sum(kept):,} pairs kept", narrower)
        return edges, count

    def of_rule(rule: int) -> list[tuple[Edges, int]]:
        """Its size is known before any pair is made."""
        join = blocked.join(rule)
        _check_size(rules[rule], join.pairs)
        return spread(compared, join.split())

    if name:
        stage(name, 0)
    found = spread(of_rule, range(len(rules)), name)
    edges = Edges.joined([edges for parts in found for edges, _ in parts], len(comparer.comparisons))
    return edges, [sum(count for _, count in parts) for parts in found]


def rule_text(rule: Rule) -> str:
    return " + ".join(rule) or "all pairs"
