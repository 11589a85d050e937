"""Text to integer codes, a batch at a time, so that a file's strings are never all in memory."""

import numpy as np
import polars as pl

from linkwright.arrays import Ints

BATCH_ROWS = 1 << 17
_FREE = -2


class Encoder:
    """Numbers values in order of first appearance. Null and the empty string are -1.

    A value is known by its 64-bit hash, in an open-addressed table that NumPy probes for a whole batch at once. That
    costs a fraction of a cast to Categorical. Among a million distinct values, two share a hash with chance 3e-8.
    """

    def __init__(self) -> None:
        self._values = [pl.Series([], dtype=pl.String)]
        self._count = 0
        self._hashes = np.zeros(16, np.uint64)
        self._codes = np.full(16, _FREE, np.int32)
        self._insert(pl.Series([None, ""], dtype=pl.String).hash().to_numpy(), np.array([-1, -1]))

    def __len__(self) -> int:
        return self._count

    def values(self) -> pl.Series:
        return pl.concat(self._values, rechunk=True)

    def encode(self, text: pl.Series) -> Ints:
        hashes = text.hash().to_numpy()
        codes = self._find(hashes)
        rows = np.flatnonzero(codes == _FREE)
        if len(rows):
            first = rows[pl.Series(hashes[rows]).arg_unique().to_numpy()]
            self._values.append(text.gather(first).alias(""))
            self._reserve(self._count + len(first) + 2)
            self._insert(hashes[first], np.arange(self._count, self._count + len(first)))
            self._count += len(first)
            codes[rows] = self._find(hashes[rows])
        return codes

    def _find(self, hashes: Ints) -> Ints:
        mask = len(self._codes) - 1
        slots = hashes.view(np.int64) & mask
        codes = self._codes.take(slots)
        rows = np.flatnonzero(self._hashes.take(slots) != hashes)
        while len(rows := rows[codes[rows] != _FREE]):
            slots[rows] = probed = (slots[rows] + 1) & mask
            codes[rows] = self._codes.take(probed)
            rows = rows[self._hashes.take(probed) != hashes[rows]]
        return codes

    def _insert(self, hashes: Ints, codes: Ints) -> None:
        """`hashes` are distinct and new. Of several that claim one free slot, the losers move on."""
        mask = len(self._codes) - 1
        slots = hashes.view(np.int64) & mask
        while len(hashes):
            free = self._codes[slots] == _FREE
            self._hashes[slots[free]] = hashes[free]
            won = free & (self._hashes[slots] == hashes)
            self._codes[slots[won]] = codes[won]
            hashes, codes, slots = hashes[~won], codes[~won], (slots[~won] + 1) & mask

    def _reserve(self, entries: int) -> None:
        if 3 * entries > len(self._codes):
            used = self._codes != _FREE
            hashes, codes = self._hashes[used], self._codes[used]
            size = 1 << (4 * entries).bit_length()
            self._hashes, self._codes = np.zeros(size, np.uint64), np.full(size, _FREE, np.int32)
            self._insert(hashes, codes)
