import numpy as np
import pytest

from linkwright.model.interpolation import interpolated, number_share, string_share


def test_equation_5():
    shares = np.array([[string_share(np.array(0.95), 0.8), number_share(np.array(-2), 5)]])
    found = interpolated(lambda agree: np.where(agree, [8.0, 5.0], [-4.0, -5.0]).sum(axis=1), shares)
    assert found == pytest.approx([0.75 * 8 + 0.25 * -4 + 0.6 * 5 + 0.4 * -5])


def test_the_scale_factor_keeps_a_weight_in_bounds_under_interactions():
    table = np.array([[0.0, 9.0], [9.0, 10.0]])  # either agreement says nearly all that both do
    shares = np.array([[0.9, 0.9], [0.9, 0.0], [1.0, 1.0]])
    assert interpolated(lambda agree: table[*agree.T.astype(int)], shares) == pytest.approx([9.0, 8.1, 10.0])

    rng = np.random.default_rng(0)
    table, shares = rng.normal(0, 5, (2, 2, 2)), rng.random((500, 3)) * (rng.random((500, 3)) < 0.7)
    found, ends = interpolated(lambda agree: table[*agree.T.astype(int)], shares), table[*(shares > 0).T.astype(int)]
    assert ((found - table[0, 0, 0]) * (found - ends) <= 1e-9).all()
