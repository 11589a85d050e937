"""`linkwright review`."""

from typing import Any

import click

import linkwright as lw
from linkwright.cli import progress
from linkwright.cli.main import printable
from linkwright.cli.summary import result, warn
from linkwright.work import working


@click.command()
@click.argument("run")
@click.option("--reviewer", metavar="NAME", help="Who decides. Default: your login name.")
@click.option("--opinions", type=click.IntRange(1), default=1, metavar="N", help="Reviewers for each pair. Default: 1.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="Default: any free port.")
@click.option("--no-browser", is_flag=True, help="Print the address, and do not open it.")
@click.option("--audit", type=click.IntRange(1), metavar="N", help="Set the pairs in the audit. At first it has 400.")
@click.option(
    "--margin", type=float, metavar="M", help="Size the audit for this margin: a share of the links, or a number."
)
@click.option("--seed", type=int, metavar="N", help="Draw another audit.")
@click.option("--export", metavar="FILE", help="Write a queue as .xlsx or .csv, to review offline.")
@click.option(
    "--queue",
    type=click.Choice(["possible", "audit", "groups", "disputes"]),
    default="possible",
    help="The queue to export.",
)
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Export only the first pairs.")
@click.option("--import", "files", multiple=True, metavar="FILE", help="Record the decisions in an exported file.")
@click.option("--refit", is_flag=True, help="Fit the model again, with the verdicts as labels.")
@click.option("--labels", metavar="FILE", help="Write the verdicts as id_a, id_b and match.")
@click.option("--sample", metavar="FILE", help="Write the audit's verdicts and weights, for table1 and table2.")
@click.option("--log", metavar="FILE", help="Write every entry of the log.")
@click.option("--erase-notes", is_flag=True, help="Erase all reviewers' notes.")
@click.option("--status", is_flag=True, help="Apply the decisions, and print the results.")
def review(run: str, reviewer: str | None, opinions: int, port: int, no_browser: bool, **asked: Any) -> None:
    """Review pairs in the browser. The options from --export on do their work without it."""
    session = lw.Review(run, reviewer, opinions=opinions)
    if any(asked[name] is not None for name in ("audit", "margin", "seed")):
        click.echo(
            f"The audit has {session.audit(asked['audit'], margin=asked['margin'], seed=asked['seed']):,} pairs."
        )
    if any(asked[name] for name in ("export", "files", "refit", "labels", "sample", "log", "erase_notes", "status")):
        _offline(session, asked)
    else:
        session.serve(
            port, browser=not no_browser, started=lambda address: click.echo(f"Review at {address}\nStop with Ctrl-C.")
        )
    found = session.apply()
    if "review" in found.summary or asked["status"]:
        click.echo(printable("\n".join(["", *result(found)])))
        warn(found.summary["warnings"])


def _offline(session: "lw.Review", asked: dict[str, Any]) -> None:
    from linkwright.records.write import write
    from linkwright.run.folder import check_output

    for file in asked["files"]:
        counts = [
            f"{count:,} {name.replace('_', ' ')}"
            for name, count in session.read(file).items()
            if count or name == "recorded"
        ]
        session.apply()
        click.echo(printable(f"{file}: {', '.join(counts)}"))
    if asked["erase_notes"]:
        click.echo(f"{session.erase_notes():,} note(s) erased")
    if asked["refit"]:
        with progress.shown() as listener, working(None, listener):
            session.refit()
    if file := asked["export"]:
        count = session.export(file, asked["queue"], limit=asked["limit"])
        click.echo(printable(f'{file}: {count:,} pairs of the queue "{asked["queue"]}"'))
    for name in ("labels", "sample", "log"):
        if asked[name]:
            write(frame := getattr(session, name), check_output(session.desk.linkage, asked[name]))
            click.echo(printable(f"{asked[name]}: {frame.height:,} rows"))
