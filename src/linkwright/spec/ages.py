"""Ages that two files recorded years apart."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from msgspec.structs import replace

from linkwright.records.table import Table
from linkwright.spec.types import Field
from linkwright.spec.values import field_values

_NAMES = ("given_name", "surname", "full_name")
_OLDEST = 125
_FEWEST_PAIRS = 10


def aligned(fields: Sequence[Field], tables: Sequence[Table], notes: list[str]) -> list[Field]:
    """The fields, with the earlier file's ages brought forward to the later's. The gap is the commonest difference
    between two records that share a name which nobody else has."""
    names = [field for field in fields if field.kind in _NAMES]
    ages = [field for field in fields if field.kind == "number" and all(each.add is None for each in field.read)]
    if len(tables) != 2 or not names or not ages:
        return list(fields)
    a, b = _namesakes(names, tables)
    found = {}
    for field in ages:
        values = field_values(field, tables)
        numbers = np.append(values.values.cast(pl.Float64, strict=False).to_numpy(), np.nan)
        x, y = numbers[values.codes[0][a]], numbers[values.codes[1][b]]
        gaps = (y - x)[(np.minimum(x, y) >= 0) & (np.maximum(x, y) <= _OLDEST)].round().astype(int)
        counts = np.bincount(gaps + _OLDEST, minlength=2 * _OLDEST + 1)
        gap = int(counts.argmax()) - _OLDEST
        if counts.max() >= max(_FEWEST_PAIRS, 0.1 * len(a), 2 * counts[_OLDEST]) and len(field.read) == 2:
            read = (replace(field.read[0], add=max(gap, 0)), replace(field.read[1], add=max(-gap, 0)))
            found[field.name] = replace(field, read=read)
            earlier = tables[gap < 0].name
            notes.append(f'The same people\'s "{field.name}" is {abs(gap)} less in {earlier}, so that is added to it.')
    return [found.get(field.name, field) for field in fields]


def _namesakes(names: Sequence[Field], tables: Sequence[Table]) -> np.ndarray:
    """[2, pairs] of rows."""
    codes = {field.name: field_values(field, tables).codes for field in names}
    sides = [
        pl.DataFrame({f"{n}": each[t] for n, each in enumerate(codes.values())})
        .with_row_index(f"row {t}")
        .filter(pl.all_horizontal(pl.exclude(f"row {t}") >= 0))
        .unique(keys := [f"{n}" for n in range(len(names))], keep="none")
        for t in range(2)
    ]
    return sides[0].join(sides[1], on=keys).select("row 0", "row 1").to_numpy().T
