"""The worked example: three months of admissions against a death register, with corrections and an opt-out."""

import polars as pl
import pytest
from monthly import CONTENT, data, first, groups_of, ids_of

import linkwright as lw


@pytest.fixture(scope="module", params=["link", "dedupe"])
def months(request, tmp_path_factory):
    folder, states = tmp_path_factory.mktemp("months") / "run", [first(request.param)]
    states[0].save(folder)
    for change in ({"add": data().batches[1]}, {"add": data().batches[2]}, {"withdraw": data().opt_out}):
        states.append(lw.load(folder).update(**change))
        states[-1].save(folder)
    return request.param, folder, states


def test_the_updated_run_agrees_with_a_fresh_one(months):
    task, folder, _ = months
    fresh = getattr(lw, task)(data().final, data().deaths, id="rid", content=CONTENT)
    updated, entity = lw.load(folder), dict(data().truth.iter_rows())
    assert ids_of(updated).keys() == ids_of(fresh).keys()
    differing = {entity[id] for group in groups_of(updated).keys() ^ groups_of(fresh).keys() for id in group}
    assert len(differing) <= 0.005 * len(set(entity.values()))


def test_untouched_people_keep_their_ids_and_no_id_is_given_twice(months):
    _, _, states = months
    entity, used = dict(data().truth.iter_rows()), set()
    changes = [data().batches[1], data().batches[2], data().opt_out]
    for old, new, change in zip(states, states[1:], changes, strict=False):
        before, after, sent = groups_of(old), groups_of(new), set(change["rid"])
        touched = {entity[id] for id in sent} | {entity[id] for group in before if group & sent for id in group}
        untouched = [group for group in before if not touched & {entity[id] for id in group}]
        assert len(untouched) > 500
        now = ids_of(new)
        assert all(now[id] == before[group] for group in untouched for id in group)
        # Nor does any other id change without being listed.
        listed = set(new.id_changes["id"])
        assert all(now[id] == person for id, person in ids_of(old).items() if person not in listed)
        used |= set(before.values())
        assert not (set(after.values()) - set(before.values())) & used


def test_the_listed_changes_lead_from_one_state_to_the_next(months):
    _, folder, states = months
    changes = pl.read_csv(folder / "link-changes.csv")
    for state in (2, 3):
        before, after = (set(each.links.select("id_a", "id_b").iter_rows()) for each in states[state - 2 : state])
        listed = {
            change: set(
                changes.filter(state=state, change=change).drop_nulls(["id_a", "id_b"])["id_a", "id_b"].iter_rows()
            )
            for change in ("appeared", "went")
        }
        leaving = set(data().opt_out["rid"])
        assert listed["appeared"] == {pair for pair in after - before if not leaving & set(pair)}
        assert listed["went"] == {pair for pair in before - after if not leaving & set(pair)}


def test_earlier_states_read_and_explain_as_they_did(months):
    _, folder, states = months
    run, leaving = lw.load(folder), data().opt_out["rid"].implode()
    for state, then in enumerate(states[:3], 1):
        stays = ~pl.col("id_a").is_in(leaving) & ~pl.col("id_b").is_in(leaving)
        view = run.at(state)
        assert view.links.equals(then.links.filter(stays))
        assert view.export().equals(
            then.export().filter(stays if "id_a" in then.export() else ~pl.col("id").is_in(leaving))
        )
    corrected = run.link_changes.filter(state=3, cause="corrected", was="link").drop_nulls(["id_a", "id_b"])
    pair = corrected.select("id_a", "id_b").row(0)
    assert run.at(2).explain(*pair) == states[1].explain(*pair) != run.explain(*pair)


def test_the_flow_accounts_for_every_row(months):
    _, folder, _ = months
    flow = pl.read_csv(folder / "record-flow.csv")
    sent = sum(batch.height for batch in data().batches)
    assert flow["rows"].to_list() == [sent, 600] == flow.drop("file", "rows").sum_horizontal().to_list()
    assert flow["withdrawn"][0] == data().opt_out.height
    assert flow["replaced"][0] == sent - data().final.height - data().opt_out.height


def test_batches_like_the_first_raise_no_warning(months):
    assert [each.summary["warnings"] for each in months[2][1:]] == [[], [], []]
