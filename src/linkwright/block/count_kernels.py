"""The inner loops of counting patterns."""

import numpy as np

from linkwright.arrays import Ints
from linkwright.jit import kernel

_STRETCH = 2048  # partners at a time, so that their numbers stay in the cache


@kernel
def exact(a: Ints, columns: Ints, steps: Ints, ranges: Ints, wanted: Ints, counts: Ints, out: Ints) -> int:
    """Count the pairs in `ranges` by their number: the sum over fields of steps[f, 0] where the codes agree, and of
    steps[f, 1] where one is missing. `columns` [fields, entries] is B in the order of the ranges.

    Write row, entry and number to `out` for the pairs whose number is `wanted`, and return how many those are.
    """
    numbers, kept = np.empty(_STRETCH, np.uint32), 0
    for at in range(len(ranges)):
        row, stop = ranges[at, 0], ranges[at, 2]
        for start in range(ranges[at, 1], stop, _STRETCH):
            size = min(_STRETCH, stop - start)
            for t in range(size):
                numbers[t] = 0
            for f in range(len(steps)):
                x, agree, gap, first = a[row, f], steps[f, 0], steps[f, 1], np.uint64(start)
                for t in range(np.uint64(size)):
                    y = columns[f, first + t]
                    numbers[t] += gap if (x < 0) | (y < 0) else agree if x == y else np.uint32(0)
            if len(wanted):
                for t in range(size):
                    if wanted[numbers[t]]:
                        out[kept, 0], out[kept, 1], out[kept, 2] = row, start + t, numbers[t]
                        kept += 1
            else:
                for t in range(size):
                    counts[numbers[t]] += 1
    return kept


@kernel
def group(cells: Ints, merged: Ints, which: Ints, first: Ints) -> int:
    """Put each cell c of field f in merged[f, c], and number the distinct rows as they come. `which` gets each row's
    number, and `first` each number's first row. Return how many there are."""
    size = 16
    while size < 2 * len(cells):
        size *= 2
    slots, keys, count = np.full(size, -1, np.int32), np.empty(len(cells), np.uint64), 0
    for i in range(len(cells)):
        key = np.uint64(1)
        for f in range(cells.shape[1]):
            cells[i, f] = merged[f, cells[i, f]]
            key = (key ^ (key >> np.uint64(29)) ^ np.uint64(cells[i, f])) * np.uint64(0xBF58476D1CE4E5B9)
        slot = np.int64(key >> np.uint64(33)) & (size - 1)
        while slots[slot] >= 0 and keys[slots[slot]] != key:
            slot = (slot + 1) & (size - 1)
        if slots[slot] < 0:
            slots[slot], keys[count], first[count] = count, key, i
            count += 1
        which[i] = slots[slot]
    return count
