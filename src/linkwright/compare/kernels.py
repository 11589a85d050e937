"""The inner loops of comparison. They see no text: only codes, and a few words that sketch each distinct value.

A test's `mode` says how to read two words, p and q, of the sketches of values x and y. SAME and WITHIN decide a
level. The others only rule it out, and must never rule out a pair that the level's own metric accepts.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from linkwright.arrays import Floats, Ints
from linkwright.jit import kernel

SAME, WITHIN, LETTERS, JARO, PREFIX, SHARED, SUBSET, ALWAYS, NEVER = range(9)
MILLION = 1_000_000
_AHEAD = 8


def _count_bits(typing: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(args[0])


def _load_ahead(typing: Any, array: Any, at: Any) -> Any:
    """Start to load a contiguous array's item `at`, since scattered records would stall the loop one by one."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        address, word = builder.gep(data, [args[1]]), ir.IntType(32)
        hint = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [address.type], hint), [address, *map(word, (0, 3, 1))]
        )

    return types.void(array, types.int64), build


_popcount: Any = intrinsic(_count_bits)
_prefetch: Any = intrinsic(_load_ahead)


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
    lanes = np.empty(floors.size, np.float32)
    for pair in range(len(i)):
        if pair + 2 * _AHEAD < len(i):
            for row_end in (0, width - 1):
                _prefetch(a, np.int64(i[pair + 2 * _AHEAD]) * width + row_end)
                _prefetch(b, np.int64(j[pair + 2 * _AHEAD]) * width + row_end)
            for f in range(width):
                if fields[f, 4]:
                    _prefetch(sketch, fields[f, 0] + a[np.uint32(i[pair + _AHEAD]), f] * fields[f, 1])
                    _prefetch(sketch, fields[f, 0] + b[np.uint32(j[pair + _AHEAD]), f] * fields[f, 1])
        ra, rb = np.uint32(i[pair]), np.uint32(j[pair])
        for f in range(width):
            x, y = a[ra, f], b[rb, f]
            if x < 0 or y < 0:
                cells[kept, f] = 0
            elif x == y:
                cells[kept, f] = 32 + sketch[np.uint64(fields[f, 0] + x * fields[f, 1])]
            else:
                at_x, at_y = fields[f, 0] + x * fields[f, 1], fields[f, 0] + y * fields[f, 1]
                cells[kept, f] = _strongest(sketch, at_x, at_y, tests, fields[f, 2], fields[f, 2], fields[f, 3])
        for s in range(len(swaps)):
            f, g = swaps[s, 0], swaps[s, 1]
            if cells[kept, f] and cells[kept, f] >> 4 != 2 and cells[kept, g] >> 4 != 2:
                crossed = 0
                for x, y in ((a[ra, f], b[rb, g]), (b[rb, f], a[ra, g])):
                    if y >= 0:
                        key = sketch[fields[f, 0] + x * fields[f, 1] + swaps[s, 2]]
                        crossed += key == sketch[fields[g, 0] + y * fields[g, 1] + swaps[s, 3]]
                if crossed == 2 and swaps[s, 4]:
                    cells[kept, f], cells[kept, g] = swaps[s, 4], 0
                elif crossed and swaps[s, 5] and cells[kept, f] >> 4 != swaps[s, 4] >> 4:
                    cells[kept, f] = swaps[s, 5]
        for lane in range(len(lanes)):
            lanes[lane] = 0
        for table in range(len(table_fields)):
            row = 0
            for axis in range(table_fields.shape[1]):
                row += steps[table, axis, cells[kept, np.uint32(table_fields[table, axis])]]
            for lane in range(len(lanes)):
                lanes[lane] += tables[np.uint32(row), lane]
        keep = False
        for k in range(floors.shape[0]):
            reaches = True
            for other in range(floors.shape[1]):
                reaches &= lanes[k * floors.shape[1] + other] >= floors[k, other]
            keep |= reaches
        i[kept], j[kept] = ra, rb
        kept += keep
    return kept


@kernel
def next_cells(x: Ints, y: Ints, sketch: Ints, field: Ints, tests: Ints, passed: int, out: Ints) -> None:
    """The strongest possible cells of pairs of unequal values that have failed the field's first `passed` tests."""
    for at in range(len(x)):
        at_x, at_y = field[0] + x[at] * field[1], field[0] + y[at] * field[1]
        out[at] = _strongest(sketch, at_x, at_y, tests, field[2], field[2] + passed, field[3])


@kernel
def _strongest(sketch: Ints, x: int, y: int, tests: Ints, first: int, start: int, stop: int) -> int:
    for t in range(np.uint64(start), np.uint64(stop)):
        mode, p, q = tests[t, 0], tests[t, 1], tests[t, 2]
        px, py = sketch[np.uint64(x + p)], sketch[np.uint64(y + p)]
        qx, qy = sketch[np.uint64(x + q)], sketch[np.uint64(y + q)]
        if mode == SAME:
            passes = ((px == qy) & (px != 0)) | ((py == qx) & (py != 0))
        elif mode == LETTERS:
            # q holds the length. Each edit mends at most one unmatched letter on each side.
            size_x, size_y = qx & 0xFFFF, qy & 0xFFFF
            longer = max(size_x, size_y)
            edits = longer - min(size_x - _popcount(px & ~py), size_y - _popcount(py & ~px))
            passes = edits * MILLION <= tests[t, 3] + tests[t, 4] * longer
        elif mode == WITHIN:
            passes = (qx != 0) & (qy != 0) & (tests[t, 3] <= py - px) & (py - px <= tests[t, 4])
        elif mode == SUBSET:
            passes = ((px & ~qy == 0) & (px != 0)) | ((py & ~qx == 0) & (py != 0))
        elif mode == PREFIX:
            passes = ((qx ^ qy) & 0xFFFF0000 == 0) & ((px & ~py == 0) | (py & ~px == 0))
        elif mode == SHARED:
            passes = px & py != 0
        elif mode == JARO:
            # Above the length, q holds a byte for each of the first four letters. Assume no transposition.
            size_x, size_y = qx & 0xFFFF, qy & 0xFFFF
            common = min(size_x - _popcount(px & ~py), size_y - _popcount(py & ~px))
            differ = (qx ^ qy) >> 16 | 1 << 32
            prefix = _popcount((differ & -differ) - 1) >> 3
            jaro = (common * (size_x + size_y) / (size_x * size_y) + 1) * (1 / 3)
            passes = (jaro + 0.1 * prefix * (1 - jaro)) * MILLION >= tests[t, 3] - 1
        else:
            passes = mode == ALWAYS
        if passes:
            return 16 * (3 + np.int64(t) - first) + min(sketch[np.uint64(x)], sketch[np.uint64(y)])
    return 16
