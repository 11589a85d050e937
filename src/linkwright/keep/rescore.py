"""The pairs after an update: old ones keep their cells, and only new or corrected records are compared."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from msgspec import structs

from linkwright.arrays import Flags, Floats, Ints
from linkwright.block.scan import Edges, Scope
from linkwright.compare.comparer import Comparer
from linkwright.model.mixture import probability
from linkwright.model.one_to_one import connected
from linkwright.model.saved import Model
from linkwright.model.weights import BITS
from linkwright.records.table import Table
from linkwright.run.clusters import recluster, unseen_pairs
from linkwright.run.dedupe import many_copies
from linkwright.run.fit import Job
from linkwright.run.inputs import Inputs
from linkwright.run.job import further, scanned
from linkwright.run.kept import Kept
from linkwright.run.link import matched, resolved
from linkwright.run.linkage import LINK, NO_RULE, Linkage, pairs_frame
from linkwright.run.repeats import Repeats, repeats
from linkwright.spec.infer import Plan
from linkwright.work import both, stage

_OWN = ["a", "b", "weight", "probability", "rule", "status", "cells"]


@dataclass(frozen=True)
class Moves:
    """Over the tables laid end to end: the `earlier` row of each record, or -1, and whether it is `fresh`: added, or
    corrected. `before` is how many records there were."""

    earlier: Ints
    fresh: Flags
    before: int

    @cached_property
    def later(self) -> Ints:
        """The new row of each old record, or -1."""
        found = np.full(self.before + 1, -1, np.int32)
        found[self.earlier] = np.arange(len(self.earlier), dtype=np.int32)
        return found[:-1]

    @cached_property
    def standing(self) -> Ints:
        """As `later`, but -1 for a corrected record too."""
        return np.where(np.append(self.fresh, True)[self.later], np.int32(-1), self.later)

    def carry(self, values: Ints, fill: int) -> Ints:
        return np.append(values, values.dtype.type(fill))[self.earlier]


def outline(kept: Kept) -> Inputs:
    """Inputs whose tables have just the `person` column, which is all that the steps after encoding read."""
    tables = tuple(
        Table(name, {file.person: kept.whole(t).parts[file.person]} if file.person else {}, file.dialect)
        for t, (name, file) in enumerate(zip(kept.names, kept.spec.files, strict=True))
    )
    return Inputs(Plan(kept.spec), tables, tuple(map(kept.ids, range(len(tables)))), (0,) * len(tables))


def rescored(old: Linkage, kept: Kept, moves: Moves) -> Linkage:
    """Before the spec's decision. `reached` and the count of pairs compared are for the new comparisons alone."""
    inputs = outline(kept)
    lowest = old.model.lowest
    known, by_rows = both(lambda: repeats(inputs, kept.records), lambda: Comparer.of(kept.records, lowest))
    counted = kept.changed(kept.spec, known.records)
    comparer = Comparer([replace(each, bins=counted.bins(old.model, f)) for f, each in enumerate(by_rows.comparisons)])
    found = (_linked if old.task == "link" else _clustered)(old, inputs, known, comparer, moves)
    return replace(found, kept=kept.changed(found.spec, known.records))


def _scanned(job: Job, model: Model, a: Ints, b: Ints, reached: tuple[Flags, Flags]) -> tuple[Edges, Ints]:
    """Rows `a` of one side with rows `b` of the other. Within one table, `b` starts with `a`."""
    if not len(a) or not len(b):
        return Edges.joined([], len(model.fields)), np.zeros(len(model.rules), int)
    scope = Scope(job.scope.a.take(a, axis=0), job.scope.b.take(b, axis=0), job.scope.within)
    part = replace(job, scope=scope, reached=[])
    edges, compared = scanned(part, model)
    for flags, rows, own in zip(reached, (a, b), part.reached, strict=False):
        flags[rows[own]] = True
    return edges._replace(a=a[edges.a].astype(np.int32), b=b[edges.b].astype(np.int32)), np.array(compared)


def _scaled(old: Linkage, pairs: int) -> Model:
    """The same odds for every pattern, among a new number of pairs."""
    sizes, model = old.kept.sizes, old.model
    growth = max(pairs, 1) / (sizes[0] * sizes[1] if old.task == "link" else sum(sizes) * (sum(sizes) - 1) / 2)
    return _resized(model, model.mixture.sizes * growth)


def _resized(model: Model, sizes: Floats) -> Model:
    mixture = model.mixture.resized(sizes)
    growth = mixture.matches / max(model.mixture.matches, 1e-9)
    return replace(model, mixture=mixture, unseen=model.unseen * growth, outside=model.outside * growth, fitted_to="")


