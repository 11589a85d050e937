"""The default model's factor: one field's cells, split by level and frequency, given up to two other fields."""

from dataclasses import dataclass, replace

import numpy as np

from linkwright.arrays import Flags, Floats
from linkwright.compare.cells import BINS, DISAGREE, EXACT, Axis
from linkwright.model.priors import Prior

LEVEL_STRENGTH, SPREAD_STRENGTH = 4.0, 12.0


@dataclass(frozen=True)
class Limit:
    """The levels in `among` together have at most probability `most`, in the flagged `contexts`, and
    `elsewhere` in the others. A limit that is `defining` is part of what its class is."""

    among: Flags
    most: float
    contexts: Flags
    defining: bool = False
    elsewhere: float = 1.0


@dataclass(frozen=True)
class Order:
    """Bounds on the ratio of each level to its probability `u` among strangers.

    A `partial` level says at most twice what exact agreement does. A value that is wholly wrong lands in the `loose`
    levels by chance as often as a stranger's would, so disagreement says no more for a match than any of those:
    the pairs beyond that are two people, such as a father and the son named after him. The data cannot place it
    between none and that bound, so it is held to the midpoint.
    """

    u: Floats
    partial: Flags
    loose: Flags

    def apply(self, levels: Floats) -> Floats:
        ratio = levels / self.u
        ratio[:, self.partial] = np.minimum(ratio[:, self.partial], 2 * ratio[:, [EXACT - 1]])
        most = ratio[:, self.loose].min(axis=1, initial=np.inf) / 2
        ratio[:, DISAGREE - 1] = np.minimum(ratio[:, DISAGREE - 1], most)
        return ratio * self.u / (ratio @ self.u)[:, None]


@dataclass(frozen=True, eq=False)
class CellFactor:
    """P(level | context) x P(bin | level, context). A context is the coarse state of the fields that this one is
    given. A gap has the factor 1, and is left out of the M-step, which is EM for the ABS paper's method two.

    `levels` [levels] and `spread` [levels, bins] are the priors; here and below, levels count from DISAGREE.
    `resolution` [contexts, levels, bins] is how many pairs one observation stands for, 1 unless they are sampled.
    With `sharing`, the prior is the strangers' table, but for a fitted share of the pairs, such as twins, who have
    one true value and so look like matches. `support` is under 1 when a defining limit binds: the share of the
    pairs seen that could be kept within it.
    """

    axes: tuple[Axis, ...]
    log_table: Floats
    levels: Floats
    spread: Floats
    resolution: Floats
    limit: Limit | None = None
    order: Order | None = None
    sharing: Prior | None = None
    pooled: bool = False  # the same in every context
    support: float = 1.0

    def refit(self, counts: Floats) -> "CellFactor":
        """Shrink the whole field toward the priors, and each context toward the whole field."""
        seen = counts.reshape(-1, len(self.levels) + 1, BINS)[:, 1:]
        prior = _shared(self.sharing, seen) if self.sharing else (self.levels, self.spread)
        levels, spread = self._estimate(seen.sum(axis=0)[None], *prior, self.resolution[:1])
        support = 1.0
        if self.sharing:  # they agree at least as often as strangers
            levels[:, EXACT - 1] = np.maximum(levels[:, EXACT - 1], self.sharing.agreement)
            levels /= levels.sum()
        if self.limit and self.limit.defining:
            within = (seen[:, ~self.limit.among].sum() + 2) / (seen.sum() + 2)
            support = min(float(within) / (1 - self.limit.most), 1)
        if len(seen) > 1:
            levels, spread = self._estimate(seen * (not self.pooled), levels, spread, self.resolution)
        if self.limit:
            total = levels[:, self.limit.among].sum(axis=1, keepdims=True)
            most = np.minimum(total, np.where(self.limit.contexts[:, None], self.limit.most, self.limit.elsewhere))
            levels = levels * np.where(self.limit.among, most / total, (1 - most) / np.maximum(1 - total, 1e-12))
        if self.order:
            levels = self.order.apply(levels)
        table = np.zeros((len(seen), len(self.levels) + 1, BINS))
        table[:, 1:] = np.log(np.maximum(levels[:, :, None] * spread, 1e-30))
        return replace(self, log_table=table.reshape(counts.shape), support=support)

    @staticmethod
    def _estimate(seen: Floats, levels: Floats, spread: Floats, resolution: Floats) -> tuple[Floats, Floats]:
        by_level = credible(seen.sum(axis=2), levels, 1 + LEVEL_STRENGTH * ((resolution - 1) * spread).sum(axis=2))
        return by_level, credible(seen, spread, SPREAD_STRENGTH * resolution)


def _shared(prior: Prior, seen: Floats) -> tuple[Floats, Floats]:
    beyond_chance = seen[:, EXACT - 1].sum() - prior.agreement * seen.sum()
    share = np.clip((beyond_chance / prior.m[EXACT - 1] + 2) / (seen.sum() + 100), 1e-3, 0.5)
    cells = share * prior.m[:, None] * prior.m_spread + (1 - share) * prior.u[:, None] * prior.u_spread
    return cells.sum(axis=1), cells / cells.sum(axis=1, keepdims=True)


def credible(counts: Floats, prior: Floats, strength: Floats | float) -> Floats:
    """Shares along the last axis. Each moves from its prior to its observed share as the count that was seen, or
    that the prior expected, passes `strength`.

    Pseudo-counts would not do: a sample too small to show a rare cell would push it toward zero.
    """
    total = counts.sum(axis=-1, keepdims=True)
    doubt = strength / (strength + total * prior + np.maximum(counts - 1, 0))  # a pair cannot vouch for itself
    shares = doubt * prior + (1 - doubt) * counts / np.maximum(total, 1e-300)
    return shares / shares.sum(axis=-1, keepdims=True)
