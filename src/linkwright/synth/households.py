"""People in households: a head, perhaps a partner, their children and perhaps a lodger."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.random import Generator

from linkwright.synth import names
from linkwright.synth.draw import rank_within, weighted

HEAD, PARTNER, CHILD, LODGER = range(4)
YEAR = 365.25


@dataclass(frozen=True)
class Society:
    """What shapes the households. Children outside the ages `youngest` to `leave_home` are mostly left out."""

    year: int
    youngest: int
    leave_home: int
    couples: float
    children: Sequence[float]  # Shares of households with 0, 1, 2, ... children, of any age.
    lodgers: float
    shared_surname: float  # Share of partners who take the head's surname.
    rare_surnames: float


def people(rng: Generator, society: Society, size: int) -> pl.DataFrame:
    """One row a person, sorted by household.

    Columns: person, household, role, origin, female, age, born, first_name, middle_name, surname.
    """
    household, role, age = _members(rng, society, size)
    head = np.searchsorted(household, household)
    child, partner = role == CHILD, role == PARTNER

    def chance(share: float) -> np.ndarray:
        return rng.random(size) < share

    female = chance(0.5)
    female[head[partner]] = chance(0.03)[partner]
    female[partner] = chance(0.97)[partner]

    twin = np.flatnonzero(child & np.roll(child, 1) & chance(0.04))
    age[twin] = age[twin - 1]
    born = np.datetime64(f"{society.year}-07-01") - np.ceil(age * YEAR).astype("timedelta64[D]")
    year = born.astype("datetime64[Y]").astype(int) + 1970

    person = np.arange(size)
    origin = names.origins(rng, size)[np.where(child | (partner & chance(0.8)), head, person)]
    family = (child & chance(0.93)) | (partner & chance(society.shared_surname))
    junior = child & ~female & ~female[head] & ~np.roll(child, 1) & chance(0.12)
    return pl.DataFrame(
        {
            "person": person,
            "household": household,
            "role": role,
            "origin": origin,
            "female": female,
            "age": age.astype(int),
            "born": born,
            "first_name": names.given_names(rng, origin, female, year).gather(np.where(junior, head, person)),
            "middle_name": names.given_names(rng, origin, female, year).gather(
                np.where(junior & chance(0.5), head, person)
            ),
            "surname": names.surnames(rng, origin, society.rare_surnames).gather(
                np.where(family | junior, head, person)
            ),
        }
    )


def _members(rng: Generator, society: Society, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Household, role and age in years of `size` people. As many households are drawn, and the spare ones dropped."""
    ages = np.arange(19, 96)
    head_age = ages[weighted(rng, np.interp(ages, [19, 30, 55, 75, 96], [0.1, 1, 1, 0.55, 0.02]), size)]
    couple = rng.random(size) < society.couples
    children = weighted(rng, society.children, size) * (couple | (rng.random(size) < 0.35))
    counts = 1 + couple + children + (rng.random(size) < society.lodgers)

    household, place = np.repeat(np.arange(size), counts), rank_within(counts)
    adults = 1 + couple[household]
    role = np.select([place == 0, place < adults, place < adults + children[household]], [HEAD, PARTNER, CHILD], LODGER)

    first_birth = np.clip(rng.normal(28, 4.5, size), 18, 42)[household]
    spread = rng.normal(size=len(role))
    younger_by = np.select(
        [role == PARTNER, role == CHILD, role == LODGER],
        [2 + 4 * spread, first_birth + 2.7 * (place - adults) + 0.5 * spread, 5 + 10 * spread],
    )
    age = head_age[household] + rng.random(len(role)) - younger_by
    age = np.where((role != CHILD) & (age < 18), 18 + 4 * rng.random(len(role)), age)
    at_home = (age >= society.youngest) & ((age < society.leave_home + 3 * spread) | (rng.random(len(role)) < 0.08))
    kept = np.flatnonzero((role != CHILD) | at_home)[:size]
    return household[kept], role[kept], age[kept]
