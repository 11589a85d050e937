"""The audit of a run: which pairs it asks about, and what their verdicts say of the run's errors.

A pair's place in the draw comes from its two ids alone, so a rerun keeps most of the sample and its verdicts.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from linkwright.arrays import Floats, Ints
from linkwright.compare.cells import mixed
from linkwright.quality.audit import BANDS, SIDES, Design, Interval, band, total
from linkwright.run.linkage import LINK, Linkage
from linkwright.run.reviewed.ledger import AUDIT, Ledger, Pair
from linkwright.run.reviewed.log import MATCH, NON_MATCH

SIZE = 400


def random_keys(linkage: Linkage, at: Ints | None = None, seed: int = 0) -> Ints:
    """A random 64-bit word for each pair, or for those `at` some places."""
    pairs = linkage.pairs.select("a", "b") if at is None else linkage.pairs.select("a", "b")[at]
    a, b = (_hashed(linkage.ids(side).gather(pairs[side])) for side in "ab")
    return mixed(a + b + mixed(np.array([seed + 1], np.uint64)))


def _hashed(ids: pl.Series) -> Ints:
    """Polars' own hash may change between versions, and would then draw another sample."""
    width = -(-int(ids.str.len_bytes().to_numpy().max(initial=1)) // 8)
    padded = (ids + "\0" * 8 * width).cast(pl.Binary).bin.head(8 * width)
    found = np.zeros(len(ids), np.uint64)
    for word in padded.bin.reinterpret(dtype=pl.Array(pl.UInt64, width)).to_numpy().reshape(-1, width).T:
        found = np.where(word > 0, mixed(found ^ word), found)
    return found


class Audit:
    """`linkage` is the run before review. `size` and `seed` are kept in the log."""

    def __init__(self, linkage: Linkage, size: int = SIZE, seed: int = 0) -> None:
        self.linkage, self.size, self.seed = linkage, size, seed

    @cached_property
    def design(self) -> Design:
        pairs = self.linkage.pairs
        return Design.of(pairs["probability"].to_numpy(), pairs["status"].to_numpy() == LINK)

    @cached_property
    def drawn(self) -> Ints:
        return self.design.draw(random_keys(self.linkage, seed=self.seed), self.size)

    @cached_property
    def pairs(self) -> list[Pair]:
        return self.linkage.pairs.select("a", "b")[self.drawn].rows()

    def answers(self, ledger: Ledger) -> list[str | None]:
        """A verdict from another queue counts only once the audit has reached its pair, since other queues pick the
        hard pairs."""
        found = [ledger.verdicts.get(pair) for pair in self.pairs]
        asked = [any(entry.queue == AUDIT for entry in ledger.opinions.get(pair, ())) for pair in self.pairs]
        reached = max((at for at, each in enumerate(asked) if each), default=-1)
        reached = next((at for at in range(reached + 1, len(found)) if found[at] is None), len(found))
        return [verdict if at < reached else None for at, verdict in enumerate(found)]

    def counts(self, answers: list[str | None]) -> tuple[Ints, Ints, Ints]:
        """For each stratum: the pairs judged, the errors among them, and the pairs left unsure or in dispute."""
        stratum = self.design.stratum[self.drawn]
        match, other, blank = (np.array([each == kind for each in answers], bool) for kind in (MATCH, NON_MATCH, None))
        seen, wrong, unsure = (
            np.bincount(stratum[flags], minlength=2 * BANDS)
            for flags in (match | other, np.where(stratum < BANDS, other, match), ~(match | other | blank))
        )
        return seen, wrong, unsure

    def errors(self, answers: list[str | None]) -> tuple[Interval, Interval]:
        """False links, and missed links among the pairs that were kept."""
        seen, wrong, unsure = self.counts(answers)
        false, missed = (total(self.design.size[side], seen[side], wrong[side], unsure[side]) for side in SIDES)
        return false, missed

    def _expected(self, ledger: Ledger | None) -> Floats:
        """Each stratum's errors, for planning: the verdicts so far, with the model's rate as twenty more."""
        if ledger is None:
            return self.design.expected
        seen, wrong, _ = self.counts(self.answers(ledger))
        return (wrong * self.design.size + 20 * self.design.expected) / (seen + 20)

    def size_for(self, margin: float, ledger: Ledger | None = None) -> int:
        """A `margin` below 1 is a share of the links."""
        links = self.design.size[SIDES[0]].sum()
        return self.design.size_for(margin * links if margin < 1 else margin, self._expected(ledger))

    def sizes(self, ledger: Ledger | None = None) -> list[dict[str, float]]:
        """The margins, in links, to expect from audits of several sizes."""
        expected, whole = self._expected(ledger), int(self.design.size.sum())
        sizes = sorted({min(size, whole) for size in (200, SIZE, 1000, 2000, 5000, self.size)})
        return [
            dict(
                zip(("size", "false_links", "missed_links"), (size, *self.design.margins(size, expected)), strict=True)
            )
            for size in sizes
        ]

    def labelled(self, answers: list[str | None]) -> list[tuple[Pair, bool, float]]:
        """Each pair that was judged, whether it is a match, and how many pairs it stands for."""
        stands_for = (self.design.size / np.maximum(self.counts(answers)[0], 1))[self.design.stratum[self.drawn]]
        judged = zip(self.pairs, answers, stands_for.tolist(), strict=True)
        return [(pair, verdict == MATCH, weight) for pair, verdict, weight in judged if verdict in (MATCH, NON_MATCH)]

    def described(self, answers: list[str | None], shifts: Mapping[str, tuple[float, float]]) -> dict[str, Any]:
        """`shifts` are what review has since added to each count, and the margin of that."""
        design, (seen, wrong, unsure) = self.design, self.counts(answers)
        found: dict[str, Any] = {
            "size": len(answers),
            "reviewed": int((seen + unsure).sum()),
            "unsure": int(unsure.sum()),
        }
        for name, side, interval in zip(("false_links", "missed_links"), SIDES, self.errors(answers), strict=True):
            found[name] = rounded(interval) | {"model": round(float(design.expected[side].sum()), 1)}
            found[name]["after_review"] = rounded(interval.shifted(*shifts[name]))
        found["strata"] = [
            {"decision": "link" if h < BANDS else "non-link", "probability": band(h), "pairs": int(design.size[h])}
            | {"reviewed": int(seen[h]), "errors": int(wrong[h]), "unsure": int(unsure[h])}
            | {"model": round(float(design.expected[h]), 1)}
            | rounded(total(*(each[h : h + 1] for each in (design.size, seen, wrong, unsure))))
            for h in (*range(BANDS), *reversed(range(BANDS, 2 * BANDS)))
            if design.size[h]
        ]
        return found


def rounded(interval: Interval) -> dict[str, Any]:
    return {name: None if value is None else round(value, 1) for name, value in interval._asdict().items()}
