"""Gaps, fillers, and values that are written in several ways."""

import unicodedata
from datetime import date
from random import Random

import numpy as np
import pandas as pd
import polars as pl
import pytest
from invented import World, command, pairs, said, slip, worlds

import linkwright as lw


def twin(world, a, b, column, x, y, number):
    """Add one more person to both files, with these two values."""
    person = world.people(1, 1000 + number)[0]
    a.append(person | {column: x, "ref": f"a{number}"})
    b.append(person | {column: y, "ref": f"b{number}"})
    return f"a{number}", f"b{number}"


@worlds("clinic-60", having=["phone"])
def test_two_gaps_are_no_evidence_and_no_block(world):
    a, b = world.rows()
    for row in a + b:
        row["phone"] = None if int(row["ref"][1:]) % 2 else row["phone"]
    run = world.link(a, b, spec=f'blocking = [["{world.headers["phone"]}"]]\n')
    assert world.term(run, "phone", "A1", "B1").bits == 0
    assert run.summary["pairs_compared"] == len({r["phone"] for r in a} & {r["phone"] for r in b} - {None})


@worlds("french-8")
def test_every_kind_of_gap_is_missing(world):
    a, b = world.rows()
    gaps = ["", "   ", "-", None, np.nan, pd.NA, pd.NaT]
    made = [twin(world, a, b, "given", gap, gap, n) for n, gap in enumerate(gaps)]
    frames = (pd.DataFrame(rows)[["ref", *world.headers]].rename(columns=world.headers) for rows in (a, b))
    run = lw.link(*frames, id="ref")
    terms = [world.term(run, "given", *pair) for pair in made]
    assert [(term.a, term.b, term.bits) for term in terms] == [(None, None, 0)] * len(gaps)
    assert not {"nan", "None", "<NA>", "NaT"} & set(run.export()[f"{world.headers['given']}_a"])


@worlds("clinic-60")
def test_na_null_and_nan_are_names(world, tmp_path):
    a, b = world.rows()
    names = [("surname", "Na"), ("surname", "Null"), ("given", "Nan")]
    made = [twin(world, a, b, column, name, name, n) for n, (column, name) in enumerate(names)]
    world.frame(a).write_csv(tmp_path / "a.csv")
    run = lw.link(tmp_path / "a.csv", world.frame(b), id="ref")
    for (column, name), pair in zip(names, made, strict=True):
        term = world.term(run, column, *pair)
        assert (term.a, term.b) == (name.upper(), name.upper()) and term.bits > 0


@worlds("german-400", sizes=(60, 400, 2500))
def test_fillers_are_reported_and_make_no_link(world, tmp_path):
    (a, b), rng = world.rows(), Random(3)
    for row in a + b:
        row |= {"surname": "UNKNOWN"} if rng.random() < 0.08 else {}
        row |= {"born": "1900-01-01"} if rng.random() < 0.15 else {}
        row |= {"given": None} if rng.random() < 0.05 else {}
    for rows, side in ((a, "a"), (b, "b")):
        rows.append({"ref": f"{side}0", "surname": "UNKNOWN", "born": "1900-01-01"})
        world.frame(rows).write_csv(tmp_path / f"{side}.csv", null_value="NA")
    run = lw.link(tmp_path / "a.csv", tmp_path / "b.csv", id="ref")
    assert all(f'"{filler}" (' in said(run) for filler in ("NA", "UNKNOWN", "1900-01-01"))
    assert ("a0", "b0") not in pairs(run)
    assert all(world.term(run, column, "a0", "b0").bits == 0 for column in world.headers)
    world.assert_accurate(run, slack=0.2 if world.shape == "bare" else 0.05)


