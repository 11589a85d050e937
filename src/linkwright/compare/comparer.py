"""Pairs of records to cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from linkwright.arrays import Floats, Ints
from linkwright.compare import kernels
from linkwright.compare.cells import BINS, MAX_LEVELS, PARTIAL, Layout
from linkwright.compare.encode import Records, frequency_bins
from linkwright.compare.levels import Test, test_of
from linkwright.compare.sketches import Sketches
from linkwright.errors import SpecError
from linkwright.spec.types import Field
from linkwright.work import both, spread, stretches

CHUNK = 1 << 17
SWAPS = ("swapped", "crossed")  # the levels that involve a second field


class Bound(NamedTuple):
    """What lets the kernel reject a pair before any string metric runs. See `kernels.compare`."""

    fields: Ints
    steps: Ints
    tables: Ints
    starts: Ints

    @classmethod
    def of(cls, layout: Layout, lanes: Floats, floors: Floats) -> "Bound":
        """Keep a pair if, for some k, the sum over its rows of `lanes` [rows, k, lanes] reaches all of `floors[k]`.
        The sums are of whole numbers, rounded up, and only the first four lanes count."""
        parts = np.split(lanes[:, :, :4], layout.starts[1:-1])
        lows = [part.min(axis=0) for part in parts]
        spans = sum(part.max(axis=0) - low for part, low in zip(parts, lows, strict=True))
        unit = max(float(np.max(spans)), 1.0) / (0x7FFF - len(parts))
        tables, starts = np.zeros((*lanes.shape[:2], 4), np.uint16), np.full((len(floors), 4), 0x8000, np.uint16)
        used = slice(floors.shape[1])
        tables[:, :, used] = np.ceil(np.concatenate([part - low for part, low in zip(parts, lows, strict=True)]) / unit)
        starts[:, used] = 0x8000 - np.floor(np.clip((floors[:, :4] - sum(lows)) / unit, 0, 0x8000))
        return cls(layout.fields, layout.steps, tables.view(np.uint64)[:, :, 0].copy(), starts.view(np.uint64).ravel())


KEEP_ALL = Bound(
    np.zeros((0, 1), np.int32),
    np.zeros((0, 1, 256), np.int32),
    np.zeros((0, 1), np.uint64),
    np.full(1, kernels.TOP_BITS, np.uint64),
)


@dataclass(frozen=True)
class Comparison:
    """One field, ready to compare. `bins` has each value's frequency bin; bin 0 is for frequencies near 2^-lowest."""

    field: Field
    sketches: Sketches
    tests: tuple[Test, ...]
    bins: Ints
    lowest: int

    @classmethod
    def of(
        cls, field: Field, values: pl.Series, bins: Ints, lowest: int, made: dict[str, Any] | None = None
    ) -> "Comparison":
        if len(field.levels or ()) > MAX_LEVELS - PARTIAL:
            raise SpecError(f'field "{field.name}": levels lists more than {MAX_LEVELS - PARTIAL}. Keep the strongest.')
        sketches = Sketches(values, made)
        return cls(
            field, sketches, tuple(test_of(text, field.name, sketches) for text in field.levels or ()), bins, lowest
        )

    @cached_property
    def keys(self) -> dict[tuple[int, str], Any]:
        """The blocking keys that have been made of this field, by its place in their comparer and their text."""
        return {}

    @property
    def labels(self) -> tuple[str, ...]:
        return ("missing", "disagree", "exact", *(test.label for test in self.tests))


def comparisons(records: Records) -> list[Comparison]:
    """Each field's, with no frequency bins yet. The fields with most values start first."""

    def comparison(f: int) -> Comparison:
        made = records.sketched.setdefault(f, {})
        return Comparison.of(records.fields[f], records.values[f], np.empty(0, np.int64), 0, made)

    order = sorted(range(len(records.fields)), key=lambda f: -len(records.values[f]))
    found = dict(zip(order, spread(comparison, order), strict=True))
    return [found[f] for f in range(len(order))]


