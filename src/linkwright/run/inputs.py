"""From what the user passed to tables, ids and a complete spec."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, TypedDict, Unpack

import numpy as np
import polars as pl
from msgspec.structs import replace

from linkwright.arrays import Flags
from linkwright.errors import SpecError
from linkwright.records.ids import ids
from linkwright.records.read import read as read_locally
from linkwright.records.table import Table
from linkwright.run import uses
from linkwright.run.estimation.labels import Labels
from linkwright.spec import toml
from linkwright.spec.check import suggestion
from linkwright.spec.infer import Plan, complete
from linkwright.spec.rows import kept
from linkwright.spec.types import DateOrder, File, Spec
from linkwright.text import names_seen
from linkwright.work import spread, stage

SpecSource = Spec | Plan | str | PathLike[str] | None
ForEach = str | Sequence[str | None] | None
_SIDE_BY_SIDE = (".csv", ".tsv", ".txt", ".gz", ".parquet")
_OF_A_FILE = ("id", "encoding", "sheet", "duplicates", "person")


class Options(TypedDict, total=False):
    """How to read the inputs. Those that concern a file take one value for all the files, or a list with one for
    each, and override the spec."""

    id: ForEach  # the column of row ids
    encoding: ForEach
    sheet: ForEach
    duplicates: ForEach  # whether a person can have several rows in the file: "auto", "yes" or "no"
    person: ForEach  # a column that already groups a person's rows
    spec: SpecSource
    fields: Sequence[str] | str | None  # the only columns to use as evidence
    ignore: Sequence[str] | str | None
    rules_only: Sequence[str] | str | None  # columns that rules and reviewers see, and that are no evidence
    content: Sequence[str] | str | None  # columns that only a release holds
    never_read: Sequence[str] | str | None
    date_order: DateOrder | None  # for columns whose dates do not settle it


@dataclass(frozen=True)
class Inputs:
    """The rows that take part. `filtered` is how many of each table's were left out."""

    plan: Plan
    tables: tuple[Table, ...]
    ids: tuple[pl.Series, ...]
    filtered: tuple[int, ...]
    known: Labels | None = None  # reviewed pairs to fit with, numbered as in Linkage.pairs

    @property
    def spec(self) -> Spec:
        return self.plan.spec


def spec_of(source: SpecSource) -> Spec:
    """A spec, a plan of one, its text, or its path."""
    if isinstance(source, Plan):
        return source.spec
    if source is None or isinstance(source, Spec):
        return source or Spec()
    if not isinstance(source, str | PathLike):
        raise SpecError(f"spec is of type {type(source).__name__}. Pass a plan, a run's spec, TOML text or a path.")
    return toml.loads(source) if isinstance(source, str) and "\n" in source else toml.load(source)


def prepare(sources: Sequence[Any], **options: Unpack[Options]) -> Inputs:
    plan, whole, rows, tables = planned(sources, options)
    found = spread(lambda at: ids(whole[at], plan.spec.files[at].id), range(len(sources)))
    return Inputs(
        plan,
        tables,
        tuple(column if flags is None else column.filter(flags) for column, flags in zip(found, rows, strict=True)),
        tuple(before.height - after.height for before, after in zip(whole, tables, strict=True)),
    )


def planned(
    sources: Sequence[Any], options: Options, read: Callable[..., Table] = read_locally
) -> tuple[Plan, list[Table], list[Flags | None], tuple[Table, ...]]:
    """The plan, the tables as read, which of their rows pass the filters, and those rows."""
    stage("Reading")
    for name in options.keys() - Options.__annotations__.keys():
        raise SpecError(f'There is no option "{name}". {suggestion(name, Options.__annotations__)}')
    given, count = spec_of(options.get("spec")), len(sources)
    if given.files and len(given.files) != count:
        raise SpecError(f"The spec has {len(given.files)} [[files]] entries, for {count} input(s). Give one for each.")
    each = {name: _for_each(name, options.get(name), count) for name in _OF_A_FILE}
    if wrong := set(each["duplicates"]) - {None, "auto", "yes", "no"}:
        raise SpecError(f'duplicates cannot be "{wrong.pop()}". Choose from: auto, yes, no.')
    files = [
        _overridden(
            replace(file, dialect=_overridden(file.dialect, each, at, "encoding", "sheet")),
            each,
            at,
            "duplicates",
            "person",
        )
        for at, file in enumerate(given.files or [File()] * count)
    ]
    stated = {use: listed(options.get(use)) or () for use in uses.USES}

    def table(at: int) -> tuple[Table, list[str]]:
        with names_seen() as seen:
            skip = uses.named(files[at], stated, "never_read")
            found = read(sources[at], files[at].dialect, name=_name(sources[at], at, count), skip=skip)
        return found, [*seen, *found.headers]

    # Other sources may share a connection, or need a library that two threads must not use at once.
    paths = read is read_locally and all(
        isinstance(source, str | PathLike) and str(source).lower().endswith(_SIDE_BY_SIDE) for source in sources
    )
    tables_read = spread(table, range(count)) if paths else list(map(table, range(count)))
    whole = [found for found, _ in tables_read]
    files = uses.with_uses(files, [headers for _, headers in tables_read], stated, each["id"])
    rows = [kept(table, file) for table, file in zip(whole, files, strict=True)]
    tables = tuple(
        table if flags is None else table.take(np.flatnonzero(flags)) for table, flags in zip(whole, rows, strict=True)
    )
    stage("Choosing the comparisons")
    if given.files or any(each["duplicates"]) or any(each["person"]):
        given = replace(given, files=tuple(files))
    plan = complete(
        [uses.evidence(table, files[at], given.fields, at) for at, table in enumerate(tables)],
        given,
        ids=each["id"],
        fields=listed(options.get("fields")),
        ignore=listed(options.get("ignore")),
        date_order=options.get("date_order"),
    )
    return uses.planned(plan, tables, files), whole, rows, tables


def _for_each(name: str, value: Any, count: int) -> list[str | None]:
    if value is None or isinstance(value, str):
        return [value] * count
    if not isinstance(value, Collection):
        raise SpecError(f"{name} is {value!r}. Give it as text, or as a list with an entry for each input.")
    if len(value) != count:
        raise SpecError(f"{name} has {len(value)} entries, for {count} input(s). Give one for all, or one for each.")
    return list(value)


def _overridden(part: Any, options: dict[str, list[str | None]], at: int, *names: str) -> Any:
    return replace(part, **{name: options[name][at] for name in names if options[name][at] is not None})


def _name(source: Any, at: int, count: int) -> str | None:
    if isinstance(source, str | PathLike | Table):
        return None
    return f"table {'AB'[at] if count == 2 else at + 1}"


def listed(names: Any) -> Sequence[str] | None:
    return [name.strip() for name in names.split(",") if name.strip()] if isinstance(names, str) else names
