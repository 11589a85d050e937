"""What a run remembers of its own past. Only `versions` holds values, so that erasure has one place to look."""

import json
import os
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from linkwright.arrays import Ints
from linkwright.errors import RunError
from linkwright.model import saved
from linkwright.model.saved import Model
from linkwright.run.kept import read_frame
from linkwright.run.reviewed.log import Log
from linkwright.spec import toml
from linkwright.spec.types import Spec

_INDEX, _STATES = "trail.json", "states"
LINK_CHANGES: dict[str, Any] = {"state": pl.Int32} | dict.fromkeys(
    ("change", "cause", "id_a", "id_b", "was", "now"), pl.String
)
LINK_CHANGES |= dict.fromkeys(("weight", "probability", "earlier_weight"), pl.Float64)
LINK_CHANGES |= {"_a": pl.Int64, "_b": pl.Int64}  # the records' serials
ID_CHANGES = {"state": pl.Int32, "change": pl.String, "id": pl.Int64, "to": pl.Int64, "records": pl.Int64}


class Past(NamedTuple):
    """An earlier state, without its records. Its `facts` quote no value, so its files never need to change."""

    spec: Spec
    model: Model
    facts: dict[str, Any]
    pairs: pl.DataFrame
    marks: pl.DataFrame
    people: pl.DataFrame | None

    def write(self, folder: Path) -> None:
        (folder / "run.json").write_text(json.dumps({"spec": toml.dumps(self.spec), "facts": self.facts}))
        self.model.save(folder / "model.json")
        for name in ("pairs", "marks", "people"):
            if (frame := getattr(self, name)) is not None:
                frame.write_ipc(folder / f"{name}.arrow")

    @classmethod
    def read(cls, folder: Path) -> "Past":
        try:
            about = json.loads((folder / "run.json").read_text())
            pairs, marks = (read_frame(folder / f"{name}.arrow") for name in ("pairs", "marks"))
            people = read_frame(folder / "people.arrow") if (folder / "people.arrow").exists() else None
            return cls(toml.loads(about["spec"]), saved.load(folder), about["facts"], pairs, marks, people)
        except (OSError, ValueError, KeyError, pl.exceptions.PolarsError) as error:
            raise RunError(f"The earlier state in {folder} cannot be read ({error}). Restore the folder.") from None


@dataclass(frozen=True, eq=False)
class Trail:
    """`entries` are the manifest. `marks` has a row for each record of the tables laid end to end:

    reached  whether a rule has ever paired it with another record
    serial   once updated: a number that the record keeps through every state, and that no other is ever given
    id       once updated: its person's or cluster's id

    `versions[t]` has table t's rows as they were `until` the state that replaced them: serial, until, id, and each
    column after a colon. One that has been erased has no id. `past` are the earlier states, by their entries' keys.
    """

    entries: tuple[dict[str, Any], ...]
    marks: pl.DataFrame
    next_serial: int = 0
    next_id: int = 0
    versions: tuple[pl.DataFrame, ...] = ()
    link_changes: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=LINK_CHANGES))
    id_changes: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=ID_CHANGES))
    past: dict[str, Past | Path] = field(default_factory=dict)
    # These are never written: the folder that it came from, whether it is a view of an earlier state, the
    # (table, id) of the records that a review log must forget, and of those that only lose their notes.
    home: Path | None = None
    earlier_state: bool = False
    forgotten: frozenset[tuple[int, str]] = frozenset()
    unnoted: frozenset[tuple[int, str]] = frozenset()

    @property
    def state(self) -> int:
        return self.entries[-1]["state"]

    @property
    def serials(self) -> Ints:
        return (
            self.marks["serial"].to_numpy() if "serial" in self.marks else np.arange(self.marks.height, dtype=np.int32)
        )

    @property
    def purged(self) -> bool:
        return any(entry["action"] == "purge" for entry in self.entries)

    def moved(self, data: Path) -> "Trail":
        return replace(self, past={key: data / _STATES / key for key in self.past}, home=data.parent)

    def erase_from(self, log: Log) -> None:
        if self.purged:
            log.erase_notes(forget=any(entry.get("ids_erased") for entry in self.entries))
        log.erase_notes(self.unnoted)
        log.erase_notes(self.forgotten, forget=True)

    def _frames(self) -> dict[str, pl.DataFrame]:
        versions = {f"versions-{t}": frame for t, frame in enumerate(self.versions)}
        return {"link-changes": self.link_changes, "id-changes": self.id_changes} | versions

    def write(self, data: Path) -> None:
        about = {name: getattr(self, name) for name in ("entries", "next_serial", "next_id")}
        (data / _INDEX).write_text(json.dumps(about | {"versions": len(self.versions), "past": list(self.past)}))
        self.marks.write_ipc(data / "marks.arrow")
        # Parquet writes only the values that a column shows, where Arrow can bring along those of dropped rows.
        for name, frame in self._frames().items() if self.past else ():
            with (data / f"{name}.parquet").open("wb") as file:
                frame.write_parquet(file, compression="uncompressed", statistics=False)
        for key, state in self.past.items():
            if isinstance(state, Path):
                shutil.copytree(state, data / _STATES / key, copy_function=share)
            else:
                (data / _STATES / key).mkdir(parents=True)
                state.write(data / _STATES / key)

    @classmethod
    def read(cls, data: Path) -> "Trail | None":
        if not (data / _INDEX).exists():
            return None
        about = json.loads((data / _INDEX).read_text())

        def frame(name: str) -> pl.DataFrame:
            return pl.read_parquet((data / f"{name}.parquet").read_bytes())

        first = cls(tuple(about["entries"]), read_frame(data / "marks.arrow"), home=data.parent)
        if not about["past"]:
            return first
        return replace(
            first,
            next_serial=about["next_serial"],
            next_id=about["next_id"],
            versions=tuple(frame(f"versions-{t}") for t in range(about["versions"])),
            link_changes=frame("link-changes"),
            id_changes=frame("id-changes"),
            past={key: data / _STATES / key for key in about["past"]},
        )


def check_succession(trail: Trail | None, data: Path) -> None:
    """A history gives way only to its own continuation. Anything else would lose it, or undo an erasure."""
    if trail and trail.earlier_state:
        raise RunError("This is an earlier state, which can only be read. Use `export` to write its records.")
    try:
        entries = json.loads((data / _INDEX).read_text())["entries"]
    except (OSError, ValueError, KeyError):
        return
    lasting = [entry for entry in entries if entry["action"] in ("update", "purge")]
    ours = [entry["key"] for entry in trail.entries] if trail else []
    if lasting and lasting[-1]["key"] not in ours:
        if entries[0]["key"] in ours:
            raise RunError(f"{data.parent} has a later {lasting[-1]['action']} than this run. Load it again.")
        raise RunError(
            f"{data.parent} holds the audit trail of a run that was updated or purged, and a new run would replace "
            "it. Name another folder with -o."
        )


def share(source: str, destination: str) -> None:
    """A second name for the same file, so that a program that has it open loses no write."""
    try:
        os.link(source, destination)
    except OSError:
        shutil.copy2(source, destination)
