"""Link rates by subgroup, with no subgroup small enough to point at anyone."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from linkwright.arrays import Flags, Floats, Ints
from linkwright.errors import SpecError
from linkwright.records.ids import header_key
from linkwright.run.linkage import LINK, Linkage

FEWEST = 10  # people
MOST = 15  # subgroups of one variable
POOLED = "all others"
Split = tuple[Ints, pl.Series]  # each row's code, or -1, and each code's label


def subgroups(linkage: Linkage, by: Sequence[str] = (), entity: Ints | None = None) -> pl.DataFrame:
    """A row for each subgroup of each file. `linked` is the share of its records with a link. `missed` is the share
    of its matches that were kept as candidates and not linked, by the model; with `entity`, of all its true matches."""
    kept, rows = linkage.kept, []
    parts = [[t] for t in range(2)] if linkage.task == "link" else [list(range(len(kept.sizes)))]
    counted = np.ones(linkage.starts[-1], bool)  # one row of each person
    if linkage.people is not None:
        counted = linkage.people["person"].to_numpy() == np.arange(len(counted))
    linked, found, matches = _outcomes(linkage, entity)
    for name, splits in _variables(linkage, by):
        for side, tables in enumerate(parts):
            own = slice(linkage.starts[tables[0]], linkage.starts[tables[-1] + 1])
            codes, labels = _joined([splits[t] for t in tables])
            group, names = _shown(codes, labels, counted[own])
            totals = [np.bincount(group, each, len(names)) for each in (None, linked[own], found[own], matches[own])]
            for label, records, links, right, all_matches in zip(names, *totals, strict=False):
                missed = 1 - right / all_matches if all_matches >= FEWEST else None
                rows.append((name, label, side, int(records), links / records, missed))
    schema = {"variable": pl.String, "subgroup": pl.String, "side": pl.Int64, "records": pl.Int64}
    return pl.DataFrame(rows, schema | {"linked": pl.Float64, "missed": pl.Float64}, orient="row")


def _outcomes(linkage: Linkage, entity: Ints | None) -> tuple[Flags, Floats, Floats]:
    """For each record: whether it has a link, and its matches that are linked, and in all."""
    a, b, status, chance = (linkage.pairs[name].to_numpy() for name in ("a", "b", "status", "probability"))
    size, links = int(linkage.starts[-1]), status == LINK
    b = b + (linkage.starts[1] if linkage.task == "link" else 0)

    def summed(weights: Floats) -> Floats:
        return np.bincount(a, weights, size) + np.bincount(b, weights, size)

    if entity is None:
        return summed(links) > 0, summed(chance * links), summed(chance)
    entity = np.where(entity < 0, entity.max() + 1 + np.arange(size), entity)
    others = np.bincount(entity)[entity] - 1
    if linkage.task == "link":
        sides = np.split(entity, [linkage.starts[1]])
        others = np.concatenate([np.bincount(y, minlength=entity.max() + 1)[x] for x, y in (sides, sides[::-1])])
        return summed(links) > 0, summed(links & (entity[a] == entity[b])), others.astype(float)
    assert linkage.people is not None
    _, both = np.unique(entity.astype(np.int64) << 32 | linkage.people["person"].to_numpy(), return_inverse=True)
    return summed(links) > 0, np.bincount(both)[both] - 1.0, others.astype(float)


def _variables(linkage: Linkage, by: Sequence[str]) -> Iterator[tuple[str, list[Split]]]:
    """Names, addresses and the like are never used unless they are asked for."""
    records, wanted = linkage.kept.records, {header_key(name): name for name in by}
    for f, (field, values) in enumerate(zip(records.fields, records.values, strict=True)):
        asked, labels = wanted.pop(header_key(field.name), None), values.cast(pl.String)
        if field.kind in ("date", "year") and (asked or not by):
            yield field.name, [(codes[:, f], labels.str.extract(r"^(\d{3})\d") + "0s") for codes in records.codes]
        elif asked or (not by and field.kind in ("sex", "category") and len(values) <= 2 * MOST):
            yield field.name, [(codes[:, f], labels) for codes in records.codes]
    for key, name in wanted.items():
        splits = []
        for table in map(linkage.kept.table, range(len(records.codes))):
            header = next((each for each in table.headers if header_key(each) == key), None)
            column = table.column(header) if header else None
            splits.append(
                (column.codes, column.values) if column else (np.full(table.height, -1), pl.Series([], dtype=pl.String))
            )
        if not any(len(labels) for _, labels in splits):
            names = ", ".join(field.name for field in records.fields)
            raise SpecError(
                f'No file has values in a column "{name}". Give --by a column of the files, or one of: {names}.'
            )
        yield name, splits
    gaps = [np.minimum(np.count_nonzero(codes < 0, axis=1), 3) for codes in records.codes]
    yield "fields missing", [(each, pl.Series(["0", "1", "2", "3 or more"])) for each in gaps]


def _joined(splits: list[Split]) -> tuple[Ints, list[str]]:
    """Codes from 0 over the distinct labels, in order, the last of which is for a gap."""
    labels = pl.concat([each for _, each in splits]).drop_nulls().unique().sort()
    parts = []
    for codes, own in splits:
        places = np.where(own.is_null().to_numpy(), len(labels), labels.search_sorted(own.fill_null("")).to_numpy())
        parts.append(np.append(places, len(labels)).astype(np.int32)[codes])
    return np.concatenate(parts), [*labels, "missing"]


def _shown(codes: Ints, labels: list[str], counted: Flags) -> tuple[Ints, list[str]]:
    """Small subgroups are pooled. So are the next smallest, until the pool is large enough, or else it could be
    found by subtraction. A variable that leaves one subgroup is not shown."""
    records = np.bincount(codes, minlength=len(labels))
    people = np.bincount(codes[counted], minlength=len(labels))
    order = np.argsort(-people, kind="stable")
    count = min(int((people >= FEWEST).sum()), MOST)
    if records[order[count:]].any() and people[order[count:]].sum() < FEWEST:
        count -= 1
    pooled = bool(records[order[max(count, 0) :]].any())
    if count + pooled < 2:
        return np.zeros(len(codes), int), []
    shown, place = np.sort(order[:count]), np.full(len(labels), count)
    place[shown] = np.arange(count)
    return place[codes], [labels[at] for at in shown] + [POOLED] * pooled
