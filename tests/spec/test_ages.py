import polars as pl
import pytest

import linkwright as lw


def aged(frame, day):
    born = pl.col("dob").cast(pl.String).str.to_date(strict=False)
    return frame.with_columns(age=(pl.date(*day) - born).dt.total_days() * 4 // 1461).drop("dob")


@pytest.mark.parametrize(("year", "added"), [(2030, [None, None]), (2040, [10, 0]), (2023, [0, 7])])
def test_ages_recorded_years_apart_are_brought_to_one_date(noisy, year, added):
    a, b = aged(noisy.a, (2030, 4, 1)), aged(noisy.b, (year, 6, 1))
    run = lw.link(a, b, id="rid")
    assert [each.add for each in next(field for field in run.spec.fields if field.name == "age").read] == added
    assert run.weights.filter(field="age", level="exact")["m"].item() > 0.7
    assert lw.link(a, b, spec=run.spec).links.equals(run.links)
