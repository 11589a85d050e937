"""A death register, and hospital admissions that arrive month by month with corrections to earlier months."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.random import Generator

from linkwright.errors import SpecError
from linkwright.synth import places
from linkwright.synth.draw import MAX_NOISE, MAX_PEOPLE, check_range, generator, pick
from linkwright.synth.files import numbered, truth_of, write_tables
from linkwright.synth.households import people
from linkwright.synth.noise import blank, spoil, wrong_digit
from linkwright.synth.register import ADULTS, recorded

MONTHS = 3
FIRST_DAY, DAYS = np.datetime64(f"{ADULTS.year + 1}-01-01"), 90
DIAGNOSES = ("I21", "I48", "I50", "I63", "J18", "J44", "K35", "K80", "N39", "S72", "E11", "C34", "C50", "A41", "F03")
CAUSES = ("I21", "I25", "I63", "J18", "J44", "C18", "C25", "C34", "G30", "F03")
ON_DIALYSIS, DIALYSIS_VISITS = 0.005, 30
MOVED = 0.03
NUMBER_GIVEN = {"admissions": 0.7, "deaths": 0.45}
NUMBER_MISTYPED = 0.01
CORRECTED, WRONG_PATIENT = 0.02, 0.2  # Of the rows before the last month, and of those corrections.


@dataclass(frozen=True)
class Admissions:
    """Tables with the id column `rid`.

    A row of a later batch that repeats a rid replaces the earlier row. `final` is what stands after every batch,
    without the rows in `opt_out`. `truth` gives the entity of every rid once it has been corrected.
    """

    deaths: pl.DataFrame
    batches: tuple[pl.DataFrame, ...]
    opt_out: pl.DataFrame
    final: pl.DataFrame
    truth: pl.DataFrame

    def write(self, folder: str | Path, *, overwrite: bool = False) -> dict[Path, int]:
        """Write each table as CSV, and return the number of rows in each file."""
        batches = {f"admissions-{month}": batch for month, batch in enumerate(self.batches, 1)}
        rest = {"opt-out": self.opt_out, "admissions-final": self.final, "truth": self.truth}
        return write_tables({"deaths": self.deaths} | batches | rest, folder, overwrite)


def admissions(
    patients: int = 5_000, deaths: int = 2_000, *, overlap: float = 0.5, seed: int = 0, noise: float = 1.0
) -> Admissions:
    """Three months of a hospital's `patients`, and `deaths`, of which the share `overlap` are of patients."""
    check_range(2, MAX_PEOPLE, patients=patients, deaths=deaths)
    check_range(0, 1, overlap=overlap)
    check_range(0, MAX_NOISE, noise=noise)
    rng, both = generator(seed), round(deaths * overlap)
    if both > patients:
        raise SpecError(
            f"An overlap of {overlap} needs {both:,} patients who died, but there are only {patients:,} patients. "
            "Lower the overlap or raise patients."
        )
    # The oldest come first: those in both files, then the other dead, then the other patients.
    cast = _frail_people(rng, patients + deaths - both)
    stays = _stays(rng, cast, np.r_[:both, deaths : cast.height])
    written = _written(rng, stays, noise, NUMBER_GIVEN["admissions"])
    rows = numbered(written.hstack(stays.select("admission_date", "diagnosis")), "h")
    first, corrections = _corrections(rng, rows, stays)
    settled = rows.update(corrections.drop("month"), on="rid", include_nulls=True)

    dead = cast[rng.permutation(deaths)]
    register = numbered(_written(rng, dead, noise, NUMBER_GIVEN["deaths"]), "d").with_columns(
        death_date=_death_dates(rng, dead, stays), cause=pick(rng, CAUSES, deaths)
    )
    sent = pl.concat([first, corrections]).drop("person")
    leaving = pl.col("person") == _opts_out(settled, register)
    return Admissions(
        deaths=register.drop("person"),
        batches=tuple(sent.filter(month=month).drop("month") for month in range(1, MONTHS + 1)),
        opt_out=settled.filter(leaving).select("rid"),
        final=settled.filter(~leaving).drop("person"),
        truth=truth_of(settled, register),
    )


