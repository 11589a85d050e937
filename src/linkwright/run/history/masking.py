"""Messages without the values that they quote."""

from collections.abc import Collection
from typing import Any

from linkwright.run.linkage import Linkage
from linkwright.text import masked, see


def names_in(linkage: Linkage) -> set[str]:
    """What a run's messages may quote that is no value: its columns, fields and rules."""
    spec = linkage.spec
    found = {each["column"] for each in linkage.facts.get("left_out", ())} | {each.name for each in spec.rules}
    found |= {name for file in spec.files for name in (file.id, file.person) if name}
    for field in spec.fields:
        found |= {field.name, *(name for each in field.read for name in (*each.columns, " + ".join(each.columns)))}
    return found


def masked_facts(linkage: Linkage) -> dict[str, Any]:
    see(names := names_in(linkage))
    return _masked(linkage.facts, names)


def _masked(part: Any, names: Collection[str]) -> Any:
    if isinstance(part, dict):
        return {key: _masked(value, names) for key, value in part.items()}
    if isinstance(part, list | tuple):
        return [_masked(each, names) for each in part]
    return masked(part, names) if isinstance(part, str) else part
