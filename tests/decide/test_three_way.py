import numpy as np

from linkwright.decide.assign import Graph
from linkwright.decide.three_way import Candidates, decide
from linkwright.spec.procedure import Decision


def statuses(probability, unseen=0.0, weight=None, **settings):
    """Pairs with no rivals, among 1,000 non-matches."""
    probability = np.array(probability)
    rows, weight = np.arange(len(probability)), weight or np.log2(probability / (1 - probability))
    graph = Graph(rows, rows, np.array(weight, float), rows.astype(np.uint64), rows.astype(np.uint64))
    pairs = Candidates(graph, probability, np.ones(len(rows), int), rows < 0, 0.0, unseen, 1000.0)
    found = decide(pairs, Decision(**settings))
    return "".join("npL"[status] for status in found.status), found.warnings


P = [0.99, 0.99, 0.9, 0.6, 0.4, 0.1, 0.02]  # 4 matches


def test_equation_2_puts_both_thresholds_among_the_possible_links():
    assert statuses([0.9] * 4, weight=[11, 10, 5, 4], upper=10, lower=5)[0] == "Lppn"


def test_weights_decide_where_probabilities_have_rounded_to_one():
    assert statuses([1.0, 1.0], weight=[58, 75], upper=70)[0] == "nL"


def test_bounds_that_are_already_met_change_nothing():
    assert statuses(P)[0] == statuses(P, max_false_rate=0.14, max_missed_rate=0.14)[0] == "LLLLnnn"


def test_a_false_rate_sends_the_weakest_links_to_review():
    assert statuses(P, max_false_rate=0.05)[0] == "LLLpnnn"  # 0.12 of 3
    assert statuses(P, max_false_rate=0.03)[0] == "LLppnnn"
    assert statuses(P, mu=0.00005)[0] == "LLppnnn"  # 0.05 of the 1,000


def test_the_possible_links_are_the_fewest_that_meet_both_bounds():
    assert statuses(P, max_missed_rate=0.04)[0] == "LLLLpnn"  # 0.12 of 4
    assert statuses(P, max_false_rate=0.05, max_missed_rate=0.3)[0] == "LLLnnnn"
    assert statuses(P, max_false_rate=0.3, lambda_=0.04)[0] == "LLLLLnn"


def test_a_bound_that_cannot_be_met_is_reported_with_its_cause():
    found, (warning,) = statuses(P, unseen=1.0, max_missed_rate=0.1)
    assert found == "LLLLppp"
    assert "1.0 matches (20.00%) were never compared" in warning
    assert "surest pair is false with probability 0.01" in statuses(P, max_false_rate=0.001)[1][0]
