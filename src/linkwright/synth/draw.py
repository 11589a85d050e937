"""Random draws that the generators share."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.random import Generator

from linkwright.errors import SpecError

LETTERS = tuple("abcdefghijklmnopqrstuvwxyz")
MAX_NOISE = 10
MAX_PEOPLE = 50_000_000


def check_range(least: int, most: int, **options: float) -> None:
    for name, value in options.items():
        if not least <= value <= most:
            raise SpecError(f"{name} is {value:,}. Give a number from {least} to {most:,}.")


def generator(seed: int) -> Generator:
    if seed < 0:
        raise SpecError(f"The seed is {seed}. Give a whole number that is 0 or more.")
    return np.random.default_rng(seed)


def zipf(size: int, offset: float = 1.0, power: float = 1.0) -> np.ndarray:
    """Shares that fall with rank. A larger offset flattens the top."""
    weights = (np.arange(size) + offset) ** -power
    return weights / weights.sum()


def weighted(rng: Generator, weights: np.ndarray | Sequence[float], size: int) -> np.ndarray:
    """Positions in `weights`, drawn in proportion to them."""
    return rng.choice(len(weights), size, p=np.divide(weights, np.sum(weights)))


def pick(rng: Generator, values: pl.Series | Sequence[str], size: int) -> pl.Series:
    """Values drawn evenly, with replacement."""
    return pl.Series(values).gather(rng.integers(len(values), size=size))


def rank_within(counts: np.ndarray) -> np.ndarray:
    """Each member's place in its group, for groups laid end to end: [2, 3] gives [0, 1, 0, 1, 2]."""
    return np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)


def runs(rng: Generator, groups: np.ndarray, mean_length: float | np.ndarray) -> np.ndarray:
    """Cut sorted groups into runs of random length, numbered from 0. No run spans two groups."""
    starts = (np.diff(groups, prepend=-1) != 0) | (rng.random(len(groups)) * mean_length < 1)
    return starts.cumsum() - 1
