import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from reviewed import answer, links, noisy, people, saved, three_pairs, truly

import linkwright as lw
from linkwright.cli.main import cli
from linkwright.errors import InputError
from linkwright.review.groups import grouped
from linkwright.review.view import Value, marked, view


@pytest.fixture
def small(tmp_path):
    lw.link(*three_pairs(), id="rid").save(tmp_path / "run")
    return tmp_path / "run"


def command(*arguments, status=0):
    result = CliRunner().invoke(cli, ["review", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def test_a_review_stopped_after_two_of_three_pairs_resumes(small):
    review = lw.Review(small)
    first, second, third = review.queue().rows()
    review.decide(*first, "non-match")
    review.decide(*second, "unsure")
    resumed = lw.Review(small)
    assert resumed.queue().rows() == [third]
    resumed.decide(*third, "match")
    assert resumed.queue().is_empty() and set(resumed.apply().links.select("id_a", "id_b").rows()) == {second, third}


def test_the_most_doubtful_pair_comes_first(tmp_path):
    run = lw.load(saved(tmp_path / "run"))
    queue = lw.Review(tmp_path / "run").queue().join(run.candidates, ["id_a", "id_b"], maintain_order="left")
    assert run.possible.is_empty() and queue.height >= 25
    assert (np.diff((queue["probability"] - 0.5).abs()) > -1e-5).all()


def test_possible_links_are_the_queue_when_there_are_any(tmp_path):
    run = saved(tmp_path / "run", 0.0005)
    assert set(lw.Review(run).queue().rows()) == links(run, "possible.csv") != set()


def test_a_rival_of_a_confirmed_match_is_not_asked(tmp_path):
    lw.link(people("a", [0, 1]), people("b", [0, 1, 0]), id="rid", duplicates="no").save(tmp_path / "run")
    review = lw.Review(tmp_path / "run")
    review.decide("a1", "b3", "match")
    assert review.queue().rows() == [("a2", "b2")]


def test_reviewers_get_different_pairs_unless_two_opinions_are_wanted(small):
    desk = lw.Review(small).desk
    assert len({desk.take(desk.open("possible", name)[0], name, name) for name in ("one", "two", "three", "one")}) == 3
    assert desk.take(desk.open("possible", "renamed")[0], "renamed", "one") and not desk.shared("two")
    assert desk.take(desk.open("possible", "two")[0], "two", "another window") and desk.shared("two")
    one, two, three = (lw.Review(small, name, opinions=2) for name in ("one", "two", "three"))
    one.decide("a1", "b1", "match")
    assert (one.queue().height, two.queue().height) == (2, 3)
    two.decide("a1", "b1", "match")
    assert three.queue().height == 2


def test_groups_part_the_pairs_by_pattern():
    cells = np.array([[32, 32]] * 30 + [[32, 16]] * 25 + [[48, 16]] * 5, np.uint8)
    found = grouped(["name", "dob"], cells, np.array([0.9] * 30 + [0.2] * 30), np.zeros(60, bool))
    assert [(each.pattern, len(each.members)) for each in found] == [("dob agrees", 30), ("dob differs", 30)]


@pytest.mark.parametrize("verdict", ["match", "non-match"])
def test_a_group_is_decided_from_its_sample_and_its_errors_are_carried(tmp_path, verdict):
    review = lw.Review(saved(tmp_path / "run", 0.0005))
    group, size = review.groups.sort("pairs").select("group", "pairs").row(-1)
    with pytest.raises(InputError, match="Review the sample first"):
        review.decide_group(group, verdict)
    share = np.mean([each[2] == "match" for each in answer(review, "groups", group)])
    before = review.apply().summary
    review.decide_group(group, verdict)
    after, unread = review.apply(), size - 20
    assert unread > 0 and after.summary["possible_links"] == before["possible_links"] - unread
    assert after.summary["links"] == before["links"] + unread * (verdict == "match")
    errors = unread * (1 - share if verdict == "match" else share)
    assert after.summary["review"]["groups"][0]["errors"]["estimate"] == pytest.approx(errors, abs=0.06)
    if verdict == "match":
        assert after.summary["estimated_false_links"] == pytest.approx(
            before["estimated_false_links"] + errors, abs=0.02
        )
    assert not after.links["id_a"].is_duplicated().any() and not after.links["id_b"].is_duplicated().any()
    review.undo()
    assert review.apply().summary["possible_links"] == before["possible_links"]


def test_an_audit_measures_the_errors_and_fills_the_papers_tables(tmp_path):
    run = saved(tmp_path / "run")
    true, review = lw.load(run).evaluate(noisy().truth), lw.Review(run)
    review.audit(60)
    first = [each[:2] for each in answer(review, "audit")]
    review.audit(120)
    assert not set(first) & set(review.queue("audit").rows()) and len(answer(review, "audit")) == 60
    found = review.apply()
    false, mended = found.summary["review"]["audit"]["false_links"], found.evaluate(noisy().truth)["false_links"]
    assert false["low"] <= true["false_links"] <= false["high"]
    assert false["after_review"]["low"] <= mended <= false["after_review"]["high"]
    assert review.sample["stands_for"].sum() == pytest.approx(found.candidates.height)
    assert found.table_1(labels=review.sample)["false_links"][-1] == round(false["estimate"]) > 0
    share = lw.table_2({"run": found}, labels=review.sample)["true_share"][0]
    assert share == pytest.approx(true["precision"], abs=0.05)
    assert review.sample_size(0.01) > review.sample_size(0.03) == review.sample_size(0.03 * true["links"])


def test_verdicts_on_hard_pairs_do_not_pass_for_an_audit(tmp_path):
    review = lw.Review(saved(tmp_path / "run"))
    asked = {each[:2] for each in answer(review, "possible", limit=25)} - {review.desk.queues.audit.pairs[0]}
    assert review.queue("audit").height < 390 and review.sample.height < 3 < len(asked)


def test_the_audit_does_not_depend_on_the_order_of_the_rows(small, tmp_path):
    lw.link(*(each.reverse() for each in three_pairs()), id="rid").save(tmp_path / "other")
    assert lw.Review(small).queue("audit").equals(lw.Review(tmp_path / "other").queue("audit"))


def test_differences_are_marked_by_letter_or_by_word():
    def marks(x, y):
        return [[piece for piece, differs in side if differs] for side in marked(x, y)]

    assert marks(Value("Kerr Stareet"), Value("Jordan Street")) == [["Kerr", "a"], ["Jordan", ""]]
    assert marks(Value("1984-03-28"), Value("1984-03-29")) == [["8"], ["9"]]
    assert marks(Value("Zoë", 4), Value("ZOE", 4)) == marks(Value("Ada"), Value("")) == [[], []]


def test_a_blind_view_holds_no_score_and_no_view_holds_content(tmp_path):
    a, b = people("a", [0, 1]).with_columns(diagnosis=pl.lit("gout")), people("b", [0, 1, 0])
    linkage = lw.link(a, b, id="rid", duplicates="no", content="diagnosis").linkage
    seen, blind = view(linkage, (0, 0)), view(linkage, (0, 0), blind=True)
    assert seen["rivals"][0]["id"] == blind["rivals"][0]["id"] == "b3" and "gout" not in str(seen)
    assert sum(term[2] for term in seen["model"]["terms"]) == pytest.approx(seen["model"]["log2_odds"])
    assert not any(word in str(blind) for word in ("weight", "probability", "link"))


def filled(path, out, words, **more):
    frame = (
        pl.read_excel(path, drop_empty_cols=False) if path.suffix == ".xlsx" else pl.read_csv(path, infer_schema=False)
    )
    frame = frame.sort("id_a").with_columns(decision=pl.Series(words), **more)
    frame.write_excel(out) if out.suffix == ".xlsx" else frame.write_csv(out)
    return out


@pytest.mark.parametrize("kind", ["xlsx", "csv"])
def test_a_queue_goes_out_as_a_workbook_and_comes_back(small, tmp_path, kind):
    out = tmp_path / f"out.{kind}"
    assert "3 pairs" in command(small, "--export", out)
    assert "may hold a reviewer's work" in command(small, "--export", out, status=2)
    back = filled(out, tmp_path / f"back.{kind}", ["No", "match", None], note=pl.lit("seen"), id_a=pl.lit("mangled"))
    assert "2 recorded, 1 blank" in command(small, "--import", back, "--reviewer", "two")
    assert links(small) == {("a2", "b2"), ("a3", "b3")}
    assert "0 recorded, 2 already recorded" in command(small, "--import", back, "--reviewer", "two")
    assert lw.Review(small).log.select("reviewer", "id_a", "note").rows() == [
        ("two", "a1", "seen"),
        ("two", "a2", "seen"),
    ]


def test_a_faulty_or_foreign_workbook_records_nothing(small, tmp_path):
    lw.Review(small).export(out := tmp_path / "out.csv")
    assert 'row 3 is "perhaps"' in command(
        small, "--import", filled(out, tmp_path / "bad.csv", ["m", "perhaps", "n"]), status=2
    )
    lw.link(*three_pairs(), id="rid").save(tmp_path / "other")
    back = filled(out, tmp_path / "back.csv", ["n", "n", "n"])
    assert "not issued by this run" in command(tmp_path / "other", "--import", back, status=2)
    assert lw.Review(small).log.is_empty() and lw.Review(tmp_path / "other").log.is_empty()
    lw.link(people("a", [5, 1, 2]), people("b", [5, 1, 2]), id="rid").save(small)
    assert "2 recorded, 1 changed records" in command(small, "--import", back) and links(small) == {("a1", "b1")}


def test_an_exported_audit_is_blind_and_its_formulas_are_text(tmp_path):
    a, b = (each.with_columns(surname=pl.col("surname").replace("Quill", "=1+1")) for each in three_pairs())
    lw.link(a, b, id="rid").save(tmp_path / "run")
    lw.Review(tmp_path / "run").export(tmp_path / "audit.xlsx", "audit")
    frame = pl.read_excel(tmp_path / "audit.xlsx")
    assert "=1+1" in frame["surname (A)"] and not {"weight", "probability"} & set(frame.columns)


def test_a_run_with_no_pairs_has_empty_queues(tmp_path):
    lw.link(people("a", [0, 1]), people("b", []), id="rid").save(tmp_path / "run")
    review = lw.Review(tmp_path / "run")
    assert all(review.queue(name).is_empty() for name in ("possible", "audit", "groups", "disputes"))
    assert review.groups.is_empty() and review.export(tmp_path / "none.xlsx") == review.sample_size(5) == 0


def test_the_verdicts_are_labels_for_estimate(tmp_path):
    review = lw.Review(saved(tmp_path / "run"))
    answer(review, "possible", limit=5)
    command(tmp_path / "run", "--labels", tmp_path / "labels.csv")
    labels = pl.read_csv(tmp_path / "labels.csv")
    assert labels.height == 5 and all((truly(a, b) == "match") == match for a, b, match in labels.rows())
