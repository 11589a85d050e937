"""On pairs drawn from each model, its estimator finds the parameters."""

import numpy as np
import pytest
from drawn import VALUES, Drawn, column, draw
from pytest import approx

from linkwright.model import em
from linkwright.model.classic import table
from linkwright.model.mixture import log_sum

P, M, U = 0.2, [0.95, 0.85, 0.9, 0.75, 0.97], [0.05, 0.1, 0.02, 0.2, 0.5]


def two_classes(fields=5, **options):
    return draw([P, 1 - P], M[:fields], U[:fields], **options)


def with_gaps(chances=(0.2, 0.2)):
    """`chances` of a gap in the first two fields, for matches and for non-matches."""
    data = two_classes()
    gaps = np.random.default_rng(2).random((len(data.classes), 2)) < np.take(chances, data.classes)[:, None]
    data.outcomes[:, :2][gaps] = -1
    return data


def households():
    matches, strangers = [0.95, 0.85, 0.9, 0.9, 0.9, 0.8], [0.05, 0.1, 0.02, 0.1, 0.02, 0.05]
    return draw([0.15, 0.7, 0.15], matches, strangers, [0.05, 0.1, 0.02, 0.85, 0.9, 0.95], roles="def")


def dependent():
    """Among non-matches e mostly repeats d, and among matches b often repeats a."""
    data = draw([P, 1 - P], [0.85, 0.85, 0.9, 0.9, 0.9, 0.9], [0.05, 0.05, 0.02, 0.2, 0.2, 0.1], pairs=30_000)
    copied = np.random.default_rng(3).random(len(data.classes)) < 0.6
    for k, (source, target) in enumerate([(0, 1), (3, 4)]):
        rows = copied & (data.classes == k)
        data.outcomes[rows, target] = data.outcomes[rows, source]
    return data


def assert_found(found, m=M, u=U, p=P, within=0.02):
    assert found.converged
    assert found.p == approx(p, abs=0.01)
    assert column(found, "m") == approx(m, abs=within)
    assert column(found, "u") == approx(u, abs=0.01)


@pytest.mark.parametrize(
    "options",
    [{}, {"starts": 4}, {"method": "moments"}, {"method": "refinement", "rounds": 5, "p": 0.1}],
    ids=["textbook", "starts", "moments", "refinement"],
)
def test_two_independent_classes(options):
    found = two_classes().estimate(**options)
    assert_found(found)
    assert not found.warnings


def test_three_fields_are_saturated_so_the_closed_form_is_the_maximum_likelihood():
    data = two_classes(3)
    closed, likeliest = data.estimate("moments"), data.estimate(smoothing=0, tolerance=1e-10)
    assert_found(closed, M[:3], U[:3])
    assert closed.deviance == approx(0, abs=1e-4)
    assert column(closed, "m") == approx(column(likeliest, "m"), abs=1e-6)


def test_textbook_em_agrees_with_recordlinkage():
    recordlinkage, pd = pytest.importorskip("recordlinkage"), pytest.importorskip("pandas")
    data = two_classes(pairs=5000)
    peer = recordlinkage.ECMClassifier(atol=1e-10, max_iter=2000)
    rows = np.arange(len(data.classes))
    peer.fit(pd.DataFrame(data.outcomes, pd.MultiIndex.from_arrays([rows, rows]), list(data.names)))
    found = data.estimate(tolerance=1e-10)
    assert found.p == approx(peer.p, abs=1e-4)
    assert column(found, "m") == approx([peer.m_probs[name][1] for name in data.names], abs=1e-4)
    assert column(found, "u") == approx([peer.u_probs[name][1] for name in data.names], abs=1e-4)


def test_one_iteration_from_the_papers_start_is_its_formulas():
    data = two_classes(pairs=2000)
    a, b = data.frames()
    u = np.array([(a[name].to_numpy()[:, None] == b[name].to_numpy()).mean() for name in data.names])
    match, other = (np.where(data.outcomes, x, 1 - x).prod(axis=1) for x in (np.full(5, 0.9), u))
    g = 0.3 * match / (0.3 * match + 0.7 * other)
    found = data.estimate(p=0.3, max_iterations=1, smoothing=0)
    assert found.p == approx(g.mean())
    assert column(found, "m") == approx(g @ data.outcomes / g.sum())
    assert column(found, "u") == approx((1 - g) @ data.outcomes / (1 - g).sum())


def test_any_number_of_levels():
    data = two_classes()
    near = np.random.default_rng(4).random(len(data.classes)) < np.where(data.classes == 0, 0.6, 0.1)
    data.outcomes[near & (data.outcomes[:, 3] == 0), 3] = 2
    levels = list(data.estimate().fields["d"].levels.values())
    assert [each.m for each in levels] == approx([0.75, 0.15, 0.1], abs=0.015)
    assert [each.u for each in levels] == approx([0.2, 0.08, 0.72], abs=0.01)


@pytest.mark.parametrize(
    ("missing", "present"),
    [("ignore", 1), ("expected", 1), ("complete", 1), ("disagree", 0.8), ("level", 0.8), ("tied", 0.8)],
)
def test_gaps_that_are_unrelated_to_the_class(missing, present):
    found, kept = with_gaps().estimate(missing=missing), np.array([present, present, 1, 1, 1])
    assert_found(found, M * kept, U * kept)
    assert found.pairs == approx(20_000 * (0.64 if missing == "complete" else 1), rel=0.02)
    weights = found.fields["a"].weights
    assert weights["missing"] == {"disagree": weights["disagree"], "level": approx(0, abs=0.15)}.get(missing, 0)


