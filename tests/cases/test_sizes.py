"""Tiny files, odd populations, and the arithmetic of large ones."""

import math
from random import Random

import numpy as np
import polars as pl
import pytest
from invented import World, command, groups, pairs, said, slip, worlds

import linkwright as lw


@pytest.mark.parametrize("rows", [(0, 0), (0, 5), (5, 0), (1, 1)])
def test_no_rows_or_one(rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, frame, count in zip("ab", World("german", 5).frames(), rows, strict=True):
        frame.head(count).write_csv(f"{name}.csv")
    for words in ("plan a.csv b.csv", "estimate a.csv b.csv --json", "link a.csv b.csv", "export run out.xlsx"):
        assert command(*words.split()).exit_code == 0, words
    assert pl.read_csv("run/links.csv").columns[:4] == ["id_a", "id_b", "weight", "probability"]
    assert command("dedupe", "a.csv").exit_code == command("export", "run", "out.csv").exit_code == 0
    assert pl.read_csv("run/clusters.csv").columns[:2] == ["id", "cluster"]
    assert pl.read_csv("out.csv").height == rows[0]


@worlds("bare-8", "russian-8", sizes=(4, 8, 20))
def test_three_exact_copies(world):
    people = world.people(2 * world.size, 4)
    a = [row | {"ref": f"A{n}"} for n, row in enumerate(people[: world.size])]
    b = [row | {"ref": f"B{n}"} for n, row in enumerate(people[:3] + people[world.size + 3 :])]
    run = world.link(a, b)
    assert pairs(run) == {("A0", "B0"), ("A1", "B1"), ("A2", "B2")} and "stated priors" in said(run)
    assert groups(world.dedupe(a + b)) == set(map(frozenset, pairs(run)))


@worlds("clinic-8", "german-60", "bare-60", sizes=(8, 25, 60, 200))
def test_nobody_in_common(world):
    a, b = world.rows(overlap=0)
    names = {(row["given"], row["surname"]) for row in a}
    b = [row for row in b if (row["given"], row["surname"]) not in names]  # a namesake is a fair guess
    run = world.link(a, b)
    assert not pairs(run) and "nobody in common" in said(run)


@worlds("french-60")
def test_one_column(world):

    a, b = (frame.select(world.headers["surname"]) for frame in world.frames())
    run = lw.link(a, b)
    assert "One field shows little" in said(run) and run.candidates["weight"].is_finite().all()


@worlds("clinic-60")
def test_a_level_first_met_in_scoring(world):
    a, b = world.rows()
    copies = [row | {"ref": f"B{n}"} for n, row in enumerate(a)]
    fitted = world.link(a, copies)
    run = world.link(a, b, model=fitted.model)
    assert run.candidates["weight"].is_finite().all() and run.weights["weight"].is_finite().all()
    world.assert_accurate(run, slack=0.1)


@worlds("bare-60")
def test_a_rule_with_no_pair(world):
    a, b = ([row | {"passport": f"{Random(row['ref']).randrange(10**8)}"} for row in rows] for rows in world.rows())
    run = world.link(a, b, spec=f'blocking = [["passport"], ["{world.headers["born"]}"]]\n')
    assert "rule passport added no pair" in said(run)
    world.assert_accurate(run)


@worlds("clinic-200", sizes=(30, 200, 700), having=["postcode"])
@pytest.mark.parametrize("known_headers", [True, False])
def test_families_of_four(world, known_headers):
    rng, people, rows = Random(2), world.people(4 * world.size), []
    for n, person in enumerate(people):
        shared = {name: people[n - n % 4][name] for name in ("surname", "street", "postcode", "town", "phone")}
        year = 1950 + n // 4 % 25 + (rng.randrange(5) if n % 4 < 2 else 24 + rng.randrange(10))
        rows.append(
            person
            | shared
            | {"born": f"{year}-{n % 4 * 3 + rng.randint(1, 3):02}-{rng.randint(1, 28):02}", "ref": f"P{n}"}
        )
        while any(row["given"] == rows[-1]["given"] for row in rows[n - n % 4 : n]):
            rows[-1]["given"] = world.people(1, rng.random())[0]["given"]
    again = rng.sample(rows, world.size // 10)
    rows += [
        row | {"ref": f"{row['ref']}b", "given": slip(row["given"], rng) if n % 2 else row["given"]}
        for n, row in enumerate(again)
    ]
    frame = world.frame(rows)
    if not known_headers:
        places = {"street": "οδός", "postcode": "ΤΚ", "town": "πόλη", "phone": "τηλέφωνο"}
        frame = frame.rename({world.headers[name]: text for name, text in places.items() if name in world.headers})
    assert groups(lw.dedupe(frame, id="ref")) == {frozenset((row["ref"], f"{row['ref']}b")) for row in again}


@worlds("russian-2500", sizes=(400, 2500), having=["postcode"])
def test_a_filler_postcode_makes_no_block(world):
    a, b = world.rows()
    rng = Random(0)
    for row in a + b:
        row["postcode"] = "54321" if rng.random() < 0.4 else row["postcode"]
    run = world.link(a, b, spec=f'blocking = [["{world.headers["postcode"]}"], ["{world.headers["born"]}"]]\n')
    assert '"54321" (' in said(run) and run.summary["pairs_compared"] < 10 * world.size
    world.assert_accurate(run)


def test_a_threshold_beyond_the_precision_of_probabilities():
    rng = np.random.default_rng(0)
    a = pl.DataFrame({f"key {c}": rng.integers(10**8, 10**9, 300).astype(str) for c in "abcdefghij"})
    b = a.with_columns(pl.when(pl.int_range(300) >= 150).then(pl.nth(range(2))))
    run = lw.link(a, b)
    low, high = run.links["weight"].min(), run.links["weight"].max()
    assert 54 < low < high - 10 and set(run.links["probability"]) == {1.0}
    assert sorted(run.decide(upper=high - 5).links["id_a"].cast(int)) == list(range(151, 301))


def test_three_thousand_million_pairs():
    rng = np.random.default_rng(0)
    people = pl.DataFrame({name: rng.integers(10**4, 10**5, 109_000) for name in ("code_x", "code_y", "code_z")})
    run = lw.link(people[:60_000], people[59_000:])
    assert sum(run.summary["classes"].values()) == pytest.approx(3e9, rel=1e-3)
    assert pairs(run) == {(str(59_001 + n), str(1 + n)) for n in range(1000)}


@worlds("chinese-8", "french-60")
def test_two_identical_rows_for_one_person(world):
    a, b = world.rows()
    b = [row for row in b if row["ref"] != "B0"] + [a[0] | {"ref": "b1"}, a[0] | {"ref": "b2"}]
    run = world.link(a, b)
    assert {("A0", "b1"), ("A0", "b2")} <= pairs(run) and "table B repeats people" in said(run)
    assert pairs(world.link(a, b[::-1])) == pairs(run)


@worlds("clinic-0", "russian-60", sizes=(0, 8, 60, 400, 2500))
def test_an_initial_does_not_join_two_people(world, request):
    if world.shape == "chinese":
        request.applymarker(pytest.mark.xfail(reason="among Han names a shared initial is rare, and weighs much"))
    home = world.people(1, 50)[0] | {"surname": "Wrenfield", "sex": None}
    three = [
        home | {"ref": "ada", "given": "Ada", "born": "1961-03-14"},
        home | {"ref": "alec", "given": "Alec", "born": "1988-10-22"},
        home | {"ref": "initial", "given": "A", "born": None},
    ]
    a, b = world.rows()
    assert not any({"ada", "alec"} <= group for group in groups(world.dedupe(a + b + three)))


@worlds("french-8", "clinic-60")
@pytest.mark.parametrize("kept", [("sex",), ("given", "sex")])
def test_nearly_blank_rows_are_not_linked(world, kept):
    a, b = world.rows()
    blank = {name: a[0][name] for name in kept}
    a, b = [*a, blank | {"ref": "x"}], [*b, blank | {"ref": "y"}]
    assert ("x", "y") not in pairs(world.link(a, b))
    assert not any({"x", "y"} <= group for group in groups(world.dedupe(a + b)))


@worlds("german-10", sizes=(10, 100))
def test_pairs_in_no_block_count_against_recall(world):
    a, lost = world.rows(overlap=1)[0], 4 * world.size // 10
    b = [row | {"ref": f"B{n}"} | ({"born": None} if n < lost else {}) for n, row in enumerate(a)]
    run = world.link(a, b, spec=f'blocking = [["{world.headers["born"]}"]]\n')
    found = run.evaluate(pl.DataFrame({"id_a": [row["ref"] for row in a], "id_b": [row["ref"] for row in b]}))
    assert math.isclose(found["recall"], 0.6) and found["lost_to_blocking"] == lost
