"""The records as rows of codes on the executors, and samples of them."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import polars as pl

from linkwright.arrays import Ints
from linkwright.compare.comparer import Comparer
from linkwright.compare.encode import Records
from linkwright.spark.cluster import Cluster, Parts, each

Span = tuple[int, int]  # of row numbers
_made: dict[str, dict[Any, Any]] = {}  # in an executor's Python process, for its latest job


class Shared:
    """The dictionaries, as a task sees them. What is made from them is made once in each process."""

    def __init__(self, cluster: Cluster, records: Records, lowest: Sequence[int] | None) -> None:
        self._sent, self.lowest = cluster.context.broadcast(replace(records, codes=())), lowest
        self._job = secrets.token_hex()

    def once(self, key: Any, make: Callable[[], Any]) -> Any:
        if self._job not in _made:
            _made.clear()
        made = _made.setdefault(self._job, {})
        if key not in made:
            made[key] = make()
        return made[key]

    @property
    def records(self) -> Records:
        return self.once("records", lambda: self._sent.value)

    @property
    def comparer(self) -> Comparer:
        return self.once("comparer", lambda: Comparer.of(self.records, self.lowest))


@dataclass(frozen=True)
class Rows:
    """Each of the `parts` is a table in the order of its column `row`, with `id` and a column of codes for each
    field. For a deduplication, `tied` is a row that this one copies, or itself, and a `spare` copy is not compared.
    The fit does without those that are `unfitted`, which leaves it `fitted` rows on each side, or in all.

    Table t has the rows from `starts[t]`, and `often` says whether people are often repeated in it.
    """

    parts: Parts
    starts: Ints
    fitted: list[int]
    records: Records
    shared: Shared
    often: tuple[bool, ...]


def codes_of(frame: pl.DataFrame) -> Ints:
    return frame.select(r"^c\d+$").cast(pl.Int32).to_numpy(order="c", writable=True)


def among(part: pl.DataFrame, span: Span) -> pl.DataFrame:
    """The rows in a span that the fit uses."""
    part = part.filter(pl.col("row").is_between(*span, closed="left"))
    return part.filter(~pl.col("unfitted")) if "unfitted" in part else part


class Draw(NamedTuple):
    """This many `rows` with the smallest hashes, among the `size` rows of a span."""

    span: Span
    size: int
    rows: int
    hashes: Callable[[Ints], Ints]


def drawn(parts: Parts, draws: Sequence[Draw]) -> list[pl.DataFrame]:
    margin = 1.1

    def some(part: pl.DataFrame, draw: Draw) -> pl.DataFrame:
        own = among(part, draw.span).drop("id")
        own = own.with_columns(hash=draw.hashes(codes_of(own)))
        own = own.filter(pl.col("hash") <= margin * draw.rows / max(draw.size, 1) * 2.0**64)
        return own.bottom_k(draw.rows, by=["hash", "row"])

    while True:
        found = each(parts, lambda part: [some(part, draw) for draw in draws]).collect()
        both = list(zip(map(pl.concat, zip(*found, strict=True)), draws, strict=True))
        if all(len(frame) >= min(draw.rows, draw.size) for frame, draw in both):
            return [frame.sort("hash", "row").head(draw.rows) for frame, draw in both]
        margin *= 2
