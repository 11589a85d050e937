"""The decision on pairs that have been scored: rules, assignment and thresholds. It compares nothing, and it can be
made again on its own result, since `pairs` keeps whatever it replaces in hidden columns:

_probability  before the rules and the assignment changed it
_broken       a bit for each of the spec's rules that the pair breaks
_made         the status that ordered passes gave
"""

from dataclasses import replace
from typing import Any, TypedDict, Unpack

import msgspec
import numpy as np
import polars as pl
from msgspec import structs

from linkwright.arrays import Flags, Floats
from linkwright.decide.assign import Graph
from linkwright.decide.three_way import EVEN, SHARING, Candidates, chances, decide, overall
from linkwright.errors import SpecError
from linkwright.model.one_to_one import connected
from linkwright.model.weights import BITS
from linkwright.run.linkage import LINK, NON_LINK, POSSIBLE, Linkage, unreviewed
from linkwright.run.stated.conditions import broken, flagged
from linkwright.run.stated.nodes import Nodes, largest
from linkwright.spec.procedure import Assignment, Decision, check_procedure
from linkwright.spec.types import Spec


class Settings(TypedDict, total=False):
    """The keys of a spec's [decision]."""

    assignment: Assignment | None
    weak: float | None
    upper: float | None
    lower: float | None
    mu: float | None
    lambda_: float | None
    max_false_rate: float | None
    max_missed_rate: float | None


def with_settings(spec: Spec, *, reset: bool = False, **settings: Unpack[Settings]) -> Spec:
    """Settings that are None stay as they were, but weights and bounds displace each other. `reset` clears them."""
    given = {"lambda" if key == "lambda_" else key: value for key, value in settings.items() if value is not None}
    if not given and not reset:
        return spec
    old, weights = {} if reset else msgspec.to_builtins(spec.decision or Decision()), {"upper", "lower"}
    bounds = {"mu", "lambda", "max_false_rate", "max_missed_rate"}
    stale = (weights if given.keys() & bounds else set()) | (bounds if given.keys() & weights else set())
    stale |= {"weak"} if given.get("assignment", "winkler") != "winkler" else set()
    given = {key: value.item() if isinstance(value, np.generic) else value for key, value in given.items()}
    try:
        decision = msgspec.convert({key: old[key] for key in old.keys() - stale} | given, Decision)
    except msgspec.ValidationError as error:
        raise SpecError(f"The decision: {error}.") from None
    check_procedure(decision, spec.rules, spec.passes, "The options")
    return structs.replace(spec, decision=None if decision == Decision() else decision)


def decided(linkage: Linkage, spec: Spec | None = None) -> Linkage:
    """Under the linkage's own decision and rules, or under those of `spec`. Saving applies any review again."""
    linkage = unreviewed(linkage)
    if spec is not None:
        check_procedure(spec.decision, spec.rules, linkage.spec.passes, "The spec")
        if linkage.spec.passes and spec.rules != linkage.spec.rules:
            raise SpecError("Rules change what later passes see. Run the passes again, with `linkwright link`.")
        linkage = replace(linkage, spec=structs.replace(linkage.spec, decision=spec.decision, rules=spec.rules))
    stated, pairs = linkage.spec, linkage.pairs
    if not (stated.decision or stated.rules or stated.passes or "decision" in linkage.facts):
        return linkage
    if "_probability" in pairs:
        pairs = pairs.with_columns(probability="_probability")
    linkage = replace(linkage, pairs=pairs.drop("_probability", "_broken", strict=False))
    if linkage.task == "dedupe":
        from linkwright.run.stated.decision_dedupe import decided_clusters

        linkage, warnings = decided_clusters(linkage)
    else:
        linkage, warnings = _links(linkage)
    return replace(linkage, facts=linkage.facts | {"decision": _described(linkage) | {"warnings": list(warnings)}})


