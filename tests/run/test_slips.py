"""What a new user may well pass."""

import polars as pl
import pytest

import linkwright as lw

PEOPLE = pl.DataFrame({"surname": ["Li", "Wu"], "dob": ["1970-03-28", "1981-11-02"]})


def test_a_plan_serves_as_a_spec():
    plan = lw.plan(PEOPLE, PEOPLE, ignore="dob")
    assert [field.name for field in lw.plan(PEOPLE, PEOPLE, spec=plan).spec.fields] == ["surname"]
    with pytest.raises(lw.SpecError, match="spec is of type dict"):
        lw.plan(PEOPLE, spec={"blocking": []})


def test_an_export_destroys_neither_an_input_nor_the_links(tmp_path):
    PEOPLE.write_csv(given := tmp_path / "a.csv")
    run = lw.link(given, PEOPLE)
    folder = run.save(tmp_path / "run")
    for path in (given, folder / "links.csv"):
        before = path.read_bytes()
        for write in (run.export, lw.load(folder).export, lw.Review(folder, "me").export):
            with pytest.raises(lw.RunError, match="would be lost"):
                write(path)
        assert path.read_bytes() == before


def test_an_empty_file_is_named_as_the_cause_of_no_links():
    assert "no records" in lw.link(PEOPLE.head(0), PEOPLE).summary["warnings"][-1]
