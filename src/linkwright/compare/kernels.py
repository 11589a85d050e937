"""The inner loops of comparison. They see no text: only codes, and a few words that sketch each distinct value.

A test's `mode` says how to read two words, p and q, of the sketches of values x and y. SAME and WITHIN decide a
level. The others only rule it out, and must never rule out a pair that the level's own metric accepts.
"""

import numpy as np

from linkwright.arrays import Floats, Ints
from linkwright.jit import kernel, popcount, prefetch

SAME, WITHIN, LETTERS, JARO, PREFIX, SHARED, SUBSET, ALWAYS, NEVER = range(9)
MILLION = 1_000_000
TOP_BITS = 0x8000_8000_8000_8000
_BATCH = 128  # pairs that go through each step together
ROOM = 2 * 27 * _BATCH  # for both values' words: a bin, and two for each level


@kernel
def fill(rows: Ints, f: int, written: Ints, places: Ints) -> None:
    for i in range(len(rows)):
        rows[i, f] = places[written[i]]


@kernel
def shared(tokens: Ints, ends: Ints, weights: Floats, x: Ints, y: Ints, out: Floats) -> None:
    """Sum the weights of the tokens in both values x and y. Value v's are sorted, from ends[v] to ends[v + 1]."""
    for n in range(len(x)):
        i, j, total = ends[x[n]], ends[y[n]], 0.0
        while i < ends[x[n] + 1] and j < ends[y[n] + 1]:
            total += weights[tokens[i]] if tokens[i] == tokens[j] else 0.0
            i, j = i + (tokens[i] <= tokens[j]), j + (tokens[j] <= tokens[i])
        out[n] = total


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
    a: Ints, b: Ints, i: Ints, j: Ints, plan: tuple[Ints, ...], bound: tuple[Ints, Ints, Ints, Ints], cells: Ints
) -> int:
    """Give the pairs of rows a[i], b[j] their strongest possible cells, and move those that could reach the bound to
    the front of `i`, `j` and `cells`. Return how many there are.

    The bound has a word for each match class, of four 16-bit lanes that each weigh it against a non-match class. A
    pair is kept when the sum of its words has, for some match class, the top bit of every lane set.
    """
    sketch, fields, tests, swaps = plan
    table_fields, steps, tables, starts = bound
    width, kept, last = a.shape[1], np.uint64(0), np.uint64(len(i) - 1)
    of_a, of_b = np.empty((width, _BATCH), np.int32), np.empty((width, _BATCH), np.int32)
    x, y, found = np.empty(_BATCH, np.int64), np.empty(_BATCH, np.int64), np.empty(_BATCH, np.int64)
    own, rows = np.empty((width, _BATCH), np.uint8), np.empty(_BATCH, np.uint32)
    sums, room = np.empty((len(starts), _BATCH), np.uint64), np.empty(ROOM, np.int64)
    for start in range(0, len(i), _BATCH):
        size, first = np.uint64(min(_BATCH, len(i) - start)), np.uint64(start)
        for n in range(size):
            ra, rb, ahead = np.uint32(i[first + n]), np.uint32(j[first + n]), min(first + n + np.uint64(16), last)
            for row_end in (0, width - 1):
                prefetch(a, np.int64(i[ahead]) * width + row_end)
                prefetch(b, np.int64(j[ahead]) * width + row_end)
            for f in range(width):
                of_a[f, n], of_b[f, n] = a[ra, f], b[rb, f]
        for f in range(width):
            count, base, stride = np.uint64(0), fields[f, 0], fields[f, 1]
            for n in range(size):
                present, same = of_a[f, n] | of_b[f, n] >= 0, (of_a[f, n] == of_b[f, n]) & (of_a[f, n] >= 0)
                frequency = sketch[np.uint64(base + np.int64(of_a[f, n] if same else 0) * stride)]
                own[f, n] = 32 + frequency if same else 16 * present
            if fields[f, 2] == fields[f, 3]:
                continue
            for n in range(size):
                rows[count] = n
                count += np.uint64(own[f, n] == 16)
            for n in range(count):
                x[n], y[n] = base + of_a[f, rows[n]] * stride, base + of_b[f, rows[n]] * stride
                prefetch(sketch, x[n])
                prefetch(sketch, y[n])
            strongest(sketch, x[:count], y[:count], fields[f], tests, fields[f, 2], room, found)
            for n in range(count):
                own[f, rows[n]] = found[n]
        for s in range(len(swaps)):
            f, g, count = swaps[s, 0], swaps[s, 1], np.uint64(0)
            for n in range(size):
                rows[count] = n
                count += np.uint64((own[f, n] != 0) & (own[f, n] >> 4 != 2) & (own[g, n] >> 4 != 2))
            for n in rows[:count]:
                crossed = 0
                for here, there in ((of_a[f, n], of_b[g, n]), (of_b[f, n], of_a[g, n])):
                    key = sketch[np.uint64(fields[f, 0] + here * fields[f, 1] + swaps[s, 2])]
                    other = sketch[np.uint64(fields[g, 0] + max(there, 0) * fields[g, 1] + swaps[s, 3])]
                    crossed += (there >= 0) & (key == other)
                if crossed == 2 and swaps[s, 4]:
                    own[f, n], own[g, n] = swaps[s, 4], 0
                elif crossed and swaps[s, 5] and own[f, n] >> 4 != swaps[s, 4] >> 4:
                    own[f, n] = swaps[s, 5]
        for k in range(len(starts)):
            for n in range(size):
                sums[k, n] = starts[k]
        for table in range(len(steps)):
            for axis in range(table_fields.shape[1]):
                of = np.uint64(table_fields[table, axis])
                for n in range(size):
                    rows[n] = steps[table, axis, own[of, n]] + (rows[n] if axis else 0)
            for k in range(len(starts)):
                for n in range(size):
                    sums[k, n] += tables[rows[n], k]
        count = np.uint64(0)
        for n in range(size):
            reaches = False
            for k in range(len(starts)):
                reaches |= sums[k, n] & np.uint64(TOP_BITS) == np.uint64(TOP_BITS)
            rows[count] = n
            count += np.uint64(reaches)
        for n in rows[:count]:
            i[kept], j[kept] = i[first + n], j[first + n]
            for f in range(width):
                cells[kept, f] = own[f, n]
            kept += np.uint64(1)
    return int(kept)


