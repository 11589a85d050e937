"""The manifest, the record flow, column uses, the check of a reused model, and messages without values."""

import hashlib
import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from monthly import CONTENT, data, first, rows

import linkwright as lw
from linkwright.cli.main import cli
from linkwright.run.history.flow import reached
from linkwright.run.history.identity import carried
from linkwright.text import masked


def test_the_manifest_has_the_hashes_and_notices_a_changed_file(tmp_path):
    file = tmp_path / "a.csv"
    data().batches[0][:50].write_csv(file)
    lw.dedupe(file, operator="Unit 4", note="REC 25/0042").save(tmp_path / "run")
    (entry,) = json.loads((tmp_path / "run" / "manifest.json").read_text())
    assert (entry["operator"], entry["note"], entry["software"]["linkwright"]) == (
        "Unit 4",
        "REC 25/0042",
        lw.__version__,
    )
    assert entry["inputs"][0]["sha256"] == hashlib.sha256(file.read_bytes()).hexdigest()
    assert entry["spec"] == (tmp_path / "run" / "spec.toml").read_text()
    run = lw.load(tmp_path / "run")
    file.write_bytes(file.read_bytes())
    assert run.changed_inputs() == []
    file.write_bytes(file.read_bytes().replace(b"h1,", b"g1,"))
    assert "has changed" in CliRunner().invoke(cli, ["explain", str(tmp_path / "run"), "h1", "h2"]).stderr
    file.unlink()
    assert run.changed_inputs() == []


def test_the_flow_of_five_rows():
    a = pl.DataFrame(
        {
            "rid": ["same", "namesake", "alone", "blank", "child"],
            "first_name": ["Ada", "Hamid", "Bo", None, "Cy"],
            "surname": ["Okafor", "Okafor", "Lind", None, "Okafor"],
            "dob": ["1961-03-04", "1988-11-30", "1970-01-02", None, "2020-05-06"],
        }
    )
    spec = 'blocking = [["surname"]]\n[[files]]\nfilter = "rid <> \'child\'"\n[[files]]\n'
    run = lw.link(a, a[:1], id="rid", spec=spec)
    assert run.flow.drop("file").rows() == [(5, 1, 0, 1, 2, 1, 0, 0), (1, 1, 0, 0, 0, 0, 0, 0)]


@pytest.mark.parametrize("task", ["link", "dedupe"])
def test_the_scan_and_the_blocks_agree_on_who_was_reached(task):
    linkage = getattr(lw, task)(
        data().batches[0][:400], data().deaths, content=CONTENT, spec='blocking = [["dob"]]\n'
    ).linkage
    assert 0 < linkage.reached.sum() < len(linkage.reached)
    assert (reached(replace(linkage, reached=None)) == linkage.reached).all()


def test_an_id_goes_with_most_of_its_records():
    before = np.array([1, 1, 1, 2, 3, 3, 0, 4, 9])
    group = np.array([0, 0, 2, 3, 3, 3, 6, 7, 7])
    corrected = np.arange(9) == 7
    assert carried(before, group, 10, pl.Series(list("abcdefghi")), corrected).tolist() == [1, 1, 10, 3, 3, 3, 11, 9, 9]


def test_content_is_kept_from_evidence_rules_and_exports():
    run = lw.link(
        data().batches[0], data().deaths, content="diagnosis,cause", rules_only="city", never_read="death_date"
    )
    assert not {"city", "cause", "diagnosis"} & {field.name for field in run.spec.fields}
    assert "city_a" in run.export() and not {"diagnosis_a", "cause_b", "death_date_b"} & set(run.export().columns)
    assert run.decide(spec='[[rules]]\nname = "moved"\nwhen = "a.city <> b.city"\n').violations.height
    with pytest.raises(lw.InputError, match='no column "diagnosis"'):
        run.decide(spec='[[rules]]\nname = "x"\nwhen = "a.diagnosis = b.cause"\n')
    assert lw.plan(data().batches[0], data().deaths, spec=run.spec).spec.files == run.spec.files


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"never_read": "diagnosos"}, 'Did you mean "diagnosis"'),
        ({"content": "city", "rules_only": "city"}, "under two"),
        ({"content": "rid", "id": "rid"}, "is the id"),
        ({"content": "city", "spec": '[[fields]]\nname = "city"\nkind = "text"\n'}, "under content"),
    ],
)
def test_a_use_that_cannot_hold_is_refused(given, message):
    with pytest.raises(lw.SpecError, match=message):
        lw.plan(data().batches[0], **given)


def misfitting(run):
    return [each.split('"')[1] for each in run.summary["warnings"] if "no longer fits" in each]


@pytest.mark.parametrize(
    ("field", "change"),
    [
        (None, pl.col("rid")),
        ("health_number", pl.col("health_number").str.reverse()),
        ("postcode", pl.col("postcode").str.head(3)),
        ("dob", pl.lit(None, pl.String).alias("dob")),
    ],
)
def test_a_field_that_no_longer_fits_is_named(field, change):
    run, batch = first("link"), data().batches[1].cast(pl.String).with_columns(change)
    reused = lw.link(batch, data().deaths, spec=run.spec, model=run.model)
    assert misfitting(run.update(batch)) == misfitting(reused) == [field] * bool(field)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ('a.csv: "dob" has 2 rows (row 1 "x", row 5 "y").', 'a.csv: "dob" has 2 rows (row 1 "...").'),
        ('id "say "hi" dob" is on rows 2 and 3.', 'id "..." is on rows 2 and 3.'),
        ("""starting "O'Hare", and the run's limit""", """starting "...", and the run's limit"""),
        ("starting 'Okafor', and the run's limit", """starting "...", and the run's limit"""),
        ("could not parse `Okafor`. See", 'could not parse "...". See'),
        ("Use `linkwright update`.", "Use `linkwright update`."),
    ],
)
def test_masking(message, expected):
    assert masked(message, ["dob"]) == expected


def test_logs_can_be_free_of_values(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pl.concat([data().batches[0][:200].cast(pl.String), rows("Secret-1", dob="Secret date")], how="diagonal")
    table.write_csv("a.csv")
    pl.concat([table, table[-1]]).write_csv("twice.csv")
    for file, status in (("a.csv", 0), ("twice.csv", 2)):
        usual, quiet = (
            CliRunner().invoke(cli, [*flag, "dedupe", file, "--id", "rid"]) for flag in ([], ["--no-values"])
        )
        assert usual.exit_code == quiet.exit_code == status
        assert "Secret" in usual.output and "Secret" not in quiet.output
    with pytest.raises(lw.InputError, match=r'id "\.\.\." is on rows 201 and 202'), lw.no_values():
        lw.dedupe("twice.csv", id="rid")
