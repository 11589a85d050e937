"""The inner loops of comparison. They see no text: only codes, and a few words that sketch each distinct value.

A test's `mode` says how to read two words, p and q, of the sketches of values x and y. SAME and WITHIN decide a
level. The others only rule it out, and must never rule out a pair that the level's own metric accepts.
"""

import numpy as np

from linkwright.arrays import Floats, Ints
from linkwright.jit import kernel, popcount, prefetch

SAME, WITHIN, LETTERS, JARO, PREFIX, SHARED, SUBSET, ALWAYS, NEVER = range(9)
MILLION = 1_000_000
_BATCH = 128  # pairs go through each test together, so that its branches are predictable


@kernel
def letter_signatures(letters: Ints, ends: Ints, depth: int, out: Ints) -> None:
    """Bit depth * c + k is set when a value has more than k letters of class c. So each bit that x has and y lacks
    stands for a letter of x that no alignment can match."""
    start = 0
    for v in range(len(ends)):
        signature = 0
        for at in range(start, ends[v]):
            slots = ((1 << depth) - 1) << (letters[at] * depth)
            free = slots & ~signature
            signature |= free & -free
        out[v], start = signature, ends[v]


@kernel
def compare(
    a: Ints, b: Ints, i: Ints, j: Ints, plan: tuple[Ints, ...], bound: tuple[Ints, Ints, Floats, Floats], cells: Ints
) -> int:
    """Give the pairs of rows a[i], b[j] their strongest possible cells, and move those that could reach the bound to
    the front of `i`, `j` and `cells`. Return how many there are.

    The bound's tables have a lane for each non-match class within each match class. A pair is kept when, for some
    match class, every lane reaches its floor.
    """
    sketch, fields, tests, swaps = plan
    table_fields, steps, tables, floors = bound
    width, kept = a.shape[1], 0
    x, y, which = np.empty(_BATCH, np.int64), np.empty(_BATCH, np.int64), np.empty(_BATCH, np.int64)
    found, own, rows = np.empty(_BATCH, np.uint8), np.empty((_BATCH, width), np.uint8), np.empty(len(steps), np.uint32)
    for start in range(0, len(i), _BATCH):
        size = min(_BATCH, len(i) - start)
        for pair in range(start, start + size):
            for row_end in (0, width - 1):
                prefetch(a, np.int64(i[pair]) * width + row_end)
                prefetch(b, np.int64(j[pair]) * width + row_end)
        for f in range(width):
            unequal, base, stride = 0, fields[f, 0], fields[f, 1]
            for n in range(size):
                code_x, code_y = a[np.uint32(i[start + n]), f], b[np.uint32(j[start + n]), f]
                x[unequal], y[unequal], which[unequal] = base + code_x * stride, base + code_y * stride, n
                present = (code_x >= 0) & (code_y >= 0)
                own[n, f] = 32 + sketch[np.uint64(x[unequal])] if present else 0
                prefetch(sketch, y[unequal])
                unequal += present & (code_x != code_y)
            strongest(sketch, x, y, unequal, tests, fields[f, 2], fields[f, 2], fields[f, 3], found)
            for n in range(unequal):
                own[np.uint64(which[n]), f] = found[n]
        for n in range(size):
            ra, rb = np.uint32(i[start + n]), np.uint32(j[start + n])
            for s in range(len(swaps)):
                f, g = swaps[s, 0], swaps[s, 1]
                if own[n, f] and own[n, f] >> 4 != 2 and own[n, g] >> 4 != 2:
                    crossed = 0
                    for here, there in ((a[ra, f], b[rb, g]), (b[rb, f], a[ra, g])):
                        if there >= 0:
                            key = sketch[fields[f, 0] + here * fields[f, 1] + swaps[s, 2]]
                            crossed += key == sketch[fields[g, 0] + there * fields[g, 1] + swaps[s, 3]]
                    if crossed == 2 and swaps[s, 4]:
                        own[n, f], own[n, g] = swaps[s, 4], 0
                    elif crossed and swaps[s, 5] and own[n, f] >> 4 != swaps[s, 4] >> 4:
                        own[n, f] = swaps[s, 5]
            for table in range(len(rows)):
                row = 0
                for axis in range(table_fields.shape[1]):
                    row += steps[table, axis, own[n, np.uint32(table_fields[table, axis])]]
                rows[table] = row
            for k in range(floors.shape[0]):
                reaches = True
                for other in range(floors.shape[1]):
                    total = np.float32(0)
                    for table in range(len(rows)):
                        total += tables[rows[table], np.uint64(k * floors.shape[1] + other)]
                    if total < floors[k, other]:
                        reaches = False
                        break
                if reaches:
                    i[kept], j[kept] = ra, rb
                    for f in range(width):
                        cells[kept, f] = own[n, f]
                    kept += 1
                    break
    return kept


@kernel
def strongest(
    sketch: Ints, x: Ints, y: Ints, count: int, tests: Ints, first: int, start: int, stop: int, out: Ints
) -> None:
    """The strongest possible cells of `count` pairs of unequal values, whose sketches start at `x` and `y`. A field's
    tests run from `first` to `stop`, and those before `start` have failed."""
    for n in range(count):
        out[n] = 16
    for t in range(stop - 1, start - 1, -1):
        mode, p, q, low, high = tests[t, 0], tests[t, 1], tests[t, 2], tests[t, 3], tests[t, 4]
        cell = np.uint8(16 * (3 + t - first))
        for n in range(np.uint64(count)):
            px, py = sketch[np.uint64(x[n] + p)], sketch[np.uint64(y[n] + p)]
            qx, qy = sketch[np.uint64(x[n] + q)], sketch[np.uint64(y[n] + q)]
            if mode == SAME:
                passes = ((px == qy) & (px != 0)) | ((py == qx) & (py != 0))
            elif mode == LETTERS:
                # q holds the length. Each edit mends at most one unmatched letter on each side.
                size_x, size_y = qx & 0xFFFF, qy & 0xFFFF
                longer = max(size_x, size_y)
                edits = longer - min(size_x - popcount(px & ~py), size_y - popcount(py & ~px))
                passes = edits * MILLION <= low + high * longer
            elif mode == WITHIN:
                passes = (qx != 0) & (qy != 0) & (low <= py - px) & (py - px <= high)
            elif mode == SUBSET:
                passes = ((px & ~qy == 0) & (px != 0)) | ((py & ~qx == 0) & (py != 0))
            elif mode == PREFIX:
                passes = ((qx ^ qy) & 0xFFFF0000 == 0) & ((px & ~py == 0) | (py & ~px == 0))
            elif mode == SHARED:
                passes = px & py != 0
            elif mode == JARO:
                # Above the length, q holds a byte for each of the first four letters. Assume no transposition.
                size_x, size_y = qx & 0xFFFF, qy & 0xFFFF
                common = min(size_x - popcount(px & ~py), size_y - popcount(py & ~px))
                differ = (qx ^ qy) >> 16 | 1 << 32
                prefix = popcount((differ & -differ) - 1) >> 3
                jaro = (common * (size_x + size_y) / (size_x * size_y) + 1) * (1 / 3)
                passes = (jaro + 0.1 * prefix * (1 - jaro)) * MILLION >= low - 1
            else:
                passes = mode == ALWAYS
            out[n] = max(out[n] * np.uint8(not passes), cell * np.uint8(passes))
    for n in range(np.uint64(count)):
        out[n] += min(sketch[np.uint64(x[n])], sketch[np.uint64(y[n])]) * (out[n] > 16)
