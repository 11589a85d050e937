"""Complete a spec from the records: the ids, the fields, and how each file writes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from linkwright.errors import InputError, SpecError
from linkwright.records.ids import find_column
from linkwright.records.table import Table
from linkwright.spec import guess, pairing
from linkwright.spec.ages import aligned
from linkwright.spec.check import MAX_FIELDS, check, suggestion
from linkwright.spec.context import are_people, in_context
from linkwright.spec.meanings import MEANINGS, is_silent, key
from linkwright.spec.pairing import Source
from linkwright.spec.readings import settled
from linkwright.spec.rowid import row_labels
from linkwright.spec.sample import pooled
from linkwright.spec.types import DateOrder, Field, File, Reading, Spec
from linkwright.work import spread

_CONSTANT = "it has one value throughout"
_IDENTIFYING = ("given_name", "surname", "full_name", "name", "birth_date", "identifier", "email", "phone", "address")
_PROSE = 200  # characters in the median value


class LeftOut(NamedTuple):
    column: str
    file: str
    reason: str


@dataclass(frozen=True)
class Plan:
    """A complete spec, with sentences on what was inferred, and the columns that are not evidence."""

    spec: Spec
    notes: tuple[str, ...] = ()
    left_out: tuple[LeftOut, ...] = ()


@dataclass(frozen=True)
class _Choice:
    """The user's --fields and --ignore, by key."""

    wanted: dict[str, str] | None
    ignored: dict[str, str]

    def refusal(self, names: Sequence[str]) -> str | None:
        keys = {key(name) for name in names}
        if keys & self.ignored.keys():
            return "named in --ignore"
        return "not named in --fields" if self.wanted is not None and not keys & self.wanted.keys() else None

    def alike(self, names: Sequence[str]) -> bool:
        return len({self.refusal([name]) for name in names}) == 1


def complete(
    tables: Sequence[Table],
    spec: Spec | None = None,
    *,
    ids: Sequence[str | None] | None = None,
    fields: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
    date_order: DateOrder | None = None,
) -> Plan:
    """Fill in what `spec` leaves open. `date_order` serves the columns whose values do not settle their own."""
    spec = spec or Spec()
    choice = _Choice({key(n): n for n in fields} if fields else None, {key(n): n for n in ignore or ()})
    reasons: dict[tuple[int, str], str] = {}
    notes: list[str] = []
    files = _files(tables, spec, ids or [None] * len(tables), choice, reasons)
    found = list(spec.fields) or _inferred(tables, choice, reasons)
    _check_names(choice, tables, found)
    chosen: list[Field] = []
    for field in found:
        columns = [(at, name) for at, reading in enumerate(field.read) for name in reading.columns]
        if refusal := choice.refusal([field.name, *(name for _, name in columns)]):
            reasons |= dict.fromkeys(columns, refusal)
        elif len(chosen) == MAX_FIELDS and not spec.fields:
            reasons |= dict.fromkeys(columns, f"past the limit of {MAX_FIELDS} fields")
        else:
            chosen.append(field)
    said: list[list[str]] = [[] for _ in chosen]
    chosen = spread(lambda own: settled(own[0], tables, files, date_order, own[1]), zip(chosen, said, strict=True))
    notes += [note for own in said for note in own]
    if not chosen:
        raise InputError(_nothing_to_compare(tables, reasons))
    chosen = aligned(chosen, tables, notes)
    spec = replace(
        spec, files=files, fields=_linked(chosen, inferred=not spec.fields, dropped=len(chosen) < len(found))
    )
    gone = {field.name for field in found} - {field.name for field in chosen}
    if any(gone & {each, each.partition(":")[0]} for rule in spec.blocking or () for each in rule):
        spec = replace(spec, blocking=None)
        notes.append("The spec's blocking rules use a field that is now left out, so they were set aside.")
    check(spec)
    used = {(at, name) for field in chosen for at, reading in enumerate(field.read) for name in reading.columns}
    used |= {(at, name) for at, file in enumerate(files) for name in (file.id, file.person) if name is not None}
    left_out = [
        LeftOut(name, table.name, reasons.get((at, name), "no field lists it"))
        for at, table in enumerate(tables)
        for name in table.headers
        if (at, name) not in used
    ]
    return Plan(spec, tuple(dict.fromkeys(notes)), tuple(left_out))


