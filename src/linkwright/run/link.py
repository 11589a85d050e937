"""Linking two tables."""

from dataclasses import replace

import numpy as np
import polars as pl
from msgspec import structs

from linkwright.block.scan import Edges, Scope
from linkwright.compare.comparer import Comparer
from linkwright.decide.people import People, match, resolve
from linkwright.model.groups import Evidence
from linkwright.model.saved import Model
from linkwright.run.fit import Job
from linkwright.run.inputs import Inputs
from linkwright.run.job import as_run, encoded, further, scanned, settled
from linkwright.run.kept import Kept
from linkwright.run.linkage import Linkage, pairs_frame
from linkwright.run.repeats import COMMON, repeats
from linkwright.run.summary import facts
from linkwright.work import spread, stage


def link(inputs: Inputs, saved: Model | None = None) -> Linkage:
    known = repeats(inputs, encoded(inputs, saved))
    records, files = known.records, inputs.spec.files
    comparer = Comparer.of(records, saved and [field.lowest for field in saved.fields])
    job = Job(records, comparer, Scope(*records.codes), True, inputs.spec.blocking, known.often)

    def attempt() -> tuple[Model, Edges, list[int], list[People]]:
        model = settled(job, saved, inputs)
        edges, compared = scanned(job, model)
        stage("Deciding")
        evidence, sides = Evidence(job.scope, comparer, model.mixture), (edges.a, edges.b)

        def people(t: int) -> People:
            stated = People.of(len(records.codes[t]), known.stated[t])
            if files[t].duplicates == "no":
                return stated
            return resolve(sides[t], sides[1 - t], edges.log_odds, records.codes[t], evidence, stated)

        return model, edges, compared, spread(people, range(2))

    model, edges, compared, people = attempt()
    unforeseen = [
        not often and each.repeated > max(3 * COMMON * model.mixture.matches, 20)
        for often, each in zip(job.repeats, people, strict=True)
    ]
    if any(unforeseen):
        files = tuple(
            structs.replace(file, duplicates="yes") if found else file
            for file, found in zip(files, unforeseen, strict=True)
        )
        job = replace(job, repeats=tuple(np.logical_or(job.repeats, unforeseen).tolist()))
        model, edges, compared, people = attempt()

    evidence = Evidence(job.scope, comparer, model.mixture)
    found = match(edges, *people, evidence, model.mixture.matches - model.unseen)
    edges = Edges.joined([edges, further(job, model, found.more_a, found.more_b)], len(model.fields))
    pairs = pairs_frame(edges, model.mixture, np.append(found.probability, found.more_probability))
    spec = as_run(structs.replace(inputs.spec, files=files), records, model)
    notes = [
        f"{table.name} repeats people: {each.repeated:,} rows are further rows of someone in it. One-to-one holds "
        "between people, and every row of a linked person is linked."
        for table, each in zip(inputs.tables, people, strict=True)
        if each.repeated
    ]
    unseen = max(model.unseen - found.more_probability.sum(), model.unseen / 2)
    more = {"log_scarcity": found.log_scarcity, "notes": notes, "unseen": float(unseen) + model.outside}
    more["repeated_rows"] = [each.repeated for each in people]
    person = np.concatenate([people[0].person, people[1].person + len(people[0].person)]) if notes else None
    return Linkage(
        "link",
        spec,
        model,
        pairs,
        Kept.of(spec, inputs.tables, inputs.ids, records),
        facts(inputs, records, model, compared, **more),
        None if person is None else pl.DataFrame({"person": person}),
    )
