"""The model of a run whose spec has a [model] table."""

from dataclasses import replace

import numpy as np
from msgspec import structs

from linkwright.compare.cells import BINS, Axis
from linkwright.model.classic.table import Spread, Table, tables
from linkwright.model.mixture import Fixed, Mixture
from linkwright.model.one_to_one import log_scarcity
from linkwright.model.saved import Model
from linkwright.run.fit import FLOOR, Job, compared, fit
from linkwright.run.labels import Labels
from linkwright.run.methods import fit_method
from linkwright.spec.method import Method

ALL_PAIRS = 100_000_000  # with no rules in the spec, a job up to this size compares every pair


def fit_by_method(job: Job, method: Method, labels: Labels | None = None) -> Model:
    """A method's weights are conditional on the block, so they cannot say what lies outside it. The default model is
    fitted too, to estimate the matches that blocking loses and to search for rules where the spec has none."""
    whole = job.rules == ((),) or (job.rules is None and job.scope.pairs <= ALL_PAIRS)
    default = None if whole else fit(job)
    rules = default.rules if default else ((),)
    if method.method == "one-to-one" and not job.one_to_one:
        method = structs.replace(method, method="textbook")
    fitted = fit_method(method, job.records, job.comparer, job.scope, rules, labels)
    mixture, sizes = portable(fitted.fit.mixture), (len(job.scope.a), len(job.scope.b))
    floor = FLOOR - (min(log_scarcity(*sizes, mixture.matches), np.log(300)) if job.one_to_one else 0)
    tally = fitted.problem.shape.tally
    dropped = fitted.fit.mass[0][mixture.log_odds(tally.cells) < floor].sum()
    return Model(
        compared(job.records.fields, job.comparer),
        mixture,
        rules,
        float(floor),
        float(dropped + (default.unseen if default else 0)),
        bool(fitted.fit.converged),
        fitted.fit.trace,
        job.digest,
        tuple(text for text in fitted.warnings if not text.startswith("EM did not converge")),
    )


def portable(mixture: Mixture) -> Mixture:
    """The same odds in the form that a saved model has: the main class of non-matches comes first, and a field's
    frequency weights are part of the table that holds it."""
    classes, factors = [], []
    for k in (*range(1, len(mixture.classes)), 0):
        own = [mixture.factors[at] for at in mixture.classes[k].factors]
        spreads = [each for each in own if isinstance(each, Spread)]
        found = [_joined(table, spreads) for table in tables(mixture, k).values()]
        classes.append(replace(mixture.classes[k], factors=tuple(range(len(factors), len(factors) + len(found)))))
        factors += found
    return Mixture(tuple(classes), tuple(factors)).frozen()


def _joined(table: Table, spreads: list[Spread]) -> Fixed:
    """Agreement, at position 0, becomes a position for each frequency bin."""
    axes, log_table = list(table.axes), table.log_table
    for spread in spreads:
        if spread.field in table.fields:
            at = table.fields.index(spread.field)
            moved = np.moveaxis(log_table, at, -1)
            log_table = np.moveaxis(np.concatenate([moved[..., :1] + spread.log_table[1:], moved[..., 1:]], -1), -1, at)
            bins = spread.axes[0].lookup.astype(int)
            axes[at] = Axis.of(spread.field.field, np.where(bins, bins - 1, axes[at].lookup + BINS - 1))
    return Fixed(tuple(axes), np.ascontiguousarray(log_table))
