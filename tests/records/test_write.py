import zipfile

import numpy as np
import polars as pl
import pytest

from linkwright.errors import InputError, RunError
from linkwright.records.read import read
from linkwright.records.write import SHEET_ROWS, replacing, restore, restore_rows, store, write

TEXT = ["=1+1", "@SUM(A1)", "-2+3", "\t=1", "-1.5", "-", "007", "<script>", "http://example.org"]


def test_csv_disarms_formulas_only(tmp_path):
    frame = pl.DataFrame(
        {
            "=x": pl.Series(TEXT, dtype=pl.Categorical(pl.Categories.random())),
            "weight": -2.5,
            "id_a": "-x7_Q",
            "id_b": "=A1",
        }
    )
    write(frame, tmp_path / "a.csv")
    found = pl.read_csv(tmp_path / "a.csv", infer_schema=False)
    assert found["'=x"].to_list() == ["'" + text for text in TEXT[:4]] + TEXT[4:]
    assert found.row(0)[1:] == ("-2.5", "-x7_Q", "'=A1")


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
def test_text_stays_text(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    write(pl.DataFrame({"*": TEXT, "big": 2**62 + 1, "weight": -2.5}), path)
    assert read(path).frame.rows() == [(text, str(2**62 + 1), "-2.5") for text in TEXT]
    assert path.stat().st_mode & 0o777 == 0o600
    if suffix == ".xlsx":
        with zipfile.ZipFile(path) as book:
            assert b"<f>" not in book.read("xl/worksheets/sheet1.xml")


def test_refusals_leave_nothing(tmp_path):
    frame = pl.select(x=pl.int_range(SHEET_ROWS + 1))
    with pytest.raises(InputError, match="1,048,576 rows"):
        write(frame, tmp_path / "a.xlsx")
    with pytest.raises(InputError, match=r"\.csv, \.parquet or \.xlsx"):
        write(frame, tmp_path / "a.txt")
    with pytest.raises(RunError, match="Make the folder"):
        write(frame, tmp_path / "none" / "a.csv")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
def test_a_write_that_runs_out_of_room_keeps_the_earlier_file(tmp_path, suffix):
    resource = pytest.importorskip("resource")
    path = tmp_path / f"a{suffix}"
    path.write_text("earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(RunError, match="Cannot write"):
            write(pl.DataFrame({"x": np.random.default_rng(1).random(3000)}), path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_an_interrupted_write_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "a.csv"):
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("size", [0, 1, 100_000])
def test_stored_records_come_back(tmp_path, size):
    row = pl.int_range(size)
    table = read(pl.select(id=row, few=pl.when(row % 7 > 0).then(row % 129), many=row // 2, none=row + None))
    store(table, tmp_path / "a")
    back = restore(tmp_path / "a", "a.csv")
    assert back.frame.cast(pl.String).equals(table.frame.cast(pl.String))
    assert np.array_equal(back.column("many").codes, table.column("many").codes)
    for rows in [], [row for row in (99_999, 0, 70_000, 7, 0) if row < size]:
        assert restore_rows(tmp_path / "a", rows).rows() == [table.frame.row(row) for row in rows]
    (tmp_path / "a").write_bytes((tmp_path / "a").read_bytes()[:-3])
    with pytest.raises(RunError, match="damaged"):
        restore(tmp_path / "a", "a.csv")
