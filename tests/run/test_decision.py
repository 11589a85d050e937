import json

import polars as pl
import pytest
from click.testing import CliRunner

import linkwright as lw
from linkwright.cli.main import cli
from linkwright.errors import InputError, SpecError
from linkwright.synth.register import register


@pytest.fixture(scope="module")
def files():
    return register(800, 1200, noise=3, seed=3)


@pytest.fixture(scope="module")
def run(files):
    died = pl.when(pl.int_range(pl.len()) % 10 == 0).then(pl.lit("28/02/2020"))
    a, b = files.a.with_columns(died=died), files.b.with_columns(seen=pl.lit("2021-01-15"))
    return lw.link(a, b, id="rid", ignore="died,seen")


def ids(frame):
    return set(frame.select("id_a", "id_b").rows())


def rule(when, action="veto"):
    return f'[[rules]]\nname = "r"\nwhen = "{when}"\naction = "{action}"\n'


def test_loose_bounds_change_nothing_and_a_reset_undoes_tight_ones(run):
    assert run.decide(max_false_rate=0.5, max_missed_rate=0.5).links.equals(run.links)
    tight = run.decide(max_false_rate=1e-5)
    assert tight.summary["estimated_false_links"] <= 1e-5 * tight.links.height + 0.005
    assert tight.possible.height > 0
    assert ids(tight.links) | ids(tight.possible) == ids(run.links)
    assert tight.decide(reset=True).links.equals(run.links)


def test_decide_rewrites_a_saved_run_and_its_spec_repeats_it(files, tmp_path):
    files.write(tmp_path)
    a, b, out = (str(tmp_path / name) for name in ("a.csv", "b.csv", "run"))
    for command in (
        ["link", a, b, "-o", out, "--duplicates=no", "--max-false-rate", "0.001"],
        ["decide", out, "--upper=25", "--lower=12"],
    ):
        assert CliRunner().invoke(cli, command).exit_code == 0
    links, possible = (pl.read_csv(f"{out}/{name}.csv") for name in ("links", "possible"))
    assert links["weight"].min() > 25 >= possible["weight"].max() >= possible["weight"].min() >= 12
    assert json.loads((tmp_path / "run/summary.json").read_text())["decision"]["upper"] == 25
    assert ids(lw.link(a, b, spec=f"{out}/spec.toml").links) == ids(links)
    refused = CliRunner().invoke(cli, ["decide", out, "--max-false-rate", "5"])
    assert (refused.exit_code, "from 0 to 1" in refused.output) == (2, True)


def test_a_veto_reads_dates_in_any_form_and_lists_what_it_stops(run, files, tmp_path):
    dead, vetoed = set(files.a["rid"][::10]), run.decide(spec=rule("b.seen > a.died"))
    stopped = {pair for pair in ids(run.links) if pair[0] in dead}
    assert stopped and not dead & set(vetoed.links["id_a"])
    assert ids(run.links) - stopped <= ids(vetoed.links)
    assert ids(vetoed.violations.filter(pl.col("probability") > 0.5)) == stopped
    assert vetoed.summary["decision"]["rules"][0]["likely_matches"] == len(stopped)
    assert ids(pl.read_csv(vetoed.save(tmp_path / "run") / "violations.csv")) == ids(vetoed.violations)
    assert lw.load(tmp_path / "run").decide(spec="format = 1\n").links.equals(run.links)
    days = "days_b.seen - days_a.died = 322"
    assert run.decide(spec=rule(days)).links.equals(vetoed.links)
    assert 'breaks the rule "r"' in str(vetoed.explain(*min(stopped)))


def test_a_review_rule_turns_links_into_possible_links(run):
    held = run.decide(spec=rule("level.surname = 'disagree' AND a.sex = 'F'", "review"))
    assert held.possible.height > 0
    assert ids(held.possible) == ids(run.links) - ids(held.links) == ids(held.violations) & ids(run.links)


@pytest.mark.parametrize(
    ("when", "message"),
    [
        ("sex = 'F'", "say whose"),
        ("a.sex", "not true or false"),
        ("level.sex = 'disagre'", "has no level"),
        ("level.sx = 'exact'", 'Did you mean "sex"'),
    ],
)
def test_a_faulty_rule_is_named(run, when, message):
    with pytest.raises(SpecError, match=message):
        run.decide(spec=rule(when))


@pytest.fixture(scope="module")
def doubled(files):
    b = files.b.with_columns(who="rid")
    return lw.link(
        files.a,
        pl.concat([b, b.with_columns(rid=pl.col("rid") + "x")]),
        id="rid",
        person=[None, "who"],
        duplicates="no",
    )


@pytest.mark.parametrize("assignment", ["probability", "greedy", "sum", "winkler"])
def test_all_the_rows_of_a_person_link_to_one_partner(doubled, assignment):
    links = doubled.decide(assignment=assignment, max_false_rate=0.01).links
    copies = links.filter(pl.col("id_b").str.ends_with("x")).with_columns(pl.col("id_b").str.head(-1))
    assert 2 * copies.height == links.height > 800
    assert ids(copies) <= ids(links)
    assert links["id_b"].is_unique().all()


def test_many_to_one_lets_several_records_of_a_share_one_of_b(files):
    a = pl.concat([files.a, files.a.head(100).with_columns(rid=pl.col("rid") + "x")])
    run = lw.link(a, files.b, id="rid", duplicates="no")
    assert run.links["id_b"].is_unique().all()
    shared = run.decide(assignment="many-to-one").links
    assert shared["id_a"].is_unique().all()
    assert shared["id_b"].is_duplicated().sum() > 90


def test_a_match_update_links_the_rest_and_merges(files, run, tmp_path):
    earlier = pl.concat([run.links.select("id_a", "id_b").head(200), pl.DataFrame({"id_a": "gone", "id_b": "too"})])
    update = lw.link(files.a, files.b, id="rid", linked=earlier)
    assert not set(earlier["id_a"]) & set(update.candidates["id_a"])
    assert len(ids(update.merged) ^ ids(run.links)) < 20
    merged = pl.read_csv(lw.load(update.save(tmp_path / "one")).save(tmp_path / "two") / "merged.csv")
    assert ids(merged.filter(~pl.col("new"))) == ids(earlier)
    assert ids(merged.filter("new")) == ids(update.links)
    with pytest.raises(InputError, match="id_a belongs to the first file"):
        lw.link(files.b, files.a, id="rid", linked=earlier)


def test_vetoes_and_bounds_hold_in_a_deduplication(files):
    both = pl.concat([files.a, files.b])
    plain = lw.dedupe(both, id="rid")

    def sexes(run):
        joined = run.clusters.join(both.rename({"rid": "id"}), on="id")
        return joined.group_by("cluster").agg(pl.col("sex").drop_nulls().n_unique())["sex"].max()

    assert (sexes(plain), sexes(plain.decide(spec=rule("a.sex < b.sex")))) == (2, 1)
    tight = plain.decide(max_false_rate=1e-4)
    assert tight.summary["estimated_false_links"] <= 1e-4 * tight.summary["links"] + 0.005
    assert ids(plain.links) - ids(tight.links) == ids(tight.possible) != set()
    assert plain.decide(upper=30).links.height < plain.links.height


def test_review_decisions_outlast_new_thresholds(run, tmp_path):
    surest = run.links.sort("weight").row(-1)[:2]
    review = lw.Review(run.decide().save(tmp_path / "run"), reviewer="R")
    review.decide(*surest, "non-match")
    review.apply()
    expected = ids(run.decide(upper=20).links) - {surest}
    assert ids(lw.load(tmp_path / "run").decide(upper=20).links) == expected
