"""A run whose tables are on the executors."""

import json
import secrets
from collections.abc import Iterable, Iterator
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from linkwright.errors import RunError
from linkwright.model.weights import weights
from linkwright.records.write import csv_bytes
from linkwright.run import folder
from linkwright.run.history.trail import check_succession
from linkwright.run.kept import STAMP
from linkwright.run.reviewed.log import Log
from linkwright.spark.cluster import each
from linkwright.spark.outcome import Outcome
from linkwright.spark.reading import is_uri
from linkwright.spark.session import explained, session
from linkwright.spec import toml
from linkwright.work import stage

_TYPES = {pl.String: "string", pl.Boolean: "boolean", pl.Float64: "double", pl.Int64: "long"}


class _NotOnSpark(RunError, AttributeError):
    """An AttributeError too, so that `hasattr` and notebooks work."""


class SparkRun:
    """The result of `link` or `dedupe` on Spark. `links`, `candidates` and `clusters` are Spark DataFrames."""

    def __init__(self, spark: Any, outcome: Outcome) -> None:
        self._spark, self._outcome = spark, outcome
        self.summary, self.model, self.spec = outcome.summary, outcome.model, outcome.spec

    @cached_property
    def links(self) -> Any:
        return self._frame("links")

    @cached_property
    def candidates(self) -> Any:
        """Every pair that was kept, linked or not."""
        return self._frame("candidates")

    @cached_property
    def clusters(self) -> Any:
        return self._frame("clusters")

    @property
    def weights(self) -> pl.DataFrame:
        return weights(self.model)

    def _frame(self, name: str) -> Any:
        if name == "clusters" and self._outcome.task == "link":
            raise RunError("This run links two files, so it has links and no clusters. Use `dedupe` for clusters.")
        parts = self._outcome.table(name)
        with explained():
            types = parts.map(lambda frame: frame.schema).first()
        schema = ", ".join(f"{column} {_TYPES[type(dtype)]}" for column, dtype in types.items())
        streams = each(parts, lambda frame: (frame.write_ipc_stream(None).getvalue(),))
        return self._spark.createDataFrame(streams, "part binary").mapInArrow(_batches, schema)

    def save(self, path: str | PathLike[str]) -> Path | str:
        """A run folder on the driver's machine, whose tables pass through it a part at a time. At a URI, such as
        hdfs://..., the executors write each table as a folder of Parquet files."""
        stage("Writing")
        names = ["links", "clusters"] if self._outcome.task == "dedupe" else ["links"]
        small = {
            "spec.toml": toml.dumps(self.spec).encode(),
            "model.json": self.model.dumps(),
            "summary.json": (json.dumps(self.summary, indent=2, ensure_ascii=False) + "\n").encode(),
        }
        check_place(path, self._spark)
        with explained():
            if is_uri(path):
                for name in names:
                    getattr(self, name).write.parquet(f"{path}/{name}")
                for name, data in small.items():
                    system, place = _located(self._spark, f"{path}/{name}")
                    stream = system.create(place, False)
                    stream.write(data)
                    stream.close()
                return str(path)
            with folder.replacing_folder(path) as draft:
                for name in names:
                    parts = self._outcome.table(name).mapPartitionsWithIndex(
                        lambda at, frames: [csv_bytes(frame, header=not at) for frame in frames]
                    )
                    with (draft / f"{name}.csv").open("wb") as file:
                        file.writelines(parts.toLocalIterator(prefetchPartitions=True))
                (draft / folder.DATA).mkdir(0o700)
                small[f"{folder.DATA}/{STAMP}"] = secrets.token_hex(16).encode()
                small[f"{folder.DATA}/run.json"] = json.dumps({"format": folder.FORMAT, "engine": "spark"}).encode()
                for name, data in small.items():
                    (draft / name).write_bytes(data)
        return Path(path)

    def __getattr__(self, name: str) -> Any:
        raise _NotOnSpark(
            f"A run on Spark has no `{name}`. It has links, candidates, clusters, summary, model, spec, weights and "
            "save. For the rest, run locally on some of the records, with this run's spec and model."
        )

    def __repr__(self) -> str:
        found = self.summary
        errors = f"{found['estimated_false_links']:,.1f} false and {found['estimated_missed_links']:,.1f} missed"
        return f"<Run on Spark: {found['links']:,} links, with an estimated {errors}>"


def check_place(path: str | PathLike[str], spark: Any = None) -> None:
    """Refuse a place where writing would lose something."""
    if is_uri(path):
        spark = spark or session()
        with explained():
            system, place = _located(spark, str(path))
            if system.exists(place):
                raise RunError(f"{path} exists. Remove it, or name another place with -o.")
        return
    check_succession(None, folder.check_target(path) / folder.DATA)
    if Log(path).exists():
        raise RunError(f"{path} holds review decisions, which Spark cannot apply. Name another folder with -o.")


def _located(spark: Any, uri: str) -> tuple[Any, Any]:
    place = spark._jvm.org.apache.hadoop.fs.Path(uri)
    return place.getFileSystem(spark._jsc.hadoopConfiguration()), place


def _batches(parts: Iterable[Any]) -> Iterator[Any]:
    import pyarrow as pa

    for batch in parts:
        for stream in batch[0]:
            table = pl.read_ipc_stream(stream.as_py()).to_arrow()
            types = [(own.name, pa.string() if "string" in str(own.type) else own.type) for own in table.schema]
            yield from table.cast(pa.schema(types)).to_batches(1 << 16)
