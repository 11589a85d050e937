"""The default model: its classes, where they start, and what holds them in place."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from linkwright.arrays import Floats, Ints
from linkwright.block.sample import Background
from linkwright.compare.cells import BINS, DISAGREE, EXACT, LEVEL_OF, MISSING, Axis
from linkwright.compare.comparer import SWAPS
from linkwright.compare.encode import by_value
from linkwright.model.em import expected_counts
from linkwright.model.frequency import CellFactor, Limit, Order
from linkwright.model.mixture import Class, Mixture
from linkwright.model.priors import Prior, unmatched
from linkwright.spec.types import Field

STRANGERS, HOUSEMATES, FORMER_HOUSEMATES = "strangers", "housemates", "former housemates"
MATCHES, STAYERS, MOVERS = "matches", "matches who stayed", "matches who moved"

_CLOSE, _AGREES = 2, 3  # with MISSING and DISAGREE, the states of a field that another is given
_KEPT = ("given_name", "surname", "full_name", "date")  # a person keeps these
_OF_PEOPLE = (*_KEPT, "middle_name", "year", "sex", "email")
_OWN = ("given_name", "middle_name", "full_name", "date", "year", "code")  # and housemates seldom share these
MOST_DISAGREEMENT = 0.4
STAYERS_DISAGREEMENT = 0.03  # on the finest place field; any more would let housemates live apart
MOST_UNLIKE = 0.3  # the share of matches that are not even close on one name, or on birth date
MOST_SHARED = 0.25
FEWEST_HOUSEMATES = 0.01  # for each match


def start(
    fields: Sequence[Field], priors: Sequence[Prior], lowest: Sequence[int], background: Background, matches: float
) -> Mixture:
    """All classes start together, from the fields' roles: one that joins late can take another's place."""
    pairs = max(float(background.weights.sum()), 2 * matches)
    tables = [_Tables(f, fields, priors, lowest, background) for f in range(len(fields))]
    alone = Mixture((Class(STRANGERS, False, pairs, tuple(range(len(fields)))),), tuple(t.strangers() for t in tables))
    others = background.totals * unmatched(fields, priors, background, matches)
    seen = expected_counts(alone, alone.entries(background.cells), others[None])
    factors = [factor.refit(counts) for factor, counts in zip(alone.factors, seen, strict=True)]

    def added(factor: CellFactor) -> int:
        factors.append(factor)
        return len(factors) - 1

    same = tuple(added(each.matches()) for each in tables)
    place = [field.role == "place" for field in fields]
    if all(place) or not any(place):
        return Mixture((*alone.classes, Class(MATCHES, True, matches, same)), tuple(factors))
    finest = min((priors[f] for f in np.flatnonzero(place).tolist()), key=lambda each: each.agreement)
    home = tuple(
        added(tables[f].housemates(factors[f].log_table, finest)) if field.role == "person" else same[f]
        for f, field in enumerate(fields)
    )
    # The strangers' place tables describe all non-matches. Else housemates could take over the neighbours.
    places = tuple(np.flatnonzero(place).tolist())
    housemates = Class(HOUSEMATES, False, matches, home, borrowed=same, informs=places)
    # Two businesses of one name in different places are a chain more often than a move.
    if not any(field.kind in _OF_PEOPLE for field in fields):
        return Mixture((*alone.classes, housemates, Class(MATCHES, True, matches, same)), tuple(factors))
    moved = tuple(added(tables[f].movers()) if place[f] else same[f] for f in range(len(fields)))
    parted = tuple(moved[f] if place[f] else home[f] for f in range(len(fields)))
    classes = (
        *alone.classes,
        housemates,
        Class(FORMER_HOUSEMATES, False, matches / 4, parted, borrowed=parted, informs=places),
        Class(STAYERS, True, 0.8 * matches, same),
        Class(MOVERS, True, 0.2 * matches, moved),
    )
    return Mixture(classes, tuple(factors))


@dataclass(frozen=True)
class Sizes:
    """The constraint on class sizes: they add up to `pairs`, with at most `most_matches` matches.

    Housemates who have since moved look almost like strangers, so they are taken to move as often as matches do.
    A class that presses against its limits is drifting onto another's pairs, and is cut to the size that its own
    pairs support.
    """

    pairs: float
    most_matches: float

    def __call__(self, mixture: Mixture, counts: list[Floats]) -> Mixture:
        sizes = np.maximum(mixture.sizes, 1e-3)
        for k, each in enumerate(mixture.classes):
            sizes[k] *= support(mixture, each)
        sizes[mixture.is_match] *= min(1, self.most_matches / sizes[mixture.is_match].sum())
        size = {each.name: sizes[k] for k, each in enumerate(mixture.classes)}
        if FORMER_HOUSEMATES in size:
            moving = min((size[MOVERS] + 5) / (size[STAYERS] + 20), 4)
            sizes[list(size).index(FORMER_HOUSEMATES)] = size[HOUSEMATES] * moving
        sizes[0] = max(self.pairs - sizes[1:].sum(), self.pairs / 2, 1)
        return mixture.resized(sizes)


def with_relatives(mixture: Mixture) -> Mixture:
    """A fit that saw no housemates would take the file's only relatives for one person."""
    homes = np.array([each.name == HOUSEMATES for each in mixture.classes])
    return mixture.resized(np.maximum(mixture.sizes, homes * FEWEST_HOUSEMATES * mixture.matches))


