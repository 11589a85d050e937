"""An update: a new state of a run, with rows added, corrected and withdrawn."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from threading import Thread
from typing import Any

import numpy as np
import polars as pl

from linkwright.arrays import Flags, Ints
from linkwright.errors import InputError, RunError
from linkwright.keep.batch import Batch, batch_of, by_file, picked, read_batch, read_ids, with_fillers
from linkwright.keep.changes import id_changes, link_changes
from linkwright.keep.erase import same_people, without_records
from linkwright.keep.rescore import Moves, refitted, rescored
from linkwright.keep.splice import spliced
from linkwright.keep.versions import superseded
from linkwright.model.one_to_one import connected
from linkwright.records.ids import rows_of
from linkwright.records.table import Table
from linkwright.run.history import flow, manifest
from linkwright.run.history.drift import misfits
from linkwright.run.history.identity import carried, groups, person_ids, with_inherited_ids
from linkwright.run.history.masking import masked_facts, names_in
from linkwright.run.history.trail import Past, Trail
from linkwright.run.kept import Kept
from linkwright.run.linkage import BEFORE, Linkage, unreviewed
from linkwright.run.results.summary import FEW_MATCHES
from linkwright.run.reviewed.log import Log
from linkwright.run.stated.decision import decided
from linkwright.text import masked
from linkwright.work import stage

OUTGROWN = 5  # times the records that a file had, at which an update fits the model again
STALE = 20  # times the records that the model was fitted to, at which it says that a new fit is due


def updated(
    old: Linkage,
    add: Any,
    withdraw: Any,
    *,
    whole_people: bool = False,
    refit: bool = False,
    encoding: str | None = None,
    operator: str | None = None,
    note: str | None = None,
) -> Linkage:
    trail = _changeable(old)
    sources, lists = by_file(old, add, "add"), by_file(old, withdraw, "withdraw")
    if not sources and not lists and not refit:
        raise InputError("There is nothing to update with. Give rows to add or correct, or ids to withdraw.")
    stage("Reading")
    # The first compiled loop takes a while to load, which can pass beside the reading.
    Thread(target=connected, args=(*np.empty((2, 0), np.int32), 0)).start()
    tables, state, warnings = range(len(old.kept.sizes)), trail.state + 1, list[str]()
    read = {t: read_batch(old, t, source, encoding) for t, source in sources.items()}
    about = manifest.described(list(sources.values()), list(read.values()))
    _refuse_repeats(old, read, about)
    ids_before = person_ids(old)
    leaving = [read_ids(old, t, lists.get(t, ())) for t in tables]
    withdrawn, leaving = _withdrawn(old, leaving, read, ids_before, whole_people, warnings)
    batches = [batch_of(old, t, read.get(t), leaving[t], warnings) for t in tables]
    stage("Cleaning the values")
    kept, moves = _spliced(old, batches, withdrawn, warnings)

    reason = "it was asked for" if refit else _reason_to_refit(old, kept)
    if reason:
        stated = trail.entries[0].get("rules_stated", False)
        new = refitted(old, kept, stated)
        reached = flow.reached(new)
    else:
        new = rescored(_undecided(old), kept, moves)
        reached = flow.reached(new) | (moves.carry(trail.marks["reached"].to_numpy(), 0) & ~moves.fresh)
    trail = _moved_on(old, ids_before, moves, batches, reached, state)
    compared = sum(new.facts["compared"])
    new = replace(new, facts=_facts(old, new, batches, withdrawn, reason), earlier=_earlier(old, leaving), reached=None)
    new = _reviewed(decided(new), trail.home)

    before = trail.marks["id"].to_numpy()
    after = carried(before, groups(new), trail.next_id, new.all_ids, moves.fresh)
    marks, next_id = trail.marks.with_columns(id=after), max(trail.next_id, int(after.max(initial=0)) + 1)
    new = replace(new, trail=replace(trail, marks=marks, next_id=next_id))
    if new.task == "dedupe" and new.people is not None:
        reviewed = f"{BEFORE}person" in new.people
        new = with_inherited_ids(new) if reviewed else replace(new, people=new.people.with_columns(cluster=after))
    links = link_changes(old, new, moves, withdrawn, state)
    people = id_changes(before, after, ids_before[moves.later < 0], state)
    trail = replace(
        new.trail or trail,
        link_changes=pl.concat([trail.link_changes, links]),
        id_changes=pl.concat([trail.id_changes, people]),
    )
    if any(map(len, leaving)):
        trail = without_records(old, trail, withdrawn, leaving)
        warnings = [masked(each, names_in(old)) for each in warnings]

    if not reason:
        warnings += [*misfits(new, np.flatnonzero(moves.fresh)), *_on_growth(trail, kept)]
    counts: dict[str, Any] = {
        name: sum(batch.tally.get(name, 0) for batch in batches) for name in ("added", "corrected", "unchanged")
    }
    counts |= {"withdrawn": int(withdrawn.sum()), "pairs_compared": compared, "refitted": reason}
    counts |= {f"links_{name}": int((links["change"] == name).sum()) for name in ("appeared", "changed", "went")}
    counts |= {f"ids_{name}": people.filter(change=name)["id"].n_unique() for name in ("merged", "split", "ended")}
    inputs = [each | {"file": t, "rows": read[t].height} for t, each in zip(read, about.result(), strict=True)]
    inputs += _lists(lists, leaving)
    last = manifest.entry(new, "update", state, operator, note, inputs=inputs, changes=counts, records=list(kept.sizes))
    return _warned(
        replace(new, trail=replace(trail, entries=(*trail.entries, last))), warnings, {"state": state} | counts
    )


def _changeable(old: Linkage) -> Trail:
    old.kept.check_values()
    if old.trail is None or not old.model.fields:
        raise RunError("This run has no manifest, or no records to have learned from. Run the linkage again.")
    if old.trail.earlier_state:
        raise RunError("This is an earlier state, which can only be read. Update the run itself.")
    return old.trail


def _refuse_repeats(old: Linkage, read: dict[int, Table], about: Any) -> None:
    """Without ids, a batch that is given twice would be added twice."""
    assert old.trail is not None
    known = {(each.get("file"), each.get("sha256")) for entry in old.trail.entries for each in entry.get("inputs", ())}
    for at, (t, table) in enumerate(read.items()):
        if old.spec.files[t].id is None and table.height and (t, about.result()[at]["sha256"]) in known:
            raise InputError(f"{table.name} is already in the run, which has no ids to know its rows by. Leave it out.")


def _lists(lists: dict[int, Any], leaving: Sequence[pl.Series]) -> list[dict[str, Any]]:
    """No hash of a list of ids is kept, since a short list can be guessed from it."""
    names = {t: str(each) if isinstance(each, str | PathLike) else "a list of ids" for t, each in lists.items()}
    return [{"name": name, "withdraws_from": t, "ids": len(leaving[t])} for t, name in names.items()]


def _withdrawn(
    old: Linkage, leaving: list[pl.Series], read: dict[int, Table], ids: Ints, whole_people: bool, warnings: list[str]
) -> tuple[Flags, list[pl.Series]]:
    """The rows to withdraw, and for each table the ids."""
    found, starts, kept = np.zeros(len(ids), bool), old.starts, old.kept
    for t, listed in enumerate(leaving):
        rows = rows_of(kept.ids(t), listed)
        found[starts[t] + rows[rows >= 0]] = True
        if unknown := np.count_nonzero(rows < 0):
            later = ", unless among the new rows, which were then left out" if t in read else ""
            warnings.append(f"{unknown:,} of the {len(listed):,} ids to withdraw are not in {kept.names[t]}{later}.")
    if not found.any():
        return found, leaving
    others = same_people(old, ids, found) & ~found
    if whole_people:
        more = [kept.ids(t).filter(others[starts[t] : starts[t + 1]]) for t in range(len(leaving))]
        return found | others, [pl.concat(each) for each in zip(leaving, more, strict=True)]
    if others.any():
        warnings.append(
            f"{others.sum():,} record(s) that seem to be of a withdrawn person were not listed, and stay with their "
            "values. To erase them too, withdraw their ids, which `linkwright lookup` finds."
        )
    return found, leaving


def _spliced(old: Linkage, batches: Sequence[Batch], withdrawn: Flags, warnings: list[str]) -> tuple[Kept, Moves]:
    picks, earlier, fresh, removed = [], [], [], withdrawn.copy()
    for t, (batch, size, start) in enumerate(zip(batches, old.kept.sizes, old.starts, strict=False)):
        removed[start + batch.lapsed] = True
        picks.append(picked(size, batch, removed[start : start + size]))
        sources = np.concatenate([start + np.arange(size), np.where(batch.replaces < 0, -1, start + batch.replaces)])
        earlier.append(sources[picks[t]])
        fresh.append(picks[t] >= size)
    spec = with_fillers(old.spec, batches, warnings)
    kept = spliced(old.kept, spec, [batch.table for batch in batches], [batch.ids for batch in batches], picks)
    return kept, Moves(np.concatenate(earlier), np.concatenate(fresh), len(withdrawn))


def _reason_to_refit(old: Linkage, kept: Kept) -> str | None:
    sides = (
        [(sum(old.kept.sizes), sum(kept.sizes))]
        if old.task == "dedupe"
        else zip(old.kept.sizes, kept.sizes, strict=True)
    )
    if old.spec.passes:
        return "each pass depends on the links of those before it"
    if any(now > OUTGROWN * before or before < 2 for before, now in sides):
        return "the new rows far outnumber the old"
    if old.model.mixture.matches < FEW_MATCHES and sum(kept.sizes) > 1.5 * sum(old.kept.sizes):
        return "the model had too few matches to learn from"
    return None


def _on_growth(trail: Trail, kept: Kept) -> list[str]:
    fits = [entry["records"] for entry in trail.entries if entry.get("changes", {}).get("refitted")]
    then = sum(fits[-1]) if fits else sum(each["rows"] for each in trail.entries[0]["inputs"])
    grown = f"The run has {sum(kept.sizes):,} records, and its model and rules were fitted to {then:,}. Use --refit."
    return [grown] if sum(kept.sizes) > STALE * then else []


def _undecided(old: Linkage) -> Linkage:
    """A spec's decision is made again on all the pairs, from their probabilities before it."""
    base = unreviewed(old)
    pairs = base.pairs.with_columns(probability="_probability") if "_probability" in base.pairs else base.pairs
    return replace(base, pairs=pairs)


