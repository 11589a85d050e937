"""The two tables of the Elections Canada paper, from truth or from a labelled sample."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from linkwright.arrays import Flags, Floats, Ints
from linkwright.decide.assign import Graph, greedy


class Verdicts(NamedTuple):
    """For each of some pairs: whether it is a `match`, and how many pairs it `stands_for`. That is 1 under truth,
    1 over its chance of selection in a sample, and 0 for a pair that nobody looked at."""

    match: Flags
    stands_for: Floats

    def share(self, which: Flags | Ints) -> tuple[float | None, int]:
        """The share of matches among some of the pairs, and the number of verdicts that it rests on."""
        weights = self.stands_for[which]
        seen = int(np.count_nonzero(weights))
        return (float(weights @ self.match[which] / weights.sum()) if seen else None), seen


class Step(NamedTuple):
    """A row of table 1: the records that entered a step, and which of the run's links it made."""

    name: str
    records_a: int
    records_b: int
    links: Flags


class Weighting(NamedTuple):
    """One set of weights for table 2."""

    graph: Graph
    verdicts: Verdicts


def table_1(
    steps: Sequence[Step], probability: Floats, missed: float, verdicts: Verdicts | None, matches: int | None = None
) -> pl.DataFrame:
    """`probability` and `verdicts` are the links'. The last step is the whole run, which has an estimated `missed`
    false non-links, out of `matches` if the truth is known. As in the paper, percentages are of A's records."""
    rows = []
    for step in steps:
        links, whole = int(step.links.sum()), step is steps[-1]
        row: dict[str, Any] = {
            "step": step.name,
            "records_a": step.records_a,
            "records_b": step.records_b,
            "links": links,
        }
        row["links_percent"] = round(100 * links / max(steps[-1].records_a, 1), 2)
        row["estimated_false_links"] = round(float(links - probability[step.links].sum()), 1)
        row["estimated_false_non_links"] = missed if whole else None
        if verdicts:
            share, seen = verdicts.share(step.links)
            false = 0 if not links else None if share is None else round(links * (1 - share))
            row["false_links"] = false
            if matches is None:
                row["labelled"] = seen
            else:
                row["false_non_links"] = matches - links + (false or 0) if whole else None
        rows.append(row)
    return pl.DataFrame(rows, infer_schema_length=None)


def ranked(graph: Graph) -> Ints:
    """The edges that the edgewise greedy algorithm keeps, heaviest first."""
    order = graph.order()
    return order[greedy(graph)[order]]


def table_2(weightings: Mapping[str, Weighting], tops: Sequence[int]) -> pl.DataFrame:
    """The share of true matches among each weighting's top n pairs after one-to-one, and the weight of the last.
    `pairs` falls short of `top` where a weighting has too few."""
    rows = []
    for name, (graph, verdicts) in weightings.items():
        order = ranked(graph)
        for top in tops:
            best = order[:top]
            last = round(float(graph.weight[best[-1]]), 2) if len(best) else None
            rows.append((name, top, len(best), last, *verdicts.share(best)))
    schema = {"weights": pl.String, "top": pl.Int64, "pairs": pl.Int64, "threshold": pl.Float64}
    return pl.DataFrame(rows, schema | {"true_share": pl.Float64, "labelled": pl.Int64}, orient="row")
