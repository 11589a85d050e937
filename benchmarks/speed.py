"""Time Linkwright alone, on registers with settings that it was not tuned on.

PARTS are: commands (each command and API call, at each of --sizes), stages (of the full register, beside a plain
parse), threads (one against two), start (--help, and the first run's compiling) and huge (10,000,000 x 20,000,000).
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import click

HERE = Path(__file__).resolve().parent
PROGRAM = Path(sysconfig.get_path("scripts"), "linkwright")
PASSES = HERE.parent / "examples" / "elections-canada.toml"
FULL = 4_650_546


def cost(*command: object, repeat: int = 1, **environment: str) -> dict:
    """The run with the median time."""
    costs = []
    for _ in range(repeat):
        measured = [sys.executable, HERE / "measure.py", *map(str, command)]
        done = subprocess.run(measured, capture_output=True, text=True, env=os.environ | environment, check=True)
        costs.append(json.loads(done.stdout) | {"said": done.stderr})
        if costs[-1]["status"]:
            raise click.ClickException(done.stderr)
    return sorted(costs, key=lambda each: each["seconds"])[repeat // 2]


def files(work: Path, records: int) -> list[Path]:
    folder, a = work / "data" / f"speed-{records}", 1_585_349 if records == FULL else records // 3
    if not (folder / "truth.csv").exists():
        settings = ["--seed", 41, "--noise", 1.3, "--overlap", 0.45, "--overwrite"]
        cost(PROGRAM, "synth", "register", folder, "--a", a, "--b", records - a, *settings)
    return [folder / "a.csv", folder / "b.csv"]


def table(header: list[str], rows: list[list[str]]) -> None:
    for row in [header, ["---", *["---:"] * (len(header) - 1)], *rows]:
        click.echo(f"| {' | '.join(row)} |")
    click.echo()


def commands(work: Path, sizes: list[int], repeat: int) -> None:
    import linkwright as lw

    found: dict[str, list[str]] = {}
    for size in sizes:
        (a, b), run, other = files(work, size), work / "speed-run", work / "speed-other"
        truth, block, fields = a.with_name("truth.csv"), "postcode", "first_name,surname,sex,dob"
        cost(PROGRAM, "link", a, b, "-o", run)
        pair = lw.load(run).links.row(0)[:2]
        jobs = {
            "link": (["link", a, b, "-o", other], lw.link, (a, b), {}),
            "dedupe": (["dedupe", a, b, "-o", other], lw.dedupe, (a, b), {}),
            "six passes": (["link", a, b, "--spec", PASSES, "-o", other], lw.link, (a, b), {"spec": PASSES}),
            "estimate": (
                ["estimate", a, b, "--block", block, "--fields", fields],
                lw.estimate,
                (a, b),
                {"block": block, "fields": fields},
            ),
            "explain": (["explain", run, *pair], None, pair, {}),
            "evaluate": (["evaluate", run, "--truth", truth], None, (truth,), {}),
            "export": (["export", run, work / "speed.csv"], None, (work / "speed.csv",), {}),
            "report": (["report", run], None, (work / "speed.html",), {}),
        }
        for name, (words, function, given, named) in jobs.items():
            whole, calls = cost(PROGRAM, *words, repeat=repeat)["seconds"], []
            for _ in range(repeat + (size == sizes[0])):  # a first call also imports
                start = time.perf_counter()
                (function or getattr(lw.load(run), name))(*given, **named)
                calls.append(time.perf_counter() - start)
            found.setdefault(name, []).append(f"{whole:.1f} ({statistics.median(calls[-repeat:]):.2f})")
    header = ["Command (API call), seconds", *(f"{size:,} records" for size in sizes)]
    table(header, [[name, *cells] for name, cells in found.items()])


_STAGED = """
import json, sys, time
marks = [("Starting", time.perf_counter())]
from linkwright.cli.main import tune_process
tune_process()
import linkwright as lw
from linkwright.work import working
with working(progress=lambda name, done: name == marks[-1][0] or marks.append((name, time.perf_counter()))):
    lw.link(*sys.argv[1:3]).save(sys.argv[3])
ends = [at for _, at in marks[1:]] + [time.perf_counter()]
print(json.dumps([(name, end - at) for (name, at), end in zip(marks, ends)]))
"""
_PARSED = "import sys, polars; [polars.read_csv(path, infer_schema=False) for path in sys.argv[1:]]"


def stages(work: Path, sizes: list[int], repeat: int) -> None:
    given = files(work, FULL)
    floor = cost(sys.executable, "-c", _PARSED, *given, repeat=repeat)["seconds"]
    run = cost(sys.executable, "-c", _STAGED, *given, work / "speed-other", repeat=repeat)
    rows = [*json.loads(run["said"].splitlines()[-1]), ("The whole process", run["seconds"]), ("A plain parse", floor)]
    table(["Stage", "Seconds", "Times a plain parse"], [[name, f"{t:.2f}", f"{t / floor:.1f}"] for name, t in rows])


def threads(work: Path, sizes: list[int], repeat: int) -> None:
    command = [PROGRAM, "link", *files(work, FULL), "-o", work / "speed-other", "--threads"]
    one, two = (cost(*command, count, repeat=repeat)["seconds"] for count in (1, 2))
    click.echo(f"One thread {one:.1f} s, two {two:.1f} s: {one / two:.2f} times as fast.\n")


def start(work: Path, sizes: list[int], repeat: int) -> None:
    command = [PROGRAM, "link", *files(work, 1000), "-o", work / "speed-other"]
    with tempfile.TemporaryDirectory() as cache:
        first, second = (cost(*command, NUMBA_CACHE_DIR=cache)["seconds"] for _ in range(2))
    click.echo(f"--help {cost(PROGRAM, '--help', repeat=5)['seconds']:.2f} s. Compiling {first - second:.1f} s.\n")


def huge(work: Path, sizes: list[int], repeat: int) -> None:
    out = work / "speed-other"
    full, large = (cost(PROGRAM, "link", *files(work, size), "-o", out) for size in (FULL, 30_000_000))
    click.echo(
        f"30,000,000 records: {large['seconds']:.0f} s and {large['peak'] / 1e9:.1f} GB, "
        f"{large['seconds'] / full['seconds']:.1f} times the full register's time.\n"
    )
    click.echo(cost(PROGRAM, "evaluate", out, "--truth", files(work, 30_000_000)[0].with_name("truth.csv"))["said"])
    shutil.rmtree(out)


PARTS = {part.__name__: part for part in (commands, stages, threads, start, huge)}


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("parts", nargs=-1, required=True, type=click.Choice(list(PARTS)))
@click.option("--work", type=click.Path(file_okay=False, resolve_path=True, path_type=Path), default=HERE / "work")
@click.option("--sizes", default=f"1000,100000,{FULL}", help="Records in the two files together.")
@click.option("--repeat", type=click.IntRange(1), default=1, help="Report the median of this many runs.")
def main(parts, work, sizes, repeat) -> None:
    for part in parts:
        PARTS[part](work, [int(size) for size in sizes.split(",")], repeat)


if __name__ == "__main__":
    main()
