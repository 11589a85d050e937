"""Tables 5.2 to 5.10 of Samuels (2012) on `synth census`, with the true values beside each method's estimates."""

from dataclasses import dataclass, field
from typing import Any

import click
import polars as pl

import linkwright as lw
from linkwright.run.estimation.estimates import Estimate
from linkwright.synth.census import census
from linkwright.synth.files import Synthetic

INITIALS = ("IFN", "ISN", "BDAY", "BMONTH", "BYEAR", "COB", "SEX", "MST")
NAMES = ("FNAME", "SURNAME", "STREET", "BDAY", "BMONTH", "BYEAR", "COB")
M_WITHIN, MATCHES_WITHIN = 0.03, 0.05  # what the default method is held to
FOUND_M, FOUND_MATCHES = 0.1, 0.15  # an estimate this near has found the matches, as the paper judges its table 5.6


@dataclass(frozen=True)
class Study:
    """One table's fields, block and starting u, and the matches that the paper estimated for each true one."""

    fields: tuple[str, ...]
    block: tuple[str, ...]
    paper: float
    starts: dict[str, float] = field(default_factory=dict)

    def estimate(self, made: Synthetic, **options: Any) -> Estimate:
        settings = {name: {"u": u} for name, u in self.starts.items()}
        return lw.estimate(made.a, made.b, id="rid", fields=self.fields, block=self.block, settings=settings, **options)

    def truth(self, made: Synthetic) -> Estimate:
        a, b = (side.select("rid").join(made.truth, on="rid") for side in (made.a, made.b))
        matches = a.join(b, on="entity").select(id_a="rid", id_b=pl.col("rid_right"))
        return lw.estimate(made.a, made.b, id="rid", fields=self.fields, block=self.block, labels=matches)


TABLES = {
    "5.2": Study(INITIALS, (), 6.52e-3 / 4.17e-5),
    "5.3": Study(INITIALS, ("SEX", "MST"), 2.79e-4 / 2.66e-4),
    "5.4": Study(INITIALS, ("IFN",), 6.94e-3 / 6.15e-4),
    "5.5": Study(INITIALS[:-1], (), 4.43e-5 / 4.17e-5),
    "5.6": Study(INITIALS, ("IFN", "ISN"), 9.68e-3 / 8.71e-3),
    "5.7": Study(INITIALS, ("CD",), 0.0424 / 0.0429),
    "5.8": Study(NAMES, ("CD",), 0.111 / 0.041),
    "5.9(a)": Study((*NAMES, "SEX"), ("CD",), 0.108 / 0.041),
    "5.9(b)": Study((*NAMES, "SEX", "MST"), ("CD",), 0.042 / 0.041),
    "5.10": Study(NAMES, ("CD",), 0.043 / 0.041, {"SURNAME": 0.1, "STREET": 0.25}),
}
THREE_CLASS = ("5.8", "5.9(a)")
PAPERS_START = {"SURNAME": {"u": 0.0045}, "STREET": {"u": 0.0036}}  # its files' global u


def errors(found: Estimate, truth: Estimate) -> tuple[float, float]:
    """The largest error in any m, and the matches that were estimated for each true one."""
    return max(abs(found.fields[name].m - each.m) for name, each in truth.fields.items()), found.matches / truth.matches


def is_near(found: Estimate, truth: Estimate, m: float = FOUND_M, matches: float = FOUND_MATCHES) -> bool:
    worst, ratio = errors(found, truth)
    return worst <= m and abs(ratio - 1) <= matches


def estimates(name: str, made: Synthetic) -> dict[str, Estimate]:
    study = TABLES[name]
    found = {"textbook": study.estimate(made, method="textbook"), "one-to-one": study.estimate(made)}
    if name in THREE_CLASS:
        found["three-class"] = study.estimate(made, method="three-class")
        paper = Study(study.fields, study.block, study.paper, {key: x["u"] for key, x in PAPERS_START.items()})
        found["textbook from the paper's u"] = paper.estimate(made, method="textbook")
    return found


def markdown(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---", *["---:"] * (len(header) - 1)], *rows]) + "\n"


def detail(name: str, truth: Estimate, found: dict[str, Estimate]) -> str:
    every = {"true": truth, **found}
    rows = [
        [label, *(f"{each.fields[label][key]:.3f}" for key in "mu" for each in every.values())]
        for label, known in truth.fields.items()
        if not known.blocking
    ]
    for label, text in (("p", "{0.p:.3g}"), ("matches", "{0.matches:,.0f}"), ("iterations", "{0.iterations}")):
        cells = ["" if each is truth and label == "iterations" else text.format(each) for each in every.values()]
        rows.append([label, *cells, *[""] * len(every)])
    title = f"### Table {name}: {truth.pairs:,} pairs, blocked on {' and '.join(TABLES[name].block) or 'nothing'}\n"
    warnings = [f"- {method}: {text}" for method, each in found.items() for text in each.warnings]
    return "\n".join([title, markdown(["", *(f"{key}, {x}" for key in "mu" for x in every)], rows), *warnings, ""])


def overview(name: str, method: str, runs: list[tuple[Estimate, Estimate]]) -> list[str]:
    """`runs` has the estimate and the truth for each seed."""
    worst, ratio = zip(*(errors(*run) for run in runs), strict=True)
    spans = [
        " to ".join(dict.fromkeys(format(end(x), form) for end in (min, max)))
        for x, form in ((ratio, ".3f"), (worst, ".3f"))
    ]
    counts = [sum(is_near(*run) for run in runs), sum(bool(found.warnings) for found, _ in runs)]
    paper = f"{TABLES[name].paper:.2f}" if method.startswith("textbook") else ""
    return [name, method, paper, *spans, *(f"{count} of {len(runs)}" for count in counts)]


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("tables", nargs=-1, type=click.Choice(list(TABLES)))
@click.option("--seeds", type=click.IntRange(1), default=1, help="Summarise this many populations, from seed 0.")
def main(tables: tuple[str, ...], seeds: int) -> None:
    runs: dict[tuple[str, str], list[tuple[Estimate, Estimate]]] = {}
    for seed in range(seeds):
        made = census(seed=seed)
        for name in tables or TABLES:
            truth, found = TABLES[name].truth(made), estimates(name, made)
            if not seed:
                click.echo(detail(name, truth, found))
            for method, each in found.items():
                runs.setdefault((name, method), []).append((each, truth))
    header = ["Table", "Method", "Paper's ratio", "Matches / true", "Largest error in m", "Found the matches", "Warned"]
    click.echo("### Summary\n\n" + markdown(header, [overview(*key, each) for key, each in runs.items()]))


if __name__ == "__main__":
    main()
