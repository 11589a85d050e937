"""The pieces' results, which stay on the executors, and their summaries added up into the run's."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from linkwright.arrays import Ints
from linkwright.block.scan import Edges
from linkwright.compare.encode import Records
from linkwright.model.saved import Model
from linkwright.run.clusters import clusters
from linkwright.run.history.drift import misfits
from linkwright.run.inputs import Inputs
from linkwright.run.kept import Kept
from linkwright.run.linkage import LINK, Linkage, pairs_frame
from linkwright.run.results.summary import facts, on_size, summary
from linkwright.spark.cluster import Parts, each
from linkwright.spark.fitting import SparkJob
from linkwright.spec.types import Spec

_ADDED = ("links", "estimated_false_links", "estimated_missed_links")
_ALSO_ADDED = ("pairs_kept", "clusters", "doubtful_clusters", "pairs_in_clusters")


def piece_facts(model: Model) -> dict[str, Any]:
    """The matches that were never compared belong to no piece."""
    return {"unseen": 0.0, "compared": [0] * len(model.rules), "warnings": []}


@dataclass(frozen=True)
class Outcome:
    """Each of the `parts` is a piece's tables by name, and has its summary among `summaries`."""

    task: Literal["link", "dedupe"]
    inputs: Inputs
    records: Records
    spec: Spec
    model: Model
    parts: Parts
    summaries: list[dict[str, Any]]
    warnings: list[str]
    summary: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        task: Literal["link", "dedupe"],
        inputs: Inputs,
        job: SparkJob,
        spec: Spec,
        model: Model,
        pieces: Parts,
        decide: Callable[[Any], tuple[Linkage, Any]],
        reused: bool,
    ) -> tuple["Outcome", list[Any]]:
        """`decide` gives a piece's linkage, and a count that is returned for each piece. A `reused` model is checked
        against the first piece, which is a random share of the components."""

        def shown(numbered: tuple[int, Any]) -> dict[str, Any]:
            linkage, count = decide(numbered[1])
            tables = {"candidates": linkage.named(linkage.pairs), "linked": linkage.pairs["status"] == LINK}
            if task == "dedupe":
                tables["clusters"] = clusters(linkage)
            own = {name: value for name, value in summary(linkage).items() if name != "weights"}
            return tables | {"about": (own, count, misfits(linkage) if reused and not numbered[0] else [])}

        parts = job.cluster.kept(each(pieces.mapPartitionsWithIndex(lambda at, own: [(at, *own)]), shown))
        summaries, counts, warnings = zip(*each(parts, lambda tables: tables["about"]).collect(), strict=True)
        return cls(task, inputs, job.records, spec, model, parts, list(summaries), warnings[0]), list(counts)

    def summed(self, compared: Ints, more: dict[str, Any]) -> "Outcome":
        """The summary of a run with no pairs, plus those of the pieces. `compared` is [tasks, rules]."""
        model, sizes, own = self.model, [len(codes) for codes in self.records.codes], self.summaries
        known = facts(self.inputs, self.records, model, compared.sum(axis=0).tolist(), warnings=self.warnings, **more)
        known["files"] = [file | {"records": size} for file, size in zip(known["files"], sizes, strict=True)]
        none = pairs_frame(Edges.joined([], len(model.fields)), model.mixture, np.empty(0))
        kept = Kept(self.spec, [table.name for table in self.inputs.tables], sizes)
        empty = Linkage(self.task, self.spec, model, none, kept, known)
        found = summary(empty)
        told = len(found["warnings"]) - len(on_size(empty, 0))
        for name in (*_ADDED, *_ALSO_ADDED):
            if name in own[0]:
                found[name] = round(found.get(name, 0) + sum(piece[name] for piece in own), 2)
        for r, rule in enumerate(found["rules"]):
            rule["links"] = sum(piece["rules"][r]["links"] for piece in own)
        if "people" in own[0]:
            people = {name: round(sum(piece["people"][name] for piece in own), 2) for name in _ADDED}
            share = _matches(people) / max(sum(map(_matches, own)), 1e-9)
            missed = round(people["estimated_missed_links"] + known["unseen"] * share, 2)
            found["people"] = people | {"estimated_missed_links": missed}
        found["warnings"] = [*found["warnings"][:told], *on_size(empty, found["links"])]
        engine = {"name": "spark", "tasks": len(compared), "most_pairs_in_a_task": int(compared.sum(axis=1).max())}
        return replace(self, summary=found | {"engine": engine})

    def table(self, name: str) -> Parts:
        """The parts of "links", "candidates" or "clusters". Each piece's clusters follow those of the pieces before."""
        if name != "clusters":
            return each(self.parts, lambda own: own["candidates"].filter(own["linked"] if name == "links" else True))
        before = np.cumsum([0, *(piece["clusters"] for piece in self.summaries)]).tolist()
        return self.parts.mapPartitionsWithIndex(
            lambda at, found: [own[name].with_columns(pl.col("cluster") + before[at]) for own in found]
        )


def _matches(found: dict[str, Any]) -> float:
    return found["links"] - found["estimated_false_links"] + found["estimated_missed_links"]