def _files(
    tables: Sequence[Table], spec: Spec, ids: Sequence[str | None], choice: _Choice, reasons: dict[tuple[int, str], str]
) -> tuple[File, ...]:
    if spec.files and len(spec.files) != len(tables):
        raise SpecError(
            f"The spec has {len(spec.files)} [[files]] entries, for {len(tables)} input(s). Give one entry for each."
        )

    def settle(at: int) -> tuple[File, list[str]]:
        table, file, labels = tables[at], spec.files[at] if spec.files else File(), []
        name = ids[at] or file.id
        name = None if name is None else find_column(table, name)
        person = None if file.person is None else find_column(table, file.person)
        if not spec.fields or (name is None and not spec.files):
            evidence = {key(n) for f in spec.fields for n in (f.name, *(n for r in f.read for n in r.columns))}
            evidence |= set(choice.wanted or ())
            skipped = [h for h in table.headers if h in (name, person) or key(h) in evidence]
            labels = row_labels(table, [other for i, other in enumerate(tables) if i != at], skipped)
            name = name or next((label for label in labels if key(label) not in choice.ignored), None)
        return replace(file, id=name, person=person, dialect=table.dialect), labels

    found = spread(settle, range(len(tables)))
    for at, (file, labels) in enumerate(found):
        reasons |= {(at, label): "it numbers the rows" for label in labels}
        reasons |= {(at, column): "it is the id" for column in (file.id, file.person) if column is not None}
    return tuple(file for file, _ in found)


def _inferred(tables: Sequence[Table], choice: _Choice, reasons: dict[tuple[int, str], str]) -> list[Field]:
    found = []
    for at, table in enumerate(tables):
        headers = [header for header in table.headers if (at, header) not in reasons]
        for source in pairing.sources(at, table, headers, choice.alike):
            if source.sample.distinct or not table.height:
                found.append(source)
            else:
                reasons |= {(at, name): "it is empty" for name in source.columns}
    varied = set() if _is_one_person(found) else {source.key for source in found if not _is_constant([source])}
    idle = [
        source for source in found if varied and not source.told and source.key not in varied | set(choice.wanted or ())
    ]
    reasons |= {(source.file, name): _CONSTANT for source in idle for name in source.columns}
    found = [source for source in found if (source.file, source.columns[0]) not in reasons]
    groups = []
    for group in pairing.groups(pairing.with_parts(found)):
        if reason := _useless(group, tables, choice, bool(varied)):
            reasons |= {(source.file, name): reason for source in group for name in source.columns}
        else:
            groups.append(group)
    meanings, order = in_context(groups, tables), list(MEANINGS)
    ranked = sorted(
        zip(groups, meanings, strict=True),
        key=lambda pair: (
            order.index(pair[1]),
            not any(source.told for source in pair[0]),
            -sum(source.sample.filled for source in pair[0]),
            -sum(source.sample.distinct for source in pair[0]),
            sorted(source.key for source in pair[0]),
        ),
    )
    fields: list[Field] = []
    for group, meaning in ranked:
        field = _field(group, meaning, len(tables), are_people(meanings))
        taken = {key(other.name) for other in fields}
        names = (field.name, *(f"{field.name}_{n}" for n in range(2, len(ranked) + 2)))
        fields.append(replace(field, name=next(name for name in names if key(name) not in taken)))
    return fields


def _useless(group: Sequence[Source], tables: Sequence[Table], choice: _Choice, any_varies: bool) -> str | None:
    if len(group) == 1 and len(tables) > 1:
        return f"no column of {'the other' if len(tables) == 2 else 'another'} file pairs with it"
    if choice.wanted and not choice.refusal([name for source in group for name in source.columns]):
        return None
    values = pooled([source.sample for source in group])
    if any_varies and _is_constant(group):
        return _CONSTANT
    if values.quantile(values.values.str.len_chars(), 0.5) > _PROSE:
        return "it is long free text"
    return None


