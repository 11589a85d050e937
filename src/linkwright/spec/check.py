"""Faults in a spec that show without any data."""

from collections.abc import Iterable
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter

from linkwright.errors import SpecError
from linkwright.records import addresses, derive, names
from linkwright.spec.procedure import check_procedure
from linkwright.spec.types import Field, Spec

MAX_FIELDS, MAX_BLOCKING = 40, 100
_PARTS = (*names.PARTS, *addresses.PARTS)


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
    if len(spec.blocking or ()) > MAX_BLOCKING:
        raise SpecError(
            f"{name} has {len(spec.blocking or ())} blocking rules, and the limit is {MAX_BLOCKING}. Remove those that "
            "find the fewest links, or leave blocking out to have the rules searched for."
        )
    check_procedure(spec.decision, spec.rules, spec.passes, name)
    known = [field.name for field in spec.fields]
    for at, field in enumerate(spec.fields):
        if field.name in known[:at]:
            raise SpecError(f'{name}: two fields have the name "{field.name}". Give each its own name.')
        _check_field(field, known, f'{name}: field "{field.name}"')
    try:
        TopologicalSorter({field.name: field.given or () for field in spec.fields}).prepare()
    except CycleError as error:
        raise SpecError(f"{name}: given goes in a circle, {' to '.join(error.args[1])}. Remove one step.") from None


def _check_field(field: Field, known: list[str], where: str) -> None:
    others = [name for name in known if name != field.name]
    for key, named in (
        ("swap", () if field.swap is None else (field.swap,)),
        ("given", field.given or ()),
        ("without", field.without or ()),
    ):
        for other in named:
            if other not in others:
                raise SpecError(f'{where}: {key} names "{other}", which is no other field. {suggestion(other, others)}')
    if len(field.given or ()) > 2:
        raise SpecError(f"{where}: given names more than two fields. Keep the two that it depends on most.")
    if field.derive is not None and not derive.is_derived(field.derive):
        raise SpecError(f'{where}: derive cannot be "{field.derive}". {suggestion(field.derive, derive.NAMES)}')
    if field.kind in ("date", "event_date") and field.derive not in (None, "year", "year_month"):
        raise SpecError(f'{where}: the {field.derive} of a date is not a date. Set kind = "category".')
    if field.reference is not None and not 0.5 <= field.reference.similarity <= 1:
        raise SpecError(f"{where}: the reference's similarity is {field.reference.similarity}. Give from 0.5 to 1.")
    for reading in field.read:
        if reading.columns and reading.sql is not None:
            raise SpecError(f"{where}: an entry of read has both columns and sql. Keep one.")
        if reading.part not in (None, *_PARTS):
            raise SpecError(f'{where}: part cannot be "{reading.part}". {suggestion(str(reading.part), _PARTS)}')
    if field.read and not any(reading.columns or reading.sql for reading in field.read):
        raise SpecError(f"{where}: read names no column in any file. Give columns or sql.")
    if field.kind in ("date", "event_date") and any(len(reading.columns) > 3 for reading in field.read):
        raise SpecError(f"{where}: columns lists more than three parts of a date. List the year, month and day.")
