"""Fellegi and Sunter's rule: each pair is a link, a possible link or a non-link."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linkwright.arrays import Flags, Floats, Ints
from linkwright.decide import assign
from linkwright.decide.assign import Graph
from linkwright.model.mixture import probability
from linkwright.model.one_to_one import probabilities
from linkwright.spec.procedure import Assignment, Decision
from linkwright.spec.types import Spec

NON_LINK, POSSIBLE, LINK = 0, 1, 2
SHARING = ("many-to-one", "one-to-many", "many-to-many")
WORTH_REVIEW = 0.01  # the probability down to which pairs are possible links, when no number of them is enough
_WEAK_ODDS = 19
_MARGIN = 1e-9  # a figure that is exactly on a threshold stays there, however it was rounded
EVEN = 0.5 + _MARGIN  # a link is likelier than this


@dataclass(frozen=True)
class Candidates:
    """The pairs to decide. Each edge stands for `size` pairs of rows, and one that is `held` needs review before it
    is linked. A pair with no rival is as likely a match as not at the weight `even`.

    `unseen` matches are expected outside the graph, and there are `non_matches` in all.
    """

    graph: Graph
    probability: Floats
    size: Ints
    held: Flags
    even: float
    unseen: float
    non_matches: float


class Decided(NamedTuple):
    status: Ints
    warnings: tuple[str, ...] = ()


def leaving(assignment: Assignment) -> tuple[bool, bool]:
    """Whether a record of A, and one of B, can have no further link once it has one."""
    return assignment not in ("one-to-many", "many-to-many"), assignment not in ("many-to-one", "many-to-many")


def overall(spec: Spec) -> Assignment:
    """What a whole run's links obey. With passes, a record may have several links if any pass lets it."""
    if not spec.passes:
        return (spec.decision or Decision()).assignment
    a, b = map(all, zip(*(leaving(step.decision.assignment) for step in spec.passes), strict=True))
    return ("probability" if b else "many-to-one") if a else ("one-to-many" if b else "many-to-many")


def chances(graph: Graph, assignment: Assignment, prior: float, scarcity: float) -> Floats:
    """Each pair's probability under the assignment's constraint. `prior` and `scarcity` are natural logs."""
    log_odds = graph.weight * np.log(2) + prior
    if assignment not in SHARING:
        return probabilities(graph.a, graph.b, log_odds + scarcity)
    if assignment == "many-to-many":
        return probability(log_odds)
    nodes, odds = graph.a if assignment == "many-to-one" else graph.b, np.exp(np.clip(log_odds, -300, 300))
    return odds / (1 + np.bincount(nodes, odds)[nodes])


def decide(pairs: Candidates, settings: Decision, made: Ints | None = None) -> Decided:
    """`made` is a decision to start from, such as that of ordered passes, in place of an assignment."""
    weight, upper, lower = pairs.graph.weight, settings.upper, settings.lower
    chosen = _assigned(pairs, settings) if made is None else made != NON_LINK
    if upper is not None:
        linked = weight > upper + _MARGIN
    elif made is not None:
        linked = made == LINK
    elif settings.assignment in ("greedy", "sum", "winkler"):
        linked = weight > pairs.even + _MARGIN
    else:
        linked = pairs.probability > EVEN
    if lower is not None:
        possible = chosen & (weight >= lower - _MARGIN)
    else:
        possible = chosen & linked if made is None or upper is not None else chosen
    links = possible & linked & ~pairs.held
    warnings: tuple[str, ...] = ()
    if settings.bounds:
        links, possible, warnings = _bounded(pairs, settings, chosen & ~pairs.held, links, possible & ~links)
    return Decided(np.where(links, LINK, np.where(possible, POSSIBLE, NON_LINK)).astype(np.uint8), warnings)


def _assigned(pairs: Candidates, settings: Decision) -> Flags:
    graph = pairs.graph
    match settings.assignment:
        case "probability":
            return assign.greedy(graph, pairs.probability)
        case "greedy":
            return assign.greedy(graph)
        case "sum":
            return assign.linear_sum(graph)
        case "winkler":
            stated = (settings.weak, settings.lower, settings.upper, pairs.even + np.log2(_WEAK_ODDS))
            return assign.winkler(graph, next(weight for weight in stated if weight is not None))
        case "many-to-many":
            return np.ones(len(graph.a), bool)
    return assign.best_of(graph, graph.a if settings.assignment == "many-to-one" else graph.b)


def _bounded(
    pairs: Candidates, settings: Decision, linkable: Flags, links: Flags, possible: Flags
) -> tuple[Flags, Flags, tuple[str, ...]]:
    """Change a decision as little as the bounds need, with the fewest possible links. Review is taken to be right."""
    order, true = pairs.graph.order(pairs.probability), pairs.size * pairs.probability
    matches, warnings = float(true.sum()) + pairs.unseen, []
    limits = [bound for bound in (settings.max_missed_rate, settings.lambda_) if bound is not None]
    allowed = min(limits) * matches if limits else None

    def missed(found: Flags) -> float:
        return float(true[~found].sum()) + pairs.unseen

    def likeliest(among: Flags, found: Flags) -> Ints:
        """The fewest of `among` that, with `found`, meet the bound on missed matches."""
        assert allowed is not None
        queue, excess = order[(among & ~found)[order]], missed(found) - allowed - _MARGIN
        return queue[: np.searchsorted(np.cumsum(true[queue]), excess) + 1 if excess > 0 else 0]

    start, links, reachable = links, links.copy(), allowed is not None and allowed >= pairs.unseen
    if settings.max_false_rate is not None or settings.mu is not None:
        queue = order[start[order]]
        if reachable:  # room under the one bound spares review under the other
            queue = np.append(queue, likeliest(linkable & (pairs.probability >= WORTH_REVIEW), start | possible))
        false, count = np.cumsum((pairs.size - true)[queue]), np.cumsum(pairs.size[queue])
        meets = np.ones(len(queue), bool)
        if settings.max_false_rate is not None:
            meets &= false <= settings.max_false_rate * count
        if settings.mu is not None:
            meets &= false <= settings.mu * pairs.non_matches
        links[:] = False
        links[queue[: np.flatnonzero(meets).max(initial=-1) + 1]] = True
        if start.any() and not links.any():
            warnings.append(
                "No link meets the bound on false links: the surest pair is false with probability "
                f"{1 - pairs.probability[queue[0]]:.2g}. Add fields, or loosen the bound."
            )
    possible = possible & ~links
    if allowed is None:
        return links, possible | (start & ~links), tuple(warnings)
    if reachable:
        possible[likeliest(~links, links | possible)] = True
    else:
        possible |= ~links & (pairs.probability >= WORTH_REVIEW)
        warnings.append(
            f"The bound of {min(limits):.2%} on missed matches cannot be met: about {pairs.unseen:,.1f} matches "
            f"({pairs.unseen / matches:.2%}) were never compared, or scored too low to be kept. With every pair of "
            f"probability {WORTH_REVIEW} or more as a possible link, {missed(links | possible) / matches:.2%} are "
            "missed. Add blocking rules or fields, or loosen the bound."
        )
    return links, possible, tuple(warnings)
