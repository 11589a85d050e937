"""What reviewers' verdicts do to the pairs of a link or a dedupe. Review is taken to be right."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from linkwright.arrays import Flags, Floats, Ints
from linkwright.decide.assign import Graph
from linkwright.decide.three_way import SHARING, chances
from linkwright.run.clusters import recluster, sources
from linkwright.run.linkage import LINK, NON_LINK, POSSIBLE, Linkage
from linkwright.run.reviewed.ledger import DISPUTED, Pair
from linkwright.run.reviewed.log import MATCH, NON_MATCH, UNSURE
from linkwright.run.stated import conditions
from linkwright.run.stated.decision_dedupe import decided_clusters
from linkwright.run.stated.nodes import Nodes, largest
from linkwright.spec.procedure import Decision

GROUP, CONFLICT, RIVAL_CONFIRMED, RIVAL_REJECTED = "group", "conflict", "rival confirmed", "rival rejected"
REASONS = (MATCH, NON_MATCH, DISPUTED, GROUP, CONFLICT, RIVAL_CONFIRMED, RIVAL_REJECTED)


class Grouped(NamedTuple):
    """A decision on a pair's group, and the share of matches in the group's sample."""

    match: bool
    share: float


def places(linkage: Linkage, pairs: list[Pair]) -> Ints:
    """Where each pair is in `linkage.pairs`, or -1."""
    return conditions.places(linkage, *np.array(pairs, np.int64).reshape(-1, 2).T)


class _State:
    """The columns that review changes. `reason` indexes REASONS, and is -1 for a pair that it has not touched."""

    def __init__(self, linkage: Linkage) -> None:
        self.linkage = linkage
        self.status, self.chance = (linkage.pairs[name].to_numpy().copy() for name in ("status", "probability"))
        self.reason = np.full(len(self.status), -1, np.int8)

    def set(
        self, which: Flags | Ints, reason: str, status: int | None = None, chance: float | Floats | None = None
    ) -> None:
        self.reason[which] = REASONS.index(reason)
        if status is not None:
            self.status[which] = status
        if chance is not None:
            self.chance[which] = chance

    def at(self, verdicts: Mapping[Pair, str], verdict: str) -> Ints:
        found = places(self.linkage, [pair for pair, each in verdicts.items() if each == verdict])
        return found[found >= 0]

    def members(self, groups: Mapping[Pair, Grouped]) -> tuple[Ints, Flags, Floats]:
        """The groups' pairs that have no decision of their own, the likeliest first."""
        at, values = places(self.linkage, list(groups)), np.array(list(groups.values()), float).reshape(-1, 2)
        free = np.flatnonzero(at >= 0)
        free = free[np.isin(self.reason[at[free]], (-1, REASONS.index(RIVAL_REJECTED)))]
        free = free[np.argsort(-self.chance[at[free]], kind="stable")]
        return at[free], values[free, 0] > 0, values[free, 1]

    def result(self) -> Linkage:
        reasons = pl.Series("review", [None, *REASONS], pl.Enum(REASONS)).gather(self.reason + 1)
        return replace(
            self.linkage, pairs=self.linkage.pairs.with_columns(reasons, status=self.status, probability=self.chance)
        )


class _Links(_State):
    """`g` and `h` are each pair's two people. A side on which a person may have many links has a node for each pair."""

    def __init__(self, linkage: Linkage) -> None:
        super().__init__(linkage)
        self.assignment = (linkage.spec.decision or Decision()).assignment
        g, h = (
            person[linkage.pairs[side].to_numpy()] for person, side in zip(Nodes(linkage).person, "ab", strict=True)
        )
        self.unit = (
            np.arange(len(g))
            if linkage.people is None
            else np.unique(conditions.pair_keys(g, h), return_inverse=True)[1]
        )
        self.g = self.unit if self.assignment in ("one-to-many", "many-to-many") else g
        self.h = self.unit if self.assignment in ("many-to-one", "many-to-many") else h

    def whole(self, which: Flags | Ints) -> Flags:
        """All the pairs of rows between the same two people."""
        return np.isin(self.unit, self.unit[which])

    def touching(self, which: Flags) -> Flags:
        return np.isin(self.g, self.g[which]) | np.isin(self.h, self.h[which])

    def feasible(self, order: Ints, taken: Flags) -> Flags:
        """Each of these pairs in turn, unless a pair that is `taken`, or an earlier one, has one of its people."""
        order, chosen = order[~self.touching(taken)[order]], []
        used_g, used_h = set(), set()
        for at, g, h in zip(order.tolist(), self.g[order].tolist(), self.h[order].tolist(), strict=True):
            if g not in used_g and h not in used_h:
                used_g.add(g)
                used_h.add(h)
                chosen.append(at)
        return self.whole(np.array(chosen, np.int64))

    def free_rivals(self, gone: Flags) -> None:
        """Weigh again the pairs that competed with those that are `gone`. One that now looks different becomes a
        possible link, and no more, since the model has just been shown wrong about these very records."""
        linkage, pairs = self.linkage, self.linkage.pairs
        near = self.touching(self.touching(gone))
        around = self.touching(near)
        if "_broken" in pairs:
            around &= ~conditions.flagged(pairs["_broken"].to_numpy(), linkage.spec.rules, "veto")
        before, after = self._chances(around), self._chances(around & ~gone)
        moved = near & around & (self.reason < 0) & (np.abs(after - before) > 1e-4)
        self.chance[moved] = after[moved]
        crossed = np.where(self.status == LINK, (before > 0.5) & (after <= 0.5), after > 0.5 + 1e-9)
        self.set(moved & crossed, RIVAL_REJECTED, POSSIBLE)

    def _chances(self, which: Flags) -> Floats:
        at, linkage = np.flatnonzero(which), self.linkage
        _, first, unit = np.unique(self.unit[at], return_index=True, return_inverse=True)
        g, h = self.g[at[first]], self.h[at[first]]
        graph = Graph(g, h, largest(linkage.pairs["weight"].to_numpy()[at], unit, len(first)), g, h)
        scarcity = 0.0 if self.assignment in SHARING else linkage.facts.get("log_scarcity", 0.0)
        found = np.zeros(len(which))
        found[at] = chances(graph, self.assignment, linkage.model.mixture.prior_log_odds, scarcity)[unit]
        return found


