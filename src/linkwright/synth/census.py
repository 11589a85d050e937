"""A survey (A) inside a census (B), after section 5.1 and appendix B of Samuels (2012), ABS paper 1352.0.55.120."""

from functools import partial

import numpy as np
import polars as pl
from numpy.random import Generator

from linkwright.errors import SpecError
from linkwright.synth.draw import LETTERS, MAX_NOISE, MAX_PEOPLE, check_range, generator, pick, weighted
from linkwright.synth.files import Synthetic, shuffled
from linkwright.synth.households import CHILD, LODGER, PARTNER, Society, people
from linkwright.synth.noise import Fault, other_sex, spoil
from linkwright.synth.places import street_words

AUSTRALIANS = Society(
    year=2006,
    youngest=0,
    leave_home=23,
    couples=0.67,
    children=(0.07, 0.1, 0.41, 0.28, 0.14),
    lodgers=0.07,
    shared_surname=0.88,
    rare_surnames=0.7,
)
FIRST_YEAR = 1906
AUSTRALIA = 11
# Codes for birthplaces overseas, with their weights.
OVERSEAS = {21: 24, 12: 9, 31: 7, 32: 8, 61: 7, 52: 7, 51: 6, 23: 6, 71: 6, 42: 4, 92: 4, 33: 3, 81: 2, 15: 2, 82: 2}
TOO_YOUNG, NEVER_MARRIED, NO_LONGER_MARRIED, MARRIED = range(4)
# These give the paper's 72,000 or so pairs within districts, of which 23% share a street.
DISTRICT_PEOPLE, DISTRICT_STREETS = 24, 7

# Table 5.1: error rates in A and in B. An initial goes wrong with its name.
RATES = {
    "FNAME": (0.02, 0.05),
    "SURNAME": (0.02, 0.05),
    "STREET": (0.0137, 0.0122),
    "BDAY": (0.05, 0.08),
    "BMONTH": (0.05, 0.08),
    "BYEAR": (0.02, 0.04),
    "COB": (0.025, 0.04),
    "SEX": (0.001, 0.001),
    "MST": (0.015, 0.02),
}
AUSTRALIA_RATE = 0.001
COLUMNS = ("FNAME", "SURNAME", "STREET", "IFN", "ISN", "BDAY", "BMONTH", "BYEAR", "COB", "SEX", "MST", "CD")


def census(a: int = 3_000, b: int = 24_000, *, seed: int = 0, noise: float = 1.0) -> Synthetic:
    """A census of `b` people, and `a` of them again in whole households. `noise` multiplies the paper's error rates."""
    check_range(1, MAX_PEOPLE, a=a, b=b)
    check_range(0, MAX_NOISE, noise=noise)
    if a > b:
        raise SpecError(f"A is drawn from B, but a is {a:,} and b is {b:,}. Lower a or raise b.")
    rng = generator(seed)
    everyone = people(rng, AUSTRALIANS, b)
    truth = _true_records(rng, everyone)
    surveyed = truth[_whole_households(rng, everyone["household"].to_numpy(), a)]
    birthplaces = truth["COB"]
    return shuffled(rng, _recorded(rng, surveyed, 0, noise, birthplaces), _recorded(rng, truth, 1, noise, birthplaces))


def _true_records(rng: Generator, everyone: pl.DataFrame) -> pl.DataFrame:
    household, role, age = (everyone[column].to_numpy() for column in ("household", "role", "age"))
    head = np.searchsorted(household, household)
    district = head // DISTRICT_PEOPLE
    street = district * DISTRICT_STREETS + rng.integers(DISTRICT_STREETS, size=len(head))[head]

    def capitals(name: pl.Expr) -> pl.Expr:
        return name.str.normalize("NFKD").str.to_uppercase().str.replace_all("[^A-Z]", "")

    return everyone.select(
        "person",
        FNAME=capitals(pl.col("first_name")),
        SURNAME=capitals(pl.col("surname")),
        STREET=capitals(pl.lit(street_words(rng, street.max() + 1, offset=3).gather(street))),
        BDAY=pl.col("born").dt.day().cast(pl.Int64),
        BMONTH=pl.col("born").dt.month().cast(pl.Int64),
        BYEAR=pl.col("born").dt.year().cast(pl.Int64).clip(FIRST_YEAR),
        COB=_birthplaces(rng, head, role, age),
        SEX=pl.when("female").then(pl.lit("F")).otherwise(pl.lit("M")),
        MST=_marital_status(rng, head, role, age),
        CD=district + 1,
    )


def _birthplaces(rng: Generator, head: np.ndarray, role: np.ndarray, age: np.ndarray) -> np.ndarray:
    """Migrants are older than the rest, and mostly live with each other. Their children are often born here."""
    size = len(head)
    abroad = np.array(list(OVERSEAS))[weighted(rng, list(OVERSEAS.values()), size)]
    own = np.where(rng.random(size) < np.interp(age, [0, 20, 55], [0, 0.2, 0.31]), abroad, AUSTRALIA)
    as_head = rng.random(size) < np.where(role == CHILD, 0.6, 0.75)
    return np.where(as_head, own[head], np.where(role == CHILD, AUSTRALIA, own))


