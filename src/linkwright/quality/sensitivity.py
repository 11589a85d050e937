"""How the links change when m and u are off, which is the question that the ABS paper ends on."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from linkwright.arrays import Flags, Floats

FACTORS = (1 / 8, 1 / 2, 2.0, 8.0)  # on the odds of agreement, for all fields at once
FIELD_FACTORS = (1 / 4, 4.0)  # and for one field alone


class Evidence(NamedTuple):
    """One field: which patterns agree on it, which have it at all, and its m and u."""

    name: str
    agrees: Flags
    present: Flags
    m: float
    u: float


class Scenario(Struct, frozen=True, omit_defaults=True):
    """The links when the odds of `parameter` are multiplied by `factor`, for one `field` or else for all.

    `gained` and `lost` are against the fitted model's links. `false` and `missed` need the complete list of matches.
    """

    parameter: str
    field: str | None
    factor: float
    links: int
    gained: int
    lost: int
    false: int | None = None
    missed: int | None = None


def shift(field: Evidence, parameter: str, factor: float) -> Floats:
    """What each pattern's log odds gain. The field's other levels keep their proportions."""
    change = field.agrees * np.log(factor) - field.present * np.log1p((factor - 1) * getattr(field, parameter))
    return change if parameter == "m" else -change


def sensitivity(
    log_odds: Floats,
    fields: Sequence[Evidence],
    link: Callable[[Floats], Flags],
    truth: tuple[Flags, int] | None = None,
) -> list[Scenario]:
    """`link` takes the log odds of each pattern, and flags the links among some pairs. `truth` flags the matches
    among those pairs, and counts all that there are. The first scenario is the fitted model."""
    fitted = link(log_odds)

    def scenario(parameter: str, field: Evidence | None, factor: float) -> Scenario:
        changes = [shift(each, parameter, factor) for each in ([field] if field else fields)] if factor != 1 else []
        links = link(log_odds + sum(changes)) if changes else fitted
        counts = [links.sum(), (links & ~fitted).sum(), (fitted & ~links).sum()]
        if truth:
            counts += [(links & ~truth[0]).sum(), truth[1] - (links & truth[0]).sum()]
        return Scenario(parameter, field.name if field else None, factor, *map(int, counts))

    cases: list[tuple[str, Evidence | None, float]] = [("fitted", None, 1.0)]
    cases += [(parameter, None, factor) for parameter in "mu" for factor in FACTORS]
    cases += [(parameter, field, factor) for field in fields for parameter in "mu" for factor in FIELD_FACTORS]
    return [scenario(*case) for case in cases]
