"""`linkwright report`."""

from pathlib import Path

import click

from linkwright.cli.main import printable
from linkwright.cli.results import opened


@click.command()
@click.argument("run")
@click.option("-o", "--output", metavar="FILE", help="Default: RUN/report.html, which goes when the run changes.")
@click.option("--truth", metavar="FILE", help="A table of id and entity, or of id_a and id_b.")
@click.option("--by", default="", metavar="COL,...", help="Give link rates by these. Default: sex, decade, categories.")
def report(run: str, output: str | None, truth: str | None, by: str) -> None:
    """Write a report that can be shared: one HTML file, with no individual's values."""
    from linkwright.run.folder import REPORT

    path = opened(run).report(output or Path(run, REPORT), truth=truth, by=by)
    click.echo(printable(f"Written to {path}"))
