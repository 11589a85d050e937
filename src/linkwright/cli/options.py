"""Options that several commands share."""

import os
from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Any], Any]
_OF_A_FILE: dict[str, dict[str, Any]] = {
    "id": {"metavar": "COL", "help": "The column of row ids. Default: one that plainly is, else the row number."},
    "encoding": {"metavar": "NAME", "help": "The encoding of text files. Default: UTF-8."},
    "sheet": {"metavar": "NAME", "help": "The sheet of a workbook."},
    "duplicates": {
        "type": click.Choice(["auto", "yes", "no"]),
        "help": "Whether a person can have several rows in one file. Default: auto, which looks.",
    },
    "person": {"metavar": "COL", "help": "A column that already groups a person's rows."},
}


def reading(sides: bool = True) -> Decorator:
    """The options of `run.inputs.Options`. With `sides`, those of a file also come as --id-a, --id-b and so on."""
    options = []
    for name, settings in _OF_A_FILE.items():
        each = f" Or --{name}-a and --{name}-b." if sides else " Repeat it to give one for each file."
        options.append(click.option(f"--{name}", multiple=True, **settings | {"help": settings["help"] + each}))
        options += [click.option(f"--{name}-{side}", hidden=True, type=settings.get("type")) for side in "ab" if sides]
    options += [
        click.option("--spec", metavar="FILE", help="A spec, as `linkwright plan` prints it."),
        click.option("--fields", metavar="F1,...", help="Use only these columns as evidence."),
        click.option("--ignore", metavar="F1,...", help="Do not use these columns as evidence."),
        click.option("--rules-only", metavar="F1,...", help="Columns for rules and reviewers, and not evidence."),
        click.option("--content", metavar="F1,...", help="Columns that only `linkwright release` gives out."),
        click.option("--never-read", metavar="F1,...", help="Columns that must not enter the run."),
        click.option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="For dates that do not settle it."),
    ]
    return stacked(*options)


def stacked(*options: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def merged(options: dict[str, Any]) -> dict[str, Any]:
    """The options as the Python functions take them."""
    for name in _OF_A_FILE:
        given = list(options.pop(name))
        sides = [options.pop(f"{name}_{side}", None) for side in "ab"]
        if any(sides):
            given = [own or both for own, both in zip(sides, (given * 2 or [None, None]), strict=False)]
        options[name] = given if len(given) > 1 else given[0] if given else None
    return options


def _limit_threads(context: click.Context, option: click.Parameter, count: int | None) -> int | None:
    if count:
        os.environ["POLARS_MAX_THREADS"] = str(count)  # read once, when Polars loads
    return count


threads = click.option(
    "--threads", type=click.IntRange(1), callback=_limit_threads, metavar="N", help="Default: all cores."
)
bounds = stacked(
    click.option("--max-false-rate", type=float, metavar="R", help="The largest share of links that may be false."),
    click.option("--max-missed-rate", type=float, metavar="R", help="The largest share of matches that may be missed."),
)
signed = stacked(
    click.option("--operator", metavar="NAME", help="For the manifest. Default: your login name."),
    click.option("--note", metavar="TEXT", help="For the manifest, such as an approval number."),
)
state = click.option("--state", metavar="N|DATE", help="An earlier state: its number, or a day or month, as 2025-03.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
