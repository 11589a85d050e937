"""Interactions as the Elections Canada paper writes them: "independent - (a,b,c,def)", with the matches first."""

import re
from collections.abc import Sequence
from string import ascii_letters

from linkwright.errors import SpecError
from linkwright.spec.check import suggestion

Terms = tuple[tuple[int, ...], ...]  # a class's highest interactions, each as places among the fields

_CLASS = r"independent|\([^()]*\)"
_EXAMPLE = 'Write one model for the matches and one for the non-matches, as in "independent - (a,b,c,def)".'


def parse(text: str | None, names: Sequence[str], classes: int) -> list[Terms]:
    """The terms of each class. The last model also serves any further classes of non-matches."""
    if text is None:
        return [_terms("", names)] * classes
    models = re.findall(_CLASS, text, re.I)
    if re.sub(_CLASS, "", text, flags=re.I).strip(" -–—") or not 2 <= len(models) <= classes:
        raise SpecError(f'Cannot read the interactions "{text}" for {classes} classes. {_EXAMPLE}')
    found = [_terms(model[1:-1] if model.startswith("(") else "", names) for model in models]
    return found + found[-1:] * (classes - len(found))


def _terms(model: str, names: Sequence[str]) -> Terms:
    """Main effects need no mention, and a term that is part of another is dropped."""
    sets = {frozenset(_term(text.strip(), names)) for text in model.split(",") if text.strip()}
    sets |= {frozenset([f]) for f in range(len(names))}
    return tuple(sorted(tuple(sorted(term)) for term in sets if not any(term < other for other in sets)))


def _term(text: str, names: Sequence[str]) -> list[int]:
    """A term is letters, where a is the first field, or names with * between them."""
    known = dict(zip(ascii_letters, range(len(names)), strict=False)) | {name: f for f, name in enumerate(names)}
    parts = [part.strip() for part in text.split("*")] if "*" in text or text in names else text.replace(" ", "")
    for part in parts:
        if part not in known:
            legend = ", ".join(f"{letter} is {name}" for letter, name in zip(ascii_letters, names, strict=False))
            hint = f" {suggestion(part, names)}" if len(part) > 1 else ""
            raise SpecError(f'The interaction "{text}" names "{part}", which is no compared field: {legend}.{hint}')
    return [known[part] for part in parts]


def groups(terms: Terms) -> list[tuple[int, ...]]:
    """The sets of fields that the terms tie together. Each set is independent of the others."""
    found: list[set[int]] = []
    for term in map(set, terms):
        found = [group for group in found if not group & term] + [term.union(*(g for g in found if g & term))]
    return sorted(tuple(sorted(group)) for group in found)