def health_numbers(rng: Generator, size: int) -> pl.Series:
    """Distinct numbers of ten digits, the last a modulus 11 check digit as in an NHS number."""
    body = 900_000_000 + rng.choice(100_000_000, min(2 * size + 20, 100_000_000), replace=False)
    check = -sum(body // 10**place % 10 * (place + 2) for place in range(9)) % 11
    return pl.Series((body * 10 + check)[check < 10][:size]).cast(pl.String)


def _frail_people(rng: Generator, size: int) -> pl.DataFrame:
    """The frailest half of a population, in order, with their addresses and the ones that they might move to."""
    everyone = people(rng, ADULTS, 2 * size)
    chosen = everyone[np.argsort(-everyone["age"].to_numpy() - rng.normal(0, 15, everyone.height))[:size]]
    homes = places.dwellings(rng, everyone["household"][-1] + 1)
    home = chosen["household"].to_numpy()
    next_home = places.other_dwelling(rng, homes["city_code"].to_numpy(), home, same_city=0.8)
    moves_on = np.where(rng.random(size) < MOVED, rng.integers(DAYS, size=size), DAYS)
    return chosen.with_columns(
        health_number=health_numbers(rng, size),
        old_home=homes[home].to_struct(),
        home=homes[np.where(moves_on < DAYS, next_home, home)].to_struct(),
        moves_on=FIRST_DAY + moves_on,
    )


def _stays(rng: Generator, cast: pl.DataFrame, patients: np.ndarray) -> pl.DataFrame:
    """One true row for each admission, by date. Most people have one to three, and a few have dozens."""
    dialysis = rng.random(len(patients)) < ON_DIALYSIS
    counts = rng.geometric(0.45, len(patients)) + dialysis * DIALYSIS_VISITS
    size = counts.sum()
    return (
        cast[np.repeat(patients, counts)]
        .with_columns(
            admission_date=FIRST_DAY + rng.integers(DAYS, size=size),
            diagnosis=pl.when(np.repeat(dialysis, counts)).then(pl.lit("Z49")).otherwise(pick(rng, DIAGNOSES, size)),
        )
        .with_columns(home=pl.when(pl.col("admission_date") < pl.col("moves_on")).then("old_home").otherwise("home"))
        .sort("admission_date", "diagnosis", "health_number")
    )


def _written(rng: Generator, truth: pl.DataFrame, noise: float, number_given: float) -> pl.DataFrame:
    number = spoil(rng, truth["health_number"], NUMBER_MISTYPED * noise, wrong_digit)
    return recorded(rng, truth.unnest("home"), noise).with_columns(spoil(rng, number, 1 - number_given, blank))


def _corrections(rng: Generator, rows: pl.DataFrame, stays: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows as first sent, and the true versions of some. Each has the `month` in which it is sent.

    Only rows that were wrong or incomplete are corrected. Some of those were first filed under another patient.
    """
    true = rows.update(_written(rng, stays, noise=0, number_given=1), include_nulls=True)
    month = rows["admission_date"].dt.month().cast(pl.Int64).to_numpy()
    early, draw = month < MONTHS, rng.random(rows.height)
    misfiled = early & (draw < CORRECTED * WRONG_PATIENT)
    source = np.where(misfiled, rng.integers(rows.height, size=rows.height), np.arange(rows.height))
    first = rows[source].with_columns(rows.select("rid", "admission_date", "diagnosis"))
    chosen = early & (draw < CORRECTED) & first.to_struct().ne_missing(true.to_struct()).to_numpy()
    later = pl.Series("month", rng.integers(month[chosen] + 1, MONTHS + 1))
    return first.with_columns(month=month), true.filter(chosen).with_columns(later)


def _death_dates(rng: Generator, dead: pl.DataFrame, stays: pl.DataFrame) -> pl.Series:
    """Some weeks after the last admission, if there was one."""
    last = stays.group_by("person").agg(pl.max("admission_date"))
    since = dead.join(last, on="person", how="left", maintain_order="left")["admission_date"]
    return pl.Series(since.fill_null(FIRST_DAY.item()).to_numpy() + rng.integers(DAYS, size=dead.height))


def _opts_out(rows: pl.DataFrame, register: pl.DataFrame) -> int:
    """A living patient with rows in as many months as any. A rare surname makes leftovers easy to search for."""
    namesakes = pl.concat([table.select("surname", "person") for table in (rows, register)])
    counts = namesakes.group_by("surname").agg(namesakes=pl.n_unique("person"))
    return (
        rows.join(counts, on="surname", how="left")
        .group_by("person")
        .agg(pl.max("namesakes"), months=pl.col("admission_date").dt.month().n_unique())
        .sort(pl.col("person").is_in(register["person"].implode()), -pl.col("months").cast(int), "namesakes", "person")
        .item(0, "person")
    )