def _marital_status(rng: Generator, head: np.ndarray, role: np.ndarray, age: np.ndarray) -> np.ndarray:
    """Partners are married together or not at all. The young are less often married, or once married."""
    size = len(head)
    in_couple = np.isin(head, head[role == PARTNER]) & (role != CHILD) & (role != LODGER)
    married = in_couple & (rng.random(size) < np.interp(age, [20, 35, 60], [0.3, 0.82, 0.95]))[head]
    was_married = rng.random(size) < np.interp(age, [24, 45, 70], [0, 0.5, 0.85])
    return np.select([age <= 15, married, was_married], [TOO_YOUNG, MARRIED, NO_LONGER_MARRIED], NEVER_MARRIED)


def _whole_households(rng: Generator, household: np.ndarray, size: int) -> np.ndarray:
    """Rows of random households, topped up to exactly `size` with people who live alone."""
    turn = rng.permutation(household[-1] + 1)[household]
    members = np.bincount(turn)
    fits, alone = members.cumsum()[turn] <= size, members[turn] == 1
    return np.lexsort((turn, ~alone, ~fits))[:size]


def _recorded(rng: Generator, records: pl.DataFrame, side: int, noise: float, birthplaces: pl.Series) -> pl.DataFrame:
    faults: dict[str, Fault] = {
        "FNAME": wrong_name,
        "SURNAME": wrong_name,
        "STREET": lambda rng, values: values + pick(rng, LETTERS, len(values)).str.to_uppercase(),
        "BDAY": partial(another, 31),
        "BMONTH": partial(another, 12),
        "BYEAR": wrong_year,
        "COB": partial(wrong_birthplace, birthplaces),
        "SEX": other_sex,
        "MST": partial(another, 3),
    }
    rates: dict[str, float | np.ndarray] = {column: rate[side] for column, rate in RATES.items()}
    rates["COB"] = np.where(records["COB"].to_numpy() == AUSTRALIA, AUSTRALIA_RATE, rates["COB"])
    rates["MST"] = np.where(records["MST"].to_numpy() == TOO_YOUNG, 0, rates["MST"])
    return (
        records.with_columns(spoil(rng, records[name], rates[name] * noise, fault) for name, fault in faults.items())
        .with_columns(IFN=pl.col("FNAME").str.head(1), ISN=pl.col("SURNAME").str.head(1))
        .select("person", pl.col(COLUMNS).cast(pl.String))
    )


def another(count: int, rng: Generator, values: pl.Series) -> pl.Series:
    """Any other of the numbers from 1 to `count`."""
    return (values + pl.Series(rng.integers(count - 1, size=len(values)))) % count + 1


def wrong_name(rng: Generator, values: pl.Series) -> pl.Series:
    """Another initial, and two later letters swapped."""
    alphabet = pl.Series(LETTERS).str.to_uppercase()
    first = another(26, rng, alphabet.search_sorted(values.str.head(1)).cast(pl.Int64) + 1)
    at = 1 + (rng.random(len(values)) * (values.str.len_chars().cast(pl.Int64).to_numpy() - 2)).astype(int).clip(0)
    text, place = pl.lit(values).str, pl.lit(pl.Series(at))
    rest = text.slice(1, place - 1) + text.slice(place + 1, 1) + text.slice(place, 1) + text.slice(place + 2)
    return alphabet.gather(first - 1) + pl.select(rest).to_series()


def wrong_year(rng: Generator, values: pl.Series) -> pl.Series:
    """Off by a share of the age, or with the last two digits swapped. If that is no use, off by one."""
    year, size = values.to_numpy(), len(values)
    # The paper's N(0, 0.0225) is read as a variance.
    guessed = year + np.rint((AUSTRALIANS.year - year) * rng.normal(0, 0.15, size)).astype(int)
    swapped = year // 100 * 100 + year % 10 * 10 + year // 10 % 10
    new = np.where(rng.random(size) < 0.5, guessed, swapped)
    usable = (new >= FIRST_YEAR) & (new <= AUSTRALIANS.year) & (new != year)
    return pl.Series(np.where(usable, new, year + rng.choice([-1, 1], size)))


def wrong_birthplace(birthplaces: pl.Series, rng: Generator, values: pl.Series) -> pl.Series:
    """Australia becomes a place overseas. Any other becomes Australia half the time, and else a random person's."""
    old, everyone, size = values.to_numpy(), birthplaces.to_numpy(), len(values)
    overseas = everyone[everyone != AUSTRALIA]
    abroad = rng.choice(overseas if len(overseas) else list(OVERSEAS), size)
    drawn = rng.choice(everyone, size)
    home = (rng.random(size) < 0.5) | (drawn == old)
    return pl.Series(np.select([old == AUSTRALIA, home], [abroad, AUSTRALIA], drawn))
