"""The engine's logic, on a stand-in for Spark. The local engine is the reference."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import linkwright as lw
from linkwright.model.one_to_one import connected
from linkwright.spark import engine, fitting, reading, scanning
from linkwright.spark.cluster import Cluster
from linkwright.spark.components import roots
from linkwright.synth.register import register

spark_lists = pytest.importorskip("spark_lists", reason="needs PySpark")


@pytest.fixture(autouse=True)
def lists(monkeypatch):
    monkeypatch.setattr(engine, "session", lambda _: spark_lists.session(2500))


def table(run, name):
    return pl.concat(run._outcome.table(name).collect())


def assert_same_pairs(local, spread):
    def ordered(frame):
        ids = {"id_a": pl.min_horizontal("id_a", "id_b"), "id_b": pl.max_horizontal("id_a", "id_b")}
        return frame.select("weight", "probability", **ids).sort("id_a", "id_b")

    for name in ("candidates", "links"):
        assert_frame_equal(ordered(getattr(local, name)), ordered(table(spread, name)), abs_tol=2e-3)
    for name in ("pairs_compared", "rules", "files", "notes", "warnings"):
        assert spread.summary[name] == local.summary[name]
    for name in ("estimated_false_links", "estimated_missed_links", "people"):
        assert spread.summary.get(name) == pytest.approx(local.summary.get(name), abs=0.06)


def groups(clusters):
    return sorted(clusters.group_by("cluster").agg(pl.col("id").sort())["id"].to_list())


def test_a_fit_on_a_sample_is_the_local_fit(monkeypatch):
    """The probes and the pool are a small part of the rows, so most partners come from the executors. A is the
    larger file, repeats people, and has a crowd."""
    made = register(1500, 2500, noise=2, duplicates=0.2, seed=3)
    monkeypatch.setattr("linkwright.run.fit.PROBES", 700)
    monkeypatch.setattr("linkwright.run.fit.FEWEST_MATCHES", 0)
    for module in ("linkwright.block.sample", fitting.__name__):
        monkeypatch.setattr(f"{module}.POOL", 900)
    a = pl.concat([made.b, crowd_and_copies(made.a)])
    local, spread = (lw.link(a, made.a, id="rid", engine=name) for name in ("local", "spark"))
    assert local.summary["repeated_rows"][0] > 100
    assert spread.summary["classes"] == pytest.approx(local.summary["classes"], rel=1e-3)
    assert_same_pairs(local, spread)


def crowd_and_copies(table):
    """One person on 50 rows, ten of them misspelt, and five people on six rows each."""
    one = table.drop_nulls().head(1)
    crowd = pl.concat([one] * 40 + [one.with_columns(pl.col("surname") + letter) for letter in "abcdefghij"])
    copies = pl.concat([table.drop_nulls()[1:6]] * 6)
    return pl.concat([crowd, copies]).with_columns(rid="c" + pl.int_range(pl.len()).cast(pl.String))


def test_copies_and_a_crowd_give_the_local_clusters(noisy):
    records = pl.concat([noisy.a, noisy.b, crowd_and_copies(noisy.a)])
    local = lw.dedupe(records, id="rid")
    spread = lw.dedupe(records, id="rid", model=local.model, engine="spark")
    found = table(spread, "clusters")
    assert groups(found) == groups(local.clusters)
    assert found["size"].max() > 50
    assert sorted(found["cluster"].unique()) == list(range(1, local.summary["clusters"] + 1))
    for name in ("pairs_compared", "pairs_in_clusters", "estimated_false_links", "estimated_missed_links"):
        assert spread.summary[name] == pytest.approx(local.summary[name], abs=0.06)


@pytest.mark.parametrize("task", [lw.link, lw.dedupe])
def test_one_large_block_is_shared_among_the_tasks(noisy, linked, monkeypatch, task):
    monkeypatch.setattr(engine, "session", lambda _: spark_lists.session(2000))
    monkeypatch.setattr(scanning, "TILE", 300)
    a, b = noisy.a.head(500), noisy.b.head(800)
    options = {"id": "rid", "model": linked.model, "spec": "format = 1\nblocking = [[]]\n"}
    local, spread = (task(a, b, engine=name, **options) for name in ("local", "spark"))
    assert local.summary["pairs_compared"] == (500 * 800 if task is lw.link else 1300 * 1299 // 2)
    assert_same_pairs(local, spread)
    assert spread.summary["engine"]["most_pairs_in_a_task"] < local.summary["pairs_compared"] / 2


def test_what_the_sample_misses_is_found_among_all_the_values(noisy, monkeypatch):
    """A filler on one row, an unreadable date, a field that repeats others, a filter, and rows with no ids."""
    monkeypatch.setattr(reading, "SAMPLE", 400)

    def changed(frame):
        at = pl.int_range(pl.len())
        title = pl.when(at % 3 == 0).then(pl.lit("Zed")).otherwise(pl.lit("Quill"))
        return frame.drop("rid").with_columns(
            first_name=pl.when(at == 7).then(pl.lit("REFUSED")).otherwise("first_name"),
            dob=pl.when(at == 9).then(pl.lit("sometime")).otherwise(pl.col("dob").cast(pl.String)),
            full_name=pl.concat_str(title, "first_name", "surname", separator=" "),
        )

    a, b = changed(noisy.a), changed(noisy.b)
    spec = "format = 1\n[[files]]\nfilter = \"middle_initial IS NULL OR middle_initial <> 'J'\"\n[[files]]\n"
    local = lw.link(a, b, spec=spec)
    spread = lw.link(a, b, spec=spec, model=local.model, engine="spark")
    assert any(field.without for field in spread.spec.fields)
    assert "REFUSED" in spread.spec.fields[0].read[0].fillers
    assert spread.summary["files"] == local.summary["files"]
    assert spread.summary["files"][0]["filtered_out"] > 0
    assert any(
        '1 distinct value with text that is not a date, taken as missing ("sometime")' in each
        for each in spread.summary["warnings"]
    )
    assert_frame_equal(table(spread, "links"), local.links, check_row_order=False, abs_tol=2e-3)


def test_components_of_long_chains_and_random_pairs():
    rng = np.random.default_rng(0)
    chain = rng.permutation(300)
    x, y = np.concatenate([[chain[1:], chain[:-1]], rng.integers(300, 900, (2, 350))], axis=1).astype(np.int32)
    cluster = Cluster(spark_lists.session(1))
    pairs = cluster.context.parallelize([pl.DataFrame({"row": np.maximum(x, y), "root": np.minimum(x, y)})], 1)
    found = pl.concat(roots(cluster, [pairs], 7).collect())
    assert set(found["row"]) == set(x[x != y]) | set(y[x != y])
    assert (found["root"].to_numpy() == connected(x, y, 900)[found["row"].to_numpy()]).all()


def test_files_with_nobody_in_common_or_no_rows(noisy, linked):
    for b in (noisy.b.head(3), noisy.b.clear()):
        local, spread = (
            lw.link(noisy.a.head(5), b, id="rid", model=linked.model, engine=e) for e in ("local", "spark")
        )
        assert spread.summary["links"] == local.summary["links"] == 0
        assert spread.summary["warnings"] == local.summary["warnings"]


@pytest.mark.parametrize(("value", "message"), [("a1", 'id "a1" is on several rows'), (" ", "an id is blank")])
def test_bad_ids_are_refused(noisy, value, message):
    a = pl.concat([noisy.a, noisy.a.tail(1).with_columns(rid=pl.lit(value))])
    with pytest.raises(lw.InputError, match=message):
        lw.link(a, noisy.b, id="rid", engine="spark")


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"max_false_rate": 0.01}, "--max-false-rate"),
        ({"person": "surname"}, "--person"),
        ({"spec": "format = 1\n[decision]\nupper = 20\nlower = 10\n"}, "decision"),
    ],
)
def test_what_spark_cannot_do_is_refused(noisy, options, named):
    with pytest.raises(lw.SpecError, match=f"does not take .*{named}.*--engine local"):
        lw.link(noisy.a, noisy.b, engine="spark", **options)
