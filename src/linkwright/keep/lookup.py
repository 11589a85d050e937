"""Looking up one record: the run's rules as sorted indexes, and its comparisons cut down to the candidates."""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from linkwright.arrays import Ints
from linkwright.block.keys import Blocker
from linkwright.compare.comparer import Comparer, Comparison
from linkwright.compare.levels import Test
from linkwright.compare.sketches import Sketches
from linkwright.errors import SpecError
from linkwright.keep.probe import Reader, Value
from linkwright.model.weights import BITS
from linkwright.run.history.identity import person_ids
from linkwright.run.linkage import Linkage
from linkwright.work import spread, working


class _Some(Sketches):
    """Some of the values of `whole`, whose keys are not derived again."""

    def __init__(self, whole: Sketches, used: Ints) -> None:
        self.whole, self.used, self._made = whole, used, {}

    @cached_property
    def values(self) -> pl.Series:  # type: ignore[override]
        return self.whole.values.gather(self.used)

    def key(self, derivation: str = "") -> Ints:
        return self.once(derivation, lambda: self.whole.key(derivation)[self.used])


def _narrowed(whole: Comparison, used: Ints, tests: bool = True) -> Comparison:
    def of(test: Test) -> Test:
        confirm = test.confirm
        own = confirm and (lambda x, y: confirm(used[x], used[y]))
        return Test(test.label, test.mode, test.p[used], test.q[used], test.low, test.high, own)

    some = tuple(map(of, whole.tests)) if tests else ()
    return replace(whole, sketches=_Some(whole.sketches, used), tests=some, bins=whole.bins[used])


class _Keyed(Comparer):
    """All that a Blocker reads."""

    def __init__(self, comparisons: list[Comparison]) -> None:
        self.comparisons = tuple(comparisons)


class Index:
    """For records that are written like table t."""

    def __init__(self, linkage: Linkage, t: int) -> None:
        self.linkage, self.t, self.reader = linkage, t, Reader(linkage, t)
        records, model, link = linkage.kept.records, linkage.model, linkage.task == "link"
        self.codes = records.codes[1 - t] if link else np.concatenate(records.codes)
        self.ids = linkage.kept.ids(1 - t) if link else linkage.all_ids.rechunk()
        self.people = person_ids(linkage)[linkage.starts[1 - t] if link else 0 :]
        comparer = Comparer.of(records, model.lowest)
        self.comparisons, blocker = comparer.comparisons, Blocker(model.rules, comparer)
        self.entries = spread(lambda rule: blocker.entries(self.codes, rule), range(len(model.rules)))
        # The bin of a value that nobody else has.
        self.rarest = [int(each.bins.max(initial=0)) for each in self.comparisons]

    def lookup(self, record: Mapping[str, Any], limit: int) -> pl.DataFrame:
        """`probability` is that the record is that candidate's person, given the other candidates."""
        if not isinstance(record, Mapping) or limit < 1:
            raise SpecError("lookup takes one record, as a dict from columns to values, and a limit of 1 or more.")
        linkage, mixture = self.linkage, self.linkage.model.mixture
        with working(1):
            values = self.reader.values(record)
            rows = self._candidates(values)
            log_odds = mixture.log_odds(self._cells(values, rows)) if len(rows) else np.empty(0)
        order = np.argsort(-log_odds, kind="stable")
        order = order[log_odds[order] >= linkage.model.floor]
        rows, log_odds = rows[order], log_odds[order]
        _, best, person = np.unique(self.people[rows], return_index=True, return_inverse=True)
        odds = np.exp(np.minimum(log_odds[best], 600))
        rows = rows[:limit]
        found = {
            "id": self.ids.gather(rows),
            "weight": ((log_odds[:limit] - mixture.prior_log_odds) * BITS).round(4),
            "probability": (odds / (1 + odds.sum()))[person[:limit]].round(6),
            "person" if linkage.task == "link" else "cluster": self.people[rows],
        }
        several = linkage.task == "dedupe" and len(linkage.kept.sizes) > 1
        return pl.DataFrame(found | ({"source": linkage.sources(rows)} if several else {}))

    def _candidates(self, values: list[Value]) -> Ints:
        own = []
        for whole, value, rarest in zip(self.comparisons, values, self.rarest, strict=True):
            if isinstance(value, int):
                own.append(_narrowed(whole, np.array([value] * (value >= 0), int), tests=False))
            else:
                own.append(replace(whole, sketches=Sketches(value), tests=(), bins=np.array([rarest])))
        codes = np.array([[len(each.bins) - 1 for each in own]], np.int32)
        found = [np.empty(0, np.uint64)]
        for entries, block in zip(
            self.entries, Blocker(self.linkage.model.rules, _Keyed(own)).blocks(codes)[0], strict=True
        ):
            low = np.uint64(block) << np.uint64(32)
            found.append(entries[entries.searchsorted(low) : entries.searchsorted(low | np.uint64(0xFFFFFFFF))])
        return np.unique(np.concatenate(found) & np.uint64(0xFFFFFFFF)).astype(np.int64)

    def _cells(self, values: list[Value], rows: Ints) -> Ints:
        """The record is the last row of a small table of its own."""
        codes, comparisons = np.vstack([self.codes[rows], np.full((1, len(values)), -1, np.int32)]), []
        for f, (whole, value) in enumerate(zip(self.comparisons, values, strict=True)):
            codes[-1, f] = value if isinstance(value, int) else -1
            used = np.unique(codes[:, f])
            used = used[used >= 0]
            codes[:, f] = np.where(codes[:, f] < 0, -1, used.searchsorted(codes[:, f]))
            if isinstance(value, int):
                comparisons.append(_narrowed(whole, used))
            else:
                # Some measures take their two values in sorted order, so the new one goes in its place.
                texts = whole.sketches.values.gather(used).to_list()
                texts.insert(at := bisect_left(texts, value[0]), value[0])
                codes[:, f] += codes[:, f] >= at
                codes[-1, f], bins = at, np.insert(whole.bins[used], at, self.rarest[f])
                comparisons.append(Comparison.of(whole.field, pl.Series(texts), bins, whole.lowest))
        own, others = np.full(len(rows), len(rows)), np.arange(len(rows))
        i, j = (own, others) if self.linkage.task == "link" and self.t == 0 else (others, own)
        return Comparer(comparisons).compare(codes, codes, i, j)[2]
