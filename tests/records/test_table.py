import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

from linkwright.errors import InputError
from linkwright.records.ids import SEVERAL, find_column, ids, rows_of
from linkwright.records.read import read
from linkwright.records.table import Table


def test_codes_follow_first_appearance():
    table = read(pl.DataFrame({"x": ["b", None, "a", "", "b"]}))
    column = table.column("x")
    assert (column.codes.tolist(), column.values.to_list()) == ([0, -1, 1, -1, 0], ["b", "a"])
    assert column.counts().tolist() == [2, 1]
    assert table.take(np.array([2, 1])).column("x").values.to_list() == ["a"]
    assert pickle.loads(pickle.dumps(table)).column("x").codes.tolist() == [0, -1, 1, -1, 0]


def test_codes_equal_a_plain_dictionary_over_many_batches_and_threads():
    text = pl.Series("x", np.random.default_rng(1).zipf(1.1, 300_000)).cast(pl.String)
    seen = {}
    expected = [seen.setdefault(value, len(seen)) for value in text]
    table = Table("t", text.to_frame())
    with ThreadPoolExecutor(4) as pool:
        columns = list(pool.map(table.column, ["x"] * 4))
    assert all(column is columns[0] for column in columns)
    for column in columns[0], read(text.to_frame()).column("x"):
        assert column.codes.dtype == np.int32
        assert (column.codes.tolist(), column.values.to_list()) == (expected, list(seen))


def test_another_table_leaves_no_trace():
    tables = [read(pl.DataFrame({"x": values})) for values in (["p", "q", "q"], ["q", "r", "r"])]
    assert [table.column("x").values.to_list() for table in tables] == [["p", "q"], ["q", "r"]]


def test_ids_are_exact_or_row_numbers():
    table = read(pl.DataFrame({"Row ID": ["007", "7", "x" * 60]}))
    assert ids(table, "row_id").to_list() == ["007", "7", "x" * 60]
    assert ids(table, None).to_list() == ["1", "2", "3"]


def test_bad_ids_name_the_file_value_and_rows():
    table = read(pl.DataFrame({"id": ["K1", "K2", "K2", " "]}), name="tax.csv")
    with pytest.raises(InputError, match='tax.csv: id "K2" is on rows 2 and 3, and .* is blank on row 4'):
        ids(table, "id")
    with pytest.raises(InputError, match='no column "key". The columns are "id"'):
        find_column(table, "key")


@pytest.mark.parametrize("others", [0, 100])
def test_rows_are_found_by_id_among_few_or_many(others):
    known = pl.Series(["x", "y", "x", "z", *map(str, range(others))])
    assert rows_of(known, pl.Series(["z", "w", None, "x", "y", "z"])).tolist() == [3, -1, -1, SEVERAL, 1, 3]
