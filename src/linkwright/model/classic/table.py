"""The factors of the papers' models: a table over the states of some fields, and agreement split by frequency."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from linkwright.arrays import Floats, Ints
from linkwright.compare.cells import BINS, EXACT, LEVEL_OF, Axis
from linkwright.model.classic.coding import Coding, unit
from linkwright.model.mixture import Mixture

FLOOR = 1e-14  # the same in every class, so that an outcome that no pair shows has weight 0
SPREAD_PAIRS = 100.0


@dataclass(frozen=True, eq=False)
class Table:
    """A hierarchical log-linear model of `fields`; with one field, its m or u. `joint` has an axis of states for each.

    `terms` lists the axes of each highest interaction. An M-step fits the margin of the term whose `turn` it is, so
    every conditional maximisation has its own E-step, which is MCECM (Meng and Rubin, 1993). `misfit` is how far
    the other margins still are from their counts, and `mass` the pairs that were counted.

    `prior` holds pseudo-counts. With `only_empty`, they go to cells that would otherwise have nothing.
    """

    fields: tuple[Coding, ...]
    joint: Floats
    terms: tuple[tuple[int, ...], ...]
    prior: Floats
    only_empty: bool = False
    turn: int = 0
    misfit: float = 0.0
    mass: float = 1.0

    @property
    def axes(self) -> tuple[Axis, ...]:
        return tuple(each.axis for each in self.fields)

    @cached_property
    def _summed(self) -> Floats:
        """`joint`, with the sum over a field's levels at its gap."""
        table = np.maximum(self.joint, FLOOR)
        for axis, each in enumerate(self.fields):
            if each.setting.missing != "level":
                table = np.concatenate([table, table.sum(axis=axis, keepdims=True)], axis=axis)
        return table

    @cached_property
    def log_table(self) -> Floats:
        table = np.log(self._summed)
        for axis, each in enumerate(self.fields):
            if each.setting.missing == "impute":
                view = np.moveaxis(table, axis, -1)
                view[..., -1] = view[..., :-1] @ each.imputed
        return table

    def at(self, cells: Ints) -> Ints:
        """Each pattern's place in the flattened `log_table`."""
        return np.ravel_multi_index([each.at(cells) for each in self.fields], self.log_table.shape)

    def refit(self, counts: Floats) -> "Table":
        seen = self._completed(counts)
        seen = seen + (np.where(seen > 0, 0, self.prior) if self.only_empty else self.prior)
        if not seen.sum() > 0:
            return self
        target = unit(seen)
        joint = _scaled(self.joint, _margin(target, self.terms[self.turn]), self.terms[self.turn])
        misfit = max(np.abs(_margin(joint, term) - _margin(target, term)).max() for term in self.terms)
        return replace(self, joint=joint, turn=(self.turn + 1) % len(self.terms), misfit=misfit, mass=seen.sum())

    def _completed(self, counts: Floats) -> Floats:
        """The pairs in each cell of `joint`. Those at a gap are shared out by their expected values.

        A field alone can leave its gaps out, which reaches the same estimates in fewer steps.
        """
        if len(self.fields) == 1 and self.fields[0].setting.missing != "expected":
            return self.fields[0].by_state(counts)
        counts = counts.copy()
        for axis, each in enumerate(self.fields):
            if each.setting.missing == "impute":
                view = np.moveaxis(counts, axis, -1)
                view[..., :-1] += view[..., -1:] * each.imputed
                view[..., -1] = 0
        ratio = counts / self._summed
        for axis, each in enumerate(self.fields):
            if each.setting.missing != "level":
                levels, gap = np.split(ratio, [each.gap], axis=axis)
                ratio = levels + gap
        return ratio * np.maximum(self.joint, FLOOR)

    def margin(self, *fields: Coding) -> Floats:
        """The probabilities of these fields' states, with their axes in the order given."""
        return np.einsum(self.joint, range(self.joint.ndim), [self.fields.index(each) for each in fields])

    def raked(self, targets: Mapping[Coding, Floats]) -> "Table":
        """The same interactions, with these margins."""
        joint = self.joint
        for _ in range(200):
            previous = joint
            for axis, each in enumerate(self.fields):
                joint = _scaled(joint, targets[each].reshape(_margin(joint, (axis,)).shape), (axis,))
            if joint.ndim == 1 or np.abs(joint - previous).max() < 1e-12:
                break
        return replace(self, joint=joint, misfit=0.0)

    @property
    def penalty(self) -> float:
        return float((self.prior * np.log(np.maximum(self.joint, FLOOR))).sum())


def _margin(table: Floats, axes: tuple[int, ...]) -> Floats:
    return table.sum(axis=tuple(axis for axis in range(table.ndim) if axis not in axes), keepdims=True)


def _scaled(joint: Floats, margin: Floats, axes: tuple[int, ...]) -> Floats:
    joint = np.maximum(joint, 1e-200)
    return joint / _margin(joint, axes) * margin


@dataclass(frozen=True, eq=False)
class Spread:
    """P(the value's frequency bin | agreement), shrunk toward `prior`. Position 0 is for every other outcome."""

    field: Coding
    shares: Floats
    prior: Floats

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        return (Axis.of(self.field.field, np.where(LEVEL_OF == EXACT, 1 + np.arange(256) % BINS, 0)),)

    @cached_property
    def log_table(self) -> Floats:
        return np.append(0, np.log(np.maximum(self.shares, FLOOR)))

    def refit(self, counts: Floats) -> "Spread":
        return replace(self, shares=unit(counts[1:] + SPREAD_PAIRS * self.prior))

    @property
    def penalty(self) -> float:
        return float(SPREAD_PAIRS * self.prior @ self.log_table[1:])


def tables(mixture: Mixture, k: int) -> dict[int, Table]:
    """The tables of class k, by their places among the mixture's factors."""
    return {at: each for at in mixture.classes[k].factors if isinstance(each := mixture.factors[at], Table)}


def table_of(mixture: Mixture, k: int, field: Coding) -> Table:
    return next(table for table in tables(mixture, k).values() if field in table.fields)


def m_and_u(mixture: Mixture, field: Coding) -> tuple[Floats, Floats]:
    """By state. All the classes of non-matches make up u, in proportion to their sizes."""
    margins = np.array([table_of(mixture, k, field).margin(field) for k in range(len(mixture.classes))])
    return margins[0], unit(mixture.sizes[1:]) @ margins[1:]


def penalty(mixture: Mixture) -> float:
    """What smoothing adds to the log-likelihood, to make the objective that EM never lowers."""
    return sum(each.penalty for each in mixture.factors if isinstance(each, Table | Spread))
