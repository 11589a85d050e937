"""The true error rates of runs under --max-false-rate and --max-missed-rate, against those bounds, as Markdown.

SETS are generated registers (3k, 100k, low, duplicates, full) or folders of --data that have two files to link.
"""

from pathlib import Path

import click
import polars as pl
import tasks
from elections_tables import HERE, markdown
from scoring import Truth, read_truth

import linkwright as lw

FOLDER = click.Path(file_okay=False, path_type=Path)
BOUNDS = [{"max_false_rate": rate} for rate in (0.01, 0.002, 0.0005)] + [{"max_missed_rate": r} for r in (0.02, 0.005)]


def matches_in(pairs: pl.DataFrame, truth: Truth) -> int:
    entity = truth.records.select("rid", "entity")
    both = pairs.join(entity, left_on="id_a", right_on="rid").join(entity, left_on="id_b", right_on="rid")
    return both.filter(pl.col("entity") == pl.col("entity_right")).height


def row(run: lw.Run, bound: dict[str, float], truth: Truth) -> list[str]:
    links, right, doubted = run.links.height, matches_in(run.links, truth), matches_in(run.possible, truth)
    rates = {
        "max_false_rate": 1 - right / links if links else 0,
        "max_missed_rate": 1 - (right + doubted) / truth.pairs,
    }
    ((name, limit),) = bound.items()
    ratio = "reported unreachable" if run.summary["decision"]["warnings"] else f"{rates[name] / limit:.2f}"
    shares = [f"{share:.3%}" for share in rates.values()]
    return [f"{name} {limit:g}", *shares, ratio, f"{right / truth.pairs:.1%}", f"{run.possible.height:,}"]


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("sets", nargs=-1)
@click.option("--data", type=FOLDER, default=HERE.parents[1] / "shared/data", help="A folder for each set.")
@click.option("--work", type=FOLDER, default=HERE / "work", help="Keeps generated files.")
@click.option("--seed", default=0, help="For the registers.")
def main(sets: tuple[str, ...], data: Path, work: Path, seed: int) -> None:
    public, rows = tasks.public(data), []
    for name in sets or ["100k", "full", *public.keys() & {"ons_census_cis"}]:
        if name not in public and name not in tasks.REGISTERS:
            raise click.UsageError(f'No set is called "{name}", in {data} or here.')
        files = (public.get(name) or tasks.generated(name, work, seed, 1.0)).files
        if len(files) != 2:
            raise click.UsageError(f'"{name}" is a file to deduplicate. Choose sets with two files.')
        run, truth = lw.link(*files, id="rid"), read_truth(files)
        rows += [[name, *row(run.decide(**bound), bound, truth)] for bound in BOUNDS]
    header = ["set", "bound", "false rate", "missed rate", "true over bound", "matches in links", "possible links"]
    click.echo(markdown(header, rows))


if __name__ == "__main__":
    main()
