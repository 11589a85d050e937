"""One pass's weights: fitted within its block, and adjusted for similarity and frequency."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import structs

from linkwright.arrays import Flags, Floats, Ints
from linkwright.block.keys import Blocker
from linkwright.block.scan import Edges, Scope, Screen, scan
from linkwright.compare.cells import BINS, EXACT, PARTIAL, mixed
from linkwright.compare.comparer import Comparer
from linkwright.model.classic.coding import AGREE
from linkwright.model.classic.table import FLOOR, Table, m_and_u
from linkwright.model.interpolation import interpolated
from linkwright.model.mixture import Mixture
from linkwright.model.one_to_one import log_scarcity
from linkwright.run.estimation.labels import read_labels
from linkwright.run.estimation.methods import Fitted, fit_method
from linkwright.run.stated.items import Fields, agreement_share, frequencies, screening
from linkwright.spec.method import Method, Setting
from linkwright.spec.procedure import Item, Pass
from linkwright.work import spread

_CHUNK = 1 << 16


@dataclass(frozen=True)
class Weigher:
    """`scope` has the columns of `comparer`'s fields. Field f is interpolated by `measures[f]`, and agreement on its
    value v adds `rarity[f][v]` to the log odds."""

    step: Pass
    scope: Scope
    comparer: Comparer
    fitted: Fitted
    measures: dict[int, str]
    rarity: dict[int, Floats]

    @classmethod
    def of(cls, step: Pass, fields: Fields, rows: list[Ints], links: Ints, one_to_one: bool) -> "Weigher":
        """For some `rows` of each table. `links` is [2, pairs]: the rows that earlier passes linked."""
        method = step.model or fields.linkage.spec.model or Method("labelled" if step.m_from_links else "one-to-one")
        items = [
            Item(each) if isinstance(each, str) else each for each in step.compare or method.compare or fields.names
        ]
        records, comparer = fields.chosen(items, step.blocking)
        scope = sample = fields.scope(records, rows)
        if step.share < 1:
            blocker = Blocker([step.blocking], comparer)
            a, b = (_drawn(blocker.blocks(side)[:, 0], step.share) for side in (scope.a, scope.b))
            sample, rows = Scope(scope.a.take(a, axis=0), scope.b.take(b, axis=0)), [rows[0][a], rows[1][b]]
        training = labels = None
        if step.m_from_links:
            linked, each = fields.scope(records, list(links)), np.arange(links.shape[1])
            training = comparer.cells(linked.a, linked.b, each, each)
        if method.labels:
            ids = [fields.linkage.kept.ids(t).gather(some) for t, some in enumerate(rows)]
            labels = read_labels(method.labels, *ids, lenient=True)
        method = _for_items(method, items, one_to_one, step.share)
        fitted = fit_method(method, records, comparer, sample, [step.blocking], labels, training=training)

        fitted = _with_unseen(fitted) if step.share < 1 else fitted

        measures, rarity = {}, {}
        for coding in fitted.problem.shape.fields:
            item, u = items[f := coding.field], m_and_u(fitted.fit.mixture, coding)[1][AGREE]
            if item.interpolate:
                measures[f] = item.interpolate
            if item.frequencies:
                rarity[f] = np.log(max(u, FLOOR) / frequencies(records, comparer, f, item.frequencies, step.blocking))
        # The model knows no partial level of an interpolated field, and so reads the one added here as disagreement.
        near = [screening(each, measures[f]) if f in measures else each for f, each in enumerate(comparer.comparisons)]
        return cls(step, scope, Comparer(near), fitted, measures, rarity)

    @cached_property
    def mixture(self) -> Mixture:
        return self.fitted.fit.mixture.frozen()

    @property
    def log_scarcity(self) -> float:
        size_a, size_b = self.fitted.problem.contest.block.sizes
        return min(log_scarcity(size_a, size_b, self.mixture.matches), float(np.log(300)))

    def edges(self, floor: float) -> tuple[Edges, int]:
        """The block's pairs whose log odds reach `floor`, and how many pairs it has."""
        edges, (pairs,) = scan(self.scope, [self.step.blocking], self.comparer, Screen(self._at_most, floor))
        if len(edges.a) and (self.measures or self.rarity):
            parts = [np.arange(start, min(start + _CHUNK, len(edges.a))) for start in range(0, len(edges.a), _CHUNK)]
            edges = edges._replace(log_odds=np.concatenate(spread(lambda at: self._adjusted(edges.take(at)), parts)))
        return edges.take(edges.log_odds >= floor), pairs

    @cached_property
    def _most_rarity(self) -> dict[int, Floats]:
        """For each cell, the most that a value's rarity can add."""
        found = {}
        for f, rarity in self.rarity.items():
            most = np.zeros((256 // BINS, BINS))
            np.maximum.at(most[EXACT], self.comparer.comparisons[f].bins, rarity)
            most[PARTIAL] = most[EXACT] * (f in self.measures)
            found[f] = most.ravel()
        return found

    def _at_most(self, cells: Ints) -> Floats:
        log_odds, near = self.mixture.log_odds(cells), cells[:, list(self.measures)] >= PARTIAL * BINS
        for choice in range(1, 1 << len(self.measures)):
            flags = (choice >> np.arange(len(self.measures)) & 1).astype(bool)
            at = np.flatnonzero(near[:, flags].all(axis=1))
            log_odds[at] = np.maximum(log_odds[at], self.mixture.log_odds(self._agreeing(cells[at], flags)))
        return log_odds + sum(most[cells[:, f]] for f, most in self._most_rarity.items())

    def _agreeing(self, cells: Ints, flags: Flags) -> Ints:
        """A near pair that is taken to agree keeps its bin, which is that of the commoner value."""
        cells = cells.copy()
        cells[:, list(self.measures)] -= flags * np.uint8((PARTIAL - EXACT) * BINS)
        return cells

    def _adjusted(self, edges: Edges) -> Floats:
        x, y, cells = self.scope.a[edges.a], self.scope.b[edges.b], edges.cells

        def log_odds(cells: Ints, x: Ints, y: Ints) -> Floats:
            found = self.mixture.log_odds(cells)
            for f, rarity in self.rarity.items():
                at = np.flatnonzero(cells[:, f] // BINS == EXACT)
                found[at] += np.minimum(rarity[x[at, f]], rarity[y[at, f]])
            return found

        found, shares = log_odds(cells, x, y), np.zeros((len(cells), len(self.measures)))
        for item, (f, measure) in enumerate(self.measures.items()):
            at = np.flatnonzero(cells[:, f] >= PARTIAL * BINS)
            shares[at, item] = agreement_share(self.comparer.comparisons[f].sketches, measure, x[at, f], y[at, f])
        if len(at := np.flatnonzero(shares.any(axis=1))):
            found[at] = interpolated(lambda flags: log_odds(self._agreeing(cells[at], flags), x[at], y[at]), shares[at])
        return found

    def weights(self) -> list[dict[str, Any]]:
        """m, u and the weight of each outcome, before any adjustment."""
        return [
            {"field": each.name, "level": state, "m": float(f"{m:.4g}"), "u": float(f"{u:.4g}")}
            | {"weight": round(float(np.log2(max(m, FLOOR) / max(u, FLOOR))), 2)}
            for each in self.fitted.problem.shape.fields
            for state, m, u in zip(each.states, *m_and_u(self.fitted.fit.mixture, each), strict=True)
        ]


def _with_unseen(fitted: Fitted) -> Fitted:
    """An outcome that the sampled blocks lack may turn up in the others. It counts as half a pair, since a u of 0
    would give it a weight that links the pair by itself."""
    mixture, tally = fitted.fit.mixture, fitted.problem.shape.tally
    factors, least = list(mixture.factors), 0.5 / (fitted.pairs + 1)
    for at, table in enumerate(factors):
        if isinstance(table, Table) and len(table.fields) == 1:
            unseen = table.fields[0].by_state(table.fields[0].counted(*tally)) == 0
            factors[at] = replace(table, joint=np.where(unseen, np.maximum(table.joint, least), table.joint))
    return replace(fitted, fit=replace(fitted.fit, mixture=Mixture(mixture.classes, tuple(factors))))


def _drawn(blocks: Ints, share: float) -> Ints:
    """The rows of about this share of the blocks."""
    return np.flatnonzero((mixed(blocks.astype(np.uint64)) < np.uint64(share * (2**64 - 4096))) & (blocks != 0))


def _for_items(method: Method, items: list[Item], one_to_one: bool, share: float) -> Method:
    """A field with conventional frequency weights has no fitted ones as well."""
    own = {setting.name: setting for setting in method.fields}
    settings = [own.get(item.field, Setting(item.field)) for item in items]
    settings = [
        structs.replace(s, frequency=False) if i.frequencies else s for s, i in zip(settings, items, strict=True)
    ]
    return structs.replace(
        method,
        method="textbook" if method.method == "one-to-one" and not one_to_one else method.method,
        compare=tuple(item.field for item in items),
        fields=tuple(settings),
        matches=method.matches and method.matches * share,
    )