def _is_constant(group: Sequence[Source]) -> bool:
    """In a handful of rows, one surname or birth date throughout is no sign of a constant."""
    values = pooled([source.sample for source in group])
    enough = 10 if any(source.meaning in _IDENTIFYING for source in group) else 2
    return values.distinct == 1 and values.filled >= enough and all(len(source.columns) == 1 for source in group)


def _is_one_person(found: Sequence[Source]) -> bool:
    """Where most rows have one name and one birth date, the columns that never vary are the best evidence."""
    samples = [source.sample for source in found if source.meaning in _IDENTIFYING and source.sample.distinct]
    return len(samples) > 2 and all(each.filled >= 20 and each.weights.max(initial=0) > 0.4 for each in samples)


def _field(group: Sequence[Source], meaning: str, files: int, people: bool) -> Field:
    kind, role = MEANINGS[meaning]
    values = pooled([source.sample for source in group])
    if kind == "text" and meaning != "name" and guess.is_category(values):
        kind = "category"
    elif kind == "text" and meaning == "city" and values.matching("[0-9]") > 0.8:
        kind = "code"
    elif meaning == "relative_name" and guess.several_words(values) < 0.5:
        kind = "given_name"
    read = [Reading(())] * files
    for source in group:
        read[source.file] = Reading(source.columns[:1] if kind == "year" else source.columns, part=source.part)
    headers = [source.columns[0] for source in group if len(source.columns) == 1 and source.part is None]
    if len(headers) < len(group) or len({source.key for source in group}) > 1:
        headers = [header for header in headers if meaning in pairing.FORMS and not is_silent(header)]
    name = min(headers, key=lambda header: (key(header), header), default="").replace(":", " ").strip() or meaning
    if not people:  # businesses can share premises and a switchboard, but have no family
        role = "place" if role == "place" or kind == "phone" else "person"
    return Field(name, kind, role, tuple(read))


def _linked(fields: list[Field], *, inferred: bool, dropped: bool) -> tuple[Field, ...]:
    """Say which names may have changed places, and forget fields that were dropped."""
    if inferred:
        first = {
            field.kind: field.name
            for field in reversed(fields)
            if field.role == ("family" if field.kind == "surname" else "person")
        }
        partners = {first.get("given_name"): first.get("surname"), first.get("middle_name"): first.get("given_name")}
        return tuple(replace(field, swap=partners.get(field.name)) for field in fields)
    if not dropped:
        return tuple(fields)
    names = {field.name for field in fields}
    return tuple(
        replace(
            field,
            swap=field.swap if field.swap in names else None,
            given=field.given and tuple(name for name in field.given if name in names),
        )
        for field in fields
    )


def _check_names(choice: _Choice, tables: Sequence[Table], fields: Sequence[Field]) -> None:
    known = [name for table in tables for name in table.headers] + [field.name for field in fields]
    keys = {key(name) for name in known}
    for option, names in (("--fields", choice.wanted or {}), ("--ignore", choice.ignored)):
        for text, name in names.items():
            if text not in keys:
                where = " or ".join(dict.fromkeys(table.name for table in tables))
                raise InputError(f'{option}: there is no column "{name}" in {where}. {suggestion(name, known)}')


def _nothing_to_compare(tables: Sequence[Table], reasons: dict[tuple[int, str], str]) -> str:
    lines = ["No column can be compared."]
    for at, table in enumerate(tables):
        columns = (f'"{name}" ({reasons.get((at, name), "no field lists it")})' for name in table.headers)
        lines.append(f"{table.name} has {', '.join(columns)}.")
    example = ", ".join(f'{{ columns = ["{table.headers[-1]}"] }}' for table in tables if table.headers)
    lines += ["Give the same header to columns that hold the same thing, or pair them in a file for --spec:"]
    return "\n".join([*lines, "  [[fields]]", '  name = "my_field"', '  kind = "text"', f"  read = [{example}]"])
