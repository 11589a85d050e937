"""SQL conditions on a pair of records, as rules and releases state them."""

import re
from collections.abc import Callable

import numpy as np
import polars as pl

from linkwright.arrays import Flags, Ints
from linkwright.block.keys import Blocker
from linkwright.compare.cells import BINS
from linkwright.compare.levels import LEVELS
from linkwright.errors import SpecError
from linkwright.records.ids import find_column, header_key
from linkwright.records.table import Table
from linkwright.run.linkage import Linkage
from linkwright.spec.check import suggestion
from linkwright.spec.procedure import PairRule
from linkwright.spec.rows import computed, numeric
from linkwright.spec.values import DATES, canonical, settled_order

_NAMES = re.compile(r"""'[^']*'|\b(a|b|days_a|days_b|level)\.(?:"([^"]*)"|(\w+))|"[^"]*\"""", re.I)
_LEVELS = re.compile(r""""level\.([^"]*)"\s*(?:=|<>|!=|(?:NOT\s+)?IN\s*\()((?:\s*,?\s*'[^']*')+)""", re.I)
_DATE = r"^\s*(?:\d{4}[-/. ]\w{1,9}[-/. ]\d{1,2}|\w{1,9}[-/. ]\w{1,9},?[-/. ]\d{4}|\d{1,2}[-/]\w{1,3}[-/]\d\d)\b"


