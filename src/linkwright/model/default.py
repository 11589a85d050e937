"""The default model: its classes, where they start, and what holds them in place."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from linkwright.arrays import Floats
from linkwright.block.sample import Background
from linkwright.compare.cells import BINS, DISAGREE, EXACT, LEVEL_OF, MISSING, Axis
from linkwright.model.em import expected_counts
from linkwright.model.frequency import CellFactor, Limit
from linkwright.model.mixture import Class, Mixture
from linkwright.model.priors import Prior
from linkwright.spec.types import Field

STRANGERS, HOUSEMATES, FORMER_HOUSEMATES = "strangers", "housemates", "former housemates"
MATCHES, STAYERS, MOVERS = "matches", "matches who stayed", "matches who moved"

STATES = ("missing", "disagrees", "is close", "agrees")  # of a field that another is given
_IDENTITY = ("given_name", "surname", "full_name", "date", "year", "sex")  # a person keeps these
_OWN = ("given_name", "middle_name", "full_name", "date", "year", "code")  # and housemates seldom share these
MOST_DISAGREEMENT = 0.4
STAYERS_DISAGREEMENT = 0.03  # on the finest place field; any more would let housemates live apart
import os

X = os.environ.get("X", "")
MOST_SHARED = 0.25


def start(
    fields: Sequence[Field], priors: Sequence[Prior], lowest: Sequence[int], background: Background, matches: float
) -> Mixture:
    """All classes start together, from the fields' roles: one that joins late can take another's place."""
    pairs = max(float(background.weights.sum()), 2 * matches)
    tables = [_Tables(f, fields, priors, lowest, background) for f in range(len(fields))]
    alone = Mixture((Class(STRANGERS, False, pairs, tuple(range(len(fields)))),), tuple(t.strangers() for t in tables))
    seen = expected_counts(alone, alone.entries(background.cells), background.counts()[None])
    factors = [factor.refit(counts) for factor, counts in zip(alone.factors, seen, strict=True)]

    def added(factor: CellFactor) -> int:
        factors.append(factor)
        return len(factors) - 1

    same = tuple(added(each.matches()) for each in tables)
    place = [field.role == "place" for field in fields]
    if all(place) or not any(place):
        return Mixture((*alone.classes, Class(MATCHES, True, matches, same)), tuple(factors))
    home = tuple(same[f] if place[f] else added(tables[f].housemates(factors[f].log_table)) for f in range(len(fields)))
    moved = tuple(added(tables[f].movers()) if place[f] else same[f] for f in range(len(fields)))
    parted = tuple(moved[f] if place[f] else home[f] for f in range(len(fields)))
    classes = (
        *alone.classes,
        Class(HOUSEMATES, False, matches, home, borrowed=same),
        Class(FORMER_HOUSEMATES, False, matches / 4, parted, borrowed=parted),
        Class(STAYERS, True, 0.8 * matches, same),
        Class(MOVERS, True, 0.2 * matches, moved, borrowed=same if "b" in X else ()),
    )
    return Mixture(classes, tuple(factors))


@dataclass(frozen=True)
class Sizes:
    """The constraint on class sizes: they add up to `pairs`, with at most `most_matches` matches.

    Housemates who have since moved look almost like strangers, so they are taken to move as often as matches do.
    """

    pairs: float
    most_matches: float

    def __call__(self, mixture: Mixture, counts: list[Floats]) -> Mixture:
        sizes = np.maximum(mixture.sizes, 1e-3)
        sizes[mixture.is_match] *= min(1, self.most_matches / sizes[mixture.is_match].sum())
        size = {each.name: sizes[k] for k, each in enumerate(mixture.classes)}
        if FORMER_HOUSEMATES in size:
            moving = min((size[MOVERS] + 5) / (size[STAYERS] + 20), 4)
            sizes[list(size).index(FORMER_HOUSEMATES)] = size[HOUSEMATES] * moving
        sizes[0] = max(self.pairs - sizes[1:].sum(), self.pairs / 2, 1)
        return mixture.resized(sizes)


def largest_shift(old: Mixture, new: Mixture, counts: list[Floats]) -> float:
    """The largest change in a class's size, or in a cell's share of its factor's pairs. Contexts and classes with
    few pairs count for little, so that they cannot hold up convergence."""
    shifts = [(np.abs(new.sizes - old.sizes) / (new.sizes + 200))[new.is_match].max()]
    for before, after, seen in zip(old.factors, new.factors, counts, strict=True):
        change = np.abs(np.exp(after.log_table) - np.exp(before.log_table)).max(axis=-1)
        shifts.append((change * seen.sum(axis=-1)).max() / (seen.sum() + 200))
    return float(max(shifts))


class _Tables:
    """One field's factor in each class, at its start."""

    def __init__(
        self, f: int, fields: Sequence[Field], priors: Sequence[Prior], lowest: Sequence[int], background: Background
    ) -> None:
        self.field, self.prior, self.lowest, self.background = fields[f], priors[f], lowest[f], background
        names = [field.name for field in fields]
        parents = [names.index(name) for name in self.field.given or ()]
        self.parents = [priors[g] for g in parents]
        cells = (len(self.prior.m) + 1) * BINS
        self.axes = (*(_state_axis(g, priors[g]) for g in parents), Axis.of(f, np.minimum(np.arange(256), cells - 1)))
        self.shape = (*[len(STATES)] * len(parents), cells)
        self.contexts = np.array(list(product(range(len(STATES)), repeat=len(parents))), int)
        self.usual = (self.contexts != DISAGREE).all(axis=1)
        peers = [each.agreement for each, other in zip(priors, fields, strict=True) if other.role == self.field.role]
        self.finest = self.prior.agreement == min(peers)  # the most telling field of its role
        self.level = np.arange(1, len(self.prior.m) + 1)

    def _factor(
        self, levels: Floats, spread: Floats, resolution: Floats | None = None, limit: Limit | None = None
    ) -> CellFactor:
        resolution = np.ones((1, 1, 1)) if resolution is None else resolution
        return CellFactor(self.axes, np.zeros(self.shape), levels, spread, resolution, limit).refit(
            np.zeros(self.shape)
        )

    def strangers(self) -> CellFactor:
        sampled = self.background

        def agreeing(share: Floats | float) -> Floats:
            return np.minimum(np.maximum(sampled.fine * share, sampled.finest), sampled.coarse)

        resolution = np.full((len(self.contexts), len(self.level), BINS), sampled.coarse)
        share = np.exp2(-self.lowest - np.arange(BINS)) if self.field.frequency else self.prior.agreement
        resolution[:, EXACT - 1] = agreeing(share)
        for states, parent in zip(self.contexts.T, self.parents, strict=True):
            exact = states == len(STATES) - 1
            resolution[exact] = np.minimum(resolution[exact], agreeing(parent.agreement))
        return self._factor(self.prior.u, self.prior.u_spread, np.maximum(resolution, 1))

    def matches(self) -> CellFactor:
        """For a place field, those who stayed."""
        limit = None
        if self.field.role == "place":
            limit = Limit(
                self.level == DISAGREE, STAYERS_DISAGREEMENT if self.finest else MOST_DISAGREEMENT, self.usual
            )
        elif self.field.kind in ("given_name", "surname", "full_name", "date") and "c" in X:
            limit = Limit(~self.prior.close, 0.3, self.usual)
        elif self.field.kind in _IDENTITY or self.finest:
            limit = Limit(self.level == DISAGREE, MOST_DISAGREEMENT, self.usual)
        return self._factor(self.prior.m, self.prior.m_spread, limit=limit)

    def movers(self) -> CellFactor:
        """People who move often stay in their town, and never in their house."""
        near = 0.5 if self.prior.agreement > 0.005 else 0.002
        return self._factor(near * self.prior.m + (1 - near) * self.prior.u, self.prior.m_spread)

    def housemates(self, strangers: Floats) -> CellFactor:
        if self.field.role == "family":
            limit = (
                Limit(self.level == DISAGREE, MOST_DISAGREEMENT, np.ones(len(self.contexts), bool))
                if "f" in X
                else None
            )
            return self._factor(0.8 * self.prior.m + 0.2 * self.prior.u, self.prior.m_spread, limit=limit)
        limit = None
        if self.field.kind in _OWN:
            among = self.level == EXACT if self.field.kind == "full_name" else self.prior.close
            chance = float(self.prior.u[among].sum())
            limit = Limit(among, chance + MOST_SHARED * (1 - chance), (self.contexts <= DISAGREE).all(axis=1))
        factor = self._factor(0.02 * self.prior.m + 0.98 * self.prior.u, self.prior.m_spread, limit=limit)
        return replace(factor, log_table=np.logaddexp(strangers + np.log(0.5), factor.log_table + np.log(0.5)))


def _state_axis(field: int, prior: Prior) -> Axis:
    states = np.full(256 // BINS, DISAGREE)
    states[1 : len(prior.close) + 1][prior.close] = 2
    states[MISSING], states[EXACT] = 0, 3
    return Axis.of(field, states[LEVEL_OF])
