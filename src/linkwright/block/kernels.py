"""The inner loops of blocking. A record's block under a rule is a 32-bit hash of its keys, or 0 if one is missing."""

import numpy as np

from linkwright.arrays import Ints
from linkwright.jit import kernel, prefetch


@kernel
def blocks(codes: Ints, words: Ints, keys: Ints, rules: Ints, out: Ints) -> None:
    """out[i, r] for row i and rule r. Key k reads field keys[k, 0], whose values' words start at keys[k, 1].
    rules[r] lists keys, padded with the number of keys. Words are random, so their sum is a hash."""
    found, sums, gap = np.zeros((len(keys) + 1, 128), np.uint64), np.empty(128, np.uint64), np.uint64(1 << 48)
    for start in range(0, len(codes), 128):
        rows = np.uint64(min(128, len(codes) - start))
        some, into = codes[start:], out[start:]
        for k in range(len(keys)):
            for i in range(rows):
                word = np.uint64(words[np.uint64(keys[k, 1] + some[i, np.uint64(keys[k, 0])])])
                found[k, i] = word if word else gap
        for r in range(len(rules)):
            for i in range(rows):
                sums[i] = 0
            for k in rules[r]:
                for i in range(rows):
                    sums[i] += found[np.uint64(k), i]
            for i in range(rows):
                into[i, r] = max(np.uint32(sums[i]), np.uint32(1)) if sums[i] < gap else 0


@kernel
def entries(blocks: Ints, rule: int, wanted: Ints, seen: Ints, out: Ints) -> int:
    """Write block << 32 | row for each row whose block has its bit set in `wanted`, set that block's bit in `seen`,
    and count them. Each of those is 2^k bytes."""
    count = 0
    for i in range(len(blocks)):
        block = np.uint64(blocks[i, rule])
        byte, bit = block >> np.uint64(3), np.uint8(1 << (block & np.uint64(7)))
        out[count] = block << np.uint64(32) | np.uint64(i)
        seen[byte & np.uint64(len(seen) - 1)] |= bit
        count += (block != 0) & (wanted[byte & np.uint64(len(wanted) - 1)] & bit != 0)
    return count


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
def pairs(ranges: Ints, b: Ints, blocks_a: Ints, blocks_b: Ints, rule: int, i: Ints, j: Ints) -> int:
    """Write the pairs in `ranges` that no earlier rule covers; count them."""
    total = 0
    for at in range(len(ranges)):
        for partner in range(ranges[at, 1], ranges[at, 2]):
            i[total], j[total] = ranges[at, 0], b[partner] & np.uint64(0xFFFFFFFF)
            total += 1
    if rule == 0:
        return total
    count = 0
    for pair in range(total):
        ahead = min(pair + 12, total - 1)
        prefetch(blocks_a, np.int64(i[ahead]) * blocks_a.shape[1])
        prefetch(blocks_b, np.int64(j[ahead]) * blocks_b.shape[1])
        x, y, covered = np.uint32(i[pair]), np.uint32(j[pair]), False
        for earlier in range(rule):
            covered |= (blocks_a[x, earlier] == blocks_b[y, earlier]) & (blocks_a[x, earlier] != 0)
        i[count], j[count] = x, y
        count += not covered
    return count


@kernel
def content_hashes(codes: Ints, fields: Ints, out: Ints) -> None:
    for i in range(len(codes)):
        state = np.uint64(1)
        for f in fields:
            state = (state ^ (state >> np.uint64(29)) ^ np.uint64(codes[i, f] + 1)) * np.uint64(0xBF58476D1CE4E5B9)
        out[i] = (state ^ (state >> np.uint64(31))) * np.uint64(0x94D049BB133111EB)
