"""The log, and what its decisions do to a run and to its reruns."""

import json
import sqlite3

import polars as pl
import pytest
from reviewed import FIRST, LAST, answer, links, noisy, people, saved, three_pairs

import linkwright as lw
from linkwright.errors import RunError

ALL = {("a1", "b1"), ("a2", "b2"), ("a3", "b3")}


@pytest.fixture
def run(tmp_path):
    lw.link(*three_pairs(), id="rid").save(tmp_path / "run")
    assert links(tmp_path / "run") == ALL
    return tmp_path / "run"


def decided(run, *decisions, reviewer="one"):
    review = lw.Review(run, reviewer)
    for each in decisions:
        review.decide(*each)
    return review.apply()


def test_decisions_change_the_links_and_undo_restores_them(run):
    before = (run / "links.csv").read_text()
    found = decided(run, ("a1", "b1", "non-match"), ("a4", "b4", "match"), ("a2", "b2", "unsure"))
    assert links(run) == ALL - {("a1", "b1")} | {("a4", "b4")}
    assert found.links.filter(id_a="a4").select("probability", "review").row(0) == (1, "match")
    assert [found.summary["review"][name] for name in ("links_added", "links_removed", "unsure")] == [1, 1, 1]
    assert "review" in found.explain("a1", "b1").compared
    review = lw.Review(run, "one")
    assert [review.undo() for _ in range(4)] == [True, True, True, False]
    assert review.apply().links.drop("review").write_csv() == before
    assert review.log["verdict"].to_list() == ["non-match", "match", "unsure", "undo", "undo", "undo"]


def test_a_confirmed_match_displaces_its_rivals_and_the_newer_of_two_wins(run):
    decided(run, ("a1", "b2", "match"))
    assert links(run) == {("a1", "b2"), ("a3", "b3")}
    found = decided(run, ("a1", "b4", "match"))
    assert links(run) == {("a1", "b4"), ("a2", "b2"), ("a3", "b3")}
    assert links(run, "possible.csv") == {("a1", "b2")} and found.summary["review"]["conflicts"] == 1
    assert lw.Review(run).disagreements.select("id_b", "problem").rows() == [("b2", "conflict")]


def test_rejecting_one_of_two_equal_candidates_puts_the_other_up_for_review(tmp_path):
    a, b = people("a", [0, 1, 2]), people("b", [0, 1, 2, 0])
    lw.link(a, b, id="rid", duplicates="no").save(tmp_path / "run")
    assert not {("a1", "b1"), ("a1", "b4")} & links(tmp_path / "run")
    found = decided(tmp_path / "run", ("a1", "b1", "non-match"))
    assert found.possible.select("id_a", "id_b", "review").rows() == [("a1", "b4", "rival rejected")]
    assert found.possible["probability"][0] > 0.9 and lw.Review(tmp_path / "run").queue().row(0) == ("a1", "b4")


def test_a_verdict_holds_for_all_the_rows_of_a_person(tmp_path):
    a, b = people("a", [0, 1, 2]), people("b", [0, 1, 2, 0]).with_columns(patient=pl.Series(["p", "q", "r", "p"]))
    lw.link(a, b, id="rid", person=[None, "patient"]).save(tmp_path / "run")
    decided(tmp_path / "run", ("a1", "b1", "match"))
    assert links(tmp_path / "run") == ALL | {("a1", "b4")}
    decided(tmp_path / "run", ("a1", "b1", "non-match"))
    assert links(tmp_path / "run") == ALL - {("a1", "b1")}


def test_a_tie_between_reviewers_waits_for_a_last_word(run):
    decided(run, ("a1", "b1", "match"))
    found = decided(run, ("a1", "b1", "non-match"), reviewer="two")
    assert links(run, "possible.csv") == {("a1", "b1")} and "contradict" in " ".join(found.summary["warnings"])
    review = lw.Review(run, "one")
    assert review.disagreements.select("reviewer", "verdict").rows() == [("one", "match"), ("two", "non-match")]
    review.decide("a1", "b1", "match", queue="disputes")
    assert review.disagreements.is_empty() and links(run) == ALL


def test_decisions_survive_a_rerun_that_is_shuffled_swapped_and_relabelled(run):
    decided(run, ("a1", "b1", "non-match"), ("a4", "b4", "match"))
    a, b = three_pairs()
    again = lw.link(b.reverse().rename({"surname": "SURNAME"}), a.reverse().with_columns(batch=1), id="rid")
    again.save(run)
    assert links(run) == set(again.links.select("id_a", "id_b").rows()) == {("b2", "a2"), ("b3", "a3"), ("b4", "a4")}


def test_a_decision_never_lands_on_another_person_with_the_same_id(run):
    decided(run, ("a1", "b1", "non-match"))
    lw.link(people("a", [5, 1, 2, 3]), people("b", [5, 1, 2, 4]), id="rid").save(run)
    summary = json.loads((run / "summary.json").read_text())
    assert links(run) == ALL and summary["review"]["no_longer_apply"] == 1
    assert "not applied" in " ".join(summary["warnings"])
    lw.link(*three_pairs(), id="rid").save(run)
    assert links(run) == ALL - {("a1", "b1")}


def test_with_row_numbers_for_ids_a_decision_follows_the_content(tmp_path):
    a, b = (each.drop("rid") for each in three_pairs())
    lw.link(a, b).save(tmp_path / "run")
    decided(tmp_path / "run", (1, 1, "non-match"))
    lw.link(a[[2, 1, 0, 3]], b[[2, 1, 0, 3, 4]]).save(tmp_path / "run")
    assert links(tmp_path / "run") == {("1", "1"), ("2", "2")}


