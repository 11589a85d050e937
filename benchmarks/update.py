"""Time `linkwright update` with 1% more rows against a new `linkwright dedupe` of them all.

    python benchmarks/update.py                 # 2,000,000 rows
    python benchmarks/update.py --rows 100000 --repeat 3

Each is a whole process, from start-up and CSV files to a run folder on disk.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import linkwright as lw
from linkwright.synth.register import register


def timed(*arguments: object) -> tuple[float, float]:
    """Seconds on the clock, and of the processor."""
    start = os.times()
    subprocess.run([sys.executable, "-m", "linkwright", *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
    end = os.times()
    return end.elapsed - start.elapsed, sum(end[2:4]) - sum(start[2:4])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--repeat", type=int, default=1, help="report medians")
    args = parser.parse_args()
    made = register(a=round(0.303 * args.rows), b=round(0.63125 * args.rows), duplicates=0.12)
    rows = pl.concat([made.a, made.b]).sample(fraction=1, shuffle=True, seed=0)
    with tempfile.TemporaryDirectory() as name:
        work, new = Path(name), rows.height // 101
        for part, frame in {"old": rows[:-new], "new": rows[-new:], "all": rows}.items():
            frame.write_csv(work / f"{part}.csv")
        timed("dedupe", work / "old.csv", "--id", "rid", "-o", work / "first")
        times: dict[str, list[tuple[float, float]]] = {"fresh": [], "updated": []}
        for _ in range(args.repeat):
            for run in times:
                shutil.rmtree(work / run, ignore_errors=True)
            shutil.copytree(work / "first", work / "updated")
            times["fresh"].append(timed("dedupe", work / "all.csv", "--id", "rid", "-o", work / "fresh"))
            times["updated"].append(timed("update", work / "updated", work / "new.csv"))
        print(f"{new:,} rows added to {rows.height - new:,}\n")
        print("| Run | Seconds | Processor seconds | Pairwise errors |\n|---|---|---|---|")
        medians = {run: np.median(each, axis=0) for run, each in times.items()}
        for run, (seconds, processor) in medians.items():
            print(
                f"| {run} | {seconds:.1f} | {processor:.1f} | {lw.load(work / run).evaluate(made.truth)['errors']:,} |"
            )
        print("| share | {:.2f} | {:.2f} | |".format(*medians["updated"] / medians["fresh"]))


if __name__ == "__main__":
    main()
