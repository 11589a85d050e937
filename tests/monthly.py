"""The monthly admissions, and what the tests of updates share."""

from copy import copy
from dataclasses import replace
from functools import cache
from pathlib import Path

import polars as pl

import linkwright as lw
from linkwright.synth.admissions import Admissions, admissions

CONTENT = "admission_date,diagnosis,death_date,cause"
STRANGER = {
    "first_name": "Zephyrine",
    "middle_initial": "Q",
    "surname": "Quaglieri-Oddfellow",
    "sex": "F",
    "dob": "1903-07-19",
    "street_number": "987654",
    "street": "Xanthippe Esplanade",
    "city": "Wuthering Parva",
    "postcode": "Z9Z 9Z9",
    "health_number": "1234509876",
    "admission_date": "1999-09-09",
    "diagnosis": "Rare-Condition-Q99",
}


@cache
def data() -> Admissions:
    return admissions(1500, 600, seed=3)


@cache
def _first(task: str) -> lw.Run:
    return getattr(lw, task)(data().batches[0], data().deaths, id="rid", content=CONTENT, note="REC 25/0042")


def first(task: str) -> lw.Run:
    """The first month, as a run that has never been saved."""
    linkage = _first(task).linkage
    kept = copy(linkage.kept)
    return lw.Run(replace(linkage, kept=kept))


def rows(*ids: str, like: dict | None = None, **changes: str) -> pl.DataFrame:
    return pl.DataFrame([(like or STRANGER) | changes | {"rid": id} for id in ids]).cast(pl.String)


def row(id: str) -> dict:
    return data().batches[0].cast(pl.String).row(by_predicate=pl.col("rid") == id, named=True)


def ids_of(run: lw.Run) -> dict[str, int]:
    return dict(run.people.select("id", "person").iter_rows())


def groups_of(run: lw.Run) -> dict[frozenset, int]:
    return {frozenset(ids): person for person, ids in run.people.group_by("person").agg("id").iter_rows()}


def traces(folder: Path, values: list[str]) -> list[tuple[str, str]]:
    """Where a byte search finds the values, as written or as cleaned."""
    forms = {form for value in values for form in (value, value.replace("-", " "), value.replace(" ", ""))}
    files = {str(file): file.read_bytes().lower() for file in folder.rglob("*") if file.is_file()}
    return sorted((name, form) for name, text in files.items() for form in forms if form.lower().encode() in text)
