"""How a pass compares each field: its levels, or an interpolation, and its conventional frequency weights."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec import structs
from rapidfuzz import distance, process

from linkwright.arrays import Floats, Ints
from linkwright.block.keys import Rule, key_of
from linkwright.block.scan import Scope
from linkwright.compare.cells import MAX_LEVELS, PARTIAL
from linkwright.compare.comparer import Comparer, Comparison
from linkwright.compare.encode import Records, frequency_bins
from linkwright.compare.levels import test_of
from linkwright.compare.sketches import Sketches
from linkwright.errors import InputError, SpecError
from linkwright.model.interpolation import number_share, string_share
from linkwright.records.derive import derive
from linkwright.records.ids import find_column
from linkwright.records.read import read
from linkwright.run.linkage import Linkage
from linkwright.spec.check import suggestion
from linkwright.spec.procedure import Frequencies, Item
from linkwright.spec.types import Field
from linkwright.spec.values import DATES, canonical, standardised, written_kind
from linkwright.work import spread

_STRETCH = 1 << 14  # rows that stay in the processor's cache
_STRINGS: dict[str, Callable[..., float]] = {
    "jaro_winkler": distance.JaroWinkler.similarity,
    "jaro": distance.Jaro.similarity,
    "similar": distance.OSA.normalized_similarity,
}


class Column(NamedTuple):
    """One of a run's fields, or a key derived from one. `codes` maps the field's codes to its own, and ends with -1."""

    field: Field
    source: int
    codes: Ints | None
    sketches: Sketches
    counts: Floats
    bins: Ints
    lowest: int


class Fields:
    """A run's fields, from which each pass takes a few. What is derived from their values is made once."""

    def __init__(self, linkage: Linkage) -> None:
        self.linkage, self.records = linkage, linkage.kept.records
        self.names, self._columns = [field.name for field in self.records.fields], dict[str, Column]()

    def _owner(self, text: str, key: str) -> str:
        """The field that a name such as "surname:phonetic" is of."""
        if fitting := [name for name in self.names if text == name or text.startswith(f"{name}:")]:
            return max(fitting, key=len)
        raise SpecError(f'{key} names "{text}", which is no field. {suggestion(text.partition(":")[0], self.names)}')

    def column(self, text: str) -> Column:
        if text not in self._columns:
            f = self.names.index(name := self._owner(text, "compare"))
            field, values, counts, codes = self.records.fields[f], self.records.values[f], self.records.counts[f], None
            if key := text[len(name) + 1 :]:
                kind = "category" if field.kind in DATES else field.kind
                field, keys = structs.replace(field, name=text, kind=kind, derive=key, levels=()), derive(key, values)
                codes, values = (keys.rank("dense").cast(pl.Int32) - 1).fill_null(-1).to_numpy(), keys.drop_nulls()
                values = values.unique().sort()
                counts = np.stack([np.bincount(codes + 1, each, len(values) + 1)[1:] for each in counts])
                codes = np.append(codes, np.int32(-1))
            bins, lowest = frequency_bins(field, values, counts)
            self._columns[text] = Column(field, f, codes, Sketches(values), counts, bins, lowest)
        return self._columns[text]

    def chosen(self, items: Sequence[Item], blocking: Rule) -> tuple[Records, Comparer]:
        """The items' fields, and then those that only the block or a swap needs. The records have no rows."""
        levels: dict[str, tuple[str, ...]] = {}
        for item in items:
            usual = () if item.interpolate else self.column(item.field).field.levels or ()
            levels[item.field] = usual if item.levels is None else item.levels
        swaps = [text.partition(":") for own in levels.values() for text in own]
        for text in (*blocking, *(other for name, _, other in swaps if name in ("swapped", "crossed"))):
            levels.setdefault(self._owner(text, "blocking" if text in blocking else "a level"), ())
        columns, comparisons = [self.column(text) for text in levels], []
        for each, own in zip(columns, levels.values(), strict=True):
            if len(own) > MAX_LEVELS - PARTIAL:
                raise SpecError(f'"{each.field.name}" has more than {MAX_LEVELS - PARTIAL} levels. Keep the strongest.')
            tests = tuple(test_of(text, each.field.name, each.sketches) for text in own)
            field = structs.replace(each.field, levels=own)
            comparisons.append(Comparison(field, each.sketches, tests, each.bins, each.lowest))
        fields, values = tuple(each.field for each in comparisons), tuple(each.sketches.values for each in columns)
        return Records(fields, values, (), tuple(each.counts for each in columns)), Comparer(comparisons)

    def scope(self, records: Records, rows: Sequence[Ints]) -> Scope:
        """Some `rows` of each table, in the codes of the fields of `records`."""
        columns = [self.column(field.name) for field in records.fields]

        def side(t: int) -> Ints:
            found = np.empty((len(rows[t]), len(columns)), np.int32)
            for start in range(0, len(found), _STRETCH):
                own = self.records.codes[t].take(rows[t][start : start + _STRETCH], axis=0)
                for f, each in enumerate(columns):
                    codes = own[:, each.source]
                    found[start : start + _STRETCH, f] = codes if each.codes is None else each.codes[codes]
            return found

        first, second = spread(side, range(2))
        return Scope(first, second)


