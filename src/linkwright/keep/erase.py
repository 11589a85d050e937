"""Erasure: of withdrawn records from every state, and of all values in a purge."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from linkwright.arrays import Flags, Ints
from linkwright.block.scan import Scope, scan
from linkwright.compare.comparer import Comparer, Comparison
from linkwright.compare.encode import Records
from linkwright.keep.release import LOG as RELEASES
from linkwright.keep.splice import cleaned
from linkwright.keep.versions import erased, table_of
from linkwright.model.screen import screen
from linkwright.records.ids import rows_of
from linkwright.records.table import Table
from linkwright.run.folder import OWN
from linkwright.run.history.manifest import noted
from linkwright.run.history.masking import masked_facts
from linkwright.run.history.trail import Trail
from linkwright.run.linkage import Linkage
from linkwright.run.reviewed.log import LOG


def without_records(old: Linkage, trail: Trail, withdrawn: Flags, leaving: Sequence[pl.Series]) -> Trail:
    """`withdrawn` flags rows of `old`. `leaving` are the ids for each table, which may be only in earlier states."""
    assert old.trail is not None
    serials = [old.trail.serials[withdrawn]]
    serials += [
        own.filter(pl.col("id").is_in(ids.implode()))["serial"].to_numpy()
        for own, ids in zip(trail.versions, leaving, strict=True)
    ]
    gone, versions, unnoted = np.concatenate(serials), [], set(trail.unnoted)
    for t, (own, alike) in enumerate(zip(trail.versions, _misfiled(old, trail, withdrawn), strict=True)):
        unnoted |= {(t, id) for id in own["id"].filter(alike).drop_nulls()}
        versions.append(erased(own, alike | np.isin(own["serial"].to_numpy(), gone)))
    return replace(
        trail,
        versions=tuple(versions),
        link_changes=_without_ids(trail.link_changes, gone),
        forgotten=trail.forgotten | {(t, id) for t, ids in enumerate(leaving) for id in ids},
        unnoted=frozenset(unnoted),
    )


def same_people(old: Linkage, ids: Ints, chosen: Flags) -> Flags:
    """The records that share a person with the `chosen` ones. A link knows a person's rows in one file only through
    the other file, so there the chosen are also compared with their own."""
    found, model, starts = chosen.copy(), old.model, old.starts
    for t, file in enumerate(old.spec.files if old.task == "link" else ()):
        if file.duplicates != "no" and (own := chosen[starts[t] : starts[t + 1]]).any():
            codes, comparer = old.kept.records.codes[t], Comparer.of(old.kept.records, [f.lowest for f in model.fields])
            edges, _ = scan(Scope(codes[own], codes), model.rules, comparer, screen(model.mixture, comparer, 0.0))
            found[starts[t] + edges.b] = True
    return np.isin(ids, ids[found])


def other_files(folder: str | PathLike[str]) -> list[str]:
    """What the user has put into a run folder, which erasure leaves alone."""
    return sorted({each.name for each in Path(folder).expanduser().iterdir()} - OWN - {LOG, RELEASES})


def _misfiled(old: Linkage, trail: Trail, withdrawn: Flags) -> list[Flags]:
    """A row that was filed under a withdrawn person, and then corrected, has their values under another's id. So the
    earlier versions of all rows are compared with the withdrawn ones."""
    kept, model, starts = old.kept, old.model, old.starts
    sizes = [own.height for own in trail.versions]
    found = np.zeros(sum(sizes), bool)
    if found.size and withdrawn.any():
        tables = []
        for t, own in enumerate(trail.versions):
            rows = kept.whole(t).rows(np.flatnonzero(withdrawn[starts[t] : starts[t + 1]]))
            tables.append(Table(kept.names[t], pl.concat([table_of(kept, t, own).frame, rows])))
        records = cleaned(kept, old.spec, tables)
        comparer = _as_in_run(old, records)
        earlier, leaving = (
            np.concatenate([codes[part(size)] for codes, size in zip(records.codes, sizes, strict=True)])
            for part in (slice, lambda size: slice(size, None))
        )
        # The odds are for any two records. That one of a few old versions is a given person's is far likelier.
        floor = -np.log(10.0)
        edges, _ = scan(Scope(earlier, leaving), model.rules, comparer, screen(model.mixture, comparer, floor))
        found[edges.a] = True
    return np.split(found, np.cumsum(sizes)[:-1])


def _as_in_run(linkage: Linkage, records: Records) -> Comparer:
    """A comparer for a few records, whose values are as common as they are in the run."""
    comparisons = []
    for f, (field, values) in enumerate(zip(records.fields, records.values, strict=True)):
        bins = linkage.kept.bins(linkage.model, f)
        bins = np.append(bins, bins.max(initial=0))[rows_of(linkage.kept.records.values[f], values)]
        comparisons.append(Comparison.of(field, values, bins, linkage.model.fields[f].lowest))
    return Comparer(comparisons)


def _without_ids(changes: pl.DataFrame, serials: Ints) -> pl.DataFrame:
    def blank(side: str) -> pl.Expr:
        chosen = pl.col(f"_{side}").is_in(pl.Series(serials, dtype=pl.Int64).implode())
        return pl.when(~chosen).then(f"id_{side}").alias(f"id_{side}")

    return changes.with_columns(blank("a"), blank("b"))


def purged(linkage: Linkage, trail: Trail, ids: bool, operator: str | None, note: str | None) -> Linkage:
    """With `ids`, each record's id gives way to its serial."""
    kept = linkage.kept
    versions, changes, own, earlier = trail.versions, trail.link_changes, None, linkage.earlier
    versions = tuple(each.select("serial", "until", "id") for each in versions)
    if ids:
        numbers = pl.Series("id", trail.serials + 1).cast(pl.String)
        own = [numbers[start:stop] for start, stop in zip(linkage.starts, linkage.starts[1:], strict=False)]
        versions = tuple(each.with_columns(_number("id", "serial")) for each in versions)
        changes, earlier = (
            changes.with_columns(_number("id_a", "_a"), _number("id_b", "_b")),
            None if earlier is None else earlier.clear(),
        )
    facts: dict[str, Any] = masked_facts(linkage) | {"purged": True}
    after = replace(
        linkage,
        kept=kept.without_values(own),
        facts=facts,
        earlier=earlier,
        trail=replace(
            trail, versions=versions, link_changes=changes, home=kept.folder.parent if kept.folder else trail.home
        ),
    )
    return noted(linkage, after, "purge", operator, note, ids_erased=ids)


def _number(name: str, serial: str) -> pl.Expr:
    return pl.when(pl.col(name).is_not_null()).then((pl.col(serial) + 1).cast(pl.String)).alias(name)
