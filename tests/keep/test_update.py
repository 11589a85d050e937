import json
import os
import signal
import subprocess
import sys

import polars as pl
import pytest
from click.testing import CliRunner
from monthly import CONTENT, STRANGER, data, first, groups_of, ids_of, row, rows

import linkwright as lw
from linkwright.cli.main import cli

TASKS = pytest.mark.parametrize("task", ["link", "dedupe"])


def a_link(run):
    return run.links.filter(pl.col("id_a").str.starts_with("h"), pl.col("id_b").str.starts_with("d")).row(0)[:2]


@TASKS
def test_only_the_new_row_is_compared(task):
    run = first(task)
    admission, death = a_link(run)
    new = run.update(rows("n1", like=row(admission)))
    assert 0 < new.summary["update"]["pairs_compared"] < run.summary["pairs_compared"] / 100
    assert ids_of(new)["n1"] == ids_of(new)[death] == ids_of(run)[death]
    assert new.explain("n1", death).weight == pytest.approx(run.explain(admission, death).weight, abs=2)
    assert set(new.link_changes["change", "cause"].iter_rows()) == {("appeared", "added")}


@TASKS
def test_a_correction_reopens_the_link_and_the_person_keeps_the_id(task):
    run = first(task)
    admission, death = a_link(run)
    new = run.update(rows(admission))
    assert ids_of(new)[death] == ids_of(run)[death]
    assert ids_of(new)[admission] == max(ids_of(run).values()) + 1
    assert new.id_changes.rows() == [(2, "split", ids_of(run)[death], ids_of(new)[admission], 1)]
    assert ("went", "corrected", admission, death) in new.history(record=admission)[:, 1:5].rows()


@TASKS
def test_rows_sent_again_change_nothing(task):
    run = first(task)
    new = run.update(data().batches[0])
    assert new.summary["update"]["unchanged"] == data().batches[0].height
    assert new.summary["update"]["pairs_compared"] == new.link_changes.height == 0
    assert groups_of(new) == groups_of(run)


def test_a_bridge_merges_two_clusters_and_its_withdrawal_splits_them():
    blank = dict.fromkeys(STRANGER)
    named = blank | {name: STRANGER[name] for name in ("first_name", "surname", "dob", "sex")}
    numbered = blank | {
        name: STRANGER[name] for name in ("health_number", "street", "street_number", "postcode", "city")
    }
    apart = first("dedupe").update(pl.concat([rows("n1", "n2", like=named), rows("n3", like=numbered)]))
    larger, smaller = ids_of(apart)["n1"], ids_of(apart)["n3"]
    assert larger != smaller
    joined = apart.update(rows("n4"))
    assert {ids_of(joined)[f"n{n}"] for n in (1, 2, 3, 4)} == {larger}
    split = joined.update(withdraw=["n4"])
    assert ids_of(split)["n1"] == larger and ids_of(split)["n3"] > smaller
    assert split.history(person=smaller).rows() == [
        (3, "merged", smaller, larger, 1),
        (4, "split", larger, ids_of(split)["n3"], 1),
    ]


def test_the_order_of_a_batch_does_not_matter():
    run, batch = first("dedupe"), data().batches[1]
    assert groups_of(run.update(batch)) == groups_of(run.update(batch.reverse()))


def test_either_file_of_a_link_can_grow():
    run = first("link").update(
        {"a": rows("n1"), "b": rows("d-new").rename({"admission_date": "death_date", "diagnosis": "cause"})}
    )
    assert run.link_changes["id_a", "id_b"].rows() == [("n1", "d-new")]


@TASKS
def test_a_refit_and_a_new_decision_keep_the_ids(task):
    run = first(task).update(data().batches[1])
    before = groups_of(run)
    for later in (run.update(refit=True), run.decide(upper=25)):
        after = groups_of(later)
        assert len(before.keys() & after.keys()) > 0.8 * len(before)
        assert all(after[group] == before[group] for group in before.keys() & after.keys())


@TASKS
def test_the_rules_and_review_decisions_outlast_an_update(task, tmp_path):
    spec = '[[rules]]\nname = "no"\nwhen = "a.health_number = \'1234509876\'"\n'
    first(task).decide(spec=spec).save(tmp_path / "run")
    admission, death = a_link(first(task))
    review = lw.Review(tmp_path / "run", "R")
    review.decide(admission, death, "non-match")
    review.apply()
    dead = rows("n2").rename({"admission_date": "death_date", "diagnosis": "cause"})
    run = lw.load(tmp_path / "run").update({"a": rows("n1"), "b": dead})
    run.save(tmp_path / "elsewhere")
    for each in (run, lw.load(tmp_path / "elsewhere")):
        assert ids_of(each)[admission] != ids_of(each)[death]
        assert ids_of(each)["n1"] != ids_of(each)["n2"] and each.violations.height == 1
        assert each.link_changes.height == 0


def test_a_row_that_now_fails_the_filter_leaves_but_stays_in_the_past():
    spec = "[[files]]\nfilter = \"diagnosis <> 'void'\"\n[[files]]\n"
    run = lw.link(data().batches[0], data().deaths, id="rid", content=CONTENT, spec=spec)
    admission, death = a_link(run)
    new = run.update(rows(admission, "n1", like=row(admission), diagnosis="void"))
    assert new.link_changes["change", "cause", "id_a"].rows() == [("went", "filtered out", admission)]
    assert new.flow["filtered_out", "replaced"].row(0) == (2, 1)
    assert new.flow["rows"].equals(new.flow.drop("file", "rows").sum_horizontal())
    assert new.at(1).explain(admission, death) == run.explain(admission, death)


