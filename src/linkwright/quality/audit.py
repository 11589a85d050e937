"""Error counts from a stratified sample of pairs: the strata, the draw, the intervals and the size needed."""

from dataclasses import dataclass
from itertools import pairwise
from math import ceil, floor, hypot
from typing import NamedTuple

import numpy as np

from linkwright.arrays import Flags, Floats, Ints
from linkwright.compare.cells import mixed

CUTS = (0.001, 0.01, 0.1, 0.3)  # on the model's chance that its decision is wrong
BANDS = len(CUTS) + 1  # strata 0 to BANDS - 1 are links, and the others are not
SURPRISE = 0.001  # the error rate that allocation allows for, where the model expects none


class Interval(NamedTuple):
    """A count and its 95% limits. There is no estimate while a stratum has no verdict."""

    estimate: float | None
    low: float
    high: float

    def shifted(self, by: float, margin: float = 0.0) -> "Interval":
        """Plus an independent count, `by` give or take `margin`."""
        centre = self.low if self.estimate is None else self.estimate
        low, high = centre - hypot(centre - self.low, margin), centre + hypot(self.high - centre, margin)
        return Interval(None if self.estimate is None else max(centre + by, 0), max(low + by, 0), max(high + by, 0))


@dataclass(frozen=True)
class Design:
    """Each pair's `stratum`, and for each stratum its `size` and the errors that the model `expected`."""

    stratum: Ints
    size: Ints
    expected: Floats

    @classmethod
    def of(cls, probability: Floats, linked: Flags) -> "Design":
        wrong = np.where(linked, 1 - probability, probability)
        stratum = (np.searchsorted(CUTS, wrong, side="right") + BANDS * ~linked).astype(np.uint8)
        return cls(stratum, np.bincount(stratum, minlength=2 * BANDS), np.bincount(stratum, wrong, 2 * BANDS))

    @property
    def shares(self) -> Floats:
        """Neyman's allocation under the model's error rates, with equal samples of links and of the rest."""
        rate = np.minimum(self.expected / np.maximum(self.size, 1), 0.5) + SURPRISE
        spread = (self.size * np.sqrt(rate * (1 - rate))).reshape(2, BANDS)
        return (spread / np.maximum(spread.sum(axis=1, keepdims=True), 1e-9)).ravel()

    def turns(self, count: int) -> Ints:
        """The stratum of each of the first `count` draws. Every stratum has two early turns, and a larger sample
        begins with the smaller, so an audit can stop or grow at any point."""
        lengths = np.minimum(self.size, count)
        stratum = np.repeat(np.arange(len(lengths)), lengths)
        place = np.arange(len(stratum)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        # Uneven steps, so that a reviewer cannot tell a pair's stratum from its place.
        jitter = mixed((place * len(lengths) + stratum + 1).astype(np.uint64)) / 2.0**64
        due = np.where(place < 2, place + jitter - 2, (place + jitter) / self.shares[stratum])
        return stratum[np.argsort(due, kind="stable")[:count]]

    def draw(self, keys: Ints, count: int) -> Ints:
        """The sample in the order to review it: in each stratum, the pairs with the smallest random `keys`."""
        turns = self.turns(count)
        drawn = np.empty(len(turns), np.int64)
        for h in np.unique(turns):
            drawn[turns == h] = smallest(keys, np.flatnonzero(self.stratum == h), int((turns == h).sum()))
        return drawn

    def margins(self, count: int, expected: Floats | None = None) -> tuple[float, float]:
        """Half the intervals' widths for false and missed links, if `count` pairs show the `expected` errors."""
        seen = np.bincount(self.turns(count), minlength=2 * BANDS)
        wrong = seen * (self.expected if expected is None else expected) / np.maximum(self.size, 1)
        false, missed = (total(self.size[side], seen[side], wrong[side]) for side in SIDES)
        return (false.high - false.low) / 2, (missed.high - missed.low) / 2

    def size_for(self, margin: float, expected: Floats | None = None) -> int:
        """The pairs to review for both intervals to be within `margin` links either way."""
        low, high = 0, min(64, whole := int(self.size.sum()))
        while high < whole and max(self.margins(high, expected)) > margin:
            low, high = high, min(2 * high, whole)
        while high - low > max(high // 200, 1):
            middle = (low + high) // 2
            low, high = (middle, high) if max(self.margins(middle, expected)) > margin else (low, middle)
        return high


SIDES = (slice(0, BANDS), slice(BANDS, None))


def smallest(keys: Ints, among: Ints, count: int) -> Ints:
    """The `count` of `among` with the smallest keys, in the keys' order."""
    if 0 < count < len(among):
        among = among[np.argpartition(keys[among], count - 1)[:count]]
    return among[np.argsort(keys[among], kind="stable")][:count]


def band(stratum: int) -> str:
    """A stratum's range of match probability."""
    low, high = list(pairwise((0, *CUTS, 1)))[stratum % BANDS]
    if stratum < BANDS:
        return f"over {1 - high:g}" if not low else f"{1 - high:g} to {1 - low:g}" if high < 1 else f"up to {1 - low:g}"
    return f"under {high:g}" if not low else f"{low:g} to {high:g}" if high < 1 else f"{low:g} or more"


def total(size: Ints, seen: Ints, wrong: Floats | Ints, unsure: Ints | None = None) -> Interval:
    """The errors in some strata, of which `seen` pairs were judged and `wrong` of those were errors.

    Further pairs that were `unsure` take no part in the estimate. They count as right for the lower limit and as
    wrong for the upper one.
    """
    unsure = np.zeros_like(seen) if unsure is None else unsure
    estimate = None if ((size > 0) & (seen == 0)).any() else float((size * wrong / np.maximum(seen, 1)).sum())
    low, high = _limit(size, seen + unsure, wrong, False), _limit(size, seen + unsure, wrong + unsure, True)
    return Interval(estimate, floor(low + 1e-9), ceil(high - 1e-9))  # outward, since the count is a whole number


def _limit(size: Ints, seen: Ints, wrong: Floats | Ints, upper: bool) -> float:
    """A gamma limit for the errors among the pairs not seen, plus those seen. The upper limit allows for one more
    error of the heaviest weight, so a large stratum with no error in its sample still widens the interval."""
    from scipy.special import gammaincinv

    unseen, blind = (size - seen)[seen > 0], float(size[seen == 0].sum())
    wrong, seen = wrong[seen > 0], seen[seen > 0]
    others = unseen / seen  # the unseen pairs that each seen pair stands for
    mean = float((others * wrong).sum())
    variance = float((others * (others + 1) * wrong * (1 - wrong / (seen + 1))).sum())
    if upper:
        heaviest = float(others.max(initial=0))
        mean, variance = mean + heaviest, variance + heaviest * (heaviest + 1)
    rest = float(gammaincinv(mean**2 / variance, 0.975 if upper else 0.025)) * variance / mean if mean > 1e-12 else 0.0
    return float(wrong.sum()) + (min(max(rest, mean), float(unseen.sum())) + blind if upper else rest)
