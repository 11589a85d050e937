"""From chunks of text to numbered rows of codes, and what is known of copies before any model.

A row's bucket is set by its content, so copies meet. Its number follows from its bucket and its id, and so is the
same when Spark makes a lost part again. The tables are numbered end to end.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from linkwright.arrays import Flags, Floats, Ints
from linkwright.block.copies import equal_rows, identifying, telling
from linkwright.block.crowds import centres_of, in_crowds, members_of, with_crowds
from linkwright.block.sample import POOL, content_hashes, own_hashes
from linkwright.compare.encode import Records
from linkwright.errors import InputError
from linkwright.model.saved import Model
from linkwright.run.clusters import sources
from linkwright.run.dedupe import spared
from linkwright.run.repeats import COMMON, too_few
from linkwright.spark.cluster import Bucket, Cluster, Message, Parts, added, dealt, each, sending, total
from linkwright.spark.reading import Chunk
from linkwright.spark.rows import Draw, Rows, Shared, Span, among, codes_of, drawn
from linkwright.spark.values import Dictionaries, ids_of
from linkwright.spec.types import Field, Spec

MOST_ROWS = 2**31 - 1


@dataclass(frozen=True)
class _Search:
    """For copies among a `span` of rows, on the `used` fields. `others` of its rows equal no earlier one, and `left`
    counts their values. `crowds` has each `row` that is in one, and its `first`."""

    span: Span
    used: Flags
    left: list[Floats]
    others: int
    crowds: pl.DataFrame

    def copies(self, part: pl.DataFrame, fields: Sequence[Field]) -> tuple[pl.DataFrame, Ints, Ints]:
        """The part's rows that are in the span and in no crowd, and those of them that copy an earlier one."""
        part = among(part, self.span).join(self.crowds, on="row", how="anti", maintain_order="left")
        rows, first = equal_rows(codes := codes_of(part), self.used)
        sure = telling(fields, self.used, codes[rows], self.left, self.others)
        return part, rows[sure], first[sure]


def numbered(cluster: Cluster, known: Dictionaries, chunks: Sequence[Parts], model: Model | None, within: bool) -> Rows:
    """`within` is for a deduplication, which also looks for exact copies among all the tables together."""
    records, spec = known.records, known.inputs.spec
    sizes, fields = [len(codes) for codes in records.codes], records.fields
    starts, widths = np.cumsum([0, *sizes]), [len(values) for values in records.values]
    if starts[-1] > MOST_ROWS:
        raise InputError(f"There are {starts[-1]:,} records, and the limit is {MOST_ROWS:,}. Link them in parts.")
    homes, used = _homes(cluster, known, chunks), [identifying(fields, True)] * len(sizes)
    spans = [*pairwise(starts.tolist()), *[(0, sum(sizes))] * within]
    used += [identifying(fields, False)] * within
    whole = [[own[t] for own in records.counts] for t in range(len(sizes))]
    whole += [[own.sum(axis=0) for own in records.counts]] * within

    def equal(home: tuple[int, list[pl.DataFrame]]) -> tuple[Counter, list[Any]]:
        codes = [codes_of(frame) for frame in home[1]]
        heights = Counter({(home[0], t): len(own) for t, own in enumerate(codes)})
        each_search = zip([*codes, np.concatenate(codes)], used, strict=False)
        return heights, [_tally(own[equal_rows(own, on)[0]], widths) for own, on in each_search]

    found, equals = total(homes, equal)
    heights = np.array([[found[bucket, t] for t in range(len(sizes))] for bucket in range(homes.getNumPartitions())])
    firsts = starts[:-1] + np.cumsum(heights, axis=0) - heights

    def with_numbers(home: tuple[int, list[pl.DataFrame]]) -> pl.DataFrame:
        frames = zip(home[1], firsts[home[0]], strict=True)
        return pl.concat(own.with_columns(row=np.arange(at, at + len(own), dtype=np.int32)) for own, at in frames)

    parts = each(homes, with_numbers)
    crowds = _crowds(cluster, parts, records, spans)
    searches = cluster.context.broadcast(
        [
            _Search(span, on, [x - y for x, y in zip(counts, less, strict=True)], span[1] - span[0] - rows, crowd)
            for span, on, counts, (rows, less), crowd in zip(spans, used, whole, equals, crowds, strict=True)
        ]
    )

    def repeated(part: pl.DataFrame) -> list[Any]:
        own: list[_Search] = searches.value[: len(sizes)]
        return [_repeated(*search.copies(part, fields), widths) for search in own]

    counts, often = [own.copy() for own in records.counts], [file.duplicates == "yes" for file in spec.files]
    crowded = set()
    for t, copied in enumerate(total(parts, repeated)):
        further, people, extra = added(copied, _repeated(*_in_crowds(crowds[t]), widths))
        if spec.files[t].duplicates != "no" and not too_few(further, max(people, default=0), sizes[t]):
            often[t] |= further > COMMON * sizes[t]
            if in_crowds(np.zeros(max(people, default=0), int), sizes[t]).any():
                crowded.add(t)
            for own, less in zip(counts, extra, strict=True):
                own[t] = (own[t] - less).round(6)

    def tied(part: pl.DataFrame) -> pl.DataFrame:
        search: _Search = searches.value[-1]
        ties = (
            _ties(*search.copies(part, fields), spec, starts),
            _ties(*_in_crowds(search.crowds), spec, starts),
        )
        return part.join(pl.concat(ties), on="row", maintain_order="left").with_columns(unfitted="spare")

    def without_crowds(part: pl.DataFrame) -> pl.DataFrame:
        rows = []
        for t, search in ((t, searches.value[t]) for t in crowded):
            for frame, copy, first in (search.copies(part, fields), _in_crowds(search.crowds)):
                rows.append(frame["row"].gather(copy[in_crowds(first, sizes[t])]))
        return part.with_columns(unfitted=pl.col("row").is_in(pl.concat(rows).implode()))

    records = replace(records, counts=tuple(counts))
    shared = Shared(cluster, records, model.lowest if model else None)
    parts = cluster.kept(each(parts, tied if within else without_crowds)) if within or crowded else parts
    fitted = [stop - start for start, stop in spans]
    if within or crowded:
        fitted = total(parts, lambda part: [len(among(part, span)) for span in spans])
    return Rows(parts, starts, fitted[-1:] if within else fitted, records, shared, tuple(often))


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