def screening(comparison: Comparison, interpolate: str) -> Comparison:
    """With one partial level, which holds every pair of values that may be inside the cut-off."""
    test = test_of(interpolate, comparison.field.name, comparison.sketches)
    return replace(comparison, tests=(replace(test, confirm=None),))


def agreement_share(sketches: Sketches, interpolate: str, x: Ints, y: Ints) -> Floats:
    """How far each pair of unequal values is from disagreement, 0, toward agreement, 1."""
    measure, _, cutoff = interpolate.partition(":")
    if measure in _STRINGS:
        first, second = sketches.text(np.minimum(x, y)), sketches.text(np.maximum(x, y))
        return string_share(process.cpdist(first, second, scorer=_STRINGS[measure], dtype=np.float64), float(cutoff))
    scale = (
        sketches.numbers if measure == "within" else sketches.days if measure == "days" else sketches.date_part(0, 4)
    )
    # Two dates of one year still differ, and so fall short of agreement.
    return number_share(np.maximum(np.abs(scale[x] - scale[y]), 0.5 * (measure == "years")), float(cutoff))


def frequencies(records: Records, comparer: Comparer, f: int, source: Frequencies | bool, blocking: Rule) -> Floats:
    """The share of people who have each value, among those that agree on the block's keys of the same field."""
    counts = records.counts[f].sum(axis=0)
    shares = np.maximum(counts, 1e-9) / max(counts.sum(), 1)
    if isinstance(source, Frequencies):
        shares = _listed(records.fields[f], records.values[f], source)
    keys = [key.words for text in blocking if (key := key_of(text, comparer)).field == f]
    if keys:
        group = np.unique(np.stack(keys, axis=1), axis=0, return_inverse=True)[1].ravel()
        shares = shares / np.bincount(group, np.maximum(counts, 1e-9) / max(counts.sum(), 1))[group]
    return np.minimum(shares, 1)


def _listed(field: Field, values: pl.Series, source: Frequencies) -> Floats:
    """A value that the table lacks is as rare as its rarest. Counts that sum to 1 or less are shares already."""
    table = read(source.path)
    names, given = (table.text(find_column(table, name)) for name in (source.column, source.count))
    counts = canonical("amount", given).cast(pl.Float64, strict=False)
    if len(wrong := (~(counts >= 0)).fill_null(True).arg_true()) or not counts.sum():
        found = f'"{given[wrong[0]] or ""}" on row {wrong[0] + 1}' if len(wrong) else "never above 0"
        raise InputError(f'{table.name}: "{source.count}" is {found}. Give a count or a share for each value.')
    kind = written_kind(field)
    names = standardised(structs.replace(field, kind=kind), canonical(kind, names), [])
    listed = pl.DataFrame({"value": names, "share": counts / max(float(counts.sum()), 1.0)}).filter(pl.col("share") > 0)
    listed = listed.group_by("value").agg(pl.col("share").sum())
    shares = values.to_frame("value").join(listed, on="value", how="left", maintain_order="left")["share"]
    if len(shares) and not shares.count():
        raise InputError(f'{table.name}: "{source.column}" has no value of the field "{field.name}". Check the column.')
    return shares.fill_null(listed["share"].min()).to_numpy()
