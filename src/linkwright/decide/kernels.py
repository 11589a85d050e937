"""The inner loop of greedy matching."""

from linkwright.arrays import Flags, Ints
from linkwright.jit import kernel


@kernel
def greedy(a: Ints, b: Ints, taken: Flags, chosen: Flags) -> None:
    """Go through the edges in order, choosing each whose two nodes are both still free. `a` and `b` index `taken`."""
    for e in range(len(a)):
        chosen[e] = not (taken[a[e]] or taken[b[e]])
        if chosen[e]:
            taken[a[e]] = taken[b[e]] = True
