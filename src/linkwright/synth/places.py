"""Dwellings: buildings within postcodes, within streets, within cities."""

import numpy as np
import polars as pl
from numpy.random import Generator

from linkwright.synth.draw import pick, rank_within, runs, weighted, zipf
from linkwright.synth.names import listed

STREET_WORDS = "Main Park Church King Queen Maple Victoria Oak Mill Station Lake Cedar Hill River Pine Elm High Bridge"
STREET_KINDS = {"Street": "St", "Road": "Rd", "Avenue": "Ave", "Drive": "Dr", "Crescent": "Cres", "Lane": "Ln"}
CITY_ENDINGS = ("ton", "ville", "field", "burg", "ford", " Falls", " Bay", "wood", "dale", " Creek")
POSTCODE_LETTERS = "ABCEGHJKLMNPRSTVXY"


def street_words(rng: Generator, size: int, offset: float = 10) -> pl.Series:
    """Names that recur from one city to the next, as Main does."""
    words = pl.concat([pl.Series(STREET_WORDS.split()), listed("en_IE", "last_names")[0]])
    return words.gather(weighted(rng, zipf(len(words), offset, power=0.8), size))


def street_names(rng: Generator, size: int) -> pl.Series:
    kinds = pl.Series(list(STREET_KINDS)).gather(weighted(rng, zipf(len(STREET_KINDS), offset=2), size))
    return street_words(rng, size) + " " + kinds


def dwellings(rng: Generator, size: int) -> pl.DataFrame:
    """Columns street_number, street, city and postcode, and `city_code`, by which the rows are sorted."""
    cities = max(3, round(size**0.5 / 4))
    city = np.sort(weighted(rng, zipf(cities, offset=1.5), size))
    street = runs(rng, city, 60)
    postcode = runs(rng, street, 20)
    flats = (rng.random(postcode[-1] + 1) < 0.2)[postcode]
    building = runs(rng, postcode, np.where(flats, 12, 1))

    streets = street[-1] + 1
    first_building = building[np.searchsorted(street, street)]
    first_number = np.where(rng.random(streets) < 0.6, 1, rng.integers(100, 3000, streets))
    number = first_number[street] + (building - first_building) * rng.integers(1, 5, streets)[street]

    stems = listed("en_US", "last_names")[0]
    city_names = stems.gather(rng.permutation(cities) % len(stems)) + pick(rng, CITY_ENDINGS, cities)
    return pl.DataFrame(
        {
            "street_number": pl.Series(number).cast(pl.String),
            "street": street_names(rng, streets).gather(street),
            "city": city_names.gather(city),
            "postcode": _postcodes(rng, city[np.unique(postcode, return_index=True)[1]]).gather(postcode),
            "city_code": city,
        }
    )


def other_dwelling(rng: Generator, city: np.ndarray, home: np.ndarray, same_city: float) -> np.ndarray:
    """Where the people of each `home` move to. `city` is the sorted city code of every dwelling."""
    counts = np.bincount(city)
    nearby = (counts.cumsum() - counts)[city[home]] + rng.integers(counts[city[home]])
    return np.where(rng.random(len(home)) < same_city, nearby, rng.integers(len(city), size=len(home)))


def _postcodes(rng: Generator, city: np.ndarray) -> pl.Series:
    """Codes such as K1A 0B1, one for each entry of `city`. Neighbours share the first half and differ little after."""
    letters = POSTCODE_LETTERS
    areas = pl.Series([f"{a}{n}{b}" for a in letters for n in range(10) for b in letters])
    units = pl.Series([f"{m}{a}{n}" for m in range(10) for a in letters for n in range(10)])
    area = runs(rng, city, 250)
    unit = rank_within(np.bincount(area)) + rng.integers(len(units), size=area[-1] + 1)[area]
    return areas.gather(rng.permutation(len(areas))[area % len(areas)]) + " " + units.gather(unit % len(units))
