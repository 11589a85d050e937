"""Layouts, headers and ids, through the commands."""

import gzip
import json

import fastexcel
import polars as pl
import pytest
from invented import World, command, pairs, said, scores, worlds

import linkwright as lw

SMALL = World("french", 8)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, frame in zip("ab", SMALL.frames(), strict=True):
        frame.write_csv(f"{name}.csv")
    return tmp_path


def under_header(text, line):
    return text.replace("\n", f"\n{line}\n", 1)


LAYOUTS = {
    "mark and semicolons": lambda frame: ("\ufeff" + frame.write_csv(separator=";")).encode(),
    "tabs and CRLF": lambda frame: frame.write_csv(separator="\t", line_terminator="\r\n").encode(),
    "blank rows": lambda frame: (frame.write_csv().replace("\n", "\n\n", 3) + "," * (frame.width - 1)).encode(),
    "title, gzipped": lambda frame: gzip.compress(f"Patients, March\n\n{frame.write_csv()}".encode()),
    "units": lambda frame: under_header(
        frame.write_csv(), ",".join("(YYYY-MM-DD)" if "-" in (cell or "") else "" for cell in frame.row(0))
    ).encode(),
    "ruled": lambda frame: under_header(frame.write_csv(), ",".join(["-----"] * frame.width)).encode(),
    "fenced": lambda frame: f"```csv\n{frame.write_csv()}```\n".encode(),
}


@worlds("french-8")
def test_layouts_read_as_the_clean_file(world, folder):
    a, b = world.frames()
    expected = lw.plan(a, b, id="ref").spec.fields
    for layout, written in LAYOUTS.items():
        (folder / "b.txt").write_bytes(written(b))
        assert lw.plan(a, "b.txt", id="ref").spec.fields == expected, layout
        assert lw.records.read.read("b.txt").frame.rows() == b.rows(), layout
    assert scores(lw.link(a, "b.txt", id="ref")) == scores(lw.link(a, b, id="ref"))


def faulty(folder, fault):
    text = (folder / "b.csv").read_text()
    lines = text.splitlines()
    if fault == "encoding":
        (folder / "b.csv").write_bytes(text.encode("cp1252"))
    elif fault == "absent":
        (folder / "b.csv").unlink()
    elif fault == "cells":
        (folder / "b.csv").write_text("\n".join([*lines[:4], lines[4] + ",extra", *lines[5:]]))
    elif fault == "ids":
        ids = ["K1", "K2", "K2", None, "K5", "K6", "K7", "K8"]
        pl.read_csv(folder / "b.csv").with_columns(ref=pl.Series(ids)).write_csv(folder / "b.csv")
    elif fault == "column":
        (folder / "b.csv").write_text(text.replace("ref", "key", 1))
    else:
        (folder / "b.csv").write_text("ref,colour,shoe\nB1,red,brogue\nB2,green,clog\nB3,blue,boot\n")


