"""The model of a run whose spec has a [model] table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from linkwright.arrays import Ints
from linkwright.block.count import Block, Tally
from linkwright.compare.cells import BINS, Axis, distinct
from linkwright.errors import ModelError
from linkwright.model import em
from linkwright.model.classic.rivals import Contest, contenders
from linkwright.model.classic.table import Spread, Table, tables
from linkwright.model.mixture import Class, Fixed, Mixture
from linkwright.model.one_to_one import log_scarcity
from linkwright.model.saved import Model
from linkwright.run.estimation.labels import read_labels
from linkwright.run.estimation.methods import fit_method
from linkwright.run.fit import FLOOR, Job, compared, fit
from linkwright.spec.method import Method
from linkwright.work import stage

ALL_PAIRS = 2_500_000  # with no rules in the spec, a job up to this size compares every pair
_AGREED = 0.05  # of the matches
_REVIEWED = ("one-to-one", "textbook", "three-class", "refinement")  # reviewed pairs are too odd to count m from


def fit_by_method(job: Job, method: Method, ids: Sequence[pl.Series] = (), *, filtered: bool = False) -> Model:
    """A method's weights are conditional on the block, so they cannot say what lies outside it. The default model is
    fitted too, to estimate the matches that blocking loses and to search for rules where the spec has none.

    `ids` are each table's, for reading labels. Those may name rows that are absent if the tables were `filtered`.
    """
    sides = [pl.concat(ids)] if ids and job.scope.within else ids
    labels = read_labels(method.labels, *sides, lenient=filtered) if method.labels else None
    labels = job.known or labels
    if job.known and method.method not in _REVIEWED:
        raise ModelError(f'The method "{method.method}" cannot learn from reviewed pairs. Choose an EM method.')
    labels = labels or job.known
    whole = job.rules == ((),) or (job.rules is None and job.scope.pairs <= ALL_PAIRS)
    default = None if whole else fit(job)
    rules = default.rules if default else ((),)
    fitted = fit_method(method, job.records, job.comparer, job.scope, rules, labels, repeats=not _single(job))
    warnings = [text for text in fitted.warnings if not text.startswith("EM did not converge")]
    if (method.method, fitted.name) == ("one-to-one", "textbook") and not job.scope.within:
        warnings.append("A record can have several matches here, so the weights are textbook EM's, not one-to-one.")
    mixture = portable(fitted.fit.mixture)
    if default and fitted.name != "labelled":
        warnings += _second_opinion(mixture.matches, default.mixture.matches - default.unseen)
    floor, dropped = _screened(job, mixture, fitted.problem.shape.tally, fitted.fit)
    return Model(
        default.fields if default else compared(job.records.fields, job.comparer),
        mixture,
        rules,
        floor,
        dropped,
        bool(fitted.fit.converged),
        fitted.fit.trace,
        job.digest,
        tuple(warnings),
        method=fitted.name,
        outside=default.unseen if default else 0.0,
    )


def refit_by_method(job: Job, model: Model) -> Model:
    """A method's saved model for other records: its weights stay, and the class sizes are fitted to the block."""
    rules = model.rules if job.rules is None else job.rules
    if (model.fitted_to, model.rules) == (job.digest, rules):
        return model
    block = Block(job.scope, rules, job.comparer, _told_apart(model.mixture, len(model.fields)))
    tally, mixture = block.tally(), model.mixture
    stage("Fitting the class sizes")
    most = min(block.sizes) if _single(job) else np.inf

    def sized(found: Mixture, counts: object = None) -> Mixture:
        sizes = np.maximum(found.sizes, 1e-9)
        sizes *= max(tally.counts.sum(), 1) / sizes.sum()
        return found.resized(np.where(found.is_match, np.minimum(sizes, most), sizes))

    def distance(old: Mixture, new: Mixture, counts: object) -> float:
        return float((np.abs(new.sizes - old.sizes) / (new.sizes + 10)).max())

    mixture, patterns = sized(mixture), em.Patterns(tally.cells, tally.counts)
    if model.method == "one-to-one" and _single(job) and len(tally.counts):
        patterns = Contest.of(block, tally).with_rivals(patterns, contenders(mixture, tally, min(block.sizes)))
    fitted = em.fit(mixture, patterns, max_iterations=500, constrain=sized, distance=distance)
    floor, dropped = _screened(job, fitted.mixture, tally, fitted)
    changed = [
        "The model's weights are conditional on the blocking rules that it was fitted under, and these differ. "
        "Fit a new model for these rules."
    ] * (set(rules) != set(model.rules))
    return replace(
        model,
        mixture=fitted.mixture,
        rules=rules,
        floor=floor,
        unseen=dropped,
        outside=model.outside * fitted.mixture.matches / max(model.mixture.matches, 1),
        converged=bool(fitted.converged),
        trace=fitted.trace,
        fitted_to=job.digest,
        warnings=(*model.warnings, *changed),
    )