@kernel
def recall(a: Ints, b: Ints, i: Ints, j: Ints, cells: Ints, f: int, screened: int, memo: Ints, out: Ints) -> int:
    """Where field f's level has its bit set in `screened`, take the cell from `memo`. It has 2^k words of
    x << 36 | y << 8 | cell. For the pairs that it lacks write the pair, x, y and their place in it; count them."""
    count = 0
    for n in range(len(cells)):
        out[0, count] = n
        count += screened >> (cells[n, f] >> 4) & 1
    lacking = 0
    for at in range(count):
        n = out[0, at]
        x, y = a[np.uint32(i[n]), f], b[np.uint32(j[n]), f]
        key = np.int64(x) << 28 | y
        slot = key * 0x2545F4914F6CDD1D >> 40 & len(memo) - 1
        word = memo[slot]
        hit = word >> 8 == key
        cells[n, f] = word & 255 if hit else cells[n, f]
        out[0, lacking], out[1, lacking], out[2, lacking], out[3, lacking] = n, x, y, slot
        lacking += not hit
    return lacking


@kernel
def strongest(sketch: Ints, x: Ints, y: Ints, field: Ints, tests: Ints, start: int, room: Ints, out: Ints) -> None:
    """The strongest possible cells of pairs of unequal values, whose sketches start at `x` and `y`. The field's tests
    before `start` have failed. Each word of the sketches is laid out in a row of `room`, so that a test can take many
    pairs in one instruction."""
    first, stop, words = field[2], field[3], np.uint64(field[4])
    batch, half = np.uint64(_BATCH), np.uint64(ROOM // 2)
    for done in range(0, len(x), _BATCH):
        count, at = np.uint64(min(_BATCH, len(x) - done)), np.uint64(done)
        for word in range(words):
            for n in range(count):
                room[word * batch + n] = sketch[np.uint64(x[at + n]) + word]
                room[half + word * batch + n] = sketch[np.uint64(y[at + n]) + word]
        for n in range(count):
            out[at + n] = 16
        for t in range(stop - 1, start - 1, -1):
            mode, low, high, cell = tests[t, 0], tests[t, 3], tests[t, 4], 16 * (3 + t - first)
            p, q = np.uint64(tests[t, 1]) * batch, np.uint64(tests[t, 2]) * batch
            px, py, qx, qy, now = room[p:], room[half + p :], room[q:], room[half + q :], out[at:]
            if mode == SAME:
                for n in range(count):
                    passes = ((px[n] == qy[n]) & (px[n] != 0)) | ((py[n] == qx[n]) & (py[n] != 0))
                    now[n] = cell if passes else now[n]
            elif mode == LETTERS:
                # q holds the length. Each edit mends at most one unmatched letter on each side.
                for n in range(count):
                    size_x, size_y = qx[n] & 0xFFFF, qy[n] & 0xFFFF
                    longer = max(size_x, size_y)
                    edits = longer - min(size_x - popcount(px[n] & ~py[n]), size_y - popcount(py[n] & ~px[n]))
                    now[n] = cell if edits * MILLION <= low + high * longer else now[n]
            elif mode == WITHIN:
                for n in range(count):
                    passes = (qx[n] != 0) & (qy[n] != 0) & (low <= py[n] - px[n]) & (py[n] - px[n] <= high)
                    now[n] = cell if passes else now[n]
            elif mode == SUBSET:
                for n in range(count):
                    passes = ((px[n] & ~qy[n] == 0) & (px[n] != 0)) | ((py[n] & ~qx[n] == 0) & (py[n] != 0))
                    now[n] = cell if passes else now[n]
            elif mode == PREFIX:
                for n in range(count):
                    passes = ((qx[n] ^ qy[n]) & 0xFFFF0000 == 0) & ((px[n] & ~py[n] == 0) | (py[n] & ~px[n] == 0))
                    now[n] = cell if passes else now[n]
            elif mode == JARO:
                # Above the length, q holds a byte for each of the first four letters. Assume no transposition.
                for n in range(count):
                    size_x, size_y = qx[n] & 0xFFFF, qy[n] & 0xFFFF
                    common = min(size_x - popcount(px[n] & ~py[n]), size_y - popcount(py[n] & ~px[n]))
                    differ = (qx[n] ^ qy[n]) >> 16 | 1 << 32
                    prefix = popcount((differ & -differ) - 1) >> 3
                    jaro = (common * (size_x + size_y) / (size_x * size_y) + 1) * (1 / 3)
                    now[n] = cell if (jaro + 0.1 * prefix * (1 - jaro)) * MILLION >= low - 1 else now[n]
            elif mode != NEVER:
                for n in range(count):
                    now[n] = cell if (px[n] & py[n] != 0) | (mode == ALWAYS) else now[n]
        for n in range(count):
            out[at + n] += min(room[n], room[half + n]) * (out[at + n] > 16)
