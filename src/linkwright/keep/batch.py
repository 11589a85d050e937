"""What an update brings: rows to add or to put in place of others, and ids to withdraw."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from msgspec import structs

from linkwright.arrays import Flags, Ints
from linkwright.errors import InputError, SpecError
from linkwright.records import dates
from linkwright.records.ids import find_column, header_key, ids, rows_of
from linkwright.records.read import read
from linkwright.records.table import Dialect, Table
from linkwright.run.linkage import Linkage
from linkwright.spec.check import suggestion
from linkwright.spec.fillers import fillers
from linkwright.spec.rows import kept as passing
from linkwright.spec.types import DateOrder, Field, Spec
from linkwright.spec.values import DATES, NUMBERS, field_values, settled_order, written_kind

_ENOUGH = 200  # rows, before a batch is trusted to show fillers or a date order of its own


@dataclass(frozen=True)
class Batch:
    """The rows of one table that are new or differ, under the run's headers. `replaces` is the old row that each takes
    the place of, or -1. Old rows in `lapsed` were sent again and now fail the filter. `tally` counts the rows read.
    `in_place` has the same rows as `table`, among blank ones, so that messages number them as the batch does."""

    table: Table
    ids: pl.Series
    replaces: Ints
    lapsed: Ints
    tally: dict[str, int]
    in_place: Table


def by_file(linkage: Linkage, given: Any, what: str) -> dict[int, Any]:
    """`given` is for the first file, unless it maps files to theirs: by name, by number from 1, or as "a" and "b"."""
    if not isinstance(given, Mapping):
        return {} if given is None else {0: given}
    names, found = linkage.kept.names, {}
    known = {Path(name).name: t for t, name in enumerate(names)} | {name: t for t, name in enumerate(names)}
    known |= {str(t + 1): t for t in range(len(names))} | dict(zip("ab", range(len(names)), strict=False))
    for name, source in given.items():
        if str(name) not in known:
            raise SpecError(f'{what} names "{name}", which is no file of the run. {suggestion(str(name), known)}')
        if known[str(name)] in found:
            raise SpecError(f"{what} names {names[known[str(name)]]} twice. Give one table for each file.")
        found[known[str(name)]] = source
    return found


def read_batch(linkage: Linkage, t: int, source: Any, encoding: str | None) -> Table:
    """The layout is inferred again, but for what cannot be: an encoding, and a lack of headers."""
    file = linkage.spec.files[t]
    dialect = Dialect(encoding or file.dialect.encoding, header_row=0 if file.dialect.header_row == 0 else None)
    name = None if isinstance(source, str | PathLike) else f"the new rows of {linkage.kept.names[t]}"
    return read(source, dialect, name=name, skip=file.never_read)


def read_ids(linkage: Linkage, t: int, source: Any) -> pl.Series:
    """A list of ids, or a table that has the run's id column, or "id"."""
    if isinstance(source, pl.Series) or (
        isinstance(source, Sequence | set | np.ndarray) and not isinstance(source, str)
    ):
        return pl.Series("id", [str(each) for each in source], pl.String).unique()
    table = read(source, name=None if isinstance(source, str | PathLike) else "the ids to withdraw")
    headers = {header_key(name): name for name in table.headers}
    column = linkage.spec.files[t].id or "id"
    if (header := headers.get(header_key(column)) or headers.get("id")) is None:
        raise InputError(f'{table.name} has no column "{column}". Put the ids to withdraw under that header.')
    return table.text(header).drop_nulls().unique().alias("id")


