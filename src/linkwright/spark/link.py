"""Linking on Spark. What the whole job shares is added up from counts, and then each piece is decided alone."""

from collections import Counter
from typing import Any

import numpy as np
import polars as pl
from msgspec import structs

from linkwright.arrays import Floats
from linkwright.block.scan import Edges
from linkwright.decide.people import (
    Claims,
    People,
    claims_of,
    likely_pairs,
    match_under,
    merged,
    repeat_rate,
    scarcity_of,
)
from linkwright.model.groups import Evidence
from linkwright.model.households import has_movers, sure_movers
from linkwright.model.mixture import probability
from linkwright.model.saved import Model
from linkwright.run.fit import Job
from linkwright.run.inputs import Inputs
from linkwright.run.job import as_run, further, settled
from linkwright.run.link import link_facts, unforeseen
from linkwright.run.linkage import Linkage, pairs_frame
from linkwright.spark.cluster import Parts, each, total
from linkwright.spark.components import Piece, pieces
from linkwright.spark.fitting import SparkJob
from linkwright.spark.households import homes, with_households
from linkwright.spark.outcome import Outcome, piece_facts
from linkwright.spark.rows import Shared
from linkwright.spark.scanning import scanned
from linkwright.spec.types import File
from linkwright.work import stage


def link(inputs: Inputs, job: Any, saved: Model | None) -> Outcome:
    files, names = inputs.spec.files, [table.name for table in inputs.tables]
    for last in (False, True):
        model = settled(job, saved)
        stage("Comparing pairs")
        found = scanned(job.cluster, job.rows, model, False)
        stage("Deciding")
        resolved = _resolved(job, model, pieces(job.cluster, job.rows, found, False), files)
        repeated, likely, unfitted = total(resolved, lambda own: _counts(*own))
        if last or not (again := unforeseen(job, files, model, repeated)):
            break
        job, files = again
    people = [len(codes) - rows for codes, rows in zip(job.records.codes, repeated, strict=True)]
    scarcity = scarcity_of(people, model.mixture.matches - model.unseen + unfitted, likely if any(repeated) else None)
    shared, spec = job.rows.shared, as_run(structs.replace(inputs.spec, files=files), job.records, model)

    def decided(own: tuple[Piece, Edges, list[People]]) -> tuple[Linkage, float]:
        piece, edges, (a, b) = own
        evidence = _evidence(piece, shared, model)
        made = match_under(edges, a, b, evidence, scarcity)
        more = further(Job(shared.records, shared.comparer, evidence.scope, True), model, made.more_a, made.more_b)
        chance = np.append(made.probability, made.more_probability)
        pairs = pairs_frame(Edges.joined([edges, more], len(model.fields)), model.mixture, chance)
        person = pl.DataFrame({"person": np.append(a.person, b.person + len(a.person))}) if any(repeated) else None
        kept = piece.kept(spec, names, shared.records)
        return Linkage("link", spec, model, pairs, kept, piece_facts(model), person), made.more_probability.sum()

    outcome, added = Outcome.of("link", inputs, job, spec, model, resolved, decided, saved is not None)
    return outcome.summed(found.compared, link_facts(names, model, repeated, scarcity, sum(added)))


def _counts(piece: Piece, edges: Edges, people: list[People]) -> tuple[list[int], Floats, float]:
    """The further rows of each file, the `likely_pairs`, and the matches of the rows that the fit did without."""
    left_out = np.zeros(len(edges.a), bool)
    for table, rows in zip(piece.tables, edges[:2], strict=True):
        left_out |= table["unfitted"].to_numpy()[rows] if "unfitted" in table else False
    likely = likely_pairs(edges, people[0], people[1])
    return [own.repeated for own in people], likely, float(probability(edges.log_odds[left_out]).sum())


def _evidence(piece: Piece, shared: Shared, model: Model) -> Evidence:
    return Evidence(piece.scope, shared.comparer, model.mixture)


def _resolved(job: SparkJob, model: Model, parts: Parts, files: tuple[File, ...]) -> Parts:
    """Each piece, its edges with the household evidence, and the people of each file."""
    shared, moving = job.rows.shared, has_movers(model.mixture)

    def claims(piece: Piece, t: int) -> tuple[Claims, Any, Evidence, People]:
        evidence, edges = _evidence(piece, shared, model), piece.edges
        codes, alone = (evidence.scope.a, evidence.scope.b)[t], People.of(len(piece.tables[t]))
        return claims_of(edges[t], edges[1 - t], edges.log_odds, codes, evidence, alone), codes, evidence, alone

    def counted(piece: Piece) -> tuple[int, list[Any]]:
        found = [claims(piece, t)[0] for t in range(2)]
        likest = [Counter(dict(zip(*np.unique(own.likest.round(2), return_counts=True), strict=True))) for own in found]
        movers = sure_movers(piece.edges, homes(piece, shared)) if moving else 0
        return movers, [(odds, own.people) for odds, own in zip(likest, found, strict=True)]

    movers, sides = total(parts, counted)
    rates = [repeat_rate(np.array([*odds]), np.array([*odds.values()]), people) for odds, people in sides]

    def people(piece: Piece, t: int) -> People:
        found, codes, evidence, alone = claims(piece, t)
        return alone if files[t].duplicates == "no" else merged(found, rates[t], codes, evidence, alone)

    if moving:
        parts = with_households(job.cluster, parts, shared, model.mixture, movers)
    else:
        parts = each(parts, lambda piece: (piece, piece.edges))
    return job.cluster.kept(each(parts, lambda both: (*both, [people(both[0], t) for t in range(2)])))