def _second_opinion(matches: float, expected: float) -> list[str]:
    if abs(matches - expected) <= _AGREED * expected + 3 * np.sqrt(max(expected, 0) + 1):
        return []
    return [
        f"The method finds {matches:,.0f} matches in its block, and the default model {expected:,.0f}, so its "
        "estimates of its own errors are in doubt. Give fields that change together, such as the parts of an address, "
        "an interaction, or leave out the [model] table."
    ]


def _single(job: Job) -> bool:
    return job.one_to_one and not any(job.repeats)


def _screened(job: Job, mixture: Mixture, tally: Tally, fitted: em.Fit) -> tuple[float, float]:
    """The log odds that a pair needs to be kept, and the matches that are expected below that."""
    scarcity = log_scarcity(len(job.scope.a), len(job.scope.b), mixture.matches) if job.one_to_one else 0
    floor = float(FLOOR - min(scarcity, np.log(300)))
    return floor, float(fitted.mass[fitted.mixture.is_match][:, mixture.log_odds(tally.cells) < floor].sum())


def _told_apart(mixture: Mixture, fields: int) -> Ints:
    """[fields, 256]: one cell for all those of a field that every table puts in the same place."""
    merged = np.zeros((fields, 256), np.uint8)
    for f in range(fields):
        if lookups := [axis.lookup for axes in mixture.shapes for axis in axes if axis.field == f]:
            _, first, which = np.unique(distinct(np.column_stack(lookups))[1], return_index=True, return_inverse=True)
            merged[f] = first[which]
    return merged


def portable(mixture: Mixture) -> Mixture:
    """The same odds in the form that a saved model has: the main class of non-matches comes first, and each field
    has a table of its own that includes its frequency weights."""
    classes: list[Class] = []
    factors: list[Fixed] = []
    for k in (*range(1, len(mixture.classes)), 0):
        own = [mixture.factors[at] for at in mixture.classes[k].factors]
        spreads = {each.field: each for each in own if isinstance(each, Spread)}
        found = [
            _with_frequency(part, spreads.get(field))
            for table in tables(mixture, k).values()
            for field, part in zip(table.fields, _by_field(table), strict=True)
        ]
        classes.append(replace(mixture.classes[k], factors=tuple(range(len(factors), len(factors) + len(found)))))
        factors += found
    return Mixture(tuple(classes), tuple(factors)).frozen()


def _by_field(table: Table) -> list[Fixed]:
    """Each field but the last has its margin, so that it has its own term in an explanation. The last has the rest."""
    parts, rest = [], table.log_table
    for at, field in enumerate(table.fields[:-1]):
        margin = replace(table, fields=(field,), joint=table.margin(field)).log_table
        rest = rest - margin.reshape([-1 if axis == at else 1 for axis in range(rest.ndim)])
        parts.append(Fixed((field.axis,), margin))
    return [*parts, Fixed(table.axes, rest)]


def _with_frequency(part: Fixed, spread: Spread | None) -> Fixed:
    """Agreement on the last field, at position 0, becomes a position for each frequency bin."""
    if spread is None:
        return part
    bins, last, table = spread.axes[0].lookup.astype(int), part.axes[-1], part.log_table
    axis = Axis.of(last.field, np.where(bins, bins - 1, last.lookup + BINS - 1))
    return Fixed((*part.axes[:-1], axis), np.concatenate([table[..., :1] + spread.log_table[1:], table[..., 1:]], -1))
