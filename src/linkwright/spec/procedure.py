"""A stated procedure: the [decision], [[rules]] and [[passes]] of a spec."""

import re
from math import inf, isfinite
from typing import Literal

from msgspec import Struct, field

from linkwright.errors import SpecError
from linkwright.spec.method import Method

MAX_RULES, MAX_PASSES, MAX_INTERPOLATED = 60, 100, 8
_MEASURES = {"jaro_winkler": 1, "jaro": 1, "similar": 1, "within": inf, "days": inf, "years": inf}  # cut-offs lie under
Assignment = Literal["probability", "greedy", "sum", "winkler", "many-to-one", "one-to-many", "many-to-many"]


class Decision(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Which pairs are links, and which are possible links. Thresholds come from weights or from bounds."""

    assignment: Assignment = "probability"
    weak: float | None = None  # Winkler's assignment first drops the pairs that weigh less
    upper: float | None = None  # tau 1, in bits: a link weighs more
    lower: float | None = None  # tau 2: a non-link weighs less
    mu: float | None = None  # the most that P(link | non-match) may be
    lambda_: float | None = field(default=None, name="lambda")  # the most that P(non-link | match) may be
    max_false_rate: float | None = None  # the share of links that are false
    max_missed_rate: float | None = None  # the share of matches that are neither links nor possible links

    @property
    def bounds(self) -> dict[str, float]:
        named = {"mu": self.mu, "lambda": self.lambda_}
        named |= {"max_false_rate": self.max_false_rate, "max_missed_rate": self.max_missed_rate}
        return {name: bound for name, bound in named.items() if bound is not None}

    def check(self, where: str) -> None:
        weights = {name: value for name in ("weak", "upper", "lower") if (value := getattr(self, name)) is not None}
        for name, bound in self.bounds.items():
            if not 0 <= bound <= 1:
                raise SpecError(f"{where}: {name} is {bound:g}. Give a share from 0 to 1, such as 0.01 for 1%.")
        for name, weight in weights.items():
            if not isfinite(weight):
                raise SpecError(f"{where}: {name} is {weight}. Give a weight in bits.")
        if self.bounds and weights.keys() - {"weak"}:
            raise SpecError(f"{where} has both thresholds (upper, lower) and error bounds. Keep one kind.")
        if self.upper is not None and self.lower is not None and self.lower > self.upper:
            raise SpecError(f"{where}: lower, {self.lower:g}, is above upper, {self.upper:g}. Exchange them.")
        if self.weak is not None and self.assignment != "winkler":
            raise SpecError(f'{where}: weak is for Winkler\'s assignment. Remove it, or set assignment = "winkler".')


class PairRule(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A pair for which the SQL condition `when` is true is never linked, or only after review."""

    name: str
    when: str
    action: Literal["veto", "review"] = "veto"


class Frequencies(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A table of values, in `column`, and how many people have each, or what share of them."""

    path: str
    column: str
    count: str


class Item(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """How a pass compares one field. `interpolate` is a measure and its cut-off, such as "jaro_winkler:0.8"."""

    field: str
    levels: tuple[str, ...] | None = None
    interpolate: str | None = None
    frequencies: Frequencies | bool = False  # conventional frequency weights, from a table or from the two files

    def check(self, where: str) -> None:
        if self.interpolate is None:
            return
        measure, _, cutoff = self.interpolate.partition(":")
        if self.levels:
            raise SpecError(f'{where}: "{self.field}" has both levels and interpolate. Keep one.')
        if not re.fullmatch(r"\d*\.?\d+", cutoff) or not 0 < float(cutoff) < _MEASURES.get(measure, 0):
            raise SpecError(
                f'{where}: cannot interpolate "{self.field}" by "{self.interpolate}". Give jaro_winkler, jaro or '
                'similar with a cut-off under 1, as in "jaro:0.8", or within, days or years, as in "years:5".'
            )


class Pass(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One of the ordered passes. Its weights are conditional on `blocking`, which is one rule."""

    blocking: tuple[str, ...]
    name: str | None = None
    compare: tuple[str | Item, ...] | None = None  # None is every field
    model: Method | None = None  # None is the spec's
    decision: Decision = Decision()
    share: float = 1.0  # of the blocks, to fit on
    m_from_links: bool = False  # of the earlier passes
    release: str | None = None  # a SQL condition: links for which it is true are undone


def check_procedure(
    decision: Decision | None, rules: tuple[PairRule, ...], passes: tuple[Pass, ...], where: str
) -> None:
    if len(rules) > MAX_RULES:
        raise SpecError(f"{where} has {len(rules)} rules, and the limit is {MAX_RULES}. Join some with OR.")
    if len(passes) > MAX_PASSES:
        raise SpecError(f"{where} has {len(passes)} passes, and the limit is {MAX_PASSES}. Remove some.")
    if decision:
        decision.check(f"{where}: the decision")
        if passes and decision.assignment != "probability":
            raise SpecError(f"{where}: each pass makes its own assignment. Move assignment into the passes' decisions.")
    for kind, names in (("rules", [rule.name for rule in rules]), ("passes", pass_names(passes))):
        if twice := {name for name in names if names.count(name) > 1}:
            raise SpecError(f'{where}: two {kind} have the name "{min(twice)}". Give each its own name.')
    for at, (name, each) in enumerate(zip(pass_names(passes), passes, strict=True)):
        each.decision.check(f'{where}: the decision of pass "{name}"')
        items = [Item(item) if isinstance(item, str) else item for item in each.compare or ()]
        for item in items:
            item.check(f'{where}: pass "{name}"')
        if len({item.field for item in items}) < len(items):
            raise SpecError(f'{where}: pass "{name}" compares a field twice. List each once.')
        if sum(item.interpolate is not None for item in items) > MAX_INTERPOLATED:
            raise SpecError(
                f'{where}: pass "{name}" interpolates more than {MAX_INTERPOLATED} fields. Give some levels.'
            )
        if not 0 < each.share <= 1:
            raise SpecError(f'{where}: pass "{name}": share is {each.share:g}. Give more than 0, and at most 1.')
        if each.m_from_links and not at:
            raise SpecError(f"{where}: the first pass has no earlier links to take m from. Remove m_from_links.")


def pass_names(passes: tuple[Pass, ...]) -> list[str]:
    return [each.name or str(number) for number, each in enumerate(passes, 1)]