@worlds("bare-400", sizes=(60, 400, 2500))
def test_common_values_are_kept(world):
    a, b = world.rows()
    for row in a + b:
        rng = Random(row["ref"][1:])
        row["age"] = str(18 if rng.random() < 0.14 else rng.randrange(19, 60))
        row["district"] = str(rng.randrange(12))
        row["children"] = str(0 if rng.random() < 1 / 3 else rng.randrange(1, 7))
    plan = lw.plan(world.frame(a), world.frame(b), id="ref")
    found = {field.name: [each.fillers for each in field.read] for field in plan.spec.fields}
    assert found["age"] == found["district"] == found["children"] == [(), ()]


@worlds("clinic-60")
def test_partial_dates(world):
    a, b = world.rows()
    forms = ["1956", "1956-04", "1956----"]
    made = [twin(world, a, b, "born", "1956-04-17", form, n) for n, form in enumerate(forms)]
    other = twin(world, a, b, "born", "1956-04-17", "1991", 9)
    run = world.link(a, b)
    bits = [world.term(run, "born", *pair).bits for pair in (*made, other)]
    assert min(bits[:3]) > max(bits[3] + 2, 0 if world.size > 20 else -1) and bits[0] == bits[2]
    assert set(made) <= pairs(run)


@worlds("russian-60")
def test_a_date_against_year_and_month_columns(world):
    a, b = world.frames()
    born = pl.col(world.headers["born"]).str.to_date()
    b = b.with_columns(birth_year=born.dt.year(), birth_month=born.dt.month()).drop(world.headers["born"])
    run = lw.link(a, b, id="ref")
    term = world.term(run, "born", "A0", "B0")
    assert term.a == term.b == a[world.headers["born"]][0][:7]
    world.assert_accurate(run, slack=0.04)


@worlds("german-8", having=["postcode"])
def test_a_postcode_as_text_whole_number_and_float(world, tmp_path):
    rows = [row | {"postcode": f"0{4217 + 13 * n}"} for n, row in enumerate(world.rows()[0])]
    frame, postcode = world.frame(rows), pl.col(world.headers["postcode"])
    frame.write_csv(tmp_path / "a.csv")
    frame.with_columns(postcode.cast(int)).write_excel(tmp_path / "b.xlsx")
    frame.with_columns(postcode.cast(float)).write_parquet(tmp_path / "c.parquet")
    files = [tmp_path / name for name in ("a.csv", "b.xlsx", "c.parquet")]
    run = lw.dedupe(*files, id="ref")
    for other in files[1:]:
        term = world.term(run, "postcode", f"{files[0]}:A0", f"{other}:A0")
        assert term.a == term.b == "4217"
    assert set(run.clusters["size"]) == {3}


@worlds("french-8")
def test_accents_apostrophes_and_scripts(world):
    a, b = world.rows()
    same = [("Zoë", unicodedata.normalize("NFD", "Zoë")), ("Zoë", "ZOE"), ("O'Hare", "OHare"), ("Фёдоров", "ФЕДОРОВ")]
    near = [("Кузнецова", "Кузнецава"), ("Kuznetsova", "Kuznetsava")]
    made = [twin(world, a, b, "surname", x, y, n) for n, (x, y) in enumerate([*same, *near, ("王", "李")])]
    run = world.link(a, b)
    terms = [world.term(run, "surname", *pair) for pair in made]
    assert all(term.a == term.b for term in terms[:4])
    assert terms[4].detail.split(",")[0] == terms[5].detail.split(",")[0]
    assert terms[4].bits > 0 > terms[6].bits


@pytest.mark.parametrize("world", [World("russian", 8), World("chinese", 8)], ids=str)
def test_no_phonetic_code_is_no_key(world):
    run = world.link(*world.rows(), spec=f'blocking = [["{world.headers["surname"]}:phonetic"]]\n')
    assert run.summary["pairs_compared"] == 0


@worlds("clinic-8", having=["sex"])
@pytest.mark.parametrize("words", [("Male", "Female"), ("1", "2")])
def test_sex_in_letters_and_in_words(world, words):
    a, b = world.rows()
    b = [row | {"sex": dict(zip("MF", words, strict=True)).get(row["sex"])} for row in b]
    pair = twin(world, a, b, "sex", "F", words[1], 0)
    term = world.term(world.link(a, b), "sex", *pair)
    assert term.a == term.b == "F"


