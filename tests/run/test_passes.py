import json
from math import log2
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner
from rapidfuzz.distance import JaroWinkler

import linkwright as lw
from linkwright.cli.main import cli
from linkwright.errors import SpecError
from linkwright.synth.register import register

EXAMPLE = Path(__file__).parents[2] / "examples/elections-canada.toml"
TWO = """
[[passes]]
name = "home"
blocking = ["postcode"]
compare = ["first_name", "middle_initial", "sex", "dob"]
release = "level.dob <> 'exact'"

[[passes]]
name = "moved"
blocking = ["surname:phonetic"]
compare = ["first_name", "middle_initial", "sex", "dob:year", "dob:month_day"]
"""


@pytest.fixture(scope="module")
def files():
    return register(800, 1200, noise=2, seed=4)


@pytest.fixture(scope="module")
def run(files):
    return lw.link(files.a, files.b, id="rid", duplicates="no", spec=TWO)


def ids(frame):
    return set(frame.select("id_a", "id_b").rows())


def test_linked_records_leave_and_released_ones_return(run, files):
    home, moved = run.summary["passes"]
    assert (moved["records_a"], moved["records_b"]) == (800 - home["links"], 1200 - home["links"])
    assert run.links["pass"].value_counts().sort("pass").rows() == [("home", home["links"]), ("moved", moved["links"])]
    assert run.links["id_a"].is_unique().all() and run.links["id_b"].is_unique().all()
    both = run.export()
    first, second = (both.filter(pl.col("pass") == name) for name in ("home", "moved"))
    assert ((first["postcode_a"] == first["postcode_b"]) & (first["dob_a"] == first["dob_b"])).all()
    assert (second["postcode_a"] == second["postcode_b"]).sum() > 0 and home["released"] > 0
    errors = run.evaluate(files.truth)
    assert errors["precision"] > 0.98 and errors["recall"] > 0.85 and errors["lost_to_blocking"] > 0


def test_a_saved_run_explains_its_passes_and_takes_new_thresholds(run, tmp_path):
    loaded, link = lw.load(run.save(tmp_path / "run")), run.links.row(0, named=True)
    found = loaded.explain(link["id_a"], link["id_b"])
    assert f'Pass "{link["pass"]}"' in found.compared and f"{link['pass_weight']:.2f}" in found.compared
    assert found.weight == pytest.approx(link["weight"], abs=1e-3)
    assert ids(loaded.decide(upper=20).links) == ids(run.links.filter(pl.col("weight") > 20))
    assert loaded.decide(upper=20).decide(reset=True).links.equals(run.links)


def test_the_order_of_rows_changes_nothing_and_no_pass_remakes_a_veto(run, files):
    (a, b), rule = run.links.row(0)[:2], "[[rules]]\nname = \"no\"\nwhen = \"a.rid = '{}' AND b.rid = '{}'\"\n"
    again = lw.link(files.a.reverse(), files.b.reverse(), id="rid", duplicates="no", spec=rule.format(a, b) + TWO)
    assert ids(again.violations) == {(a, b)}
    assert ids(run.links) - ids(again.links) == {(a, b)}


def test_m_can_come_from_the_links_of_earlier_passes(files):
    run = lw.link(files.a, files.b, id="rid", duplicates="no", spec=TWO + "m_from_links = true\n")
    first = run.export().filter(pl.col("pass") == "home")
    m = {(each["field"], each["level"]): each["m"] for each in run.summary["passes"][1]["weights"]}
    assert m["sex", "agree"] == pytest.approx((first["sex_a"] == first["sex_b"]).mean(), abs=1e-3)


def test_the_shipped_example_runs_its_six_passes(files):
    run = lw.link(files.a, files.b, spec=EXAMPLE)
    assert len(run.summary["passes"]) == 6
    assert run.evaluate(files.truth)["precision"] > 0.98
    # Some outcomes are absent from the fifth of these few blocks that is fitted on.
    assert max(level["weight"] for each in run.summary["passes"] for level in each["weights"]) < 15


def test_tables_1_and_2_from_truth_and_from_labels(run, files, tmp_path):
    files.write(tmp_path)
    folder, errors = str(run.save(tmp_path / "run")), run.evaluate(files.truth)

    def printed(*command):
        return json.loads(CliRunner().invoke(cli, [*command, "--truth", str(tmp_path / "truth.csv"), "--json"]).output)

    home, moved, whole = printed("table1", folder)
    assert (whole["false_links"], whole["false_non_links"]) == (errors["false_links"], errors["missed_links"])
    assert home["links"] + moved["links"] == whole["links"] == errors["links"]
    top, everything = printed("table2", folder, "--top=100", "--top=5000")
    assert top["true_share"] == 1 and everything["pairs"] <= 800 and everything["true_share"] < 1

    labels = run.links.filter(pl.col("pass") == "home").head(3).select("id_a", "id_b")
    labels = labels.with_columns(match=pl.Series([1, 1, 0]), stands_for=pl.Series([4, 5, 1]))
    assert run.table_1(labels=labels)["false_links"].to_list()[:2] == [round(home["links"] / 10), None]
    assert lw.table_2({"run": run}, labels=labels, top=[800]).row(0)[-2:] == (0.9, 3)


