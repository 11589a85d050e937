"""Deduplicating one table, or several together."""

import numpy as np
import polars as pl
from msgspec import structs

from linkwright.arrays import Ints
from linkwright.block.copies import copies
from linkwright.block.crowds import with_crowds
from linkwright.block.scan import Edges, Scope
from linkwright.compare.encode import Records
from linkwright.errors import SpecError
from linkwright.model.one_to_one import connected
from linkwright.model.saved import Model
from linkwright.records.encode import tally
from linkwright.run.clusters import recluster, sources
from linkwright.run.fit import Job
from linkwright.run.inputs import Inputs, SpecSource, spec_of
from linkwright.run.job import as_run, further, prepared, scanned, settled
from linkwright.run.kept import Kept
from linkwright.run.linkage import Linkage, pairs_frame
from linkwright.run.results.summary import facts
from linkwright.spec.types import Clustering, Spec
from linkwright.work import spread

_COPIES_COMPARED = 3  # of one row. The rest would add pairs by the square, and no evidence


def dedupe(inputs: Inputs, saved: Model | None = None) -> Linkage:
    known, comparer = prepared(inputs, saved)
    records = known.records
    codes = np.concatenate(records.codes) if len(records.codes) > 1 else records.codes[0]
    copy, first, spare = many_copies(inputs, records, codes)
    spare &= inputs.spec.model is None  # the papers' methods count every pair
    rows = np.delete(np.arange(len(codes), dtype=np.int32), copy[spare])
    some = codes[rows] if spare.any() else codes
    job = Job(records, comparer, Scope(some, some, True), False, inputs.spec.blocking)
    model = settled(job, saved, inputs)
    edges, compared = scanned(job, model)
    whole = Job(records, comparer, Scope(codes, codes, True), False)
    edges = edges._replace(a=rows[edges.a], b=rows[edges.b])
    edges = Edges.joined([edges, further(whole, model, first[spare], copy[spare])], len(model.fields))
    pairs = pairs_frame(edges, model.mixture, np.zeros(len(edges.a)))
    reached = np.ones(len(codes), bool) if job.reached else None
    if reached is not None:
        reached[rows] = job.reached[0] | job.reached[1]
    del edges, job, some  # clustering is the peak of memory

    for start, stated in zip(np.cumsum([0, *map(len, records.codes)]), known.stated, strict=False):
        if stated is not None:
            copy, first = np.append(copy, start + np.arange(len(stated))), np.append(first, start + stated)
    spec = as_run(inputs.spec, records, model)
    unclustered = Linkage(
        "dedupe",
        spec,
        model,
        pairs,
        Kept.of(spec, inputs.tables, inputs.ids, records),
        facts(inputs, records, model, compared),
        pl.DataFrame({"tied": connected(copy, first, len(codes))}),
        reached=reached,
    )
    return recluster(unclustered, comparer=comparer)


def with_clustering(source: SpecSource, method: str | None, threshold: float | None) -> Spec:
    spec = spec_of(source)
    if method not in (None, "groups", "components"):
        raise SpecError(f'clustering cannot be "{method}". Choose from: groups, components.')
    if threshold is not None and not 0 < threshold < 1:
        raise SpecError(f"threshold is {threshold:g}. Give a probability between 0 and 1, such as 0.9.")
    given = {name: value for name, value in (("method", method), ("threshold", threshold)) if value}
    return (
        structs.replace(spec, clustering=structs.replace(spec.clustering or Clustering(), **given)) if given else spec
    )


def many_copies(inputs: Inputs, records: Records, codes: Ints, among: Ints | None = None) -> tuple[Ints, Ints, Ints]:
    """The copies of each row that has many: their rows, their first row, and whether each need not be compared."""
    some = codes if among is None else codes[among]
    counts = spread(lambda f: tally(some[:, f], len(records.values[f])), range(len(records.values)))
    if among is not None:  # an update looks among its own rows, but judges them by the whole
        counts = [np.maximum(own, each.sum(axis=0)) for own, each in zip(counts, records.counts, strict=True)]
    copy, first = copies(records.fields, some, counts, among=len(codes))
    copy, first = with_crowds(records, codes, copy, first) if among is None else (among[copy], among[first])
    return spared(copy, first, sources(inputs.spec, [len(each) for each in records.codes]))


def spared(copy: Ints, first: Ints, alone: Ints | None) -> tuple[Ints, Ints, Ints]:
    """`alone` marks the rows of tables that are free of duplicates."""
    free = np.ones(len(copy), bool) if alone is None else (alone[copy] | alone[first]) == 0
    order = np.flatnonzero(free)[np.argsort(first[free], kind="stable")]  # crowds come last, and in no order
    copy, first = copy[order], first[order]
    before, after = np.searchsorted(first, first), np.searchsorted(first, first, "right")
    many = after - before >= _COPIES_COMPARED
    return copy[many], first[many], (np.arange(len(copy)) - before >= _COPIES_COMPARED - 1)[many]
