"""The records as numbered rows of codes on the executors, and what is known of copies before any model.

A row's bucket is set by its content, so copies meet. Its number follows from its bucket and its id, and so is the
same when Spark makes a lost part again. The tables are numbered end to end.
"""

import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from linkwright.arrays import Floats, Ints
from linkwright.block.copies import equal_rows, identifying, telling
from linkwright.block.sample import content_hashes
from linkwright.compare.comparer import Comparer
from linkwright.compare.encode import Records, rows_of
from linkwright.errors import InputError
from linkwright.model.saved import Model
from linkwright.run.clusters import sources
from linkwright.run.dedupe import spared
from linkwright.run.repeats import COMMON, too_few
from linkwright.spark.cluster import Bucket, Cluster, Message, Parts, dealt, each, sending, total
from linkwright.spark.reading import Chunk
from linkwright.spark.values import Dictionaries, ids_of
from linkwright.spec.types import Spec

MOST_ROWS = 2**31 - 1
_made: dict[str, dict[Any, Any]] = {}  # in an executor's Python process, for its latest job


class Shared:
    """The dictionaries, as a task sees them. What is made from them is made once in each process."""

    def __init__(self, cluster: Cluster, records: Records, lowest: Sequence[int] | None) -> None:
        self._sent, self._lowest = cluster.context.broadcast(replace(records, codes=())), lowest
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
        return self.once("comparer", lambda: Comparer.of(self.records, self._lowest))


@dataclass(frozen=True)
class Rows:
    """Each of the `parts` is a table in the order of its column `row`, with `id` and a column of codes for each
    field. For a deduplication, `tied` is a row that this one copies, or itself, and a `spare` copy is not compared.

    Table t has the rows from `starts[t]`, and `often` says whether people are often repeated in it.
    """

    parts: Parts
    starts: Ints
    records: Records
    shared: Shared
    often: tuple[bool, ...]


def codes_of(frame: pl.DataFrame) -> Ints:
    return rows_of([column.to_numpy() for column in frame.select(r"^c\d+$")], frame.height)


def numbered(cluster: Cluster, known: Dictionaries, chunks: Sequence[Parts], model: Model | None, within: bool) -> Rows:
    """`within` is for a deduplication."""
    records, spec = known.records, known.inputs.spec
    sizes, fields = [len(codes) for codes in records.codes], records.fields
    starts, widths = np.cumsum([0, *sizes]), [len(values) for values in records.values]
    if starts[-1] > MOST_ROWS:
        raise InputError(f"There are {starts[-1]:,} records, and the limit is {MOST_ROWS:,}. Link them in parts.")
    homes = _homes(cluster, known, chunks)
    buckets, lasting, every = homes.getNumPartitions(), identifying(fields, True), identifying(fields, False)

    def equal(home: tuple[int, list[pl.DataFrame]]) -> tuple[Ints, list[Any]]:
        """The bucket's sizes, and the rows that equal an earlier one: in each table, and then in all together."""
        heights, codes = np.zeros((buckets, len(sizes)), np.int64), [codes_of(frame) for frame in home[1]]
        heights[home[0]] = [len(own) for own in codes]
        searches = [(own, lasting) for own in codes] + [(np.concatenate(codes), every)] * within
        return heights, [_tally(own[equal_rows(own, used)[0]], widths) for own, used in searches]

    heights, equals = total(homes, equal)
    whole = [[counts[t] for counts in records.counts] for t in range(len(sizes))]
    whole += [[counts.sum(axis=0) for counts in records.counts]] * within
    left = cluster.context.broadcast(
        [
            ([x - y for x, y in zip(counts, less, strict=True)], size - found)
            for counts, (found, less), size in zip(whole, equals, [*sizes, starts[-1]], strict=False)
        ]
    )

    def copies(codes: Ints, used: Any, search: int) -> tuple[Ints, Ints]:
        rows, first = equal_rows(codes, used)
        sure = telling(fields, used, codes[rows], *left.value[search])
        return rows[sure], first[sure]

    def repeated(home: tuple[int, list[pl.DataFrame]]) -> list[Any]:
        """For each table: its further rows, the most of one person, and what they add to the counts."""
        found = []
        for t, codes in enumerate(map(codes_of, home[1])):
            rows, first = copies(codes, lasting, t)
            most, person = np.zeros(buckets, np.int64), np.arange(len(codes))
            most[home[0]], person[rows] = np.bincount(first).max(initial=0), first
            found.append((len(rows), most, _tally(codes, widths, 1 - 1 / np.bincount(person)[person])[1]))
        return found

    counts, often = [each.copy() for each in records.counts], [file.duplicates == "yes" for file in spec.files]
    for t, (further, most, extra) in enumerate(total(homes, repeated)):
        if spec.files[t].duplicates != "no" and not too_few(further, most.max(), sizes[t]):
            often[t] |= further > COMMON * sizes[t]
            for own, less in zip(counts, extra, strict=True):
                own[t] = (own[t] - less).round(6)
    firsts = starts[:-1] + np.cumsum(heights, axis=0) - heights

    def rows(home: tuple[int, list[pl.DataFrame]]) -> pl.DataFrame:
        frames = zip(home[1], firsts[home[0]], strict=True)
        frame = pl.concat(own.with_columns(row=np.arange(at, at + len(own), dtype=np.int32)) for own, at in frames)
        if not within:
            return frame
        return _tied(frame, *copies(codes_of(frame), every, len(sizes)), spec, heights[home[0]])

    records = replace(records, counts=tuple(counts))
    shared = Shared(cluster, records, model and [field.lowest for field in model.fields])
    return Rows(cluster.kept(each(homes, rows)), starts, records, shared, tuple(often))


