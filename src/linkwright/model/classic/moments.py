"""Fellegi and Sunter's method of moments (their Method II).

With d = m - u, a field's mean is u + p d, two fields' covariance is p (1 - p) d d', and three fields' central moment
is p (1 - p) (1 - 2 p) d d' d''. Each moment is taken over the pairs that have all its fields.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from linkwright.arrays import Floats
from linkwright.block.count import Tally
from linkwright.errors import ModelError, SpecError
from linkwright.model.classic.coding import AGREE, Coding
from linkwright.model.classic.start import Values

_EDGE = 1e-9


def moments(fields: Sequence[Coding], tally: Tally, start: Values) -> tuple[Values, list[str]]:
    """The estimates, and warnings."""
    for each in fields:
        if len(each.states) > 2 or each.setting.missing == "impute" or each.setting.frequency:
            raise SpecError(
                f'The method of moments needs plain agreement or disagreement, and "{each.name}" has more outcomes. '
                "Leave out its partial levels and frequency weights, and ignore its gaps or take them as disagreement."
            )
    at = np.array([each.at(tally.cells) for each in fields])
    present = (at < 2).astype(float)
    mean = (at == AGREE) @ tally.counts / np.maximum(present @ tally.counts, _EDGE)
    centred, weights = ((at == AGREE) - mean[:, None]) * present, tally.counts

    def averaged(x: Floats, known: Floats) -> Floats:
        return (centred * x) @ centred.T / np.maximum((present * known) @ present.T, _EDGE)

    second = averaged(weights, weights)
    third = np.array([averaged(weights * x, weights * known) for x, known in zip(centred, present, strict=True)])
    if len(fields) == 3:
        p, m, u = _three_fields(mean, second, third[0, 1, 2], [each.name for each in fields])
    else:
        p, m, u = _least_squares(mean, second, third, start)
    warnings = [
        f'The moments put {key} of "{each.name}" at {value:.3f}, which is no probability, so it was clipped. The '
        "fields are probably not independent: choose others, or use EM."
        for key, found in (("m", m), ("u", u))
        for each, value in zip(fields, found, strict=True)
        if not -0.01 <= value <= 1.01
    ]
    m, u = (np.clip(np.column_stack([each, 1 - each]), _EDGE, 1 - _EDGE) for each in (m, u))
    return Values(p, list(m), list(u)), warnings


def _three_fields(mean: Floats, second: Floats, third: float, names: Sequence[str]) -> tuple[float, Floats, Floats]:
    others = [(1, 2), (0, 2), (0, 1)]
    covariance = np.array([second[pair] for pair in others])
    if covariance.min() <= 0:
        f, g = others[covariance.argmin()]
        raise ModelError(
            f'The moments cannot identify the model: "{names[f]}" and "{names[g]}" agree together no more often than '
            "by chance. Choose other fields, or block more tightly so that matches are a larger share of the pairs."
        )
    skew = third / np.sqrt(covariance.prod())
    p = float(0.5 - skew / (2 * np.sqrt(4 + skew**2)))
    d = np.sqrt(covariance.prod() / (p * (1 - p))) / covariance
    return p, mean + (1 - p) * d, mean - p * d


def _least_squares(mean: Floats, second: Floats, third: Floats, start: Values) -> tuple[float, Floats, Floats]:
    """Each moment is weighted by the inverse of its standard error."""
    from scipy.optimize import least_squares

    count, scale = len(mean), np.sqrt(np.maximum(mean * (1 - mean), _EDGE))
    twos, threes = (np.array(list(combinations(range(count), size))).T for size in (2, 3))
    observed = np.append(
        second[tuple(twos)] / scale[twos].prod(axis=0), third[tuple(threes)] / scale[threes].prod(axis=0)
    )

    def residuals(x: Floats) -> Floats:
        p = np.exp(x[0])
        d = (x[1:] - mean) / (1 - p) / scale
        expected = p * (1 - p) * np.append(d[twos].prod(axis=0), (1 - 2 * p) * d[threes].prod(axis=0))
        return (expected - observed) / max(np.abs(observed).max(), _EDGE)

    low, high = np.append(-40, np.zeros(count)), np.append(-1e-6, np.ones(count))
    first = np.clip([np.log(max(start.p, 1e-15)), *(each[AGREE] for each in start.m)], low + _EDGE, high - _EDGE)
    found = least_squares(residuals, first, bounds=(low, high), xtol=1e-12, ftol=1e-12, gtol=1e-12)
    if not found.success:
        raise ModelError("The moment equations found no solution from this start. Set m and p, or use EM.")
    p, m = float(np.exp(found.x[0])), found.x[1:]
    return p, m, (mean - p * m) / (1 - p)