def holds(linkage: Linkage, sql: str, a: Ints, b: Ints, where: str) -> Flags:
    """For which pairs of rows the condition is true. `a.x` is a record's cleaned value of the field x, or else its
    column x. `days_a.x` is that date as a count of days, and `level.x` is the pair's level of the field. As in SQL,
    a gap makes a condition fail."""
    cells: list[Ints] = []

    def column(name: str) -> tuple[pl.Series, pl.Series]:
        side, _, rest = name.partition(".")
        if side in ("a", "b") and rest:
            return _values(linkage, rest, side, a if side == "a" else b)
        if side in ("days_a", "days_b") and rest:
            dates = _values(linkage, rest, side[-1], a if side == "days_a" else b)[0]
            return (dates.str.to_date("%Y-%m-%d", strict=False).cast(pl.Int32),) * 2
        if side != "level":
            raise SpecError(f'{where}: say whose "{name}" is meant. Write a.{name}, b.{name} or level.{name}.')
        if (f := _field(linkage, rest)) is None:
            names = [field.name for field in linkage.spec.fields]
            raise SpecError(f'{where}: level names "{rest}", which is no field. {suggestion(rest, names)}')
        cells[:] = cells or [cells_of(linkage, a, b)]
        levels = pl.Series(["missing", "disagree", "exact", *linkage.model.fields[f].levels])
        return (levels.gather(cells[0][:, f] // BINS),) * 2

    quoted = _NAMES.sub(lambda m: f'"{m[1].lower()}.{m[2] or m[3]}"' if m[1] else m[0], sql)
    for name, listed in _LEVELS.findall(quoted):
        _check_levels(linkage, name, re.findall("'([^']*)'", listed), where)
    found = computed(quoted, f"{where}: the condition `{sql}`", len(a), column)
    if found.dtype not in (pl.Boolean, pl.Null):
        raise SpecError(f"{where}: the condition `{sql}` is not true or false. Compare it, as in `a.sex <> b.sex`.")
    return found.cast(pl.Boolean).fill_null(False).to_numpy()


def _check_levels(linkage: Linkage, name: str, listed: list[str], where: str) -> None:
    """A misspelt level would never be met, in silence. Inferred levels vary with the data, so a list may name some
    that the field lacks."""
    if (f := _field(linkage, name)) is not None:
        own = ["missing", "disagree", "exact", *linkage.model.fields[f].levels]
        unknown = [text for text in listed if text not in own]
        if wrong := unknown if unknown == listed else [text for text in unknown if text.split(":")[0] not in LEVELS]:
            raise SpecError(f'{where}: "{name}" has no level "{wrong[0]}". Choose from: {", ".join(own)}.')


def broken(linkage: Linkage, a: Ints, b: Ints, action: str | None = None) -> Ints:
    """For each pair of rows, a bit for each rule that it breaks. Within one table, either record may be `a`."""
    bits = np.zeros(len(a), np.int64)
    for at, rule in enumerate(linkage.spec.rules):
        for sides in [(a, b), (b, a)][: 1 + (linkage.task == "dedupe")] if action in (None, rule.action) else ():
            bits[holds(linkage, rule.when, *sides, f'Rule "{rule.name}"')] |= 1 << at
    return bits


def flagged(bits: Ints, rules: tuple[PairRule, ...], action: str) -> Flags:
    return bits & sum(1 << at for at, rule in enumerate(rules) if rule.action == action) != 0


def places(linkage: Linkage, a: Ints, b: Ints) -> Ints:
    """Where each pair of rows is in `linkage.pairs`, or -1."""
    keys, wanted = pair_keys(*(linkage.pairs[side].to_numpy() for side in "ab")), pair_keys(a, b)
    at = np.searchsorted(keys, wanted)
    return np.where(np.append(keys, -1)[at] == wanted, at, -1)


def pair_keys(a: Ints, b: Ints) -> Ints:
    return a.astype(np.int64) << 32 | b


def cells_of(linkage: Linkage, a: Ints, b: Ints) -> Ints:
    """[pairs, fields] under the run's own comparisons, whether or not the run kept the pairs."""
    at, cells = places(linkage, a, b), np.empty((len(a), len(linkage.model.fields)), np.uint8)
    cells[at >= 0] = linkage.pairs["cells"].to_numpy()[at[at >= 0]]
    if count := len(new := np.flatnonzero(at < 0)):
        rows = np.concatenate([a[new], b[new] + (linkage.starts[1] if linkage.task == "link" else 0)])
        comparer, local = linkage.kept.few(linkage.model, linkage.codes(rows))
        cells[new] = comparer.cells(local, local, np.arange(count), count + np.arange(count))
    return cells


def in_passes(linkage: Linkage, a: Ints, b: Ints) -> Flags:
    """[pairs, passes]: which passes' blocks hold each pair of rows."""
    comparer, local = linkage.kept.few(linkage.model, linkage.codes(np.concatenate([a, b + linkage.starts[1]])))
    first, second = np.split(Blocker([step.blocking for step in linkage.spec.passes], comparer).blocks(local), 2)
    return (first == second) & (first != 0)


def _field(linkage: Linkage, name: str) -> int | None:
    names = [field.name for field in linkage.spec.fields]
    for form in list[Callable[[str], str]]([str, header_key]):
        if form(name) in (forms := list(map(form, names))):
            return forms.index(form(name))
    return None


def _values(linkage: Linkage, name: str, side: str, rows: Ints) -> tuple[pl.Series, pl.Series]:
    """As text, and as numbers if they all are. The whole column settles that, so that the pairs at hand do not."""
    kept, tables = linkage.kept, ["ab".index(side)] if linkage.task == "link" else range(len(linkage.kept.sizes))
    if (f := _field(linkage, name)) is not None:
        values, is_date = kept.records.values[f], linkage.spec.fields[f].kind in DATES
        codes = np.concatenate([kept.records.codes[t][:, f] for t in tables])
    else:
        parts, lists, is_date = [], list[pl.Series](), False
        for t in tables:
            own, listed = _column(linkage, t, name)
            parts.append(np.where(own < 0, -1, own + sum(map(len, lists))))
            lists.append(listed)
        codes, values = np.concatenate(parts), pl.concat(lists)
    typed = pl.Series([None] * len(values)) if not values.count() else values if is_date else numeric(values)
    text, typed = (each.extend_constant(None, 1).gather(codes[rows]) for each in (values, typed))
    return text, typed


def _column(linkage: Linkage, t: int, name: str) -> tuple[Ints, pl.Series]:
    """A column that is no field. One of dates is read as dates, which then compare in order as text."""
    table = linkage.kept.table(t)
    if header_key(name) == header_key(linkage.spec.files[t].id or ""):
        table = Table(table.name, linkage.kept.ids(t).to_frame(name))
    column = table.column(header := find_column(table, name))
    values = column.values.str.strip_chars().replace("", None)
    if 2 * values.str.contains(_DATE).sum() > values.str.contains("[0-9]").sum():
        orders = [field.read[t].date_order for field in linkage.spec.fields if len(field.read) > t]
        values = canonical("date", values, settled_order(table, header, default=next(filter(None, orders), None)))
    return column.codes, values
