"""From what the user passed to a run on Spark, and what Spark does not do."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, Literal

import polars as pl

from linkwright.errors import SpecError
from linkwright.model.saved import Model
from linkwright.records.table import Dialect, Table
from linkwright.run.inputs import Inputs, Options, planned, spec_of
from linkwright.spark.cluster import Cluster
from linkwright.spark.dedupe import dedupe
from linkwright.spark.fitting import SparkJob
from linkwright.spark.link import link
from linkwright.spark.numbering import numbered
from linkwright.spark.reading import Source, opened
from linkwright.spark.result import SparkRun
from linkwright.spark.scanning import large_blocks
from linkwright.spark.session import explained, session
from linkwright.spark.values import dictionaries, taking_part
from linkwright.spec.types import Spec
from linkwright.work import stage


def run(
    task: Literal["link", "dedupe"], sources: Sequence[Any], saved: Model | None, options: Options, **local: Any
) -> Any:
    """A SparkRun. `local` are the arguments that only the local engine takes."""
    given = spec_of(options.get("spec"))
    _refuse(given, saved, local | {"person": options.get("person")})
    spark = session(sources)
    cluster, read, result = Cluster(spark), list[Source](), None

    def reader(source: Any, dialect: Dialect, *, name: str | None, skip: Collection[str]) -> Table:
        read.append(opened(cluster, source, dialect, name, skip))
        return read[-1].sample

    with explained():
        try:
            cluster.check()
            plan, _, _, samples = planned(sources, options, reader)
            chunks = [taking_part(source, file) for source, file in zip(read, plan.spec.files, strict=True)]
            inputs = Inputs(plan, samples, tuple(pl.Series([], dtype=pl.String) for _ in read), ())
            known = dictionaries(cluster, inputs, given, chunks, sum(source.rows for source in read), saved)
            filtered = [source.rows - len(codes) for source, codes in zip(read, known.records.codes, strict=True)]
            inputs, within = replace(known.inputs, filtered=tuple(filtered)), task == "dedupe"
            stage("Encoding the records")
            rows = numbered(cluster, known, chunks, saved, within)
            if plan.spec.blocking:  # a rule that is too wide would hold up the fit
                large_blocks(cluster, rows, plan.spec.blocking, within)
            job = SparkJob.of(cluster, rows, plan.spec.blocking, within)
            outcome = (dedupe if within else link)(inputs, job, saved)
            result = outcome.parts
        finally:
            cluster.release(but=result)
    return SparkRun(spark, outcome)


def _refuse(spec: Spec, saved: Model | None, local: dict[str, Any]) -> None:
    fields: list[Any] = [*spec.fields, *(saved.fields if saved else ())]
    levels = [level for field in fields for level in field.levels or ()]
    asked = {f"--{name.replace('_', '-')}": value is not None for name, value in local.items()} | {
        "[[passes]]": spec.passes,
        "[[rules]]": spec.rules,
        "[decision]": spec.decision,
        "a [model] of the papers' methods": spec.model or (saved and saved.method),
        "records that are already linked": spec.linked,
        "a person column": any(file.person for file in spec.files),
        "levels that are Python functions": any(level.startswith("python:") for level in levels),
    }
    if found := [name for name, used in asked.items() if used]:
        raise SpecError(f"The Spark engine does not take {' or '.join(found)}. Leave that out, or use --engine local.")
