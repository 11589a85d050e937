"""The pairs that compete for records. The others are too unlikely to matter, and EM takes them as independent."""

from dataclasses import dataclass, replace

import numpy as np

from linkwright.arrays import Flags, Floats, Ints
from linkwright.block.count import Block, Pairs, Tally
from linkwright.model.em import Patterns, Rivals
from linkwright.model.mixture import Mixture, probability
from linkwright.model.one_to_one import Graph, log_scarcity, probabilities

_ALWAYS, _PER_RECORD = 200_000, 4  # the room for pairs: this many, or so many for each record of the smaller side
_NEGLIGIBLE = 1e-4  # of the matches


def contenders(mixture: Mixture, tally: Tally, records: int) -> Flags:
    """The likeliest patterns, down to where the matches among the rest are negligible or the room runs out."""
    if tally.counts.sum() <= _ALWAYS:
        return np.ones(len(tally.counts), bool)
    log_odds = mixture.log_odds(tally.cells)
    order = np.argsort(-log_odds, kind="stable")
    left = np.cumsum((tally.counts * probability(log_odds))[order][::-1])[::-1]
    chosen = np.empty(len(order), bool)
    chosen[order] = (np.cumsum(tally.counts[order]) <= _ALWAYS + _PER_RECORD * records) & (left > _NEGLIGIBLE * left[0])
    return chosen


@dataclass(frozen=True)
class Contest:
    """A block, its tally, and the rows of any pairs that are known to match or not. A file that `repeats` people
    lets a record have several matches."""

    block: Block
    tally: Tally
    known_a: Ints
    known_b: Ints
    known_match: Flags
    repeats: bool = False

    @property
    def one_to_one(self) -> bool:
        return not (self.repeats or self.block.scope.within)

    @classmethod
    def of(cls, block: Block, tally: Tally, repeats: bool = False) -> "Contest":
        """With no labels."""
        return cls(block, tally, np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, bool), repeats)

    def is_labelled(self, a: Ints, b: Ints) -> Flags:
        return np.isin(a.astype(np.int64) << 32 | b, self.known_a.astype(np.int64) << 32 | self.known_b)

    def pairs(self, chosen: Flags) -> tuple[Pairs, Flags]:
        """The pairs with the `chosen` patterns that have no label, and which of them a known match rules out."""
        a, b, pattern = self.block.pairs(Tally(self.tally.cells[chosen], self.tally.counts[chosen]))
        pattern = np.flatnonzero(chosen).astype(np.int32)[pattern]
        if not len(self.known_a):
            return Pairs(a, b, pattern), np.zeros(len(a), bool)
        keep = ~self.is_labelled(a, b)
        taken = np.isin(a, self.known_a[self.known_match]) | np.isin(b, self.known_b[self.known_match])
        return Pairs(a[keep], b[keep], pattern[keep]), taken[keep] & self.one_to_one

    def with_rivals(self, patterns: Patterns, chosen: Flags) -> Patterns:
        (a, b, pattern), lost = self.pairs(chosen)
        return replace(
            patterns,
            counts=np.where(chosen, 0, patterns.counts),
            rivals=Rivals(Graph.of(a[~lost], b[~lost]), pattern[~lost], *self.block.sizes),
            non_matches=patterns.non_matches + np.bincount(pattern[lost], minlength=len(chosen)),
        )

    def candidates(self, mixture: Mixture) -> Pairs:
        """The pairs without a label that could be links."""
        pairs, lost = self.pairs(contenders(mixture, self.tally, min(self.block.sizes)))
        return Pairs(*(part[~lost] for part in pairs))

    def linked(self, pairs: Pairs, log_odds: Floats, matches: float) -> Flags:
        """Those that are more likely than not, given their rivals. `log_odds` is by pattern."""
        if not self.one_to_one:
            return log_odds[pairs.pattern] > 0
        log_w = log_odds[pairs.pattern] + log_scarcity(*self.block.sizes, min(matches, 0.99 * min(self.block.sizes)))
        at = np.flatnonzero(log_w > -7)
        links = np.zeros(len(log_w), bool)
        links[at] = probabilities(pairs.a[at], pairs.b[at], log_w[at]) > 0.5 + 1e-6
        return links
