import numpy as np
import pytest
from drawn import column, draw
from pytest import approx

from linkwright.errors import ModelError, SpecError
from linkwright.model.classic import notation

M, U = [0.95, 0.85, 0.9, 0.75], [0.05, 0.1, 0.02, 0.2]


def data(fields=4, m=M):
    return draw([0.2, 0.8], m[:fields], U[:fields], pairs=4000)


def test_bounds_bind_only_where_they_are_passed():
    found = data().estimate(m_range=(0.8, 0.92), settings={"c": {"u_range": (0.04, 1)}})
    assert (found.fields["a"].m, found.fields["d"].m, found.fields["c"].u) == approx((0.92, 0.8, 0.04))
    assert found.fields["b"].m == approx(0.85, abs=0.03)
    assert data().estimate(p_range=(0.01, 0.1)).p == approx(0.1)


def test_fixed_parameters_stay_and_have_no_standard_error():
    found = data().estimate(p=0.25, fix="p", settings={"b": {"m": 0.7, "fix": ["m"]}})
    assert (found.p, found.fields["b"].m) == approx((0.25, 0.7))
    assert (found.p_se, found.fields["b"].m_se, found.parameters) == (None, None, 7)


def test_m_at_least_u_pools_a_field_that_runs_backward():
    drawn = data(m=[0.95, 0.85, 0.9, 0.05])
    free, held = drawn.estimate(), drawn.estimate(m_above_u=True).fields["d"]
    assert free.fields["d"].m < 0.1
    assert any('near u, or below it, for "d"' in text for text in free.warnings)
    assert (held.m, held.u) == approx((drawn.outcomes[:, 3].mean(),) * 2, abs=1e-4)


def test_ordered_levels_pool_a_near_miss_that_outweighs_agreement():
    drawn = data()
    near = np.random.default_rng(1).random(4000) < np.where(drawn.classes == 0, 0.8, 0.01)
    drawn.outcomes[near & (drawn.outcomes[:, 3] == 0), 3] = 2
    free, ordered = (list(drawn.estimate(ordered=each).fields["d"].weights.values()) for each in (False, True))
    assert free[1] > free[0] + 1
    assert ordered[1] == approx(ordered[0], abs=1e-6)
    assert free[0] < ordered[0] < free[1]


def test_bounds_hold_under_interactions():
    assert max(column(data().estimate(interactions="(ab) - independent", m_range=(0, 0.88)), "m")) == approx(0.88)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"m_range": (0.9, 0.8)}, 'for field "a": m must be at least 0.9 and at most 0.8'),
        ({"m_range": (0, 0.3), "u_range": (0.4, 1), "m_above_u": True}, "m must be at least u"),
        ({"m_range": (0.95, 1), "fix": "m"}, "m must be at least 0.95 and at most 0.9"),
        ({"p": 0.3, "fix": "p", "p_range": (0, 0.2)}, "p must be at least 0.3 and at most 0.2"),
        ({"ordered": True, "settings": {"b": {"m": 0.1, "u": 0.5, "fix": ["m", "u"]}}}, 'for field "b"'),
    ],
)
def test_contradictions_are_named(options, message):
    with pytest.raises(SpecError, match=f"constraints contradict each other.*{message}"):
        data().estimate(**options)


@pytest.mark.parametrize(
    ("fields", "options", "message"),
    [
        (1, {}, "3 free parameters.*only 1"),
        (2, {}, "5 free parameters.*only 3"),
        (2, {"method": "moments"}, "needs three"),
        (3, {"interactions": "independent - (ab)"}, "8 free parameters.*only 7"),
        (4, {"classes": 3}, "14 free parameters.*only 13"),  # fewer than the 15 cells, and still not identified
        (4, {"interactions": "(abcd) - independent"}, "20 free parameters.*only 15"),
    ],
)
def test_a_model_that_the_fields_cannot_identify_says_so(fields, options, message):
    with pytest.raises(ModelError, match=f"cannot identify this model.*{message}"):
        data(fields).estimate(**options)


def test_known_u_identifies_two_fields():
    found = data(2).estimate(fix="u", settings={"a": {"u": 0.05}, "b": {"u": 0.1}})
    assert column(found, "m") == approx(M[:2], abs=0.04)


def test_a_field_that_never_varies_does_not_help_to_identify():
    drawn = data(3)
    drawn.outcomes[:, 2] = 1
    assert "only 2 of them vary" in drawn.estimate().warnings[0]


def test_the_papers_notation():
    names = ["root", "middle", "family", "number", "street", "postcode"]
    singles = tuple((f,) for f in range(6))
    assert notation.parse("independent - (a, b, c, def)", names, 2) == [singles, (*singles[:3], (3, 4, 5))]
    assert notation.parse("(ab,c,d,e,f) - independent", names, 3) == [((0, 1), *singles[2:]), singles, singles]
    assert notation.parse("independent - (street*postcode, e)", names, 2)[1] == (*singles[:4], (4, 5))
    assert notation.groups(((0, 1), (2,), (3, 4), (1, 4))) == [(0, 1, 3, 4), (2,)]
    with pytest.raises(SpecError, match="a is root, b is middle"):
        notation.parse("(az) - independent", names, 2)
    with pytest.raises(SpecError, match="one model for the matches"):
        notation.parse("(ab", names, 2)