class Comparer:
    """All the fields, with their sketches packed for the kernel."""

    def __init__(self, comparisons: Sequence[Comparison]) -> None:
        self.comparisons = tuple(comparisons)
        columns = [{id(each.bins): each.bins} for each in comparisons]

        def column(f: int, words: Ints) -> int:
            columns[f].setdefault(id(words), words)
            return list(columns[f]).index(id(words))

        tests = [
            (test.mode, column(f, test.p), column(f, test.q), test.low, test.high)
            if test.mode != kernels.NEVER
            else (test.mode, 0, 0, 0, 0)
            for f, each in enumerate(comparisons)
            for test in each.tests
        ]
        tested, swaps = list(map(len, columns)), []
        for (f, g, form), cells in self.swaps().items():
            pair = comparisons[f].sketches, comparisons[g].sketches
            swaps.append((f, g, column(f, pair[0].key(form)), column(g, pair[1].key(form)), *cells))
        sizes = [len(each.bins) * len(words) for each, words in zip(comparisons, columns, strict=True)]
        # A gap reads the first value's words, and a field may have no value.
        sketch, fields, base, first = np.empty(sum(sizes) + max(map(len, columns), default=0), np.int64), [], 0, 0
        for each, words, size, read in zip(comparisons, columns, sizes, tested, strict=True):
            fields.append((base, len(words), first, first + len(each.tests), read))
            base, first = base + size, first + len(each.tests)

        def pack(f: int) -> None:
            rows = sketch[fields[f][0] :][: sizes[f]].reshape(-1, len(columns[f]))
            for part in stretches(len(rows), 8192):
                np.stack([words[part] for words in columns[f].values()], axis=1, out=rows[part])

        spread(pack, range(len(sizes)))
        # The same two values meet again and again, and a string metric costs many times what remembering it does.
        self._memos = {
            f: (screened, np.zeros(1 << min(len(each.bins).bit_length() + 4, 17), np.int64))
            for f, each in enumerate(comparisons)
            if (screened := sum(1 << level for level, test in enumerate(each.tests, PARTIAL) if test.confirm))
        }
        shaped = ((fields, 5), (tests, 5), (swaps, 6))
        self._plan = (sketch, *(np.array(rows, np.int64).reshape(-1, width) for rows, width in shaped))

    @classmethod
    def of(
        cls, records: Records, lowest: Sequence[int] | None = None, unbinned: Sequence[Comparison] | None = None
    ) -> "Comparer":
        """`lowest` keeps the frequency bins of a saved model. `unbinned` is from `comparisons`, if that has run."""

        def bins(f: int) -> tuple[Ints, int]:
            return frequency_bins(
                records.fields[f], records.values[f], records.counts[f], lowest[f] if lowest else None
            )

        made, found = both(lambda: unbinned or comparisons(records), lambda: spread(bins, range(len(records.fields))))
        return cls([replace(each, bins=own, lowest=low) for each, (own, low) in zip(made, found, strict=True)])

    def swaps(self) -> dict[tuple[int, int, str], list[int]]:
        """For a field, its partner and the form compared: the cells for both values crossed and for one, or 0."""
        names, found = [each.field.name for each in self.comparisons], dict[tuple[int, int, str], list[int]]()
        for f, each in enumerate(self.comparisons):
            for level, text in enumerate(each.field.levels or (), PARTIAL):
                name, _, other = text.partition(":")
                if name in SWAPS:
                    form = "initial" if other.endswith(":initial") else ""
                    other = other.removesuffix(":initial")
                    if other not in names or other == names[f]:
                        raise SpecError(f'field "{names[f]}": the level "{text}" names no other field. Remove it.')
                    found.setdefault((f, names.index(other), form), [0, 0])[name == "crossed"] = level * BINS
        return found

    def compare(self, a: Ints, b: Ints, i: Ints, j: Ints, bound: Bound = KEEP_ALL) -> tuple[Ints, Ints, Ints]:
        """Of the pairs of rows a[i], b[j], those that `bound` cannot rule out: i, j, and cells [pairs, fields]."""
        i, j = i.astype(np.int32), j.astype(np.int32)
        cells = np.empty((len(i), a.shape[1]), np.uint8)
        kept = kernels.compare(a, b, i, j, self._plan, tuple(bound), cells)
        i, j, cells = i[:kept], j[:kept], cells[:kept]
        lacking = np.empty((4, kept + 1), np.int32)
        for f, (screened, memo) in self._memos.items():
            if count := kernels.recall(a, b, i, j, cells, f, screened, memo, lacking):
                at, x, y, slots = lacking[:, :count]
                cells[at, f] = found = self._confirmed(f, x, y, cells[at, f])
                if len(self.comparisons[f].bins) <= 1 << 27:
                    memo[slots] = x.astype(np.int64) << 36 | y.astype(np.int64) << 8 | found
        return i, j, cells

    def cells(self, a: Ints, b: Ints, i: Ints, j: Ints) -> Ints:
        """[pairs, fields], for any number of pairs."""
        parts = stretches(len(i), CHUNK // 4)
        return np.concatenate(spread(lambda part: self.compare(a, b, i[part], j[part])[2], parts))

    def _confirmed(self, f: int, x: Ints, y: Ints, cells: Ints) -> Ints:
        sketch, fields, tests, _ = self._plan
        for number, test in enumerate(self.comparisons[f].tests):
            if test.confirm and len(at := np.flatnonzero(cells // BINS == PARTIAL + number)):
                failed = at[~test.confirm(x[at], y[at])]
                weaker, room = np.empty(len(failed), np.int64), np.empty(kernels.ROOM, np.int64)
                base, stride, first, *_ = fields[f].tolist()
                starts = (base + stride * side[failed].astype(np.int64) for side in (x, y))
                kernels.strongest(sketch, *starts, fields[f], tests, first + number + 1, room, weaker)
                cells[failed] = weaker
        return cells
