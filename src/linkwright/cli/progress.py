"""Progress on stderr."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from linkwright.work import COMPILING, Listener


@contextmanager
def shown() -> Iterator[Listener]:
    """A bar on a terminal. A log gets only the notice of the first run's compiling."""
    said: list[str] = []

    def notice(name: str, done: float | None) -> None:
        if name == COMPILING and not said:
            said.append(name)
            click.echo(
                f"{COMPILING}. This takes a few seconds, and only the first run after installing does it.", err=True
            )

    if not sys.stderr.isatty():
        yield notice
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description:<26}"), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=5) as bar:
        task = bar.add_task("Starting", total=None)

        def update(name: str, done: float | None) -> None:
            notice(name, done)
            if name != COMPILING:
                bar.tasks[0].total = None if done is None else 1.001
                bar.update(task, description=name, completed=done or 0)

        yield update