def _with_matches(old: Model, model: Model, before: Floats, stays: Flags, gained: Floats) -> Model:
    """The classes of matches grow together, so no weight changes. They grow as the edges do, each counted by the
    probability of its log odds: in proportion, since rivals and unseen matches bias both counts alike."""
    chance = probability(before)
    each = (old.mixture.matches + 5) / (chance.sum() + 5)
    matches = max(old.mixture.matches + each * (probability(gained).sum() - chance[~stays].sum()), 0.5)
    mixture = model.mixture
    return _resized(model, np.where(mixture.is_match, matches / max(mixture.matches, 1e-9), 1) * mixture.sizes)


def _linked(old: Linkage, inputs: Inputs, known: Repeats, comparer: Comparer, moves: Moves) -> Linkage:
    """One-to-one is settled again over all the edges, which costs little beside comparing."""
    records, files, size_a = known.records, inputs.spec.files, len(inputs.ids[0])
    job = Job(records, comparer, Scope(records.codes[0], records.codes[1]), True, old.model.rules, known.often)
    model, reached = _scaled(old, job.scope.pairs), np.zeros(len(moves.fresh), bool)
    fresh_a, fresh_b, sides = moves.fresh[:size_a], moves.fresh[size_a:], (reached[:size_a], reached[size_a:])
    first, count = _scanned(job, model, np.flatnonzero(fresh_a), np.arange(len(fresh_b)), sides)
    second, more = _scanned(job, model, np.flatnonzero(~fresh_a), np.flatnonzero(fresh_b), sides)

    pairs = old.pairs.filter(pl.col("rule") != NO_RULE)
    a, b = moves.standing[pairs["a"].to_numpy()], moves.standing[pairs["b"].to_numpy() + old.starts[1]]
    cells = pairs["cells"].to_numpy().reshape(-1, len(model.fields))
    earlier, stays = (
        Edges(a, b - size_a, cells, pairs["rule"].to_numpy(), model.mixture.log_odds(cells)),
        (a >= 0) & (b >= 0),
    )
    gained = np.append(first.log_odds, second.log_odds)
    model = _with_matches(old.model, model, earlier.log_odds, stays, gained)
    edges = Edges.joined([earlier.take(stays), first, second], len(model.fields))
    edges = edges._replace(log_odds=model.mixture.log_odds(edges.cells))
    stage("Deciding")
    found = matched(
        inputs, files, job, model, edges, (count + more).tolist(), resolved(job, model, edges, known, files)
    )
    return replace(found, reached=reached)


def _clustered(old: Linkage, inputs: Inputs, known: Repeats, comparer: Comparer, moves: Moves) -> Linkage:
    assert old.people is not None
    records, size = known.records, len(moves.fresh)
    codes = np.concatenate(records.codes) if len(records.codes) > 1 else records.codes[0]
    job = Job(records, comparer, Scope(codes, codes, True), False, old.model.rules)
    model, reached, fresh = _scaled(old, job.scope.pairs), np.zeros(size, bool), np.flatnonzero(moves.fresh)
    copy, first, spare = many_copies(inputs, records, codes, fresh)
    probes = np.setdiff1d(fresh, copy[spare])
    edges, compared = _scanned(job, model, probes, np.append(probes, np.flatnonzero(~moves.fresh)), (reached, reached))
    # Some levels have a direction, so each pair is put as a new run would have it.
    turned = further(job, model, np.minimum(edges.a, edges.b), np.maximum(edges.a, edges.b))._replace(rule=edges.rule)
    edges = Edges.joined([turned, further(job, model, first[spare], copy[spare])], len(model.fields))
    reached[copy] = True

    was_a, was_b = (old.pairs[side].to_numpy() for side in "ab")
    a, b = moves.standing[was_a], moves.standing[was_b]
    stays, odds = (a >= 0) & (b >= 0), old.pairs["weight"].to_numpy() / BITS + model.mixture.prior_log_odds
    added = pairs_frame(edges, model.mixture, np.zeros(len(edges.a)))
    model = _with_matches(old.model, model, odds, stays, edges.log_odds)
    pairs = old.pairs.select(_OWN).with_columns(a=a, b=b).filter(stays)
    pairs = pl.concat([pairs, added.cast(pairs.schema)], rechunk=True)
    a, b = pairs["a"].to_numpy(), pairs["b"].to_numpy()
    order = np.argsort(a.astype(np.int64) << 32 | b, kind="stable")
    pairs, a, b = pairs[order], a[order], b[order]

    for start, stated in zip(np.cumsum([0, *map(len, records.codes)]), known.stated, strict=False):
        if stated is not None:
            copy, first = np.append(copy, start + np.arange(len(stated))), np.append(first, start + stated)
    tied, person = (regrouped(old.people[name].to_numpy(), moves.standing, size) for name in ("tied", "person"))
    tied = _joined(tied, copy, first)
    # Whatever an edge, a tie or an old cluster connects to a change is clustered again.
    component = _joined(_joined(tied, np.arange(size), person), a, b)
    stirred, left = np.zeros(size + 1, bool), np.flatnonzero(moves.standing < 0)
    bereft = np.zeros(moves.before, bool)
    bereft[old.people["person"].to_numpy()[left]] = True
    near = [fresh, moves.standing[was_a[~stays]], moves.standing[was_b[~stays]]]
    near += [moves.standing[bereft[old.people["person"].to_numpy()]]] if len(left) else []
    stirred[np.append(component, size)[np.concatenate(near)]] = True
    again = stirred[component]

    people = pl.DataFrame({"tied": tied, "person": person}).with_columns(
        cluster=pl.lit(0, pl.Int64),
        weakest_link=moves.carry(old.people["weakest_link"].to_numpy(), 1),
        doubtful=moves.carry(old.people["doubtful"].to_numpy(), 0),
    )
    facts = old.facts | {"compared": compared.tolist(), "unseen": model.unseen + model.outside}
    kept = Kept.of(inputs.spec, inputs.tables, inputs.ids, records)
    whole = Linkage("dedupe", inputs.spec, model, pairs, kept, facts, people, reached=reached)
    return _reclustered(whole, np.flatnonzero(again), again[a], comparer, old)


