"""Tables 1 and 2 of Armstrong and Saleh's Elections Canada paper, on a synthetic register, as Markdown."""

from pathlib import Path

import click
import polars as pl
import tasks
from msgspec.structs import replace

import linkwright as lw
from linkwright.spec import toml
from linkwright.spec.procedure import Decision

HERE = Path(__file__).resolve().parent
EXAMPLE = HERE.parent / "examples/elections-canada.toml"
MODELS = ("independent - independent", "independent - (a,b,c,def)", "(ab,c,d,e,f) - independent")
THRESHOLDS = {"Upper": 3.0, "Lower": 0.0, "Extended lower": -2.0}  # in bits of production weight
EVERY_PAIR = Decision("greedy", upper=0.0, lower=-20.0)


def fifth_passes(spec: lw.Spec) -> dict[str, lw.Spec]:
    """Pass 5 alone under each set of weights. The EM models start from the production probabilities."""
    fifth = replace(spec.passes[4], decision=EVERY_PAIR)
    steps = {"production": fifth}
    for name in MODELS:
        steps[name] = replace(fifth, model=replace(fifth.model, method="textbook", interactions=name, u_from="block"))
    specs = {name: replace(spec, passes=(step,)) for name, step in steps.items()}
    return specs | {"Linkwright's default": replace(spec, passes=(), model=None, blocking=(fifth.blocking,))}


def markdown(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---", *["--:"] * (len(header) - 1)], *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("size", type=click.Choice(["3k", "100k", "full"]), default="full")
@click.option(
    "--work", type=click.Path(file_okay=False, path_type=Path), default=HERE / "work", help="Keeps the files."
)
@click.option("--seed", default=0)
def main(size: str, work: Path, seed: int) -> None:
    a, b = tasks.generated(size, work, seed, 1.0).files
    spec, truth = toml.load(EXAMPLE), a.with_name("truth.csv")

    production = lw.link(a, b, spec=spec)
    first = production.table_1(truth=truth)
    first = first.select(pl.exclude("false_links", "false_non_links"), "false_links", "false_non_links")
    rows = [[step, *("" if cell is None else f"{cell:,}" for cell in cells)] for step, *cells in first.rows()]
    click.echo(markdown([name.replace("_", " ") for name in first.columns], rows))
    click.echo(f"Possible links: {production.possible.height:,}\n")
    earlier = production.links.filter(pl.col("pass").is_in(["1", "2", "3", "4"]))
    del production

    tops, rows = None, []
    for name, each in fifth_passes(spec).items():
        run = lw.link(a, b, spec=each, linked=earlier)
        if tops is None:
            weights = pl.concat([run.links, run.possible])["pass_weight"]
            tops = [max(int((weights > bits).sum()), 1) for bits in THRESHOLDS.values()]
        found = lw.table_2({name: run}, truth=truth, top=tops).select("top", "pairs", "true_share").rows()
        # Where a run kept fewer pairs than n, the rest count as non-matches.
        rows.append([name, *("at least " * (n < top) + f"{(share or 0) * n / top:.2%}" for top, n, share in found)])
        del run
    click.echo(markdown(["weights", *(f"{name}, n = {n:,}" for name, n in zip(THRESHOLDS, tops, strict=True))], rows))


if __name__ == "__main__":
    main()
