"""Commands that read a run: `explain`, `evaluate` and `export`."""

import json

import click

import linkwright as lw
from linkwright.cli import options
from linkwright.cli.main import printable
from linkwright.cli.summary import table, warn


def opened(folder: str, state: str | None = None) -> "lw.Run":
    run = lw.load(folder)
    warn(run.changed_inputs())
    return run if state is None else run.at(state)


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("run")
@click.argument("id_a")
@click.argument("id_b")
@options.state
@options.as_json
def explain(run: str, id_a: str, id_b: str, state: str | None, as_json: bool) -> None:
    """Why a pair scored as it did, or why it was never compared."""
    found = opened(run, state).explain(id_a, id_b)
    click.echo(
        json.dumps(vars(found) | {"terms": found.table.to_dicts()}, indent=2) if as_json else printable(str(found))
    )


@click.command()
@click.argument("run")
@click.option("--truth", required=True, metavar="FILE", help="A table of id and entity, or of id_a and id_b.")
@options.as_json
def evaluate(run: str, truth: str, as_json: bool) -> None:
    """Count a run's errors against known truth."""
    found = opened(run).evaluate(truth)
    rows = [(name.replace("_", " "), _number(name, value)) for name, value in found.items()]
    click.echo(json.dumps(found, indent=2) if as_json else "\n".join(table(rows, 1)))


def _number(name: str, value: float | None) -> str:
    if value is None:
        return "not counted"
    return (
        f"{value:,}" if isinstance(value, int) else f"{value:,.1f}" if name.startswith("estimated") else f"{value:.4f}"
    )


@click.command()
@click.argument("run")
@click.argument("out")
@click.option("--best", is_flag=True, help="After a dedupe: one record for each cluster, its most typical.")
@options.state
def export(run: str, out: str, state: str | None, best: bool) -> None:
    """Write the linked records side by side, as .csv, .parquet or .xlsx."""
    click.echo(f"{out}: {opened(run, state).export(out, best=best).height:,} rows")
