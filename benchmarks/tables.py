"""Results as Markdown. A cell whose tool did not run holds a dash, and a column of dashes is left out."""

from collections.abc import Callable
from dataclasses import dataclass

from scoring import Errors
from tools import Result


@dataclass(frozen=True)
class Row:
    name: str
    true_pairs: int
    ours: Result | None
    peer: Result | None


def _split(errors: Errors) -> str:
    return f"{errors.total:,} ({errors.false:,} + {errors.missed:,})"


def _ratio(top: float, bottom: float) -> str | None:
    return f"{top / bottom:.2f}" if bottom else None


Columns = dict[str, Callable[[Row], str | None]]
ERRORS: Columns = {
    "True pairs": lambda r: f"{r.true_pairs:,}",
    "Linkwright": lambda r: r.ours and _split(r.ours.errors),
    "Splink": lambda r: r.peer and _split(r.peer.errors),
    "Splink, best threshold": lambda r: r.peer and _split(r.peer.best),
    "Ratio": lambda r: r.ours and r.peer and _ratio(r.ours.errors.total, r.peer.errors.total),
    "Ratio to best": lambda r: r.ours and r.peer and _ratio(r.ours.errors.total, r.peer.best.total),
}
ESTIMATES: Columns = {
    "False, estimated": lambda r: r.ours and f"{r.ours.estimated[0]:,.1f}",
    "False, true": lambda r: r.ours and f"{r.ours.errors.false:,}",
    "Missed, estimated": lambda r: r.ours and f"{r.ours.estimated[1]:,.1f}",
    "Missed, true": lambda r: r.ours and f"{r.ours.errors.missed:,}",
}
COSTS: Columns = {
    "Linkwright, s": lambda r: r.ours and f"{r.ours.seconds:.1f}",
    "Splink, s": lambda r: r.peer and f"{r.peer.seconds:.1f}",
    "Times as fast": lambda r: r.ours and r.peer and _ratio(r.peer.seconds, r.ours.seconds),
    "Linkwright, GB": lambda r: r.ours and f"{r.ours.peak / 1e9:.2f}",
    "Splink, GB": lambda r: r.peer and f"{r.peer.peak / 1e9:.2f}",
    "Memory ratio": lambda r: r.ours and r.peer and _ratio(r.ours.peak, r.peer.peak),
}
TABLES = {"Errors (false + missed pairs)": ERRORS, "Linkwright's own estimates": ESTIMATES, "Time and memory": COSTS}


def markdown(rows: list[Row]) -> str:
    lines = []
    for title, columns in TABLES.items():
        used = {header: cell for header, cell in columns.items() if any(map(cell, rows))}
        if used:
            body = [[row.name, *(cell(row) or "-" for cell in used.values())] for row in rows]
            table = [["Data", *used], ["---", *["---:"] * len(used)], *body]
            lines += [f"### {title}", "", *(f"| {' | '.join(cells)} |" for cells in table), ""]
    return "\n".join(lines)