def test_a_copy_of_a_run_takes_its_log_along(run, tmp_path):
    decided(run, ("a1", "b1", "non-match"))
    lw.load(run).decide(max_false_rate=0.5).save(tmp_path / "copy")
    decided(tmp_path / "copy", ("a2", "b2", "non-match"))
    assert links(tmp_path / "copy") == {("a3", "b3")} and len(links(run)) == 2


def test_loading_a_run_applies_decisions_that_its_files_do_not_yet_show(run):
    lw.Review(run).decide("a1", "b1", "non-match")
    assert links(run) == ALL and lw.load(run).links["id_a"].to_list() == ["a2", "a3"]


def test_a_review_stops_when_its_run_is_replaced(run):
    review = lw.Review(run)
    lw.link(people("a", [3, 2, 1, 0]), three_pairs()[1], id="rid").save(run)
    with pytest.raises(RunError, match="replaced"):
        review.decide("a1", "b1", "match")
    assert lw.Review(run).log.is_empty()


def test_the_log_is_append_only_private_and_free_of_values_but_for_notes(run):
    review, log = lw.Review(run), run / "review.sqlite"
    review.decide("a1", "b1", "match", note="rang Ada Quill " * 500)
    review.decide("a2", "b2", "match", note="Bram moved")
    assert review.erase_notes(["b1"]) == 1
    assert b"Quill" not in log.read_bytes() and review.log["note"].to_list() == [None, "Bram moved"]
    assert review.erase_notes() == 1 and review.log.height == 2
    assert not [name for name in (*FIRST[1:3], *LAST, "1961") if name.lower().encode() in log.read_bytes().lower()]
    assert log.stat().st_mode & 0o077 == 0
    db = sqlite3.connect(log)
    for statement in ("DELETE FROM decisions", "UPDATE pairs SET a = b"):
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            db.execute(statement)
    db.close()


def test_a_damaged_log_stops_a_rerun_and_is_left_alone(run):
    (run / "review.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(RunError, match="log of review decisions"):
        lw.link(*three_pairs(), id="rid").save(run)
    assert (run / "review.sqlite").stat().st_size == 1400


@pytest.mark.parametrize("spec", [None, "[decision]\nmax_false_rate = 0.5\n"])
def test_decisions_split_and_join_clusters(tmp_path, spec):
    def together():
        found = pl.read_csv(tmp_path / "run/clusters.csv").group_by("cluster").agg(pl.col("id").sort())
        return sorted(ids for ids in found["id"].to_list() if len(ids) > 1)

    records = people("r", [0, 0, 0, 1, 1, 2, 3, 4])
    lw.dedupe(records, id="rid", spec=spec).save(tmp_path / "run")
    assert together() == [["r1", "r2", "r3"], ["r4", "r5"]]
    decided(tmp_path / "run", ("r5", "r4", "non-match"), ("r6", "r7", "match"))
    assert together() == [["r1", "r2", "r3"], ["r6", "r7"]]
    lw.dedupe(records.reverse(), id="rid", spec=spec).save(tmp_path / "run")
    assert together() == [["r1", "r2", "r3"], ["r6", "r7"]]
    found = decided(tmp_path / "run", ("r7", "r8", "match"), ("r6", "r8", "non-match"))
    assert together() == [["r1", "r2", "r3"], ["r7", "r8"]] and found.summary["review"]["conflicts"] == 1
    review = lw.Review(tmp_path / "run", "one")
    while review.undo():
        review.apply()
    assert together() == [["r1", "r2", "r3"], ["r4", "r5"]]


def test_a_group_of_a_dedupe_is_decided_at_once(tmp_path):
    records = pl.concat([noisy().a, noisy().b])
    lw.dedupe(records, id="rid", spec="[decision]\nupper = 18\nlower = 8\n").save(tmp_path / "run")
    review = lw.Review(tmp_path / "run")
    answer(review, "groups", 1)
    before = review.apply().summary
    review.decide_group(1, "match")
    after = review.apply().summary
    (group,) = after["review"]["groups"]
    assert group["unread"] > 0 and after["clusters"] == pytest.approx(before["clusters"] - group["unread"], abs=3)


def test_review_by_the_truth_mends_errors_and_keeps_one_to_one(tmp_path):
    run = saved(tmp_path / "run")
    before, review = lw.load(run).evaluate(noisy().truth)["errors"], lw.Review(run)
    answer(review, "possible", limit=40)
    found = review.apply()
    assert found.evaluate(noisy().truth)["errors"] <= before - 8
    assert not found.links["id_a"].is_duplicated().any() and not found.links["id_b"].is_duplicated().any()


def test_a_refit_moves_the_model_toward_the_labels(tmp_path):
    review = lw.Review(saved(tmp_path / "run"))
    before = lw.load(tmp_path / "run")
    for pair in before.links.sort("weight").head(60).select("id_a", "id_b").rows():
        review.decide(*pair, "non-match")
    after = review.refit()
    assert after.model.mixture.matches < before.model.mixture.matches - 40
    assert after.summary["labels_in_fit"] == after.summary["review"]["non_matches"] == 60
    assert lw.load(tmp_path / "run").links.height == after.links.height <= before.links.height - 55
