import numpy as np
import polars as pl
import pytest

import linkwright as lw
from linkwright.errors import SpecError
from linkwright.quality.evaluate import cluster_errors
from linkwright.run.clusters import recluster
from linkwright.synth.register import register


@pytest.fixture(scope="module")
def files():
    return register(1200, 1800, duplicates=0.3, noise=2, seed=31)


@pytest.fixture(scope="module")
def run(files):
    return lw.dedupe(files.a, files.b, id="rid")


def test_few_errors_and_every_record_in_a_cluster(files, run):
    found, clusters = run.evaluate(files.truth), run.clusters
    assert found["precision"] > 0.98 and found["recall"] > 0.97 and found["b_cubed_recall"] > 0.98
    assert clusters.columns[:3] == ["id", "cluster", "source"] and clusters.height == files.a.height + files.b.height
    assert clusters["size"].equals(clusters.select(pl.len().over("cluster")).to_series(), check_dtypes=False)
    assert run.summary["pairs_in_clusters"] == found["links"] and run.summary["clusters"] == clusters["cluster"].max()
    assert clusters.filter(pl.col("weakest_link") < 0.9)["doubtful"].all()


def test_cluster_ids_do_not_depend_on_row_order(files, run):
    shuffled = [frame.sample(fraction=1, shuffle=True, seed=1) for frame in (files.a, files.b)]
    assert lw.dedupe(*shuffled, id="rid").clusters.sort("id").equals(run.clusters.sort("id"))


def test_no_cluster_takes_two_records_of_a_file_declared_clean(files):
    clusters = lw.dedupe(files.a, files.b, id="rid", duplicates="no").clusters
    assert clusters.select("cluster", "source").is_unique().all() and clusters["size"].max() == 2


def test_a_chain_joins_two_people_only_in_plain_components(files):
    home = {"surname": "Quillfeather", "street_number": "7", "street": "Mill Road", "postcode": "K1A 0B1"}
    rows = [
        ("ada", "Ada", "1961-03-04"),
        ("ada2", "Ada", "1961-03-04"),
        ("a", "A", None),
        ("alec", "Alec", "1988-11-23"),
    ]
    added = pl.DataFrame([home | dict(zip(("rid", "first_name", "dob"), row, strict=True)) for row in rows])
    table = pl.concat([files.b.cast(pl.String), added], how="diagonal")
    for clustering, joined in (("groups", False), ("components", True)):
        found = dict(lw.dedupe(table, id="rid", clustering=clustering, threshold=0.3).clusters[:, :2].rows())
        assert found["ada"] == found["ada2"] and (found["ada"] == found["alec"]) == joined


def test_records_can_be_ordered_together_and_apart(run):
    a, b = run.linkage.pairs.sort("weight").row(-1)[:2]
    person = recluster(run.linkage, np.array([[0], [1]]), np.array([[a], [b]])).people["person"]
    assert person[0] == person[1] and person[a] != person[b]


def test_one_visitor_many_times_keeps_her_name_rare(files):
    table = files.b.cast(pl.String)
    visitor = table.drop_nulls().head(1).with_columns(surname=pl.lit("Quillfeather"))
    visits = pl.concat([visitor.with_columns(rid=pl.lit(f"v{n}")) for n in range(200)])
    run = lw.dedupe(pl.concat([table, visits]), id="rid")
    assert run.clusters.tail(200)["cluster"].n_unique() == 1
    records = run.linkage.kept.records
    f = [field.name for field in records.fields].index("surname")
    assert records.counts[f][0, records.values[f].index_of("QUILLFEATHER")] == pytest.approx(1)


def test_the_best_export_has_one_record_for_each_cluster(run):
    best = run.export(best=True)
    assert best["cluster"].sort().to_list() == list(range(1, run.summary["clusters"] + 1))
    assert run.export().height == run.clusters.height


def test_b_cubed_by_hand():
    found = cluster_errors(np.array([0, 0, 0, 1]), np.array([0, 0, 1, 1]))
    assert (found["false_links"], found["missed_links"]) == (1, 2)
    assert found["b_cubed_precision"] == pytest.approx((1 + 1 + 1 / 2 + 1 / 2) / 4)
    assert found["b_cubed_recall"] == pytest.approx((2 / 3 + 2 / 3 + 1 / 3 + 1) / 4)


@pytest.mark.parametrize("options", [{"threshold": 1.0}, {"clustering": "chains"}])
def test_a_wrong_setting_is_named(files, options):
    with pytest.raises(SpecError, match=next(iter(options))):
        lw.dedupe(files.a, **options)
