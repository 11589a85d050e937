"""Errors over pairs, against truth.csv. It shares no code with either tool."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


@dataclass(frozen=True)
class Errors:
    false: int
    missed: int

    @property
    def total(self) -> int:
        return self.false + self.missed


@dataclass(frozen=True)
class Truth:
    records: pl.DataFrame  # rid, entity, row
    pairs: int
    dedupe: bool


def read(path: Path, *columns: str) -> pl.DataFrame:
    return pl.read_csv(path, columns=list(columns), infer_schema=False, glob=False)


def read_truth(files: list[Path]) -> Truth:
    """The truth that lies beside one file to deduplicate, or two to link."""
    records = read(files[0].with_name("truth.csv"), "rid", "entity").with_row_index("row")
    if len(files) == 1:
        return Truth(records, _pairs_within(records, "entity"), dedupe=True)
    a, b = (read(file, "rid").join(records, on="rid") for file in files)
    return Truth(records, a.join(b, on="entity").height, dedupe=False)


def run_errors(truth: Truth, run: Path) -> Errors:
    if truth.dedupe:
        clusters = read(run / "clusters.csv", "id", "cluster")
        return _cluster_errors(truth, clusters.join(truth.records, left_on="id", right_on="rid"))
    links = read(run / "links.csv", "id_a", "id_b")
    right = _marked(truth, links).filter("right").select("id_a", "id_b").n_unique()
    return Errors(links.height - right, truth.pairs - right)


def best_errors(truth: Truth, pairs: pl.DataFrame) -> Errors:
    """Errors at the best threshold on `weight`: of all thresholds for links, and in half bits for clusters."""
    marked = _marked(truth, pairs)
    if truth.dedupe:
        cuts = (marked["weight"].clip(upper_bound=40) * 2).floor().unique().sort() / 2
        found = [_chained(truth, marked.filter(pl.col("weight") >= cut)) for cut in cuts]
    else:
        steps = marked.group_by("weight").agg(pl.len(), pl.sum("right")).sort("weight", descending=True)
        right = pl.col("right").cast(pl.Int64).cum_sum()
        curve = steps.select(false=pl.col("len").cum_sum() - right, missed=truth.pairs - right)
        found = [Errors(*row) for row in curve.bottom_k(1, by=pl.col("false") + pl.col("missed")).rows()]
    return min([*found, Errors(0, truth.pairs)], key=lambda errors: errors.total)


def _marked(truth: Truth, pairs: pl.DataFrame) -> pl.DataFrame:
    for side in "ab":
        names = {"rid": f"id_{side}", "entity": f"entity_{side}", "row": f"row_{side}"}
        pairs = pairs.join(truth.records.rename(names), on=f"id_{side}")
    return pairs.with_columns(right=pl.col("entity_a") == pl.col("entity_b"))


def _chained(truth: Truth, edges: pl.DataFrame) -> Errors:
    """Errors of connected components, which is how Splink clusters."""
    size, ends = truth.records.height, (edges["row_a"].to_numpy(), edges["row_b"].to_numpy())
    _, cluster = connected_components(coo_array((np.ones(edges.height), ends), shape=(size, size)), directed=False)
    return _cluster_errors(truth, truth.records.with_columns(cluster=cluster))


def _cluster_errors(truth: Truth, records: pl.DataFrame) -> Errors:
    right = _pairs_within(records, "cluster", "entity")
    return Errors(_pairs_within(records, "cluster") - right, truth.pairs - right)


def _pairs_within(records: pl.DataFrame, *keys: str) -> int:
    sizes = records.group_by(keys).len()["len"].cast(pl.Int64)
    return int((sizes * (sizes - 1)).sum()) // 2