def corrected_links(linkage: Linkage, verdicts: Mapping[Pair, str], groups: Mapping[Pair, Grouped]) -> Linkage:
    """`verdicts` come newest first. Of two matches that share a person, the older is left as a conflict."""
    state = _Links(linkage)
    matches, others = state.at(verdicts, MATCH), state.at(verdicts, NON_MATCH)
    confirmed = state.feasible(matches, np.zeros(len(state.status), bool))
    displaced, rejected = state.touching(confirmed) & ~confirmed, state.whole(others) & ~confirmed
    state.set(state.whole(state.at(verdicts, DISPUTED)), DISPUTED, POSSIBLE)
    state.set(displaced, RIVAL_CONFIRMED, NON_LINK, 0)
    state.set(confirmed, MATCH, LINK, 1)
    state.set(rejected, NON_MATCH, NON_LINK, 0)
    state.set(others, NON_MATCH, NON_LINK, 0)
    state.set(matches[~confirmed[matches]], CONFLICT, POSSIBLE)
    if (displaced | rejected).any():
        state.free_rivals(displaced | rejected)

    at, match, share = state.members(groups)
    state.set(at[~match], GROUP, NON_LINK, share[~match])
    at, share = at[match], share[match]
    linkable = state.feasible(at, (state.status == LINK) & ~state.whole(at))[at]
    state.set(at[linkable], GROUP, LINK, share[linkable])
    state.status[at[~linkable]] = NON_LINK
    return state.result()


def corrected_clusters(linkage: Linkage, verdicts: Mapping[Pair, str], groups: Mapping[Pair, Grouped]) -> Linkage:
    """Verdicts, newest first, become constraints. So do decisions on groups, for the pairs that they would change
    and that no verdict has moved."""
    firm = {pair: verdict == MATCH for pair, verdict in verdicts.items() if verdict != UNSURE}
    free = found = _clustered(linkage, firm)
    assert free.people is not None and linkage.people is not None
    was, now = (each["person"].to_numpy() for each in (linkage.people, free.people))
    changes = {
        (a, b): group.match
        for (a, b), group in groups.items()
        if (a, b) not in firm and (was[a] == was[b]) == (now[a] == now[b]) != group.match
    }
    if changes:
        found = _clustered(linkage, firm | changes)
    state = _State(found)
    inside = state.status == LINK
    matches, others, disputed = (state.at(verdicts, each) for each in (MATCH, NON_MATCH, DISPUTED))
    state.set(matches[inside[matches]], MATCH, chance=1)
    state.set(others[~inside[others]], NON_MATCH, chance=0)
    state.set(matches[~inside[matches]], CONFLICT, POSSIBLE)
    state.set(others[inside[others]], CONFLICT)
    state.set(disputed, DISPUTED, chance=linkage.pairs["probability"].to_numpy()[disputed])
    state.status[disputed[~inside[disputed]]] = POSSIBLE
    at, match, share = state.members(groups)
    at, match, share = (each[inside[at] == match] for each in (at, match, share))
    gain = share - state.chance[at]
    state.set(at, GROUP, chance=share)
    result = state.result()
    errors = dict(result.facts["cluster_errors"])
    errors["false"] = max(errors["false"] - float(gain[match].sum()), 0)
    errors["missed"] = max(
        errors["missed"] + float(gain[~match].sum() + state.chance[disputed[~inside[disputed]]].sum()), 0
    )
    return replace(result, facts=result.facts | {"cluster_errors": errors})


def _clustered(linkage: Linkage, wanted: Mapping[Pair, bool]) -> Linkage:
    together, apart = _consistent(wanted, sources(linkage.spec, linkage.kept.sizes))
    if "decision" not in linkage.facts:
        return recluster(linkage, together, apart)
    plain = replace(linkage, pairs=linkage.pairs.with_columns(probability="_probability"))
    return decided_clusters(plain, together, apart)[0]


def _consistent(wanted: Mapping[Pair, bool], source: Ints | None) -> tuple[Ints, Ints]:
    """[2, pairs] to keep together and to keep apart, less any that contradicts those before it. Rows that share a
    `source` bit are never together."""
    group: dict[int, set[int]] = {}
    barred: dict[int, set[int]] = defaultdict(set)
    kept: dict[bool, list[Pair]] = {True: [], False: []}
    for (a, b), match in wanted.items():
        x, y = group.setdefault(a, {a}), group.setdefault(b, {b})
        if not match and x is not y:
            barred[a].add(b)
            barred[b].add(a)
        elif not match:
            continue
        elif x is not y:
            shared = source is not None and np.bitwise_or.reduce(source[list(x)]) & np.bitwise_or.reduce(
                source[list(y)]
            )
            if shared or any(barred[row] & y for row in x):
                continue
            x |= y
            group |= dict.fromkeys(y, x)
        kept[match].append((a, b))
    return np.array(kept[True], np.int64).reshape(-1, 2).T, np.array(kept[False], np.int64).reshape(-1, 2).T
