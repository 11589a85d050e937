"""Ids of people that last: once a run has been updated, a group of records inherits the id that it had."""

from dataclasses import replace

import numpy as np
import polars as pl

from linkwright.arrays import Flags, Ints
from linkwright.model.one_to_one import connected
from linkwright.run.linkage import BEFORE, LINK, Linkage

_SLIGHT = 1e-6


def groups(linkage: Linkage) -> Ints:
    """For each record of the tables laid end to end, one row of its person's."""
    size, people = int(linkage.starts[-1]), linkage.people
    person = np.arange(size, dtype=np.int32) if people is None else people["person"].to_numpy()
    if linkage.task == "dedupe":
        return person
    a, b = linkage.pairs.filter(pl.col("status") == LINK).select("a", "b").to_numpy().T
    return connected(person[a], person[b + linkage.starts[1]], size)[person]


def person_ids(linkage: Linkage) -> Ints:
    """A deduplication's cluster ids. In a link, a person starts with the place of their first id among all the ids, so
    that a new decision on other people never moves it."""
    if linkage.task == "dedupe":
        assert linkage.people is not None
        return linkage.people["cluster"].to_numpy()
    group = groups(linkage)
    found = inherited(linkage, group)
    return first_places(linkage, group) + 1 if found is None else found


def people_table(linkage: Linkage) -> pl.DataFrame:
    sources = pl.Series(linkage.kept.names).gather(np.repeat(np.arange(len(linkage.kept.sizes)), linkage.kept.sizes))
    return pl.DataFrame({"id": linkage.all_ids, "person": person_ids(linkage), "source": sources})


def first_places(linkage: Linkage, group: Ints) -> Ints:
    """The place of the first id of each record's group, in the order of the ids."""
    first = np.full(len(group), len(group))
    np.minimum.at(first, group.take(linkage.by_id), np.arange(len(group)))
    return first[group]


def inherited(linkage: Linkage, group: Ints) -> Ints | None:
    """The ids of these groups, if the run has been updated."""
    trail = linkage.trail
    if trail is None or "id" not in trail.marks:
        return None
    return carried(trail.marks["id"].to_numpy(), group, trail.next_id, linkage.all_ids)


def with_inherited_ids(linkage: Linkage) -> Linkage:
    """For a deduplication that was clustered before it had its trail."""
    if linkage.task == "link" or linkage.people is None:
        return linkage
    people = linkage.people
    for prefix in ("", BEFORE):
        if (
            f"{prefix}person" in people
            and (ids := inherited(linkage, people[f"{prefix}person"].to_numpy())) is not None
        ):
            people = people.with_columns(pl.Series(f"{prefix}cluster", ids))
    return replace(linkage, people=people)


def carried(before: Ints, group: Ints, next_id: int, names: pl.Series, corrected: Flags | None = None) -> Ints:
    """An id goes to the group with most of its records, and a group with several keeps that of most of its records,
    or the lowest. Other groups get new ids, from `next_id`, in the order of their records' `names`.

    `before` is 0 for a new record. One that was `corrected` takes an id from no record that was not."""
    ids = np.zeros(len(group), before.dtype)  # by group
    ids[group] = before
    places = np.zeros(next_id, group.dtype)  # by id
    places[before] = group
    odd = np.flatnonzero((ids[group] != before) | (places[before] != group) | (before == 0))
    stirred = np.zeros(len(group), bool)
    stirred[group[odd]] = stirred[places[before[odd]]] = True
    rows = np.flatnonzero(stirred[group])
    vote = np.ones(len(rows)) if corrected is None else np.where(corrected[rows], _SLIGHT, 1)
    frame = pl.DataFrame({"group": group[rows], "id": before[rows], "vote": vote, "name": names.gather(rows)})
    frame = frame.sort(pl.col("name").str.len_bytes(), "name", maintain_order=True)
    claims = frame.filter(pl.col("id") > 0).group_by("group", "id", maintain_order=True).agg(pl.sum("vote").round(6))
    claims = claims.sort(-pl.col("vote"), "id", maintain_order=True)
    kept = claims.unique("id", keep="first", maintain_order=True).unique("group", keep="first", maintain_order=True)
    fresh = frame.join(kept, on="group", how="anti", maintain_order="left")["group"].unique(maintain_order=True)
    ids[kept["group"].to_numpy()] = kept["id"].to_numpy()
    ids[fresh.to_numpy()] = next_id + np.arange(len(fresh))
    return ids[group]
