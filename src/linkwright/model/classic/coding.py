"""The outcomes that the papers' models tell apart for each field."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from linkwright.arrays import Flags, Floats, Ints
from linkwright.block.count import Tally
from linkwright.block.keys import Rule
from linkwright.compare.cells import BINS, DISAGREE, EXACT, LEVEL_OF, MAX_LEVELS, MISSING, PARTIAL, Axis
from linkwright.compare.comparer import Comparer
from linkwright.errors import SpecError
from linkwright.spec.check import suggestion
from linkwright.spec.method import Method, Setting

AGREE = 0


@dataclass(frozen=True, eq=False)
class Coding:
    """A field's positions are its `levels`, from agreement down to disagreement, and then the gap.

    Its states are the positions that have a probability of their own. The gap is one only if it is a free level.
    """

    field: int
    role: str
    levels: tuple[str, ...]
    setting: Setting

    @property
    def name(self) -> str:
        return self.setting.name

    @property
    def gap(self) -> int:
        return len(self.levels)

    @property
    def states(self) -> tuple[str, ...]:
        return (*self.levels, "missing") if self.setting.missing == "level" else self.levels

    @cached_property
    def axis(self) -> Axis:
        positions = np.full(MAX_LEVELS, self.gap - 1)
        positions[PARTIAL : PARTIAL + self.gap - 2] = np.arange(1, self.gap - 1)
        positions[EXACT], positions[MISSING] = AGREE, self.gap - (self.setting.missing == "disagree")
        return Axis.of(self.field, positions[LEVEL_OF])

    @property
    def cells(self) -> Ints:
        """A cell for each position."""
        return np.array([EXACT, *range(PARTIAL, PARTIAL + self.gap - 2), DISAGREE, MISSING]) * BINS

    def at(self, cells: Ints) -> Ints:
        """Each pattern's position."""
        return self.axis.lookup[cells[:, self.field]]

    def counted(self, cells: Ints, counts: Floats) -> Floats:
        """The pairs at each position."""
        return np.bincount(self.at(cells), counts, self.gap + 1).astype(float)

    def by_state(self, counted: Floats) -> Floats:
        """The pairs in each state, from those at each position."""
        counts = counted[: len(self.states)].copy()
        if self.setting.missing == "impute":
            counts += counted[self.gap] * self.imputed
        return counts

    @property
    def imputed(self) -> Floats:
        """The part of an imputed gap that goes to each level."""
        share = self.setting.impute or 0.0
        return np.array([share, *[0.0] * (self.gap - 2), 1 - share])


def unit(weights: Floats) -> Floats:
    """Shares of the total, or even shares if there is none."""
    total = weights.sum()
    return weights / total if total > 0 else np.full(weights.shape, 1 / weights.size)


def with_agreement(shares: Floats, agreement: float) -> Floats:
    """The other states keep their proportions."""
    return np.append(agreement, (1 - agreement) * unit(shares[1:]))


def blocking_fields(comparer: Comparer, rules: Sequence[Rule]) -> list[int]:
    """The fields on which every pair of the block agrees."""
    return [
        f for f, each in enumerate(comparer.comparisons) if rules and all(each.field.name in rule for rule in rules)
    ]


def codings(method: Method, comparer: Comparer, rules: Sequence[Rule]) -> tuple[Coding, ...]:
    """The fields that are evidence within the block, with all their settings filled in."""
    names = [each.field.name for each in comparer.comparisons]
    own = {setting.name: setting for setting in method.fields}
    for name in (*(method.compare or ()), *own):
        if name not in names:
            raise SpecError(f'The model names "{name}", which is no field. {suggestion(name, names)}')
    found, blocking = [], blocking_fields(comparer, rules)
    for name in dict.fromkeys(method.compare or names):
        f, setting = names.index(name), own.get(name, Setting(name))
        each = comparer.comparisons[f]
        shared = {key: getattr(method, key) for key in ("missing", "impute", "m_range", "u_range", "decay")}
        shared["frequency"] = method.frequency and each.field.frequency
        setting = replace(setting, **{key: value for key, value in shared.items() if getattr(setting, key) is None})
        setting = replace(setting, fix=(*setting.fix, *(key for key in ("m", "u") if key in method.fix)))
        if f not in blocking:
            partial = [
                text if each.labels.count(text) == 1 else f"{text} ({at})" for at, text in enumerate(each.labels)
            ]
            found.append(Coding(f, each.field.role, ("agree", *partial[PARTIAL:], "disagree"), setting))
    if not found:
        raise SpecError("No field is left to compare, apart from those of the block. Add fields, or block on fewer.")
    return tuple(found)


def merged_cells(fields: Sequence[Coding], count: int, blocking: Sequence[int]) -> Ints:
    """[count, 256]: one cell for all those of a field that the model does not tell apart."""
    merged = np.zeros((count, 256), np.uint8)
    merged[list(blocking)] = np.where(LEVEL_OF == EXACT, EXACT, DISAGREE) * BINS
    for each in fields:
        merged[each.field] = each.cells[each.axis.lookup]
        if each.setting.frequency:
            merged[each.field, LEVEL_OF == EXACT] = EXACT * BINS + np.arange(BINS)
    return merged


def usable(cells: Ints, fields: Sequence[Coding], blocking: Sequence[int] = ()) -> Flags:
    """The patterns that are complete where they must be. Blocks are hashed, so a stray pair can fail its own keys."""
    complete = [each.field for each in fields if each.setting.missing == "complete"]
    return (cells[:, complete] != MISSING).all(axis=1) & (cells[:, list(blocking)] == EXACT * BINS).all(axis=1)


def shares(field: Coding, tally: Tally) -> Floats:
    """Each state's share of the pairs: P(x) in the Elections Canada paper."""
    return unit(field.by_state(field.counted(*tally)))
