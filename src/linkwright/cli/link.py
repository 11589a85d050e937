"""`linkwright link` and `linkwright dedupe`."""

from collections.abc import Callable, Sequence
from typing import Any

import click

import linkwright as lw
from linkwright.cli import options, progress
from linkwright.cli.summary import show
from linkwright.work import thread_count, working

_running = options.stacked(
    click.option("-o", "--output", default="run", metavar="RUN", help="The run folder to write. Default: run."),
    click.option("--model", metavar="FILE", help="Reuse the weights in a run's model.json."),
    click.option("--engine", type=click.Choice(["local", "spark"]), help="Where the work runs. Default: local."),
    options.signed,
    options.threads,
    click.option("--memory", metavar="SIZE", help="Stop before the run would use more, such as 8GB. Default: all."),
)


@click.command()
@click.argument("a")
@click.argument("b")
@_running
@options.bounds
@click.option("--linked", metavar="FILE", help="Pairs id_a,id_b that are already linked. Only the rest are linked now.")
@options.reading()
def link(a: str, b: str, **given: Any) -> None:
    """Link the records of two files."""
    _run(lambda **settings: lw.link(a, b, **settings), (a, b), **options.merged(given))


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@_running
@click.option("--clustering", type=click.Choice(["groups", "components"]), help="Default: groups, weighed whole.")
@click.option("--threshold", type=float, metavar="P", help="Join what has a probability over this. Default: 0.5.")
@options.reading(sides=False)
def dedupe(files: tuple[str, ...], **given: Any) -> None:
    """Cluster the records of one or more files by person."""
    _run(lambda **settings: lw.dedupe(*files, **settings), files, **options.merged(given))


def _run(job: Callable[..., "lw.Run"], files: Sequence[str], output: str, threads: int | None, **settings: Any) -> None:
    with progress.shown() as listener, working(threads, listener):
        if thread_count() > 1 and settings["engine"] != "spark":
            from linkwright.run.history import digests

            digests.begin(files)
        from linkwright.run.folder import DATA, check_target
        from linkwright.run.history.trail import check_succession

        if settings["engine"] == "spark":
            from linkwright.spark.result import check_place

            check_place(output)
        else:
            check_succession(None, check_target(output) / DATA)
        run = job(**settings)
        run.save(output)
    show(run, output)
