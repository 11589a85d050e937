"""Real Spark, in one local session."""

import json
import os
import shutil

import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal

import linkwright as lw
from linkwright.cli.main import cli
from linkwright.records.read import read
from linkwright.records.table import Dialect
from linkwright.spark.cluster import Cluster
from linkwright.spark.reading import opened
from linkwright.spark.session import session

pytest.importorskip("pyspark")
pytestmark = pytest.mark.skipif(not (shutil.which("java") or os.environ.get("JAVA_HOME")), reason="needs Java")


@pytest.fixture(scope="module")
def spark():
    with pytest.MonkeyPatch.context() as patch:  # the JVM's second compiler would take longer than the tests
        patch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
        found = session()
    found.conf.set("spark.linkwright.rowsPerTask", "10000")
    yield found
    found.stop()


def test_the_command_fits_and_links_as_the_local_engine_does(spark, noisy, linked, tmp_path):
    a, b, out = tmp_path / "a [1].csv", tmp_path / "b.parquet", tmp_path / "run"
    noisy.a.write_csv(a)
    noisy.b.write_parquet(b)
    done = CliRunner().invoke(cli, ["link", str(a), str(b), "--engine", "spark", "-o", str(out)])
    assert done.exit_code == 0, done.output
    assert_frame_equal(pl.read_csv(out / "links.csv"), linked.links, check_row_order=False, abs_tol=2e-3)
    summary = json.loads((out / "summary.json").read_text())
    assert summary["engine"]["tasks"] > 1
    assert summary["estimated_false_links"] == pytest.approx(linked.summary["estimated_false_links"], rel=0.05)
    again = lw.link(a, b, spec=out / "spec.toml", model=out)
    assert_frame_equal(again.links, pl.read_csv(out / "links.csv"), check_row_order=False, abs_tol=2e-3)
    with pytest.raises(lw.RunError, match="made on Spark"):
        lw.load(out)


def test_a_data_frame_with_a_saved_model_gives_the_local_clusters(spark, noisy, tmp_path):
    records = pl.concat([noisy.a, noisy.b])
    local = lw.dedupe(records, id="rid")
    records.write_parquet(tmp_path / "records.parquet")
    run = lw.dedupe(spark.read.parquet(str(tmp_path / "records.parquet")).repartition(2), id="rid", model=local.model)
    run.save((tmp_path / "run").as_uri())
    found = pl.read_parquet(tmp_path / "run" / "clusters" / "*.parquet")

    def by_first_id(clusters):
        return clusters.with_columns(cluster=pl.min("id").over("cluster")).sort("id")

    assert_frame_equal(by_first_id(found), by_first_id(local.clusters))
    assert json.loads((tmp_path / "run" / "summary.json").read_text())["clusters"] == local.summary["clusters"]
    with pytest.raises(lw.RunError, match="exists"):
        run.save((tmp_path / "run").as_uri())
    with pytest.raises(lw.RunError, match="has no `explain`"):
        run.explain("a1", "b1")


def test_each_part_of_a_file_is_read_as_the_whole_would_be(spark, tmp_path):
    path, cluster = tmp_path / "a.csv", Cluster(spark)
    rows = "".join(f'{at};"O""Neil; {at}";Zoë\r\n' for at in range(2000))
    path.write_bytes(f'\ufeffAn extract\r\n\r\nid;surname;first name\r\nx;"two\nlines";\r\n{rows}'.encode())
    spark.conf.set("spark.sql.files.maxPartitionBytes", "30000")
    try:
        source = opened(cluster, path, Dialect(), None, ())
        assert len(source.starts) == 2
        assert_frame_equal(source.sample.frame, read(path).frame.cast(pl.String))
        path.write_bytes(f"id;surname;first name\n{rows}1;2;3;4\n".encode())
        with pytest.raises(lw.InputError, match="has 4 cells.*Spark's parts"):
            opened(cluster, path, Dialect(), None, ())
    finally:
        spark.conf.unset("spark.sql.files.maxPartitionBytes")
