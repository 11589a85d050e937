"""Ordered passes (Elections Canada 3.2). Each decides on its own weights, among the records that are still unlinked.

The default model links the same records beside them. It gives the one scale on which their weights are reconciled,
and the probabilities from which their errors are estimated, but has no say in which pairs they link.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from msgspec import structs

from linkwright.arrays import Flags, Ints
from linkwright.block.scan import Edges
from linkwright.decide.three_way import EVEN, SHARING, Candidates, chances, decide, leaving
from linkwright.errors import ModelError, SpecError
from linkwright.model.mixture import probability
from linkwright.model.saved import Model
from linkwright.model.weights import BITS
from linkwright.run.fit import FLOOR
from linkwright.run.inputs import Inputs
from linkwright.run.link import link
from linkwright.run.linkage import LINK, NO_RULE, NON_LINK, POSSIBLE, Linkage, pairs_frame
from linkwright.run.stated.conditions import broken, cells_of, holds, places
from linkwright.run.stated.items import Fields
from linkwright.run.stated.nodes import Nodes, largest
from linkwright.run.stated.weigher import Weigher
from linkwright.spec.procedure import Pass, pass_names
from linkwright.work import stage


def link_in_passes(inputs: Inputs, saved: Model | None = None) -> Linkage:
    stated = inputs.spec
    linkage = link(replace(inputs, plan=replace(inputs.plan, spec=structs.replace(stated, model=None))), saved)
    linkage = replace(linkage, spec=structs.replace(linkage.spec, model=stated.model))

    names, passes, reports = pass_names(stated.passes), _Passes(linkage), []
    warnings = list(linkage.facts["warnings"])
    for name, step in zip(names, stated.passes, strict=True):
        stage(f"Pass {name}")
        try:
            report, more = passes.run(step)
        except (SpecError, ModelError) as error:
            raise type(error)(f'Pass "{name}": {error}') from None
        reports.append({"name": name} | report)
        warnings += [f'Pass "{name}": {text}' for text in more]
    stage("Reconciling the weights")
    pairs = _reconciled(linkage, passes.outcomes(), names)
    return replace(linkage, pairs=pairs, facts=linkage.facts | {"passes": reports, "warnings": warnings})


class _Passes:
    """`taken` flags the people of each table whom no later pass may link."""

    def __init__(self, linkage: Linkage) -> None:
        self.linkage, self.fields, self.nodes = linkage, Fields(linkage), Nodes(linkage)
        self.taken = [np.zeros(size, bool) for size in linkage.kept.sizes]
        self.links, self.made = np.empty((2, 0), np.int32), list[pl.DataFrame]()

    def run(self, step: Pass) -> tuple[dict[str, Any], list[str]]:
        linkage, settings = self.linkage, step.decision
        rows = [np.flatnonzero(~taken[person]) for taken, person in zip(self.taken, self.nodes.person, strict=True)]
        sharing, repeated = settings.assignment in SHARING, linkage.facts.get("repeated_rows", (0, 0))
        single = not sharing and all(
            100 * more <= size for more, size in zip(repeated, linkage.kept.sizes, strict=True)
        )
        weigher = Weigher.of(step, self.fields, rows, self.links, single)
        mixture, scarcity = weigher.mixture, 0.0 if sharing else weigher.log_scarcity
        prior, cuts = mixture.prior_log_odds, [cut for cut in (settings.upper, settings.lower) if cut is not None]
        edges, compared = weigher.edges(min([FLOOR - scarcity, *(prior + cut / BITS - 1e-6 for cut in cuts)]))

        a, b, weight = rows[0][edges.a], rows[1][edges.b], (edges.log_odds - prior) * BITS
        graph, edge = self.nodes.graph(a, b, weight)
        even, count = -(prior + scarcity) * BITS, len(graph.a)
        vetoed = largest(broken(linkage, a, b, "veto") != 0, edge, count)
        allowed, status = graph.take(~vetoed), np.zeros(count, np.uint8)
        chance, none = chances(allowed, settings.assignment, prior, scarcity), np.zeros(len(allowed.a), bool)
        growth = compared / max(weigher.fitted.pairs, 1)
        matches = mixture.matches * growth
        candidates = Candidates(allowed, chance, np.ones(len(none), int), none, even, 0.0, compared - matches)
        status[~vetoed], warnings = decide(candidates, settings)
        released = self._released(step, a, b, edge, status == LINK)
        status[released] = NON_LINK

        linked = status == LINK
        for taken, people, leaves in zip(self.taken, (graph.a, graph.b), leaving(settings.assignment), strict=True):
            taken[people[linked]] |= leaves
        self.links = np.concatenate([self.links, np.stack([a, b])[:, linked[edge]]], axis=1)
        stopped = vetoed & (graph.weight > min(cuts, default=even))
        at = np.flatnonzero((status != NON_LINK) | released | stopped)
        made = {"a": graph.a[at], "b": graph.b[at], "pass_weight": graph.weight[at].round(4), "_made": status[at]}
        self.made.append(pl.DataFrame(made).with_columns(_released=released[at], number=pl.lit(len(self.made))))
        report = {
            "blocking": list(step.blocking),
            "records_a": len(rows[0]),
            "records_b": len(rows[1]),
            "pairs": compared,
            "method": weigher.fitted.name,
            "matches": round(matches, 1),
            "links": int(linked.sum()),
            "possible_links": int((status == POSSIBLE).sum()),
            "released": int(released.sum()),
            "vetoed": int(stopped.sum()),
            "weights": weigher.weights(),
            "warnings": list(weigher.fitted.warnings),
        }
        if not compared:
            return report, ["its block has no pair."]
        # Advice on a fit is of little use where the weights were stated, so there it stays in the report.
        return report, [*(() if weigher.fitted.name == "conventional" else weigher.fitted.warnings), *warnings]

    def _released(self, step: Pass, a: Ints, b: Ints, edge: Ints, linked: Flags) -> Flags:
        """A link between people stands if any of their pairs of rows passes."""
        if step.release is None:
            return np.zeros(len(linked), bool)
        at, released = np.flatnonzero(linked[edge]), linked.copy()
        released[edge[at[~holds(self.linkage, step.release, a[at], b[at], "release")]]] = False
        return released

    def outcomes(self) -> pl.DataFrame:
        """For each pair of rows that a pass acted on, what stands at the end: a link, or else the latest word. A
        possible link falls when either of its people is linked to another."""
        made = pl.concat(self.made).with_columns(pl.col("a", "b").cast(pl.Int32))
        a, b, status = (made[name].to_numpy() for name in ("a", "b", "_made"))
        fallen = (status == POSSIBLE) & (self.taken[0][a] | self.taken[1][b])
        order = np.lexsort((np.arange(len(a)), np.where(fallen, NON_LINK, status), a.astype(np.int64) << 32 | b))
        last = np.append((np.diff(a[order]) != 0) | (np.diff(b[order]) != 0), True)[: len(order)]
        made = made[order[last & ~fallen[order]]]
        if self.linkage.people is None:
            return made
        for side, person in zip("ab", self.nodes.person, strict=True):
            rows, which = self.nodes.rows(person, made[side].to_numpy())
            made = made[which].with_columns(pl.Series(side, rows, pl.Int32))
        return made


def _reconciled(linkage: Linkage, made: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """The run's pairs with the passes' outcomes, and with any pair that a pass acted on but the model had dropped."""
    mixture, pairs, (a, b) = linkage.model.mixture, linkage.pairs, (made[side].to_numpy() for side in "ab")
    if len(new := np.flatnonzero(places(linkage, a, b) < 0)):
        cells = cells_of(linkage, a[new], b[new])
        edges = Edges(a[new], b[new], cells, np.full(len(new), NO_RULE, np.uint8), mixture.log_odds(cells))
        chance = np.minimum(probability(edges.log_odds + linkage.facts["log_scarcity"]), 1 - EVEN)
        more = pairs_frame(edges, mixture, chance)
        columns = [
            (pl.col(name) if name in more else pl.lit(0)).cast(kind).alias(name) for name, kind in pairs.schema.items()
        ]
        pairs = pl.concat([pairs, more.select(columns)])
        pairs = pairs[np.argsort(pairs["a"].to_numpy().astype(np.int64) << 32 | pairs["b"].to_numpy(), kind="stable")]
    at = np.full(pairs.height, -1)
    at[places(replace(linkage, pairs=pairs), a, b)] = np.arange(len(a))
    made = made.select(
        pl.Series("pass", names, pl.Enum(names)).gather(made["number"]), "pass_weight", "_made", "_released"
    )
    made = pl.concat([made, made.clear(1)])[at].with_columns(pl.col("_made").fill_null(NON_LINK))
    return pairs.hstack(made)
