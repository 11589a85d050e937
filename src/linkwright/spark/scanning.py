"""The scan. Rows are dealt out by rule and block, and each task runs the local `partition` on its bucket.

A very large block is cut into tiles, each a share of its rows on one side by a share on the other.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from linkwright.arrays import Ints
from linkwright.block.keys import Blocker, Rule
from linkwright.block.scan import MAX_RULE_PAIRS, Blocked, Edges, Scope, partition, rule_text
from linkwright.errors import SpecError
from linkwright.model.saved import Model
from linkwright.model.screen import screen
from linkwright.run.job import without_stubs
from linkwright.spark.cluster import Bucket, Cluster, Message, Parts, dealt, each, sending
from linkwright.spark.rows import Rows, Shared, codes_of

TILE = 2_000  # rows of a block, on each side of a tile
_STEP = 31  # one row in this many is counted, to find the large blocks
_PAIRS_PER_ROW = 1_000  # that a rule may make, in a job too large for one machine's limit
_A, _B, _WITHIN = range(3)  # a row's role in its tile


class Scanned(NamedTuple):
    """Each of the `parts` is a task's edges as a table, and its pairs for each rule. `compared` is [tasks, rules]."""

    parts: Parts
    edges: int
    compared: Ints


def edges_frame(edges: Edges) -> pl.DataFrame:
    cells = {f"c{f}": column for f, column in enumerate(edges.cells.T)}
    return pl.DataFrame({"a": edges.a, "b": edges.b, "rule": edges.rule, "log_odds": edges.log_odds} | cells)


def edges_of(frame: pl.DataFrame) -> Edges:
    a, b, rule, log_odds = (frame[name].to_numpy(writable=True) for name in ("a", "b", "rule", "log_odds"))
    return Edges(a, b, codes_of(frame).astype(np.uint8), rule, log_odds)


def scanned(cluster: Cluster, rows: Rows, model: Model, within: bool) -> Scanned:
    shared, rules = rows.shared, model.rules
    second, (large, pairs) = _second(rows), large_blocks(cluster, rows, rules, within)
    buckets = cluster.buckets(rows.starts[-1] * len(rules) / 6 + pairs / 50)
    sent, tile = cluster.context.broadcast((model, large)), TILE

    def by_block(part: pl.DataFrame) -> Iterator[Message]:
        part, blocks = _with_blocks(part, shared, rules)
        role = pl.lit(_WITHIN) if within else pl.col("row") >= second
        part = part.with_columns(tile=pl.lit(0, pl.UInt32), role=role.cast(pl.UInt8))
        for r, own in enumerate(sent.value[1]):
            frame = part.with_columns(block=blocks[:, r]).filter(pl.col("block") != 0)
            if len(own):
                tiled = _tiled(frame.join(own, on="block"), tile, second, within).select(frame.columns)
                frame = pl.concat([frame.join(own, on="block", how="anti"), tiled])
            keys = frame["block"].to_numpy().astype(np.int64) + frame["tile"].to_numpy()
            yield from dealt(f"{r}", frame.drop("block"), keys, buckets)

    def compared(bucket: Bucket) -> tuple[pl.DataFrame, Ints]:
        comparer, counts, found = shared.comparer, np.zeros(len(rules), np.int64), []
        kept = screen(sent.value[0].mixture, comparer, sent.value[0].floor)
        for r in range(len(rules)):
            for a, b in _sides(bucket.frame(f"{r}")):
                codes = codes_of(a)
                blocked = Blocked(Scope(codes, codes if b is a else codes_of(b), b is a), _blocker(shared, rules))
                for join in blocked.join(r).split():
                    edges, count = partition(blocked, join, comparer, kept)
                    i, j = a["row"].to_numpy()[edges.a], b["row"].to_numpy()[edges.b]
                    found.append(edges._replace(a=np.minimum(i, j), b=np.maximum(i, j)))
                    counts[r] += count
        return edges_frame(without_stubs(Edges.joined(found, len(comparer.comparisons)), sent.value[0])), counts

    parts = cluster.kept(each(cluster.exchange(buckets, sending(rows.parts, by_block)), compared))
    sizes, counts = zip(*each(parts, lambda part: (len(part[0]), part[1])).collect(), strict=True)
    return Scanned(parts, sum(sizes), np.array(counts))


