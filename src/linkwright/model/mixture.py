"""The model: classes of pairs, each with an expected size and a product of factors over the fields' cells.

Fellegi and Sunter's m and u are the factors of a class of matches and a class of non-matches.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from linkwright.arrays import Flags, Floats, Ints
from linkwright.compare.cells import Axis, Layout
from linkwright.model import kernels
from linkwright.work import spread, stretches


class Factor(Protocol):
    """A table of probabilities over the cells of one or more fields."""

    @property
    def axes(self) -> tuple[Axis, ...]: ...

    @property
    def log_table(self) -> Floats:
        """Natural logs, all finite, with a dimension for each axis. An ignored gap holds 0."""

    def refit(self, counts: Floats) -> "Factor":
        """The M-step, given the expected number of pairs at each entry of the table."""


@dataclass(frozen=True, eq=False)
class Fixed:
    """A factor that EM leaves alone. A saved model is made of these, whatever method fitted it."""

    axes: tuple[Axis, ...]
    log_table: Floats

    def refit(self, counts: Floats) -> "Fixed":
        return self


@dataclass(frozen=True)
class Class:
    """`size` is the expected number of pairs. `factors` index the mixture's; classes may share them.

    Its pairs do not move those of its factors that are `borrowed`, and do move the others that it `informs`.
    """

    name: str
    match: bool
    size: float
    factors: tuple[int, ...]
    borrowed: tuple[int, ...] = ()
    informs: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Mixture:
    classes: tuple[Class, ...]
    factors: tuple[Factor, ...]

    @cached_property
    def is_match(self) -> Flags:
        return np.array([each.match for each in self.classes])

    @cached_property
    def sizes(self) -> Floats:
        return np.array([each.size for each in self.classes], float)

    @property
    def matches(self) -> float:
        return float(self.sizes[self.is_match].sum())

    @property
    def log_sizes(self) -> Floats:
        return np.log(np.maximum(self.sizes, 1e-12))

    @property
    def prior_log_odds(self) -> float:
        return float(self.odds_of(self.log_sizes[:, None])[0])

    @cached_property
    def shapes(self) -> dict[tuple[Axis, ...], tuple[int, ...]]:
        """Factors with the same axes share one table, in which each class has a column."""
        return {factor.axes: factor.log_table.shape for factor in self.factors}

    @cached_property
    def spans(self) -> list[slice]:
        """Each factor's rows in `log_tables`."""
        ends = np.cumsum([np.prod(shape) for shape in self.shapes.values()])
        end_of = dict(zip(self.shapes, ends.tolist(), strict=True))
        return [slice(end_of[factor.axes] - factor.log_table.size, end_of[factor.axes]) for factor in self.factors]

    @cached_property
    def log_tables(self) -> Floats:
        """[entries, classes]"""
        tables = np.zeros((max((span.stop for span in self.spans), default=0), len(self.classes)))
        for column, each in enumerate(self.classes):
            for at in each.factors:
                tables[self.spans[at], column] += self.factors[at].log_table.ravel()
        return tables

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.shapes)

    def entries(self, cells: Ints) -> Ints:
        """[patterns, tables]: each pattern's rows in `log_tables`. Refitting does not change them."""
        return kernels.entries(np.ascontiguousarray(cells), self.layout.fields, self.layout.steps)

    def log_joint(self, entries: Ints) -> Floats:
        """[classes, patterns]: the log of each class's expected number of pairs with each pattern."""
        return kernels.gather(entries, self.log_tables, self.log_sizes)

    def odds_of(self, log_joint: Floats) -> Floats:
        return log_sum(log_joint[self.is_match]) - log_sum(log_joint[~self.is_match])

    def log_odds(self, cells: Ints) -> Floats:
        """The natural log of the odds of a match for each pattern, before any one-to-one adjustment."""
        found = spread(lambda part: self.odds_of(self.log_joint(self.entries(cells[part]))), stretches(len(cells)))
        return np.concatenate(found)

    def resized(self, sizes: Sequence[float] | Floats) -> "Mixture":
        classes = tuple(replace(each, size=float(size)) for each, size in zip(self.classes, sizes, strict=True))
        return Mixture(classes, self.factors)

    def frozen(self) -> "Mixture":
        """The model as it is saved, so that scoring with it now and later gives the same result."""
        return Mixture(self.classes, tuple(Fixed(each.axes, each.log_table.round(5)) for each in self.factors))


def log_sum(terms: Floats) -> Floats:
    """The log of the sum down each column of exp(terms)."""
    if len(terms) == 1:
        return terms[0]
    top = terms.max(axis=0)
    return top + np.log(np.exp(terms - top).sum(axis=0))


def probability(log_odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-np.clip(log_odds, -700, 700)))
