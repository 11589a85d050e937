"""After a withdrawal or a purge, a byte search of the run folder finds none of the values."""

import polars as pl
import pytest
from monthly import STRANGER, data, first, ids_of, row, rows, traces

import linkwright as lw

TASKS = pytest.mark.parametrize("task", ["link", "dedupe"])
HERS = [value for value in STRANGER.values() if len(value) > 5]
IDS = ["her-row-1", "her-row-2", "her-row-3"]


@TASKS
def test_a_withdrawn_person_leaves_no_value_in_any_state(task, tmp_path):
    folder, other = tmp_path / "run", row("h7")
    start = pl.concat(
        [data().batches[0].cast(pl.String), rows(IDS[0], dob="the 19th of never"), rows("misfiled")], how="diagonal"
    )
    dead = rows("her-death").rename({"admission_date": "death_date", "diagnosis": "cause"})
    deaths = pl.concat([data().deaths.cast(pl.String), dead], how="diagonal")
    getattr(lw, task)(start, deaths, spec=first(task).spec, model=first(task).model).save(folder)
    lw.Review(folder, "R").decide(IDS[0], "her-death", "match", note="Zephyrine confirmed it")
    lw.Review(folder, "R").decide("misfiled", "d1", "non-match", note="this is Quaglieri-Oddfellow")
    lw.Review(folder, "R").decide("h1", "d1", "non-match", note="a note on others")
    corrections = pl.concat(
        [rows(IDS[0]), rows(IDS[1], surname="Quagliery"), rows("misfiled", like=other)], how="diagonal"
    )
    lw.load(folder).update(corrections).save(folder)
    lw.load(folder).update(rows(IDS[1], IDS[2])).save(folder)
    (folder / "report.html").write_text("Zephyrine")
    values = [*HERS, *IDS, "her-death", "the 19th of never", "Quagliery"]
    assert all(traces(folder, [value]) for value in values)

    lw.load(folder).update(withdraw={"a": IDS, "b": ["her-death"]}).save(folder)
    assert traces(tmp_path, values) == []
    assert traces(folder, ["a note on others"])
    run = lw.load(folder)
    assert "misfiled" not in ids_of(run.at(1)) and ids_of(run.at(2))["misfiled"] == ids_of(run)["misfiled"]
    with pytest.raises(lw.InputError):
        run.at(2).explain(IDS[0], "d1")


@TASKS
def test_unlisted_rows_of_the_person_are_reported_or_withdrawn_too(task):
    run = first(task).update(rows(*IDS))
    assert "2 record(s) that seem to be of a withdrawn person" in run.update(withdraw=IDS[:1]).summary["warnings"][0]
    assert ids_of(run.update(withdraw=IDS[:1], whole_people=True)).keys() == ids_of(first(task)).keys()


def test_a_listed_row_of_the_batch_never_enters(tmp_path):
    run = first("link").update(rows(IDS[0]), withdraw=IDS[:1])
    run.save(tmp_path / "run")
    assert traces(tmp_path, [*HERS, IDS[0]]) == []
    assert run.flow["withdrawn"][0] == 1


def test_filtered_rows_and_unread_columns_never_enter(tmp_path):
    table = pl.concat([data().batches[0][:100].cast(pl.String), rows("x")], how="diagonal")
    table = table.with_columns(remark=pl.format("a private remark on {}", "rid"))
    lw.dedupe(table, id="rid", never_read="Remark", spec="[[files]]\nfilter = \"rid <> 'x'\"\n").save(tmp_path / "run")
    assert traces(tmp_path, [*HERS, "a private remark"]) == []


def test_a_purge_leaves_no_value_and_keeps_the_trail(tmp_path):
    task, folder = "link", tmp_path / "run"
    first(task).update(rows(IDS[0], dob="the 19th of never")).update(rows(*IDS)).save(folder)
    lw.Review(folder, "R").decide("h1", "d1", "non-match", note="Zephyrine said so")
    before = lw.Review(folder, "R").apply()
    pair = before.links.row(0)[:2]
    explained = before.explain(*pair)
    everyone = pl.concat([data().batches[0], data().deaths], how="diagonal")
    values = [*HERS, "the 19th of never"]
    for name in ("surname", "street", "city", "health_number", "dob"):
        values += [each for each in everyone[name].cast(pl.String).drop_nulls() if len(each) > 7][::40]
    lw.load(folder).purge(note="end of study").save(folder)

    assert traces(tmp_path, values) == []
    run = lw.load(folder)
    assert run.links.equals(before.links) and run.flow.equals(before.flow)
    assert run.at(1).links.equals(first(task).links)
    assert [each["note"] for each in run.manifest] == ["REC 25/0042", None, None, "end of study"]
    assert run.explain(*pair).table["bits"].equals(explained.table["bits"])
    for step in (run.export, lambda: run.update(rows("n1")), lambda: run.lookup(STRANGER)):
        with pytest.raises(lw.RunError, match="purged"):
            step()
    assert traces(folder, IDS)
    run.purge(ids=True).save(folder)
    assert traces(tmp_path, IDS) == []
    assert lw.load(folder).at(2).links.height == first(task).links.height
