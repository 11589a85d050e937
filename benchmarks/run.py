"""Run Linkwright and Splink as whole processes on the same files, and print errors, time and peak memory.

SETS are folders of --data, or the generated registers: 3k, 100k, low, none, duplicates, full and dedupe.
"public", "registers" and "all" name groups. The default is every set but full and dedupe.
"""

import os
import platform
from importlib.metadata import version
from pathlib import Path

import click
import tasks
import tools
from scoring import read_truth
from tables import Row, markdown

from linkwright.errors import LinkwrightError

FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)
TOOLS = ("linkwright", "splink")


def chosen(sets: tuple[str, ...], public: list[str], data: Path) -> list[str]:
    everything = [*public, *tasks.REGISTERS]
    groups = {"public": public, "registers": list(tasks.REGISTERS), "all": everything}
    for name in sets:
        if name not in everything and not groups.get(name):
            raise click.UsageError(
                f'No set is called "{name}", in {data} or here. Choose from {", ".join(everything)}.'
            )
    names = dict.fromkeys(name for given in sets for name in groups.get(given, [given]))
    return list(names) or [name for name in everything if name not in tasks.LARGE]


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("sets", nargs=-1)
@click.option("--data", type=FOLDER, default=tools.HERE.parents[1] / "shared/data", help="A folder for each set.")
@click.option("--work", type=FOLDER, default=tools.HERE / "work", help="Keeps generated files, runs and logs.")
@click.option("--seed", default=0, help="For the registers.")
@click.option("--noise", default=1.0, help="For the registers.")
@click.option("--repeat", type=click.IntRange(1), default=1, help="Report the median of this many runs.")
@click.option("--only", type=click.Choice(TOOLS), help="Run one tool.")
@click.option("--spec", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="Run Linkwright with it.")
def main(sets, data, work, seed, noise, repeat, only, spec) -> None:
    public, used = tasks.public(data), [only] if only else TOOLS
    names = chosen(sets, list(public), data)
    versions = ", ".join(f"{tool.title()} {version(tool)}" for tool in used)

    rows, failed = [], False
    for name in names:
        try:
            task = public.get(name) or tasks.generated(name, work, seed, noise)
        except LinkwrightError as error:
            raise click.UsageError(str(error)) from error
        truth, results = read_truth(task.files), {}
        for tool in used:
            out = work / "runs" / f"{name}-{tool}"
            try:
                if tool == "linkwright":
                    results[tool] = tools.linkwright(task, truth, out, repeat, spec)
                else:
                    results[tool] = tools.splink(task, truth, out, repeat)
                outcome = f"{results[tool].errors.total:,} errors in {results[tool].seconds:.1f} s"
            except tools.ToolFailed as error:
                outcome, failed = error, True
            click.echo(f"{name}, {tool}: {outcome}", err=True)
        rows.append(Row(name, truth.pairs, results.get("linkwright"), results.get("splink")))

    click.echo(markdown(rows))
    click.echo(f"{versions}; {os.cpu_count()} cores, {platform.system()} {platform.machine()}; median of {repeat}.")
    click.echo(f"Registers: seed {seed}, noise {noise:g}. Linkwright's spec: {spec.name if spec else 'inferred'}.")
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
