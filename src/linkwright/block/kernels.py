"""The inner loops of blocking. A record's block under a rule is a 32-bit hash of its keys, or 0 if one is missing."""

import numpy as np

from linkwright.arrays import Ints
from linkwright.jit import kernel, prefetch

_BATCH = 512


@kernel
def blocks(codes: Ints, words: Ints, keys: Ints, out: Ints) -> None:
    """Each row's block under the rule with these `keys`. Key k reads field keys[k, 0], whose values' words start at
    keys[k, 1]. Words are random, so their sum is a hash; a missing key's word is 0."""
    count, gap = np.uint64(len(codes)), np.uint64(1 << 48)
    for n in range(count):
        out[n] = 0
    for k in range(len(keys)):
        field, start = np.uint64(keys[k, 0]), keys[k, 1]
        for n in range(count):
            word = np.uint64(words[np.uint64(start + codes[n, field])])
            out[n] += word if word else gap
    for n in range(count):
        out[n] = max(np.uint32(out[n]), np.uint32(1)) if out[n] < gap else np.uint32(0)


@kernel
def entries(codes: Ints, words: Ints, keys: Ints, wanted: Ints, seen: Ints, out: Ints) -> int:
    """Write block << 32 | row for each row whose block has its bit set in `wanted`, set that block's bit in `seen`,
    and count them. Each of those is 2^k bytes, and `seen` may be empty."""
    count, found = np.uint64(0), np.empty(_BATCH, np.uint64)
    three, seven, mask = np.uint64(3), np.uint64(7), np.uint64(len(wanted) - 1)
    for start in range(0, len(codes), _BATCH):
        size = min(_BATCH, len(codes) - start)
        blocks(codes[start : start + size], words, keys, found)
        for n in range(np.uint64(size)):
            block = found[n]
            prefetch(codes, (start + _BATCH + np.int64(n)) * codes.shape[1])
            out[count] = block << np.uint64(32) | np.uint64(start) + n
            count += np.uint64(block != 0) & wanted[block >> three & mask] >> (block & seven)
        if len(seen):
            for block in found[:size]:
                seen[block >> three & np.uint64(len(seen) - 1)] |= np.uint64(1) << (block & seven)
    return int(count)


@kernel
def ranges(a: Ints, b: Ints, within: bool, out: Ints) -> int:
    """For each sorted entry of A with partners in B, write its row and their range; count them.
    `within` one table, a row's partners are the later rows of its block."""
    count, first, last, shift = 0, 0, 0, np.uint64(32)
    for i in range(len(a)):
        block = a[i] >> shift
        while first < len(b) and (b[first] <= a[i] if within else b[first] >> shift < block):
            first += 1
        last = max(first, last)
        while last < len(b) and b[last] >> shift == block:
            last += 1
        out[count, 0], out[count, 1], out[count, 2] = a[i] & np.uint64(0xFFFFFFFF), first, last
        count += last > first
    return count


@kernel
def pairs(ranges: Ints, entries: Ints, found: Ints, i: Ints, j: Ints) -> int:
    """Write the pairs in `ranges`, but for each row's partner in `found`; count them."""
    count = np.uint64(0)
    for at in range(len(ranges)):
        prefetch(found, np.int64(ranges[min(at + 16, len(ranges) - 1), 0]))
        row = np.uint32(ranges[at, 0])
        for partner in range(np.uint32(ranges[at, 1]), np.uint32(ranges[at, 2])):
            i[count], j[count] = row, entries[partner] & np.uint64(0xFFFFFFFF)
            count += np.uint64(j[count] != found[row])
    return int(count)


@kernel
def firsts(a: Ints, b: Ints, i: Ints, j: Ints, words: Ints, keys: Ints, ends: Ints) -> int:
    """Move the pairs of rows a[i], b[j] that only the last rule allows to the front, and count them. Rule r has the
    keys from ends[r] to ends[r + 1]. A key whose words start at 0 is the whole value."""
    kept, width, last = np.uint64(0), a.shape[1], len(ends) - 2
    at, covered = np.empty(_BATCH, np.uint32), np.empty(_BATCH, np.bool_)
    x, y = np.empty((width, _BATCH), np.int32), np.empty((width, _BATCH), np.int32)
    for start in range(0, len(i), _BATCH):
        size = np.uint64(min(_BATCH, len(i) - start))
        for n in range(size):
            pair = np.uint64(start) + n
            ahead = min(pair + np.uint64(12), np.uint64(len(i) - 1))
            for row_end in (0, width - 1):
                prefetch(a, np.int64(i[ahead]) * width + row_end)
                prefetch(b, np.int64(j[ahead]) * width + row_end)
            for f in range(width):
                x[f, n], y[f, n] = a[np.uint32(i[pair]), f], b[np.uint32(j[pair]), f]
            covered[n] = False
        for rule in range(last + 1):
            left = np.uint64(0)
            for n in range(size):
                at[left] = n
                left += np.uint64(not covered[n])
            for k in range(ends[rule], ends[rule + 1]):
                field, first, still = np.uint64(keys[k, 0]), keys[k, 1], np.uint64(0)
                for n in range(left):
                    one, other = np.int64(x[field, at[n]]) + 1, np.int64(y[field, at[n]]) + 1
                    if first:
                        one, other = words[np.uint64(first - 1 + one)], words[np.uint64(first - 1 + other)]
                    at[still] = at[n]
                    still += np.uint64((one == other) & (one != 0))
                left = still
            for n in range(left):
                covered[at[n]] = True
                if rule == last:
                    i[kept], j[kept] = i[start + at[n]], j[start + at[n]]
                    kept += np.uint64(1)
    return int(kept)


@kernel
def content_hashes(codes: Ints, fields: Ints, out: Ints) -> None:
    for i in range(len(codes)):
        state = np.uint64(1)
        for f in fields:
            state = (state ^ (state >> np.uint64(29)) ^ np.uint64(codes[i, f] + 1)) * np.uint64(0xBF58476D1CE4E5B9)
        out[i] = (state ^ (state >> np.uint64(31))) * np.uint64(0x94D049BB133111EB)
