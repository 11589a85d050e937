import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from pytest import approx

import linkwright as lw
from linkwright.cli.main import cli
from linkwright.quality.sensitivity import Evidence, shift
from linkwright.synth.census import census
from linkwright.synth.register import register

FIELDS = ["FNAME", "BDAY", "BMONTH", "BYEAR", "SEX"]
MADE = census(400, 1600)
A, B = (side.join(MADE.truth, on="rid") for side in (MADE.a, MADE.b))
MATCHES = A.join(B, on="entity").select(id_a="rid", id_b="rid_right")


def estimate(a=MADE.a, b=MADE.b, **options):
    return lw.estimate(a, b, **{"id": "rid", "fields": FIELDS, "block": "CD"} | options)


def agreement(on=None):
    """Each pair's agreement on each column, by a plain join."""
    pairs = A.join(B, on=on) if on else A.join(B, how="cross")
    return pairs.select(pl.col(name) == pl.col(f"{name}_right") for name in A.drop("rid", *[on] * bool(on)).columns)


@pytest.mark.parametrize("block", [None, "CD", "ISN"])
def test_complete_labels_give_the_counted_m_and_u_with_binomial_errors(block):
    pairs, found = agreement(block), estimate(block=block, labels=MATCHES)
    matches = pairs["entity"].sum()
    assert (found.method, found.pairs, found.matches) == ("labelled", pairs.height, approx(matches))
    for name in FIELDS[:4]:
        m, u = pairs.filter("entity")[name].mean(), pairs.filter(~pl.col("entity"))[name].mean()
        field = found.fields[name]
        assert (field.m, field.u, field.direct_u) == approx((m, u, pairs[name].mean()))
        assert field.m_se == approx(np.sqrt(m * (1 - m) / matches), rel=0.05)


def test_a_union_of_rules_counts_each_pair_once_with_its_partial_level():
    spec = """blocking = [["CD"], ["SURNAME:initial", "SEX"]]
    fields = [{ name = "BYEAR", kind = "year", levels = ["within:1"] }]"""
    pairs = A.join(B, how="cross").filter(
        (pl.col("CD") == pl.col("CD_right"))
        | (pl.col("ISN") == pl.col("ISN_right")) & (pl.col("SEX") == pl.col("SEX_right"))
    )
    gap = (pairs["BYEAR"].cast(int) - pairs["BYEAR_right"].cast(int)).abs()
    found = lw.estimate(MADE.a, MADE.b, id="rid", spec=spec, method="conventional")
    assert found.pairs == pairs.height
    assert found.table["u"].to_list() == approx([(gap == 0).mean(), (gap == 1).mean(), (gap > 1).mean()])


def test_global_m_counts_the_matches_outside_the_block():
    blocked, whole = (estimate(block="IFN", labels=MATCHES, global_m=each).fields["FNAME"].m for each in (False, True))
    assert blocked > 0.99
    assert whole == approx(agreement("entity")["FNAME"].mean())


def test_u_straight_from_the_files():
    pairs = agreement("CD")
    agreeing, direct = pairs["BYEAR"].sum(), {"method": "direct", "matches": 400, "m": 0.94}
    assert estimate(**direct, u_from="global").fields["BYEAR"].u == approx(agreement()["BYEAR"].mean())
    assert estimate(**direct, u_from="block").fields["BYEAR"].u == approx(agreeing / pairs.height)
    assert estimate(**direct).fields["BYEAR"].u == approx((agreeing - 400 * 0.94) / (pairs.height - 400))
    sampled = estimate(**direct, block=None, u_from="block", sample=50_000)
    assert sampled.pairs == 640_000
    assert sampled.fields["BMONTH"].u == approx(agreement()["BMONTH"].mean(), abs=0.004)


def test_conventional_weights_take_the_share_of_pairs_for_u():
    share = agreement("CD")["SEX"].mean()
    weights = estimate(method="conventional", settings={"sex": {"m": 0.99}}).fields["SEX"].weights
    assert (weights["agree"], weights["disagree"]) == approx(np.log2([0.99 / share, 0.01 / (1 - share)]))


def test_an_earlier_estimate_gives_m_to_a_proxy_and_decay_lowers_it(tmp_path):
    earlier = estimate(labels=MATCHES)
    earlier.save(path := tmp_path / "earlier.json")
    own = {"SURNAME": {"proxy": "FNAME"}, "BYEAR": {"decay": 0.25}}
    found = estimate(fields=[*FIELDS, "SURNAME", "MST"], method="labelled", earlier=path, settings=own)
    assert found.fields["BDAY"].m == approx(earlier.fields["BDAY"].m)
    assert found.fields["SURNAME"].m == approx(earlier.fields["FNAME"].m)
    assert found.fields["BYEAR"].m == approx(0.75 * earlier.fields["BYEAR"].m + 0.25 * agreement()["BYEAR"].mean())
    assert 'No known match shows "MST"' in found.warnings[0]


def test_a_departure_from_an_earlier_estimate_is_a_warning_and_a_low_m_a_note(tmp_path):
    estimate().save(path := tmp_path / "earlier.json")
    spoilt = MADE.b.with_columns(BDAY=pl.when(pl.int_range(pl.len()) % 3 == 0).then(pl.lit("1")).otherwise("BDAY"))
    (warning,) = estimate(b=spoilt, earlier=path).warnings
    assert warning.startswith('m for "BDAY" is 0.')
    found = estimate(b=spoilt)
    assert not found.warnings
    assert any('m is below 0.8 for "BDAY"' in text for text in found.notes)


