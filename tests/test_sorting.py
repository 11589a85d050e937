import numpy as np
import pytest

from linkwright.sorting import argsort, equal_hashes, order_by


@pytest.mark.parametrize("rows", [0, 1, 900, 300_000])
@pytest.mark.parametrize("bits", [0, 5, 12, 13, 25, 32])
def test_the_order_is_numpys_stable_one(rows, bits):
    rng = np.random.default_rng(rows + bits)
    first, second = rng.integers(2**bits, size=rows), rng.integers(3, size=rows)
    assert np.array_equal(order_by(first, second), np.lexsort((second, first)))


def test_words_that_differ_only_in_their_low_half_are_told_apart():
    words = np.array([5 << 32 | 2, 2**63 + 1, 5 << 32 | 1, 2**63 + 1, 5 << 32 | 2, 7, 5 << 32 | 2], np.uint64)
    assert argsort(words).tolist() == [5, 2, 0, 4, 6, 1, 3]
    assert [each.tolist() for each in equal_hashes(words)] == [[4, 6, 3], [0, 0, 1]]
