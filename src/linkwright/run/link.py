"""Linking two tables."""

from linkwright.block.scan import Scope
from linkwright.compare.comparer import Comparer
from linkwright.model.one_to_one import log_scarcity, probabilities
from linkwright.model.saved import Model
from linkwright.run.fit import Job
from linkwright.run.inputs import Inputs
from linkwright.run.job import as_run, encoded, scanned, settled
from linkwright.run.kept import Kept
from linkwright.run.linkage import Linkage, in_order, pairs_frame
from linkwright.run.summary import facts
from linkwright.work import stage


def link(inputs: Inputs, saved: Model | None = None) -> Linkage:
    records = encoded(inputs, saved)
    comparer = Comparer.of(records, saved and [field.lowest for field in saved.fields])
    job = Job(records, comparer, Scope(*records.codes), True, inputs.spec.blocking)
    model = settled(job, saved)
    edges, compared = scanned(job, model)
    stage("Deciding")
    edges = in_order(edges)
    scarcity = log_scarcity(len(job.scope.a), len(job.scope.b), model.mixture.matches - model.unseen)
    pairs = pairs_frame(edges, model.mixture, probabilities(edges.a, edges.b, edges.log_odds + scarcity))
    spec = as_run(inputs.spec, records, model)
    kept = Kept.of(spec, inputs.tables, inputs.ids, records)
    return Linkage("link", spec, model, pairs, kept, facts(inputs, records, model, compared, log_scarcity=scarcity))
