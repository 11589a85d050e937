import polars as pl
import pytest
from click.testing import CliRunner
from monthly import data, first, rows

import linkwright as lw
from linkwright.cli.main import cli

SECRET = "0123456789abcdef0123"


def keys(run, project="heart", secret=SECRET):
    return dict(pl.concat(run.release(project=project, secret=secret, keys_only=True).values()).iter_rows())


def test_a_release_holds_only_content_and_keys_in_the_order_of_the_keys():
    admissions, deaths = first("dedupe").release(project="heart", secret=SECRET, columns="diagnosis,cause").values()
    assert (admissions.columns, deaths.columns) == (["person_key", "diagnosis"], ["person_key", "cause"])
    assert admissions["person_key"].is_sorted()
    own = data().batches[0].select(pl.col("rid").replace_strict(keys(first("dedupe"))).alias("person_key"), "diagnosis")
    assert admissions.equals(own.sort(pl.all()))


@pytest.mark.parametrize("task", ["link", "dedupe"])
def test_a_key_is_a_person_whether_linked_or_not(task):
    found = keys(first(task))
    entity = dict(data().truth.iter_rows())
    corrected = set(pl.concat(data().batches[1:])["rid"])
    pairs = {(key, entity[id]) for id, key in found.items() if id not in corrected}
    assert len(pairs) <= 1.005 * min(len({key for key, _ in pairs}), len({each for _, each in pairs}))


def test_keys_last_through_updates_and_join_no_other_project_secret_or_run():
    run = first("dedupe")
    own = keys(run)
    assert own.items() <= keys(run.update(rows("n1"))).items()
    for other in (keys(run, "lungs"), keys(run, secret=SECRET + "4"), keys(first("link"))):
        assert not set(own.values()) & set(other.values())


def test_the_command_records_the_release_but_not_the_secret(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first("dedupe").save("run")
    words = ["release", "run", "out", "--project", "heart"]
    assert "needs a secret" in CliRunner().invoke(cli, words).output
    assert CliRunner().invoke(cli, words, env={"LINKWRIGHT_SECRET": SECRET}).exit_code == 0
    assert pl.read_csv("out/table-B.csv").columns == ["person_key", "death_date", "cause"]
    lw.load("run").update(rows("n1")).save("run")
    assert [each.get("project") for each in lw.load("run").manifest] == [None, "heart", None]
    assert not any(SECRET.encode() in file.read_bytes() for file in tmp_path.rglob("*.*") if file.is_file())
    assert "not empty" in CliRunner().invoke(cli, words, env={"LINKWRIGHT_SECRET": SECRET}).output


@pytest.mark.parametrize(
    ("given", "message"), [({"secret": "short"}, "at least 16"), ({"columns": "surname"}, "not content")]
)
def test_a_release_refuses(given, message):
    with pytest.raises(lw.SpecError, match=message):
        first("dedupe").release(**{"project": "heart", "secret": SECRET} | given)
