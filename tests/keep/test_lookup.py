import polars as pl
import pytest
from monthly import STRANGER, data, first, ids_of, row, rows

import linkwright as lw


@pytest.mark.parametrize("task", ["link", "dedupe"])
def test_a_record_of_the_run_gets_the_run_s_own_weights(task):
    run = first(task)
    for id in run.links.filter(pl.col("id_b").str.starts_with("d"))["id_a"][:15]:
        found = run.lookup(row(id), limit=99).filter(pl.col("id") != id)
        assert found.height and found["weight"].is_sorted(descending=True)
        for other, weight in found["id", "weight"].iter_rows():
            explained = run.explain(id, other)
            household = sum(term.bits for term in explained.terms if term.name == "household")
            assert weight == pytest.approx(explained.weight - household, abs=1e-3)


def test_unseen_values_are_compared_at_the_levels_of_the_run():
    known = rows("n2", surname="Quaglieri-Odfellow", health_number="2134509876", city=None)
    run = first("dedupe").update(pl.concat([rows("n1"), known]))
    mistyped = {"surname": "quaglieri oddfelow", "dob": "19 July 1903", "health_number": 1234509867.0, "city": None}
    found = run.lookup(STRANGER | mistyped)
    assert found["id", "cluster"].rows() == [(id, ids_of(run)["n1"]) for id in ("n1", "n2")]
    assert found["weight"][0] == pytest.approx(run.explain("n1", "n2").weight, abs=1e-3)


def test_a_link_is_searched_from_either_side():
    run = first("link")
    admission, death = run.links.row(0)[:2]
    record = data().deaths.row(by_predicate=pl.col("rid") == death, named=True)
    assert admission in run.lookup(record, like="b")["id"]


def test_rivals_share_the_probability():
    dead = rows("t1", "t2").rename({"admission_date": "death_date", "diagnosis": "cause"})
    found = first("link").update({"b": dead}).lookup(STRANGER)
    assert found["probability"].to_list() == pytest.approx([0.5, 0.5], abs=0.01)


def test_nobody_an_empty_record_and_a_wrong_column():
    run = first("link")
    assert run.lookup(STRANGER).height == run.lookup({}).height == 0
    with pytest.raises(lw.InputError, match='Did you mean "surname"'):
        run.lookup({"surnam": "Okafor"})