def test_a_batch_in_another_style_gives_the_same_result():
    batch = data().batches[1].cast(pl.String)
    dob = pl.col("dob").str.replace(r"(\d+)-(\d+)-(\d+)", "$2/$3/$1")
    styled = batch.with_columns(dob, pl.col("sex").replace({"M": "Male", "F": "Female"}))
    styled = styled.select(reversed(styled.columns)).rename(str.upper)
    assert groups_of(first("link").update(styled)) == groups_of(first("link").update(batch))


def test_a_value_that_cannot_be_read_is_reported_on_its_row_of_the_batch():
    batch = pl.concat([rows("h1", like=row("h1")), rows("n1", dob="not sure")], how="diagonal")
    assert '(row 2 "not sure")' in first("link").update(batch).summary["warnings"][0]


def test_without_ids_rows_are_numbered_on_and_a_batch_is_not_added_twice():
    run = lw.dedupe(data().batches[0].drop("rid"), content="admission_date,diagnosis")
    size, batch = data().batches[0].height, rows("x", "y").drop("rid")
    new = run.update(withdraw=[size]).update(batch)
    assert new.clusters["id"].tail(3).to_list() == [str(size + step) for step in (-1, 1, 2)]
    with pytest.raises(lw.InputError, match="already in the run"):
        new.update(batch)


def test_thousands_of_copies_make_one_cluster_without_their_square():
    new = first("dedupe").update(rows(*(f"n{n}" for n in range(3000))))
    assert new.summary["update"]["pairs_compared"] < 10_000
    assert len({ids_of(new)[id] for id in ("n0", "n1", "n2999")}) == 1
    fewer = new.update(withdraw=["n0", "n1", "n2"])
    assert fewer.clusters.filter(id="n9")["size"].item() == 2997


def test_a_small_run_is_fitted_again_when_it_is_outgrown():
    run = lw.link(data().batches[0][:20], data().deaths, id="rid", content=CONTENT)
    new = run.update(data().batches[0])
    assert new.summary["update"]["refitted"]
    assert new.evaluate(data().truth)["errors"] <= 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({}, "nothing to update"),
        ({"add": rows("n1").drop("surname")}, 'no column "surname"'),
        ({"add": rows("n1", "n1")}, 'id "n1" is on rows 1 and 2'),
        ({"add": {"c": rows("n1")}}, "no file of the run"),
        ({"withdraw": pl.DataFrame({"h1": ["h2"]})}, 'no column "rid"'),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(lw.LinkwrightError, match=message):
        first("link").update(**change)


def test_a_history_is_not_overwritten(tmp_path):
    folder = tmp_path / "run"
    first("link").save(folder)
    one, other = (lw.load(folder).update(rows(id)) for id in ("n1", "n2"))
    one.save(folder)
    with pytest.raises(lw.RunError, match="later update"):
        other.save(folder)
    with pytest.raises(lw.RunError, match="audit trail"):
        first("dedupe").save(folder)
    with pytest.raises(lw.RunError, match="only be read"):
        lw.load(folder).at(1).save(folder)
    assert "n1" in ids_of(lw.load(folder))


def test_a_state_is_found_by_its_date():
    run = first("link").update(rows("n1"))
    run.linkage.trail.entries[0]["time"] = "2025-03-20T09:00:00+00:00"
    assert "n1" not in ids_of(run.at("2025-03")) and "n1" in ids_of(run.at("2999-01-01"))
    for wrong in ("2025-03-19", 3, "March"):
        with pytest.raises(lw.RunError):
            run.at(wrong)


KILLED = """
import os, signal, sys
import linkwright as lw
from linkwright.run.history import trail

run = lw.load(sys.argv[1]).update(withdraw=[sys.argv[2]])
trail.Past.write = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
run.save(sys.argv[1])
"""


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_update_leaves_the_previous_state_whole(tmp_path):
    folder, (admission, death) = tmp_path / "run", a_link(first("link"))
    first("link").save(folder)
    lw.Review(folder, "R").decide(admission, death, "match", note="seen in person")

    def contents():
        return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}

    before = contents()
    assert subprocess.run([sys.executable, "-c", KILLED, folder, admission]).returncode == -signal.SIGKILL
    assert contents() == before
    lw.load(folder).update(withdraw=[admission]).save(folder)
    assert [each.name for each in tmp_path.iterdir()] == ["run"]


def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first("link").save("run")
    admission, death = a_link(first("link"))
    rows(admission).write_csv("batch.csv")
    pl.DataFrame({"rid": ["d2"]}).write_csv("out.csv")

    def command(*words):
        done = CliRunner().invoke(cli, words)
        assert done.exit_code == 0, done.output
        return done.output

    done = command(
        "update", "run", "batch.csv", "--withdraw-from", "b", "out.csv", "--operator", "Unit 4", "--note", "N2"
    )
    assert "0 added, 1 corrected, 0 unchanged, 1 withdrawn" in done
    assert ": linked." in command("explain", "run", admission, death, "--state", "1")
    assert ": not linked." in command("explain", "run", admission, death)
    assert "Unit 4; N2" in command("history", "run")
    assert json.loads(command("history", "run", "--record", admission, "--json"))[0]["change"] == "went"
    found = command("lookup", "run", *(f"{name}={value}" for name, value in STRANGER.items()), "--like", "a", "--json")
    assert json.loads(found) == []
    assert CliRunner().invoke(cli, ["purge", "run"]).exit_code == 2
    command("purge", "run", "--yes")
    assert [each["action"] for each in json.loads(command("history", "run", "--json"))] == ["link", "update", "purge"]
