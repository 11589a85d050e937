"""Weights between agreement and disagreement (Elections Canada, equation 5 and section 4.1)."""

from collections.abc import Callable

import numpy as np

from linkwright.arrays import Flags, Floats


def string_share(similarity: Floats, cutoff: float) -> Floats:
    """Equation 5's coefficient of the agreement weight, (alpha - theta) / (1 - theta)."""
    return np.clip((similarity - cutoff) / (1 - cutoff), 0, 1)


def number_share(difference: Floats, cutoff: float) -> Floats:
    return np.nan_to_num(np.clip(1 - np.abs(difference) / cutoff, 0, 1))


def interpolated(weigh: Callable[[Flags], Floats], shares: Floats) -> Floats:
    """`shares` is [pairs, items]: how far each disagreeing item is from disagreement (0) toward agreement (1).
    `weigh` gives the pairs' weights when the items that it is given flags for are taken to agree.

    Each item's adjustment is made alone. Under interactions the items' gains do not add up to their joint gain, so
    the adjustments are scaled by the ratio of the two. That is 1 for independent items, and it keeps the result
    between the weights of all the adjusted items disagreeing and all agreeing.
    """
    adjusted, items = shares > 0, np.arange(shares.shape[1])
    low, high = weigh(np.zeros_like(adjusted)), weigh(adjusted)
    gains = np.stack([weigh(adjusted & (items == item)) - low for item in items], axis=1)
    total = gains.sum(axis=1)
    scale = np.divide(high - low, total, out=np.ones(len(low)), where=np.abs(total) > 1e-9)
    return np.clip(low + scale * (shares * gains).sum(axis=1), np.minimum(low, high), np.maximum(low, high))
