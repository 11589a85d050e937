"""Specs to and from TOML. Both directions follow the structs, so a new setting needs no code here."""

import re
import textwrap
import tomllib
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import tomli_w
from msgspec import Struct, inspect

from linkwright.errors import SpecError
from linkwright.spec.check import check, suggestion
from linkwright.spec.types import Spec

FORMAT = 1
_WIDTH = 116
_ALWAYS_SHOWN = ("role",)
_USUAL_ROLES = {"surname": "family", "address": "place", "postcode": "place", "phone": "place", "location": "place"}
_HELP = {
    "files": "One entry for each input, in order. With no id, records are known by their row numbers.",
    "fields": "One entry for each piece of evidence; delete an entry to leave it out. The role is person, family or "
    "place. `read` has a line for each file: its columns, and the fillers that stand for a gap.",
}
_TYPE_WORDS = {"str": "text in quotes", "int": "a whole number", "float": "a number", "bool": "true or false"} | {
    "array": "a list in [ ]",
    "object": "a table",
}


def load(path: str | PathLike[str]) -> Spec:
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise SpecError(f"{path}: cannot read the spec: {error.strerror}. `linkwright plan` prints one.") from None
    except UnicodeDecodeError:
        raise SpecError(f"{path}: the spec is not UTF-8 text. Save it as UTF-8.") from None
    return loads(text, str(path))


def loads(text: str, name: str = "the spec") -> Spec:
    try:
        data = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise SpecError(f"{name} is not valid TOML: {error}.") from None
    if (version := data.pop("format", FORMAT)) != FORMAT:
        raise SpecError(f"{name}: format is {version!r}, and this Linkwright reads format {FORMAT}. Upgrade it.")
    for field in data["fields"] if isinstance(data.get("fields"), list) else ():
        if isinstance(field, dict):
            field.setdefault("role", _USUAL_ROLES.get(str(field.get("kind")), "person"))
    try:
        spec = msgspec.convert(data, Spec)
    except msgspec.ValidationError as error:
        raise SpecError(f"{name}: {_explained(str(error), data)}") from None
    check(spec, name)
    return spec


def _explained(message: str, data: Any) -> str:
    """Reword msgspec's message, which ends with a path such as `$.fields[0].kind`."""
    fault, _, path = message.partition(" - at `$")
    expected: Any = inspect.type_info(Spec)
    steps = []
    for key, index in re.findall(r"\.(\w+)|\[(\d+)\]", path):
        expected = _inner(expected, key)
        data = data[key or int(index)]
        if key:
            steps.append(key)
        else:
            named = isinstance(data, dict) and "name" in data
            steps[-1] += f' "{data["name"]}"' if named else f" entry {int(index) + 1}"
    where = ", ".join(steps) or "the top level"
    options = getattr(expected, "types", (expected,))
    if unknown := re.match("Object contains unknown field `(.*)`", fault, re.S):
        keys = [field.encode_name for option in options for field in getattr(option, "fields", ())]
        return f'unknown key "{unknown[1]}" in {where}. {suggestion(unknown[1], keys)}'
    if missing := re.match("Object missing required field `(.*)`", fault):
        return f'{where} needs the key "{missing[1]}".'
    if fault.startswith("Invalid enum value"):
        values = [str(value) for option in options for value in getattr(option, "values", ())]
        return f'{where} cannot be "{data}". {suggestion(str(data), values)}'
    fault = re.sub(r"`(\w+)(?: \| null)?`", lambda match: _TYPE_WORDS.get(match[1], match[1]), fault)
    return f"{where}: {fault[0].lower()}{fault[1:]}."


def _inner(outer: Any, key: str) -> Any:
    """The type of a struct's `key`, or with no key of a list's items."""
    for option in getattr(outer, "types", (outer,)):
        for field in getattr(option, "fields", ()):
            if field.encode_name == key:
                return field.type
        if not key and hasattr(option, "item_type"):
            return option.item_type
    return None


def dumps(spec: Spec, notes: Sequence[str] = (), remarks: Mapping[tuple[str, int], Sequence[str]] | None = None) -> str:
    """`notes` are comments at the top. `remarks` are comments on entries: ("fields", 0) is the first field."""
    lines = _comments(["A Linkwright spec. Edit it, and pass it to --spec.", *notes])
    lines += ["", f"format = {FORMAT}"]
    settings = _settings(spec)
    sections = {key: value for key, value in settings.items() if isinstance(value, Struct) or _is_entries(value)}
    lines += [_line(key, value) for key, value in settings.items() if key not in sections]
    for key, value in sections.items():
        if key in _HELP:
            lines += ["", *_comments([_HELP[key]])]
        for at, entry in enumerate([value] if isinstance(value, Struct) else value):
            lines += ["", f"[{key}]" if entry is value else f"[[{key}]]"]
            lines += _comments((remarks or {}).get((key, at), ()))
            lines += [_line(*setting) for setting in _settings(entry).items()]
    return "\n".join(lines) + "\n"


def _comments(notes: Sequence[str]) -> list[str]:
    """Line breaks and control characters in users' text would end a comment, or make it invalid."""
    printable = ("".join(c if c.isprintable() else " " for c in note) for note in notes)
    return [f"# {line}" for note in printable for line in textwrap.wrap(note, _WIDTH, subsequent_indent="  ")]


def _settings(part: Struct) -> dict[str, Any]:
    found = {}
    for field in msgspec.structs.fields(part):
        value = getattr(part, field.name)
        if value is not None and (value != field.default or field.name in _ALWAYS_SHOWN):
            found[field.encode_name] = value
    return found


def _is_entries(value: Any) -> bool:
    return isinstance(value, tuple) and bool(value) and isinstance(value[0], Struct)


def _line(key: str, value: Any) -> str:
    if isinstance(value, tuple) and value and isinstance(value[0], Struct | tuple):
        return f"{key} = [\n" + "".join(f"    {_inline(item)},\n" for item in value) + "]"
    return f"{key} = {_inline(value)}"


def _inline(value: Any) -> str:
    if isinstance(value, Struct):
        pairs = [f"{key} = {_inline(item)}" for key, item in _settings(value).items()]
    elif isinstance(value, Mapping):
        pairs = [f"{_inline(key)} = {_inline(item)}" for key, item in value.items()]
    elif isinstance(value, tuple | list):
        return f"[{', '.join(map(_inline, value))}]"
    else:
        return tomli_w.dumps({"v": value}).removeprefix("v = ").removesuffix("\n")
    return f"{{ {', '.join(pairs)} }}" if pairs else "{}"