def test_a_fixed_imputation_counts_a_gap_as_part_of_an_agreement():
    found = with_gaps().estimate(settings={"a": {"missing": "impute", "impute": 0.25}})
    a = found.fields["a"]
    assert (a.m, a.u) == approx((0.8 * 0.95 + 0.05, 0.8 * 0.05 + 0.05), abs=0.015)
    assert a.weights["missing"] == approx(0.25 * a.weights["agree"] + 0.75 * a.weights["disagree"])
    assert found.fields["b"].m == approx(0.85, abs=0.02)


def test_informative_gaps_get_a_warning_or_a_weight():
    data = with_gaps((0.05, 0.4))
    assert [text.split('"')[1] for text in data.estimate().warnings if "informative" in text] == ["a", "b"]
    found = data.estimate(missing="level")
    assert found.fields["a"].weights["missing"] == approx(-3, abs=0.3)
    assert not found.warnings


def test_three_classes_keep_housemates_out_of_the_matches():
    data = households()
    found = data.estimate("three-class")
    assert found.p == approx(0.15, abs=0.01)
    assert column(found, "m") == approx([0.95, 0.85, 0.9, 0.9, 0.9, 0.8], abs=0.02)
    assert found.classes[2].name == "same household"
    assert list(found.classes[2].agreement.values()) == approx([0.05, 0.1, 0.02, 0.85, 0.9, 0.95], abs=0.03)
    assert found.fields["f"].u == approx((0.7 * 0.05 + 0.15 * 0.95) / 0.85, abs=0.01)
    assert found.bic < data.estimate().bic - 1000


def test_four_classes():
    low, high = 0.05, 0.9
    classes = [high] * 8, [low] * 8, [low] * 5 + [high] * 3, [high] * 3 + [low] * 5
    found = draw([0.1, 0.6, 0.15, 0.15], *classes, roles="fgh").estimate(classes=4)
    assert [each.pairs / found.pairs for each in found.classes] == approx([0.1, 0.6, 0.15, 0.15], abs=0.01)
    for each, truth in zip(found.classes, classes, strict=True):
        assert list(each.agreement.values()) == approx(truth, abs=0.03)


def test_interactions_are_found_and_fitted_for_each_class():
    data = dependent()
    models = [None, "independent - (a,b,c,de,f)", "(ab,c,d,e,f) - (a,b,c,d*e,f)", "(ab) - (a,b,c,def)"]
    plain, half, right, more = (data.estimate(interactions=each) for each in models)
    assert plain.dependence[0].fields == ("d", "e")
    assert half.dependence[0].fields == ("a", "b")
    assert [each.parameters for each in (plain, half, right, more)] == [13, 14, 15, 18]
    assert right.bic < min(plain.bic, half.bic, more.bic)
    assert right.deviance < 80  # chi squared on 63 - 15 degrees of freedom
    assert_found(right, [0.85, 0.85, 0.9, 0.9, 0.9, 0.9], [0.05, 0.05, 0.02, 0.2, 0.2, 0.1])


def test_frequency_weights_are_estimated():
    """Value 0 is held by half the records, and the 19 others by 1 in 38 each."""
    rng, shares = np.random.default_rng(5), np.array([0.5] + [0.5 / 19] * 19)
    data = two_classes(pairs=40_000)
    values = rng.choice(VALUES, data.outcomes.shape, p=shares)
    chance = np.where(data.classes == 0, 0.9, shares[values[:, 0]])
    found = Drawn(np.column_stack([rng.random(40_000) < chance, data.outcomes[:, 1:]]), data.classes).estimate(
        values=values, settings={"a": {"frequency": True}}
    )
    weights = list(found.fields["a"].frequency_weights.values())
    assert weights == approx(np.log2([0.9 / 0.5, 0.9 * 38]), abs=0.2)


def test_labels_identify_what_two_fields_cannot():
    data = two_classes(2)
    assert_found(data.estimate(labels=data.labels(2000)), M[:2], U[:2], within=0.025)


def test_standard_errors_match_the_spread_over_samples():
    runs = [two_classes(4, pairs=2000, seed=seed).estimate(tolerance=1e-5) for seed in range(20)]
    values = np.array([[run.p, *column(run, "m"), *column(run, "u")] for run in runs])
    stated = np.mean([[run.p_se, *column(run, "m_se"), *column(run, "u_se")] for run in runs], axis=0)
    ratios = values.std(axis=0, ddof=1) / stated
    assert ratios == approx(1, abs=0.5)  # three standard errors of a spread over 20 samples
    assert ratios.mean() == approx(1, abs=0.12)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (two_classes, {"frequency": True}),
        (two_classes, {"m_range": (0.5, 0.9), "p_range": (0, 0.15), "settings": {"a": {"u": 0.1, "fix": ["u"]}}}),
        *((with_gaps, {"missing": each}) for each in ("ignore", "level", "impute", "expected")),
        (with_gaps, {"interactions": "(ab,bc) - (ab,ac,bc)"}),
        (households, {"classes": 3}),
        (dependent, {"interactions": "(ab) - (de,ef,df)"}),
    ],
)
def test_the_objective_never_falls(monkeypatch, data, options):
    objective, fit = [], em.fit

    def watched(mixture, patterns, *, constrain, **settings):
        def recorded(found, counts):
            found = constrain(found, counts)
            log_p = log_sum(found.log_joint(found.entries(patterns.cells))) - np.log(found.sizes.sum())
            objective.append(patterns.counts @ log_p + table.penalty(found))
            return found

        return fit(mixture, patterns, constrain=recorded, **settings)

    monkeypatch.setattr(em, "fit", watched)
    data().estimate(smoothing=50, max_iterations=60, **options)
    assert len(objective) > 5
    assert objective[-1] > objective[0] + 1
    assert np.diff(objective).min() > -1e-7
