"""Appendix A and section 5 of Samuels (2012)."""

import importlib.util
import sys
from pathlib import Path

import polars as pl
import pytest
from pytest import approx

import linkwright as lw
from linkwright.synth.census import census


def toy(missing):
    a, b = (
        pl.DataFrame(
            {"IDENT": [f"P{at + 1:02}" for at in range(len(sexes))], "SEX": [x.strip() or None for x in sexes]}
        )
        for sexes in ("MFMFMFMF F", "MFMMMFMFMFMF FMFMF F")
    )
    matches = a.select(id_a="IDENT", id_b="IDENT")
    return lw.estimate(a, b, id="IDENT", fields="SEX", labels=matches, missing=missing)


@pytest.mark.parametrize(
    ("missing", "m", "u", "weights"),
    [
        ("disagree", [0.800, 0.200], [0.384, 0.616], [1.058, -1.622, -1.622]),
        ("ignore", [0.889, 0.111], [0.477, 0.523], [0.898, -2.234, 0.000]),
        ("level", [0.800, 0.100, 0.100], [0.384, 0.421, 0.195], [1.058, -2.074, -0.962]),
    ],
)
def test_appendix_a(missing, m, u, weights):
    found = toy(missing)
    sex = found.fields["SEX"]
    assert (found.pairs, found.matches) == (200, approx(10))
    assert [round(each.m, 3) for each in sex.levels.values()] == m
    assert [round(each.u, 3) for each in sex.levels.values()] == u
    assert [round(sex.weights[key], 3) for key in ("agree", "disagree", "missing")] == weights


def test_a_tied_gap_has_its_share_of_all_the_pairs_in_both_classes():
    sex = toy("tied").fields["SEX"]
    assert (sex.levels["missing"].m, sex.levels["missing"].u, sex.weights["missing"]) == approx((0.19, 0.19, 0))
    assert sex.m == approx(0.81 * 8 / 9)


@pytest.fixture(scope="module")
def study():
    spec = importlib.util.spec_from_file_location("abs_tables", Path(__file__).parents[3] / "benchmarks/abs_tables.py")
    module = sys.modules["abs_tables"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture(scope="module")
def made():
    return census()


WARNINGS = {
    "5.2": [
        "above its bound",
        'near 1 only for "BYEAR", "MST"',
        'near u, or below it, for "IFN"',
        'for "BYEAR" (0.006',
    ],
    "5.4": ["above its bound"],
    "5.8": ["above its bound", 'households, not people: its pairs agree on "SURNAME", "STREET"', "u is far from"],
    "5.9(a)": ["above its bound", "households, not people"],
}


@pytest.mark.parametrize("name", ["5.2", "5.3", "5.4", "5.5", "5.6", "5.7", "5.8", "5.9(a)", "5.9(b)", "5.10"])
def test_textbook_em_fails_where_the_papers_did_and_the_default_never(study, made, name):
    table = study.TABLES[name]
    truth, textbook, default = table.truth(made), table.estimate(made, method="textbook"), table.estimate(made)
    assert study.is_near(textbook, truth) == (not textbook.warnings) == (name not in WARNINGS)
    for part in WARNINGS.get(name, ()):
        assert any(part in text for text in textbook.warnings)
    if name != "5.4":
        assert textbook.matches / truth.matches == approx(table.paper, rel=0.15)
    assert study.is_near(default, truth, m=0.03, matches=0.05)
    assert not default.warnings
    if name == "5.8":
        assert truth.matches == approx(3000)
        assert study.is_near(table.estimate(made, method="three-class"), truth, m=0.03, matches=0.05)
        assert study.is_near(table.estimate(made, method="textbook", starts=2), truth)
        assert table.estimate(made, method="textbook", bound_p=True).matches == approx(3000)