def _second(rows: Rows) -> int:
    """Where the second of two tables starts, or 0. Between two tables some levels have a direction, so the first
    table's row must come first even in a dedupe."""
    return int(rows.starts[1]) if len(rows.starts) == 3 else 0


def _blocker(shared: Shared, rules: Sequence[Rule]) -> Blocker:
    return shared.once(rules, lambda: Blocker(rules, shared.comparer))


def _with_blocks(part: pl.DataFrame, shared: Shared, rules: Sequence[Rule]) -> tuple[pl.DataFrame, Ints]:
    part = (part.filter(~pl.col("spare")) if "spare" in part else part).select("row", r"^c\d+$")
    return part, _blocker(shared, rules).blocks(codes_of(part))


def large_blocks(cluster: Cluster, rows: Rows, rules: Sequence[Rule], within: bool) -> tuple[list[pl.DataFrame], float]:
    """For each rule, the blocks with more pairs than a tile, and about how many rows `a` and `b` each has on the two
    sides. Then the pairs in all of them. A rule with too many is refused."""
    second = _second(rows)
    shared, buckets, most = rows.shared, cluster.buckets(rows.starts[-1] * len(rules) / _STEP / 4), TILE**2

    def counted(part: pl.DataFrame) -> Iterator[Message]:
        part, blocks = _with_blocks(part.filter(pl.col("row") % _STEP == 0), shared, rules)
        later = np.repeat(part["row"].to_numpy() >= second, len(rules))
        rule = np.tile(np.arange(len(rules), dtype=np.uint8), len(part))
        frame = pl.DataFrame({"rule": rule, "block": blocks.ravel(), "a": within | ~later, "b": within | later})
        frame = frame.filter(pl.col("block") != 0).group_by("rule", "block").sum()
        return dealt("blocks", frame, frame["block"].to_numpy(), buckets)

    def large(bucket: Bucket) -> pl.DataFrame:
        frame = bucket.frame("blocks").group_by("rule", "block").agg(pl.col("a", "b").cast(pl.Int64).sum() * _STEP)
        return frame.filter((pl.col("a") + _STEP) * (pl.col("b") + _STEP) > most)

    found = pl.concat(each(cluster.exchange(buckets, sending(rows.parts, counted)), large).collect())
    each_rule = [found.filter(rule=r).drop("rule") for r in range(len(rules))]
    pairs = [float((own["a"].cast(pl.Float64) * own["b"]).sum()) / (1 + within) for own in each_rule]
    limit = max(MAX_RULE_PAIRS, _PAIRS_PER_ROW * int(rows.starts[-1]))
    for rule, count in zip(rules, pairs, strict=True):
        if count > limit:
            raise SpecError(
                f"The blocking rule {rule_text(rule)} makes about {count:,.0f} pairs, and the limit is {limit:,}. "
                "Add a key to it."
            )
    return each_rule, sum(pairs)


def _tiled(frame: pl.DataFrame, tile: int, second: int, within: bool) -> pl.DataFrame:
    """Each row once for every tile of its block that it is in. Tiles count from 1."""
    row, other, down, across = pl.col("row"), pl.col("other"), pl.col("a") // tile + 1, pl.col("b") // tile + 1
    if within:  # each table's rows are in `down` groups, and a tile is a pair of groups
        own = row % down + down * (row >= second) if second else row % down
        frame = frame.with_columns(other=pl.int_ranges(2 * down if second else down)).explode("other")
        low, high = pl.min_horizontal(own, other), pl.max_horizontal(own, other)
        number = high * (high + 1) // 2 + low
        role = pl.when(own == other).then(_WITHIN).when(own < other).then(_A).otherwise(_B)
    else:
        role, first = pl.col("role"), pl.col("role") == _A
        frame = frame.with_columns(other=pl.int_ranges(pl.when(first).then(across).otherwise(down))).explode("other")
        number = pl.when(first).then(row % down * across + other).otherwise(other * across + row % across)
    return frame.with_columns(tile=(number + 1).cast(pl.UInt32), role=role.cast(pl.UInt8))


def _sides(frame: pl.DataFrame) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """The two sides of each tile. Those of different blocks can share a number, since their rows make no pair."""
    groups = frame.partition_by("tile", "role", as_dict=True)
    for (tile, role), own in groups.items():
        if role == _WITHIN:
            yield (own := own.sort("row")), own
        elif role == _A and (tile, _B) in groups:
            yield own, groups[tile, _B]
