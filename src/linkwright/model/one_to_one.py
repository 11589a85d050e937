"""The probability of each candidate pair when a record has at most one match.

Belief propagation follows Williams and Lau (2014). It is exact on trees; small cycles are enumerated.
"""

from dataclasses import dataclass

import numpy as np

from linkwright.arrays import Floats, Ints
from linkwright.model import kernels
from linkwright.model.mixture import probability
from linkwright.records.encode import tally
from linkwright.sorting import order_by
from linkwright.work import spread

_ENUMERATION_STEPS = 4096  # edges times sets of columns, for one component
_CUTS = (-np.inf, -4.0, 0.0, 4.0, 9.0)  # a component that is too large is tried again without its weakest edges


def log_scarcity(size_a: float, size_b: float, matches: float) -> float:
    """The log of N_A N_B / ((N_A - n)(N_B - n)), which turns a pair's odds into its edge's w.

    One record in 200 is always taken to be unmatched, or the last few would be forced together on no evidence.
    """
    spare_a, spare_b = (max(size - matches, size / 200, 0.5) for size in (size_a, size_b))
    return float(np.log(max(size_a, 1) * max(size_b, 1) / (spare_a * spare_b)))


def connected(a: Ints, b: Ints, nodes: int) -> Ints:
    """The lowest node of each node's connected component."""
    parent = np.arange(nodes, dtype=np.int32)
    kernels.components(a.astype(np.int32, copy=False), b.astype(np.int32, copy=False), parent)
    return parent


def renumbered(nodes: Ints) -> tuple[Ints, int]:
    """The same nodes in the same order, counted from 0 without gaps, and how many there are."""
    used = np.zeros(nodes.max(initial=-1) + 1, bool)
    used[nodes] = True
    return (np.cumsum(used, dtype=np.int32) - 1)[nodes], int(used.sum())


def _first_places(nodes: Ints) -> Ints:
    """Where each node first comes. Edges come a block at a time, so under these numbers rivals are near in memory."""
    places = np.empty(nodes.max(initial=-1) + 1, np.int32)
    places[nodes[::-1]] = np.arange(len(nodes), dtype=np.int32)[::-1]
    return places.take(nodes)


@dataclass(frozen=True)
class Graph:
    """The edges that have a rival, at positions `contested` among all edges. The others need no propagation."""

    contested: Ints
    a: Ints
    b: Ints
    nodes_a: int
    nodes_b: int

    @classmethod
    def of(cls, a: Ints, b: Ints) -> "Graph":
        shared = spread(lambda nodes: (tally(nodes, nodes.max(initial=0) + 1) > 1).take(nodes), (a, b))
        contested = np.flatnonzero(shared[0] | shared[1])
        (a, nodes_a), (b, nodes_b) = spread(lambda nodes: renumbered(_first_places(nodes[contested])), (a, b))
        return cls(contested, a, b, nodes_a, nodes_b)

    def start(self) -> Floats:
        """Messages before any sweep: for each contested edge, the pull of its rivals at A and at B."""
        return np.ones((2, len(self.contested)))

    def propagate(self, log_w: Floats, messages: Floats, sweeps: int) -> Floats:
        """Every edge's log odds after `sweeps`, which update `messages` in place."""
        w = np.exp(np.clip(log_w[self.contested], -300, 300))
        for _ in range(sweeps):
            kernels.rivals(self.a, w, messages[1], self.nodes_a, messages[0])
            kernels.rivals(self.b, w, messages[0], self.nodes_b, messages[1])
        log_odds = log_w.copy()
        log_odds[self.contested] = np.log(w / messages[0] / messages[1])
        return log_odds


def probabilities(a: Ints, b: Ints, log_w: Floats) -> Floats:
    """Final probabilities: exact for small components, and propagated to convergence for the others."""
    found = probability(log_w)
    graph = Graph.of(a, b)
    if not len(graph.contested):
        return found
    log_w = np.clip(log_w[graph.contested], -300, 300)
    a, b, result = graph.a, graph.b, np.empty(len(log_w))
    rest = ~_enumerate(a, b, log_w, result)
    if rest.any():
        result[rest] = _large_components(renumbered(a[rest])[0], renumbered(b[rest])[0], log_w[rest])
    found[graph.contested] = np.minimum(result, 1)
    return found


def _large_components(a: Ints, b: Ints, log_w: Floats) -> Floats:
    graph = Graph.of(a, b)
    messages, result = graph.start(), np.zeros(len(a))
    for _ in range(40):
        previous, result = result, probability(graph.propagate(log_w, messages, 5))
        if np.abs(result - previous).max() < 1e-4:
            break
    # Twins inside a large component: enumerate its strong parts, with the weak edges' messages folded into the nodes.
    w, done = np.exp(log_w), np.zeros(len(a), bool)
    for cut in _CUTS[1:]:
        strong = (log_w > cut) & ~done
        pull_a = np.log1p(np.bincount(a, np.where(strong, 0, w / messages[1])))
        pull_b = np.log1p(np.bincount(b, np.where(strong, 0, w / messages[0])))
        at = np.flatnonzero(strong)
        exact = np.empty(len(at))
        small = _enumerate(a[at], b[at], log_w[at] - pull_a[a[at]] - pull_b[b[at]], exact)
        result[at[small]], done[at[small]] = exact[small], True
    return result


def _enumerate(a: Ints, b: Ints, log_w: Floats, out: Floats) -> Ints:
    """Fill `out` for the edges of components that are small enough, and flag those edges."""
    (a, nodes_a), (b, nodes_b) = spread(renumbered, (a, b))
    root = connected(a, b + nodes_a, nodes_a + nodes_b)
    component = root[a]
    (rank_a, count_a), (rank_b, count_b) = spread(lambda own: _ranks(own, nodes_a), np.split(root, [nodes_a]))
    states = np.exp2(np.minimum(np.minimum(count_a, count_b), 40))
    small = ((states <= 4) | (np.bincount(component, minlength=nodes_a) * states <= _ENUMERATION_STEPS))[component]
    at = np.flatnonzero(small)
    component, rank_a, rank_b = component[at], rank_a[a[at]], rank_b[b[at]]
    tall = (count_a >= count_b)[component]
    row, column = np.where(tall, rank_a, rank_b), np.where(tall, rank_b, rank_a)
    order = order_by(component, row)
    starts = np.append(np.flatnonzero(np.diff(component[order], prepend=-1)), len(at))
    exact = np.empty(len(at))
    own = row[order], column[order], log_w[at[order]], exact
    spread(lambda c: kernels.enumerate_matchings(starts[c : c + 20_001], *own), range(0, len(starts), 20_000))
    out[at[order]] = exact
    return small


def _ranks(group: Ints, groups: int) -> tuple[Ints, Ints]:
    """Each item's place within its group, and the groups' sizes."""
    sizes, order = np.bincount(group, minlength=groups), order_by(group)
    rank = np.empty(len(group), np.int64)
    rank[order] = np.arange(len(group)) - (np.cumsum(sizes) - sizes)[group[order]]
    return rank, sizes
