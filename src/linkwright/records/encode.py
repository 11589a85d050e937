"""Text to integer codes, a batch at a time, so that a file's strings are never all in memory."""

import numpy as np
import polars as pl

from linkwright.arrays import Ints
from linkwright.jit import kernel, prefetch

BATCH_ROWS = 1 << 17


@kernel
def _number(hashes: Ints, table: Ints, count: int, codes: Ints, new: Ints) -> tuple[int, int]:
    """Give each hash its code, and note the rows that bring a `new` one. The open-addressed `table` has `count`
    entries, as pairs of a hash and its number from 1, of which the first two are the gaps. Return the rows done
    before it got too full, and the entries then."""
    mask, first = np.uint64(len(table) - 1), count
    for row in range(len(hashes)):
        prefetch(table, np.int64(hashes[min(row + 16, len(hashes) - 1)] & mask) * 2)
        slot = hashes[row] & mask
        while table[slot, 1] and table[slot, 0] != hashes[row]:
            slot = (slot + np.uint64(1)) & mask
        if not table[slot, 1]:
            if 2 * count >= len(table):
                return row, count
            table[slot, 0], table[slot, 1], new[count - first] = hashes[row], count + 1, row
            count += 1
        codes[row] = max(np.int64(table[slot, 1]) - 3, -1)
    return len(hashes), count


@kernel
def _tally(codes: Ints, counts: Ints) -> None:
    for code in codes:
        counts[np.uint32(code + 1)] += 1


def tally(codes: Ints, values: int) -> Ints:
    """How many of the int32 `codes` name each value."""
    counts = np.zeros(values + 1, np.int64)
    _tally(np.require(codes, np.int32, ["C", "W"]), counts)
    return counts[1:]


def numbered(hashes: Ints) -> tuple[Ints, Ints]:
    """The first row with each of the distinct 64-bit `hashes`, in order, and which of those each row has."""
    which, first = Encoder(len(hashes) // 4).add(~hashes.view(np.uint64))  # so that none is the hash of a gap
    return first, which


class Encoder:
    """Numbers values in order of first appearance. Null and the empty string are -1.

    A value is known by its 64-bit hash, which costs a fraction of a cast to Categorical. Among a million distinct
    values, two share a hash with chance 3e-8.
    """

    def __init__(self, expected: int = 0) -> None:
        self._values = [pl.Series([], dtype=pl.String)]
        self.newest = self._values[0]  # the values that the last batch brought
        self._table, self._count = np.zeros((2 << max(expected, 256).bit_length(), 2), np.uint64), 0
        self.add(pl.Series([None, ""], dtype=pl.String).hash().to_numpy())

    def __len__(self) -> int:
        return self._count - 2

    def values(self) -> pl.Series:
        return pl.concat(self._values, rechunk=True)

    def encode(self, text: pl.Series) -> Ints:
        codes, new = self.add(text.hash().to_numpy())
        self.newest = text.gather(new).alias("") if len(new) else self._values[0]
        self._values.append(self.newest)
        return codes

    def add(self, hashes: Ints) -> tuple[Ints, Ints]:
        """Each hash's code, and the rows that bring new ones."""
        hashes.flags.writeable = False  # one type of array, so one compilation
        codes, new, before, done = np.empty(len(hashes), np.int32), np.empty(len(hashes), np.int32), self._count, 0
        while True:
            fresh = new[self._count - before :]
            rows, count = _number(hashes[done:], self._table, self._count, codes[done:], fresh)
            fresh[: count - self._count] += done
            self._count, done = count, done + rows
            if done == len(hashes):
                return codes, new[: self._count - before]
            self._grow()

    def _grow(self) -> None:
        used = self._table[self._table[:, 1] > 0]
        hashes = np.empty(len(used), np.uint64)
        hashes[used[:, 1] - np.uint64(1)] = used[:, 0]
        self._table, self._count = np.zeros((4 * len(self._table), 2), np.uint64), 0
        self.add(hashes)
