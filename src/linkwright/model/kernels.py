"""The inner loops of EM, of household evidence and of the one-to-one constraint."""

import numpy as np

from linkwright.arrays import Floats, Ints
from linkwright.jit import kernel, prefetch

UNUSED, NOBODY, ELSEWHERE, ALONG = range(4)  # where a pair's housemates are linked


@kernel
def entries(cells: Ints, fields: Ints, steps: Ints) -> Ints:
    found = np.empty((len(cells), len(fields)), np.int32)
    for i in range(len(cells)):
        for table in range(len(fields)):
            row = 0
            for axis in range(fields.shape[1]):
                row += steps[table, axis, cells[i, np.uint32(fields[table, axis])]]
            found[i, table] = row
    return found


@kernel
def gather(entries: Ints, tables: Floats, start: Floats) -> Floats:
    sums = np.empty((len(start), len(entries)))
    for i in range(len(entries)):
        for k in range(len(start)):
            total = start[k]
            for table in range(entries.shape[1]):
                total += tables[np.uint32(entries[i, table]), k]
            sums[k, i] = total
    return sums


@kernel
def scatter(entries: Ints, mass: Floats, first: int, counts: Floats) -> None:
    for i in range(len(entries)):
        for k in range(len(mass)):
            share = mass[k, np.uint64(first + i)]
            if share > 1e-12:
                for table in range(entries.shape[1]):
                    counts[np.uint32(entries[i, table]), k] += share


@kernel
def means(entries: Ints, cells: Ints, starts: Ints, fields: Ints, ranks: Ints, ratios: Floats, out: Floats) -> None:
    """out[g, table] is the mean of `ratios` over the pairs from starts[g] to starts[g + 1] whose level of that table's
    field has the highest rank among them."""
    for g in range(len(out)):
        for table in range(len(fields)):
            best, count = 0, 0
            for i in range(starts[g], starts[g + 1]):
                best = max(best, ranks[table, cells[i, fields[table]] >> 4])
            for k in range(ratios.shape[1]):
                out[g, table, k] = 0.0
            for i in range(starts[g], starts[g + 1]):
                if ranks[table, cells[i, fields[table]] >> 4] == best:
                    count += 1
                    for k in range(ratios.shape[1]):
                        out[g, table, k] += ratios[np.uint32(entries[i, table]), k]
            for k in range(ratios.shape[1]):
                out[g, table, k] = out[g, table, k] / count if count else 1.0


@kernel
def housemates(keys: Ints, edges: Ints, side: int, sure: int, most: int, states: Ints) -> None:
    """`edges` [edges, 3] has both homes and a << 32 | b, first of the `sure` ones and then of those whose states are
    wanted. `keys` is them by the hash of their home on one `side`. A home may have `most` sure edges."""
    high, low, first = np.uint64(32), np.uint64(0xFFFFFFFF), 0
    for at in range(len(keys)):
        prefetch(edges, np.int64(keys[min(at + 24, len(keys) - 1)] & low) * 3)
        first = first if keys[first] >> high == keys[at] >> high else at
        e = np.int64(keys[at] & low)
        if e >= sure:
            state, count = NOBODY, 0
            for mate in range(first, at):
                m = np.int64(keys[mate] & low)
                if m >= sure or count > most:
                    break
                if edges[m, side] == edges[e, side]:
                    count, differ = count + 1, edges[m, 2] ^ edges[e, 2]
                    if differ > low and differ & low != 0:
                        state = max(state, ALONG if edges[m, 1 - side] == edges[e, 1 - side] else ELSEWHERE)
            states[e - sure] = UNUSED if count > most else state


@kernel
def rivals(node: Ints, w: Floats, pulls: Floats, nodes: int, out: Floats) -> None:
    """For each edge, 1 plus the terms, `w` over `pulls`, of the other edges at its node.

    Subtracting a term from the total fails when it dwarfs the rest, so each node's largest is kept apart.
    """
    sums = np.zeros((nodes, 2))
    for e in range(len(node)):
        at, out[e] = np.uint32(node[e]), w[e] / pulls[e]
        sums[at, 1] += min(out[e], sums[at, 0])
        sums[at, 0] = max(out[e], sums[at, 0])
    for e in range(len(node)):
        at = np.uint32(node[e])
        out[e] = 1.0 + sums[at, 1] + (sums[at, 0] - out[e])


@kernel
def components(a: Ints, b: Ints, parent: Ints) -> None:
    """Union-find. `parent` starts as 0, 1, 2, ... and ends as the lowest node of each node's component."""
    for e in range(len(a)):
        x, y = a[e], b[e]
        while parent[x] != x:
            parent[x] = parent[parent[x]]
            x = parent[x]
        while parent[y] != y:
            parent[y] = parent[parent[y]]
            y = parent[y]
        parent[max(x, y)] = min(x, y)
    for x in range(len(parent)):
        parent[x] = parent[parent[x]]


@kernel
def _log_add(x: float, y: float) -> float:
    gap = abs(x - y)
    return max(x, y) + np.log1p(np.exp(-gap)) if gap < 30 else max(x, y)


@kernel
def enumerate_matchings(starts: Ints, row: Ints, column: Ints, log_w: Floats, out: Floats) -> None:
    """Exact edge probabilities over all matchings of each component, by a forward and a backward pass over its
    rows, whose state is the set of columns taken. Component c has edges starts[c]:starts[c + 1], sorted by row,
    and its rows and columns count from 0."""
    for c in range(len(starts) - 1):
        first, last = starts[c], starts[c + 1]
        rows, states = row[last - 1] + 1, 2
        for e in range(first, last):
            states = max(states, 2 << column[e])
        before, after = np.empty((rows + 1, states)), np.zeros((rows + 1, states))
        for s in range(states):
            before[0, s] = -np.inf if s else 0.0
        for e in range(first, last):
            r, bit = row[e], 1 << column[e]
            for s in range(states):
                if e == first or row[e - 1] != r:
                    before[r + 1, s] = before[r, s]
                if s & bit:
                    before[r + 1, s] = _log_add(before[r + 1, s], before[r, s ^ bit] + log_w[e])
        for e in range(last - 1, first - 1, -1):
            r, bit = row[e], 1 << column[e]
            for s in range(states):
                if e == last - 1 or row[e + 1] != r:
                    after[r, s] = after[r + 1, s]
                if not s & bit:
                    after[r, s] = _log_add(after[r, s], after[r + 1, s | bit] + log_w[e])
        for e in range(first, last):
            r, bit = row[e], 1 << column[e]
            out[e] = 0.0
            for s in range(states):
                if not s & bit:
                    out[e] += np.exp(before[r, s] + log_w[e] + after[r + 1, s | bit] - after[0, 0])
