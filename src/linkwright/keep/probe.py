"""One record from outside a run, in the run's codes. Only a value that the run has never seen is cleaned."""

from bisect import bisect_left
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from msgspec import structs

from linkwright.compare.repeats import without_repeats
from linkwright.errors import InputError
from linkwright.records.ids import header_key
from linkwright.records.table import Table
from linkwright.run.linkage import Linkage
from linkwright.spec.check import suggestion
from linkwright.spec.types import Field
from linkwright.spec.values import DATES, Values, field_values

Value = int | pl.Series  # a code, which is -1 for a gap, or else a cleaned value that the run does not hold


class Reader:
    """For records that are written like table t."""

    def __init__(self, linkage: Linkage, t: int) -> None:
        self.records, self.table, file = linkage.kept.records, linkage.kept.table(t), linkage.spec.files[t]
        self.fields = [structs.replace(field, read=field.read[t : t + 1]) for field in linkage.spec.fields]
        others = (*file.content, *file.never_read, *([file.id] if file.id else ()))
        self.headers = {header_key(name): name for name in (*others, *self.table.headers)}
        self.lengths: list[Any] = [
            values.str.len_bytes().max() if field.kind in DATES else None
            for field, values in zip(self.fields, self.records.values, strict=True)
        ]
        # For a field of one column: that column's texts, sorted, and the code of each.
        self.known: dict[int, tuple[pl.Series, np.ndarray]] = {}
        for f, field in enumerate(self.fields):
            if len(field.read[0].columns) == 1 and not field.without:
                column = self.table.column(field.read[0].columns[0])
                codes, order = np.full(len(column.values) + 1, -1), column.values.arg_sort()
                codes[column.codes] = self.records.codes[t][:, f]
                self.known[f] = column.values.gather(order), codes[order.to_numpy()]

    def values(self, record: Mapping[str, Any]) -> list[Value]:
        texts = {}
        for name, value in record.items():
            if (header := self.headers.get(header_key(str(name)))) is None:
                known = self.table.headers
                raise InputError(f'{self.table.name} has no column "{name}". {suggestion(str(name), known)}')
            texts[header] = _text(value)
        return [self._value(f, texts) for f in range(len(self.fields))]

    def _value(self, f: int, texts: dict[str, str | None]) -> Value:
        field = self.fields[f]
        if field.read[0].sql is None and not any(map(texts.get, field.read[0].columns)):
            return -1
        if f in self.known and (at := _place(self.known[f][0], texts[field.read[0].columns[0]] or "")) >= 0:
            return int(self.known[f][1][at])
        parts = [
            field,
            *(structs.replace(each, without=()) for each in self.fields if each.name in (field.without or ())),
        ]
        found = [self._cleaned(each, texts) for each in parts]
        own = without_repeats(parts, found)[1][0] if field.without else found[0]
        if own.codes[0][0] < 0:
            return -1
        text = own.values[int(own.codes[0][0])][: self.lengths[f]]
        at = _place(self.records.values[f], text)
        return at if at >= 0 else pl.Series([text])

    def _cleaned(self, field: Field, texts: dict[str, str | None]) -> Values:
        names = field.read[0].columns or self.table.headers
        table = Table("the record", pl.DataFrame([pl.Series(name, [texts.get(name)], pl.String) for name in names]))
        return field_values(field, [table])


def _place(values: pl.Series, text: str) -> int:
    """In sorted values, or -1. A call into Polars costs more than this whole search."""
    at = bisect_left(values, text)
    return at if at < len(values) and values[at] == text else -1


def _text(value: Any) -> str | None:
    if value is None or str(value) in ("<NA>", "NaT") or value != value:
        return None
    return (str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)) or None
