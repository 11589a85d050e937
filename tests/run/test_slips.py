"""What a new user may well pass, or read."""

import polars as pl
import pytest

import linkwright as lw

PEOPLE = pl.DataFrame({"surname": ["Li", "Wu"], "dob": ["1970-03-28", "1981-11-02"]})


def test_a_plan_serves_as_a_spec():
    plan = lw.plan(PEOPLE, PEOPLE, ignore="dob")
    assert [field.name for field in lw.plan(PEOPLE, PEOPLE, spec=plan).spec.fields] == ["surname"]
    with pytest.raises(lw.SpecError, match="spec is of type dict"):
        lw.plan(PEOPLE, spec={"blocking": []})


def test_ignoring_a_field_sets_aside_the_rules_that_use_it():
    text = 'blocking = [["surname"], ["dob:year"]]\n'
    assert lw.plan(PEOPLE, PEOPLE, spec=text).spec.blocking == (("surname",), ("dob:year",))
    plan = lw.plan(PEOPLE, PEOPLE, spec=text, ignore="dob")
    assert plan.spec.blocking is None
    assert "set aside" in plan.notes[-1]


def test_arguments_of_the_wrong_type_get_a_message(linked):
    for options, text in (({"model": linked}, "model is of type Run"), ({"id": 0}, "id is 0")):
        with pytest.raises(lw.LinkwrightError, match=text):
            lw.link(PEOPLE, PEOPLE, **options)
    with pytest.raises(lw.RunError, match="Save the run"):
        lw.Review(linked)


def test_true_pairs_can_name_the_files_of_shared_ids():
    truth = pl.DataFrame({"id_a": ["1", "2"], "id_b": ["2", "1"], "source_a": "a", "source_b": "b"})
    assert lw.dedupe(PEOPLE, PEOPLE.reverse()).evaluate(truth)["true_pairs"] == 2


def test_a_weight_lies_between_those_of_common_and_rare_values(linked):
    assert linked.weights.select(pl.col("weight").is_between("common", "rare").all()).item()
    assert linked.weights.filter(field="surname", level="exact").select(pl.col("rare") - pl.col("common")).item() > 3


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