def _links(linkage: Linkage) -> tuple[Linkage, tuple[str, ...]]:
    pairs, rules, settings = linkage.pairs, linkage.spec.rules, linkage.spec.decision or Decision()
    a, b, before = (pairs[name].to_numpy() for name in ("a", "b", "probability"))
    graph, edge = Nodes(linkage).graph(a, b, pairs["weight"].to_numpy())
    bits, edges = broken(linkage, a, b), len(graph.a)
    vetoed, held = (largest(flagged(bits, rules, action), edge, edges) for action in ("veto", "review"))
    mixture, sharing = linkage.model.mixture, overall(linkage.spec) in SHARING
    prior, scarcity = mixture.prior_log_odds, 0.0 if sharing else linkage.facts.get("log_scarcity", 0.0)

    size = np.bincount(edge, minlength=edges)
    chance: Floats = np.where(vetoed, 0, np.bincount(edge, before, edges) / size)
    again = ~vetoed & (True if sharing else _rivals_of(graph, vetoed))
    chance[again] = chances(graph.take(again), overall(linkage.spec), prior, scarcity)
    candidates = Candidates(
        graph.take(~vetoed),
        chance[~vetoed],
        size[~vetoed],
        held[~vetoed],
        even=-(prior + scarcity) * BITS,
        unseen=linkage.facts["unseen"],
        non_matches=float(mixture.sizes.sum() - mixture.matches),
    )
    made = largest(pairs["_made"].to_numpy(), edge, edges)[~vetoed] if "_made" in pairs else None
    status = np.zeros(edges, np.uint8)
    status[~vetoed], warnings = decide(candidates, settings, made)
    after, of_rows = np.where((again | vetoed)[edge], chance[edge], before), status[edge]
    if made is None and (settings.assignment, settings.upper, settings.lower) == ("probability", None, None):
        # Where nothing has moved a person, a row that may not be theirs keeps its own default.
        unmoved = status == np.where(chance > EVEN, LINK, NON_LINK)
        of_rows = np.where((unmoved & ~held)[edge], np.where(after > EVEN, LINK, NON_LINK), of_rows).astype(np.uint8)
    changed = {"status": of_rows, "probability": after} | ({"_broken": bits} if rules else {})
    changed |= {"_probability": before} if rules or sharing else {}
    return replace(linkage, pairs=pairs.with_columns(pl.DataFrame(changed))), warnings


def _rivals_of(graph: Graph, some: Flags) -> Flags:
    """The edges whose probabilities depend on those of `some`."""
    if not some.any():
        return some
    first_b = int(graph.a.max()) + 1
    component = connected(graph.a, graph.b + first_b, first_b + int(graph.b.max()) + 1)[graph.a]
    return np.isin(component, component[some])


def _described(linkage: Linkage) -> dict[str, Any]:
    pairs, found = linkage.pairs, msgspec.to_builtins(linkage.spec.decision or Decision())
    for name, status in (("links", LINK), ("possible", POSSIBLE)):
        least = pairs.filter(pl.col("status") == status).select(pl.col("weight", "probability").min().round(4))
        found[f"lowest_in_{name}"] = least.row(0, named=True)
    found["rules"] = []
    for at, rule in enumerate(linkage.spec.rules):
        before = pairs["_probability"].filter(pairs["_broken"] & (1 << at) != 0)
        counts = {"pairs": len(before), "likely_matches": int((before > 0.5).sum())}
        found["rules"].append({"name": rule.name, "action": rule.action} | counts)
    return dict(found)


def violations(linkage: Linkage) -> pl.DataFrame:
    """A row for each kept pair and rule that it breaks. Its probability is what it would be without the rules."""
    pairs, parts = linkage.pairs, []
    for at, rule in enumerate(linkage.spec.rules):
        some = pairs.filter(pl.col("_broken") & (1 << at) != 0).with_columns(probability="_probability")
        parts.append(linkage.named(some).with_columns(rule=pl.lit(rule.name), action=pl.lit(rule.action)))
    none = linkage.named(pairs.clear()).with_columns(rule=pl.lit(""), action=pl.lit(""))
    return pl.concat([none, *parts]).sort("probability", descending=True, maintain_order=True)