def test_stopping_at_the_cap_is_not_convergence():
    found = estimate(max_iterations=2)
    assert (found.converged, found.iterations) == (False, 2)
    assert "did not converge in 2 iterations" in found.warnings[0]


def test_neither_row_order_nor_threads_nor_the_order_of_the_files_matter():
    first = estimate()
    for other in estimate(MADE.a.reverse(), MADE.b.reverse(), threads=1), estimate(MADE.b, MADE.a):
        assert other.table["m"].to_list() == approx(first.table["m"].to_list(), abs=1e-4)


def test_within_one_file():
    found = estimate(pl.concat([MADE.a, MADE.b]), None)
    sizes = pl.concat([A, B])["CD"].value_counts()["count"]
    assert found.pairs == (sizes * (sizes - 1) // 2).sum()
    assert (found.method, found.matches) == ("textbook", approx(400, rel=0.05))


def test_the_default_keeps_housemates_out_when_some_records_have_no_match():
    made = register(1500, 3000)
    found, two = (lw.estimate(made.a, made.b, id="rid", classes=each) for each in (None, 2))
    assert found.matches == approx(900, rel=0.05)
    assert two.matches > 1.2 * 900
    assert "A third class" in found.notes[0]


def test_sensitivity_counts_the_links_that_change():
    fitted, *rest = estimate(labels=MATCHES, sensitivity=True).sensitivity
    assert (fitted.gained, fitted.lost, fitted.links - fitted.false + fitted.missed) == (0, 0, 400)
    assert all(each.links == fitted.links + each.gained - each.lost for each in rest)
    links = [each.links for each in rest if each.parameter == "u" and each.field is None]
    assert links == sorted(links, reverse=True)
    assert links[-1] < fitted.links


def test_doubling_the_odds_of_an_m_of_a_half_makes_it_two_thirds():
    field = Evidence("a", np.array([True, False, False]), np.array([True, True, False]), 0.5, 0.1)
    assert np.exp(shift(field, "m", 2)) == approx([4 / 3, 2 / 3, 1])


def test_a_file_that_repeats_people_is_not_held_to_one_to_one():
    twice = pl.concat([MADE.b, MADE.b.with_columns(rid="x" + pl.col("rid"))])
    found = estimate(b=twice, duplicates=["no", "yes"])
    assert (found.method, found.matches, found.warnings) == ("textbook", approx(800, rel=0.05), [])


def test_a_block_with_no_pair_is_said_plainly():
    found = estimate(b=MADE.b.with_columns(CD="x" + pl.col("CD")), method="three-class")
    assert (found.pairs, found.matches) == (0, 0)
    assert "has no pair" in found.warnings[-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "texbook"}, 'Did you mean "textbook"'),
        ({"tolerence": 1}, 'Did you mean "tolerance"'),
        ({"fields": "FNAME,BDYA"}, 'Did you mean "BDAY"'),
        ({"fields": "CD"}, "No field is left"),
        ({"settings": {"SEX": {"m": 1.5}}}, "m is 1.5"),
        ({"settings": {"SXE": {"m": 0.5}}}, '"SXE", which is no field'),
        ({"method": "labelled"}, "needs labels"),
        ({"sample": 100}, "needs every pair"),
        ({"sample": 100, "method": "textbook", "labels": MATCHES}, "labels go with sample only"),
        ({"block": "DC"}, '--block: there is no column "DC"'),
        ({"bound_p": True, "p_range": (0.5, 1)}, "one match for each record of the smaller file"),
        ({"earlier": __file__}, "is not an estimate"),
        ({"labels": MATCHES.select(id_a="id_b", id_b="id_a")}, "no record of that file has this id"),
        ({"labels": MATCHES.with_columns(match=pl.lit("perhaps"))}, 'match is "perhaps" on row 1'),
        ({"labels": MATCHES[[0, 0]].with_columns(match=pl.Series([0, 1]))}, "rows 1 and 2 call the same pair"),
    ],
)
def test_bad_input_gets_a_message(options, message):
    with pytest.raises(lw.LinkwrightError, match=message):
        estimate(**options)


def test_the_command_prints_what_the_function_returns(tmp_path):
    MADE.write(tmp_path)
    command = ["estimate", str(tmp_path / "a.csv"), str(tmp_path / "b.csv"), "--id", "rid", "--block", "CD"]
    command += ["--fields", ",".join(FIELDS), "--method", "textbook", "--set", "SEX.missing=level", "--bound-p"]
    expected = estimate(method="textbook", settings={"SEX": {"missing": "level"}}, bound_p=True)
    printed = json.loads(CliRunner().invoke(cli, [*command, "--json"]).stdout)
    assert printed == expected.to_dict()
    assert {"pairs", "p", "matches", "iterations", "converged", "warnings"} < printed.keys()
    assert printed["fields"]["SEX"]["weights"].keys() == {"agree", "disagree", "missing"}
    assert CliRunner().invoke(cli, command).stdout == f"{expected}\n"
    refused = CliRunner().invoke(cli, [*command, "--m-range", "0.9", "0.8"])
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert "contradict" in refused.stderr