def _moved_on(old: Linkage, ids: Ints, moves: Moves, batches: Sequence[Batch], reached: Flags, state: int) -> Trail:
    """The trail with the old state in its past, and the old ids on the new rows."""
    trail = old.trail
    assert trail is not None
    changes = trail.id_changes
    if "id" in trail.marks:  # a review or a new decision may have moved people since the last update
        changes = pl.concat([changes, id_changes(trail.marks["id"].to_numpy(), ids, ids[:0], state - 1)])
    marks = trail.marks.with_columns(serial=trail.serials, id=ids)
    first, serials = max(trail.next_serial, moves.before), moves.carry(trail.serials, -1)
    added = np.flatnonzero(serials < 0)
    serials[added] = first + np.arange(len(added))
    versions = [
        superseded(old, t, np.append(batch.replaces[batch.replaces >= 0], batch.lapsed), state)
        for t, batch in enumerate(batches)
    ]
    past = Past(old.spec, old.model, masked_facts(old), old.pairs, marks, old.people)
    returned = {(t, id) for t, batch in enumerate(batches) for id in (batch.ids if trail.forgotten else ())}
    return replace(
        trail,
        entries=tuple(manifest.manifest(old)),
        marks=pl.DataFrame({"reached": reached, "serial": serials, "id": moves.carry(ids, 0)}),
        next_serial=first + len(added),
        next_id=max(trail.next_id, int(ids.max(initial=0)) + 1),
        versions=tuple(map(pl.concat, zip(trail.versions, versions, strict=True)) if trail.versions else versions),
        id_changes=changes,
        past=trail.past | {trail.entries[-1]["key"]: past},
        home=old.kept.folder.parent if old.kept.folder else trail.home,
        forgotten=trail.forgotten - returned,
    )


