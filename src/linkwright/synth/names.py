"""Given names and surnames, from Faker's lists, by a family's origin and a person's sex and year of birth."""

import zlib
from collections.abc import Mapping
from functools import cache
from importlib import import_module

import numpy as np
import polars as pl
from numpy.random import Generator

from linkwright.synth.draw import pick, weighted, zipf

# Faker locales, and each one's share of families. The first is the majority.
ORIGINS = {"en_US": 0.62, "fr_CA": 0.14, "en_IE": 0.06, "es_MX": 0.05, "en_IN": 0.05, "it_IT": 0.04, "de_DE": 0.04}
RARE_SURNAMES = 110_000


@cache
def listed(locale: str, kind: str) -> tuple[pl.Series, np.ndarray]:
    """One of Faker's lists, with its shares. A list with no weights gets Zipf's, in an order fixed by a hash."""
    names = getattr(import_module(f"faker.providers.person.{locale}").Provider, kind)
    if isinstance(names, Mapping):
        weights = np.array(list(names.values()))
        return pl.Series(list(names)), weights / weights.sum()
    names = sorted(set(names), key=lambda name: (zlib.crc32(name.encode()), name))
    return pl.Series(names), zipf(len(names), offset=6)


@cache
def rare_surnames() -> pl.Series:
    """The long tail: the first syllable of one real surname with the rest of another."""
    real = pl.concat([listed(locale, "last_names")[0] for locale in ORIGINS])
    parts = real.str.extract_groups(r"^(?<head>[A-Z][a-z]*?[aeiouy]+)(?<rest>[^aeiouy ][a-z]{2,})$")
    heads, rests = parts.struct.unnest().drop_nulls()
    rng, size = np.random.default_rng(0), 3 * RARE_SURNAMES
    return (pick(rng, heads, size) + pick(rng, rests, size)).unique(maintain_order=True).head(RARE_SURNAMES)


def origins(rng: Generator, size: int) -> np.ndarray:
    """Positions in ORIGINS."""
    return weighted(rng, list(ORIGINS.values()), size)


def surnames(rng: Generator, origin: np.ndarray, rare_share: float) -> pl.Series:
    rare = rare_surnames()
    lists = [listed(locale, "last_names") for locale in ORIGINS] + [(rare, zipf(len(rare), offset=300, power=0.9))]
    return _from_lists(rng, lists, np.where(rng.random(len(origin)) < rare_share, len(ORIGINS), origin))


def given_names(rng: Generator, origin: np.ndarray, female: np.ndarray, year: np.ndarray) -> pl.Series:
    """A third of every minority takes the majority's names, and a tenth of everyone takes an uncommon name."""
    locales, decades = [*ORIGINS, "en"], range(1900, 2030, 10)
    lists = [
        _in_fashion(locale, kind, decade)
        for locale in locales
        for kind in ("first_names_male", "first_names_female")
        for decade in decades
    ]
    chance = rng.random(len(origin))
    locale = np.select([chance < 0.33, chance > 0.9], [0, len(ORIGINS)], origin)
    decade = np.clip((year - decades.start) // 10, 0, len(decades) - 1)
    return _from_lists(rng, lists, (locale * 2 + female) * len(decades) + decade)


@cache
def nicknames() -> pl.DataFrame:
    """Columns `name` and `short`, the list of its nicknames."""
    from nicknames import NickNamer

    rows = [(name.title(), sorted(map(str.title, short))) for name, short in NickNamer().nickname_lookup.items()]
    return pl.DataFrame(rows, schema={"name": pl.String, "short": pl.List(pl.String)}, orient="row")


@cache
def _in_fashion(locale: str, kind: str, decade: int) -> tuple[pl.Series, np.ndarray]:
    """Each name has a peak year, which is arbitrary but fixed, when it is five times as common as at its lowest."""
    names, shares = listed(locale, kind)
    peak = 1915 + np.array([zlib.crc32(name.encode()) % 101 for name in names])
    return names, shares * (0.25 + np.exp(-0.5 * ((decade + 5 - peak) / 14) ** 2))


def _from_lists(rng: Generator, lists: list[tuple[pl.Series, np.ndarray]], which: np.ndarray) -> pl.Series:
    """For each row, one name from the weighted list that `which` gives."""
    rows_of = np.split(np.argsort(which, kind="stable"), np.bincount(which, minlength=len(lists)).cumsum())
    codes, start = np.empty(len(which), np.int64), 0
    for (names, weights), rows in zip(lists, rows_of, strict=False):
        codes[rows] = start + weighted(rng, weights, len(rows))
        start += len(names)
    return pl.concat([names for names, _ in lists], rechunk=True).gather(codes)
