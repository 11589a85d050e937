"""The spec as commented TOML, with a profile of what each field holds in each file."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from linkwright.arrays import Ints
from linkwright.records.table import Table
from linkwright.spec import toml
from linkwright.spec.infer import Plan
from linkwright.spec.rows import located
from linkwright.spec.sample import sample
from linkwright.spec.types import Field, Reading
from linkwright.spec.values import field_values

_COMMONEST = 3
_SHOWN = 30  # characters of a value


def plan_text(plan: Plan, tables: Sequence[Table], filtered: Sequence[int] = ()) -> str:
    """Text that `toml.loads` turns back into the plan's spec. Its comments quote values from the records.

    `filtered` is how many rows each file's filter has already taken out of its table.
    """
    notes = [*plan.notes, *(f'Left out: "{column}" in {file}: {reason}.' for column, file, reason in plan.left_out)]
    remarks = {("fields", at): profile(field, tables) for at, field in enumerate(plan.spec.fields)}
    for at, (table, dropped) in enumerate(zip(tables, filtered or [0] * len(tables), strict=True)):
        more = f", after the filter left out {dropped:,}" if dropped else ""
        remarks["files", at] = [f"{table.name}: {table.height:,} rows{more}."]
    return toml.dumps(plan.spec, notes, remarks)


def profile(field: Field, tables: Sequence[Table]) -> list[str]:
    """Sentences on a field's cleaned values: how complete, how many, the commonest, and how the files differ."""
    found = field_values(field, tables)
    counts = [np.bincount(codes + 1, minlength=len(found.values) + 1)[1:] for codes in found.codes]
    lines = [
        f"{table.name}: {_summary(found.values, each, len(codes))}"
        for table, each, codes in zip(tables, counts, found.codes, strict=True)
    ]
    if len(tables) == 2 and all(each.any() for each in counts):
        shared = counts[0][counts[1] > 0].sum() / counts[0].sum()
        lines.append(f"{_percent(shared)} of the values in {tables[0].name} occur in {tables[1].name}.")
    forms = [
        (table.name, form) for table, reading in zip(tables, field.read, strict=True) if (form := _form(table, reading))
    ]
    if len({shape for _, (shape, _) in forms}) > 1:
        lines.append(f"Written differently: {', '.join(f'{example} in {name}' for name, (_, example) in forms)}.")
    return [*lines, *found.notes]


def _summary(values: pl.Series, counts: Ints, rows: int) -> str:
    if not counts.any():
        return "no values."
    top = [int(at) for at in np.argsort(-counts, kind="stable")[:_COMMONEST] if counts[at] > 1]
    common = ", ".join(f"{_quoted(values[at])} {_percent(counts[at] / rows)}" for at in top)
    complete = f"{_percent(counts.sum() / rows)} complete, {np.count_nonzero(counts):,} distinct"
    return f"{complete}; commonest {common}." if common else f"{complete}."


def _form(table: Table, reading: Reading) -> tuple[str, str] | None:
    """The commonest shape of a column's values, in which "Ann-12" is "Aa-9", and a value of that shape."""
    table, headers = located(table, reading)
    if len(headers) != 1 or reading.part is not None or not (values := sample(table, headers[0])).distinct:
        return None
    shapes = (
        values.values.str.replace_all(r"\p{Lu}+", "A").str.replace_all(r"\p{Ll}+", "a").str.replace_all("[0-9]+", "9")
    )
    shapes = (
        shapes.str.replace_all("Aa(?: Aa)+", "Aa").str.replace_all("A(?: A)+", "A").str.replace_all("a(?: a)+", "a")
    )
    frame = pl.DataFrame({"shape": shapes, "value": values.values, "weight": values.weights})
    best = frame.sort(pl.col("weight").sum().over("shape"), "weight", "value").row(-1)
    return best[0], _quoted(best[1])


def _quoted(value: str) -> str:
    return f'"{value[:_SHOWN]}{"..." * (len(value) > _SHOWN)}"'


def _percent(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    return "over 99.9%" if 0.999 < share < 1 else "under 0.1%" if 0 < share < 0.001 else f"{100 * share:.3g}%"
