"""Small files of invented people, in other languages and column sets than those of `linkwright synth`."""

import os
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache
from importlib import import_module
from itertools import product
from random import Random

import polars as pl
import pytest

import linkwright as lw

# Each shape: the locale of its names, and its header for each column that it has.
SHAPES = {
    "clinic": ("en_GB", "given=Forename,surname=Family Name,sex=Gender,born=DOB,postcode=Post Code,phone=Tel"),
    "french": ("fr_FR", "given=Prénom,surname=Nom,sex=Sexe,born=Date de naissance,street=Adresse,postcode=CP"),
    "german": ("de_DE", "surname=Nachname,given=Vorname,born=Geburtsdatum,street=Straße,postcode=PLZ,town=Ort"),
    "russian": ("ru_RU", "surname=Фамилия,given=Имя,sex=Пол,born=Дата рождения,postcode=Индекс"),
    "chinese": ("zh_CN", "surname=姓,given=名,sex=性别,born=出生日期,postcode=邮编,phone=电话"),
    "bare": ("es_ES", "given=nombre,surname=apellido,born=fecha_nacimiento"),
}
COLUMNS = ("given", "surname", "sex", "born", "street", "postcode", "town", "phone")
WIDE = bool(os.environ.get("LINKWRIGHT_WIDE_TESTS"))


@cache
def _names(locale):
    provider = import_module(f"faker.providers.person.{locale}").Provider
    lists = provider.first_names_female, provider.first_names_male, provider.last_names
    return [Random(0).sample(sorted(set(each)), len(set(each))) for each in lists]


def slip(text, rng):
    """One letter doubled, dropped or swapped with the next, after the first."""
    if len(text) < 4:
        return text
    at = rng.randrange(1, len(text) - 1)
    middle = rng.choice([text[at] * 2 + text[at + 1], text[at + 1], text[at + 1] + text[at]])
    return text[:at] + middle + text[at + 2 :]


@dataclass(frozen=True)
class World:
    """Two files of `size` rows, of whom `overlap` are in both. Record "A7" matches "B7"."""

    shape: str
    size: int

    def __str__(self):
        return f"{self.shape}-{self.size}"

    @property
    def headers(self):
        return dict(entry.split("=") for entry in SHAPES[self.shape][1].split(","))

    def people(self, count, seed=0):
        rng, (women, men, surnames) = Random(seed), _names(SHAPES[self.shape][0])

        def common_first(values):
            return values[int((len(values) + 8) ** (0.35 + 0.65 * rng.random())) % len(values)]

        rows = []
        for _ in range(count):
            sex, area = rng.choice("FM"), rng.randrange(40 + count // 8)
            rows.append(
                {
                    "given": common_first(women if sex == "F" else men),
                    "surname": common_first(surnames),
                    "sex": sex,
                    "born": str(date(1930, 1, 1) + timedelta(rng.randrange(27_000))),
                    "street": f"{rng.randrange(1, 150)} {rng.choice(surnames[:300])} {rng.choice(['Road', 'Lane'])}",
                    "postcode": f"{1000 + area * 7919 % 60_000:05}",
                    "town": f"{surnames[-1 - area % 30]}ton",
                    "phone": f"0{rng.randrange(2 * 10**8, 9 * 10**8)}",
                }
            )
        return rows

    def rows(self, overlap=0.6, seed=0):
        """B's rows have slips in names, gaps and moves."""
        shared, rng = round(self.size * overlap), Random(seed + 1)
        people = self.people(2 * self.size - shared, seed)
        a = [row | {"ref": f"A{i}"} for i, row in enumerate(people[: self.size])]
        b = [row | {"ref": f"B{i}"} for i, row in enumerate(people) if not shared <= i < self.size]
        for row in b:
            chance = rng.random()
            if chance < 0.2:
                name = rng.choice(["given", "surname"])
                row[name] = slip(row[name], rng)
            elif chance < 0.3:
                row[rng.choice(["sex", "street", "postcode", "phone"])] = None
            elif chance < 0.4:
                other = self.people(1, rng.random())[0]
                row |= {name: other[name] for name in ("street", "postcode", "town", "phone")}
        rng.shuffle(b)
        return a, b

    def frame(self, rows):
        """The shape's columns under its headers, and any further column of the first row."""
        names = ["ref", *self.headers, *(name for name in (rows[0] if rows else ()) if name not in ("ref", *COLUMNS))]
        return pl.DataFrame({self.headers.get(n, n): pl.Series([r.get(n) for r in rows], dtype=str) for n in names})

    def frames(self, **options):
        return tuple(map(self.frame, self.rows(**options)))

    def link(self, a, b, **options):
        return lw.link(self.frame(a), self.frame(b), id="ref", **options)

    def dedupe(self, rows, **options):
        return lw.dedupe(self.frame(rows), id="ref", **options)

    def field(self, run, column):
        return next(field for field in run.spec.fields if self.headers[column] in field.read[0].columns)

    def term(self, run, column, id_a, id_b):
        """What one column adds to a pair's weight, with the level and the values as compared."""
        name = self.field(run, column).name
        return next(term for term in run.explain(id_a, id_b).terms if term.name == name)

    def assert_accurate(self, run, overlap=0.6, slack=0.01):
        """Among the records that `rows` made."""
        found = {(a, b) for a, b in pairs(run) if a[0] == "A" and b[0] == "B"}
        wrong = found ^ {(f"A{i}", f"B{i}") for i in range(round(self.size * overlap))}
        assert len(wrong) <= slack * self.size, sorted(wrong)[:20]


def worlds(*usual, having=(), sizes=(8, 60, 400, 2500)):
    """Run a test on the `usual` worlds. With LINKWRIGHT_WIDE_TESTS set, run it on every shape at every size."""
    chosen = [World(name.split("-")[0], int(name.split("-")[1])) for name in usual]
    if WIDE:
        chosen = [each for shape in product(SHAPES, sizes) if set(having) <= set((each := World(*shape)).headers)]
    return pytest.mark.parametrize("world", chosen, ids=str)


def pairs(run):
    return set(run.links.select("id_a", "id_b").rows())


def scores(run):
    return sorted(run.links.select("id_a", "id_b", "weight", "probability").rows())


def groups(run):
    """The clusters of more than one record."""
    found = run.clusters.filter(pl.col("size") > 1).group_by("cluster").agg("id")["id"]
    return {frozenset(ids) for ids in found}


def said(run):
    return "\n".join([*run.summary["notes"], *run.summary["warnings"]])


def command(*words):
    """The command line, in this process."""
    from click.testing import CliRunner

    from linkwright.cli.main import cli

    return CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)
