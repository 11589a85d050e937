"""The result of linking or deduplicating, as plain data."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl

from linkwright.arrays import Flags, Floats, Ints
from linkwright.block.scan import Edges
from linkwright.model.mixture import Mixture
from linkwright.model.saved import Model
from linkwright.model.weights import BITS
from linkwright.run.history.trail import Trail
from linkwright.run.kept import Kept
from linkwright.sorting import order_by
from linkwright.spec.types import Spec
from linkwright.work import spread

NON_LINK, POSSIBLE, LINK = 0, 1, 2
BEFORE = "_before_"  # starts the name of a column's copy from before review
NO_RULE = 255  # the pair was compared because other rows of the same two people were


@dataclass(frozen=True, eq=False)
class Linkage:
    """`pairs` has a row for each pair that was kept, in the order of its records:

    a, b         row numbers, from 0: in A and in B, or for a dedupe in all the tables laid end to end
    weight       log2 of the likelihood ratio
    probability  that the two are one entity, given their other candidates
    rule         the first of the model's rules to allow the pair
    status       NON_LINK, POSSIBLE or LINK
    cells        each field's cell

    `people` has a row for each record of the tables laid end to end, if any person has several rows: `person`, the
    number of one row of that person's. `facts` are the parts of the summary that no later decision changes.
    """

    task: Literal["link", "dedupe"]
    spec: Spec
    model: Model
    pairs: pl.DataFrame
    kept: Kept
    facts: dict[str, Any]
    people: pl.DataFrame | None = None
    earlier: pl.DataFrame | None = None  # id_a and id_b of the links that a match update started from
    reached: Flags | None = None  # whether the scan paired each record, until the trail has it
    trail: Trail | None = None

    @cached_property
    def starts(self) -> Ints:
        """Where each table starts when they are laid end to end, and where the last one ends."""
        return np.cumsum([0, *self.kept.sizes])

    def located(self, side: str, row: int) -> tuple[int, int]:
        """The table, and the row in it, of a number in the column "a" or "b" of `pairs`."""
        if self.task == "link":
            return "ab".index(side), row
        t = int(np.searchsorted(self.starts, row, side="right")) - 1
        return t, row - int(self.starts[t])

    def codes(self, rows: Ints) -> Ints:
        """The codes of some rows of the tables laid end to end."""
        found = np.empty((len(rows), len(self.model.fields)), np.int32)
        for codes, start in zip(self.kept.records.codes, self.starts, strict=False):
            own = (start <= rows) & (rows < start + len(codes))
            found[own] = codes[rows[own] - start]
        return found

    def ids(self, side: str) -> pl.Series:
        """The id of every row that the column "a" or "b" of `pairs` can name."""
        return self.kept.ids("ab".index(side)) if self.task == "link" else self.all_ids

    @cached_property
    def all_ids(self) -> pl.Series:
        return pl.concat([self.kept.ids(t) for t in range(len(self.kept.sizes))])

    @cached_property
    def by_id(self) -> Ints:
        """The rows in the order of their ids: by file, then shortest first, then as text."""
        sizes = self.kept.sizes
        frame = pl.DataFrame({"table": np.repeat(np.arange(len(sizes), dtype=np.int32), sizes), "id": self.all_ids})
        return frame.select(pl.arg_sort_by("table", pl.col("id").str.len_bytes(), "id")).to_series().to_numpy()

    def sources(self, rows: pl.Series | Ints) -> pl.Series:
        """For a dedupe: the name of the table that each row is in."""
        return pl.Series(self.kept.names).gather(np.searchsorted(self.starts, np.asarray(rows), side="right") - 1)

    def named(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Some of `pairs` as users see them: ids, weight and probability, then any column that a method added,
        unless its name starts with an underscore."""
        several = self.task == "dedupe" and len(self.kept.sizes) > 1
        return pl.DataFrame(
            [
                *(self.ids(side).gather(pairs[side]).alias(f"id_{side}") for side in "ab"),
                pairs["weight"].round(4),
                pairs["probability"].round(6),
                *(self.sources(pairs[side]).alias(f"source_{side}") for side in "ab" if several),
                *pairs.drop("a", "b", "weight", "probability", "rule", "status", "cells", "^_.*$"),
            ]
        )

    def with_status(self, status: int) -> pl.DataFrame:
        return self.named(self.pairs.filter(pl.col("status") == status))


def unreviewed(linkage: Linkage) -> Linkage:
    """The run as it was before any review decision was applied."""

    def restored(frame: pl.DataFrame) -> pl.DataFrame:
        copies = [name for name in frame.columns if name.startswith(BEFORE)]
        return frame.with_columns(**{name.removeprefix(BEFORE): name for name in copies}).drop(copies)

    facts = {name: value for name, value in linkage.facts.items() if name not in ("review", "unreviewed")}
    if f"{BEFORE}status" not in linkage.pairs:
        return linkage
    pairs = restored(linkage.pairs).drop("review").drop_nulls("status")
    people = None if linkage.people is None else restored(linkage.people)
    return replace(linkage, pairs=pairs, people=people, facts=facts | linkage.facts.get("unreviewed", {}))


def pairs_frame(edges: Edges, mixture: Mixture, probability: Floats, **extra: Ints) -> pl.DataFrame:
    """Edges as `Linkage.pairs`, in order, with the decision that makes the fewest expected errors."""
    order = order_by(edges.a, edges.b)
    *own, probability = spread(lambda part: part.take(order, axis=0), (*edges, probability))
    edges, extra = Edges(*own), {name: extra[name][order] for name in extra}
    columns = {
        "a": edges.a,
        "b": edges.b,
        "weight": (edges.log_odds - mixture.prior_log_odds) * BITS,
        "probability": probability,
        "rule": edges.rule,
        "status": np.where(probability > 0.5 + 1e-9, np.uint8(LINK), np.uint8(NON_LINK)),
        "cells": pl.Series(edges.cells.ravel()).reshape((len(edges.a), edges.cells.shape[1])),
    }
    return pl.DataFrame(columns | extra)