FAULTS = {
    "encoding": ["b.csv", "--encoding"],
    "absent": ["b.csv", "no such file"],
    "cells": ["b.csv", "line 5"],
    "ids": ["b.csv", '"K2"', "rows 2 and 3", "row 4"],
    "column": ["b.csv", 'no column "ref"', '"key"'],
    "nothing shared": ['"Prénom"', '"colour"', '"shoe"', "[[fields]]"],
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("name", ["link", "dedupe", "plan", "estimate"])
def test_a_fault_gets_one_message_and_no_run(folder, name, fault):
    faulty(folder, fault)
    before = set(folder.iterdir())
    result = command(name, "a.csv", "b.csv", "--id", "ref")
    assert (result.exit_code, result.stdout, result.stderr.count("Error:")) == (2, "", 1)
    assert all(part in result.stderr for part in FAULTS[fault]), result.stderr
    assert set(folder.iterdir()) == before


@pytest.mark.parametrize("option", ["--fields", "--ignore", "--person", "--never-read"])
@pytest.mark.parametrize("name", ["link", "estimate"])
def test_an_unknown_column_in_an_option(folder, name, option):
    result = command(name, "a.csv", "b.csv", option, "Prenum")
    assert result.exit_code == 2 and '"Prenum"' in result.stderr and not (folder / "run").exists()


def test_a_named_encoding(folder):
    faulty(folder, "encoding")
    SMALL.assert_accurate(lw.link("a.csv", "b.csv", id="ref", encoding=[None, "cp1252"]))


@worlds("clinic-60", having=["postcode"])
def test_awkward_headers(world):
    frames = []
    for frame in world.frames():
        number = pl.col("ref").str.slice(1).cast(int)
        more = {"by": number % 7, "order": number % 5, "weight": 50 + number % 40, "probability": number % 3}
        more |= {"id_a": number % 11, "cluster": number % 2, "id": number % 4}
        frames.append(frame.with_columns(**more).rename({"ref": "Case No."}))
    run = lw.link(*frames, id="Case No.")
    world.assert_accurate(run)
    out = run.export()
    for side, frame in zip("ab", frames, strict=True):
        own = out.select(f"id_{side}").join(frame, left_on=f"id_{side}", right_on="Case No.", maintain_order="left")
        assert out[f"weight_{side}"].to_list() == own["weight"].cast(str).to_list()
    assert out.width == 4 + 2 * (frames[0].width - 1) and out["weight"].dtype == pl.Float64
    out = lw.dedupe(frames[0], id="Case No.").export()
    assert out["cluster_input"].to_list() == frames[0]["cluster"].cast(str).to_list()
    assert lw.estimate(*frames, id="Case No.", fields=["by", "order", "weight", "id_a"]).fields.keys() >= {"order"}


@worlds("german-8")
def test_other_words_for_the_same_column(world):
    a, b = world.frames()
    english = {"surname": "last_name", "given": "FirstName", "born": "date of birth", "postcode": "ZIP"}
    english = {world.headers[name]: text for name, text in english.items() if name in world.headers}
    run = lw.link(a, b.rename(english), id="ref")
    world.assert_accurate(run)
    assert all(f'"{old}" in table A with "{new}" in table B' in said(run) for old, new in english.items())


@worlds("bare-5", "clinic-60", sizes=(5, 60, 400))
@pytest.mark.parametrize("header", ["id", "Nr"])
def test_row_numbers_are_no_evidence(world, header):
    a, b = (frame.drop("ref").with_row_index(header, 1) for frame in world.frames(overlap=0))
    run = lw.link(a, b)
    assert [file.id for file in run.spec.files] == [header, header]
    assert header not in [field.name for field in run.spec.fields]


@worlds("bare-8", "chinese-60")
@pytest.mark.parametrize("header", ["health_number", "patient_id"])
def test_a_shared_health_number_is_evidence_and_not_the_id(world, header):
    number = 4_000_000_000 + pl.col("ref").str.slice(1).cast(int) * 7_654_321 % 999_999_937
    a, b = (frame.with_columns(number.alias(header)).drop("ref") for frame in world.frames())
    run = lw.link(a, b)
    assert header in [field.name for field in run.spec.fields]
    assert sorted(run.links["id_a"].cast(int)) == list(range(1, round(0.6 * world.size) + 1))


def test_ids_and_formulas_come_back_as_text(folder):
    ids = ["007", "7", "1234567890123456789", "k" * 60, "1e5", "a,b", '"q"', " 7"]
    rows = [row | {"ref": id} for row, id in zip(SMALL.people(8), ids, strict=True)]
    rows[0]["surname"], rows[1]["surname"] = "=1+1", "<script>alert(1)</script>"
    for name in "ab":
        SMALL.frame(rows).write_csv(f"{name}.csv")
    assert command("link", "a.csv", "b.csv", "--id", "ref").exit_code == 0
    assert pl.read_csv("run/links.csv", infer_schema=False)["id_b"].to_list() == ids
    assert pairs(lw.load("run")) == {(id, id) for id in ids}
    for suffix in ("csv", "parquet", "xlsx"):
        assert command("export", "run", f"out.{suffix}").exit_code == 0
    # A formula in a workbook would be read back as its value.
    for out in (pl.read_parquet("out.parquet"), fastexcel.read_excel("out.xlsx").load_sheet(0).to_polars()):
        assert out["id_a"].to_list() == ids and out["Nom_a"][:2].to_list() == ["=1+1", rows[1]["surname"]]
    assert pl.read_csv("out.csv", infer_schema=False)["Nom_a"][0] == "'=1+1"
    assert "<script>alert" not in lw.load("run").explain("7", "7")._repr_html_()


def test_messages_name_a_file_without_its_folders(folder):
    (folder / "b.csv").write_text((folder / "b.csv").read_text().replace("-", "-9", 1))
    assert command("link", folder / "a.csv", folder / "b.csv").exit_code == 0
    warnings = json.loads((folder / "run/summary.json").read_text())["warnings"]
    assert warnings[0].startswith("b.csv: ")
