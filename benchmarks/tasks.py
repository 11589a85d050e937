"""The data sets: public ones from a folder, and registers that are generated once and kept."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from linkwright.synth.files import write_tables
from linkwright.synth.register import register

MEDIUM = {"a": 100_000, "b": 200_000}
REGISTERS = {
    "3k": {"a": 3_000, "b": 6_000},
    "100k": MEDIUM,
    "low": MEDIUM | {"overlap": 0.05},
    "none": MEDIUM | {"overlap": 0.0},
    "duplicates": MEDIUM | {"duplicates": 0.2},
    "full": {"a": 1_585_349, "b": 3_065_197},
    "dedupe": {"a": 600_000, "b": 1_250_000, "duplicates": 0.12},  # Stacked: 2,000,000 rows, 1 to 3 for a person.
}
LARGE = ("full", "dedupe")


@dataclass(frozen=True)
class Task:
    name: str
    recipe: str
    files: list[Path]  # Two to link, or one to deduplicate. truth.csv lies beside them.
    duplicates: bool = False


def public(data: Path) -> dict[str, Task]:
    folders = sorted(truth.parent for truth in data.glob("*/truth.csv"))
    return {folder.name: Task(folder.name, folder.name, _files(folder)) for folder in folders}


def generated(name: str, work: Path, seed: int, noise: float) -> Task:
    folder = work / "data" / f"{name}-seed{seed}-noise{noise:g}"
    if not folder.exists():
        made = register(**REGISTERS[name], seed=seed, noise=noise)
        tables = {"records": pl.concat([made.a, made.b])} if name == "dedupe" else {"a": made.a, "b": made.b}
        unfinished = folder.with_name(f"{folder.name}.part")
        write_tables(tables | {"truth": made.truth}, unfinished, overwrite=True)
        unfinished.rename(folder)
    return Task(name, "register", _files(folder), duplicates=name == "duplicates")


def _files(folder: Path) -> list[Path]:
    return [folder / "a.csv", folder / "b.csv"] if (folder / "a.csv").exists() else [folder / "records.csv"]
