"""The fit runs on the driver, on the same sample as on one machine: hashed probes, each with all its partners.

The driver holds the probes and the pool. The executors compare the probes with every other row, and send back the
edges and their rows.
"""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from linkwright.arrays import Ints
from linkwright.block.keys import Rule
from linkwright.block.sample import POOL, Sample, content_hashes, own_hashes
from linkwright.block.scan import Edges, Scope, Screen, scan
from linkwright.compare.cells import mixed
from linkwright.compare.comparer import Comparer
from linkwright.run.fit import Job
from linkwright.spark.cluster import Cluster, Parts, each, total
from linkwright.spark.rows import Draw, Rows, Span, among, codes_of, drawn


@dataclass(frozen=True, kw_only=True)
class SparkJob(Job):
    """Its scope has only the shape of the job."""

    cluster: Cluster
    rows: Rows

    @classmethod
    def of(cls, cluster: Cluster, rows: Rows, rules: tuple[Rule, ...] | None, within: bool) -> "SparkJob":
        records, comparer = rows.records, Comparer.of(rows.records, rows.shared.lowest)
        shapes = [np.broadcast_to(np.int32(0), (height, len(records.fields))) for height in rows.fitted]
        scope, often = Scope(shapes[0], shapes[-1], within), (False, False) if within else rows.often
        return cls(records, comparer, scope, not within, rules, often, cluster=cluster, rows=rows)

    def sample(self, probes: int) -> Sample:
        whole, parts, starts = self.scope, self.rows.parts, self.rows.starts.tolist()
        if whole.within:
            other, b_leads = (0, starts[-1]), False
            (pool,) = drawn(parts, [Draw(other, len(whole.b), max(POOL, probes), own_hashes)])
            room = _room(codes_of(pool), len(whole.b))
            lead = room[:probes]
        else:
            spans = list(pairwise(starts))
            b_leads = len(whole.b) < len(whole.a) or (len(whole.b) == len(whole.a) and _b_is_lower(parts, spans))
            first, other = spans[::-1] if b_leads else spans
            smaller, larger = sorted(self.rows.fitted)
            leading = Draw(first, smaller, probes, content_hashes)
            chosen, pool = drawn(parts, [leading, Draw(other, larger, POOL, _stirred)])
            lead, room = codes_of(chosen), _room(codes_of(pool), larger)
        sides = [(lead, np.arange(len(lead))), (room, np.arange(len(pool)))]
        (a, pool_a), (b, pool_b) = sides[::-1] if b_leads else sides
        scope, held = Scope(a, b, whole.within), [pool["row"].to_numpy()]
        return _Sample(scope, whole, pool_a, pool_b, None, None, b_leads, job=self, other=other, held=held)


def _stirred(codes: Ints) -> Ints:
    return mixed(content_hashes(codes))


def _b_is_lower(parts: Parts, spans: Sequence[Span]) -> bool:
    a, b = total(parts, lambda part: [int(content_hashes(codes_of(among(part, span))).sum()) for span in spans])
    return b % 2**64 < a % 2**64


@dataclass(frozen=True, kw_only=True)
class _Sample(Sample):
    """The side that does not lead has room for all its rows, the `other` span. Its first rows are filled: those with
    the numbers in `held`, which are the pool and then each scan's new partners."""

    job: SparkJob
    other: Span
    held: list[Ints]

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
            part = among(part, span).filter(~pl.col("row").is_in(pl.Series(pooled).implode()))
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


def _room(codes: Ints, height: int) -> Ints:
    """An array of this height that starts with `codes`. It is a sparse file, so rows take no space until written."""
    if height == len(codes):
        return codes
    with tempfile.TemporaryFile() as file:
        room = np.asarray(np.memmap(file, np.int32, "w+", shape=(height, codes.shape[1])))
    room[: len(codes)] = codes
    return room
