import numpy as np
import pytest

from linkwright.quality.audit import BANDS, SIDES, Design, Interval, band, total


def population(seed=0):
    """20,000 links and 10,000 other pairs, most of them sure, and each one's chance of being wrong."""
    rng = np.random.default_rng(seed)
    return np.arange(30_000) < 20_000, np.minimum(1 / (1 + np.exp(rng.normal(10, 4, 30_000))), 0.5)


def planned(linked, doubt):
    return Design.of(np.where(linked, 1 - doubt, doubt), linked)


def interval(size, seen, wrong, unsure=None):
    return total(*(None if each is None else np.array(each) for each in (size, seen, wrong, unsure)))


def test_the_estimate_weighs_each_stratum_by_its_size():
    assert interval([1000, 50], [100, 10], [1, 4]).estimate == 10 + 20


def test_a_census_is_exact():
    assert interval([30, 5], [30, 5], [2, 3]) == (5, 5, 5)


def test_no_error_in_a_sample_gives_the_poisson_limit():
    estimate, low, high = interval([100_000], [100], [0])
    assert (estimate, low) == (0, 0)
    assert high == pytest.approx(-np.log(0.025) * 999, rel=0.002)


def test_limits_are_whole_numbers():
    """A lower limit of 8.0004 would miss a true count of 8."""
    assert interval([7, 12], [7, 11], [7, 1]).low == 8


def test_a_stratum_that_nobody_has_seen_could_hold_anything():
    assert interval([30, 500], [30, 0], [2, 0]) == (None, 2, 502)


def test_unsure_pairs_widen_the_interval_and_leave_the_estimate():
    assert interval([10], [8], [2], [2]) == (2.5, 2, 4)


def test_margins_add_in_quadrature():
    assert Interval(20, 17, 32).shifted(-5) == (15, 12, 27)
    assert Interval(20, 17, 23).shifted(-5, 4) == (15, 10, 20)


def test_strata():
    design = Design.of(np.array([0.9999, 0.95, 0.6, 0.6, 0.0005]), np.array([True, True, True, False, False]))
    assert [band(h) for h in design.stratum] == ["over 0.999", "0.9 to 0.99", "up to 0.7", "0.3 or more", "under 0.001"]
    assert design.expected.sum() == pytest.approx(0.0001 + 0.05 + 0.4 + 0.6 + 0.0005)


def test_a_larger_sample_begins_with_the_smaller_and_reaches_every_stratum_at_once():
    design, keys = planned(*population()), np.random.default_rng(1).random(30_000)
    small, large = design.draw(keys, 100), design.draw(keys, 1000)
    assert (large[:100] == small).all() and len(set(large)) == 1000
    assert set(design.stratum[small[: 2 * BANDS]]) == set(range(2 * BANDS))
    assert sorted(design.draw(keys, 10**6)) == list(range(30_000))


def test_the_size_for_a_margin_just_meets_it():
    design = planned(*population())
    size = design.size_for(60)
    assert max(design.margins(size)) <= 60 < max(design.margins(int(0.9 * size)))


@pytest.mark.parametrize("case", ["right", "claims half", "claims double", "blind to half"])
def test_intervals_cover_the_truth_whatever_the_model_claims(case):
    (linked, doubt), rng = population(), np.random.default_rng(2)
    wrong = rng.random(len(doubt)) < doubt + (doubt.mean() if case == "blind to half" else 0)
    design = planned(linked, doubt * {"claims half": 0.5, "claims double": 2}.get(case, 1))
    true, found = np.array([wrong[linked].sum(), wrong[~linked].sum()]), []
    for _ in range(200):
        drawn = design.draw(rng.random(len(doubt)), 400)
        seen, errors = (np.bincount(design.stratum[drawn], each, 2 * BANDS) for each in (None, wrong[drawn]))
        found.append([total(design.size[side], seen[side], errors[side]) for side in SIDES])
    estimate, low, high = np.moveaxis(np.array(found), 2, 0)
    assert (((low <= true) & (true <= high)).mean(axis=0) >= 0.9).all()
    assert estimate.mean(axis=0) == pytest.approx(true, rel=0.1)
    assert (np.median(low, axis=0) > true / 5).all()
