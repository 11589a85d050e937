"""The dictionaries. Each field's distinct values are counted on the executors and cleaned once, on the driver."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec import structs

from linkwright.arrays import Ints
from linkwright.compare.defaults import with_levels
from linkwright.compare.encode import Records, encode
from linkwright.errors import InputError
from linkwright.model.saved import Model
from linkwright.records.ids import find_column
from linkwright.records.table import Column, Table
from linkwright.run.inputs import Inputs
from linkwright.run.job import encoded
from linkwright.spark.cluster import Bucket, Cluster, Message, Parts, dealt, each, sending
from linkwright.spark.reading import Chunk, Source
from linkwright.spec.readings import settled
from linkwright.spec.rows import kept
from linkwright.spec.types import Field, File, Spec

_ID = ""  # a name that no column can have


class Lookup(NamedTuple):
    """A field's code for each of the sorted `keys` of a table's text in these `headers`."""

    headers: tuple[str, ...]
    keys: Ints
    codes: Ints


@dataclass(frozen=True)
class Dictionaries:
    """`records` has the values and counts of all the rows. Its codes have the right shape, and take no memory."""

    inputs: Inputs
    records: Records
    lookups: list[list[Lookup]]  # by table, then by field


def taking_part(source: Source, file: File) -> Parts:
    """The chunks, without the rows that the filter leaves out, and with a column of ids."""
    name, dialect, starts = source.sample.name, source.sample.dialect, source.starts
    if file.id is None and starts is None:
        raise InputError(f"{name} has no column of ids, and on Spark its rows have no order. Name one with --id.")

    def chosen(chunk: Chunk) -> Chunk:
        if file.id is None:
            numbers = pl.int_range(1, chunk.height + 1, eager=True) + (starts or {}).get(chunk.place, 0)
            ids = Column(np.arange(chunk.height, dtype=np.int32), numbers.cast(pl.String))
        else:
            ids = chunk.columns[file.id]
        flags = kept(Table(name, chunk.columns, dialect), file) if file.filter else None
        chunk = replace(chunk, columns=chunk.columns | {_ID: ids})
        return chunk if flags is None else chunk.take(np.flatnonzero(flags))

    return each(source.chunks, chosen)


def ids_of(chunk: Chunk) -> pl.Series:
    return chunk.text([_ID]).to_series().alias("id")


def dictionaries(
    cluster: Cluster, inputs: Inputs, given: Spec, chunks: Sequence[Parts], rows: int, model: Model | None
) -> Dictionaries:
    """`inputs` has the samples, which settle what needs whole rows: the fields that repeat others. Fillers can be
    rare, so those that the `given` spec leaves open are found again among all the values."""
    sampled, tables = encoded(inputs, model), inputs.tables
    named = {field.name: field for field in sampled.fields}
    groups = [[field.name, *(field.without or ())] for field in sampled.fields]
    headers = [
        [_headers([named[name] for name in group], table, t) for group in groups] for t, table in enumerate(tables)
    ]
    distinct = _distinct(cluster, chunks, headers, rows, tables)
    sizes = [int(frames[0]["count"].sum()) for frames in distinct]
    raw = [
        [Table(table.name, frame.drop("key", "count").rename(dict(zip(frame.columns[2:], names, strict=True))))
         for frame, names in zip(frames, own, strict=True)]
        for table, frames, own in zip(tables, distinct, headers, strict=True)
    ]  # fmt: skip
    notes = [note for note in inputs.plan.notes if " has filler, " not in note]
    stated = {field.name.casefold(): field for field in given.fields}
    levels = {field.name: field.levels for field in (model.fields if model else inputs.spec.fields)}
    for f, field in enumerate(sampled.fields):
        counted = [_counted(table, raw[t][f], distinct[t][f]["count"].to_numpy()) for t, table in enumerate(tables)]
        field = _reopened(field, stated.get(field.name.casefold()))
        named[field.name] = settled(field, counted, inputs.spec.files, None, notes)

    fields, values, counts, faults = [], [], [], list[str]()
    lookups: list[list[Lookup]] = [[] for _ in tables]
    for f, (name, *parts) in enumerate(groups):
        group = [named[name], *(structs.replace(named[part], without=()) for part in parts)]
        found = encode(group, [own[f] for own in raw])
        fields.append(structs.replace(named[name], levels=levels[name]))
        values.append(found.values[0])
        faults += map(_of_values, found.notes)
        for t, own in enumerate(lookups):
            codes = found.codes[t][:, 0].copy() if headers[t][f] else np.full(len(distinct[t][f]), -1, np.int32)
            own.append(Lookup(headers[t][f], distinct[t][f]["key"].to_numpy(), codes))
        weighed = [
            (own[f].codes + 1, frames[f]["count"].to_numpy()) for own, frames in zip(lookups, distinct, strict=True)
        ]
        counts.append(np.stack([np.bincount(*both, len(values[f]) + 1)[1:].astype(float) for both in weighed]))
    means = [[each[t] @ np.arange(each.shape[1]) / max(size, 1) for each in counts] for t, size in enumerate(sizes)]
    shapes = [np.broadcast_to(np.array(row, np.int32), (n, len(fields))) for row, n in zip(means, sizes, strict=True)]
    records = Records(
        tuple(fields), tuple(values), tuple(shapes), tuple(counts), tuple(dict.fromkeys(faults)), sampled.repeats
    )
    inputs = replace(inputs, plan=replace(inputs.plan, notes=tuple(dict.fromkeys(notes))))
    return Dictionaries(inputs, replace(records, fields=with_levels(records)), lookups)


def _headers(fields: Sequence[Field], table: Table, t: int) -> tuple[str, ...]:
    readings = [field.read[t] for field in fields]
    names = [
        name for each in readings for name in (pl.sql_expr(each.sql).meta.root_names() if each.sql else each.columns)
    ]
    return tuple(dict.fromkeys(find_column(table, name) for name in names))


def _distinct(
    cluster: Cluster, chunks: Sequence[Parts], headers: list[list[tuple[str, ...]]], rows: int, tables: Sequence[Table]
) -> list[list[pl.DataFrame]]:
    """For each table and field: the key, count and text of each combination that occurs. The ids are checked on the
    way, and stay on the executors."""
    buckets, names = cluster.buckets(rows / 2), [table.name for table in tables]

    def counted(t: int, chunk: Chunk) -> Iterator[Message]:
        yield from dealt(f"{t}", ids_of(chunk).to_frame(), chunk.keys([_ID]), buckets)
        for f, own in enumerate(headers[t]):
            frame = pl.DataFrame({"key": chunk.keys(own)}).with_row_index("row")
            frame = frame.group_by("key").agg(pl.len().cast(pl.Int64).alias("count"), pl.first("row"))
            text = chunk.take(frame["row"].to_numpy()).text(own)
            frame = frame.drop("row").with_columns(column.alias(f"{at}") for at, column in enumerate(text))
            yield from dealt(f"{t} {f}", frame, frame["key"].to_numpy(), buckets)

    def added(bucket: Bucket) -> list[list[pl.DataFrame]] | InputError:
        for t, name in enumerate(names):
            ids = bucket.frame(f"{t}")["id"]
            if (ids.str.strip_chars() == "").fill_null(True).any():
                return InputError(f"{name}: an id is blank. Ids must be present; choose another column with --id.")
            if ids.n_unique() < len(ids):
                found = f'id "{ids.filter(ids.is_duplicated()).min()!s}" is on several rows'
                return InputError(f"{name}: {found}. Ids must be unique; choose another column with --id.")
        sums = pl.sum("count"), pl.exclude("count").first()
        return [
            [bucket.frame(f"{t} {f}").group_by("key").agg(sums) for f in range(len(own))]
            for t, own in enumerate(headers)
        ]

    sent = [sending(own, lambda chunk, t=t: counted(t, chunk)) for t, own in enumerate(chunks)]  # type: ignore[misc]
    found = each(cluster.exchange(buckets, *sent), added).collect()
    for fault in found:
        if isinstance(fault, InputError):
            raise fault
    return [[pl.concat(frames).sort("key") for frames in zip(*own, strict=True)] for own in zip(*found, strict=True)]


@dataclass(frozen=True)
class _Counted(Column):
    """The codes of a sample's rows, with the values and counts of all the rows."""

    totals: Ints  # the rows with no value, then with each

    @property
    def rows(self) -> int:
        return int(self.totals.sum())

    def counts(self) -> Ints:
        return self.totals[1:]


def _counted(sample: Table, distinct: Table, counts: Ints) -> Table:
    table = sample.select(sample.headers)
    for header in distinct.headers:
        whole, some = distinct.column(header), sample.column(header)
        places = some.values.replace_strict(
            whole.values, np.arange(len(whole.values)), default=-1, return_dtype=pl.Int32
        )
        totals = np.bincount(whole.codes + 1, counts, len(whole.values) + 1).astype(np.int64)
        table.parts[header] = _Counted(np.append(places, np.int32(-1))[some.codes], whole.values, totals)
    return table


def _reopened(field: Field, given: Field | None) -> Field:
    stated = given.read * len(field.read) if given and given.read else (None,) * len(field.read)
    read = [
        structs.replace(own, fillers=first and first.fillers) for own, first in zip(field.read, stated, strict=False)
    ]
    return structs.replace(field, read=tuple(read))


def _of_values(note: str) -> str:
    """The cleaners saw each value once, so what they took for rows were values."""
    return re.sub(r'(?<=[( ])row \d+ (?=")', "", re.sub(r"( has [\d,]+) row", r"\1 distinct value", note, count=1))