@worlds("bare-8", sizes=(8, 400))
def test_dates_that_fit_two_orders(world, tmp_path):
    a, b = world.rows()
    for row in a + b:
        born = date.fromisoformat(row["born"])
        row["born"] = born.replace(day=born.day % 12 + 1).strftime("%d/%m/%Y" if row["ref"][0] == "B" else "%F")
    files = [tmp_path / "a.csv", tmp_path / "b.csv"]
    world.frame(a).write_csv(files[0])
    world.frame(b).write_csv(files[1])
    result = command("link", *files, "-o", tmp_path / "run")
    assert result.exit_code == 2 and world.headers["born"] in result.stderr and "--date-order" in result.stderr
    world.assert_accurate(lw.link(*files, id="ref", date_order="dmy"))


@worlds("german-60")
def test_bad_dates_are_counted_and_the_run_goes_on(world):
    a, b = world.rows()
    a[1]["born"], a[2]["born"], a[3]["born"], a[4]["born"] = "1991-02-30", "1991-13-45", "not known", "ask mother"
    run = world.link(a, b)
    for text in ("2 rows with an impossible date", 'row 2 "1991-02-30"', '"not known" (1 row)', 'row 5 "ask mother"'):
        assert text in said(run)
    assert ("A0", "B0") in pairs(run)


@pytest.mark.parametrize(
    ("kind", "level", "x", "y"),
    [
        ("text", "similar:0.8", "ABCDE", "ABCDX"),
        ("text", "similar:0.7", "ABCDEFGHIJ", "ABCDEFGXYZ"),
        ("text", "jaro_winkler:0.84", "DWAYNE", "DUANE"),
        ("amount", "percent:10", "100", "90"),
        ("number", "within:2", "7", "9"),
    ],
)
def test_a_similarity_on_the_cut_off_is_inside(kind, level, x, y):
    """In the scan, in an explanation of a pair that was never compared, and in `estimate`."""
    a, b = pl.DataFrame({"v": [x], "k": ["1"]}), pl.DataFrame({"v": [y, y], "k": ["1", "2"]})
    spec = f'blocking = [["k"]]\n[[fields]]\nname = "v"\nkind = "{kind}"\nlevels = ["{level}"]\n'
    spec += '[[fields]]\nname = "k"\nkind = "code"\n'
    run = lw.link(a, b, spec=spec)
    label = run.model.fields[0].labels[3]
    for other in (1, 2):
        assert next(term for term in run.explain(1, other).terms if term.name == "v").detail.startswith(label)


@worlds("french-400", sizes=(60, 400, 2500))
@pytest.mark.parametrize("visits", [200, 3000])
def test_a_frequent_visitor_stays_rare(world, visits):
    a, b = world.rows()
    her = world.people(1, 99)[0] | {"surname": "Quillfeather", "postcode": "77123", "street": "9 Larkspur Wynd"}
    once = twin(world, a, b, "surname", "Thistlewood", "Thistlewood", 1)
    a.append(her | {"ref": "her"})
    rng = Random(1)
    for n in range(visits):
        b.append(her | {"ref": f"visit{n}", "given": slip(her["given"], rng) if n % 10 == 9 else her["given"]})
    for row in b:
        row |= {"seen": str(date(2020, rng.randint(1, 12), rng.randint(1, 28))), "bill": str(rng.randrange(9000))}
    run = world.link(a, b)
    assert "filler" not in said(run)
    assert world.term(run, "surname", "her", "visit0").bits > world.term(run, "surname", *once).bits - 1.5
    assert {("her", f"visit{n}") for n in range(visits)} <= pairs(run)
    world.assert_accurate(run, slack=0.02)
