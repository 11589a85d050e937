import pytest

import linkwright as lw
from linkwright.block import scan
from linkwright.errors import RunError, SpecError


def test_a_run_stops_before_it_would_pass_the_budget(noisy):
    with pytest.raises(RunError, match=r"Reading table A needs about .* the budget is 0.01 GB"):
        lw.link(noisy.a, noisy.b, memory="10MB")


def test_the_kept_pairs_count_against_the_budget(noisy, monkeypatch):
    monkeypatch.setattr(scan, "_BYTES_TO_DECIDE", 10**12)
    with pytest.raises(RunError, match="pairs kept needs .* narrower blocking rules"):
        lw.link(noisy.a, noisy.b)


def test_a_budget_that_is_enough_changes_nothing(noisy, linked):
    assert lw.link(noisy.a, noisy.b, id="rid", memory="1 TiB").links.equals(linked.links)


@pytest.mark.parametrize("size", ["8", 8, "lots", "0GB"])
def test_a_budget_needs_a_unit(noisy, size):
    with pytest.raises(SpecError, match="such as 500MB"):
        lw.dedupe(noisy.a, memory=size)
