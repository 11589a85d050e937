import re

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from reviewed import FIRST, LAST, answer, chromium, noisy, people, saved, three_pairs

import linkwright as lw
from linkwright.cli.main import cli
from linkwright.errors import InputError, SpecError
from linkwright.report import figures
from linkwright.report.subgroups import _shown, subgroups


def words(path):
    return " ".join(re.sub(r"<style.*?</style>|<[^>]*>", " ", path.read_text(), flags=re.DOTALL).split())


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    run = saved(tmp_path_factory.mktemp("report") / "run")
    review = lw.Review(run, "Zebedee")
    review.decide(*review.queue().row(0), "unsure", note="a private remark")
    answer(review, "audit", limit=30)
    review.apply().report(run / "report.html", truth=noisy().truth)
    return run


def test_it_states_the_runs_figures(audited):
    run, text = lw.load(audited), words(audited / "report.html")
    true, audit = run.evaluate(noisy().truth), run.summary["review"]["audit"]
    assert f"{run.summary['links']:,} links" in text and f"Of {true['true_pairs']:,} true pairs" in text
    assert f"to {audit['false_links']['high']:,.0f}" in text and "cannot see a match that was never compared" in text
    assert (audited / "report.html").read_text().count("<svg") == 7


def test_it_shows_no_individual(audited):
    made, text = noisy(), words(audited / "report.html")
    values = {
        each
        for side in (made.a, made.b)
        for name in ("rid", "dob", "street", "postcode")
        for each in side[name].drop_nulls()
    }
    assert not [value for value in values if len(value) > 4 and value in text]
    assert "Zebedee" not in text and "private remark" not in text and str(audited.parent) not in text


def test_it_opens_with_no_request_and_nothing_overflows(audited):
    with chromium() as browser:
        page, asked = browser.new_page(), []
        page.on("request", lambda request: asked.append(request.url))
        page.goto((audited / "report.html").as_uri())
        assert asked == [(audited / "report.html").as_uri()]
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_small_run_shows_no_value_even_from_its_warnings_and_goes_stale(tmp_path):
    a, b = (each.rename({"surname": "<b>$x^$ surname"}) for each in three_pairs())
    a = a.with_columns(dob=pl.col("dob").replace("1954-05-09", 'born "Tuesday" (?)'))
    run = lw.link(
        a,
        b,
        id="rid",
        spec='[[fields]]\nname = "dob"\nkind = "date"\n[[fields]]\nname = "<b>$x^$ surname"\nkind = "surname"\n',
    )
    run.save(tmp_path / "run")
    assert "Tuesday" in str(run.summary["warnings"])
    assert CliRunner().invoke(cli, ["report", str(tmp_path / "run")], catch_exceptions=False).exit_code == 0
    page = (tmp_path / "run/report.html").read_text()
    assert "not a date" in page and "&lt;b&gt;$x^$ surname" in page and "<b>$" not in page
    assert not [value for value in (*LAST, *FIRST, "Tuesday", "1960s") if value in page]
    run.save(tmp_path / "run")
    assert not (tmp_path / "run/report.html").exists()
    (tmp_path / "run/report.html").write_text(page)
    review = lw.Review(tmp_path / "run")
    review.decide("a1", "b1", "non-match")
    review.apply()
    assert not (tmp_path / "run/report.html").exists()


def test_a_dedupe_and_an_empty_run(tmp_path):
    run = lw.dedupe(people("r", [0, 0, 0, 1, 1, 2]), id="rid")
    assert figures.cluster_sizes(run.linkage) == {"1": 1, "2": 1, "3": 1}
    truth = pl.DataFrame({"rid": [f"r{at}" for at in range(1, 7)], "entity": [0, 0, 0, 1, 2, 3]})
    assert "75.0% of pairs are true" in words(run.report(tmp_path / "dedupe.html", truth=truth))
    empty = lw.link(people("a", [0]), people("b", []), id="rid")
    assert "No pair scored" in words(empty.report(tmp_path / "empty.html"))


def test_faults_are_named(audited, tmp_path):
    with pytest.raises(SpecError, match='column "tribe"'):
        lw.load(audited).report(tmp_path / "report.html", by="tribe")
    with pytest.raises(InputError, match="End its name in .html"):
        lw.load(audited).report(audited / "links.csv")


@pytest.mark.parametrize(
    ("sizes", "shown"),
    [
        ([50, 20, 10], {"x": 50, "y": 20, "z": 10}),
        ([50, 20, 3], {"x": 50, "all others": 23}),  # or else the 3 could be found by subtraction
        ([50, 6, 5], {"x": 50, "all others": 11}),
        ([50, 9, 0], {}),
        ([4, 3, 2], {}),
    ],
)
def test_small_subgroups_are_pooled(sizes, shown):
    group, names = _shown(np.repeat([0, 1, 2], sizes), ["x", "y", "z"], np.ones(sum(sizes), bool))
    assert dict(zip(names, np.bincount(group), strict=False)) == shown


def test_one_persons_many_rows_are_no_subgroup():
    assert _shown(np.repeat([0, 1], [50, 200]), ["x", "y"], np.arange(250) <= 50)[1] == []


def test_link_rates_by_subgroup(audited):
    run = lw.load(audited)
    rates = subgroups(run.linkage, ["sex"]).filter(side=0, variable="sex", subgroup="F")
    women = noisy().a.filter(sex="F")["rid"]
    assert rates.select("records", "linked").row(0) == (
        len(women),
        pytest.approx(women.is_in(run.links["id_a"].implode()).mean()),
    )
    assert subgroups(run.linkage, ["surname"])["records"].min() >= 10


def test_errors_across_thresholds():
    curve = figures.trade_off(np.array([0.9, 0.6, 0.2]), np.array([0.9, 0.6, 0.2]), outside=1)
    at = np.searchsorted(figures.THRESHOLDS, 0.5)
    assert [curve[name][at] for name in ("false", "missed", "precision", "recall")] == pytest.approx(
        [0.5, 1.2, 0.75, 1.5 / 2.7]
    )


def test_notebook_displays():
    a, b = (each.with_columns(rid="<i>" + pl.col("rid")) for each in three_pairs())
    run = lw.link(a, b, id="rid")
    shown = [each._repr_html_() for each in (run, run.model, run.explain("<i>a1", "<i>b1"))]
    assert all("<svg" in each and "<table" in each for each in shown)
    assert "3 links" in shown[0] and "&lt;i&gt;a1" in shown[2] and "<i>a1" not in shown[2]
