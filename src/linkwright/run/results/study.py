"""The Elections Canada paper's two tables, for runs."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from linkwright.arrays import Ints
from linkwright.errors import InputError, RunError, SpecError
from linkwright.quality import tables
from linkwright.quality.tables import Step, Verdicts, Weighting
from linkwright.records.ids import find_column, header_key
from linkwright.records.read import read
from linkwright.run import folder
from linkwright.run.estimation.labels import read_labels
from linkwright.run.linkage import LINK, POSSIBLE, Linkage, unreviewed
from linkwright.run.results.evaluate import entities, evaluate
from linkwright.run.results.summary import summary
from linkwright.run.stated.conditions import pair_keys
from linkwright.run.stated.nodes import Nodes, largest


def table_1(linkage: Linkage, truth: Any = None, labels: Any = None) -> pl.DataFrame:
    """With `truth`, false links and false non-links are counted. With `labels`, false links are estimated from them,
    for the run before review, which has removed the very false links that the sample found."""
    linkage = linkage if labels is None else unreviewed(linkage)
    links, sizes, stated = linkage.pairs.filter(pl.col("status") == LINK), linkage.kept.sizes, summary(linkage)
    steps = [
        Step(
            f"pass {each['name']}",
            each["records_a"],
            each["records_b"],
            (links["pass"] == each["name"]).fill_null(False).to_numpy(),
        )
        for each in linkage.facts.get("passes", ())
    ]
    size_a, size_b = sizes if linkage.task == "link" else (sum(sizes),) * 2
    if steps and links["pass"].has_nulls():
        steps.append(Step("outside the passes", size_a, size_b, links["pass"].is_null().to_numpy()))
    steps.append(Step("all", size_a, size_b, np.ones(links.height, bool)))
    verdicts = matches = None
    if truth is not None or labels is not None:
        verdicts = _verdicts(linkage, links["a"].to_numpy(), links["b"].to_numpy(), truth, labels)
        matches = None if truth is None else evaluate(linkage, truth)["true_pairs"]
    return tables.table_1(steps, links["probability"].to_numpy(), stated["estimated_missed_links"], verdicts, matches)


def table_2(
    runs: Mapping[str, Any], *, truth: Any = None, labels: Any = None, top: Sequence[int] | None = None
) -> pl.DataFrame:
    """For each named run, or run folder: the share of true matches among its `top` pairs after greedy one-to-one.

    Without `top`, the first run sets it, as production does in the paper: its links, and those with its possible
    links. A run of one pass is ranked by that pass's own weights, over its links and possible links.
    """
    if not runs or (truth is None and labels is None):
        raise SpecError("Table 2 needs at least one run, and either the truth or a labelled sample.")
    if any(count < 1 for count in top or ()):
        raise SpecError(f"top lists {min(top or ())}. Give numbers of pairs, from 1.")
    weightings = {}
    for name, run in runs.items():
        linkage = unreviewed(folder.load(run) if isinstance(run, str | PathLike) else run.linkage)
        if linkage.task != "link":
            raise RunError(f"{name} is a deduplication, and table 2 is for one-to-one links between two files.")
        pairs, own = linkage.pairs, len(linkage.spec.passes) == 1
        pairs = pairs.filter(pl.col("_made") >= POSSIBLE) if own else pairs
        a, b, weight, status = (
            pairs[column].to_numpy() for column in ("a", "b", "pass_weight" if own else "weight", "status")
        )
        graph, edge = Nodes(linkage).graph(a, b, weight)
        best = largest(np.where(weight == graph.weight[edge], np.arange(len(a)), -1), edge, len(graph.a))
        weightings[name] = Weighting(graph, _verdicts(linkage, a[best], b[best], truth, labels))
        status = largest(status, edge, len(graph.a))
        top = top or sorted({int((status == LINK).sum()), int((status >= POSSIBLE).sum())})
    return tables.table_2(weightings, top or ())


def _verdicts(linkage: Linkage, a: Ints, b: Ints, truth: Any, labels: Any) -> Verdicts:
    """`labels` has id_a, id_b and match. A column stands_for says how many pairs each was drawn to stand for."""
    if truth is not None and labels is not None:
        raise SpecError("Both the truth and labels were given. Keep one.")
    if truth is not None:
        entity, first_b = entities(linkage, truth), linkage.starts[1] if linkage.task == "link" else 0
        return Verdicts((entity[a] == entity[b + first_b]) & (entity[a] >= 0), np.ones(len(a)))
    table = read(labels, name=None if isinstance(labels, str | PathLike) else "the labels")
    ids = [linkage.ids(side) for side in ("ab" if linkage.task == "link" else "a")]
    known = read_labels(table, ids[0], ids[1] if len(ids) > 1 else None, lenient=True)
    if known.match is None or not len(known.a):
        raise InputError(f"{table.name} needs the columns id_a, id_b and match, with some of the run's ids.")
    sample = pl.DataFrame({"key": pair_keys(known.a, known.b), "match": known.match, "stands_for": 1.0})
    if "standsfor" in map(header_key, table.headers):
        given = pl.DataFrame({n: table.text(find_column(table, n)) for n in ("id_a", "id_b", "stands_for")})
        given = given.with_columns(pl.col("stands_for").cast(pl.Float64, strict=False))
        if len(wrong := (~(given["stands_for"] > 0)).fill_null(True).arg_true()):
            raise InputError(f"{table.name}: stands_for is no number above 0 on row {wrong[0] + 1}. Correct it.")
        if linkage.task == "dedupe":
            given = pl.concat([given, given.select(id_a="id_b", id_b="id_a", stands_for="stands_for")])
        named = sample.drop("stands_for").with_columns(id_a=ids[0].gather(known.a), id_b=ids[-1].gather(known.b))
        sample = named.join(given.unique(["id_a", "id_b"], keep="first"), on=["id_a", "id_b"])
    found = pl.DataFrame({"key": pair_keys(a, b)}).join(sample, on="key", how="left", maintain_order="left")
    return Verdicts(found["match"].fill_null(False).to_numpy(), found["stands_for"].fill_null(0).to_numpy())
