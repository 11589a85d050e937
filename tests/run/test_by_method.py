"""A spec's [model] table in `link` and `dedupe`."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

import linkwright as lw
from linkwright.synth.census import census

MADE = census(400, 1600)
MATCHES = (
    MADE.a.join(MADE.truth, on="rid")
    .join(MADE.b.join(MADE.truth, on="rid"), on="entity")
    .select(id_a="rid", id_b="rid_right")
)
ROLES = {"FNAME": "person", "BDAY": "person", "BMONTH": "person", "BYEAR": "person", "SEX": "person"}
ROLES |= {"SURNAME": "family", "STREET": "place", "CD": "place"}
RICH = 'frequency = true\ninteractions = "independent - (SURNAME*STREET)"\nmissing = "level"'


def spec(model="", blocking='[["CD"]]'):
    entry = '[[fields]]\nname = "{}"\nkind = "category"\nrole = "{}"\nlevels = []'
    fields = [entry.format(*each) for each in ROLES.items()]
    return "\n".join([f"blocking = {blocking}" if blocking else "", *fields, "[model]", model])


def link(text, a=MADE.a, **options):
    return lw.link(a, MADE.b, id="rid", spec=text, **options)


@pytest.mark.parametrize(
    "model",
    [
        "",
        'method = "textbook"\nu_from = "adjusted"',
        'method = "three-class"',
        'method = "direct"',
        'method = "conventional"',
        'method = "refinement"',
        'method = "moments"',
        'method = "labelled"\nlabels = "matches.csv"',
    ],
)
def test_link_weighs_as_estimate_does(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    MATCHES.write_csv("matches.csv")
    text = spec(f'{model}\ncompare = ["FNAME", "SURNAME", "BDAY", "BMONTH", "BYEAR"]', "[[]]")
    run, found = link(text), lw.estimate(MADE.a, MADE.b, id="rid", spec=text)
    assert run.model.method == found.method
    assert run.model.mixture.matches == approx(found.matches)
    assert run.weights.filter(field="BYEAR", level="exact")["m"].item() == approx(found.fields["BYEAR"].m, abs=1e-4)
    assert run.weights.filter(field="SURNAME", level="exact")["u"].item() == approx(found.fields["SURNAME"].u, rel=0.01)
    assert run.evaluate(MADE.truth)["errors"] <= 16


def test_an_explanation_gives_each_field_its_weight_and_adds_up():
    a = MADE.a.with_columns(SURNAME=pl.when(pl.int_range(pl.len()) % 5 > 0).then("SURNAME"))
    run, found = link(spec(RICH), a), lw.estimate(a, MADE.b, id="rid", spec=spec(RICH))
    id_a, id_b = MATCHES.join(a.filter(pl.col("SURNAME").is_null()), left_on="id_a", right_on="rid").row(0)[:2]
    explained = run.explain(id_a, id_b)
    bits = {term.name: term.bits for term in explained.terms}
    assert bits["SURNAME"] == approx(found.fields["SURNAME"].weights["missing"], abs=1e-4)
    assert bits["CD"] == 0
    shown = dict(run.weights.filter(field="SURNAME").select("level", "weight").rows())
    assert shown["missing"] == approx(bits["SURNAME"], abs=1e-3)
    assert shown["exact"] == approx(found.fields["SURNAME"].weights["agree"], abs=1e-3)
    assert sum(bits[name] for name in ROLES) == approx(explained.weight)
    assert sum(bits.values()) == approx(explained.log2_odds)
    assert run.weights.filter(field="STREET", level="exact")["u"].item() == approx(found.fields["STREET"].u, abs=0.03)


def test_one_stated_m_leaves_a_gap_without_weight():
    a = MADE.a.with_columns(SURNAME=pl.when(pl.int_range(pl.len()) % 5 > 0).then("SURNAME"))
    text = spec('method = "conventional"\nmissing = "level"\nfields = [{ name = "SURNAME", m = 0.95 }]', "[[]]")
    found = lw.estimate(a, MADE.b, id="rid", spec=text).fields["SURNAME"]
    assert found.weights["missing"] == approx(0, abs=1e-6)


def test_two_lone_records_in_a_dedupe_weigh_what_their_pair_does_with_its_gap():
    a = MADE.a.with_columns(SURNAME=pl.when(pl.int_range(pl.len()) % 5 > 0).then("SURNAME"))
    text = spec('method = "conventional"\nfields = [{ name = "SURNAME", missing = "disagree" }]')
    run = lw.dedupe(a, MADE.b, id="rid", spec=text)
    lone = run.clusters.filter(size=2)["id"].implode()
    gaps = a.filter(pl.col("SURNAME").is_null() & pl.col("rid").is_in(lone))
    id_a, id_b = run.links.join(gaps, left_on="id_a", right_on="rid").sort("probability").row(0)[:2]
    explained = run.explain(id_a, id_b)
    assert sum(term.bits for term in explained.terms if term.name == "clusters") == approx(0, abs=0.05)


def test_a_saved_run_gives_the_same_links_by_its_spec_or_its_model(tmp_path):
    run = link(spec(RICH))
    run.save(folder := tmp_path / "run")
    assert lw.load(folder).explain(*MATCHES.row(0)) == run.explain(*MATCHES.row(0))
    assert link(folder / "spec.toml").links.equals(run.links)
    assert link(folder / "spec.toml", model=folder).links.equals(run.links)

    half = link(folder / "spec.toml", MADE.a.head(200), model=folder)
    assert np.array_equal(half.model.mixture.log_tables, run.model.mixture.log_tables)
    assert not any("no longer fits" in text for text in half.summary["warnings"])
    assert half.model.mixture.matches == approx(200, rel=0.03)
    assert half.model.mixture.sizes.sum() == approx(MADE.a.head(200).join(MADE.b, on="CD").height)
    assert any("these differ" in text for text in link(spec(blocking='[["BYEAR"]]'), model=folder).summary["warnings"])


def test_matches_outside_the_block_are_counted_as_missed():
    run = link(spec(blocking='[["BDAY"]]'))
    lost = run.evaluate(MADE.truth)["lost_to_blocking"]
    assert lost > 30
    assert lost / 2 < run.summary["estimated_never_compared"] < 2 * lost


def test_a_small_job_with_no_rules_compares_every_pair(tmp_path):
    run = link(spec(blocking=None))
    assert run.summary["pairs_compared"] == 400 * 1600
    assert link(run.save(tmp_path / "run") / "spec.toml").links.equals(run.links)


def test_a_fit_that_finds_households_warns_and_still_links_one_to_one():
    run = link(spec('method = "textbook"\nfields = [{ name = "SURNAME", u = 1e-6 }, { name = "STREET", u = 1e-4 }]'))
    assert any("households" in text for text in run.summary["warnings"])
    assert any("and the default model" in text for text in run.summary["warnings"])
    assert run.links["id_a"].is_unique().all()


@pytest.mark.parametrize("model", ["", 'labels = "matches.csv"'])
def test_dedupe(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    MATCHES.write_csv("matches.csv")
    run = lw.dedupe(pl.concat([MADE.a, MADE.b]), id="rid", spec=spec(model))
    assert run.model.method == ("labelled" if model else "textbook")
    assert run.evaluate(MADE.truth)["errors"] <= 20
