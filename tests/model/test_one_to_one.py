import itertools

import numpy as np
import pytest

from linkwright.model.mixture import probability
from linkwright.model.one_to_one import Graph, log_scarcity, probabilities


def enumerated(a, b, log_w):
    total, mass = 0.0, np.zeros(len(a))
    for size in range(min(len(set(a)), len(set(b))) + 1):
        for chosen in map(list, itertools.combinations(range(len(a)), size)):
            if len(set(a[chosen])) == len(set(b[chosen])) == size:
                total += np.exp(log_w[chosen].sum())
                mass[chosen] += np.exp(log_w[chosen].sum())
    return mass / total


@pytest.mark.parametrize("seed", range(40))
def test_small_graphs_equal_exact_enumeration(seed):
    rng = np.random.default_rng(seed)
    a, b = np.divmod(rng.choice(20, rng.integers(1, 13), replace=False), 5)
    log_w = rng.normal(rng.choice([0, 10, 60]), rng.choice([0.5, 5]), len(a))
    assert probabilities(a, b, log_w) == pytest.approx(enumerated(a, b, log_w), abs=1e-9)


def test_twins_in_both_files_keep_their_doubt():
    """The straight matching is twice as likely as the crossed one, where propagation alone would be certain."""
    a, b, log_w = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1]), np.array([40 + np.log(2), 40, 40, 40])
    assert probabilities(a, b, log_w) == pytest.approx([2 / 3, 1 / 3, 1 / 3, 2 / 3])


def test_twins_inside_a_large_component_keep_their_doubt():
    chain = np.arange(1, 400)
    a, b = np.r_[0, 0, 1, 1, chain, chain + 1], np.r_[0, 1, 0, 1, chain + 1, chain + 1]
    log_w = np.r_[40 + np.log(2), 40, 40, 40, np.full(2 * len(chain), -5.0)]
    assert probabilities(a, b, log_w)[:4] == pytest.approx([2 / 3, 1 / 3, 1 / 3, 2 / 3], abs=1e-4)


def test_propagation_is_exact_on_a_tree_even_past_the_precision_of_a_sum():
    a, b, log_w = np.array([0, 0, 1, 2]), np.array([0, 1, 1, 1]), np.array([1.0, 80.0, 78.0, -2.0])
    graph = Graph.of(a, b)
    assert probability(graph.propagate(log_w, graph.start(), 5)) == pytest.approx(enumerated(a, b, log_w))


def test_scarcity_is_the_ratio_of_all_records_to_the_unmatched():
    assert np.exp(log_scarcity(100, 200, 60)) == pytest.approx(100 * 200 / (40 * 140))
