"""Settle how each file writes a field: its exact headers, fillers and date order."""

from collections.abc import Sequence

from msgspec.structs import replace

from linkwright.errors import SpecError
from linkwright.records.table import Table
from linkwright.spec.fillers import fillers
from linkwright.spec.rows import located
from linkwright.spec.types import DateOrder, Field, File, Reading
from linkwright.spec.values import DATES, readings, settled_order, written_kind

_ORDERS = {"dmy": "day first", "mdy": "month first"}


def settled(
    field: Field, tables: Sequence[Table], files: Sequence[File], date_order: DateOrder | None, notes: list[str]
) -> Field:
    """The field with nothing left open in `read`. What was inferred is added to `notes`."""
    read = []
    for table, file, reading in zip(tables, files, readings(field, tables), strict=True):
        source, headers = located(table, reading)
        if reading.sql is None:
            if file.id in headers:
                raise SpecError(
                    f'{table.name}: "{file.id}" is the id, so it cannot also be evidence in field "{field.name}". '
                    "Remove the field, or choose another id."
                )
            reading = replace(reading, columns=headers)
        if headers:
            reading = _settled(field, source, headers, reading, date_order, notes)
        read.append(reading)
    shown = [(describe(reading), table.name) for reading, table in zip(read, tables, strict=True) if describe(reading)]
    if len({text.casefold() for text, _ in shown}) > 1:
        notes.append(f"Paired as {field.name}: {' with '.join(f'{text} in {name}' for text, name in shown)}.")
    elif any(len(reading.columns) > 1 or reading.part for reading in read):
        notes.append(f"Read as {field.name}: {shown[0][0]}.")
    return replace(field, read=tuple(read))


def describe(reading: Reading) -> str:
    text = reading.sql or " + ".join(f'"{name}"' for name in reading.columns)
    return f"the {reading.part.replace('_', ' ')} in {text}" if reading.part else text


def _settled(
    field: Field, table: Table, headers: Sequence[str], reading: Reading, default: DateOrder | None, notes: list[str]
) -> Reading:
    where = f"{table.name}: {describe(replace(reading, part=None))}"
    if reading.fillers is None:
        reading = replace(reading, fillers=fillers(table, headers, written_kind(field)))
    if reading.fillers:
        shown = [_counted(table, headers, filler) for filler in reading.fillers]
        notes.append(f"{where} has filler, taken as missing: {', '.join(shown)}.")
    if written_kind(field) in DATES and len(headers) == 1:
        order = reading.date_order or settled_order(table, headers[0], reading.fillers or (), default)
        reading = replace(reading, date_order=order)
        if order in _ORDERS:
            notes.append(f"{where} is read {_ORDERS[order]}.")
    return reading


def _counted(table: Table, headers: Sequence[str], filler: str) -> str:
    rows = 0
    for column in map(table.column, headers):
        rows += int(column.counts()[(column.values == filler).to_numpy()].sum())
    return f'"{filler}" ({rows:,} {"row" if rows == 1 else "rows"})' if rows else f'"{filler}"'
