import importlib.util
from pathlib import Path

import polars as pl
import pytest


@pytest.fixture(scope="module")
def scoring():
    spec = importlib.util.spec_from_file_location("scoring", Path(__file__).parents[2] / "benchmarks/scoring.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def write(folder, **files):
    for name, rows in files.items():
        (folder / f"{name}.csv").write_text(rows.replace(" ", "\n"))


def pairs(*rows):
    return pl.DataFrame(rows, schema=["id_a", "id_b", "weight"], orient="row")


def test_links(scoring, tmp_path):
    write(tmp_path, a="rid a1 a2 a3", b="rid b1 b2 b3", truth="rid,entity a1,x a2,y a3,z b1,x b2,y b3,y")
    write(tmp_path, links="id_a,id_b a1,b1 a3,b2")
    truth = scoring.read_truth([tmp_path / "a.csv", tmp_path / "b.csv"])
    assert scoring.run_errors(truth, tmp_path) == scoring.Errors(false=1, missed=2)
    # No threshold can take the true pair of weight 2 without the two false ones.
    scored = pairs(("a1", "b1", 9.0), ("a2", "b2", 2.0), ("a3", "b2", 2.0), ("a3", "b3", 2.0))
    assert scoring.best_errors(truth, scored) == scoring.Errors(false=0, missed=2)


def test_clusters(scoring, tmp_path):
    write(tmp_path, truth="rid,entity 1,x 2,x 3,x 4,y", clusters="id,cluster 1,p 2,p 3,q 4,q")
    truth = scoring.read_truth([tmp_path / "records.csv"])
    assert scoring.run_errors(truth, tmp_path) == scoring.Errors(false=1, missed=2)
    assert scoring.best_errors(truth, pairs(("1", "2", 9.0), ("2", "3", 4.2), ("3", "4", 1.0))).total == 0
