import numpy as np
import polars as pl
import pytest

from linkwright.errors import SpecError
from linkwright.synth.census import another, census, wrong_birthplace, wrong_name, wrong_year


def with_truth(made):
    return (table.join(made.truth, on="rid") for table in (made.a, made.b))


@pytest.fixture(scope="module")
def district_pairs():
    a, b = with_truth(census())
    return a.join(b, on="CD").select(pl.col(name) == pl.col(f"{name}_right") for name in a.drop("rid", "CD").columns)


def test_every_surveyed_person_is_in_the_same_district_of_the_census(district_pairs):
    assert district_pairs["entity"].sum() == 3000
    assert district_pairs.height == pytest.approx(72_996, rel=0.03)


@pytest.mark.parametrize(
    ("field", "m", "u"),
    [
        ("FNAME", 0.926, 0.004),
        ("SURNAME", 0.925, 0.076),
        ("STREET", 0.975, 0.232),
        ("IFN", 0.925, 0.069),
        ("ISN", 0.926, 0.133),
        ("BDAY", 0.871, 0.034),
        ("BMONTH", 0.878, 0.083),
        ("BYEAR", 0.941, 0.014),
        ("COB", 0.985, 0.619),
        ("SEX", 0.998, 0.487),
        ("MST", 0.974, 0.313),
    ],
)
def test_m_and_u_are_those_of_tables_5_7_and_5_9(district_pairs, field, m, u):
    assert district_pairs.filter("entity")[field].mean() == pytest.approx(m, abs=0.02)
    assert district_pairs.filter(~pl.col("entity"))[field].mean() == pytest.approx(u, rel=0.08, abs=0.002)


def test_the_survey_takes_households_and_not_people():
    a, b = with_truth(census(600, 4800, noise=0))
    families = b.group_by("CD", "STREET", "SURNAME").agg(pl.col("entity").is_in(a["entity"].implode()).mean())
    assert a.height == 600
    assert families["entity"].is_between(0, 1, closed="none").sum() <= 2  # Namesakes in one street.


def test_children_have_no_marital_status_and_no_error_in_it():
    a, b = with_truth(census(2000, 2000, noise=10))
    pairs = a.join(b, on="entity")
    assert ((pairs["MST"] == "0") == (pairs["MST_right"] == "0")).all()
    assert (pairs["MST"] == "0").mean() == pytest.approx(0.2, abs=0.04)


def test_a_wrong_name_has_another_initial_and_two_letters_swapped():
    rng = np.random.default_rng(0)
    written = wrong_name(rng, pl.Series(["MARY"] * 500))
    assert set(written.str.slice(1)) == {"RAY", "AYR"}
    assert set(written.str.head(1)) == set("ABCDEFGHIJKLNOPQRSTUVWXYZ")
    assert wrong_name(rng, pl.Series(["NG", "O"])).str.slice(1).to_list() == ["G", ""]


def test_a_wrong_month_is_any_of_the_other_eleven():
    assert set(another(12, np.random.default_rng(0), pl.Series([12] * 500))) == set(range(1, 12))


def test_a_wrong_year_is_transposed_half_the_time_and_is_never_right():
    rng = np.random.default_rng(0)
    years = wrong_year(rng, pl.Series([1959] * 4000))
    assert (years == 1995).mean() == pytest.approx(0.5, abs=0.03)
    assert years.filter(years != 1995).std() == pytest.approx(47 * 0.15, rel=0.06)
    assert 1959 not in years
    assert set(wrong_year(rng, pl.Series([2005] * 100))) == {2004, 2006}


def test_a_wrong_birthplace_follows_the_observed_frequencies():
    rng, everyone = np.random.default_rng(0), pl.Series([11] * 6 + [21] * 3 + [12])
    assert (wrong_birthplace(everyone, rng, pl.Series([11] * 4000)) == 21).mean() == pytest.approx(0.75, abs=0.03)
    assert (wrong_birthplace(everyone, rng, pl.Series([21] * 4000)) == 11).mean() == pytest.approx(0.95, abs=0.02)


def test_the_survey_may_be_as_large_as_the_census_but_no_larger():
    assert census(1, 1, noise=10).truth["entity"].to_list() == ["e1", "e1"]
    with pytest.raises(SpecError, match="A is drawn from B"):
        census(11, 10)