def _homes(cluster: Cluster, known: Dictionaries, chunks: Sequence[Parts]) -> Parts:
    """Each bucket's number, and its rows of each table."""
    buckets, tables = cluster.buckets(sum(map(len, known.records.codes))), range(len(chunks))
    lookups, lasting = cluster.context.broadcast(known.lookups), identifying(known.records.fields, True)
    types = [np.min_scalar_type(-len(values) - 1) for values in known.records.values]

    def encoded(t: int, chunk: Chunk) -> Iterator[Message]:
        columns = {"id": ids_of(chunk)}
        for f, (headers, keys, codes) in enumerate(lookups.value[t]):
            own, which = np.unique(chunk.keys(headers), return_inverse=True)
            at = np.searchsorted(keys, own)
            if len(own) and (at[-1] == len(keys) or (keys[at] != own).any()):
                raise InputError("The records changed while they were being read. Save them, and link the saved copy.")
            columns[f"c{f}"] = pl.Series(codes[at].astype(types[f])[which])
        frame = pl.DataFrame(columns)
        return dealt(f"{t}", frame, content_hashes(codes_of(frame), lasting) >> np.uint64(32), buckets)

    def home(bucket: Bucket) -> tuple[int, list[pl.DataFrame]]:
        return bucket.number, [bucket.frame(f"{t}").sort("id") for t in tables]

    sent = [sending(chunks[t], lambda chunk, t=t: encoded(t, chunk)) for t in tables]  # type: ignore[misc]
    return cluster.kept(each(cluster.exchange(buckets, *sent), home))


def _tally(codes: Ints, widths: Sequence[int], weights: Floats | None = None) -> tuple[int, list[Floats]]:
    return len(codes), [np.bincount(codes[:, f] + 1, weights, width + 1)[1:] for f, width in enumerate(widths)]


def _tied(frame: pl.DataFrame, copy: Ints, first: Ints, spec: Spec, sizes: Any) -> pl.DataFrame:
    copy, first, spare = spared(copy, first, sources(spec, sizes))
    tied, flags = np.arange(len(frame)), np.zeros(len(frame), bool)
    tied[copy], flags[copy] = first, spare
    return frame.with_columns(tied=frame["row"].gather(tied), spare=flags)
