"""Commands that keep a run: `update`, `history`, `lookup`, `release` and `purge`."""

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import linkwright as lw
from linkwright.cli import options, progress
from linkwright.cli.main import printable
from linkwright.cli.results import opened
from linkwright.cli.summary import result, table, warn
from linkwright.errors import InputError, SpecError
from linkwright.work import working

if TYPE_CHECKING:
    import polars as pl

SECRET = "LINKWRIGHT_SECRET"
_FILE = "a or b, a name, or a number from 1"


def _say(*lines: str) -> None:
    click.echo(printable("\n".join(lines)))


def _frame(frame: "pl.DataFrame", left: int) -> list[str]:
    rows = [["" if cell is None else str(cell) for cell in row] for row in frame.iter_rows()]
    return table([[name.replace("_", " ") for name in frame.columns], *rows], left)


def _warn_of_other_files(folder: str) -> None:
    from linkwright.keep.erase import other_files

    if names := other_files(folder):
        warn([f"{folder} holds files that Linkwright did not write, and did not erase from: {', '.join(names)}."])


@click.command()
@click.argument("run")
@click.argument("batch", required=False)
@click.option("--to", default="1", metavar="FILE", help=f"The run's file to update: {_FILE}. Default: the first.")
@click.option("--withdraw", metavar="FILE", help="A table of that file's ids, to erase from every state.")
@click.option("--add-to", nargs=2, multiple=True, metavar="FILE BATCH", help="A batch for another file, too.")
@click.option("--withdraw-from", nargs=2, multiple=True, metavar="FILE IDS", help="Ids of another file, too.")
@click.option("--whole-people", is_flag=True, help="Also withdraw all the other records of the same people.")
@click.option("--refit", is_flag=True, help="Fit the model again, and compare all the records. Ids still last.")
@click.option("--encoding", metavar="NAME", help="Of the batch. Default: that of the file's first rows.")
@options.signed
@options.threads
def update(
    run: str, batch: str | None, to: str, withdraw: str | None, add_to: Any, withdraw_from: Any, **settings: Any
) -> None:
    """Add a batch to a run. A row with a known id corrects that record."""
    adding, leaving = (
        [*add_to, *([(to, batch)] if batch else [])],
        [*withdraw_from, *([(to, withdraw)] if withdraw else [])],
    )
    if len(dict(adding)) < len(adding) or len(dict(leaving)) < len(leaving):
        raise SpecError("One file is given two batches, or two lists of ids. Update the run once for each.")
    with progress.shown() as listener, working(settings.pop("threads"), listener):
        found = lw.load(run).update(dict(adding), withdraw=dict(leaving), **settings)
        found.save(run)
    done = found.summary["update"]
    _say(f"State {done['state']}", *_changes(done), "", *result(found)[:-1], "", f"Written to {run}")
    warn(found.summary["warnings"])
    if leaving:
        _warn_of_other_files(run)


def _changes(done: dict[str, Any]) -> list[str]:
    def counts(prefix: str, *names: str) -> str:
        return ", ".join(f"{done[prefix + name]:,} {name}" for name in names)

    rows = [
        ("Records", counts("", "added", "corrected", "unchanged", "withdrawn")),
        ("Links", counts("links_", "appeared", "changed", "went")),
        ("Ids", counts("ids_", "merged", "split", "ended")),
        (
            "Pairs",
            f"{done['pairs_compared']:,} compared"
            + (f", after a new fit: {done['refitted']}" * bool(done["refitted"])),
        ),
    ]
    return table(rows, 2)


@click.command()
@click.argument("run")
@click.option("--record", metavar="ID", help="List what each update did to this record's links.")
@click.option("--person", type=int, metavar="N", help="List what became of this person's or cluster's id.")
@options.as_json
def history(run: str, record: str | None, person: int | None, as_json: bool) -> None:
    """Who made each state of a run, from what, and where every row went."""
    found = opened(run)
    if record is not None or person is not None:
        frame = found.history(record=record, person=person)
        click.echo(frame.write_json()) if as_json else _say(*_frame(frame, 3))
    elif as_json:
        click.echo(json.dumps(found.manifest, indent=2))
    else:
        for entry in found.manifest:
            said = "; ".join(filter(None, (entry["operator"], entry.get("project"), entry["note"])))
            _say(f"State {entry['state']}, {entry['action']}, {entry['time']}: {said}")
            for each in entry.get("inputs", ()):
                size = f"{each['rows']:,} rows, SHA-256 {each['sha256']}" if "rows" in each else f"{each['ids']:,} ids"
                _say(f"  {each['name']}: {size}")
            if "changes" in entry:
                _say(*_changes(entry["changes"]))
        _say("", "Record flow", *_frame(found.flow, 1))


@click.command()
@click.argument("run")
@click.argument("values", nargs=-1, required=True, metavar="COLUMN=VALUE...")
@click.option("--like", default="1", metavar="FILE", help=f"The file that it is written like: {_FILE}.")
@click.option("--limit", default=10, type=click.IntRange(1), metavar="N", help="Default: 10.")
@options.as_json
def lookup(run: str, values: tuple[str, ...], as_json: bool, **settings: Any) -> None:
    """The likeliest candidates for one record."""
    if wrong := [each for each in values if "=" not in each]:
        raise InputError(f'"{wrong[0]}" names no column. Write each value as in surname=Okafor.')
    found = opened(run).lookup(dict(each.split("=", 1) for each in values), **settings)
    click.echo(found.write_json()) if as_json else _say(*_frame(found, 1))


@click.command()
@click.argument("run")
@click.argument("folder")
@click.option("--project", required=True, metavar="NAME", help="Keys hold for this project alone.")
@click.option("--secret-file", metavar="FILE", help=f"Holds the secret. Default: the variable {SECRET}.")
@click.option("--columns", metavar="F1,...", help="Default: all the content columns.")
@click.option("--keys-only", is_flag=True, help="Write ids and keys, for someone else who holds the content.")
@click.option("--format", type=click.Choice(["csv", "parquet", "xlsx"]), default="csv")
@options.state
@options.signed
def release(run: str, folder: str, secret_file: str | None, state: str | None, **settings: Any) -> None:
    """Write the content columns, with person keys for one project."""
    try:
        secret = Path(secret_file).read_bytes() if secret_file else os.environ.get(SECRET, "").encode()
    except OSError as error:
        raise InputError(f"{secret_file}: cannot read the secret: {error.strerror}.") from None
    if not secret_file and not secret:
        raise SpecError(f"A release needs a secret. Name its file with --secret-file, or set {SECRET}.")
    for name, frame in opened(run, state).release(folder, secret=secret, **settings).items():
        _say(f"{Path(folder, name)}.{settings['format']}: {frame.height:,} rows")


@click.command()
@click.argument("run")
@click.option("--ids", is_flag=True, help="Erase the records' ids too.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@options.signed
def purge(run: str, yes: bool, **settings: Any) -> None:
    """Erase every record's values from a run, for good, and keep its audit trail."""
    found = lw.load(run)
    if not yes:
        if not sys.stdin.isatty():
            raise SpecError("A purge cannot be undone, and there is no terminal to ask at. Add --yes.")
        click.confirm(f"After this, {printable(run)} cannot be updated, reviewed or released. Purge it?", abort=True)
    found.purge(**settings).save(run)
    _say(f"{run} holds no values now. Its links, model, manifest and history stay.")
    _warn_of_other_files(run)
