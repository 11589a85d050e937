"""Radix sorting. On whole numbers it is stable, linear, and several times faster than NumPy's on some processors."""

import numpy as np

from linkwright.arrays import Ints
from linkwright.jit import kernel
from linkwright.work import spread

_BITS = 11
_CACHED = 1 << 18  # keys that can be sorted without waiting for memory
_UPPER = int(np.little_endian)  # which half of a word in memory is the high one
_HIGH, _LOW = np.uint64(32), np.uint64(0xFFFFFFFF)


@kernel
def _pass(keys: Ints, shift: int, ends: Ints, out: Ints) -> None:
    mask, total = np.uint64(len(ends) - 1), 0
    for digit in range(len(ends)):
        ends[digit] = 0
    for key in keys:
        ends[key >> np.uint64(shift) & mask] += 1
    for digit in range(len(ends)):
        ends[digit], total = total, total + ends[digit]
    for key in keys:
        digit = key >> np.uint64(shift) & mask
        out[ends[digit]] = key
        ends[digit] += 1


@kernel
def _passes(keys: Ints, spare: Ints, bounds: Ints, shifts: Ints, ends: Ints) -> None:
    """Sort the keys between each two `bounds`. Each pass moves the keys to the other array."""
    for part in range(len(bounds) - 1):
        here, there = keys[bounds[part] : bounds[part + 1]], spare[bounds[part] : bounds[part + 1]]
        for shift in shifts:
            _pass(here, shift, ends, there)
            here, there = there, here


def by_high_half(keys: Ints) -> Ints:
    """64-bit `keys`, which it overwrites, in the order of their high 32 bits. Ties keep their order.

    Many keys are first dealt into parts by their top bits, so that the other passes stay in the cache.
    """
    spare, bounds = np.empty_like(keys), np.array([0, len(keys)], np.uint32)
    bits = max(int(keys.max(initial=0)).bit_length() - 32, 0)
    if len(keys) > _CACHED and bits > _BITS:
        top = min((len(keys) >> 12).bit_length(), _BITS)
        bits, bounds = bits - top, np.zeros((1 << top) + 1, np.uint32)
        _pass(keys, 32 + bits, bounds[1:], spare)
        keys, spare = spare, keys
    passes = -(-bits // (_BITS + 1))
    step = -(-bits // max(passes, 1))
    shifts, groups = 32 + step * np.arange(passes), [bounds[at : at + 65] for at in range(0, len(bounds) - 1, 64)]
    spread(lambda own: _passes(keys, spare, own, shifts, np.empty(1 << step, np.uint32)), groups)
    return spare if passes % 2 else keys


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


def argsort(words: Ints) -> Ints:
    """The stable order of unsigned 64-bit `words`."""
    return order_by(words >> _HIGH, words & _LOW)


def distinct_pairs(x: Ints, y: Ints) -> tuple[Ints, Ints, Ints]:
    """The two columns of the distinct rows, in order, and which of those each row is."""
    order, new, which = order_by(x, y), np.ones(len(x), bool), np.empty(len(x), np.int64)
    x, y = x[order], y[order]
    new[1:] = (x[1:] != x[:-1]) | (y[1:] != y[:-1])
    which[order] = np.cumsum(new) - 1
    return x[new], y[new], which


def first_rows(hashes: Ints, count: int) -> Ints:
    """The rows with the `count` smallest hashes, in the order of their hashes."""
    rows = np.empty(0, np.int64)
    if 2 * count < len(hashes):
        rows = np.flatnonzero(hashes < np.uint64(2**64 * 1.1 * count / len(hashes)))
    rows = rows if len(rows) >= count else np.arange(len(hashes))
    return rows[argsort(hashes[rows])[:count]]


def by_hash(hashes: Ints) -> Ints:
    """The high half of each 64-bit hash above its row, sorted."""
    keys = np.arange(len(hashes), dtype=np.uint64)
    keys.view(np.uint32)[_UPPER::2] = hashes[:, None].view(np.uint32)[:, _UPPER]
    return by_high_half(keys)


def equal_hashes(hashes: Ints) -> tuple[Ints, Ints]:
    """The rows whose hash an earlier row has, and for each that first row, in whose order they come."""
    halves = by_hash(hashes).view(np.uint32)
    alike = np.flatnonzero(halves[_UPPER + 2 :: 2] == halves[_UPPER:-2:2])
    near = np.zeros(len(hashes), bool)
    near[halves[1 - _UPPER :: 2][np.append(alike, alike + 1)]] = True
    rows = np.flatnonzero(near)
    rows = rows[argsort(hashes[rows])]
    new = np.ones(len(rows), bool)
    new[1:] = hashes[rows[1:]] != hashes[rows[:-1]]
    rows, first = rows[~new], rows[new][np.cumsum(new)[~new] - 1]
    order = order_by(first)
    return rows[order], first[order]
