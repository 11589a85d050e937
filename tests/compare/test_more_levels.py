import numpy as np
import polars as pl
import pytest

import linkwright as lw
from linkwright.compare.cells import BINS
from linkwright.compare.comparer import Comparer
from linkwright.compare.encode import encode
from linkwright.compare.more_levels import passes_check
from linkwright.errors import SpecError
from linkwright.records.read import read
from linkwright.spec.types import Field


def level(kind, levels, x, y):
    tables = [read(pl.DataFrame({"v": [value]}), name="t") for value in (x, y)]
    records, first = encode([Field("v", kind, levels=tuple(levels))], tables), np.zeros(1, int)
    cell = Comparer.of(records).cells(*records.codes, first, first)[0, 0]
    return ["missing", "disagree", "exact", *levels][cell // BINS]


KM, MAIL = ["km:111", "km:112", "km:344"], ["mailbox", "username", "domain"]
CHECKED = ["mistyped:luhn", "invalid:luhn"]


@pytest.mark.parametrize(
    ("kind", "levels", "x", "y", "expected"),
    [
        ("location", KM, "10, 20", "11.0 20", "km:112"),  # a degree of latitude is 111.195 km
        ("location", KM, "60 179.5", "60 -179.5", "km:111"),  # across the date line
        ("location", KM, "51.5074,-0.1278", "(48.8566, 2.3522)", "km:344"),  # London to Paris is 343.6
        ("location", KM, "10 20", "10 40", "disagree"),
        ("location", KM, "10 20", "10.000001 20", "exact"),
        ("location", KM, "0 0", "0 0", "missing"),
        ("location", KM, "91 0", "10 0", "missing"),
        ("list", ["shared:2", "shared:1"], "b; a c", "A C|b|b", "exact"),
        ("list", ["shared:2", "shared:1"], ["a", "b", "c"], "c, a, d", "shared:2"),
        ("list", ["shared:2", "shared:1"], "new york, rome", "york, rome", "shared:1"),
        ("list", ["shared:1"], "a, b", "c", "disagree"),
        ("email", MAIL, "a.b+shop@x.org", "AB@x.org", "mailbox"),
        ("email", MAIL, "ab@x.org", "ab@y.org", "username"),
        ("email", MAIL, "ab@x.org", "cd@x.org", "domain"),
        ("phone", ["last_digits:7"], "613 555 0142", "555-0142", "last_digits:7"),
        ("phone", ["last_digits:7"], "613 555 0142", "613 556 0142", "disagree"),
        ("code", CHECKED, "046 454 286", "046 454 287", "mistyped:luhn"),
        ("code", CHECKED, "046 454 286", "123 456 789", "invalid:luhn"),
        ("code", CHECKED, "046 454 286", "79927398713", "disagree"),
    ],
)
def test_levels(kind, levels, x, y, expected):
    assert level(kind, levels, x, y) == level(kind, levels, y, x) == expected


@pytest.mark.parametrize(
    ("scheme", "valid"),
    [
        ("luhn", "79927398713"),
        ("mod11", "9434765919"),
        ("mod11", "080442957X"),
        ("ean", "4006381333931"),
        ("mod97", "3214282912345698765432161182"),
    ],
)
def test_a_check_digit_catches_every_wrong_digit(scheme, valid):
    wrong = [valid[:at] + d + valid[at + 1 :] for at in range(len(valid)) for d in "0123456789" if d != valid[at]]
    assert passes_check(pl.Series([valid, "É1", *wrong]), scheme).tolist() == [True] + [False] * (len(wrong) + 1)


def test_only_a_registered_function_runs(tmp_path, monkeypatch):
    @lw.comparison
    def backwards(x, y):
        return x == y[::-1]

    assert level("text", ["python:backwards"], "leon", "Noel") == "python:backwards"
    assert level("text", ["python:backwards"], "leon", "Joel") == "disagree"
    with pytest.raises(SpecError, match="no registered function"):
        level("text", ["python:as_long"], "leon", "Joel")
    (tmp_path / "own.py").write_text(
        "import linkwright\n@linkwright.comparison\ndef as_long(x, y): return len(x) == len(y)"
    )
    monkeypatch.setenv("LINKWRIGHT_COMPARISONS", str(tmp_path / "own.py"))
    assert level("text", ["python:as_long"], "leon", "Joel") == "python:as_long"


def test_two_columns_of_degrees_and_a_list_link_with_their_default_levels():
    rng = np.random.default_rng(0)
    lists = [";".join(f"t{t}" for t in rng.integers(3000, size=4)) for _ in range(300)]
    a = pl.DataFrame({"lat": rng.uniform(40, 60, 300), "lon": rng.uniform(-9, 9, 300), "tags": lists})
    a = a.with_columns(year=rng.integers(1930, 2000, 300))
    b = a.with_columns(pl.col("lat") + 0.004, pl.col("tags") + ";more")
    spec = """fields = [
        { name = "home", kind = "location", read = [{ columns = ["lat", "lon"] }] },
        { name = "tags", kind = "list" },
        { name = "year", kind = "year" },
    ]"""
    links = lw.link(a, b, spec=spec).links
    assert links["id_a"].to_list() == links["id_b"].to_list() == [str(row + 1) for row in range(300)]
