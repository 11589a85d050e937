"""The functions and the Run that `import linkwright` offers."""

from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from linkwright.errors import InputError
from linkwright.keep.methods import Upkeep
from linkwright.memory import budget
from linkwright.model.saved import Model
from linkwright.model.weights import weights
from linkwright.records.write import write
from linkwright.run import folder
from linkwright.run.clusters import clusters
from linkwright.run.history import drift, manifest
from linkwright.run.inputs import Options, SpecSource, prepare, spec_of
from linkwright.run.job import ModelSource, model_of
from linkwright.run.linkage import LINK, POSSIBLE, unreviewed
from linkwright.run.results.evaluate import evaluate
from linkwright.run.results.explain import Explanation, explain
from linkwright.run.results.export import exported
from linkwright.run.results.summary import summary
from linkwright.run.reviewed.log import Log
from linkwright.run.stated.decision import Settings, decided, violations, with_settings
from linkwright.run.stated.match_update import merged
from linkwright.spark.session import on_spark
from linkwright.spec.types import Spec
from linkwright.work import Listener, working


class Run(Upkeep):
    """The result of `link` or `dedupe`. Tables are Polars frames."""

    @cached_property
    def links(self) -> pl.DataFrame:
        return self.linkage.with_status(LINK)

    @cached_property
    def possible(self) -> pl.DataFrame:
        """The pairs that need clerical review."""
        return self.linkage.with_status(POSSIBLE)

    @cached_property
    def candidates(self) -> pl.DataFrame:
        """Every pair that was kept, linked or not."""
        return self.linkage.named(self.linkage.pairs)

    @cached_property
    def clusters(self) -> pl.DataFrame:
        return clusters(self.linkage)

    @cached_property
    def violations(self) -> pl.DataFrame:
        """The pairs that break the spec's rules."""
        return violations(self.linkage)

    @cached_property
    def merged(self) -> pl.DataFrame:
        """After a match update: the earlier links and the new ones."""
        return merged(self.linkage)

    @cached_property
    def summary(self) -> dict[str, Any]:
        return summary(self.linkage)

    @property
    def model(self) -> Model:
        return self.linkage.model

    @property
    def spec(self) -> Spec:
        return self.linkage.spec

    @property
    def weights(self) -> pl.DataFrame:
        """m, u and the match weight of each level of each field."""
        return weights(self.model)

    def decide(self, *, spec: SpecSource = None, reset: bool = False, **settings: Unpack[Settings]) -> "Run":
        """The same pairs under another decision: the [decision] and [[rules]] of `spec`, or else this run's, with
        `settings` changed. `reset` starts from the default decision. Nothing is compared again."""
        stated = self.spec if spec is None else spec_of(spec)
        found = decided(unreviewed(self.linkage), with_settings(stated, reset=reset, **settings))
        if "review" in self.linkage.facts and found.kept.folder:
            from linkwright.run.reviewed.reviews import with_log

            found = with_log(found, Log(found.kept.folder.parent))
        return Run(manifest.noted(self.linkage, found, "decide"))

    def explain(self, id_a: object, id_b: object) -> Explanation:
        """Why this pair scored as it did, or why it was never compared."""
        return explain(self.linkage, id_a, id_b)

    def evaluate(self, truth: Any) -> dict[str, Any]:
        """Errors against a file or table with the columns id and entity, or id_a and id_b."""
        return evaluate(self.linkage, truth)

    def table_1(self, *, truth: Any = None, labels: Any = None) -> pl.DataFrame:
        """The Elections Canada paper's table 1: the records, links and errors of each pass, and of the whole run."""
        from linkwright.run.results.study import table_1

        return table_1(self.linkage, truth, labels)

    def export(self, path: str | PathLike[str] | None = None, *, best: bool = False) -> pl.DataFrame:
        """The linked records side by side; for a dedupe, the records with their clusters, or the `best` of each.
        With a `path` (.csv, .parquet or .xlsx) they are also written there."""
        frame = exported(self.linkage, best)
        if path is not None:
            write(frame, folder.check_output(self.linkage, path))
        return frame

    def report(self, path: str | PathLike[str], *, truth: Any = None, by: Sequence[str] | str = ()) -> Path:
        """Write a self-contained HTML report that shows no individual. `by` names the columns for link rates."""
        from linkwright.report.page import write_report

        return write_report(self.linkage, path, truth, by)

    def _repr_html_(self) -> str:
        from linkwright.report.notebook import run_html

        return run_html(self.linkage)

    def save(self, path: str | PathLike[str]) -> Path:
        """Decisions of an earlier review in that folder are applied, there and to this run."""
        self.__dict__ = dict(zip(("linkage", "summary"), folder.save(self.linkage, path), strict=True))
        return Path(path)

    def __repr__(self) -> str:
        found = self.summary
        errors = f"{found['estimated_false_links']:,.1f} false and {found['estimated_missed_links']:,.1f} missed"
        return f"<Run: {found['links']:,} links, with an estimated {errors}>"


