"""The two things that the engine asks of Spark: run a function on each part, and deal tables out into buckets.

An RDD's element is a whole part, whose tables cross between processes as Arrow. Spark never handles single rows.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from importlib.metadata import version
from typing import Any

import numpy as np
import polars as pl

from linkwright import __version__
from linkwright.arrays import Ints
from linkwright.errors import RunError, SpecError
from linkwright.work import working

ROWS_PER_TASK = "spark.linkwright.rowsPerTask"
Parts = Any  # an RDD
Message = tuple[int, tuple[str, Any]]  # a bucket, and a named thing for it


class Bucket:
    """What was sent to one bucket. It arrives in no fixed order."""

    def __init__(self, number: int, messages: Iterable[Message]) -> None:
        self.number = number
        self.items: dict[str, list[Any]] = defaultdict(list)
        for _, (name, item) in messages:
            self.items[name].append(item)

    def frame(self, name: str) -> pl.DataFrame:
        return pl.concat(self.items.pop(name), rechunk=True)


def dealt(name: str, frame: pl.DataFrame, keys: Ints, buckets: int) -> Iterator[Message]:
    """Each row goes to the bucket of its key. Every bucket gets a table, if only an empty one."""
    to = (keys % buckets).astype(np.uint16 if buckets < 1 << 16 else np.uint32)
    order, ends = np.argsort(to, kind="stable").astype(np.uint32), np.cumsum(np.bincount(to, minlength=buckets))
    for bucket, rows in enumerate(np.split(order, ends[:-1])):
        yield bucket, (name, frame[rows])


def dealt_twice(name: str, frame: pl.DataFrame, one: Ints, other: Ints, buckets: int) -> Iterator[Message]:
    """Each row goes to the buckets of both its keys, and once if they are the same."""
    differ = one % buckets != other % buckets
    return dealt(name, pl.concat([frame, frame.filter(differ)]), np.append(one, other[differ]), buckets)


def each(parts: Parts, function: Callable[[Any], Any]) -> Parts:
    return sending(parts, lambda part: [function(part)])


def sending(parts: Parts, function: Callable[[Any], Iterable[Any]]) -> Parts:
    def alone(part: Any) -> Iterator[Any]:
        with working(threads=1):
            yield from function(part)

    return parts.flatMap(alone)


def total(parts: Parts, function: Callable[[Any], Any]) -> Any:
    """The sum over the parts. Lists and tuples are added place by place."""
    found = each(parts, function)
    return found.reduce(added) if parts.getNumPartitions() <= 32 else found.treeReduce(added)


def added(x: Any, y: Any) -> Any:
    return [added(*both) for both in zip(x, y, strict=True)] if isinstance(x, list | tuple) else x + y


def _versions() -> str:
    return f"Linkwright {__version__} and Polars {version('polars')}"


class Cluster:
    """One job's use of a session."""

    def __init__(self, spark: Any) -> None:
        self.spark, self.context = spark, spark.sparkContext
        self._kept: list[Parts] = []
        stated = spark.conf.get(ROWS_PER_TASK, "500000")
        if not stated.isdecimal() or not int(stated):
            raise SpecError(f"{ROWS_PER_TASK} is {stated}. Give a whole number, such as 500000.")
        self.rows_per_task = int(stated)

    def check(self) -> None:
        """Values are known by their hashes, which another version of Polars may not give."""
        if (found := self.context.parallelize([0], 1).map(lambda _: _versions()).collect()[0]) != _versions():
            raise RunError(f"The executors have {found}, and the driver has {_versions()}. Install the same on both.")

    def buckets(self, rows: float) -> int:
        """Every core gets a task, unless the tasks would be too small to repay their start."""
        tasks = rows / self.rows_per_task
        return int(max(np.ceil(tasks), min(self.context.defaultParallelism, np.ceil(20 * tasks)), 1))

    def exchange(self, buckets: int, *messages: Parts) -> Parts:
        """A Bucket in each partition."""
        sent = self.context.union(list(messages)) if len(messages) > 1 else messages[0]
        return sent.partitionBy(buckets, int).mapPartitionsWithIndex(lambda number, found: [Bucket(number, found)])

    def kept(self, parts: Parts) -> Parts:
        """On the executors' disks. What a lost executor held is made again, so every step must be repeatable."""
        from pyspark import StorageLevel

        self._kept.append(parts.persist(StorageLevel.DISK_ONLY))
        return parts

    def release(self, but: Parts = None) -> None:
        for parts in self._kept:
            if parts is not but:
                parts.unpersist()