def regrouped(group: Ints, later: Ints, size: int) -> Ints:
    """Groups that are known by one of their rows, after rows have moved to `later`, or gone. The rest stand alone."""
    found = np.arange(size, dtype=np.int32)
    rows = np.flatnonzero((group != np.arange(len(group), dtype=np.int32)) & (later >= 0))
    heads = later.copy()
    orphans = rows[later[group[rows]] < 0]
    heads[group[orphans]] = later[orphans]
    found[later[rows]] = heads[group[rows]]
    return found


def _joined(group: Ints, a: Ints, b: Ints) -> Ints:
    return connected(group[a], group[b], len(group))[group]


def _reclustered(whole: Linkage, rows: Ints, edges: Flags, comparer: Comparer, old: Linkage) -> Linkage:
    """Cluster just these `rows`, whose pairs are `edges`, as a deduplication of their own."""
    assert whole.people is not None
    kept, starts, local = whole.kept, whole.starts, np.zeros(whole.starts[-1], np.int32)
    local[rows] = np.arange(len(rows))
    own = [rows[(start <= rows) & (rows < stop)] - start for start, stop in zip(starts, starts[1:], strict=False)]
    records = replace(kept.records, codes=tuple(c[some] for c, some in zip(kept.records.codes, own, strict=True)))
    ids = [kept.ids(t).gather(some) for t, some in enumerate(own)]
    few = Kept.of(whole.spec, [kept.whole(t).select([]) for t in range(len(own))], ids, records)
    pairs = whole.pairs.filter(edges)
    pairs = pairs.with_columns(a=local[pairs["a"].to_numpy()], b=local[pairs["b"].to_numpy()])
    tied = pl.DataFrame({"tied": local[whole.people["tied"].to_numpy()[rows]]})
    part = recluster(replace(whole, pairs=pairs, kept=few, people=tied), comparer=comparer)
    assert part.people is not None

    def patched(frame: pl.DataFrame, at: Ints, found: pl.DataFrame) -> pl.DataFrame:
        return frame.with_columns(frame[column.name].clone().scatter(at, column) for column in found)

    found = part.people.select(
        "weakest_link", "doubtful", person=rows[part.people["person"].to_numpy()].astype(np.int32)
    )
    people = patched(whole.people, rows, found)
    pairs = patched(whole.pairs, np.flatnonzero(edges), part.pairs.select("probability", "status"))
    # The other clusters keep their share of the expected errors, as their pairs' probabilities apportion it.
    errors, others, before = dict(part.facts["cluster_errors"]), _errors(pairs.filter(~edges)), _errors(old.pairs)
    for name in ("false", "missed"):
        errors[name] += old.facts["cluster_errors"][name] * min(others[name] / max(before[name], 1e-12), 1)
    errors["unseen"] = unseen_pairs(whole, people["person"].to_numpy(), pairs["status"].to_numpy() == LINK)
    return replace(whole, pairs=pairs, people=people, facts=whole.facts | {"cluster_errors": errors})


def _errors(pairs: pl.DataFrame) -> dict[str, float]:
    linked, chance = pl.col("status") == LINK, pl.col("probability")
    return pairs.select(false=(1 - chance).filter(linked).sum(), missed=chance.filter(~linked).sum()).row(0, named=True)


def refitted(old: Linkage, kept: Kept, rules_stated: bool) -> Linkage:
    """A new fit and a full scan, from the rows that the run holds."""
    from linkwright.run.dedupe import dedupe
    from linkwright.run.link import link
    from linkwright.run.stated.passes import link_in_passes

    plan = Plan(kept.spec if rules_stated else structs.replace(kept.spec, blocking=None))
    inputs = replace(outline(kept), plan=plan, tables=tuple(map(kept.whole, range(len(kept.sizes)))))
    return dedupe(inputs) if old.task == "dedupe" else (link_in_passes if old.spec.passes else link)(inputs, None)
