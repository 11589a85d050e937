"""`estimate`: m, u and p alone, by any of the papers' methods."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import msgspec
import tomli_w
from msgspec import structs

from linkwright.block.keys import Rule
from linkwright.block.scan import Scope
from linkwright.compare.comparer import Comparer
from linkwright.compare.defaults import with_levels
from linkwright.compare.encode import encode
from linkwright.errors import LinkwrightError, SpecError
from linkwright.run.estimation.described import described, scenarios
from linkwright.run.estimation.estimates import Estimate
from linkwright.run.estimation.labels import read_labels
from linkwright.run.estimation.methods import fit_method
from linkwright.run.inputs import Inputs, Options, prepare, spec_of
from linkwright.spec import toml
from linkwright.spec.check import suggestion
from linkwright.spec.infer import complete
from linkwright.spec.meanings import key
from linkwright.spec.method import Method
from linkwright.spec.types import Field, Reading
from linkwright.work import Listener, stage, working

Names = Sequence[str] | str | None


def estimate(
    a: Any,
    b: Any = None,
    *,
    fields: Names = None,
    block: Names = None,
    labels: Any = None,
    settings: Mapping[str, Mapping[str, Any]] | None = None,
    sensitivity: bool = False,
    id_a: str | None = None,
    id_b: str | None = None,
    threads: int | None = None,
    progress: Listener | None = None,
    **options: Any,
) -> Estimate:
    """Estimate m, u and p for the pairs of `a` and `b`, or within `a`, that agree on the keys in `block`.

    `fields` are compared by exact agreement, unless a spec describes them. `labels` is a table of id_a and id_b.
    Other options are those of reading (`Options`) and of the model (`Method`), such as method="textbook". `settings`
    has those of single fields (`Setting`), as in {"surname": {"u": 0.1}}. All of them override the spec.
    """
    reading: Any = {name: options.pop(name) for name in list(options) if name in Options.__annotations__}
    if id_a or id_b:
        reading["id"] = [
            own or (reading.get("id") if isinstance(reading.get("id"), str) else None) for own in (id_a, id_b)
        ]
    spec = spec_of(reading.pop("spec", None))
    method = _method(spec.model or Method(), options, settings or {})
    wanted, keys = _listed(fields), _listed(block)
    with working(threads, progress):
        rules = [tuple(keys)] if keys else list(spec.blocking or [()])
        blocked = [text.partition(":")[0] for rule in rules for text in rule]
        only = [*wanted, *blocked] if wanted else None
        try:
            inputs = prepare([a] if b is None else [a, b], spec=spec, fields=only, **reading)
        except LinkwrightError as error:
            if any(f'no column "{name}"' in str(error) for name in blocked):
                raise type(error)(str(error).replace("--fields", "--block", 1)) from None
            raise
        compared, names = _fields(inputs, wanted, blocked, exact=not spec.fields)
        stage("Cleaning the values")
        records = encode(compared, inputs.tables)
        records = replace(records, fields=with_levels(records))
        own = tuple(structs.replace(each, name=names.get(key(each.name), each.name)) for each in method.fields)
        evidence = (
            [names[key(name)] for name in wanted] or method.compare or [field.name for field in inputs.spec.fields]
        )
        method = structs.replace(method, fields=own, compare=tuple(evidence))

        source = method.labels if labels is None else labels
        known = None if source is None else read_labels(source, *inputs.ids, lenient=any(inputs.filtered))
        scope = Scope(records.codes[0], records.codes[-1], b is None)
        rules = [_named(rule, names) for rule in rules]
        repeats = any(file.duplicates == "yes" or file.person for file in inputs.spec.files)
        fitted = fit_method(method, records, Comparer.of(records), scope, rules, known, repeats=repeats)
        fitted = replace(fitted, warnings=(*records.notes, *fitted.warnings), notes=(*_gaps(inputs), *fitted.notes))
        return described(fitted, scenarios(fitted, bool(known and known.match is None)) if sensitivity else None)


def _method(base: Method, options: Mapping[str, Any], settings: Mapping[str, Mapping[str, Any]]) -> Method:
    """Options go through TOML, so that they are checked as a spec is."""
    for name in options.keys() - set(Method.__struct_fields__):
        raise SpecError(
            f'There is no option "{name}". {suggestion(name, [*Method.__struct_fields__, *Options.__annotations__])}'
        )

    def plain(given: Mapping[str, Any]) -> dict[str, Any]:
        found = {name: os.fspath(x) if isinstance(x, os.PathLike) else x for name, x in given.items() if x is not None}
        return found | {name: _listed(found[name]) for name in ("fix", "compare") if name in found}

    data = msgspec.to_builtins(base) | plain(options)
    own = {key(each["name"]): each for each in data.get("fields", ())}
    for name, given in settings.items():
        own[key(name)] = own.get(key(name), {"name": name}) | plain(given)
    try:
        text = tomli_w.dumps({"model": data | {"fields": list(own.values())}})
    except TypeError as error:
        raise SpecError(f"The options must be text, numbers, or lists of them: {error}.") from None
    return toml.loads(text, "The options").model or base


def _listed(names: Names) -> list[str]:
    return [name.strip() for name in names.split(",") if name.strip()] if isinstance(names, str) else list(names or ())


def _fields(
    inputs: Inputs, wanted: Sequence[str], blocked: Sequence[str], exact: bool
) -> tuple[list[Field], dict[str, str]]:
    """The fields to encode, and their names by the key of each name that the user may call them.

    A column that inference joined with others, or split, is a field of its own when it is named.
    """
    inferred = list(inputs.spec.fields)
    found = {field.name: field for field in inferred if not (wanted and exact)}
    names = {key(name): name for name in found}
    for name in (*wanted, *blocked):
        if key(name) in names:
            continue
        field = next((each for each in inferred if key(name) in _aliases(each)), None)
        if field is None:
            part = any(each.kind == "date" and name in reading.columns for each in inferred for reading in each.read)
            alone = Field(name, "number" if part else "category", read=(Reading((name,)),), levels=())
            field = complete(inputs.tables, structs.replace(inputs.spec, fields=(alone,), model=None)).spec.fields[0]
        field = structs.replace(field, name=name) if wanted and exact else field
        found[field.name], names[key(name)] = field, field.name
    if exact:
        return [structs.replace(field, levels=(), swap=None) for field in found.values()], names
    return list(found.values()), names


def _aliases(field: Field) -> set[str]:
    whole = all(len(reading.columns) == 1 and reading.part is None for reading in field.read)
    return {key(field.name), *(key(reading.columns[0]) for reading in field.read if whole)}


def _named(rule: Rule, names: Mapping[str, str]) -> Rule:
    return tuple(names[key(name)] + colon + form for name, colon, form in (text.partition(":") for text in rule))


def _gaps(inputs: Inputs) -> list[str]:
    """Of what inference said, fillers change the counts, so they are passed on."""
    return [note for note in inputs.plan.notes if "filler" in note]
