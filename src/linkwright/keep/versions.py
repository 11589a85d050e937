"""Rows as they were before a correction, and the earlier states that they bring back."""

import re
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from linkwright.arrays import Flags, Ints
from linkwright.errors import RunError
from linkwright.keep.rescore import outline, regrouped
from linkwright.keep.splice import spliced
from linkwright.records.table import Table
from linkwright.run.history.trail import Past
from linkwright.run.kept import Kept
from linkwright.run.linkage import BEFORE, Linkage
from linkwright.run.repeats import repeats


def superseded(linkage: Linkage, t: int, rows: Ints, until: int) -> pl.DataFrame:
    """For `Trail.versions`."""
    assert linkage.trail is not None
    kept, serials = linkage.kept, linkage.trail.serials[linkage.starts[t] + rows]
    known = {"serial": serials.astype(np.int64), "until": np.full(len(rows), until), "id": kept.ids(t).gather(rows)}
    return pl.DataFrame(known | {f":{each.name}": each for each in kept.whole(t).rows(rows)})


def erased(versions: pl.DataFrame, which: Flags) -> pl.DataFrame:
    return pl.concat([versions.filter(~which), versions.filter(which).select("serial", "until")], how="diagonal")


def table_of(kept: Kept, t: int, versions: pl.DataFrame) -> Table:
    return Table(kept.names[t], pl.DataFrame([each.alias(each.name[1:]) for each in versions if each.name[0] == ":"]))


def as_of(linkage: Linkage, when: int | str | date) -> int:
    """A state's number, from that or from a date, or the start of one: the last state made by the end of it."""
    entries = linkage.trail.entries if linkage.trail else ()
    last = entries[-1]["state"] if entries else 1
    if str(when).isdecimal():
        if not 1 <= int(str(when)) <= last:
            raise RunError(f"The run has no state {when}. Its states are 1 to {last}; see `linkwright history`.")
        return int(str(when))
    text = when.isoformat() if isinstance(when, date) else str(when)
    if not re.match(r"\d{4}-\d\d(-\d\d(T.*)?)?$", text):
        raise RunError(f'"{when}" is no state. Give its number, or a date such as 2025-03 or 2025-03-31.')
    made = [entry["state"] for entry in entries if entry["time"][: min(len(text), 19)] <= text[:19]]
    if not made:
        raise RunError(f"The run did not exist in {text}. `linkwright history` lists its states.")
    return made[-1]


def state_of(linkage: Linkage, state: int) -> Linkage:
    """The run as it was, less the records that have been withdrawn since."""
    trail, kept = linkage.trail, linkage.kept
    if trail is None or state == trail.state:
        return linkage
    past = list(trail.past.values())[state - 1]
    past = Past.read(past) if isinstance(past, Path) else past
    serials, starts = (
        past.marks["serial"].to_numpy(),
        np.cumsum([0, *(each["records"] for each in past.facts["files"])]),
    )
    place = np.full(trail.next_serial, -1)
    chosen, picks, present = [], [], []
    for t, versions in enumerate(trail.versions):
        place[trail.serials[linkage.starts[t] : linkage.starts[t + 1]]] = np.arange(kept.sizes[t])
        then = (
            versions.filter(pl.col("until") > state).sort("until").unique("serial", keep="first", maintain_order=True)
        )
        place[then["serial"].to_numpy()] = -1
        chosen.append(then := then.filter(pl.col("id").is_not_null()))
        place[then["serial"].to_numpy()] = kept.sizes[t] + np.arange(then.height)
        pick = place[serials[starts[t] : starts[t + 1]]]
        picks.append(pick[pick >= 0])
        present.append(pick >= 0)
    ids = [each["id"] for each in chosen]
    if kept.purged:
        records = kept.without_values([pl.concat([kept.ids(t), ids[t]]).gather(picks[t]) for t in range(len(ids))])
    else:
        records = spliced(kept, past.spec, [table_of(kept, t, each) for t, each in enumerate(chosen)], ids, picks)
        records = records.changed(past.spec, repeats(outline(records), records.records).records)

    here = np.concatenate(present)
    later = np.where(here, np.cumsum(here) - 1, -1).astype(np.int32)
    first_b, now_b = (int(starts[1]), len(picks[0])) if linkage.task == "link" else (0, 0)
    a, b = later[past.pairs["a"].to_numpy()], later[past.pairs["b"].to_numpy() + first_b]
    pairs = past.pairs.with_columns(a=a, b=b - np.int32(now_b)).filter((a >= 0) & (b >= 0))
    people = past.people
    if people is not None:
        names = [name for name in people.columns if name.removeprefix(BEFORE) in ("person", "tied")]
        grouped = {name: regrouped(people[name].to_numpy(), later, int(here.sum())) for name in names}
        people = people.filter(here).with_columns(**grouped)
    files = [
        file | {"records": len(pick), "withdrawn": file.get("withdrawn", 0) + file["records"] - len(pick)}
        for file, pick in zip(past.facts["files"], picks, strict=True)
    ]
    then_trail = replace(
        trail,
        entries=tuple(entry for entry in trail.entries if entry["state"] <= state),
        marks=past.marks.filter(here),
        versions=tuple(each.filter(pl.col("until") <= state) for each in trail.versions),
        link_changes=trail.link_changes.filter(pl.col("state") <= state),
        id_changes=trail.id_changes.filter(pl.col("state") <= state),
        past=dict(list(trail.past.items())[: state - 1]),
        earlier_state=True,
    )
    facts = past.facts | {"files": files}
    return Linkage(
        linkage.task, past.spec, past.model, pairs, records, facts, people, linkage.earlier, trail=then_trail
    )
