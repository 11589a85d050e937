"""Fit any of the papers' methods to the pairs of a block."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linkwright.arrays import Floats, Ints
from linkwright.block.count import Block, Tally, places
from linkwright.block.keys import Rule
from linkwright.block.scan import Scope, rule_text
from linkwright.compare.comparer import Comparer
from linkwright.compare.encode import Records
from linkwright.errors import ModelError, SpecError
from linkwright.model import em
from linkwright.model.classic import coding, estimators, households, notation
from linkwright.model.classic.diagnostics import Diagnosis
from linkwright.model.classic.direct import Known
from linkwright.model.classic.estimators import Outcome, Problem
from linkwright.model.classic.rivals import Contest
from linkwright.model.classic.start import Shape, frequency_priors
from linkwright.run.estimation.labels import Labels, read_earlier
from linkwright.spec.method import Method
from linkwright.work import stage

_EM = {"one-to-one": households.allowed_for, "textbook": estimators.textbook, "three-class": estimators.textbook}
_OTHERS = {
    "labelled": estimators.from_files,
    "direct": estimators.from_files,
    "conventional": estimators.conventional,
    "refinement": estimators.refinement,
    "moments": estimators.by_moments,
}
_RANGES = {"classes": (2, 12), "starts": (1, 200), "rounds": (1, 100), "max_iterations": (1, 100_000)}
_RANGES |= {"sample": (1, 100_000_000), "smoothing": (0, 10**6), "tolerance": (0, 1)}
_RANGES |= dict.fromkeys(("m", "p", "impute", "decay"), (0, 1))


@dataclass(frozen=True)
class Fitted:
    """`fit.mixture` scores cells, conditional on the block, which has `pairs`. `name` is the method that ran."""

    fit: em.Fit
    pairs: int
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    name: str
    problem: Problem
    outcome: Outcome


def fit_method(
    method: Method,
    records: Records,
    comparer: Comparer,
    scope: Scope,
    rules: Sequence[Rule],
    labels: Labels | None = None,
    *,
    training: Ints | None = None,
    repeats: bool = False,
) -> Fitted:
    """The block is the union of `rules`, and [()] is all pairs. `training` is the cells [pairs, fields] of matches
    from outside the scope, such as the links of earlier passes: m starts from them, or for "labelled" is theirs.
    `repeats` says that a side has several rows for some people, so that one-to-one does not hold."""
    _check(method, labels is not None or training is not None)
    fields, blocking = coding.codings(method, comparer, rules), coding.blocking_fields(comparer, rules)
    classes = max(method.classes or 2, 3 if method.method == "three-class" else 2)
    terms = notation.parse(method.interactions, [each.name for each in fields], classes)
    earlier = read_earlier(method.earlier) if method.earlier else {}

    block = Block(scope, rules, comparer, coding.merged_cells(fields, len(records.fields), blocking))
    whole = block.sampled(method.sample) if method.sample else block.tally()
    keep = coding.usable(whole.cells, fields, blocking)
    tally = Tally(whole.cells[keep], whole.counts[keep])
    spreads = {
        each: frequency_priors(comparer.comparisons[each.field].bins, records.counts[each.field])
        for each in fields
        if each.setting.frequency
    }

    given = labels or Labels(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, bool))
    cells, inside = block.cells(given.a, given.b), block.holds(given.a, given.b)
    place = np.where(inside, places(cells, tally.cells), -1)
    matches, others = (
        np.bincount(place[side & (place >= 0)], minlength=len(tally.counts)).astype(float)
        for side in (given.matches, ~given.matches)
    )
    patterns = em.Patterns(tally.cells, np.maximum(tally.counts - matches - others, 0), None, matches, others)
    taught = cells[given.matches & (inside | method.global_m)]
    taught = taught if training is None else np.concatenate([taught, block.merge(training)])
    complete = labels is not None and labels.match is None
    known = {**earlier, **_counted_m(fields, taught[coding.usable(taught, fields)], method, whole, complete)}
    contest = Contest(block, tally, given.a, given.b, given.matches, repeats)
    problem = Problem(method, Shape(fields, terms, tally, spreads, method.smoothing), contest, patterns, known)

    stage("Fitting")
    pairs, where = round(tally.counts.sum()), " or ".join(map(rule_text, rules))
    if not pairs:
        outcome = estimators.held(problem, problem.values("global"))
        warning = f"The block ({where}) has no pair to estimate from, so m and u are the starting values."
        return Fitted(outcome.fit, 0, (warning,), (), method.method, problem, outcome)
    name, outcome = _fitted(problem, complete, matches)
    diagnosis = Diagnosis(outcome.fit, fields, tally, problem.bound, earlier, name)
    notes = [*outcome.notes, *diagnosis.notes()]
    if any(each.setting.missing == "complete" for each in fields):
        notes.append(
            f"{round(whole.counts.sum()) - pairs:,} pairs with gaps were left out. The figures are for the rest."
        )
    if labels is not None and not inside.all():
        notes.append(f"{(~inside).sum():,} of the {len(inside):,} labelled pairs are outside the block.")
    warnings = (*_gaps_in_evidence(problem, name), *outcome.warnings, *diagnosis.warnings())
    return Fitted(outcome.fit, pairs, warnings, tuple(notes), name, problem, outcome)


def _fitted(problem: Problem, complete: bool, matches: Floats) -> tuple[str, Outcome]:
    """A complete list of matches leaves EM nothing to estimate."""
    method, fields = problem.method, problem.shape.fields
    if not complete or method.method in ("direct", "conventional"):
        name = "textbook" if method.method == "one-to-one" and problem.bound is None else method.method
        return name, (_EM | _OTHERS)[method.method](problem)
    if not matches.any() and not method.global_m:
        raise ModelError("No labelled match is in the block, so m cannot be counted. Check the labels and the block.")
    found = estimators.counted(problem, matches)
    if method.global_m or any(each.setting.proxy or each.setting.decay or each.setting.m for each in fields):
        found = estimators.with_known_m(problem, found)
    return "labelled", found


def _counted_m(fields: Sequence[coding.Coding], matches: Ints, method: Method, whole: Tally, complete: bool) -> Known:
    """ABS 3.2. As a start for EM, a few labels must not rule a level out, so the default m counts as ten pairs."""
    found = {}
    for each in fields:
        counts = each.by_state(each.counted(matches, np.ones(len(matches))))
        if counts[: each.gap].any():
            if method.method in _EM and not complete and "m" not in each.setting.fix:
                counts += 10 * coding.with_agreement(np.ones(len(counts)), method.m)
            counts = np.where(counts > 0, counts, method.smoothing * coding.shares(each, whole))
            found[each.name] = dict(zip(each.states, coding.unit(counts).tolist(), strict=True))
    return found


def _gaps_in_evidence(problem: Problem, name: str) -> list[str]:
    fields, method = problem.shape.fields, problem.method
    varying = sum(np.count_nonzero(coding.shares(each, problem.shape.tally)) > 1 for each in fields)
    helped = np.any(problem.patterns.matches) or any(each.setting.fix for each in fields)
    if name in _EM and varying < 3 and not helped:
        return [
            f"The fields cannot identify this model: only {varying} of them vary among the block's pairs, and it takes "
            "three. The estimates depend on the starting values. Add fields, or loosen the block."
        ]
    if name == "labelled" or (method.earlier and name in ("direct", "conventional")):
        return [
            f'No known match shows "{each.name}", so its m is the default. Give it a proxy, or an m of its own.'
            for each in fields
            if each.setting.m is None and (each.setting.proxy or each.name) not in problem.known
        ]
    return []


def _check(method: Method, labelled: bool) -> None:
    for part in (method, *method.fields):
        for key, (low, high) in _RANGES.items():
            value = getattr(part, key, None)
            if isinstance(value, int | float) and not low <= value <= high:
                where = f'Field "{part.name}"' if hasattr(part, "name") else "The model"
                raise SpecError(f"{where}: {key} is {value}. Give from {low} to {high:,}.")
    name = method.method
    faults = {
        "p and matches say the same thing. Keep one": method.p is not None and method.matches is not None,
        "p must lie strictly between 0 and 1": method.p in (0, 1),
        'the method "labelled" needs labels, or an earlier estimate': name == "labelled"
        and not (labelled or method.earlier),
        f'"{name}" has two classes of independent fields. Use an EM method for more': name
        in ("direct", "conventional", "moments")
        and (method.classes not in (None, 2) or method.interactions is not None),
        "starts is for the EM methods": method.starts > 1 and name not in _EM,
        "the method of moments cannot fix parameters. Use an EM method": name == "moments"
        and bool(method.fix or any(each.fix for each in method.fields)),
        'labels go with sample only in the methods "direct" and "conventional"': method.sample is not None
        and labelled
        and name not in ("direct", "conventional"),
        f'"{name}" needs every pair, so it cannot use sample. Choose "textbook" or "direct"': method.sample is not None
        and name in ("one-to-one", "refinement"),
    }
    for text, found in faults.items():
        if found:
            raise SpecError(f"The model: {text}.")
