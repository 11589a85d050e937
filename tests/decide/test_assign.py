from itertools import combinations

import numpy as np
import pytest

from linkwright.decide import assign
from linkwright.decide.assign import Graph


def graph(a, b, weight):
    a, b = np.array(a, np.int32), np.array(b, np.int32)
    keys = np.random.default_rng(1).integers(1 << 62, size=(2, 20)).astype(np.uint64)
    return Graph(a, b, np.array(weight, float), keys[0][a], keys[1][b])


def random_graph(rng, whole):
    cells = rng.permutation(25)[: rng.integers(1, 11)]
    weight = rng.integers(-2, 5, len(cells)) if whole else rng.normal(5, 6, len(cells))
    return graph(cells // 5, cells % 5, weight)


def is_matching(g, at):
    return len(set(g.a[at])) == len(set(g.b[at])) == len(g.a[at])


@pytest.mark.parametrize("whole", [False, True])
def test_the_sum_assignment_equals_brute_force(whole):
    rng = np.random.default_rng(0)
    for _ in range(60):
        g = random_graph(rng, whole)
        subsets = (list(at) for size in range(6) for at in combinations(range(len(g.a)), size))
        best = max(g.weight[at].sum() for at in subsets if is_matching(g, at))
        chosen = assign.linear_sum(g)
        assert is_matching(g, chosen)
        assert g.weight[chosen].sum() == pytest.approx(best, abs=1e-5)


def test_greedy_equals_its_definition():
    rng = np.random.default_rng(1)
    for _ in range(100):
        g, kept = random_graph(rng, False), []
        for edge in np.argsort(-g.weight):
            kept += [edge] * is_matching(g, [*kept, edge])
        assert np.flatnonzero(assign.greedy(g)).tolist() == sorted(kept)


@pytest.mark.parametrize("method", [assign.greedy, assign.linear_sum, lambda g: assign.best_of(g, g.a)])
def test_ties_do_not_depend_on_the_order_of_rows_or_edges(method):
    rng = np.random.default_rng(2)
    for _ in range(60):
        g = random_graph(rng, True)
        order, rows_a, rows_b = rng.permutation(len(g.a)), rng.permutation(5), rng.permutation(5)
        moved = g._replace(a=rows_a[g.a], b=rows_b[g.b]).take(order)
        assert (method(moved) == method(g)[order]).all()


def test_winkler_drops_the_weak_pairs_first():
    smiths = graph([0, 0, 1], [0, 1, 0], [20, 11, 11])
    assert assign.linear_sum(smiths).tolist() == [False, True, True]
    assert assign.winkler(smiths, 12).tolist() == assign.greedy(smiths).tolist() == [True, False, False]
