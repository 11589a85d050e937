"""Files and DataFrames as chunks on the executors. Spark only fetches them: the local readers parse each chunk."""

import io
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from linkwright.arrays import Ints
from linkwright.compare.cells import mixed
from linkwright.errors import InputError, LinkwrightError
from linkwright.records.assemble import wanted
from linkwright.records.headers import header_names
from linkwright.records.read import read
from linkwright.records.table import Column, Dialect, Table
from linkwright.spark.cluster import Cluster, Parts, each
from linkwright.spark.session import is_spark_frame
from linkwright.work import working

SAMPLE = 100_000  # rows of each table that the spec is inferred from
_CHUNK_BYTES = 1 << 25
_TEXT = re.compile(r"\.(?:csv|tsv|txt|psv)(?:\.gz)?$", re.I)


@dataclass(frozen=True)
class Chunk:
    """Some rows of a table. Chunks are in the order of their `place`."""

    place: tuple[int, int]
    height: int
    columns: dict[str, Column]

    @classmethod
    def of(cls, place: tuple[int, int], table: Table, headers: Sequence[str]) -> "Chunk":
        empty = Column(np.full(table.height, -1, np.int32), pl.Series([], dtype=pl.String))
        return cls(place, table.height, {h: table.column(h) if h in table.parts else empty for h in headers})

    def take(self, rows: Ints) -> "Chunk":
        return Chunk(self.place, len(rows), {h: Column(c.codes[rows], c.values) for h, c in self.columns.items()})

    def text(self, headers: Iterable[str]) -> pl.DataFrame:
        columns = {header: self.columns[header] for header in headers}
        return pl.DataFrame({h: c.values.extend_constant(None, 1).gather(c.codes) for h, c in columns.items()})

    def keys(self, headers: Iterable[str]) -> Ints:
        """A hash of each row's text in these columns."""
        keys = np.zeros(self.height, np.uint64)
        for column in map(self.columns.__getitem__, headers):
            keys = mixed(keys ^ np.append(column.values.hash().to_numpy(), np.uint64(1))[column.codes])
        return keys


@dataclass(frozen=True)
class Source:
    """`starts` has the number of each chunk's first row, if the rows have an order."""

    chunks: Parts
    rows: int
    sample: Table
    starts: dict[tuple[int, int], int] | None


def is_uri(path: Any) -> bool:
    return isinstance(path, str) and bool(re.match(r"[A-Za-z][\w+.-]+://", path))


def opened(cluster: Cluster, source: Any, dialect: Dialect, name: str | None, skip: Collection[str]) -> Source:
    """What Spark cannot split, such as a workbook or a pandas frame, is read by the driver."""
    frame, uri, reader = source if is_spark_frame(source) else None, _uri(source), cluster.spark.read
    name = name or (source.name if isinstance(source, Table) else os.fspath(source))
    if uri and _TEXT.search(uri) and (dialect.encoding or "utf-8").lower() in ("utf-8", "utf8", "utf-8-sig"):
        head, chunks = _delimited(reader.text(uri), dialect, name, skip)
    elif uri and not _TEXT.search(uri) and (is_uri(source) or uri.endswith(".parquet") or Path(source).is_dir()):
        head, chunks = _typed(frame := reader.option("mergeSchema", True).parquet(uri), name, skip)
    elif frame is not None:
        head, chunks = _typed(frame, name, skip)
    else:
        head = read(source, dialect, name=name, skip=skip)
        parts = np.array_split(np.arange(head.height), cluster.buckets(head.height))
        made = [Chunk.of((at, 0), head.take(rows), head.headers) for at, rows in enumerate(parts)]
        chunks = cluster.context.parallelize(made, len(made))
    chunks = cluster.kept(chunks)
    found = chunks.map(lambda chunk: (chunk.place, chunk.height) if isinstance(chunk, Chunk) else chunk).collect()
    for fault in found:
        if isinstance(fault, LinkwrightError):
            raise fault
    ends = np.cumsum([0, *(height for _, height in found)]).tolist()
    share, headers = SAMPLE / max(ends[-1], 1), head.headers
    if not found:
        chunks = cluster.context.parallelize([Chunk.of((0, 0), head, headers)], 1)
    sample = pl.concat(each(chunks, lambda chunk: _drawn(chunk, share)).collect(), rechunk=True)
    starts = None if frame is not None else {place: start for (place, _), start in zip(found, ends, strict=False)}
    return Source(chunks, ends[-1], Table(name, sample, head.dialect), starts)


