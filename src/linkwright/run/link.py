"""Linking two tables."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from msgspec import structs

from linkwright.block.scan import Edges, Scope
from linkwright.decide.people import People, match, resolve
from linkwright.model.groups import Evidence
from linkwright.model.households import with_households
from linkwright.model.mixture import probability
from linkwright.model.saved import Model
from linkwright.run.fit import Job
from linkwright.run.inputs import Inputs
from linkwright.run.job import as_run, further, prepared, scanned, settled
from linkwright.run.kept import Kept
from linkwright.run.linkage import Linkage, pairs_frame
from linkwright.run.repeats import COMMON, Repeats
from linkwright.run.results.summary import facts
from linkwright.spec.types import File
from linkwright.work import spread, stage


def link(inputs: Inputs, saved: Model | None = None) -> Linkage:
    known, comparer = prepared(inputs, saved)
    records, files = known.records, inputs.spec.files
    job = Job(
        records,
        comparer,
        Scope(records.codes[0], records.codes[1]),
        True,
        inputs.spec.blocking,
        known.often,
        spare=known.spare,
    )

    def attempt() -> tuple[Model, Edges, list[int], list[People]]:
        model = settled(job, saved, inputs)
        edges, compared = scanned(job, model)
        stage("Deciding")
        return model, edges, compared, resolved(job, model, edges, known, files)

    model, edges, compared, people = attempt()
    if again := unforeseen(job, files, model, [each.repeated for each in people]):
        job, files = again
        model, edges, compared, people = attempt()
    return matched(inputs, files, job, model, edges, compared, people)


def unforeseen(
    job: Job, files: Sequence[File], model: Model, repeated: Sequence[int]
) -> tuple[Job, tuple[File, ...]] | None:
    """The job and files to start again with, if more rows proved `repeated` than the fit allowed for."""
    found = [
        not often and rows > max(3 * COMMON * model.mixture.matches, 20)
        for often, rows in zip(job.repeats, repeated, strict=True)
    ]
    files = tuple(
        structs.replace(file, duplicates="yes") if new else file for file, new in zip(files, found, strict=True)
    )
    return (replace(job, repeats=tuple(np.logical_or(job.repeats, found).tolist())), files) if any(found) else None


def link_facts(
    names: Sequence[str], model: Model, repeated: list[int], scarcity: float, added: float
) -> dict[str, Any]:
    """`added` is the matches expected among the pairs that no rule brought up, and that were compared all the same."""
    notes = [
        f"{name} repeats people: {rows:,} rows are further rows of someone in it. One-to-one holds "
        "between people, and every row of a linked person is linked."
        for name, rows in zip(names, repeated, strict=True)
        if rows
    ]
    unseen = float(max(model.unseen - added, model.unseen / 2)) + model.outside
    return {"log_scarcity": scarcity, "notes": notes, "unseen": unseen, "repeated_rows": repeated}


def resolved(job: Job, model: Model, edges: Edges, known: Repeats, files: Sequence[File]) -> list[People]:
    """Which rows of each file are one person."""
    records, comparer = job.records, job.comparer
    evidence, sides = Evidence(job.scope, comparer, model.mixture), (edges.a, edges.b)

    def people(t: int) -> People:
        stated = People.of(len(records.codes[t]), known.stated[t])
        # One of the papers' methods can take households for matches, which must not be read as repeats.
        if files[t].duplicates == "no" or (model.method and not job.repeats[t]):
            return stated
        return resolve(sides[t], sides[1 - t], edges.log_odds, records.codes[t], evidence, stated)

    return spread(people, range(2))


def matched(
    inputs: Inputs,
    files: Sequence[File],
    job: Job,
    model: Model,
    edges: Edges,
    compared: list[int],
    people: list[People],
) -> Linkage:
    """From scanned edges to links. An update comes in here too, with its old edges and its new ones."""
    records, comparer = job.records, job.comparer
    evidence = Evidence(job.scope, comparer, model.mixture)
    edges, households = with_households(edges, job.scope, records, model.mixture)
    matches = model.mixture.matches - model.unseen
    if any(map(len, job.spare)) and not model.method:  # the fit did not count their matches
        matches += probability(edges.log_odds[np.isin(edges.a, job.spare[0]) | np.isin(edges.b, job.spare[1])]).sum()
    found = match(edges, people[0], people[1], evidence, matches)
    edges = Edges.joined([edges, further(job, model, found.more_a, found.more_b)], len(model.fields))
    chance = np.append(found.probability, found.more_probability)
    pairs = pairs_frame(edges, model.mixture, chance, _household=np.pad(households, (0, len(found.more_a))))
    spec = as_run(structs.replace(inputs.spec, files=tuple(files)), records, model)
    names, repeated = [table.name for table in inputs.tables], [each.repeated for each in people]
    more = link_facts(names, model, repeated, found.log_scarcity, found.more_probability.sum())
    person = np.concatenate([people[0].person, people[1].person + len(people[0].person)]) if any(repeated) else None
    return Linkage(
        "link",
        spec,
        model,
        pairs,
        Kept.of(spec, inputs.tables, inputs.ids, records),
        facts(inputs, records, model, compared, **more),
        None if person is None else pl.DataFrame({"person": person}),
        reached=np.concatenate(job.reached) if job.reached else None,
    )
