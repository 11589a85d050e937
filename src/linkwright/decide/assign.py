"""Assignment on a sparse graph of candidate pairs (Elections Canada 2.3)."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from linkwright.arrays import Flags, Floats, Ints
from linkwright.decide import kernels
from linkwright.model.one_to_one import connected, renumbered

_DIGITS = 6  # weights that agree to this many places are tied
_BATCH = 4_000  # edges for one call of the solver, whose time grows with the square of its nodes


class Graph(NamedTuple):
    """Edges between the records of A and B. `key_a` and `key_b` are 64-bit words that identify each edge's records
    whatever their positions, and so break ties."""

    a: Ints
    b: Ints
    weight: Floats
    key_a: Ints
    key_b: Ints

    def take(self, which: Flags | Ints) -> "Graph":
        return Graph(*(part[which] for part in self))

    def order(self, first: Floats | None = None) -> Ints:
        """The edges by descending `first`, if it is given, and then weight."""
        keys = [np.minimum(self.key_a, self.key_b), self.key_a ^ self.key_b, -self.weight.round(_DIGITS)]
        return np.lexsort(keys if first is None else [*keys, -first.round(9)])

    def contested(self) -> Flags:
        return (np.bincount(self.a) > 1)[self.a] | (np.bincount(self.b) > 1)[self.b]


def greedy(graph: Graph, first: Floats | None = None) -> Flags:
    """Keep the best edge, discard those that share a record with it, and repeat."""
    contested = graph.contested()
    chosen, at = ~contested, np.flatnonzero(contested)
    at = at[graph.take(at).order(None if first is None else first[at])]
    (a, nodes_a), (b, nodes_b) = renumbered(graph.a[at]), renumbered(graph.b[at])
    kept = np.empty(len(at), bool)
    kernels.greedy(a, b + np.int32(nodes_a), np.zeros(nodes_a + nodes_b, bool), kept)
    chosen[at] = kept
    return chosen


def best_of(graph: Graph, nodes: Ints) -> Flags:
    """The best edge of each of `nodes`, which is `graph.a` or `graph.b`."""
    return greedy(graph._replace(a=nodes, b=np.arange(len(nodes))))


def linear_sum(graph: Graph) -> Flags:
    """The one-to-one set of edges with the greatest total weight (Jaro, 1989)."""
    chosen, at = np.zeros(len(graph.a), bool), np.flatnonzero(graph.weight > 0)
    graph = graph.take(at)
    chosen[at] = greedy(graph)
    # Greedy is already right on a star, so only components with an edge that has rivals at both ends need the solver.
    (a, nodes_a), (b, nodes_b) = renumbered(graph.a), renumbered(graph.b)
    component = connected(a, b + nodes_a, nodes_a + nodes_b)[a]
    hard = np.zeros(nodes_a, bool)
    hard[component[(np.bincount(a) > 1)[a] & (np.bincount(b) > 1)[b]]] = True
    at, graph, component = at[hard[component]], graph.take(hard[component]), component[hard[component]]
    label = np.zeros(nodes_a, np.uint64)
    np.maximum.at(label, component, graph.key_a)
    order = np.lexsort((graph.key_b, graph.key_a, component, label[component]))
    starts = np.flatnonzero(np.diff(component[order], prepend=-1))
    cuts = starts[np.diff(starts // _BATCH, prepend=-1) > 0]
    for start, stop in pairwise([*cuts, len(order)]):
        chosen[at[order[start:stop]]] = _solved(graph.take(order[start:stop]))
    return chosen


def _solved(graph: Graph) -> Flags:
    """Each record of A also gets a column of its own, which stands for no link."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    a, b = _ranks(graph.a, graph.key_a), _ranks(graph.b, graph.key_b)
    rows, columns = np.arange(a.max() + 1), b.max() + 1
    # Whole numbers, since rounding error can keep the solver from ever ending.
    gain = np.append(np.round(graph.weight * 10**_DIGITS), np.zeros(len(rows)))
    places = np.append(a, rows).astype(np.int32), np.append(b, columns + rows).astype(np.int32)
    return min_weight_full_bipartite_matching(csr_array((gain.max() + 1 - gain, places)))[1][a] == b


def _ranks(nodes: Ints, keys: Ints) -> Ints:
    """The nodes numbered in the order of their keys."""
    _, first, which = np.unique(nodes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(keys[first], kind="stable"))[which]


def winkler(graph: Graph, weak: float) -> Flags:
    """The linear sum assignment of the edges that are not weak (Winkler, 1994)."""
    return linear_sum(graph._replace(weight=np.where(graph.weight.round(_DIGITS) < weak, 0, graph.weight)))
