import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import linkwright as lw
from linkwright.model import em, kernels
from linkwright.synth.register import register

DATA = Path(__file__).parents[3] / "shared" / "data"


def pairs(run):
    return set(run.links.select("id_a", "id_b").rows())


@pytest.fixture(scope="module")
def larger():
    files = register(8000, 16000, noise=2, seed=21)
    return files, lw.link(files.a, files.b, id="rid")


def test_few_errors_and_an_honest_count_of_them(larger):
    files, run = larger
    found = run.evaluate(files.truth)
    assert found["errors"] < 0.025 * found["true_pairs"]
    assert 0.5 < (found["estimated_false_links"] + found["estimated_missed_links"]) / found["errors"] < 2
    assert run.summary["converged"] and run.model.mixture.matches == pytest.approx(found["true_pairs"], rel=0.02)


def test_the_estimates_are_sums_of_probabilities(linked):
    chance, summary = linked.linkage.pairs["probability"].to_numpy(), linked.summary
    assert summary["links"] == (chance > 0.5).sum() == linked.links.height
    assert summary["estimated_false_links"] == pytest.approx((1 - chance[chance > 0.5]).sum(), abs=0.01)
    missed = chance[chance <= 0.5].sum() + summary["estimated_never_compared"]
    assert summary["estimated_missed_links"] == pytest.approx(missed, abs=0.02)


def test_an_explanations_terms_add_up_to_the_score(larger):
    _, run = larger
    named = set()
    for pair in run.candidates.filter(pl.col("probability").is_between(0.001, 0.999)).head(150).iter_rows(named=True):
        found = run.explain(pair["id_a"], pair["id_b"])
        bits = {term.name: term.bits for term in found.terms}
        named |= bits.keys()
        assert 1 / (1 + 2 ** -sum(bits.values())) == pytest.approx(pair["probability"], abs=1e-6)
        assert sum(bits.values()) - bits["prior"] - bits["one-to-one"] == pytest.approx(pair["weight"], abs=1e-4)
    assert {"classes", "household", "surname"} <= named


def test_a_pair_that_no_rule_allows_is_explained_as_never_compared(noisy):
    run = lw.link(noisy.a, noisy.b, id="rid", spec='blocking = [["dob"]]\n')
    a, b = noisy.a.drop_nulls().sort("dob")["rid"][0], noisy.b.drop_nulls().sort("dob")["rid"][-1]
    assert run.explain(a, b).compared.startswith("Never compared")
    found = run.evaluate(noisy.truth)
    assert found["lost_to_blocking"] > 50
    assert 1 / 3 < run.summary["estimated_never_compared"] / found["lost_to_blocking"] < 3


def test_a_housemates_move_supports_a_pair_and_a_move_elsewhere_weakens_it(larger):
    _, run = larger
    kept, mixture = run.linkage.pairs, run.model.mixture
    alone = (mixture.log_odds(kept["cells"].to_numpy()) - mixture.prior_log_odds) / np.log(2)
    gain, state = kept["weight"].to_numpy() - alone, kept["_household"].to_numpy()
    assert gain[state == kernels.ALONG].min() > -1e-6 and gain[state == kernels.ALONG].max() > 3
    assert gain[state == kernels.ELSEWHERE].max() < 1e-6 and gain[state == kernels.ELSEWHERE].min() < -0.1
    assert np.abs(gain[state == kernels.UNUSED]).max() < 1e-6


@pytest.mark.parametrize("shared", ["dob", "first_name"])
def test_twins_and_sons_named_after_fathers_stay_apart(larger, shared):
    files, run = larger
    a, b = (frame.join(files.truth, on="rid") for frame in (files.a, files.b))
    kin = a.join(b, on=[shared, "surname", "street_number", "postcode"]).filter(
        pl.col("entity") != pl.col("entity_right")
    )
    kin = set(kin.select("rid", "rid_right").rows())
    assert len(kin) > 5 and len(kin & pairs(run)) <= 0.2 * len(kin)


def test_files_with_nobody_in_common_get_almost_no_link_and_a_warning():
    files = register(8000, 16000, overlap=0, seed=22)
    run = lw.link(files.a, files.b, id="rid")
    assert run.links.height <= 20 and "nobody in common" in " ".join(run.summary["warnings"])


def test_a_saved_model_or_spec_gives_the_same_links(noisy, linked, tmp_path):
    folder = linked.save(tmp_path / "run")
    assert lw.load(folder).links.equals(linked.links)
    assert lw.link(noisy.a, noisy.b, id="rid", model=folder / "model.json").links.equals(linked.links)
    assert lw.link(noisy.a, noisy.b, spec=folder / "spec.toml").links.equals(linked.links)


def test_a_saved_model_holds_no_value_and_serves_other_files(noisy, linked):
    text = json.dumps(json.loads(linked.model.dumps())).upper()
    assert not [name for name in noisy.a["surname"].drop_nulls().cast(pl.String) if f'"{name.upper()}"' in text]
    other = register(600, 3000, overlap=0.2, noise=2, seed=13)
    run = lw.link(other.a, other.b, id="rid", model=linked.model)
    assert run.evaluate(other.truth)["errors"] < 15 and run.model.mixture.matches == pytest.approx(120, rel=0.15)


def test_converged_is_false_at_the_cap(noisy, monkeypatch):
    fit = em.fit
    monkeypatch.setattr(em, "fit", lambda *given, **named: fit(*given, **named | {"max_iterations": 1}))
    summary = lw.link(noisy.a, noisy.b, id="rid").summary
    assert not summary["converged"] and "did not converge" in " ".join(summary["warnings"])


def test_every_row_of_a_repeated_person_is_linked_unless_the_file_is_declared_clean():
    files = register(2000, 3000, duplicates=0.2, seed=14)
    run = lw.link(files.a, files.b, id="rid")
    found = run.evaluate(files.truth)
    assert found["recall"] > 0.98 and found["precision"] > 0.985
    assert run.summary["people"]["links"] == pytest.approx(1200, rel=0.02) and run.summary["repeated_rows"][1] > 200
    assert lw.link(files.a, files.b, id="rid", duplicates="no").links["id_a"].is_unique().all()


def test_a_person_column_links_even_the_rows_that_show_nothing(noisy, linked):
    a, b = linked.links.sort("weight").row(-1)[:2]
    table = noisy.b.cast(pl.String).with_columns(patient=pl.col("rid") + "p")
    table = pl.concat([table, pl.DataFrame({"rid": ["blank"], "patient": [f"{b}p"]})], how="diagonal")
    assert {(a, b), (a, "blank")} <= pairs(lw.link(noisy.a, table, id="rid", person=[None, "patient"]))


@pytest.mark.parametrize(("name", "most"), [("ons_census_cis", 10), ("febrl4", 1), ("union_army", 3200)])
def test_public_sets(name, most):
    if not (DATA / name).exists():
        pytest.skip("the public sets are not here")
    run = lw.link(DATA / name / "a.csv", DATA / name / "b.csv", id="rid")
    assert run.evaluate(DATA / name / "truth.csv")["errors"] <= most
