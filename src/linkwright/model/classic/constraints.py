"""Convex constraints (Winkler, 1989), which finish each M-step. Those on u hold for the main class of non-matches."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linkwright.arrays import Floats
from linkwright.errors import SpecError
from linkwright.model.classic.coding import AGREE, Coding, unit, with_agreement
from linkwright.model.classic.start import Values
from linkwright.model.classic.table import table_of, tables
from linkwright.model.mixture import Mixture
from linkwright.spec.method import Method

Range = tuple[float, float]
_CONTRADICT = "The constraints contradict each other"


@dataclass(frozen=True)
class Limits:
    """One field's ranges for agreement, and its fixed values, for matches and then non-matches."""

    field: Coding
    ranges: tuple[Range, Range]
    fixed: tuple[Floats | None, Floats | None]
    m_above_u: bool
    ordered: bool

    def __call__(self, shares: Sequence[Floats], masses: Sequence[float]) -> list[Floats]:
        """The likeliest m and u within the limits, when `masses` pairs showed these `shares`.

        Order and ranges are each met exactly. Where both bind, they take turns, which ends within both.
        """
        found = [free if held is None else held for free, held in zip(shares, self.fixed, strict=True)]
        weights = [mass if held is None else 1e9 * sum(masses) for mass, held in zip(masses, self.fixed, strict=True)]
        for _ in range(500):
            before = found
            found = self._in_range(self._in_order(found, weights) if self.ordered else found, weights)
            if not self.ordered or np.abs(np.subtract(found, before)).max() < 1e-12:
                break
        return found

    def _in_range(self, shares: Sequence[Floats], weights: Sequence[float]) -> list[Floats]:
        agreement = [float(np.clip(each[AGREE], *ends)) for each, ends in zip(shares, self.ranges, strict=True)]
        if self.m_above_u and agreement[0] < agreement[1]:
            pooled = np.average([each[AGREE] for each in shares], weights=weights)
            agreement = [float(np.clip(pooled, self.ranges[1][0], self.ranges[0][1]))] * 2
            agreement = [float(np.clip(agreement[0], self.ranges[0][0], self.ranges[1][1]))] * 2
        return [
            with_agreement(each, value) if held is None else held
            for each, value, held in zip(shares, agreement, self.fixed, strict=True)
        ]

    def _in_order(self, shares: Sequence[Floats], weights: Sequence[float]) -> list[Floats]:
        """The share of each level's pairs that are matches must fall, so it is an isotonic regression."""
        from scipy.optimize import isotonic_regression

        m, u = (each * weight for each, weight in zip(shares, weights, strict=True))
        at = np.flatnonzero((m + u)[: self.field.gap] > 1e-30)
        total, small = (m + u)[at], m if weights[0] <= weights[1] else u
        if len(at) > 1:
            fitted = isotonic_regression(small[at] / total, weights=total, increasing=small is u).x
            small[at], (u if small is m else m)[at] = fitted * total, (1 - fitted) * total
        return [unit(m), unit(u)]

    def check(self, start: Sequence[Floats]) -> None:
        where = f'{_CONTRADICT} for field "{self.field.name}"'
        for key, (low, high) in zip("mu", self.ranges, strict=True):
            if low > high:
                raise SpecError(f"{where}: {key} must be at least {low:g} and at most {high:g}. Loosen one of them.")
        if (self.m_above_u or self.ordered) and self.ranges[0][1] < self.ranges[1][0]:
            raise SpecError(
                f"{where}: m must be at least u, but m is at most {self.ranges[0][1]:g} and u at least "
                f"{self.ranges[1][0]:g}. Loosen one of them."
            )
        if self.ordered:
            m, u = (each[: self.field.gap] for each in self(start, (1.0, 1.0)))
            if (np.diff(np.log(m[m * u > 1e-20] / u[m * u > 1e-20])) > 1e-3).any():
                raise SpecError(f"{where}: its fixed or bounded m and u put the levels out of order. Free one of them.")


@dataclass(frozen=True)
class Constraints:
    p_range: Range
    limits: tuple[Limits, ...]

    @classmethod
    def of(cls, method: Method, fields: Sequence[Coding], start: Values, most: float) -> "Constraints":
        """`most` is the largest p to allow, whatever the method's own range."""
        low, high = _range("p_range", method.p_range, start.p if "p" in method.fix else None)
        if low > min(high, most):
            reason = ", which is one match for each record of the smaller file" if most < high else ""
            raise SpecError(
                f"{_CONTRADICT}: p must be at least {low:g} and at most {min(high, most):g}{reason}. "
                "Loosen one of them."
            )
        limits = []
        for field, m, u in zip(fields, start.m, start.u, strict=True):
            setting = field.setting
            fixed = m if "m" in setting.fix else None, u if "u" in setting.fix else None
            m_range, u_range = (
                _range(f'{key}_range of "{field.name}"', ends or (0, 1), None if held is None else held[AGREE])
                for key, ends, held in zip("mu", (setting.m_range, setting.u_range), fixed, strict=True)
            )
            if method.m_above_u or method.ordered or (m_range, u_range) != ((0, 1), (0, 1)):
                limits.append(Limits(field, (m_range, u_range), fixed, method.m_above_u, method.ordered))
                limits[-1].check((m, u))
        return cls((low, min(high, most)), tuple(limits))

    def __call__(self, mixture: Mixture, counts: object = None) -> Mixture:
        factors, targets = list(mixture.factors), {}
        for limits in self.limits:
            pair = [table_of(mixture, k, limits.field) for k in (0, 1)]
            targets[limits.field] = limits([each.margin(limits.field) for each in pair], [each.mass for each in pair])
        for k in (0, 1) if targets else ():
            for at, table in tables(mixture, k).items():
                wanted = {each: targets[each][k] if each in targets else table.margin(each) for each in table.fields}
                if any(np.abs(value - table.margin(each)).max() > 1e-13 for each, value in wanted.items()):
                    factors[at] = table.raked(wanted)
        return self.sized(Mixture(mixture.classes, tuple(factors)))

    def sized(self, mixture: Mixture) -> Mixture:
        total = max(mixture.sizes.sum(), 1e-12)
        p = float(np.clip(mixture.matches / total, *self.p_range))
        return mixture.resized(total * np.append(p, (1 - p) * unit(mixture.sizes[1:])))


def _range(name: str, ends: Range, fixed: float | None) -> Range:
    if not all(0 <= end <= 1 for end in ends):
        raise SpecError(f"{name} is {list(ends)}. Give two probabilities, from 0 to 1.")
    return ends if fixed is None else (max(ends[0], fixed), min(ends[1], fixed))
