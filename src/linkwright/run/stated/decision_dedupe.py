"""The decision in a deduplication. Thresholds apply to the evidence between whole groups, and a pair that a rule
holds back keeps its two clusters apart."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from linkwright.arrays import Ints
from linkwright.compare.comparer import Comparer
from linkwright.decide.assign import Graph
from linkwright.decide.three_way import Candidates, decide
from linkwright.errors import SpecError
from linkwright.model.weights import BITS
from linkwright.run.clusters import recluster
from linkwright.run.linkage import LINK, NON_LINK, POSSIBLE, Linkage
from linkwright.run.stated.conditions import broken, flagged, places
from linkwright.spec.procedure import Decision

_STRICTER = (0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 5.0, 6.5, 8.0, 11.0, 15.0, 25.0)  # natural log odds, to meet a bound


def decided_clusters(
    linkage: Linkage, together: Ints | None = None, rejected: Ints | None = None
) -> tuple[Linkage, tuple[str, ...]]:
    """`together` and `rejected` are the [2, pairs] of rows that reviewers have decided."""
    spec, model, pairs = linkage.spec, linkage.model, linkage.pairs
    settings = spec.decision or Decision()
    if spec.passes or spec.linked or settings.assignment != "probability":
        raise SpecError("Passes, earlier links and assignments are for linking two files. Remove them to deduplicate.")
    a, b, weight, before = (pairs[name].to_numpy() for name in ("a", "b", "weight", "probability"))
    bits, comparer = broken(linkage, a, b), Comparer.of(linkage.kept.records, model.lowest)
    apart = np.hstack([np.stack([a, b])[:, bits != 0], *([] if rejected is None else [rejected])])

    def clustered(log_odds: float | None) -> Linkage:
        """Two records can share a cluster without having been compared, so the rules see those pairs too."""
        nonlocal apart
        while True:
            found = recluster(linkage, together, apart, log_odds=log_odds, comparer=comparer)
            others = _unkept_within(found) if spec.rules else np.empty((2, 0), np.int64)
            if not (more := others[:, broken(linkage, others[0], others[1]) != 0]).size:
                return found
            if np.isin(more[0] << 32 | more[1], apart[0].astype(np.int64) << 32 | apart[1]).all():
                return found  # they are known to be one person
            apart = np.concatenate([apart, more], axis=1)

    usual = clustered(None if settings.upper is None else model.mixture.prior_log_odds + settings.upper / BITS)
    non_matches = float(model.mixture.sizes.sum() - model.mixture.matches)
    found, warnings = _within_bounds(usual, clustered, settings, non_matches)

    vetoed = flagged(bits, spec.rules, "veto")
    held, status = flagged(bits, spec.rules, "review") & ~vetoed, found.pairs["status"].to_numpy().copy()
    chance = np.where(held, before, found.pairs["probability"].to_numpy())
    doubted = (usual.pairs["status"].to_numpy() == LINK) | (held & (before > 0.5))
    if settings.lower is not None:
        doubted |= weight >= settings.lower
    status[(status == NON_LINK) & doubted & ~vetoed] = POSSIBLE
    if settings.max_missed_rate is not None or settings.lambda_ is not None:
        keys = linkage.ids("a").hash().to_numpy()
        graph, unseen = Graph(a, b, weight, keys[a], keys[b]), found.facts["cluster_errors"]["unseen"]
        candidates = Candidates(graph, chance, np.ones(len(a), int), np.zeros(len(a), bool), 0, unseen, non_matches)
        missed = Decision(max_missed_rate=settings.max_missed_rate, lambda_=settings.lambda_)
        status, more = decide(candidates, missed, status)
        warnings += more
    changed = {"status": status, "probability": chance, "_probability": before, "_broken": bits}
    return replace(found, pairs=found.pairs.with_columns(pl.DataFrame(changed))), warnings


def _within_bounds(
    found: Linkage, clustered: Callable[[float], Linkage], settings: Decision, non_matches: float
) -> tuple[Linkage, tuple[str, ...]]:
    """The loosest clustering whose expected false pairs meet the bounds."""

    def meets(each: Linkage) -> bool:
        assert each.people is not None
        sizes, false = np.bincount(each.people["person"].to_numpy()), each.facts["cluster_errors"]["false"]
        totals = ((settings.max_false_rate, (sizes * (sizes - 1) // 2).sum()), (settings.mu, non_matches))
        return all(bound is None or false <= bound * total for bound, total in totals)

    for log_odds in _STRICTER:
        if meets(found):
            return found, ()
        found = clustered(log_odds)
    unmet = "Even the surest merges do not meet the bound on false links. Add fields, or loosen the bound."
    return found, () if meets(found) else (unmet,)


def _unkept_within(linkage: Linkage) -> Ints:
    """[2, pairs]: the pairs of rows that share a cluster and are not among the run's pairs."""
    assert linkage.people is not None
    rows = linkage.people.select("person").with_row_index("row").filter(pl.col("person").is_duplicated())
    both = rows.join(rows, on="person").filter(pl.col("row") < pl.col("row_right"))
    found = both.select("row", "row_right").to_numpy().T.astype(np.int64)
    return found[:, places(linkage, found[0], found[1]) < 0]
