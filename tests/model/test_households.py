import numpy as np
import pytest

from linkwright.model.households import states_of
from linkwright.model.kernels import ALONG, ELSEWHERE, NOBODY, UNUSED


@pytest.mark.parametrize("seed", range(4))
def test_states_are_those_of_a_plain_look_at_every_other_edge(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.integers(300, size=(2, 400)).astype(np.int32)
    # Skewed, so that some homes are crowds; and homes share the high half of their hash three at a time.
    numbers = (rng.random((2, 300)) ** 3 * 150).astype(np.uint64) + np.uint64(3)
    of_a, of_b = numbers // np.uint64(3) << np.uint64(40) | numbers
    homes, log_odds = [of_a[a], of_b[b]], rng.normal(2, 4, 400)

    def plain(e):
        mates = [np.flatnonzero((own == own[e]) & (log_odds > 3)) for own in homes]
        others = [m for m in np.concatenate(mates) if a[m] != a[e] and b[m] != b[e]]
        if max(map(len, mates)) > 12:
            return UNUSED
        if any(m in mates[0] and m in mates[1] for m in others):
            return ALONG
        return ELSEWHERE if others else NOBODY

    asked = np.arange(0, 400, 2)
    expected = list(map(plain, asked))
    assert states_of(a, b, log_odds, homes, asked).tolist() == expected
    assert {UNUSED, NOBODY, ELSEWHERE} <= set(expected)
