"""Columns that are not evidence because the user says so: those only for rules, content, and those never read."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from linkwright.errors import SpecError
from linkwright.records.ids import header_key
from linkwright.records.table import Table
from linkwright.spec.check import suggestion
from linkwright.spec.infer import LeftOut, Plan
from linkwright.spec.types import Field, File

USES = {"rules_only": "it is only for rules", "content": "it is content", "never_read": "it is never read"}


def named(file: File, given: Mapping[str, Sequence[str]], use: str) -> list[str]:
    return [*getattr(file, use), *given[use]]


def with_uses(
    files: Sequence[File],
    headers: Sequence[Sequence[str]],
    given: Mapping[str, Sequence[str]],
    ids: Sequence[str | None],
) -> list[File]:
    """Each file's uses under its exact headers. A name that fits no column is refused, since the column that was
    meant would be used. `given` are the options, whose names need be in only one of the files."""
    every = {header_key(header): header for each in headers for header in each}
    found = []
    for file, own, id in zip(files, headers, ids, strict=True):
        uses: dict[str, tuple[str, ...]] = {}
        for use in USES:
            keys = {header_key(name): name for name in named(file, given, use)}
            for key in sorted(keys.keys() - every.keys()):
                raise SpecError(f'{use} names "{keys[key]}", which is no column. {suggestion(key, every.values())}')
            uses[use] = tuple(header for header in dict.fromkeys(own) if header_key(header) in keys)
        listed = [header for each in uses.values() for header in each]
        for header in listed:
            if listed.count(header) > 1:
                raise SpecError(f'"{header}" is under two of {", ".join(USES)}. Keep it under one.')
            if header_key(header) == header_key(id or file.id or ""):
                raise SpecError(f'"{header}" is the id, so it can have no other use. Choose another id.')
        found.append(replace(file, **uses))
    return found


def evidence(table: Table, file: File, fields: Sequence[Field], t: int) -> Table:
    """The columns of table t that inference and the fields may see."""
    for use in USES:
        keys = set(map(header_key, getattr(file, use)))
        for field in fields:
            for column in field.read[min(t, len(field.read) - 1)].columns if field.read else (field.name,):
                if header_key(column) in keys:
                    raise SpecError(
                        f'{table.name}: field "{field.name}" reads "{column}", which is under {use}. Remove one.'
                    )
    hidden = {name for name in (*file.rules_only, *file.content) if header_key(name) != header_key(file.person or "")}
    return table.select(name for name in table.headers if name not in hidden) if hidden else table


def planned(plan: Plan, tables: Sequence[Table], files: Sequence[File]) -> Plan:
    """The plan with the uses in its spec, and among its reasons for leaving columns out."""
    left_out = [
        LeftOut(column, table.name, reason)
        for table, file in zip(tables, files, strict=True)
        for use, reason in USES.items()
        for column in getattr(file, use)
    ]
    settled = tuple(
        replace(own, **{use: getattr(file, use) for use in USES})
        for own, file in zip(plan.spec.files, files, strict=True)
    )
    return Plan(replace(plan.spec, files=settled), plan.notes, (*plan.left_out, *left_out))
