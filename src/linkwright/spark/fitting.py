"""The fit runs on the driver, on the same sample as on one machine: hashed probes, each with all its partners.

The driver holds the probes and the pool. The executors compare the probes with every other row, and send back the
edges and their rows.
"""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from linkwright.arrays import Ints
from linkwright.block.keys import Rule
from linkwright.block.sample import POOL, Sample, content_hashes
from linkwright.block.scan import Edges, Scope, Screen, scan
from linkwright.compare.comparer import Comparer
from linkwright.run.fit import Job
from linkwright.spark.cluster import Cluster, each, total
from linkwright.spark.rows import Rows, codes_of

Span = tuple[int, int]  # of row numbers


@dataclass(frozen=True, kw_only=True)
class SparkJob(Job):
    """Its scope has only the shape of the job."""

    cluster: Cluster
    rows: Rows
    spans: list[Span]  # one for a deduplication, else one for each side

    def sample(self, probes: int) -> Sample:
        whole = self.scope
        if whole.within:
            (pool,) = self._first([max(POOL, probes)])
            b = _room(codes_of(pool), len(whole.b))
            scope, b_leads, other = Scope(b[:probes], b, True), False, self.spans[0]
            pools = np.arange(len(scope.a)), np.arange(len(pool))
        else:
            b_leads = len(whole.b) < len(whole.a) or (len(whole.b) == len(whole.a) and self._b_hashes_lower())
            order = slice(None, None, -1 if b_leads else 1)
            lead, pool = self._first([probes, POOL][order])[order]
            other = self.spans[order][1]
            scope = Scope(*[codes_of(lead), _room(codes_of(pool), other[1] - other[0])][order])
            pools = (np.arange(len(lead)), np.arange(len(pool)))[order]  # type: ignore[assignment]
        held = [pool["row"].to_numpy()]
        return _Sample(scope, whole, *pools, None, None, b_leads, job=self, other=other, held=held)

    def _b_hashes_lower(self) -> bool:
        spans = self.spans
        sums = total(
            self.rows.parts, lambda part: [int(content_hashes(codes_of(_among(part, s))).sum()) for s in spans]
        )
        return bool(sums[1] % 2**64 < sums[0] % 2**64)

    def _first(self, counts: Sequence[int]) -> list[pl.DataFrame]:
        """For each side, its rows with the smallest hashes."""
        sizes = [len(self.scope.a), len(self.scope.b)]
        asked = [(span, count, size) for span, count, size in zip(self.spans, counts, sizes, strict=False)]
        margin = 1.1

        def drawn(part: pl.DataFrame) -> list[pl.DataFrame]:
            found = []
            for span, count, size in asked:
                own = _among(part, span).drop("id")
                own = own.with_columns(hash=content_hashes(codes_of(own)))
                found.append(
                    own.filter(pl.col("hash") <= margin * count / max(size, 1) * 2.0**64).bottom_k(
                        count, by=["hash", "row"]
                    )
                )
            return found

        while True:
            found = [pl.concat(frames) for frames in zip(*each(self.rows.parts, drawn).collect(), strict=True)]
            if all(len(frame) >= min(count, size) for frame, (_, count, size) in zip(found, asked, strict=True)):
                return [frame.sort("hash", "row").head(count) for frame, count in zip(found, counts, strict=True)]
            margin *= 2


@dataclass(frozen=True, kw_only=True)
class _Sample(Sample):
    """The side that does not lead has room for all its rows, the `other` span. Its first rows are filled: those with
    the numbers in `held`, which are the pool and then each scan's new partners."""

    job: SparkJob
    other: Span
    held: list[Ints] = field(default_factory=list)

    def edges(self, rules: Sequence[Rule], comparer: Comparer, screen: Screen) -> Edges:
        scope, b_leads, span, shared = self.scope, self.b_leads, self.other, self.job.rows.shared
        lead, room = (scope.b, scope.a) if b_leads else (scope.a, scope.b)
        pool = len(self.held[0])
        near = Scope(room[:pool], lead) if b_leads else Scope(lead, room[:pool], scope.within)
        parts = [scan(near, rules, comparer, screen)[0]]
        if pool == len(room):
            return parts[0]
        sent = self.job.cluster.context.broadcast((np.array(lead), np.sort(self.held[0]), screen))

        def far(part: pl.DataFrame) -> tuple[Edges, Ints, Ints]:
            probes, pooled, kept = sent.value
            part = _among(part, span).filter(~pl.col("row").is_in(pl.Series(pooled).implode()))
            codes = codes_of(part)
            edges = scan(Scope(codes, probes) if b_leads else Scope(probes, codes), rules, shared.comparer, kept)[0]
            partners = edges.a if b_leads else edges.b
            return edges, part["row"].to_numpy()[partners], codes[partners]

        edges, rows, codes = zip(*each(self.job.rows.parts, far).collect(), strict=True)
        sent.destroy()
        partners = np.concatenate(rows)
        self.held.append(np.setdiff1d(partners, np.concatenate(self.held)))
        held = np.concatenate(self.held)
        order = np.argsort(held)
        places = order[np.searchsorted(held[order], partners)].astype(np.int32)
        room[places] = np.concatenate(codes)
        fields = len(comparer.comparisons)
        found = Edges.joined(edges, fields)
        found = Edges.joined([*parts, found._replace(a=places) if b_leads else found._replace(b=places)], fields)
        # By content, so that the fit does not depend on how the rows were dealt out.
        return found.take(np.lexsort((content_hashes(scope.b[found.b]), content_hashes(scope.a[found.a]), found.rule)))


def _among(part: pl.DataFrame, span: Span) -> pl.DataFrame:
    part = part.filter(pl.col("row").is_between(*span, closed="left"))
    return part.filter(~pl.col("spare")) if "spare" in part else part


def _room(codes: Ints, height: int) -> Ints:
    """An array of this height that starts with `codes`. It is a sparse file, so rows take no space until written."""
    if height == len(codes):
        return codes
    with tempfile.TemporaryFile() as file:
        room = np.asarray(np.memmap(file, np.int32, "w+", shape=(height, codes.shape[1])))
    room[: len(codes)] = codes
    return room


def job_of(
    cluster: Cluster, rows: Rows, saved_lowest: Sequence[int] | None, rules: tuple[Rule, ...] | None, within: bool
) -> SparkJob:
    records, starts = rows.records, rows.starts.tolist()
    if within:
        shape = np.broadcast_to(
            np.int32(0), (starts[-1] - total(rows.parts, lambda part: part["spare"].sum()), len(records.fields))
        )
        scope, spans, often = Scope(shape, shape, True), [(0, starts[-1])], (False, False)
    else:
        scope, spans, often = Scope(*records.codes), [(0, starts[1]), (starts[1], starts[2])], rows.often  # type: ignore[assignment]
    comparer = Comparer.of(records, saved_lowest)
    return SparkJob(records, comparer, scope, not within, rules, often, cluster=cluster, rows=rows, spans=spans)
