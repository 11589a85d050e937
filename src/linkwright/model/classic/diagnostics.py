"""Signs that EM has found some class other than the matches (ABS section 6), each with its remedy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linkwright.arrays import Floats
from linkwright.block.count import Tally
from linkwright.model.classic.coding import AGREE, Coding, shares, unit
from linkwright.model.classic.direct import Known
from linkwright.model.classic.table import m_and_u
from linkwright.model.em import Fit

NEAR_U = 0.15  # of the way from u to 1
WEAK = 0.6  # likewise
NEAR_ONE = 0.95
LOW_M = 0.8
SMALL_P = 0.05
OVER_BOUND = 1.2  # independent pairs overshoot by a few per cent even when EM has found the matches
DEPARTURE = 0.1


@dataclass(frozen=True)
class Diagnosis:
    """`bound` is the most matches that one-to-one allows, if it applies."""

    fit: Fit
    fields: Sequence[Coding]
    tally: Tally
    bound: float | None
    earlier: Known
    method: str

    @property
    def _instead(self) -> str:
        return "" if self.method == "one-to-one" or self.bound is None else ", use the one-to-one method"

    @cached_property
    def _agreement(self) -> dict[Coding, tuple[float, float]]:
        """m and u among the pairs that have the field, for the fields that vary."""
        found = {}
        for each in self.fields:
            if np.count_nonzero(each.counted(*self.tally)[: each.gap]) > 1:
                m, u = (float(unit(x[: each.gap])[AGREE]) for x in m_and_u(self.fit.mixture, each))
                found[each] = m, u
        return found

    @cached_property
    def _reach(self) -> dict[Coding, float]:
        """How far m is from u toward 1."""
        return {each: (m - u) / max(1 - u, 1e-9) for each, (m, u) in self._agreement.items()}

    def warnings(self) -> list[str]:
        checks = (self._converged, self._bounded, self._class, self._near_u, self._direct_u, self._gaps, self._earlier)
        return [text for check in checks for text in check()]

    def notes(self) -> list[str]:
        mixture, notes = self.fit.mixture, []
        if low := [each for each, (m, _) in self._agreement.items() if m < LOW_M and self._reach[each] >= NEAR_U]:
            notes.append(
                f"m is below {LOW_M} for {_names(low)}, as is usual for values that change or are often wrong."
            )
        if (p := unit(mixture.sizes)[0]) < SMALL_P:
            notes.append(f"p is {p:.3g}. Below {SMALL_P}, textbook EM is more easily misled by dependent fields.")
        if self.bound is not None and 1.001 * self.bound < mixture.matches <= OVER_BOUND * self.bound:
            notes.append(
                f"The matches are a little over the {self.bound:,.0f} that one-to-one allows; bound_p stops that."
            )
        if constant := [each for each in self.fields if each not in self._agreement]:
            notes.append(f"Every pair that has {_names(constant)} compares alike on it, so it is no evidence here.")
        return notes

    def _converged(self) -> Iterator[str]:
        if not self.fit.converged:
            yield (
                f"EM did not converge in {len(self.fit.trace)} iterations: the last change was "
                f"{self.fit.trace[-1].change:.2g}. Raise max_iterations, or simplify the model."
            )

    def _bounded(self) -> Iterator[str]:
        matches, pairs = self.fit.mixture.matches, self.tally.counts.sum()
        if self.bound is not None and matches > OVER_BOUND * self.bound:
            yield (
                f"p is {matches / pairs:.3g}, above its bound of {self.bound / pairs:.3g}: that is {matches:,.0f} "
                f"matches for {self.bound:,.0f} records. Unless the files have duplicates, the class that was found is "
                "not the matches. Use the one-to-one method, or bound_p."
            )

    def _class(self) -> Iterator[str]:
        home = [each for each in self._reach if each.role != "person"]
        person = [each for each in self._reach if each.role == "person"]
        shared = [each for each in home if self._reach[each] > LOW_M]
        weak = [each for each in self._reach if self._reach[each] < WEAK]
        if shared and 2 * sum(each in weak for each in person) > len(person) > 0:
            yield (
                f"The class that was found looks like households, not people: its pairs agree on {_names(shared)}, but "
                f"often not on {_names([each for each in person if each in weak])}. Add fields that describe "
                f"the person, start u from the block{self._instead}, or give housemates a class of their own."
            )
        sure = [each for each, (m, _) in self._agreement.items() if m > NEAR_ONE and each not in weak]
        if sure and 2 * len(weak) > len(self._reach):
            yield (
                f"m is near 1 only for {_names(sure)}, so the class that was found is the pairs that agree on "
                f"{'these' if sure[1:] else 'it'}. Drop or block on such a field{self._instead}, or give dependent "
                "fields an interaction."
            )

    def _near_u(self) -> Iterator[str]:
        if near := [each for each, reach in self._reach.items() if reach < NEAR_U and self._level_gap(each) < NEAR_U]:
            listed = ", ".join(
                f'"{each.name}" (m {self._agreement[each][0]:.3f}, u {self._agreement[each][1]:.3f})' for each in near
            )
            yield (
                f"m is near u, or below it, for {listed}. Either that is no evidence and can be left out, or the class "
                f"that was found is not the matches: block more tightly{self._instead}, or try other starts."
            )

    def _level_gap(self, field: Coding) -> float:
        """Partial levels can tell the classes apart where exact agreement does not."""
        m, u = (unit(x[: field.gap]) for x in m_and_u(self.fit.mixture, field))
        return float((m - u)[:-1].sum())

    def _direct_u(self) -> Iterator[str]:
        """The direct u is least if every record of the smaller file has a match that agrees."""
        pairs, far = self.tally.counts.sum(), []
        most = min((self.bound or self.fit.mixture.matches) / pairs, 1 - 1e-9)
        for each in self._agreement:
            direct, u = shares(each, self.tally)[AGREE], m_and_u(self.fit.mixture, each)[1][AGREE]
            nearest = float(np.clip(u, (direct - most) / (1 - most), direct / (1 - most)))
            if abs(u - nearest) > 0.25 * min(nearest, 1 - nearest) + 4 * np.sqrt(abs(nearest) / pairs):
                far.append(f'"{each.name}" ({u:.3g} against {nearest:.3g})')
        if far:
            yield (
                f"u is far from the value that the block's pairs give directly, for {', '.join(far)}. Non-matches that "
                'agree are being taken as matches, or the reverse. Set u_from = "adjusted", to start from or to fix.'
            )

    def _gaps(self) -> Iterator[str]:
        sides: Floats = np.array([self.fit.mass[0], self.fit.mass[1:].sum(axis=0)])
        totals = np.maximum(sides.sum(axis=1), 1e-9)
        for each in self.fields:
            if each.setting.missing in ("ignore", "tied", "expected"):
                gap = each.at(self.tally.cells) == each.gap
                (m, u), pooled = sides[:, gap].sum(axis=1) / totals, sides[:, gap].sum() / totals.sum()
                error = np.sqrt(pooled * (1 - pooled) * (1 / totals).sum())
                if abs(m - u) > max(4 * error, 0.01, min(max(m, u), 1 - min(m, u)) / 3):
                    yield (
                        f'Missingness is informative for "{each.name}": it is missing in {m:.1%} of matches and '
                        f'{u:.1%} of non-matches, yet a gap has weight 0. Set missing = "level" for it.'
                    )

    def _earlier(self) -> Iterator[str]:
        for each, (m, _) in self._agreement.items():
            if (states := self.earlier.get(each.name)) is not None:
                before = states["agree"] / max(1 - states.get("missing", 0), 1e-9)
                if abs(m - before) > DEPARTURE:
                    yield (
                        f'm for "{each.name}" is {m:.3f}, and was {before:.3f} in the earlier estimate. Check '
                        "whether the field is now recorded or read differently; if not, distrust this fit."
                    )


def _names(fields: Sequence[Coding]) -> str:
    return ", ".join(f'"{each.name}"' for each in fields)
