"""Which fields agree together among non-matches, so that one's weight must be conditional on the other."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from linkwright.block.sample import Background
from linkwright.compare.cells import BINS, EXACT
from linkwright.compare.encode import by_value
from linkwright.model.priors import Prior, unmatched
from linkwright.spec.types import Field

_LIFT = 1.25  # joint agreement at least this many times what independence gives
_STANDARD_ERRORS = 4


def with_parents(
    fields: Sequence[Field], priors: Sequence[Prior], background: Background, matches: float
) -> tuple[Field, ...]:
    """The fields, each with `given` settled. A place field is given the two finest of those finer than itself.
    Another is given those of the fields before it that it is seen to depend on."""
    free = [f for f, field in enumerate(fields) if field.given is None]
    # A field with parents of the user's choosing is no parent here, so that no cycle can form.
    roots = [f for f, field in enumerate(fields) if not field.given]
    place = sorted((f for f in roots if fields[f].role == "place"), key=lambda f: priors[f].agreement)
    others = [f for f in roots if fields[f].role != "place"]
    lifts = _lifts(fields, priors, background, matches)
    # A child named after a parent is too rare for a sample to show, and often has both names but never the age.
    kinds = np.array([field.kind for field in fields])
    lifts[np.ix_(kinds == "given_name", np.isin(kinds, ("middle_name", "date")))] = np.inf
    settled, sex = list(fields), [g for g in others if by_value(fields[g])][:1]
    for f in free:
        if f in place:
            parents = place[: place.index(f)][:2]
        elif f in sex:  # given a first name at most, so that a surname can be given it
            parents = [g for g in others if kinds[g] == "given_name" and g < f and lifts[g, f] > _LIFT][:1]
        else:
            parents = sorted((g for g in others if g < f and lifts[g, f] > _LIFT), key=lambda g: -lifts[g, f])[:2]
            # Women change their surnames far more often than men.
            if kinds[f] == "surname" and sex and not (kinds[f + 1 : sex[0]] == "given_name").any():
                parents = [*sex, *(g for g in parents if g not in sex)][:2]
        settled[f] = replace(fields[f], given=tuple(fields[g].name for g in parents))
    return tuple(settled)


def _lifts(fields: Sequence[Field], priors: Sequence[Prior], background: Background, matches: float) -> np.ndarray:
    """[fields, fields]: joint exact agreement over what independence gives, or 1 where chance could explain it.

    Matches agree on everything, so pairs are discounted by a rough chance that they are matches.
    """
    cells, counts = background.cells, background.totals
    other = unmatched(fields, priors, background, matches)
    squares = np.bincount(background.pattern, background.weights**2, len(cells)) * other**2
    present, agree = (cells >= BINS).astype(float), (cells // BINS == EXACT).astype(float)

    def total(left: np.ndarray, weights: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.einsum("pf,pg->fg", left * weights[:, None], right)

    both, one = total(agree, counts * other, agree), total(agree, counts * other, present)
    expected = one * one.T / np.maximum(total(present, counts * other, present), 1)
    noise = np.sqrt(total(agree, squares, agree) + both)
    return np.where(both - expected > _STANDARD_ERRORS * noise + matches, both / np.maximum(expected, 1e-9), 1)
