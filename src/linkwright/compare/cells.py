"""Cells. A field puts a pair in one cell, a byte: its level times 16, plus its frequency bin."""

from typing import NamedTuple

import numpy as np

from linkwright.arrays import Ints
from linkwright.records.encode import numbered
from linkwright.sorting import argsort
from linkwright.work import spread, stretches

BINS = 16
MISSING, DISAGREE, EXACT, PARTIAL = 0, 1, 2, 3  # partial levels count up from PARTIAL, strongest first
MAX_LEVELS = 256 // BINS
LEVEL_OF = np.arange(256) // BINS


class Axis(NamedTuple):
    """One dimension of a table over cells: cell c of `field` is at `positions[c]` along it."""

    field: int
    positions: bytes

    @classmethod
    def of(cls, field: int, positions: Ints) -> "Axis":
        return cls(field, np.asarray(positions, np.uint8).tobytes())

    @property
    def lookup(self) -> Ints:
        return np.frombuffer(self.positions, np.uint8)


class Layout(NamedTuple):
    """Several tables laid end to end. A pattern's row in table t is the sum over j of `steps[t, j, cell]`,
    where cell is the pattern's cell of field `fields[t, j]`."""

    fields: Ints
    steps: Ints
    starts: Ints

    @classmethod
    def of(cls, shapes: dict[tuple[Axis, ...], tuple[int, ...]]) -> "Layout":
        depth = max(map(len, shapes), default=1)
        fields, steps = np.zeros((len(shapes), depth), np.int32), np.zeros((len(shapes), depth, 256), np.int32)
        starts = np.cumsum([0, *(np.prod(shape) for shape in shapes.values())])
        for table, (axes, shape) in enumerate(shapes.items()):
            steps[table, 0] = starts[table]
            for at, axis in enumerate(axes):
                fields[table, at] = axis.field
                steps[table, at] += axis.lookup.astype(np.int32) * int(np.prod(shape[at + 1 :]))
        return cls(fields, steps, starts)


def distinct(cells: Ints) -> tuple[Ints, Ints]:
    """The distinct rows of `cells` [pairs, fields], in an order of their own, and which of them each pair has."""
    words = np.zeros((len(cells), -(-cells.shape[1] // 8) * 8), np.uint8)
    words[:, : cells.shape[1]] = cells
    keys = np.zeros(len(cells), np.uint64)
    for word in words.view(np.uint64).T:
        keys = mixed(keys) ^ word
    keys = mixed(keys)
    first, which = numbered(keys)
    order, place = argsort(keys[first]), np.empty(len(first), np.int32)
    place[order] = np.arange(len(first))
    return cells.take(first[order], axis=0), place[which]


def mixed(keys: Ints) -> Ints:
    """A one-to-one scrambling of 64-bit words, with SplitMix64's constants."""
    out = np.empty_like(keys)

    def stir(part: slice) -> None:
        some = keys[part]
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            some = (some ^ (some >> np.uint64(shift))) * np.uint64(factor)
        out[part] = some ^ (some >> np.uint64(31))

    spread(stir, stretches(len(keys), 1 << 16))
    return out
