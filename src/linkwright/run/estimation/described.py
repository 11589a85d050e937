"""From a fitted method to the figures that a methodologist reads."""

from collections.abc import Sequence

import numpy as np

from linkwright.arrays import Floats
from linkwright.model.classic import goodness, information
from linkwright.model.classic.coding import AGREE, Coding, blocking_fields, shares, unit
from linkwright.model.classic.rivals import Contest
from linkwright.model.classic.table import FLOOR, Spread, m_and_u, table_of
from linkwright.quality.sensitivity import Evidence, Scenario, sensitivity
from linkwright.run.estimation.estimates import ClassEstimate, Dependence, Estimate, FieldEstimate, Level, Start
from linkwright.run.estimation.methods import Fitted

MAX_PARAMETERS = 1_000  # for standard errors


def described(fitted: Fitted, scenarios: list[Scenario] | None = None) -> Estimate:
    mixture, outcome, shape, block = (
        fitted.fit.mixture,
        fitted.outcome,
        fitted.problem.shape,
        fitted.problem.contest.block,
    )
    fields, tally, seen, notes = shape.fields, shape.tally, outcome.patterns, list(fitted.notes)
    free = information.free_parameters(mixture, outcome.held, tally.cells)
    errors: list[float | None] = [None] * (1 + 2 * len(fields))
    if len(free) > MAX_PARAMETERS:
        notes.append(f"Standard errors are left out, since the model has more than {MAX_PARAMETERS:,} parameters.")
    elif free and fitted.pairs:
        matrix = information.expected_information(mixture, free, seen)
        found = information.standard_errors(mixture, free, matrix, fields).tolist()
        errors = [error if error > 1e-13 else None for error in found]

    by_name = {each.name: _field(fitted, each, errors[1 + 2 * f : 3 + 2 * f]) for f, each in enumerate(fields)}
    blocking = [block.comparer.comparisons[f].field.name for f in blocking_fields(block.comparer, block.rules)]
    nothing = FieldEstimate(1.0, 1.0, dict.fromkeys(("agree", "disagree", "missing"), 0.0), blocking=True)
    names = [name for name in fitted.problem.method.compare or (*by_name, *blocking) if name in (*by_name, *blocking)]
    count = len(free) + sum(len(each.prior.nonzero()[0][1:]) for each in mixture.factors if isinstance(each, Spread))
    likelihood, p = goodness.log_likelihood(mixture, tally), float(unit(mixture.sizes)[0])
    return Estimate(
        method=fitted.name,
        block=[list(rule) for rule in block.rules],
        pairs=fitted.pairs,
        p=p,
        p_se=errors[0],
        matches=p * fitted.pairs,
        iterations=len(fitted.fit.trace),
        converged=bool(fitted.fit.converged),
        warnings=list(fitted.warnings),
        notes=notes,
        fields={name: by_name.get(name, nothing) for name in names},
        classes=[
            ClassEstimate(
                each.name, each.size, {f.name: float(table_of(mixture, k, f).margin(f)[AGREE]) for f in fields}
            )
            for k, each in enumerate(mixture.classes)
        ],
        log_likelihood=likelihood,
        deviance=2 * (goodness.saturated(fields, tally) - likelihood),
        parameters=int(count),
        bic=float(count * np.log(max(fitted.pairs, 1)) - 2 * likelihood),
        dependence=[Dependence(*each) for each in goodness.dependences(mixture, fields, tally)],
        starts=[
            Start(
                fit.mixture.matches,
                goodness.log_likelihood(fit.mixture, tally),
                len(fit.trace),
                bool(fit.converged),
                fit is fitted.fit,
            )
            for fit in outcome.tried
        ],
        sensitivity=scenarios,
    )


def _field(fitted: Fitted, field: Coding, errors: Sequence[float | None]) -> FieldEstimate:
    """A gap that is tied has the same probability in every class, so it scales m and u and leaves the weights alone."""
    tally, missing = fitted.problem.shape.tally, field.setting.missing
    (m, u), states, present = m_and_u(fitted.fit.mixture, field), field.states, 1.0
    bits = np.log2(np.maximum(m, FLOOR) / np.maximum(u, FLOOR))
    weights = dict(zip(states, bits.tolist(), strict=True))
    gap = bits @ field.imputed if missing == "impute" else weights["disagree"] if missing == "disagree" else 0.0
    weights.setdefault("missing", float(gap))
    if missing == "tied":
        present = float(1 - unit(field.counted(*tally))[field.gap])
        m, u, states = np.append(m * present, 1 - present), np.append(u * present, 1 - present), (*states, "missing")
    m_se, u_se = (error and error * present for error in errors)
    return FieldEstimate(
        m=float(m[AGREE]),
        u=float(u[AGREE]),
        weights=weights,
        m_se=m_se,
        u_se=u_se,
        direct_u=float(shares(field, tally)[AGREE] * present),
        missing=missing,
        levels={name: Level(float(x), float(y)) for name, x, y in zip(states, m, u, strict=True)},
        frequency_weights=_by_frequency(fitted, field, weights["agree"]),
    )


def _by_frequency(fitted: Fitted, field: Coding, agree: float) -> dict[int, float] | None:
    mixture = fitted.fit.mixture
    spreads = [each for each in mixture.factors if isinstance(each, Spread) and each.field is field]
    if not spreads:
        return None
    agreeing = mixture.sizes * [table_of(mixture, k, field).margin(field)[AGREE] for k in range(len(spreads))]
    u: Floats = unit(agreeing[1:]) @ [each.shares for each in spreads[1:]]
    lowest = fitted.problem.contest.block.comparer.comparisons[field.field].lowest
    bins = np.flatnonzero(spreads[0].prior).tolist()
    return {2 ** (lowest + at): agree + float(np.log2(spreads[0].shares[at] / u[at])) for at in bins}


def scenarios(fitted: Fitted, complete: bool) -> list[Scenario]:
    """Labels take no part in these links. If they are the `complete` list of matches, they score them."""
    contest, mixture, cells = fitted.problem.contest, fitted.fit.mixture, fitted.problem.shape.tally.cells
    pairs, fields = Contest.of(contest.block, contest.tally, contest.repeats).candidates(mixture), []
    for each in fitted.problem.shape.fields:
        m, u = (float(x[AGREE]) for x in m_and_u(mixture, each))
        fields.append(Evidence(each.name, each.at(cells) == AGREE, each.at(cells) < len(each.states), m, u))
    truth = (
        (contest.is_labelled(pairs.a, pairs.b), round(float(np.sum(fitted.problem.patterns.matches))))
        if complete
        else None
    )
    return sensitivity(
        mixture.log_odds(cells), fields, lambda odds: contest.linked(pairs, odds, mixture.matches), truth
    )
