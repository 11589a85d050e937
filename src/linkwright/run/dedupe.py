"""Deduplicating one table, or several together."""

from dataclasses import replace

import numpy as np
import polars as pl

from linkwright.arrays import Ints
from linkwright.block.sample import content_hashes
from linkwright.block.scan import Scope
from linkwright.compare.comparer import Comparer
from linkwright.decide.cluster import Constraints, cluster
from linkwright.model.groups import Evidence
from linkwright.model.saved import Model
from linkwright.run.fit import Job
from linkwright.run.inputs import Inputs
from linkwright.run.job import as_run, encoded, scanned, settled
from linkwright.run.kept import Kept
from linkwright.run.linkage import Linkage, in_order, pairs_frame
from linkwright.run.summary import facts
import os

def dedupe(inputs: Inputs, saved: Model | None = None) -> Linkage:
    records = encoded(inputs, saved)
    for again in range(int(os.environ.get("AGAIN",1))):
        comparer = Comparer.of(records, saved and [field.lowest for field in saved.fields])
        codes = np.concatenate(records.codes)
        job = Job(records, comparer, Scope(codes, codes, True), False, inputs.spec.blocking)
        model = settled(job, saved)
        edges, compared = scanned(job, model)
        edges = in_order(edges)
        found = cluster(edges.a, edges.b, edges.log_odds, content_hashes(codes), Evidence(job.scope, comparer, model.mixture), Constraints(), float(os.environ.get("CUT",0)))
        records = records.recounted([1/np.bincount(found.person)[found.person]])
    pairs = pairs_frame(edges, model.mixture, found.probability)
    spec = as_run(inputs.spec, records, model)
    kept = Kept.of(spec, inputs.tables, inputs.ids, records)
    print(found.false_pairs, found.missed_pairs)
    return Linkage("dedupe", spec, model, pairs, kept, facts(inputs, records, model, compared), pl.DataFrame({"person": found.person}))
