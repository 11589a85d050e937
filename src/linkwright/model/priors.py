"""What is believed about one field before any pair is known to match."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linkwright.arrays import Flags, Floats
from linkwright.block.sample import Background
from linkwright.compare.cells import BINS, DISAGREE, EXACT, PARTIAL
from linkwright.compare.comparer import SWAPS, Comparison
from linkwright.compare.defaults import agreement_prior
from linkwright.model.mixture import probability
from linkwright.spec.types import Field

# Exact, partial and outright disagreement among matches.
_USUAL, _LOOSE = (0.8, 0.15, 0.05), (0.5, 0.4, 0.1)
_LOOSE_KINDS = ("year", "event_date", "amount", "text")
_CLOSE = 0.02  # a partial level that strangers reach more often than this is hardly agreement


@dataclass(frozen=True)
class Prior:
    """`m` and `u` are [levels], and their spreads over frequency bins [levels, bins]; levels count from DISAGREE."""

    m: Floats
    u: Floats
    m_spread: Floats
    u_spread: Floats

    @property
    def agreement(self) -> float:
        """The chance that two strangers agree exactly."""
        return float(self.u[EXACT - 1])

    @property
    def close(self) -> Flags:
        """The levels that count as agreement: exact, and the partial ones that strangers seldom reach."""
        close = self.u <= _CLOSE
        close[DISAGREE - 1], close[EXACT - 1] = False, True
        return close

    @property
    def log_ratio(self) -> Floats:
        """By cell, with 0 for a gap."""
        return np.append(np.zeros(BINS), np.log(self.m[:, None] * self.m_spread / self.u[:, None] / self.u_spread))


def prior(f: int, comparison: Comparison, counts: Floats, within: bool, background: Background) -> Prior:
    """Strangers' exact agreement comes from the `counts` [tables, values], and their partial levels from the sample."""
    count, pooled = len(comparison.labels) - 1, counts.sum(axis=0)
    if within:
        agreeing, pairs = pooled * np.maximum(pooled - 1, 0), pooled.sum() * (pooled.sum() - 1)
    else:
        agreeing, pairs = counts[0] * counts[1], counts[0].sum() * counts[1].sum()

    def by_bin(weights: Floats) -> Floats:
        return np.bincount(comparison.bins, weights, BINS) / max(weights.sum(), 1e-9)

    # Empty bins keep a little mass, in the ratio that their frequency implies, in case a saved model meets them.
    halving = np.exp2(-np.arange(BINS)) if comparison.field.frequency else np.ones(BINS)
    mass = by_bin(pooled) + 1e-5
    chance = _unit(mass * halving)
    m_spread, u_spread = np.tile(_unit(mass), (count, 1)), np.empty((count, BINS))
    u_spread[:] = (chance + _unit(mass * (np.cumsum(mass[::-1])[::-1] - mass / 2))) / 2  # the commoner of two values
    m_spread[EXACT - 1] = _unit(by_bin(pooled * (agreeing > 0)) + 0.01 * mass)
    u_spread[EXACT - 1] = _unit(by_bin(agreeing) + 0.01 * chance)
    unsplit = [DISAGREE - 1]
    unsplit += [at for at, text in enumerate(comparison.field.levels or (), PARTIAL - 1) if text.startswith(SWAPS)]
    m_spread[unsplit] = u_spread[unsplit] = _unit(np.append(1, np.full(BINS - 1, 1e-12)))

    seen = np.bincount(background.cells[:, f] // BINS, background.totals, count + 1)[1:]
    exact = float(np.clip(agreement_prior(comparison.field, agreeing.sum() + 0.1, max(pairs, 0), 50), 0, 0.999))
    unseen = min(0.5 * max(background.coarse, 1) / max(seen.sum(), 1), 3 * exact, 0.02)
    u = np.maximum(seen / max(seen.sum(), 1e-9), unseen)
    u[EXACT - 1], u[DISAGREE - 1] = 0, max(u[DISAGREE - 1], 1e-3, 1 / (1 + seen.sum()))
    u = _unit(u) * (1 - exact)
    u[EXACT - 1] = exact

    same, partial, different = _LOOSE if comparison.field.kind in _LOOSE_KINDS else _USUAL
    fading = 0.8 ** np.arange(count - 2)
    m = np.concatenate([[different, same], partial * fading / max(fading.sum(), 1)])
    return Prior(_unit(_unit(m) * (1 - exact) + exact * (np.arange(count) == EXACT - 1)), u, m_spread, u_spread)


def unmatched(fields: Sequence[Field], priors: Sequence[Prior], background: Background, matches: float) -> Floats:
    """For each of the background's patterns, a rough chance that it is no match."""
    terms = np.array([each.log_ratio[background.cells[:, f]] for f, each in enumerate(priors)])
    place = np.array([field.role == "place" for field in fields])
    log_ratio = terms[~place].sum(axis=0) + terms[place].max(axis=0, initial=0)
    return probability(-log_ratio - np.log(matches / max(background.weights.sum(), 1)))


def _unit(weights: Floats) -> Floats:
    return weights / weights.sum()
