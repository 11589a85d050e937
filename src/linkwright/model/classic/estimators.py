"""Each of the papers' estimators, as a start and a constraint for the one EM loop."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from linkwright.arrays import Floats
from linkwright.errors import ModelError, SpecError
from linkwright.model import em
from linkwright.model.classic import direct
from linkwright.model.classic.coding import AGREE, shares, unit
from linkwright.model.classic.constraints import Constraints
from linkwright.model.classic.diagnostics import OVER_BOUND
from linkwright.model.classic.goodness import log_likelihood
from linkwright.model.classic.information import determined, free_parameters
from linkwright.model.classic.moments import moments
from linkwright.model.classic.rivals import Contest, contenders
from linkwright.model.classic.start import Shape, Values, scattered
from linkwright.model.classic.table import Table, tables
from linkwright.model.mixture import Mixture, probability
from linkwright.spec.method import Method, Source

_LEAK = 0.005  # the share of the matches that may lie outside the pairs that compete


@dataclass(frozen=True)
class Outcome:
    """`patterns` are what the fit saw, `held` the parameters that it took as given, and `tried` each start's fit."""

    fit: em.Fit
    patterns: em.Patterns
    held: tuple[str, ...] = ()
    tried: tuple[em.Fit, ...] = ()
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Problem:
    """`known` is m from training data or an earlier estimate."""

    method: Method
    shape: Shape
    contest: Contest
    patterns: em.Patterns
    known: direct.Known

    @cached_property
    def bound(self) -> float | None:
        """The most matches that one-to-one allows, if it applies."""
        return float(min(self.contest.block.sizes)) if self.contest.one_to_one else None

    @property
    def most(self) -> float:
        return 1.0 if self.bound is None else min(self.bound / max(self.shape.pairs, 1), 1)

    @property
    def stated_p(self) -> float | None:
        method, pairs = self.method, self.shape.pairs
        if method.matches is not None and pairs and not 0 < method.matches < pairs:
            raise SpecError(f"matches is {method.matches:g}. Give more than 0, and fewer than the {pairs:,.0f} pairs.")
        return method.matches / pairs if method.matches is not None and pairs else method.p

    @cached_property
    def _global_u(self) -> list[Floats]:
        if self.contest.block.rules == ((),):
            return [shares(each, self.shape.tally) for each in self.shape.fields]
        return direct.global_u(self.shape.fields, self.contest.block)

    def values(self, source: Source, p: float | None = None) -> Values:
        """As in the ABS paper, p is the smaller file over the pairs, unless it is given."""
        scope, pairs, fields = self.contest.block.scope, max(self.shape.pairs, 1), self.shape.fields
        p = (
            self.stated_p
            or p
            or float(np.clip(min(len(scope.a), len(scope.b)) / (1 + scope.within) / pairs, 1e-15, 0.5))
        )
        m = [direct.first_m(f, self.method.m, u, self.known) for f, u in zip(fields, self._global_u, strict=True)]
        u = self._global_u if source == "global" else [shares(each, self.shape.tally) for each in fields]
        if source == "adjusted":
            u = [direct.adjusted(block, matched, p) for block, matched in zip(u, m, strict=True)]
        if source == "labels":
            if not np.any(known := self.patterns.non_matches):
                raise SpecError('u_from is "labels", but no pair of the block is labelled as a non-match. Add some.')
            counted = [each.by_state(each.counted(self.patterns.cells, np.asarray(known))) for each in fields]
            u = [unit(np.where(x > 0, x, self.method.smoothing * y)) for x, y in zip(counted, u, strict=True)]
        u = [
            x if f.setting.u is None else direct.stated(f, "u", f.setting.u, x) for f, x in zip(fields, u, strict=True)
        ]
        return Values(p, m, u)

    def constraints(self, start: Values, *, bounded: bool = False) -> Constraints:
        return Constraints.of(self.method, self.shape.fields, start, self.most if bounded or self.method.bound_p else 1)

    def run(
        self, mixture: Mixture, patterns: em.Patterns, constrain: em.Constraint, *, relative: bool = True
    ) -> em.Fit:
        """The ABS paper stops on absolute changes, which a tiny p always passes. `relative` watches its ratio too."""

        def distance(old: Mixture, new: Mixture, counts: list[Floats]) -> float:
            misfit = max(each.misfit for each in new.factors if isinstance(each, Table))
            growth = abs(new.matches - old.matches) / (new.matches + 10) if relative else 0
            return float(max(em.largest_change(old, new, counts), misfit, growth))

        limit = self.method.max_iterations
        first = constrain(mixture, [])
        return em.fit(
            first,
            patterns,
            tolerance=self.method.tolerance,
            max_iterations=limit,
            constrain=constrain,
            distance=distance,
        )

    def require_identified(self, mixture: Mixture) -> None:
        """Two classes need three fields, unless labels or fixed values make up for them."""
        fields, terms = self.shape.fields, self.shape.terms
        plain = len(terms) == 2 and all(len(each) == len(fields) for each in terms)
        if np.any(self.patterns.matches) or (plain and len(fields) >= 3):
            return
        free = free_parameters(mixture, self.method.fix)
        if free and (rank := determined(mixture, free, fields, self.patterns.cells.shape[1])) < len(free):
            raise ModelError(
                f"The fields cannot identify this model: it has {len(free)} free parameters, and the patterns of "
                f"{', '.join(each.name for each in fields)} determine only {rank}. Add fields (those of the block "
                "do not count), use fewer classes or interactions, fix some parameters, or give labels."
            )


