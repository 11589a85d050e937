"""Rows and edges regrouped so that each task holds whole connected components, which can then be decided alone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from linkwright.arrays import Ints
from linkwright.block.scan import Edges, Scope
from linkwright.compare.encode import Records
from linkwright.model.one_to_one import connected
from linkwright.records.table import Table
from linkwright.run.kept import Kept
from linkwright.spark.cluster import Bucket, Cluster, Message, Parts, dealt, dealt_twice, each, sending, total
from linkwright.spark.rows import Rows, codes_of
from linkwright.spark.scanning import Scanned, edges_of
from linkwright.spec.types import Spec


@dataclass(frozen=True)
class Piece:
    """Some components: their rows of each table, and their edges, numbered as a local run of just these would."""

    number: int
    tables: list[pl.DataFrame]
    edges: Edges

    @property
    def scope(self) -> Scope:
        """For a link."""
        return Scope(codes_of(self.tables[0]), codes_of(self.tables[1]))

    def kept(self, spec: Spec, names: list[str], records: Records) -> Kept:
        records = replace(records, codes=tuple(map(codes_of, self.tables)))
        return Kept.of(spec, [Table(name, pl.DataFrame()) for name in names], [t["id"] for t in self.tables], records)


def pieces(cluster: Cluster, rows: Rows, found: Scanned, within: bool) -> Parts:
    """A link needs only the rows that have an edge. A deduplication gives every row a cluster."""
    pairs = [each(found.parts, lambda part: part[0].select(row="b", root="a"))]
    if within:
        pairs.append(
            each(rows.parts, lambda part: part.select("row", root="tied").filter(pl.col("row") != pl.col("root")))
        )
    stars, starts = roots(cluster, pairs, cluster.buckets(found.edges)), rows.starts
    meeting, buckets = cluster.buckets(starts[-1] / 2), cluster.buckets(found.edges + within * starts[-1])

    def by(name: str, frame: pl.DataFrame, column: str, count: int) -> Iterator[Message]:
        return dealt(name, frame, frame[column].to_numpy(), count)

    def by_root(bucket: Bucket) -> Iterator[Message]:
        labels, edges = bucket.frame("roots").unique(), bucket.frame("edges")
        own = bucket.frame("rows").join(labels, on="row", how="left" if within else "inner")
        yield from by("rows", own.with_columns(root=pl.coalesce("root", "row")), "root", buckets)
        yield from by("edges", edges.join(labels, left_on="a", right_on="row"), "root", buckets)

    def piece(bucket: Bucket) -> Piece:
        own, edges = bucket.frame("rows").sort("row"), edges_of(bucket.frame("edges").sort("a", "b"))
        numbers = own["row"].to_numpy()
        cuts = np.searchsorted(numbers, starts)
        a, b = (np.searchsorted(numbers, side).astype(np.int32) for side in edges[:2])
        tables = [own[start:stop] for start, stop in zip(cuts[:-1].tolist(), cuts[1:].tolist(), strict=True)]
        return Piece(bucket.number, tables, edges._replace(a=a, b=b if within else b - np.int32(cuts[1])))

    met = cluster.exchange(
        meeting,
        sending(stars, lambda star: by("roots", star, "row", meeting)),
        sending(rows.parts, lambda part: by("rows", part, "row", meeting)),
        sending(found.parts, lambda part: by("edges", part[0], "a", meeting)),
    )
    return cluster.kept(each(cluster.exchange(buckets, sending(met, by_root)), piece))


def roots(cluster: Cluster, pairs: list[Parts], buckets: int) -> Parts:
    """Tables of each `row` that is in a pair, and the lowest row of its component, its `root`. A row may be repeated.

    In each round a pair goes to the buckets of both its rows, and each bucket replaces its pairs by stars around the
    lowest rows that it can reach. When no bucket changes anything, every component is one star.
    """

    def sent(frame: pl.DataFrame) -> Iterator[Message]:
        frame = frame.filter(pl.col("row") != pl.col("root"))
        return dealt_twice("pairs", frame, frame["row"].to_numpy(), frame["root"].to_numpy(), buckets)

    def stars(bucket: Bucket) -> tuple[pl.DataFrame, int]:
        ends: Any = bucket.frame("pairs").to_numpy().T
        nodes, which = np.unique(ends, return_inverse=True)
        high, low = which.reshape(ends.shape)
        lowest: Ints = connected(high, low, len(nodes))
        return pl.DataFrame({"row": nodes, "root": nodes[lowest]}), int(np.count_nonzero(lowest[high] != low))

    while True:
        found = cluster.kept(each(cluster.exchange(buckets, *(sending(own, sent) for own in pairs)), stars))
        pairs = [each(found, lambda both: both[0])]
        if buckets == 1 or not total(found, lambda both: both[1]):
            return pairs[0]
