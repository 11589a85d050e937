"""Text to integer codes, a batch at a time, so that a file's strings are never all in memory."""

import numpy as np
import polars as pl

from linkwright.arrays import Ints
from linkwright.jit import kernel, prefetch

BATCH_ROWS = 1 << 17
_STEP = 1 << 15

pl.Series(np.zeros(1))  # Polars imports NumPy on first use, and fails if two threads do that at once


@kernel
def _number(hashes: Ints, table: Ints, known: Ints, count: int, codes: Ints, new: Ints) -> int:
    """Give each hash its code, note the rows that bring a `new` one, and return how many are then `known`. The first
    two of those are the gaps. The open-addressed `table` holds their numbers from 1, and has room for all."""
    mask, first = np.uint64(len(table) - 1), count
    for row in range(len(hashes)):
        prefetch(table, np.int64(hashes[min(row + 24, len(hashes) - 1)] & mask))
        prefetch(known, np.int64(table[hashes[min(row + 12, len(hashes) - 1)] & mask]))
        slot = hashes[row] & mask
        while table[slot] and known[table[slot]] != hashes[row]:
            slot = (slot + np.uint64(1)) & mask
        if not table[slot]:
            new[count - first] = row
            count += 1
            table[slot], known[count] = count, hashes[row]
        codes[row] = max(np.int64(table[slot]) - 3, -1)
    return count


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
    which, first = Encoder(len(hashes) // 2).add(~hashes.view(np.uint64))  # so that none is the hash of a gap
    return first, which


class Encoder:
    """Numbers values in order of first appearance. Null and the empty string are -1.

    A value is known by its 64-bit hash, which costs a fraction of a cast to Categorical. Among a million distinct
    values, two share a hash with chance 3e-8.
    """

    def __init__(self, expected: int = 0) -> None:
        self._values = [pl.Series([], dtype=pl.String)]
        self.newest = self._values[0]  # the values that the last batch brought
        self._known, self._count = np.empty(0, np.uint64), 0
        self._table: Ints
        self._grow(expected + 256)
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
        codes, new, before = np.empty(len(hashes), np.int32), np.empty(len(hashes), np.int32), self._count
        for start in range(0, len(hashes), _STEP):
            some, count = hashes[start : start + _STEP], self._count
            if count + len(some) >= len(self._known):
                self._grow(2 * (count + len(some)))
            fresh = new[count - before :]
            self._count = _number(some, self._table, self._known, count, codes[start:], fresh)
            fresh[: self._count - count] += start
        return codes, new[: self._count - before]

    def _grow(self, room: int) -> None:
        hashes, size = self._known[1 : self._count + 1], 1 << room.bit_length()
        self._table, self._known, self._count = np.zeros(2 * size, np.uint32), np.empty(size, np.uint64), 0
        self.add(hashes)
