"""The report: one HTML file that asks for nothing else, and shows no individual."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import polars as pl

from linkwright import __version__
from linkwright.arrays import Ints
from linkwright.block.scan import rule_text
from linkwright.errors import InputError
from linkwright.model.weights import BITS, weights
from linkwright.records.write import replacing
from linkwright.report import charts, figures
from linkwright.report.subgroups import FEWEST, subgroups
from linkwright.run.linkage import LINK, Linkage, unreviewed
from linkwright.run.results.evaluate import entities, evaluate, true_pairs
from linkwright.run.results.summary import summary
from linkwright.run.reviewed.audit import Audit


@cache
def templates() -> jinja2.Environment:
    found = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"), autoescape=True, lstrip_blocks=True
    )
    found.filters |= {"count": _count, "share": _share, "some": _some, "rule": rule_text}
    return found


def _count(value: float | None) -> str:
    return "–" if value is None else f"{value:,.1f}" if isinstance(value, float) and 0 < value < 10 else f"{value:,.0f}"


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('ch') else 's'}"


def _share(part: float | None, whole: float = 1) -> str:
    if part is None or not whole:
        return "–"
    return f"{part / whole:.2%}" if 0 < min(part, whole - part) < 0.01 * whole else f"{part / whole:.1%}"


def shown_levels(levels: pl.DataFrame) -> pl.DataFrame:
    """Levels that hardly any match has are left to the table."""
    return levels.filter((pl.col("m") >= 0.005) | pl.col("level").is_in(["exact", "disagree"]))


def write_report(linkage: Linkage, path: str | PathLike[str], truth: Any = None, by: Sequence[str] | str = ()) -> Path:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: a report is a web page. End its name in .html.")
    page = report(
        linkage, truth, [name.strip() for name in by.split(",") if name.strip()] if isinstance(by, str) else by
    )
    with replacing(Path(path)) as file:
        file.write(page.encode())
    return Path(path)


def report(linkage: Linkage, truth: Any = None, by: Sequence[str] = ()) -> str:
    found, model, names = summary(linkage), linkage.model, figures.file_names(linkage)
    entity = None if truth is None else entities(linkage, truth)
    rates, levels = subgroups(linkage, by, entity), weights(model)
    sides = names if linkage.task == "link" else ["all records"]
    values: dict[str, Any] = {
        "run": found,
        "links": found.get("pairs_in_clusters", found["links"]),
        "spec": linkage.spec,
        "method": model.method,
        "names": names,
        "sides": sides,
        "linked": figures.linked_records(linkage),
        "complete": figures.completeness(linkage).T.tolist(),
        "warnings": [figures.without_values(linkage, text) for text in found["warnings"]],
        "rates": rates.to_dicts(),
        "fewest": FEWEST,
        "complete_in": [f">{name}" for name in names],
        "settings": [
            f"{key} = {value}" for key, value in found.get("decision", {}).items() if isinstance(value, str | float)
        ],
        "truth": None if entity is None else _counted(linkage, truth, entity),
        "made": f"Linkwright {__version__}, {datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        "weights": charts.weights(shown_levels(levels)),
        "cluster_sizes": charts.cluster_sizes(figures.cluster_sizes(linkage)),
    }
    if model.trace:
        values["trace"] = charts.trace(model.trace)
    if rates.height:
        missed = "Matches missed, by the model" if truth is None else "True matches missed"
        values["subgroups"] = charts.subgroups(rates, sides, missed)
    if linkage.pairs.height:
        values |= _of_pairs(linkage, found, entity, values["truth"])
    return templates().get_template("report.html").render(values)


def _counted(linkage: Linkage, truth: Any, entity: Ints) -> dict[str, Any]:
    """`outside` are the missed matches that are not among the pairs kept."""
    found, unlinked = evaluate(linkage, truth), linkage.pairs["status"].to_numpy() != LINK
    return found | {"outside": found["missed_links"] - int((true_pairs(linkage, entity) & unlinked).sum())}


def _of_pairs(linkage: Linkage, found: dict[str, Any], entity: Any, counted: dict[str, Any] | None) -> dict[str, Any]:
    """Curves are of the model's own probabilities, which review would flatter."""
    base, values, truth = unreviewed(linkage), {}, None
    chance = base.pairs["probability"].to_numpy()
    if counted:
        true = true_pairs(base, entity)
        truth = figures.trade_off(chance, true, counted["outside"])
        values["against_truth"] = charts.against_truth(
            truth, (counted["recall"], counted["precision"]), figures.calibration(chance, true)
        )
    model = figures.trade_off(chance, chance, found["estimated_never_compared"])
    values["trade_off"] = charts.trade_off(
        model, truth, (found["estimated_false_links"], found["estimated_missed_links"])
    )
    values["histogram"] = charts.histogram(*figures.histogram(linkage), threshold_lines(linkage))
    return values | {"sizes": Audit(base).sizes()}


def threshold_lines(linkage: Linkage) -> dict[str, float]:
    stated = linkage.facts.get("decision", {})
    if lines := {f"{name} threshold": stated[name] for name in ("upper", "lower") if name in stated}:
        return lines
    even = -(linkage.model.mixture.prior_log_odds + linkage.facts.get("log_scarcity", 0)) * BITS
    least = stated.get("lowest_in_links", {}).get("weight")
    return {"even odds with no rival": even} | ({} if least is None else {"weakest link": least})
