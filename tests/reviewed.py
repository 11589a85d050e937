"""Small runs to review, and a browser to review them in."""

import shutil
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import cache

import polars as pl
import pytest

import linkwright as lw
from linkwright.synth.register import register

FIRST = ["Ada", "Bram", "Cleo", "Dov", "Edith", "Farid"]
LAST = ["Quill", "Rusk", "Sorrel", "Thorne", "Umber", "Vance"]
BORN = ["1961-02-03", "1972-11-20", "1983-07-14", "1954-05-09", "1995-12-25", "1946-09-17"]


def people(prefix, rows):
    """The people at `rows` of FIRST, LAST and BORN, with ids that count from 1."""
    columns = {"first_name": FIRST, "surname": LAST, "dob": BORN}
    ids = [f"{prefix}{at + 1}" for at in range(len(rows))]
    return pl.DataFrame({"rid": ids} | {name: [values[row] for row in rows] for name, values in columns.items()})


def three_pairs():
    """a1, a2 and a3 are b1, b2 and b3. Nobody else is in both."""
    return people("a", [0, 1, 2, 3]), people("b", [0, 1, 2, 4, 5])


@cache
def noisy():
    return register(1200, 2000, noise=4, seed=2)


@cache
def _linkage(rate):
    made = noisy()
    return lw.link(made.a, made.b, id="rid", max_false_rate=rate, max_missed_rate=rate).linkage


def saved(folder, rate=None):
    """A run of `noisy`. A `rate` bounds both errors, which leaves many possible links."""
    lw.Run(_copy(_linkage(rate))).save(folder)
    return folder


def _copy(linkage):
    """Saving ties a run to its folder, and so to that folder's log."""

    return replace(linkage, kept=copy(linkage.kept))


@cache
def _entities():
    return dict(noisy().truth.iter_rows())


def truly(id_a, id_b):
    return "match" if _entities()[id_a] == _entities()[id_b] else "non-match"


def answer(review, queue, group=None, limit=None):
    """Review a queue as the truth would. Returns the verdicts."""
    verdicts = [(*pair, truly(*pair)) for pair in review.queue(queue, group).rows()[:limit]]
    for each in verdicts:
        review.decide(*each, queue=queue)
    return verdicts


def links(folder, name="links.csv"):
    return set(pl.read_csv(folder / name, infer_schema=False).select("id_a", "id_b").rows())


@contextmanager
def chromium():
    playwright, path = pytest.importorskip("playwright.sync_api"), shutil.which("chromium")
    if not path:
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
        yield driver.chromium.launch(executable_path=path, args=quiet)