def textbook(problem: Problem) -> Outcome:
    """EM with independent pairs (ABS 4.1)."""
    start = problem.values(problem.method.u_from or "global")
    limits = problem.constraints(start)

    def fitted(mixture: Mixture) -> Outcome:
        return Outcome(problem.run(mixture, problem.patterns, limits, relative=False), problem.patterns)

    return _best_start(problem, start, fitted)


def one_to_one(problem: Problem) -> Outcome:
    """EM in which the likely pairs compete for their records. They are chosen again if the fit outgrows them."""
    if problem.bound is None:
        return textbook(problem)
    start = problem.values(problem.method.u_from or "global", None if "p" in problem.method.fix else problem.most / 2)
    limits, tally, records = problem.constraints(start, bounded=True), problem.shape.tally, int(problem.bound)

    def fitted(mixture: Mixture) -> Outcome:
        chosen = contenders(mixture, tally, records)
        steps: tuple[em.Step, ...] = ()
        for _ in range(3):
            fit = problem.run(mixture, problem.contest.with_rivals(problem.patterns, chosen), limits)
            mixture, fit = fit.mixture, replace(fit, trace=(*steps, *fit.trace))
            outside = problem.patterns.counts * probability(mixture.log_odds(tally.cells)) * ~chosen
            leak, chosen, steps = outside.sum(), contenders(mixture, tally, records), fit.trace
            if outside[chosen].sum() <= _LEAK * mixture.matches + 1:
                break
        warnings = [
            f"{min(leak / mixture.matches, 1):.0%} of the matches have patterns too common for their pairs to compete, "
            "so one-to-one held them only through the bound on p. Add fields, or block more tightly."
            for _ in range(int(leak > 0.1 * mixture.matches + 1))
        ]
        return Outcome(fit, problem.patterns, warnings=tuple(warnings))

    return _best_start(problem, start, fitted)


def _best_start(problem: Problem, start: Values, fitted: Callable[[Mixture], Outcome]) -> Outcome:
    """The second start takes u from the block, and later ones are random. Households can be likelier than matches,
    so a fit with an impossible p loses to any other."""
    first, rng, count = problem.shape.mixture(start), np.random.default_rng(0), problem.method.starts
    problem.require_identified(first)
    others = [problem.values("block", start.p)] if count > 1 else []
    others += [scattered(others[0] if at % 2 else start, rng) for at in range(count - 2)]
    found = [fitted(first), *(fitted(problem.shape.mixture(each)) for each in others)]

    def merit(each: Outcome) -> tuple[bool, float]:
        possible = each.fit.mixture.matches <= OVER_BOUND * (problem.bound or np.inf)
        return possible, log_likelihood(each.fit.mixture, problem.shape.tally)

    best = max(found, key=merit) if others else found[0]
    return replace(best, held=problem.method.fix, tried=tuple(each.fit for each in found))


