"""Any table, however odd, gives a valid result or one of Linkwright's errors."""

import json
from contextlib import suppress
from random import Random

import polars as pl
import pytest
from invented import SHAPES, WIDE, World

import linkwright as lw

HEADERS = [
    *("id", "name", "first name", "surname", "middle", "dob", "year", "month", "day", "sex", "age", "zip", "phone"),
    *("email", "address", "house no", "street", "city", "amount", "ssn", "date", "lat", "lon", "full name", "weight"),
    *("", " ", "a:b", "*", "^x$", 'q"q', "名", "id_a", "source", "cluster", "Name", "c1", "c2", "a\\b", "{x}", "len"),
]
ODD = [
    *(
        None,
        "",
        " ",
        "-",
        "NA",
        "Null",
        "nan",
        "inf",
        "-inf",
        "1e400",
        "0",
        "-0",
        "00000",
        "1",
        "2",
        "-1",
        "1.5",
        "1,5",
    ),
    *("9" * 40, "1900-01-01", "0000-00-00", "9999-12-31", "31/02/1991", "1826----", "13/13/13", "12:30", "28 Mar 84"),
    *("=1+1", "<b>", "'", '"', "\\", "(", "[a", "a,b", "a\nb", "\t", "\x00", "\x1b[0m", "\u200b", "\u0301", "ß", "İ"),
    *("😀", "王", "محمد", "٣", "²", "Ⅷ", "Dr", "Jr", "de la", "A", "M", "F", "a@b", "@", "+44", "x" * 300, "a b " * 80),
]


def column(rng, pool, height):
    style = rng.choice(["real", "real", "mixed", "mixed", "odd", "constant", "two", "count"])
    if style == "count":
        return [str(n) for n in range(1, height + 1)]
    odd = rng.sample(ODD, {"constant": 1, "two": 2}.get(style, 12))
    share = {"real": 0, "mixed": 0.25}.get(style, 1)
    return [rng.choice(odd) if rng.random() < share else value for value in pool[:height]]


def tables(seed):
    rng = Random(seed)
    people = World(rng.choice(list(SHAPES)), 0).people(120, seed)
    headers = rng.sample(HEADERS, rng.choice([1, 2, 3, 5, 9]))
    pools = {header: [row[name] for row in people] for header in headers for name in [rng.choice(list(people[0]))]}
    for header, name in {"dob": "born", "date": "born", "surname": "surname", "zip": "postcode"}.items():
        pools[header] = [row[name] for row in people]
    a, b = (
        pl.DataFrame({h: pl.Series(column(rng, pools[h], height), dtype=str) for h in headers if rng.random() < 0.95})
        for height in rng.choices([0, 1, 2, 3, 7, 30, 120], k=2)
    )
    return a, rng.choice([b, b, b, a, pl.concat([a] * 25)])


def assert_valid(run, folder):
    for table in (run.candidates, run.weights):
        for values in table.select(pl.selectors.float()):
            assert values.is_finite().all(), values.name
    assert run.candidates["probability"].is_between(0, 1).all()
    json.dumps(run.summary, allow_nan=False)
    run.save(folder / "run")
    again = lw.load(folder / "run")
    assert again.links.equals(run.links) and again.spec == run.spec
    again.export(folder / "out.csv")
    for a, b in run.candidates.head(1).select("id_a", "id_b").rows():
        with suppress(lw.InputError):  # an id that both files of a dedupe have
            assert again.explain(a, b).table["bits"].is_finite().all()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(400) if WIDE else [*range(8), 59, 148])
def test_any_table(seed, tmp_path):
    a, b = tables(seed)
    if seed % 3 == 0 and a.width:
        a.write_csv(tmp_path / "a.csv")
        a = tmp_path / "a.csv"
    with suppress(lw.LinkwrightError):
        assert lw.plan(a, b).text
    with suppress(lw.LinkwrightError):
        json.dumps(lw.estimate(a, b).to_dict(), allow_nan=False)
    try:
        run = lw.link(a, b) if seed % 2 else lw.dedupe(*[a, b][seed % 4 // 2 :])
    except lw.LinkwrightError:
        return
    assert_valid(run, tmp_path)