def support(mixture: Mixture, which: Class) -> float:
    """The share of a class's pairs that it can keep, given how hard it presses against its limits."""
    own = [mixture.factors[at] for at in which.factors if at not in which.borrowed]
    return float(np.prod([getattr(factor, "support", 1) for factor in own]) ** 2)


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
        self.parents, self.parent_kinds = [priors[g] for g in parents], [fields[g].kind for g in parents]
        cells = (len(self.prior.m) + 1) * BINS
        contexts = [_context(g, priors[g], fields[g], self.field) for g in parents]
        axes, states = [axis for axis, _ in contexts], [each for _, each in contexts]
        self.axes = (*axes, Axis.of(f, np.minimum(np.arange(256), cells - 1)))
        self.shape = (*map(len, states), cells)
        self.contexts = np.array(list(product(*states)), int)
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

    def _sampled(self, share: Floats | float) -> Floats:
        """The pairs that a sampled one stands for, if it agrees on a value that this share of the records hold."""
        sampled = self.background
        return np.minimum(np.maximum(sampled.fine * share, sampled.finest), sampled.coarse)

    def strangers(self) -> CellFactor:
        resolution = np.full((len(self.contexts), len(self.level), BINS), self.background.coarse)
        share = np.exp2(-self.lowest - np.arange(BINS)) if self.field.frequency else self.prior.agreement
        resolution[:, EXACT - 1] = self._sampled(share)
        for states, parent in zip(self.contexts.T, self.parents, strict=True):
            exact = states == _AGREES
            resolution[exact] = np.minimum(resolution[exact], self._sampled(parent.agreement))
        return self._factor(self.prior.u, self.prior.u_spread, np.maximum(resolution, 1))

    def matches(self) -> CellFactor:
        """For a place field, those who stayed."""
        limit, kind, disagree = None, self.field.kind, self.level == DISAGREE
        if self.field.role == "place":
            limit = Limit(disagree, STAYERS_DISAGREEMENT if self.finest else MOST_DISAGREEMENT, self.usual)
        elif kind in _KEPT:
            limit = Limit(~self.prior.close, MOST_UNLIKE, self.usual, defining=True)
        elif kind in ("year", "sex") or self.finest:
            limit = Limit(disagree, MOST_DISAGREEMENT, self.usual)
        factor = self._factor(self.prior.m, self.prior.m_spread, limit=limit)
        partial = np.array([False, False, *(not text.startswith(SWAPS) for text in self.field.levels or ())])
        order = Order(self.prior.u, partial & (kind in _KEPT), partial & ~self.prior.close & (kind in ("date", "year")))
        # Were a match's birth date free to depend on the name, matches could take in the twins.
        return replace(factor, order=order, pooled=kind == "date" and self.parent_kinds == ["given_name"])

    def movers(self) -> CellFactor:
        """People who move often stay in their town, and never in their house."""
        near = 0.5 if self.prior.agreement > 0.005 else 0.002
        return self._factor(near * self.prior.m + (1 - near) * self.prior.u, self.prior.m_spread)

    def housemates(self, strangers: Floats, home: Prior) -> CellFactor:
        """Housemates who are not kept as edges are seen through the pairs sampled for agreeing on their `home`."""
        limit = None
        if self.field.kind in _OWN:
            among = self.level == EXACT if self.field.kind == "full_name" else self.prior.close
            chance = float(self.prior.u[among].sum())
            limit = Limit(
                among, chance + MOST_SHARED * (1 - chance), np.asarray((self.contexts <= DISAGREE).all(axis=1))
            )
            limit = replace(limit, defining=True)
            if self.field.kind == "date":  # twins do not share a name
                limit = replace(limit, elsewhere=min(chance + 0.02, limit.most))
        resolution = np.where(self.level == EXACT, 1, max(float(self._sampled(home.agreement)), 1))[None, :, None]
        factor = replace(self._factor(self.prior.u, self.prior.u_spread, resolution, limit), sharing=self.prior)
        factor = factor.refit(np.zeros(self.shape))
        return replace(factor, log_table=np.logaddexp(strangers + np.log(0.5), factor.log_table + np.log(0.5)))


def _context(g: int, prior: Prior, parent: Field, field: Field) -> tuple[Axis, Ints]:
    """The axis of a field that another is given, and the state at each position on it. Places are nested, so a
    place field's every level says something of the others."""
    states = np.append(MISSING, np.where(prior.close, _CLOSE, DISAGREE))
    states[EXACT] = _AGREES
    levels = np.minimum(LEVEL_OF, len(states) - 1)
    if parent.role == "place":
        return Axis.of(g, levels), states
    positions, states = states[levels], np.arange(_AGREES + 1)
    if by_value(parent) and field.kind == "surname":
        positions[EXACT * BINS + 1], states = len(states), np.append(states, _AGREES)
    return Axis.of(g, positions), states