def counted(problem: Problem, matches: Floats) -> Outcome:
    """Every pair's status is known: `matches` has the matches with each pattern. One M-step counts m and u."""
    tally, start = problem.shape.tally, problem.values("block")
    matches = np.minimum(matches, tally.counts)
    patterns = em.Patterns(tally.cells, np.zeros(len(matches)), matches=matches, non_matches=tally.counts - matches)
    fit = problem.run(problem.shape.mixture(start, counting=True), patterns, problem.constraints(start))
    return Outcome(fit, patterns, problem.method.fix)


def with_known_m(problem: Problem, found: Outcome) -> Outcome:
    """A counted fit, with m as proxies, decay and matches outside the block make it."""
    mixture, m = found.fit.mixture, dict(zip(problem.shape.fields, problem.values("block").m, strict=True))
    factors = list(mixture.factors)
    for at, table in tables(mixture, 0).items():
        factors[at] = table.raked(m)
    return replace(found, fit=replace(found.fit, mixture=Mixture(mixture.classes, tuple(factors))))


def held(problem: Problem, values: Values, *, fit_p: bool = False) -> Outcome:
    """m and u as given, within any constraints. With `fit_p`, EM finds p unless that is given too."""
    limits = problem.constraints(values, bounded=fit_p and problem.stated_p is None)
    mixture = limits(problem.shape.mixture(values))
    free = fit_p and problem.stated_p is None and "p" not in problem.method.fix

    def constrain(new: Mixture, counts: list[Floats]) -> Mixture:
        return limits.sized(Mixture(new.classes, mixture.factors)) if free else mixture

    return Outcome(problem.run(mixture, problem.patterns, constrain), problem.patterns, ("m",) if free else ("m", "p"))


def conventional(problem: Problem) -> Outcome:
    """Elections Canada 3.2: m is stated, and P(x) stands for u."""
    return held(problem, problem.values(problem.method.u_from or "block"), fit_p=True)


def from_files(problem: Problem) -> Outcome:
    """ABS 3.1: u is adjusted for the matches. If their number is not given, it is fitted under the global u first."""
    p = unit(held(problem, problem.values("global"), fit_p=True).fit.mixture.sizes)[0]
    values = problem.values(source := problem.method.u_from or "adjusted", float(np.clip(p, 1e-15, 1 - 1e-9)))
    over = [
        f'The adjustment for matches removes more agreements on "{each.name}" than there are, so its u is a guess. '
        "Lower its m, or the number of matches."
        for each, m in zip(problem.shape.fields, values.m, strict=True)
        if source == "adjusted"
        and each.setting.u is None
        and shares(each, problem.shape.tally)[AGREE] < values.p * m[AGREE]
    ]
    return replace(held(problem, values), warnings=tuple(over))


def refinement(problem: Problem) -> Outcome:
    """Newcombe (ABS 3.3): link with best guesses, and count m and u from the links. Labels stand for review."""
    found, contest, steps, previous = conventional(problem), problem.contest, [], None
    for _ in range(problem.method.rounds):
        mixture = found.fit.mixture
        pairs = contest.candidates(mixture)
        links = contest.linked(pairs, mixture.log_odds(contest.tally.cells), mixture.matches)
        matches = np.bincount(pairs.pattern[links], minlength=len(contest.tally.counts)) + problem.patterns.matches
        if not matches.any():
            warning = "Refinement found no link to count m from, so m is as it started. Add fields, or change m or p."
            return replace(found, warnings=(warning,))
        if np.array_equal(matches, previous):  # type: ignore[arg-type]
            break
        found, previous = counted(problem, matches), matches
        steps.append(found.fit.trace[-1])
    return replace(found, fit=replace(found.fit, trace=tuple(steps)))


def by_moments(problem: Problem) -> Outcome:
    start = problem.values("global")
    if len(problem.shape.fields) < 3:
        raise ModelError(
            "The fields cannot identify this model: the method of moments needs three, apart from those of the block."
        )
    values, warnings = moments(problem.shape.fields, problem.shape.tally, start)
    return replace(held(problem, values), held=(), warnings=tuple(warnings))
