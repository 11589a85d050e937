"""How many of a block's pairs show each pattern. Every pair is counted, and none is stored."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from linkwright.arrays import Flags, Floats, Ints
from linkwright.block import count_kernels
from linkwright.block.keys import Blocker, Rule
from linkwright.block.sample import content_hashes
from linkwright.block.scan import MAX_RULE_PAIRS, Blocked, Join, Scope, rule_text
from linkwright.compare.cells import BINS, DISAGREE, EXACT, LEVEL_OF, MISSING, distinct
from linkwright.compare.comparer import Comparer
from linkwright.errors import SpecError
from linkwright.work import spread, stage, thread_count

MAX_EXACT_PAIRS = 50_000_000_000
MAX_PATTERNS = 10_000_000
_MAX_NUMBERS = 1 << 21
_BATCH = 64  # parts between two merges of their counts
_STAGE = "Counting patterns"


class Tally(NamedTuple):
    """Distinct `cells` [patterns, fields], and the pairs that show each."""

    cells: Ints
    counts: Floats

    @classmethod
    def joined(cls, parts: Sequence["Tally"]) -> "Tally":
        cells, which = distinct(np.concatenate([part.cells for part in parts]))
        if len(cells) > MAX_PATTERNS:
            raise SpecError(
                f"The pairs show more than {MAX_PATTERNS:,} patterns. Use fewer fields or levels, leave out frequency "
                "weights, or block more tightly."
            )
        counts = np.bincount(which, np.concatenate([part.counts for part in parts]), len(cells))
        return cls(cells, counts.astype(float))


class Pairs(NamedTuple):
    """Rows of the scope's two sides, and each pair's place among some patterns."""

    a: Ints
    b: Ints
    pattern: Ints


def places(cells: Ints, patterns: Ints) -> Ints:
    """Where each row of `cells` is among the distinct `patterns`, or -1."""
    found, which = distinct(np.concatenate([patterns, cells]))
    place = np.full(len(found), -1, np.int32)
    place[which[: len(patterns)]] = np.arange(len(patterns))
    return place[which[len(patterns) :]]


class Block:
    """The pairs of a scope that any of `rules` allows. Cell c of field f is counted as merged[f, c]."""

    def __init__(self, scope: Scope, rules: Sequence[Rule], comparer: Comparer, merged: Ints) -> None:
        self.scope, self.rules, self.comparer, self.merged = scope, tuple(rules), comparer, merged
        self.blocked = Blocked(scope, Blocker(rules, comparer))
        self.joins = spread(self.blocked.join, range(len(rules)))

    @cached_property
    def sizes(self) -> tuple[int, int]:
        """The records of each side that are in any pair."""
        a, b = np.zeros(len(self.scope.a), bool), np.zeros(len(self.scope.b), bool)
        for _, ranges, entries in self.joins:
            opened, closed = (np.bincount(ranges[:, end], minlength=len(entries) + 1) for end in (1, 2))
            a[ranges[:, 0]] = b[_rows(entries[np.cumsum(opened - closed)[:-1] > 0])] = True
        return int(a.sum()), int(b.sum())

    def holds(self, a: Ints, b: Ints) -> Flags:
        x, y = map(self.blocked.blocker.blocks, (self.scope.a[a], self.scope.b[b]))
        return ((x == y) & (x != 0)).any(axis=1)

    def cells(self, a: Ints, b: Ints) -> Ints:
        return self.merge(self.comparer.cells(self.scope.a, self.scope.b, a, b))

    def merge(self, cells: Ints) -> Ints:
        return self.merged[np.arange(len(self.merged)), cells]

    def tally(self) -> Tally:
        for join in self.joins:
            if join.pairs > (limit := MAX_EXACT_PAIRS if self._exact else MAX_RULE_PAIRS):
                raise SpecError(
                    f"Blocking on {rule_text(self.rules[join.rule])} makes {join.pairs:,} pairs, and the limit is "
                    f"{limit:,}. Add a blocking key."
                )
        return self._exact.tally() if self._exact else self._tally(self.joins)

    def sampled(self, pairs: int) -> Tally:
        """The tally as about this many random pairs estimate it. The order of the rows does not matter."""
        total, (a, b) = sum(join.pairs for join in self.joins), (self.scope.a, self.scope.b)
        if total <= pairs:
            return self.tally()
        if not self.scope.within or len(a) == len(b):
            a, b = (side.take(np.argsort(content_hashes(side)), axis=0) for side in (a, b))
        block, rng = (
            Block(Scope(a, b, self.scope.within), self.rules, self.comparer, self.merged),
            np.random.default_rng(0),
        )
        joins = []
        for join in block.joins:
            ends = np.cumsum(join.ranges[:, 2] - join.ranges[:, 1], dtype=np.int64)
            drawn = np.sort(rng.integers(max(join.pairs, 1), size=round(pairs * join.pairs / total)))
            at = np.searchsorted(ends, drawn, side="right")
            partner = join.ranges[at, 2] - (ends[at] - drawn)
            joins.append(
                join._replace(ranges=np.column_stack([join.ranges[at, 0], partner, partner + 1]).astype(np.int32))
            )
        cells, counts = block._tally(joins)
        return Tally(cells, counts * total / pairs)

    def pairs(self, wanted: Tally) -> Pairs:
        """The pairs that show any of the `wanted` patterns."""

        def part(join: Join) -> Pairs:
            a, b, cells, which = self._grouped(join)
            pattern = places(cells, wanted.cells)[which]
            return Pairs(a[pattern >= 0], b[pattern >= 0], pattern[pattern >= 0])

        found = self._exact.pairs(wanted) if self._exact else spread(part, _parts(self.joins), "Finding rivals")
        return Pairs(*map(np.concatenate, zip(np.empty((3, 0), np.int32), *found, strict=True)))

    def _tally(self, joins: Sequence[Join]) -> Tally:
        def part(join: Join) -> Tally:
            _, _, cells, which = self._grouped(join)
            return Tally(cells, np.bincount(which))

        total, parts = Tally(np.empty((0, len(self.merged)), np.uint8), np.empty(0)), _parts(joins)
        for start in range(0, len(parts), _BATCH):
            stage(_STAGE, start / len(parts))
            total = Tally.joined([total, *spread(part, parts[start : start + _BATCH])])
        return total

    def _grouped(self, join: Join) -> tuple[Ints, Ints, Ints, Ints]:
        a, b, cells = self.comparer.compare(self.scope.a, self.scope.b, *self.blocked.pairs(join))
        which, first = np.empty((2, len(a)), np.int32)
        count = count_kernels.group(cells, self.merged, which, first)
        return a, b, cells[first[:count]], which

    @cached_property
    def _exact(self) -> "_Exact | None":
        """The short way, for one rule whose patterns say only whether each field agrees, disagrees or is missing."""
        plain = self.merged[:, np.where(LEVEL_OF > EXACT, DISAGREE, LEVEL_OF) * BINS]
        fields = np.flatnonzero((self.merged != self.merged[:, :1]).any(axis=1))
        if len(self.rules) != 1 or self.comparer.swaps() or (plain != self.merged).any():
            return None
        gaps = np.array([min(self.scope.a[:, f].min(initial=0), self.scope.b[:, f].min(initial=0)) < 0 for f in fields])
        return _Exact(self, fields, 2 + gaps) if np.prod(2.0 + gaps) <= _MAX_NUMBERS else None


class _Exact:
    """Patterns as numbers, with a digit for each of `fields`: 0 disagrees, 1 agrees, 2 is missing."""

    _CELLS = np.array([DISAGREE, EXACT, MISSING], np.uint8) * BINS

    def __init__(self, block: Block, fields: Ints, digits: Ints) -> None:
        self.block, self.fields, self.digits = block, fields, digits.astype(np.int64)
        self.units, self.size = np.cumprod(self.digits) // self.digits, int(np.prod(self.digits))
        (_, ranges, entries), scope = block.joins[0], block.scope
        self.rows = _rows(entries)
        self.a = np.ascontiguousarray(scope.a[:, fields])
        self.columns = np.ascontiguousarray(scope.b.take(self.rows, axis=0).T[fields])
        self.steps = (self.units[:, None] * [1, 2]).astype(np.uint32)
        ends = np.cumsum(ranges[:, 2] - ranges[:, 1], dtype=np.int64)
        total = block.joins[0].pairs
        cuts = np.searchsorted(ends, np.linspace(0, total, 2 * thread_count() + total // 200_000_000 + 1)[1:-1])
        self.parts = [ranges[start:stop] for start, stop in pairwise([0, *cuts, len(ranges)])]

    def _run(self, ranges: Ints, wanted: Flags, room: int) -> tuple[Ints, Ints]:
        counts, out = np.zeros(0 if len(wanted) else self.size, np.int64), np.empty((room, 3), np.int32)
        return counts, out[: count_kernels.exact(self.a, self.columns, self.steps, ranges, wanted, counts, out)]

    def _cells(self, numbers: Ints) -> Ints:
        cells = np.zeros((len(numbers), len(self.block.merged)), np.uint8)
        cells[:, self.fields] = self._CELLS[numbers[:, None] // self.units % self.digits]
        return self.block.merge(cells)

    @cached_property
    def _counted(self) -> list[tuple[Ints, Ints]]:
        """For each part, the numbers that occur and their counts."""

        def part(ranges: Ints) -> tuple[Ints, Ints]:
            counts = self._run(ranges, np.empty(0, bool), 0)[0]
            return np.flatnonzero(counts), counts[counts > 0]

        return spread(part, self.parts, _STAGE)

    def tally(self) -> Tally:
        return Tally.joined([Tally(self._cells(numbers), counts) for numbers, counts in self._counted])

    def pairs(self, wanted: Tally) -> list[Pairs]:
        def part(at: int) -> Pairs:
            (numbers, counts), place = self._counted[at], np.full(self.size, -1, np.int32)
            place[numbers] = places(self._cells(numbers), wanted.cells)
            found = self._run(self.parts[at], place >= 0, int(counts[place[numbers] >= 0].sum()))[1]
            return Pairs(found[:, 0], self.rows[found[:, 1]], place[found[:, 2]])

        return spread(part, range(len(self.parts)), "Finding rivals")


def _parts(joins: Sequence[Join]) -> list[Join]:
    return [part for join in joins for part in join.split()]


def _rows(entries: Ints) -> Ints:
    return (entries & np.uint64(0xFFFFFFFF)).astype(np.int32)
