"""A run's closing summary, as text."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from linkwright.cli.main import printable
from linkwright.text import for_log

if TYPE_CHECKING:
    from linkwright.api import Run


def table(rows: Sequence[Sequence[str]], left: int) -> list[str]:
    """The first `left` columns are aligned left, and the others right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    cells = [[(str.ljust if at < left else str.rjust)(cell, widths[at]) for at, cell in enumerate(row)] for row in rows]
    return [("  " + "  ".join(row)).rstrip() for row in cells]


def show(run: "Run", folder: str) -> None:
    click.echo(printable("\n".join([*_inputs(run), "", *_weights(run), "", *result(run), "", f"Written to {folder}"])))
    warn(run.summary["warnings"])


def warn(warnings: Sequence[str]) -> None:
    for warning in warnings:
        click.echo(f"Warning: {printable(for_log(warning))}", err=True)


def _inputs(run: "Run") -> list[str]:
    found, lines = run.summary, []
    for file, settings in zip(found["files"], run.spec.files, strict=True):
        known = f'ids from "{settings.id}"' if settings.id else "ids are row numbers"
        filtered = f", {file['filtered_out']:,} more filtered out" if file["filtered_out"] else ""
        lines.append(f"{file['name']}: {file['records']:,} records{filtered}; {known}")
    rows = [("field", "compared as", "role", "columns")]
    for field in run.spec.fields:
        columns = dict.fromkeys(" + ".join(reading.columns) or reading.sql or "none" for reading in field.read)
        rows.append((field.name, field.kind.replace("_", " "), field.role, " with ".join(columns)))
    lines += ["", "Evidence", *table(rows, 4)]
    lines += [f'Left out: "{each["column"]}" of {each["file"]}: {each["reason"]}' for each in found["left_out"]]
    return lines + [f"Note: {note}" for note in found["notes"]]


def _weights(run: "Run") -> list[str]:
    """Partial levels that hardly any match has are left to summary.json."""
    rows, last = [("field", "level", "m", "u", "weight", "common to rare")], None
    for each in run.summary["weights"]:
        if each["m"] >= 0.01 or each["level"] in ("exact", "disagree"):
            spread = f"{each['common']:+.1f} to {each['rare']:+.1f}" if each["common"] != each["rare"] else ""
            name, last = each["field"] if each["field"] != last else "", each["field"]
            rows.append((name, each["level"], f"{each['m']:.3f}", f"{each['u']:.2g}", f"{each['weight']:+.1f}", spread))
    return ["Match weights, in bits", *table(rows, 2)]


def _review(found: dict[str, Any]) -> list[tuple[str, str, str]]:
    if not found:
        return []
    rows = [
        (
            "Review decisions",
            f"{found['decisions']:,}",
            f"{found['links_added']:,} links added, {found['links_removed']:,} removed",
        )
    ]
    for name in ("false_links", "missed_links") if "audit" in found else ():
        left = found["audit"][name]["after_review"]
        estimate = "too early" if left["estimate"] is None else f"{left['estimate']:,.0f}"
        label = "Audited false links" if name == "false_links" else "Audited missed, of pairs kept"
        rows.append((label, estimate, f"95% interval {left['low']:,.0f} to {left['high']:,.0f}"))
    return rows


def result(run: "Run") -> list[str]:
    found = run.summary
    false, missed, links = found["estimated_false_links"], found["estimated_missed_links"], found["links"]
    noun = "links" if found["task"] == "link" else "pairs"
    links = found.get("pairs_in_clusters", links)
    rows = [("Links" if noun == "links" else "Pairs within clusters", f"{links:,}", "")]
    if "clusters" in found:
        rows.insert(0, ("Clusters", f"{found['clusters']:,}", f"{found['doubtful_clusters']:,} doubtful"))
    if found["possible_links"]:
        rows.append(("Possible links", f"{found['possible_links']:,}", "for review"))
    rows += [
        (f"Expected false {noun}", f"{false:,.1f}", f"{false / max(links, 1):.2%} of {noun}"),
        (f"Expected missed {noun}", f"{missed:,.1f}", f"{missed / max(links - false + missed, 1):.2%} of matches"),
        ("  never compared or kept", f"{found['estimated_never_compared']:,.1f}", ""),
    ]
    if people := found.get("people"):
        errors = f"{people['estimated_false_links']:,.1f} false, {people['estimated_missed_links']:,.1f} missed"
        rows.append(("People linked", f"{people['links']:,}", errors))
    rows += [
        (
            f'Rule "{rule["name"]}" ({rule["action"]})',
            f"{rule['pairs']:,}",
            f"{rule['likely_matches']:,} likely matches",
        )
        for rule in found.get("decision", {}).get("rules", ())
    ]
    rows += [
        (
            f"Pass {each['name']}",
            f"{each['links']:,}",
            f"of {each['records_a']:,} records; {each['released']:,} released",
        )
        for each in found.get("passes", ())
    ]
    rows += _review(found.get("review", {}))
    state = "converged" if found["converged"] else "did not converge"
    method = f"{found['pairs_compared']:,} pairs compared under {len(found['rules'])} rule(s); "
    method += f"EM {state} in {found['iterations']} iterations."
    return ["Result", *table(rows, 1), method]
