"""The one EM loop, whatever the classes, factors and constraints."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from linkwright.arrays import Floats, Ints
from linkwright.model import kernels
from linkwright.model.mixture import Mixture, probability
from linkwright.model.one_to_one import Graph, log_scarcity
from linkwright.work import STRETCH, spread, stretches

SWEEPS = 3


@dataclass(frozen=True)
class Rivals:
    """Pairs under the one-to-one constraint, in files of `size_a` and `size_b` records. Edge e has `pattern[e]`."""

    graph: Graph
    pattern: Ints
    size_a: float
    size_b: float


@dataclass(frozen=True)
class Patterns:
    """What EM sees. Each array has an entry for each row of `cells` [patterns, fields]; no pair is in two of them.

    `counts` are pairs of unknown status, taken as independent, and `rivals` are those that compete. `matches` and
    `non_matches` are pairs of known status. `unseen` is the matches that were never compared, for each match
    that was.
    """

    cells: Ints
    counts: Floats
    rivals: Rivals | None = None
    matches: Floats | float = 0.0
    non_matches: Floats | float = 0.0
    unseen: Floats | None = None


@dataclass(frozen=True)
class Step:
    """One iteration. The log-likelihood is of the model that it began with, and treats all pairs as independent."""

    log_likelihood: float
    matches: float
    change: float


@dataclass(frozen=True)
class Fit:
    """`mass` [classes, patterns] is the last E-step's expected pairs. `unseen` of its matches were never compared."""

    mixture: Mixture
    converged: bool
    trace: tuple[Step, ...]
    mass: Floats
    unseen: float


Constraint = Callable[[Mixture, list[Floats]], Mixture]
Distance = Callable[[Mixture, Mixture, list[Floats]], float]


def largest_change(old: Mixture, new: Mixture, counts: list[Floats]) -> float:
    """The largest change in any probability, p among them."""
    changes = [np.abs(old.sizes / old.sizes.sum() - new.sizes / new.sizes.sum()).max()]
    for before, after in zip(old.factors, new.factors, strict=True):
        changes.append(np.abs(np.exp(before.log_table) - np.exp(after.log_table)).max())
    return float(max(changes))


def fit(
    mixture: Mixture,
    patterns: Patterns,
    *,
    tolerance: float = 1e-4,
    max_iterations: int = 200,
    constrain: Constraint | None = None,
    distance: Distance = largest_change,
) -> Fit:
    """`constrain` finishes each M-step. It and `distance` are also given each factor's expected counts."""
    entries, rivals = mixture.entries(patterns.cells), patterns.rivals
    messages = rivals.graph.start() if rivals else np.empty(0)
    edges = np.bincount(rivals.pattern, minlength=len(entries)) if rivals else 0
    open_pairs = patterns.counts + edges
    is_match, trace, unseen = mixture.is_match, [], 0.0
    for _ in range(max(max_iterations, 1)):
        mass, log_match, log_other = _weighed(mixture, entries)
        log_odds = log_match - log_other
        share = probability(log_odds)
        matches = patterns.counts * share
        if rivals:
            log_w = log_odds[rivals.pattern] + log_scarcity(rivals.size_a, rivals.size_b, mixture.matches - unseen)
            linked = probability(rivals.graph.propagate(log_w, messages, SWEEPS))
            matches += np.bincount(rivals.pattern, linked, len(entries))
        others = np.maximum(open_pairs - matches, 0) + patterns.non_matches
        matches += patterns.matches
        unseen_before = unseen
        if patterns.unseen is not None:
            lost = patterns.unseen * matches.sum()
            if rivals:  # they need records that have no other match
                lost *= min(max(min(rivals.size_a, rivals.size_b) - matches.sum(), 0) / max(lost.sum(), 1e-9), 1)
            matches, unseen = matches + lost, float(lost.sum())

        for k, match in enumerate(is_match):
            mass[k] *= matches if match else others
        log_either = np.maximum(log_match, log_other) - np.log(np.maximum(share, 1 - share))
        log_likelihood = (
            open_pairs * log_either + patterns.matches * log_match + patterns.non_matches * log_other
        ).sum()
        log_likelihood -= (mass.sum() - unseen) * np.log(mixture.sizes.sum())

        counts = expected_counts(mixture, entries, mass)
        factors = tuple(factor.refit(seen) for factor, seen in zip(mixture.factors, counts, strict=True))
        previous, mixture = mixture, Mixture(mixture.classes, factors).resized(mass.sum(axis=1))
        if constrain:
            mixture = constrain(mixture, counts)
        change = max(distance(previous, mixture, counts), abs(unseen - unseen_before) / (unseen + 200) / 50)
        trace.append(Step(float(log_likelihood), mixture.matches, change))
        if trace[-1].change < tolerance:
            break
    return Fit(mixture, trace[-1].change < tolerance, tuple(trace), mass, unseen)


def _weighed(mixture: Mixture, entries: Ints) -> tuple[Floats, Floats, Floats]:
    """Each class's share [classes, patterns] of the matches or of the non-matches, and the logs of those two totals."""
    shares, totals = np.empty((len(mixture.classes), len(entries))), np.empty((2, len(entries)))

    def weigh(part: slice) -> None:
        log_joint = mixture.log_joint(entries[part])
        for total, own in zip(totals, (mixture.is_match, ~mixture.is_match), strict=True):
            top = (terms := log_joint[own]).max(axis=0)
            scaled = (terms := np.exp(terms - top)).sum(axis=0)
            shares[own, part], total[part] = terms / scaled, top + np.log(scaled)

    spread(weigh, stretches(len(entries)))
    return shares, totals[0], totals[1]


def expected_counts(mixture: Mixture, entries: Ints, mass: Floats) -> list[Floats]:
    """For each factor, the pairs that its classes expect at each entry of its table."""

    def of_half(part: slice) -> Floats:
        totals = np.zeros_like(mixture.log_tables)
        kernels.scatter(entries[part], mass, part.start, totals)
        return totals

    half = max(len(entries) // 2 + 1, STRETCH)
    totals = np.sum(spread(of_half, stretches(len(entries), half)), axis=0)
    counts = [np.zeros(factor.log_table.shape) for factor in mixture.factors]
    for k, each in enumerate(mixture.classes):
        for at in set(each.factors) - set(each.borrowed) | set(each.informs):
            counts[at] += totals[mixture.spans[at], k].reshape(counts[at].shape)
    return counts
