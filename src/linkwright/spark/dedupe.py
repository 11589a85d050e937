"""Deduplicating on Spark. No cluster reaches beyond a component, so each piece is clustered alone."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from linkwright.arrays import Ints
from linkwright.block.scan import Edges, Scope
from linkwright.model.saved import Model
from linkwright.run.clusters import recluster, unseen_among
from linkwright.run.fit import Job
from linkwright.run.inputs import Inputs
from linkwright.run.job import as_run, further, settled
from linkwright.run.linkage import Linkage, pairs_frame
from linkwright.spark.components import Piece, pieces
from linkwright.spark.fitting import SparkJob
from linkwright.spark.outcome import Outcome, piece_facts
from linkwright.spark.rows import codes_of
from linkwright.spark.scanning import scanned
from linkwright.work import stage


def dedupe(inputs: Inputs, job: SparkJob, saved: Model | None) -> Outcome:
    model, shared, names = settled(job, saved), job.rows.shared, [table.name for table in inputs.tables]
    stage("Comparing pairs")
    found, spec = scanned(job.cluster, job.rows, model, True), as_run(inputs.spec, job.records, model)
    stage("Clustering")

    def clustered(piece: Piece) -> tuple[Linkage, Ints]:
        rows = pl.concat(piece.tables)
        codes, tied, spare = codes_of(rows), np.searchsorted(rows["row"], rows["tied"]), np.flatnonzero(rows["spare"])
        whole = Job(shared.records, shared.comparer, Scope(codes, codes, True), False)
        edges = Edges.joined([piece.edges, further(whole, model, tied[spare], spare)], len(model.fields))
        pairs, kept = pairs_frame(edges, model.mixture, np.zeros(len(edges.a))), piece.kept(spec, names, shared.records)
        linkage = Linkage("dedupe", spec, model, pairs, kept, piece_facts(model), pl.DataFrame({"tied": tied}))
        linkage = recluster(linkage, comparer=shared.comparer)
        people: Any = linkage.people
        sizes = np.unique(np.bincount(people["person"].to_numpy()), return_counts=True)
        errors = linkage.facts["cluster_errors"] | {"unseen": 0.0}
        return replace(linkage, facts=linkage.facts | {"cluster_errors": errors}), np.array(sizes)

    parts = pieces(job.cluster, job.rows, found, True)
    outcome, sizes = Outcome.of("dedupe", inputs, job, spec, model, parts, clustered, saved is not None)
    size, count = np.concatenate(sizes, axis=1)
    inside = sum(own["links"] for own in outcome.summaries)
    return outcome.summed(
        found.compared, {"unseen": unseen_among(size, count, inside, model.unseen, model.mixture.matches)}
    )
