"""A run's records with some taken out and others put in. No dictionary keeps a value that no row holds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from linkwright.arrays import Ints
from linkwright.compare.encode import Records, encode
from linkwright.compare.sketches import Sketches
from linkwright.records.table import Column, Table
from linkwright.run.kept import SAVED, SOUND, Kept
from linkwright.spec.types import Spec
from linkwright.work import both, spread

_CONTEXT = 500
_STRETCH = 1 << 15


def spliced(kept: Kept, spec: Spec, tables: Sequence[Table], ids: Sequence[pl.Series], picks: Sequence[Ints]) -> Kept:
    """Row i of table t becomes row `picks[t][i]` of its old rows followed by `tables[t]`. Only those are cleaned.
    The counts are of rows."""
    files = range(len(picks))
    old = spread(kept.whole, files)

    def rows() -> tuple[list[Table], list[pl.Series]]:
        joined = [pl.concat([kept.ids(t), ids[t]], rechunk=True) for t in files]
        own = [each if _all(pick, len(each)) else each.gather(pick) for each, pick in zip(joined, picks, strict=True)]
        return [_table(old[t], tables[t], picks[t]) for t in files], own

    records, rest = both(lambda: _records(kept.records, cleaned(kept, spec, tables), picks), rows)
    return kept.changed(spec, records, *rest)


def context(kept: Kept, t: int) -> pl.DataFrame:
    """Some old rows. How a value reads can depend on its column, as the code 1 for a sex or a two-digit year does."""
    size = kept.sizes[t]
    return kept.rows(t, np.arange(0, size, size // _CONTEXT + 1))


def cleaned(kept: Kept, spec: Spec, tables: Sequence[Table]) -> Records:
    """Records of `tables` alone, though some of their values may be held by none."""
    padded = []
    for t, table in enumerate(tables):
        old = context(kept, t)
        new = table.frame.select(map(table.frame.get_column, old.columns)).cast(pl.String)
        padded.append(Table(table.name, pl.concat([new, old])))
    found = encode(spec.fields, padded)
    return replace(found, codes=tuple(c[: table.height] for c, table in zip(found.codes, tables, strict=True)))


def _records(old: Records, new: Records, picks: Sequence[Ints]) -> Records:
    fields = range(len(old.fields))
    values, maps = [], []
    for f in fields:
        merged, places = _merged(old.values[f], new.values[f])
        values.append(merged)
        maps.append(places)
    # All the old and new dictionaries end to end, each after a spare entry, which is what a code of -1 finds.
    sizes = np.array([(len(old.values[f]) + 1, len(new.values[f]) + 1) for f in fields]).reshape(-1, 2)
    starts = (np.cumsum(sizes).reshape(-1, 2) - sizes + 1).astype(np.int32)
    codes, tallies = [], []
    for before, added, pick in zip(old.codes, new.codes, picks, strict=True):
        rows = np.empty((len(before) + len(added), len(fields)), np.int32)
        np.add(before, starts[:, 0], out=rows[: len(before)])
        np.add(added, starts[:, 1], out=rows[len(before) :])
        codes.append(rows if _all(pick, len(rows)) else rows.take(pick, axis=0))
        tally = np.zeros(sizes.sum())
        for at in range(0, len(pick), 8 * _STRETCH):
            tally += np.bincount(codes[-1][at : at + 8 * _STRETCH].ravel(), minlength=len(tally))
        tallies.append(tally)
    lookup, counts, sketched = np.full(sizes.sum(), -1, np.int32), [], {}
    for f in fields:
        entries = np.concatenate([start + np.arange(size - 1) for start, size in zip(starts[f], sizes[f], strict=True)])
        count = np.stack([np.bincount(maps[f], tally[entries], len(values[f])) for tally in tallies]).astype(float)
        used = count.sum(axis=0) > 0
        lookup[entries] = (np.cumsum(used) - 1)[maps[f]]
        if (sounds := _sounds(old, new, f, maps[f], len(used))) is not None:
            sketched[f] = {SOUND: sounds[used]}
        values[f] = values[f].filter(used)
        counts.append(np.ascontiguousarray(count[:, used]))
    for rows in codes:
        for at in range(0, len(rows), _STRETCH):
            rows[at : at + _STRETCH] = lookup.take(rows[at : at + _STRETCH])
    return Records(old.fields, tuple(values), tuple(codes), tuple(counts), sketched=sketched)


def _all(pick: Ints, rows: int) -> bool:
    return len(pick) == rows and bool((pick[1:] > pick[:-1]).all())


def _merged(old: pl.Series, new: pl.Series) -> tuple[pl.Series, Ints]:
    """Two sorted dictionaries as one, and the place in it of each old value and then each new one."""
    at = old.search_sorted(new).to_numpy().astype(np.int64) if len(new) else np.empty(0, np.int64)
    unknown = old.extend_constant(None, 1).gather(at).ne_missing(new).to_numpy()
    of_old = np.arange(len(old)) + np.cumsum(np.bincount(at[unknown], minlength=len(old) + 1))[:-1]
    of_new = np.where(unknown, at + np.cumsum(unknown) - 1, np.append(of_old, 0)[at])
    places = np.concatenate([of_old, of_new])
    holders = np.empty(len(old) + np.count_nonzero(unknown), np.int64)
    holders[places] = np.arange(len(places))
    return pl.concat([old, new], rechunk=True).gather(holders), places


def _sounds(old: Records, new: Records, f: int, places: Ints, size: int) -> Ints | None:
    """The merged dictionary's phonetic keys, if the old ones are known and a sample of them comes out the same."""
    made = old.sketched.get(f, {})
    known, some = made.get(SOUND, made.get(SAVED)), slice(None, None, len(old.values[f]) // 1000 + 1)
    if known is None or (Sketches(old.values[f][some]).key(SOUND) != known[some]).any():
        return None
    found = np.empty(size, np.int64)
    found[places] = np.concatenate([known, Sketches(new.values[f]).key(SOUND)])
    return found


def _table(old: Table, new: Table, pick: Ints) -> Table:
    if not new.height and _all(pick, old.height):
        return old
    return Table(old.name, {name: _column(part, new, name, pick) for name, part in old.parts.items()}, old.dialect)


def _column(old: Column | pl.Series, table: Table, name: str, pick: Ints) -> Column | pl.Series:
    if isinstance(old, pl.Series):
        return pl.concat([old.cast(pl.String), table.text(name)], rechunk=True).gather(pick)
    new = table.column(name)
    known = old.values.cast(pl.String).to_frame("text").with_row_index("code")
    found = new.values.cast(pl.String).to_frame("text").join(known, on="text", how="left", maintain_order="left")
    unknown = found["code"].is_null().to_numpy()
    places = np.where(unknown, len(known) + np.cumsum(unknown) - 1, found["code"].fill_null(0).to_numpy())
    codes = np.concatenate([old.codes, np.append(places, -1).astype(np.int32)[new.codes]])
    values = pl.concat([known["text"], found["text"].filter(unknown)], rechunk=True).alias(name)
    if _all(pick, len(codes)) and new.counts().all():
        return Column(codes, values)
    codes, used = codes[pick], np.zeros(len(values) + 1, bool)
    used[codes] = True
    return Column(np.append(np.cumsum(used[:-1]) - 1, -1).astype(np.int32)[codes], values.filter(used[:-1]))