def _facts(old: Linkage, new: Linkage, batches: Sequence[Batch], withdrawn: Flags, refit: str | None) -> dict[str, Any]:
    """The notes and warnings of the old state are in its own summary."""
    files = []
    for t, (file, batch) in enumerate(zip(old.facts["files"], batches, strict=True)):
        tally, gone = batch.tally, int(withdrawn[old.starts[t] : old.starts[t + 1]].sum())
        more = {
            "filtered_out": tally.get("filtered_out", 0),
            "replaced": tally.get("corrected", 0) + tally.get("unchanged", 0) + len(batch.lapsed),
            "withdrawn": gone + tally.get("withheld", 0),
        }
        files.append(file | {"records": new.kept.sizes[t]} | {name: file.get(name, 0) + more[name] for name in more})
    found = {name: value for name, value in new.facts.items() if name not in ("decision", "update")}
    found |= {"files": files, "left_out": old.facts["left_out"], "notes": [], "warnings": list(new.model.warnings)}
    if not refit:
        found["compared"] = np.add(old.facts["compared"], new.facts["compared"]).tolist()
    return found


def _earlier(old: Linkage, leaving: Sequence[pl.Series]) -> pl.DataFrame | None:
    if old.earlier is None:
        return None
    return old.earlier.filter(~pl.col("id_a").is_in(leaving[0].implode()), ~pl.col("id_b").is_in(leaving[1].implode()))


def _reviewed(new: Linkage, home: Any) -> Linkage:
    if home is None or not Log(home).exists():
        return new
    from linkwright.run.reviewed.reviews import with_log

    return with_log(new, Log(home))


def _warned(new: Linkage, warnings: list[str], counts: dict[str, Any]) -> Linkage:
    facts: dict[str, Any] = new.facts | {"update": counts, "warnings": [*warnings, *new.facts["warnings"]]}
    if before := facts.get("unreviewed"):
        facts["unreviewed"] = before | {"warnings": [*warnings, *before["warnings"]]}
    return replace(new, facts=facts)
