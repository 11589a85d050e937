"""Faults in a spec that show without any data."""

from collections.abc import Iterable
from difflib import get_close_matches

from linkwright.errors import SpecError
from linkwright.spec.types import Field, Spec

MAX_FIELDS = 40


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, or all of them."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if near := get_close_matches(word.casefold(), by_folded, n=1):
        return f'Did you mean "{by_folded[near[0]]}"?'
    return f"Choose from: {', '.join(by_folded.values())}." if by_folded else "Remove it."


def check(spec: Spec, name: str = "the spec") -> None:
    if len(spec.fields) > MAX_FIELDS:
        raise SpecError(
            f"{name} has {len(spec.fields)} fields, and the limit is {MAX_FIELDS}. Keep those that identify people, "
            "in the spec or with --fields."
        )
    names = [field.name for field in spec.fields]
    for at, field in enumerate(spec.fields):
        if field.name in names[:at]:
            raise SpecError(f'{name}: two fields have the name "{field.name}". Give each its own name.')
        _check_field(field, names, f'{name}: field "{field.name}"')


def _check_field(field: Field, names: list[str], where: str) -> None:
    others = [name for name in names if name != field.name]
    for key, named in (("swap", () if field.swap is None else (field.swap,)), ("given", field.given or ())):
        for other in named:
            if other not in others:
                raise SpecError(f'{where}: {key} names "{other}", which is no other field. {suggestion(other, others)}')
    if len(field.given or ()) > 2:
        raise SpecError(f"{where}: given names more than two fields. Keep the two that it depends on most.")
    for other in field.given or ():
        if names.index(other) > names.index(field.name):
            raise SpecError(f'{where}: given names "{other}", which comes later. Move "{other}" above it.')
    if field.kind in ("date", "event_date") and any(len(reading.columns) > 3 for reading in field.read):
        raise SpecError(f"{where}: columns lists more than three parts of a date. List the year, month and day.")