def _uri(source: Any) -> str | None:
    """Spark reads patterns in a path, and takes a name that starts with _ or . for a hidden one."""
    if is_uri(source) or not isinstance(source, str | os.PathLike):
        return source if is_uri(source) else None
    path = Path(source).expanduser().absolute()
    if path.name.startswith(("_", ".")) or ":" in path.name or not (path.is_file() or path.is_dir()):
        return None
    return "file://" + re.sub(r"[*?\[\]{}\\]", r"\\\g<0>", path.as_posix())


def _drawn(chunk: Chunk, share: float) -> pl.DataFrame:
    rows = np.flatnonzero(chunk.keys(chunk.columns) <= share * 2.0**64)
    return chunk.take(rows[: int(4 * share * chunk.height) + 100]).text(chunk.columns)


def _delimited(text: Any, dialect: Dialect, name: str, skip: Collection[str]) -> tuple[Table, Parts]:
    """The first lines as a table, and the chunks. Each chunk is parsed under a copy of the file's header."""
    lines = text.selectExpr("cast(value as binary) as line")
    first = [bytes(row.line) + b"\n" for row in lines.limit(1000 + (dialect.header_row or 0)).collect()]
    ends = np.flatnonzero(np.cumsum([line.count(b'"') for line in first]) % 2 == 0) + 1
    head = read(io.BytesIO(b"".join(first[: ends[-1]] if len(ends) > 200 else first)), dialect, name=name, skip=skip)
    settled, headers = head.dialect, head.headers
    above = b"".join(first[: ends[settled.header_row - 1]]) if settled.header_row else b""

    def parsed(place: tuple[int, int], data: bytes) -> Chunk:
        try:
            table = read(io.BytesIO(data if place == (0, 0) else above + data), settled, name=name, skip=skip)
        except InputError as error:
            later = "" if place == (0, 0) else " Lines are counted from the start of one of Spark's parts of the file."
            split = " If cells hold line breaks, Spark may have cut one: use Parquet." if "quoted" in str(error) else ""
            raise InputError(f"{error}{later}{split}") from None
        return Chunk.of(place, table, headers)

    return head, _chunks(lines.mapInArrow(_joined_lines, "part binary"), parsed)


def _typed(frame: Any, name: str, skip: Collection[str]) -> tuple[Table, Parts]:
    from pyspark.sql.pandas.types import to_arrow_schema

    kept = wanted(name, header_names(frame.columns), skip)
    frame = frame.toDF(*(f"c{at}" for at in range(len(frame.columns)))).select(*(f"c{at}" for at in kept))
    zone, names = frame.sparkSession.conf.get("spark.sql.session.timeZone"), list(kept.values())

    def table(found: pl.DataFrame) -> Table:
        found = found.with_columns(pl.selectors.datetime(time_zone="*").dt.convert_time_zone(zone))
        return read(found.rename(dict(zip(found.columns, names, strict=True))), name=name, skip=skip)

    head = table(pl.DataFrame(to_arrow_schema(frame.schema).empty_table()))
    headers, parts = head.headers, frame.mapInArrow(_streams, "part binary")
    return head, _chunks(parts, lambda place, data: Chunk.of(place, table(pl.read_ipc_stream(data)), headers))


def _chunks(parts: Any, parsed: Any) -> Parts:
    """A fault is passed on as a value. If it were raised, Spark would try again, and write its text in the logs."""

    def chunks(partition: int, rows: Iterable[Any]) -> Iterator[Chunk | LinkwrightError]:
        for at, row in enumerate(rows):
            try:
                with working(threads=1):
                    chunk = parsed((partition, at), bytes(row.part))
                yield chunk
            except LinkwrightError as error:
                yield error

    return parts.rdd.mapPartitionsWithIndex(chunks)


def _joined_lines(batches: Iterable[Any]) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.compute as pc

    held, quotes = bytearray(), 0
    for batch in batches:
        lines = pa.ListArray.from_arrays([0, batch.num_rows], batch[0].cast(pa.binary()))
        data = pc.binary_join(lines, b"\n")[0].as_py() + b"\n"
        held += data
        quotes += data.count(b'"')
        if len(held) > _CHUNK_BYTES and quotes % 2 == 0:
            yield pa.record_batch({"part": [bytes(held)]})
            held.clear()
    if held:
        yield pa.record_batch({"part": [bytes(held)]})


def _streams(batches: Iterable[Any]) -> Iterator[Any]:
    import pyarrow as pa

    def stream(held: list[Any]) -> Any:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, held[0].schema) as writer:
            writer.write_table(pa.Table.from_batches(held))
        return pa.record_batch({"part": [sink.getvalue().to_pybytes()]})

    held = []
    for batch in batches:
        held.append(batch)
        if sum(each.nbytes for each in held) > _CHUNK_BYTES:
            yield stream(held)
            held = []
    if held:
        yield stream(held)
