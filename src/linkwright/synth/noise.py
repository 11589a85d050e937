"""Recording errors. Each takes the values that go wrong and returns what was written in their place."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.random import Generator

from linkwright.synth import names
from linkwright.synth.draw import LETTERS, pick

Fault = Callable[[Generator, pl.Series], pl.Series]


def spoil(rng: Generator, values: pl.Series, rate: float | np.ndarray, fault: Fault) -> pl.Series:
    """Pass a random share of the values through `fault`. The rate is one number, or one for each row."""
    rows = np.flatnonzero(rng.random(len(values)) < rate)
    return values.clone().scatter(rows, fault(rng, values.gather(rows))) if len(rows) else values


def blank(rng: Generator, values: pl.Series) -> pl.Series:
    return values.clear(len(values))


def typo(rng: Generator, values: pl.Series) -> pl.Series:
    """A letter dropped, added or replaced, or two letters swapped. The first letter is seldom the one."""
    size, length = len(values), values.str.len_chars().fill_null(1).to_numpy()
    at = np.where(rng.random(size) < 0.08, 0, 1 + rng.random(size) * (length - 1)).astype(int)
    kind = rng.integers(4, size=size)
    frame = pl.DataFrame({"text": values, "at": at, "kind": kind, "letter": pick(rng, LETTERS, size)})
    text, place, how = pl.col("text").str, pl.col("at"), pl.col("kind")
    this, following, letter = text.slice(place, 1), text.slice(place + 1, 1), pl.col("letter")
    middle = (
        pl.when(how == 0)
        .then(following)
        .when(how == 1)
        .then(letter + this + following)
        .when((how == 2) | (following == ""))
        .then(letter + following)
        .otherwise(following + this)
    )
    written = text.slice(0, place) + middle + text.slice(place + 2)
    recased = pl.when(place == 0).then(written.str.to_titlecase()).otherwise(written)
    return frame.select(recased).to_series()


def wrong_digit(rng: Generator, values: pl.Series) -> pl.Series:
    """The last digit replaced by another."""
    digit = (values.str.tail(1).cast(pl.Int64) + pl.Series(rng.integers(1, 10, len(values)))) % 10
    return values.str.head(-1) + digit.cast(pl.String)


def nickname(rng: Generator, values: pl.Series) -> pl.Series:
    """One of the name's nicknames, if it has any."""
    frame = pl.DataFrame({"name": values, "draw": rng.integers(1 << 30, size=len(values))})
    short = pl.col("short").list
    return (
        frame.join(names.nicknames(), on="name", how="left", maintain_order="left")
        .select(pl.coalesce(short.get(pl.col("draw") % short.len(), null_on_oob=True), "name"))
        .to_series()
    )


def initial(rng: Generator, values: pl.Series) -> pl.Series:
    return values.str.head(1)


def other_sex(rng: Generator, values: pl.Series) -> pl.Series:
    return values.replace({"F": "M", "M": "F"})


def wrong_date(rng: Generator, values: pl.Series) -> pl.Series:
    """A real date with day and month swapped, one part wrong, or nothing right but roughly the year."""
    size = len(values)
    year, month, day = (part.to_numpy().astype(int) for part in (values.dt.year(), values.dt.month(), values.dt.day()))
    kind = rng.choice(5, size, p=[0.3, 0.15, 0.15, 0.28, 0.12])
    swap = (kind == 0) & (day <= 12) & (day != month)
    unrelated = kind == 4
    other_day = (day + rng.integers(27, size=size)) % 28 + 1
    other_month = (month + rng.integers(11, size=size)) % 12 + 1
    year = year + ((kind == 3) | unrelated) * rng.choice([-10, -2, -1, -1, -1, 1, 1, 1, 2, 10], size)
    month, day = (
        np.select([swap, (kind == 2) | unrelated], [day, other_month], month),
        np.select([swap, (kind <= 1) | unrelated], [month, other_day], day),
    )
    start = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    last_day = (start + 1).astype("datetime64[D]") - 1
    return pl.Series(np.minimum(start.astype("datetime64[D]") + day - 1, last_day))
