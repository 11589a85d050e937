"""`linkwright table1` and `linkwright table2`: the tables of the Elections Canada paper."""

import json
from typing import TYPE_CHECKING

import click

import linkwright as lw
from linkwright.cli import options
from linkwright.cli.main import printable
from linkwright.cli.summary import table

if TYPE_CHECKING:
    import polars as pl

_known = options.stacked(
    click.option("--truth", metavar="FILE", help="A table of id and entity, or of id_a and id_b."),
    click.option("--labels", metavar="FILE", help="A random sample of pairs: id_a, id_b, match, perhaps stands_for."),
    options.as_json,
)


@click.command()
@click.argument("run")
@_known
def table1(run: str, truth: str | None, labels: str | None, as_json: bool) -> None:
    """The records, links and errors of each pass of a run."""
    _show(lw.load(run).table_1(truth=truth, labels=labels), as_json)


@click.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@click.option("--top", type=click.IntRange(1), multiple=True, metavar="N", help="Default: the first run's links.")
@_known
def table2(runs: tuple[str, ...], top: tuple[int, ...], truth: str | None, labels: str | None, as_json: bool) -> None:
    """Compare runs' weights by the share of true matches among their top pairs."""
    _show(lw.table_2({run: run for run in runs}, truth=truth, labels=labels, top=top), as_json)


def _show(frame: "pl.DataFrame", as_json: bool) -> None:
    def text(name: str, value: object) -> str:
        if value is None or isinstance(value, str):
            return value or ""
        return f"{value:.2%}" if name == "true_share" else f"{value:,}"

    rows = [[text(*cell) for cell in row.items()] for row in frame.to_dicts()]
    lines = table([[name.replace("_", " ") for name in frame.columns], *rows], 1)
    click.echo(json.dumps(frame.to_dicts(), indent=2) if as_json else printable("\n".join(lines)))