def link(
    a: Any,
    b: Any,
    *,
    id_a: str | None = None,
    id_b: str | None = None,
    model: ModelSource = None,
    max_false_rate: float | None = None,
    max_missed_rate: float | None = None,
    linked: Any = None,
    engine: str | None = None,
    operator: str | None = None,
    note: str | None = None,
    threads: int | None = None,
    memory: str | None = None,
    progress: Listener | None = None,
    **options: Unpack[Options],
) -> Run:
    """Find the records of `a` and `b` that are one entity. Each is a path, or a pandas, Polars, Arrow or DuckDB table.

    `model` reuses a fit. The two rates bound the errors, and leave what is in doubt in `possible`. `linked` is a
    table of the id_a and id_b that are already linked, whose records take no part. `operator` and `note` go into the
    manifest. `memory` is a budget for the process, such as "8GB". For the other options see `Options`.

    `engine` is "local" or "spark", which Spark DataFrames imply. Spark gives a `SparkRun`, which has fewer methods.
    """
    from linkwright.run.stated.procedure import link_as_stated

    if id_a or id_b:
        both = options.get("id")
        options["id"] = [own or (both if isinstance(both, str) else None) for own in (id_a, id_b)]
    with working(threads, progress), budget(memory):
        saved = model_of(model)
        if on_spark(engine, [a, b]):
            from linkwright.spark.engine import run

            local = {"max_false_rate": max_false_rate, "max_missed_rate": max_missed_rate, "linked": linked}
            return run("link", [a, b], saved, options, operator=operator, note=note, **local)
        inputs = prepare([a, b], **options)
        about = manifest.described([a, b], inputs.tables)
        found = link_as_stated(inputs, saved, linked, max_false_rate=max_false_rate, max_missed_rate=max_missed_rate)
        return Run(manifest.begun(drift.checked(found) if saved else found, inputs, about, operator, note))


def dedupe(
    *sources: Any,
    clustering: str | None = None,
    threshold: float | None = None,
    engine: str | None = None,
    model: ModelSource = None,
    operator: str | None = None,
    note: str | None = None,
    threads: int | None = None,
    memory: str | None = None,
    progress: Listener | None = None,
    **options: Unpack[Options],
) -> Run:
    """Cluster the records of one or more tables by entity.

    `clustering` is "groups", on the evidence between whole groups, or "components". Either joins what has a
    probability over `threshold`, 0.5 by default. `engine` is as for `link`.
    """
    from linkwright.run.dedupe import dedupe, with_clustering

    tables = sources[0] if len(sources) == 1 and isinstance(sources[0], list | tuple) else sources
    if not tables:
        raise InputError("dedupe needs at least one file or table.")
    with working(threads, progress), budget(memory):
        saved, options["spec"] = model_of(model), with_clustering(options.get("spec"), clustering, threshold)
        if on_spark(engine, tables):
            from linkwright.spark.engine import run

            return run("dedupe", tables, saved, options, operator=operator, note=note)
        inputs = prepare(tables, **options)
        about, found = manifest.described(tables, inputs.tables), decided(dedupe(inputs, saved))
        return Run(manifest.begun(drift.checked(found) if saved else found, inputs, about, operator, note))


def load(path: str | PathLike[str]) -> Run:
    """Open a run folder, with any review decisions that its files do not yet show."""
    linkage, log = folder.load(path), Log(path)
    if not linkage.kept.purged and log.last() > linkage.facts.get("review", {}).get("last_entry", 0):
        from linkwright.run.reviewed.reviews import with_log

        linkage = with_log(linkage, log)
    return Run(linkage)
