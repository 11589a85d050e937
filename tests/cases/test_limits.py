"""Past a stated limit, the refusal names the value or rule and comes before any pair is compared."""

import numpy as np
import polars as pl
import pytest
from invented import World

import linkwright as lw
from linkwright.compare.comparer import Comparer

WORLD = World("clinic", 8)


@pytest.fixture
def nothing_compared(monkeypatch):
    monkeypatch.setattr(Comparer, "compare", lambda *_: pytest.fail("pairs were compared"))


def test_cell_length():
    a, b = WORLD.rows()
    a[0]["notes"], a[2]["notes"], a[3]["surname"] = "", "word " * 7000, "x" * 32_767
    with pytest.raises(lw.InputError, match='"notes" has 35,000 characters on row 3.*32,767.*--never-read'):
        WORLD.link(a, b)
    assert ("A0", "B0") in WORLD.link(a, b, never_read="notes").links.select("id_a", "id_b").rows()


def test_number_of_fields(nothing_compared):
    table = pl.DataFrame({f"item {n}": ["a", "b", f"c{n}"] for n in range(45)})
    spec = "".join(f'[[fields]]\nname = "{name}"\nkind = "text"\n' for name in table.columns)
    with pytest.raises(lw.SpecError, match="45 fields, and the limit is 40"):
        lw.link(table, table, spec=spec)
    plan = lw.plan(table, table)
    assert len(plan.spec.fields) == 40 and "limit of 40" in plan.left_out[0].reason


def test_number_of_columns():
    table = pl.DataFrame({f"item {n}": ["a"] for n in range(2001)})
    with pytest.raises(lw.InputError, match="2,001 columns, and the limit is 2,000"):
        lw.dedupe(table)


def test_number_of_rules(nothing_compared):
    rules = [[f"Forename:prefix:{n}"] for n in range(1, 102)]
    with pytest.raises(lw.SpecError, match="101 blocking rules, and the limit is 100"):
        WORLD.link(*WORLD.rows(), spec=f"blocking = {rules}\n")


@pytest.mark.parametrize(("task", "pairs"), [(lw.link, "3,200,000,000"), (lw.dedupe, "6,399,920,000")])
def test_pairs_of_a_rule(nothing_compared, task, pairs):
    rows = np.arange(80_000)
    a, b = (pl.DataFrame({"sex": 1 + rows % 2, "ssn": 10**8 + 7919 * (rows + n)}) for n in (0, 40_000))
    with pytest.raises(lw.SpecError, match=f"rule sex makes {pairs} pairs, and the limit is 2,000,000,000"):
        task(a, b, spec='blocking = [["ssn"], ["sex"]]\n')
