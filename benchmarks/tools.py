"""Each tool run on a task as a whole process, from CSV files to a result on disk."""

import json
import shutil
import statistics
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from scoring import Errors, Truth, best_errors, run_errors
from tasks import Task

HERE = Path(__file__).resolve().parent


class ToolFailed(Exception):
    pass


@dataclass(frozen=True)
class Result:
    seconds: float
    peak: float  # Bytes.
    errors: Errors
    best: Errors | None = None  # Splink, at the threshold that turns out best.
    estimated: tuple[float, float] | None = None  # Linkwright's own count of false and missed links.


def linkwright(task: Task, truth: Truth, out: Path, repeat: int, spec: Path | None) -> Result:
    program = Path(sysconfig.get_path("scripts"), "linkwright")
    command = [program, "dedupe" if truth.dedupe else "link", *task.files, "--id", "rid", "-o", out]
    seconds, peak = _median_cost(command + (["--spec", spec] if spec else []), out, repeat)
    summary = json.loads((out / "summary.json").read_text(encoding="utf-8"))
    estimated = summary["estimated_false_links"], summary["estimated_missed_links"]
    return Result(seconds, peak, run_errors(truth, out), estimated=estimated)


def splink(task: Task, truth: Truth, out: Path, repeat: int) -> Result:
    """The pairs for the best threshold come from a further process, which is not timed."""
    command = [sys.executable, HERE / "splink_job.py", task.recipe, out, *task.files]
    command += ["--duplicates"] if task.duplicates else []
    seconds, peak = _median_cost(command, out, repeat)
    _cost([*command, "--sweep"], out.with_name(f"{out.name}-sweep.log"))
    best = best_errors(truth, pl.read_parquet(out / "pairs.parquet", glob=False))
    errors = run_errors(truth, out)
    return Result(seconds, peak, errors, best=min(best, errors, key=lambda errors: errors.total))


def _median_cost(command: list, out: Path, repeat: int) -> tuple[float, float]:
    costs = []
    for _ in range(repeat):
        shutil.rmtree(out, ignore_errors=True)
        costs.append(_cost(command, out.with_name(f"{out.name}.log")))
    return statistics.median(cost["seconds"] for cost in costs), statistics.median(cost["peak"] for cost in costs)


def _cost(command: list, log: Path) -> dict:
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("w") as stream:
        done = subprocess.run([sys.executable, HERE / "measure.py", *command], stdout=subprocess.PIPE, stderr=stream)
    if done.returncode or (cost := json.loads(done.stdout))["status"]:
        raise ToolFailed(f"failed: see {log}")
    return cost
