"""An electoral register (A) and a later tax file (B), drawn from one population of adults."""

import numpy as np
import polars as pl
from numpy.random import Generator

from linkwright.errors import SpecError
from linkwright.synth import names, places
from linkwright.synth.draw import MAX_NOISE, MAX_PEOPLE, check_range, generator
from linkwright.synth.files import Synthetic, shuffled
from linkwright.synth.households import CHILD, Society, people
from linkwright.synth.noise import Fault, blank, initial, nickname, other_sex, spoil, typo, wrong_date, wrong_digit

ADULTS = Society(
    year=2024,
    youngest=18,
    leave_home=29,
    couples=0.6,
    children=(0.15, 0.2, 0.4, 0.18, 0.07),
    lodgers=0.08,
    shared_surname=0.72,
    rare_surnames=0.45,
)
HOUSEHOLDS_MOVED = 0.25


def _abbreviated(rng: Generator, values: pl.Series) -> pl.Series:
    return values.str.replace_many({f" {kind}": f" {short}" for kind, short in places.STREET_KINDS.items()})


def _any_initial(rng: Generator, values: pl.Series) -> pl.Series:
    return values.gather(rng.permutation(len(values)))


# Each record of either file meets each fault with this chance, times `noise`, in this order.
FAULTS: tuple[tuple[str, Fault, float], ...] = (
    ("first_name", nickname, 0.06),
    ("first_name", typo, 0.035),
    ("first_name", initial, 0.005),
    ("first_name", blank, 0.003),
    ("middle_initial", _any_initial, 0.01),
    ("middle_initial", blank, 0.15),
    ("surname", typo, 0.035),
    ("surname", blank, 0.001),
    ("sex", other_sex, 0.004),
    ("sex", blank, 0.01),
    ("dob", wrong_date, 0.03),
    ("dob", blank, 0.02),
    ("street_number", wrong_digit, 0.015),
    ("street_number", blank, 0.015),
    ("street", _abbreviated, 0.08),
    ("street", typo, 0.035),
    ("street", blank, 0.01),
    ("city", typo, 0.01),
    ("city", blank, 0.005),
    ("postcode", wrong_digit, 0.025),
    ("postcode", blank, 0.02),
)
NAMES_SWAPPED = 0.015
SURNAME_CHANGED = {"female": 0.06, "male": 0.003}


def register(
    a: int = 10_000,
    b: int = 20_000,
    *,
    overlap: float = 0.6,
    seed: int = 0,
    noise: float = 1.0,
    duplicates: float = 0.0,
) -> Synthetic:
    """Two files of `a` and `b` people, with the share `overlap` of A also in B.

    `noise` multiplies the rates of recording errors, gaps and changes of surname, but not of moves. The share
    `duplicates` of B's people get a second row, with errors of its own, so that B has more than `b` rows.
    """
    _check(a, b, overlap, noise, duplicates)
    rng, both = generator(seed), round(a * overlap)
    everyone = people(rng, ADULTS, a + b - both)
    has_middle_name = pl.Series(rng.random(everyone.height) < 0.85)
    everyone = everyone.with_columns(pl.when(has_middle_name).then("middle_name"))
    household = everyone["household"].to_numpy()
    homes = places.dwellings(rng, household[-1] + 1)
    home, later_home = _homes(rng, everyone, homes["city_code"].to_numpy())

    # People are put in a line: those in both files, then A's own, then B's own. Most stand with their household.
    alone = rng.random(everyone.height) < 0.4
    line = np.argsort(np.where(alone, rng.random(everyone.height), rng.random(homes.height)[household]), kind="stable")
    in_a, in_b = line[:a], np.concatenate([line[:both], line[a:]])
    in_b = np.concatenate([in_b, rng.choice(in_b, round(b * duplicates), replace=False)])

    later = everyone.with_columns(surname=_later_surnames(rng, everyone, noise))
    return shuffled(
        rng,
        recorded(rng, everyone[in_a].hstack(homes[home[in_a]]), noise),
        recorded(rng, later[in_b].hstack(homes[later_home[in_b]]), noise),
    )


def _check(a: int, b: int, overlap: float, noise: float, duplicates: float) -> None:
    check_range(1, MAX_PEOPLE, a=a, b=b)
    check_range(0, 1, overlap=overlap, duplicates=duplicates)
    check_range(0, MAX_NOISE, noise=noise)
    if round(a * overlap) > b:
        raise SpecError(
            f"An overlap of {overlap} puts {round(a * overlap):,} of A's people in B, which holds only {b:,}. "
            "Lower the overlap or raise b."
        )


def _homes(rng: Generator, everyone: pl.DataFrame, city: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each person's dwelling at the time of A and of B. Movers take dwellings where A may list other people."""
    household, first = everyone["household"].to_numpy(), rng.permutation(len(city))
    moved = rng.random(len(city)) < HOUSEHOLDS_MOVED
    later = np.where(moved, places.other_dwelling(rng, city, first, same_city=0.55), first)
    left_alone = rng.random(len(household)) < np.where(everyone["role"].to_numpy() == CHILD, 0.1, 0.015)
    own_place = places.other_dwelling(rng, city, first[household], same_city=0.55)
    return first[household], np.where(left_alone, own_place, later[household])


def _later_surnames(rng: Generator, everyone: pl.DataFrame, noise: float) -> pl.Series:
    """Most changes replace the surname, and a fifth add a second one."""

    def changed(rng: Generator, old: pl.Series) -> pl.Series:
        new = names.surnames(rng, names.origins(rng, len(old)), ADULTS.rare_surnames)
        return (old + "-" + new).zip_with(pl.Series(rng.random(len(old)) < 0.2), new)

    rate = np.where(everyone["female"].to_numpy(), SURNAME_CHANGED["female"], SURNAME_CHANGED["male"])
    return spoil(rng, everyone["surname"], rate * noise, changed)


def recorded(rng: Generator, truth: pl.DataFrame, noise: float) -> pl.DataFrame:
    """The people as a clerk wrote them down."""
    swapped = pl.col("middle_name").is_not_null() & pl.Series(rng.random(truth.height) < NAMES_SWAPPED * noise)
    records = truth.select(
        "person",
        pl.when(swapped).then("middle_name").otherwise("first_name").alias("first_name"),
        pl.when(swapped).then("first_name").otherwise("middle_name").str.head(1).alias("middle_initial"),
        "surname",
        pl.when("female").then(pl.lit("F")).otherwise(pl.lit("M")).alias("sex"),
        pl.col("born").alias("dob"),
        "street_number",
        "street",
        "city",
        "postcode",
    )
    for column, fault, rate in FAULTS:
        records = records.with_columns(spoil(rng, records[column], rate * noise, fault))
    return records.with_columns(pl.col("dob").cast(pl.String))