def _crowds(cluster: Cluster, parts: Parts, records: Records, spans: Sequence[Span]) -> list[pl.DataFrame]:
    """For each span, the rows in crowds, each crowd's first row first. A crowd is large enough to show in a sample."""
    draws = {span: Draw(span, span[1] - span[0], POOL, own_hashes) for span in spans}
    found, none = {}, np.empty(0, np.int64)
    for (span, draw), pool in zip(draws.items(), drawn(parts, list(draws.values())), strict=True):
        near = pool.clear().drop("hash")
        if centres := list(centres_of(records, codes_of(pool), len(pool) / max(draw.size, 1))):
            members = partial(_members, span, centres, cluster.context.broadcast(replace(records, codes=())))
            near = pl.concat(each(parts, members).collect()).sort("row")
        rows, first = with_crowds(records, codes_of(near), none, none, centres)
        heads = np.unique(first)
        found[span] = near[np.append(heads, rows)].with_columns(first=near["row"].gather(np.append(heads, first)))
    return [found[span] for span in spans]


def _members(span: Span, centres: Sequence[Ints], records: Any, part: pl.DataFrame) -> pl.DataFrame:
    part = among(part, span).drop("id")
    codes, taken = codes_of(part), np.zeros(len(part), bool)
    return part[np.unique(np.concatenate([members_of(records.value, codes, centre, taken) for centre in centres]))]


def _in_crowds(crowds: pl.DataFrame) -> tuple[pl.DataFrame, Ints, Ints]:
    """The crowds in the form that `_Search.copies` gives."""
    heads = crowds["first"].n_unique()
    return crowds, np.arange(heads, len(crowds)), np.searchsorted(crowds["row"][:heads], crowds["first"][heads:])


def _tally(codes: Ints, widths: Sequence[int], weights: Floats | None = None) -> tuple[int, list[Floats]]:
    return len(codes), [np.bincount(codes[:, f] + 1, weights, width + 1)[1:] for f, width in enumerate(widths)]


def _repeated(frame: pl.DataFrame, rows: Ints, first: Ints, widths: Sequence[int]) -> tuple[int, Counter, list[Floats]]:
    """The further rows, how many people have each number of them, and what they add to the values' counts."""
    person = np.arange(len(frame))
    person[rows] = first
    surplus = 1 - 1 / np.bincount(person)[person]
    some = np.flatnonzero(surplus)
    people = Counter(np.unique(first, return_counts=True)[1].tolist())
    return len(rows), people, _tally(codes_of(frame[some]), widths, surplus[some])[1]


def _ties(frame: pl.DataFrame, copy: Ints, first: Ints, spec: Spec, starts: Ints) -> pl.DataFrame:
    alone = sources(spec, [1] * (len(starts) - 1))
    table = np.searchsorted(starts, frame["row"], side="right") - 1
    copy, first, spare = spared(copy, first, None if alone is None else alone[table])
    tied, flags = np.arange(len(frame)), np.zeros(len(frame), bool)
    tied[copy], flags[copy] = first, spare
    return frame.select("row", tied=frame["row"].gather(tied), spare=flags)
