import polars as pl
import pytest

from linkwright.errors import SpecError
from linkwright.synth.admissions import admissions


@pytest.fixture(scope="module")
def made():
    return admissions(2000, 600)


def test_replaying_the_batches_and_the_opt_out_gives_the_final_file(made):
    standing = pl.concat(made.batches).unique("rid", keep="last").join(made.opt_out, on="rid", how="anti")
    assert standing.sort("rid").equals(made.final.sort("rid"))


def test_a_correction_comes_in_a_later_month_and_changes_the_row(made):
    sent = pl.concat(made.batches)
    assert sent["rid"].is_duplicated().sum() > 40
    assert not sent.is_duplicated().any()
    for month, batch in enumerate(made.batches, 1):
        assert batch["rid"].is_unique().all()
        assert batch["admission_date"].dt.month().max() == month


def test_the_opt_out_lists_every_row_of_one_living_patient(made):
    (entity,) = made.opt_out.join(made.truth, on="rid")["entity"].unique()
    assert set(made.truth.filter(entity=entity)["rid"]) == set(made.opt_out["rid"])
    assert all(batch.join(made.opt_out, on="rid").height for batch in made.batches)


def test_half_of_the_dead_were_patients_and_none_came_back(made):
    stays, deaths = (table.join(made.truth, on="rid") for table in (made.final, made.deaths))
    pairs = stays.join(deaths, on="entity")
    assert (stays["entity"].n_unique(), pairs["entity"].n_unique()) == (1999, 300)
    assert (pairs["admission_date"] <= pairs["death_date"]).all()
    assert stays["entity"].unique_counts().max() > 30


def test_health_numbers_are_partly_filled_valid_and_personal():
    made = admissions(500, 200, noise=0)
    rows = pl.concat(table.select("rid", "health_number") for table in (made.final, made.deaths))
    given = rows.drop_nulls().join(made.truth, on="rid").select("health_number", "entity").unique()
    assert 0.2 < rows["health_number"].is_null().mean() < 0.5
    assert given["health_number"].is_unique().all() and given["entity"].is_unique().all()
    for number in given["health_number"]:
        assert sum(int(digit) * weight for digit, weight in zip(number, range(10, 0, -1), strict=True)) % 11 == 0


def test_the_overlap_must_fit_the_patients():
    assert admissions(2, 2, overlap=1).deaths.height == 2
    with pytest.raises(SpecError, match="only 10 patients"):
        admissions(10, 100)
