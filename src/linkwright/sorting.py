"""Radix sorting. On whole numbers it is stable, linear, and several times faster than NumPy's on some processors."""

import numpy as np

from linkwright.arrays import Ints
from linkwright.jit import kernel

_BITS = 11
_HIGH, _LOW = np.uint64(32), np.uint64(0xFFFFFFFF)


@kernel
def _pass(keys: Ints, shift: int, starts: Ints, out: Ints) -> None:
    mask = np.uint64(len(starts) - 1)
    for key in keys:
        starts[key >> shift & mask] += 1
    total = 0
    for digit in range(len(starts)):
        starts[digit], total = total, total + starts[digit]
    for key in keys:
        digit = key >> shift & mask
        out[starts[digit]] = key
        starts[digit] += 1


def by_high_half(keys: Ints) -> Ints:
    """64-bit `keys`, which it overwrites, in the order of their high 32 bits. Ties keep their order."""
    spare = np.empty_like(keys)
    for shift in range(32, int(keys.max(initial=0)).bit_length(), _BITS):
        _pass(keys, np.uint64(shift), np.zeros(1 << _BITS, np.uint32), spare)
        keys, spare = spare, keys
    return keys


def order_by(*columns: Ints) -> Ints:
    """The stable order of rows of whole numbers from 0 to 2^32, by the first column, then the second."""
    order = np.arange(len(columns[0]), dtype=np.uint64)
    for number, column in enumerate(reversed(columns)):
        keys = (column.take(order.view(np.int64)) if number else column).astype(np.uint64)
        keys <<= _HIGH
        keys |= order
        order = by_high_half(keys)
        order &= _LOW
    return order.view(np.int64)


def distinct_pairs(x: Ints, y: Ints) -> tuple[Ints, Ints, Ints]:
    """The two columns of the distinct rows, in order, and which of those each row is."""
    order, new, which = order_by(x, y), np.ones(len(x), bool), np.empty(len(x), np.int64)
    x, y = x[order], y[order]
    new[1:] = (x[1:] != x[:-1]) | (y[1:] != y[:-1])
    which[order] = np.cumsum(new) - 1
    return x[new], y[new], which


def equal_hashes(hashes: Ints) -> tuple[Ints, Ints]:
    """The rows whose hash an earlier row has, and for each that first row, in whose order they come."""
    keys = by_high_half(hashes >> np.uint64(32) << np.uint64(32) | np.arange(len(hashes), dtype=np.uint64))
    alike = np.flatnonzero(keys[1:] ^ keys[:-1] < np.uint64(1 << 32))
    rows = np.unique(keys[np.append(alike, alike + 1)].astype(np.uint32)).astype(np.int64)
    _, first, which = np.unique(hashes[rows], return_index=True, return_inverse=True)
    first = rows[first][which]
    keys = np.sort((first << 32 | rows)[rows != first])
    return keys & 0xFFFFFFFF, keys >> 32
