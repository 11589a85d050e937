"""The inner loops of blocking. A record's block under a rule is a 32-bit hash of its keys, or 0 if one is missing."""

import numpy as np

from linkwright.arrays import Ints
from linkwright.jit import kernel


@kernel
def blocks(codes: Ints, words: Ints, keys: Ints, rules: Ints, out: Ints) -> None:
    """out[i, r] for row i and rule r. Key k reads field keys[k, 0], whose values' words start at keys[k, 1].
    rules[r] lists keys, padded with the number of keys."""
    found = np.ones(len(keys) + 1, np.uint64)
    for i in range(len(codes)):
        for k in range(len(keys)):
            found[k] = words[np.uint64(keys[k, 1] + codes[i, keys[k, 0]])]
        for r in range(len(rules)):
            state, whole = np.uint64(r), True
            for at in range(rules.shape[1]):
                word = found[np.uint64(rules[r, at])]
                whole &= word != 0
                state = (state ^ (state >> np.uint64(29)) ^ word) * np.uint64(0xBF58476D1CE4E5B9)
            out[i, r] = max(state >> np.uint64(32), np.uint64(1)) if whole else 0


@kernel
def entries(blocks: Ints, rule: int, wanted: Ints, out: Ints) -> int:
    """Write block << 32 | row for each row whose block is flagged in `wanted`, a table of 2^k flags; count them."""
    count, mask = 0, np.uint32(len(wanted) - 1)
    for i in range(len(blocks)):
        block = blocks[i, rule]
        out[count] = np.uint64(block) << np.uint64(32) | np.uint64(i)
        count += (block != 0) & (wanted[block & mask] != 0)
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