def test_interpolated_and_conventional_frequency_weights_by_hand(tmp_path):
    (tmp_path / "names.csv").write_text("name,people\nAnn,10\nBo,90\n")
    a = pl.DataFrame({"first": ["Ann", "Bo"], "last": ["MacLean", "Brown"], "born": [1950, 1980]})
    b = a.with_columns(last=pl.Series(["Maclaine", "Brown"]), born=pl.Series([1951, 1980]))
    table = f"{{ path = '{tmp_path}/names.csv', column = 'name', count = 'people' }}"
    spec = f"""
    fields = [
        {{ name = "first", kind = "given_name" }}, {{ name = "last", kind = "surname" }},
        {{ name = "born", kind = "year" }},
    ]
    [[passes]]
    blocking = []
    decision = {{ upper = -20 }}
    model = {{ method = "conventional", fields = [{{ name = "last", u = 0.1 }}, {{ name = "born", u = 0.1 }}] }}
    compare = [
        {{ field = "first", levels = [], frequencies = {table} }},
        {{ field = "last", interpolate = "jaro_winkler:0.8", frequencies = true }},
        {{ field = "born", interpolate = "within:4" }},
    ]
    """
    near, agree = (JaroWinkler.similarity("MACLEAN", "MACLAINE") - 0.8) / 0.2, log2(9)
    ann = log2(0.9 / 0.1) + near * log2(0.9 / 0.25) - (1 - near) * agree + (0.75 - 0.25) * agree
    bo = log2(0.9 / 0.9) + log2(0.9 / 0.5) + agree
    assert lw.link(a, b, spec=spec).links["pass_weight"].to_list() == pytest.approx([ann, bo], abs=1e-3)


def test_smith_smolinski_and_smolko():
    """Section 2.3. A first name weighs 14 or, with a typo, 4; a surname weighs 16, or -3 if it disagrees."""

    def people(numbers, *more):
        spelt = ["".join(chr(65 + int(digit)) * 2 for digit in f"{number:04}") for number in numbers]
        rows = [(name, name[::-1] + "Z") for name in spelt] + list(more)
        return pl.DataFrame(rows, ["first", "last"], orient="row").with_columns(
            rid=pl.col("first") + " " + pl.col("last")
        )

    a = people(range(998), ("John", "Smith"), ("Jon", "Smolko"))
    b = people(range(399, 1397), ("Jon", "Smith"), ("John", "Smolinski"))
    spec = f"""
    fields = [
        {{ name = "first", kind = "given_name", levels = ["levenshtein:1"] }},
        {{ name = "last", kind = "surname", levels = [] }},
    ]
    [model]
    method = "conventional"
    matches = 600
    fields = [
        {{ name = "first", m = [0.8, 0.1, 0.1], u = [{0.8 / 2**14}, {0.1 / 16}, {1 - 0.8 / 2**14 - 0.1 / 16}] }},
        {{ name = "last", m = 0.875, u = {0.875 / 2**16} }},
    ]
    """
    run = lw.link(a, b, id="rid", duplicates="no", spec=spec)

    def smiths(frame):
        return {(x, y): round(weight) for x, y, weight, _ in frame.filter(pl.col("id_a").str.contains("Sm")).rows()}

    right, wrong = (
        {("John Smith", "Jon Smith"): 20},
        {("John Smith", "John Smolinski"): 11, ("Jon Smolko", "Jon Smith"): 11},
    )
    assert smiths(run.decide(assignment="sum").links) == wrong
    for found in (run, run.decide(assignment="greedy"), run.decide(assignment="winkler")):
        assert smiths(found.links) == right
        assert found.links.height == 600


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('blocking = ["dob"]\ncompare = [{ field = "surname", interpolate = "jaro:2" }]', "cannot interpolate"),
        ('blocking = ["dob"]\nm_from_links = true', "no earlier links"),
        ('blocking = ["dob"]\ncompare = ["surnam"]', 'Pass "1".*Did you mean "surname"'),
    ],
)
def test_a_faulty_pass_is_named(files, text, message):
    with pytest.raises(SpecError, match=message):
        lw.link(files.a.head(20), files.b.head(20), id="rid", spec=f"[[passes]]\n{text}\n")
