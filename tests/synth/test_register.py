import polars as pl
import pytest

from linkwright.errors import InputError, SpecError
from linkwright.synth.register import register


def matches(made):
    a, b = (table.join(made.truth, on="rid") for table in (made.a, made.b))
    return a.join(b, on="entity", suffix="_b")


def differs(pairs, column):
    return pairs[column].ne_missing(pairs[f"{column}_b"]).mean()


@pytest.mark.parametrize("overlap", [0, 0.05, 0.6, 1])
def test_sizes_and_overlap_are_exact(overlap):
    made = register(500, 800, overlap=overlap)
    assert (made.a.height, made.b.height, made.truth["rid"].n_unique()) == (500, 800, 1300)
    assert matches(made).height == 500 * overlap


def test_the_seed_alone_decides_the_files():
    first, again, other = (register(200, 300, seed=seed) for seed in (1, 1, 2))
    assert first.a.equals(again.a) and first.b.equals(again.b) and first.truth.equals(again.truth)
    assert not first.a.equals(other.a)


def test_without_noise_only_addresses_change():
    pairs = matches(register(5000, 5000, overlap=1, noise=0))
    assert [differs(pairs, column) for column in ("first_name", "middle_initial", "surname", "sex", "dob")] == [0] * 5
    assert differs(pairs, "postcode") == pytest.approx(0.27, abs=0.03)


def test_households_hold_twins_and_sons_named_after_fathers():
    people = register(1, 10_000, noise=0).b
    pairs = people.join(people, on=["postcode", "street_number", "surname"]).filter(pl.col("rid") < pl.col("rid_right"))
    same_name, same_birth = (pairs[column] == pairs[f"{column}_right"] for column in ("first_name", "dob"))
    assert (same_birth & ~same_name).sum() >= 5
    assert (same_name & ~same_birth).sum() >= 30


def test_duplicates_have_errors_of_their_own():
    made = register(500, 1000, duplicates=0.2)
    rows = made.b.join(made.truth, on="rid").drop("rid")
    assert (rows.height, rows["entity"].n_unique()) == (1200, 1000)
    assert 1050 < rows.n_unique() < 1200


def test_row_order_says_nothing_of_the_truth():
    pairs = matches(register(3000, 3000, overlap=1)).select(pl.col("rid", "rid_b").str.slice(1).cast(int))
    assert abs(pairs.select(pl.corr("rid", "rid_b")).item()) < 0.06


@pytest.mark.parametrize(("a", "b"), [(1, 1), (1, 2), (3, 2), (7, 9)])
def test_tiny_files_at_the_highest_noise(a, b):
    made = register(a, b, noise=10)
    assert (made.a.height, made.b.height) == (a, b)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"a": 0}, "a is 0"),
        ({"b": 10**12}, "b is 1,000,000,000,000"),
        ({"overlap": 60}, "overlap is 60"),
        ({"noise": float("nan")}, "noise is nan"),
        ({"seed": -1}, "seed is -1"),
        ({"a": 100, "b": 10}, "holds only 10"),
    ],
)
def test_impossible_options_are_named(options, message):
    with pytest.raises(SpecError, match=message):
        register(**options)


def test_existing_files_are_kept(tmp_path):
    (tmp_path / "b.csv").write_text("real data")
    with pytest.raises(InputError, match="b.csv already exists"):
        register(5, 5).write(tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("b.csv", "real data")]
