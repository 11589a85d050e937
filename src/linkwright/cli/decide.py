"""`linkwright decide`."""

from typing import Any

import click

from linkwright.cli import options
from linkwright.cli.main import printable
from linkwright.cli.results import opened
from linkwright.cli.summary import result, warn


@click.command()
@click.argument("run")
@click.option("-o", "--output", metavar="RUN", help="Write another run folder, and leave this one as it is.")
@options.bounds
@click.option("--upper", type=float, metavar="BITS", help="A link weighs more than this.")
@click.option("--lower", type=float, metavar="BITS", help="A non-link weighs less. Between the two are possible links.")
@click.option("--mu", type=float, metavar="R", help="Fellegi and Sunter's bound on P(link | non-match).")
@click.option("--lambda", "lambda_", type=float, metavar="R", help="Their bound on P(non-link | match).")
@click.option(
    "--assignment",
    type=click.Choice(["probability", "greedy", "sum", "winkler", "many-to-one", "one-to-many", "many-to-many"]),
    help="How pairs compete for a record.",
)
@click.option("--weak", type=float, metavar="BITS", help="Winkler's assignment first drops pairs that weigh less.")
@click.option("--spec", metavar="FILE", help="Take the [decision] and [[rules]] of this spec.")
@click.option("--reset", is_flag=True, help="Start from the default decision, in place of the run's.")
def decide(run: str, output: str | None, **settings: Any) -> None:
    """Change a run's thresholds, assignment or rules, without comparing again."""
    found = opened(run).decide(**settings)
    found.save(output or run)
    click.echo(printable("\n".join([*result(found), "", f"Written to {output or run}"])))
    warn(found.summary["warnings"])
