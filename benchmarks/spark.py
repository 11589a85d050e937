"""The Spark engine on a standalone master with two workers, on a register of some share of the full size.

run     Linkwright's time and memory, and its links against the local engine's
kill    the same, with one worker killed once the pairs have been compared
splink  Splink's Spark back end, stopped at the time limit
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

import polars as pl
from scoring import read_truth, run_errors
from spark_cluster import standalone
from tasks import REGISTERS

import linkwright as lw
from linkwright.synth.files import write_tables
from linkwright.synth.register import register

JOB = Path(__file__).resolve().with_name("spark_job.py")
PARTS = ("run", "kill", "splink")


def generated(share: float, work: Path) -> Path:
    folder = work / "data" / f"share-{share:g}"
    if not (folder / "truth.csv").exists():
        made = register(**{side: round(rows * share) for side, rows in REGISTERS["full"].items()}, seed=1)
        write_tables({"a": made.a, "b": made.b, "truth": made.truth}, folder, overwrite=True)
    return folder


def measured(part: str, files: list[Path], work: Path, limit: float, tasks: int) -> list[str]:
    name = f"{part}-{files[0].parent.name}"
    out, log = work / name, work / f"{name}.log"
    shutil.rmtree(out, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=work) as scratch, standalone(Path(scratch)) as cluster:
        if part == "splink":
            from splink.backends.spark import similarity_jar_location

            settings = [f"--conf=spark.{each}={tasks}" for each in ("default.parallelism", "sql.shuffle.partitions")]
            cost = cluster.submit([*settings, "--jars", similarity_jar_location(), JOB, part, out, *files], log, limit)
        else:
            arguments = ["--conf", "spark.executorEnv.POLARS_MAX_THREADS=1", JOB, "linkwright", out, *files]
            cost = cluster.submit(arguments, log, kill_at="Deciding" if part == "kill" else None)
    sizes = [f"{size / 1e9:.2f}" for size in (cost.jvm, cost.python, cost.executor)]
    row = [name, f"{cost.seconds:.0f}", f"{cost.cpu:.0f}", f"{cost.load:.1f}", *sizes]
    if not cost.finished:
        return [*row, f"did not finish: see {log}", "", ""]
    if part == "splink":
        pl.read_csv(out / "links" / "*.csv", infer_schema=False).write_csv(out / "links.csv")
    links = pl.read_csv(out / "links.csv", infer_schema=False)
    row += [f"{len(links):,}", f"{run_errors(read_truth(files), out).total:,}"]
    if part == "splink":
        return [*row, ""]
    local = [lw.link(*files, id="rid", model=model).links for model in (out, None)]
    differing = [len(links) + len(own) - 2 * len(links.join(own, on=["id_a", "id_b"])) for own in local]
    return [*row, " / ".join(map(str, differing))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--share", type=float, nargs="+", default=[1.0], help="of 1,585,349 x 3,065,197 records")
    parser.add_argument("--data", type=Path, help="a folder with a.csv, b.csv and truth.csv, in place of --share")
    parser.add_argument("--limit", type=float, default=600, help="seconds that Splink may take")
    parser.add_argument("--splink-tasks", type=int, default=2 * os.cpu_count(), help="Splink's partitions")
    parser.add_argument("--work", type=Path, default=JOB.with_name("work") / "spark")
    args = parser.parse_args()
    work = args.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    header = ["Job", "Seconds", "CPU seconds", "Load", "Driver JVM, GB", "Driver Python, GB", "Worker, GB", "Links"]
    header += ["Errors", "Links unlike the local engine's: same model / own fit"]
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for folder in [args.data.resolve()] if args.data else [generated(share, work) for share in args.share]:
        for part in args.parts:
            row = measured(part, [folder / "a.csv", folder / "b.csv"], work, args.limit, args.splink_tasks)
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
