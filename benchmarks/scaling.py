"""Time and peak memory of `linkwright link` at two sizes, ten times apart, for each input format.

    python benchmarks/scaling.py                          # 100,000 and 1,000,000 rows in each file
    python benchmarks/scaling.py csv xlsx --rows 20000

Each run is a whole process, and both files are in the format. The exit status is 1 if a cost grows over 13 times.
"""

import argparse
import gzip
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl
import pyreadstat
import xlsxwriter

from linkwright.synth.register import register

MOST_GROWTH = 13


def workbook(frame: pl.DataFrame, path: Path) -> None:
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, frame.columns)
        for number, row in enumerate(frame.iter_rows(), 1):
            sheet.write_row(number, 0, row)


def folder(frame: pl.DataFrame, path: Path) -> None:
    path.mkdir()
    for number, part in enumerate(frame.iter_slices(50_000)):
        part.write_parquet(path / f"part-{number:03}.parquet")


WRITERS = {
    "csv": pl.DataFrame.write_csv,
    "csv.gz": lambda frame, path: path.write_bytes(gzip.compress(frame.write_csv().encode(), 1)),
    "parquet": pl.DataFrame.write_parquet,
    "parts": folder,
    "arrow": pl.DataFrame.write_ipc,
    "jsonl": pl.DataFrame.write_ndjson,
    "xlsx": workbook,
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
    "xpt": pyreadstat.write_xport,
}


def cost(tables: list[pl.DataFrame], form: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as work:
        files = [Path(work, f"{name}.{form}") for name in "ab"]
        for table, file in zip(tables, files, strict=True):
            WRITERS[form](table, file)
        command = [sys.executable, "-m", "linkwright", "link", *files, "--id", "rid", "-o", Path(work, "run")]
        done = subprocess.run([sys.executable, Path(__file__).with_name("measure.py"), *command], capture_output=True)
        if (found := json.loads(done.stdout))["status"]:
            sys.exit(done.stderr.decode())
        return found | {"links": json.loads(Path(work, "run", "summary.json").read_text("utf-8"))["links"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("formats", nargs="*", metavar="FORMAT", help=f"default: {' '.join(WRITERS)}")
    parser.add_argument("--rows", type=int, default=1_000_000, help="in each file, at the larger size")
    args = parser.parse_args()
    if unknown := set(args.formats) - WRITERS.keys():
        parser.error(f"no format {unknown.pop()}")
    made = [register(a=rows, b=rows) for rows in (args.rows // 10, args.rows)]
    sizes = [[each.a.cast(pl.String), each.b.cast(pl.String)] for each in made]
    cost(sizes[0], "csv")  # compiles the kernels
    print("| Format | Seconds | Growth | CPU seconds | Growth | Peak GB | Growth | Links |\n" + "|---" * 8 + "|")
    worst = 0.0
    for form in args.formats or WRITERS:
        small, large = (cost(tables, form) for tables in sizes)
        cells = [form]
        for name, unit in (("seconds", 1), ("cpu", 1), ("peak", 1e9)):
            cells += [f"{small[name] / unit:.2f}, {large[name] / unit:.2f}", f"{large[name] / small[name]:.1f}"]
            worst = max(worst, large[name] / small[name])
        print(f"| {' | '.join(cells)} | {large['links']:,} |", flush=True)
    sys.exit(worst > MOST_GROWTH)


if __name__ == "__main__":
    main()
