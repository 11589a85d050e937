"""Changes to the inputs that must not change the result."""

import subprocess
import sys
from datetime import date
from functools import cache
from random import Random

import polars as pl
import pytest
from invented import World, groups, pairs, scores, worlds

import linkwright as lw


@cache
def usual(world):
    return world.link(*world.rows())


def assert_same(world, a, b, **options):
    assert scores(lw.link(a, b, id="ref", **options)) == scores(usual(world))


@worlds("clinic-8", "french-60", "german-400", "russian-2500", "chinese-60", "bare-400")
def test_the_plain_files_are_linked(world):
    world.assert_accurate(usual(world))


@worlds("french-60", "russian-2500")
def test_row_order_and_threads(world):
    a, b = (frame.sample(fraction=1, shuffle=True, seed=1) for frame in world.frames())
    assert_same(world, a, b, threads=1)


@worlds("chinese-60")
def test_row_order_and_threads_in_a_dedupe(world):
    a, b = world.rows()
    first, second = world.dedupe(a + b, threads=3), world.dedupe(Random(1).sample(a + b, 2 * world.size), threads=1)
    assert first.clusters.sort("id").equals(second.clusters.sort("id"))
    assert len(groups(first) ^ {frozenset(pair) for pair in pairs(usual(world))}) <= world.size / 100


@worlds("clinic-8", "german-400")
def test_swapped_files(world):
    a, b = world.rows()
    swapped, expected = sorted((y, x, *rest) for x, y, *rest in scores(world.link(b, a))), scores(usual(world))
    assert [row[:2] for row in swapped] == [row[:2] for row in expected]
    assert [row[2] for row in swapped] == pytest.approx([row[2] for row in expected], abs=0.01)


@worlds("french-60")
def test_case_spacing_and_order_of_headers(world):
    a, b = world.frames()
    a = a.rename(lambda name: f" {name.upper().replace(' ', '_')} ")
    assert_same(world, a, b.select(b.columns[::-1]).rename(lambda name: name.lower().replace(" ", "")))


@worlds("clinic-8", "chinese-60")
def test_empty_and_constant_columns(world):
    a, b = world.frames()
    more = {"middle name": pl.lit(None, pl.String), "country": pl.lit("NZ"), "notes": pl.lit(" ")}
    assert_same(world, a.with_columns(**more, batch=7), b.with_columns(**more, loaded=date(2020, 1, 1)))


@worlds("chinese-60")
@pytest.mark.parametrize("forms", [("%d/%m/%Y", "%m/%d/%Y"), ("%Y%m%d", "%d %b %Y"), ("%d.%m.%Y", "%B %-d, %Y")])
def test_dates_written_another_way(world, forms):
    born = pl.col(world.headers["born"]).str.to_date()
    assert_same(world, *(f.with_columns(born.dt.strftime(form)) for f, form in zip(world.frames(), forms, strict=True)))


@worlds("french-60")
@pytest.mark.parametrize("stores", [("csv", "xlsx"), ("parquet", "pandas")])
def test_storage(world, stores, tmp_path):
    def stored(frame, kind):
        if kind != "csv":  # as these formats hold dates and numbers
            frame = frame.with_columns(pl.col(world.headers["born"]).str.to_date())
            numbers = [world.headers[name] for name in ("postcode", "phone") if name in world.headers]
            frame = frame.with_columns(pl.col(numbers).cast(pl.Float64))
        if kind == "pandas":
            return frame.to_pandas()
        getattr(frame, f"write_{kind.replace('xlsx', 'excel')}")(tmp_path / f"people.{kind}")
        return tmp_path / f"people.{kind}"

    assert_same(world, *map(stored, world.frames(), stores))


@worlds("german-400", sizes=(60,))
def test_saved_model_and_spec_in_a_new_process(world, tmp_path):
    for name, frame in zip("ab", world.frames(), strict=True):
        frame.write_csv(tmp_path / f"{name}.csv")
    world.link(*world.rows()).save(tmp_path / "first")
    words = ["link", "a.csv", "b.csv", "--spec", "first/spec.toml", "--model", "first/model.json", "-o", "second"]
    subprocess.run([sys.executable, "-m", "linkwright", *words], cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "second/links.csv").read_text() == (tmp_path / "first/links.csv").read_text()


@worlds("clinic-8")
def test_the_saved_spec_alone(world):
    assert_same(world, *world.frames(), spec=usual(world).spec)


@worlds("clinic-8")
def test_another_job_first(world):
    usual(world)
    other = World("bare", 30)
    other.dedupe(other.rows(seed=5)[0])
    assert_same(world, *world.frames())
