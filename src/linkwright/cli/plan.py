"""`linkwright plan`."""

from typing import Any

import click

import linkwright as lw
from linkwright.cli import options, progress
from linkwright.work import working


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@options.threads
@options.reading()
def plan(files: tuple[str, ...], threads: int | None, **given: Any) -> None:
    """Print the inferred spec as commented TOML, to edit and pass to --spec."""
    with progress.shown() as listener, working(threads, listener):
        text = lw.plan(*files, **options.merged(given)).text
    click.echo(text.encode(), nl=False)  # a spec is UTF-8, whatever the terminal is