def batch_of(linkage: Linkage, t: int, table: Table | None, leaving: pl.Series, warnings: list[str]) -> Batch:
    """Rows whose ids are `leaving` never enter."""
    kept, file, none = linkage.kept, linkage.spec.files[t], np.empty(0, np.int64)
    old = kept.whole(t)
    if table is None:
        empty = Table(kept.names[t], old.rows(none))
        return Batch(empty, leaving.clear(), none, none, {}, empty)
    headers = {name: find_column(table, name) for name in old.parts}
    own = ids(table, file.id) if file.id else _numbered(linkage, t, table.height)
    if extra := [h for h in table.headers if h not in headers.values() and header_key(h) != header_key(file.id or "")]:
        listed = ", ".join(f'"{name}"' for name in extra)
        warnings.append(f"{table.name} has columns that the run lacks, which were left out: {listed}.")
    frame = pl.DataFrame([table.text(header).alias(name) for name, header in headers.items()])
    gone = own.is_in(leaving.implode()).to_numpy()
    flags = passing(table, file)
    failing = ~gone & (False if flags is None else ~flags)
    linked = own.is_in(linkage.earlier[:, t].implode()).to_numpy() if linkage.earlier is not None else gone
    rows = rows_of(kept.ids(t), own)
    taking = ~gone & ~failing & ~(linked & (rows < 0))
    frame = _in_one_order(linkage, t, Table(table.name, frame), warnings)
    again = np.flatnonzero(taking & (rows >= 0))
    same = np.ones(len(again), bool)
    for before, now in zip(old.rows(rows[again]), frame[again], strict=True):
        same &= before.eq_missing(now).to_numpy()
    taking[again[same]] = False
    tally = {"added": taking & (rows < 0), "corrected": taking & (rows >= 0), "unchanged": same}
    tally |= {"filtered_out": failing, "withheld": gone}
    counts = {name: int(np.count_nonzero(each)) for name, each in tally.items()}
    found = Table(table.name, frame.filter(taking))
    in_place = found if taking.all() else Table(table.name, frame.select(pl.when(pl.Series(taking)).then(pl.all())))
    return Batch(found, own.filter(taking), rows[taking], rows[failing & (rows >= 0)], counts, in_place)


def _numbered(linkage: Linkage, t: int, rows: int) -> pl.Series:
    """A file with no ids has its row numbers go on from all the rows that it has ever had."""
    assert linkage.trail is not None
    inputs = [each for entry in linkage.trail.entries for each in entry.get("inputs", ())]
    first = 1 + sum(each["rows"] for each in inputs if each.get("file") == t)
    return pl.int_range(first, first + rows, eager=True).cast(pl.String).alias("id")


def _in_one_order(linkage: Linkage, t: int, table: Table, warnings: list[str]) -> pl.DataFrame:
    """Dates in another order than the run's are rewritten year first, so that one spec reads the whole column."""
    frame = table.frame
    for field in linkage.spec.fields:
        reading = field.read[t]
        if written_kind(field) not in DATES or len(reading.columns) != 1 or not frame.height:
            continue
        header, usual = reading.columns[0], reading.date_order
        order: DateOrder | None = usual
        if usual == "ymd" or frame.height >= _ENOUGH:
            try:
                order = settled_order(table, header, reading.fillers or (), None if usual == "ymd" else usual)
            except SpecError as error:
                raise SpecError(f"{str(error).partition(' Say which')[0]} Write them year first.") from None
        if order not in (usual, "ymd") and order:
            text = table.frame[header]
            found = dates.dates(text, order)
            frame = frame.with_columns(dates.with_century(found, found.clear()).fill_null(text).alias(header))
            warnings.append(
                f'{table.name}: "{header}" has its dates in the order {order}, unlike the run. It was read so.'
            )
    return frame


def with_fillers(spec: Spec, batches: Sequence[Batch], warnings: list[str]) -> Spec:
    """The spec with the fillers that large batches bring. Values that cannot be read are reported."""

    def settled(field: Field) -> Field:
        read = list(field.read)
        for t, (reading, batch) in enumerate(zip(field.read, batches, strict=True)):
            if reading.columns and batch.table.height >= _ENOUGH:
                known = reading.fillers or ()
                if more := [
                    each for each in fillers(batch.table, reading.columns, written_kind(field)) if each not in known
                ]:
                    read[t] = structs.replace(reading, fillers=(*known, *more))
                    listed = ", ".join(f'"{each}"' for each in more)
                    warnings.append(f'{batch.table.name}: "{field.name}" has new filler, taken as missing: {listed}.')
        field = structs.replace(field, read=tuple(read))
        if written_kind(field) in (*DATES, *NUMBERS, "phone"):
            warnings.extend(field_values(field, [batch.in_place for batch in batches]).notes)
        return field

    return structs.replace(spec, fields=tuple(map(settled, spec.fields)))


def picked(size: int, batch: Batch, removed: Flags) -> Ints:
    """For `spliced`: a corrected row keeps its place, and added rows come last."""
    pick, new = np.arange(size), size + np.arange(len(batch.ids))
    pick[batch.replaces[batch.replaces >= 0]] = new[batch.replaces >= 0]
    return np.concatenate([pick[~removed] if removed.any() else pick, new[batch.replaces < 0]])
