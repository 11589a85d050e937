import gzip
import json
import sys
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter
import xlwt

from linkwright.errors import InputError
from linkwright.records.read import read
from linkwright.records.table import Dialect

PEOPLE = pl.DataFrame(
    {
        "id": ["007", "1234567890123456789", "x"],
        "name": ["Zoë", "Null", "Nan"],
        "dob": [date(1984, 3, 28), None, date(1901, 1, 2)],
        "postcode": [4217.0, None, 1.5],
    }
)
ROWS = [
    ("007", "Zoë", "1984-03-28", "4217"),
    ("1234567890123456789", "Null", None, None),
    ("x", "Nan", "1901-01-02", "1.5"),
]
WRITERS = {
    "parquet": pl.DataFrame.write_parquet,
    "feather": pl.DataFrame.write_ipc,
    "arrows": pl.DataFrame.write_ipc_stream,
    "jsonl": pl.DataFrame.write_ndjson,
    "jsonl.gz": lambda frame, path: path.write_bytes(gzip.compress(b"\xef\xbb\xbf" + frame.write_ndjson().encode())),
    "json": pl.DataFrame.write_json,
    "xlsx": pl.DataFrame.write_excel,
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
    "xpt": pyreadstat.write_xport,
}


def texts(source, **options):
    return read(source, **options).frame.to_dict(as_series=False)


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_text(tmp_path, suffix):
    path = tmp_path / f"a[1].{suffix}"
    WRITERS[suffix](PEOPLE, path)
    assert read(path).frame.rows() == ROWS
    assert read(path, skip=["name"]).frame.columns == ["id", "dob", "postcode"]
    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(InputError, match=r"a\[1\]"):
        read(path)


@pytest.mark.parametrize(
    "convert",
    [
        pl.DataFrame.lazy,
        pl.DataFrame.to_arrow,
        pl.DataFrame.to_pandas,
        pl.DataFrame.to_dicts,
        lambda frame: frame.to_pandas(use_pyarrow_extension_array=True),
        lambda frame: frame.to_pandas().convert_dtypes().astype({"name": "category"}).set_index("id"),
        lambda frame: duckdb.from_arrow(frame.to_arrow()),
        read,
    ],
)
def test_every_frame_gives_the_same_text(convert):
    assert read(convert(PEOPLE)).frame.rows() == ROWS
    assert read(convert(PEOPLE), skip=["name"]).frame.columns == ["id", "dob", "postcode"]
    assert read(convert(PEOPLE)).take(np.arange(0)).frame.shape == (0, 4)


def test_types_as_text():
    frame = pl.DataFrame(
        {
            "big": pl.Series([2**64 - 1, None], dtype=pl.UInt64),
            "float": [1e16, float("nan")],
            "decimal": [Decimal("4217.00"), Decimal("1.25")],
            "time": pl.Series([datetime(1984, 3, 28), datetime(1984, 3, 28, 9, 5)]).dt.replace_time_zone("Asia/Tokyo"),
            "list": [[1.0, None, 2.0], []],
            "home": [{"city": "Ayr"}, None],
            "*": [None, None],
        }
    )
    assert texts(frame) == {
        "big": ["18446744073709551615", None],
        "float": ["10000000000000000", None],
        "decimal": ["4217", "1.25"],
        "time": ["1984-03-28", "1984-03-28 09:05:00"],
        "list": ["1; 2", None],
        "home.city": ["Ayr", None],
        "*": [None, None],
    }
    assert read(frame.clear()).frame.shape == (0, 7)


def test_pandas_objects_of_mixed_types():
    mixed = ["Na", None, np.nan, pd.NA, pd.NaT, 10**19 + 1, 4217.0, pd.Timestamp("1984-03-28"), ["a", "b"], UUID(int=1)]
    expected = ["Na", None, None, None, None, "10000000000000000001", "4217", "1984-03-28", "a; b", str(UUID(int=1))]
    assert texts(pd.DataFrame({0: mixed})) == {"0": expected}
    assert texts(pd.DataFrame({"id": pd.array([2**62 + 1, None], "Int64")})) == {"id": [str(2**62 + 1), None]}


def test_duckdb_ids_are_exact():
    query = f"select {10**30 + 1}::hugeint a, '{UUID(int=1)}'::uuid b"
    assert texts(duckdb.sql(query)) == {"a": [str(10**30 + 1)], "b": [str(UUID(int=1))]}


def test_json_keeps_late_keys_and_mixed_types(tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_text('{"id":1234567890123456789,"code":4217}\n' * 200 + '\n{"id":"K1","code":"04217","late":true}\n')
    assert read(path).frame[[0, 200]].rows() == [("1234567890123456789", "4217", None), ("K1", "04217", "true")]


@pytest.mark.parametrize("indent", [None, 2])
def test_a_wrapped_json_array(tmp_path, indent):
    (tmp_path / "a.json").write_text(json.dumps({"count": 2, "people": [{"id": 1}, {"id": 2}]}, indent=indent))
    assert texts(tmp_path / "a.json") == {"id": ["1", "2"]}


def test_a_folder_of_parquet(tmp_path):
    for part, frame in {"year=2020": {"code": [1]}, "year=2021": {"name": ["Ann"], "code": [2.0]}}.items():
        (tmp_path / part).mkdir()
        pl.DataFrame(frame).write_parquet(tmp_path / part / "part-0")
    (tmp_path / "_SUCCESS").touch()
    assert texts(tmp_path) == {"code": ["1", "2"], "year": ["2020", "2021"], "name": [None, "Ann"]}
    (tmp_path / "more.csv").write_text("code\n3\n")
    with pytest.raises(InputError, match="more.csv is not Parquet"):
        read(tmp_path)


def test_value_labels_are_read(tmp_path):
    labels = {"sex": {1: "Female", 2: "Male"}}
    pyreadstat.write_sav(pl.DataFrame({"sex": [2.0, 1.0, 9.0]}), tmp_path / "a.sav", variable_value_labels=labels)
    assert texts(tmp_path / "a.sav") == {"sex": ["Male", "Female", "9"]}


def test_sheets_and_titles(tmp_path):
    def save(*titles):
        with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
            book.add_worksheet("Notes").write_column(0, 0, ["About", "this file"])
            for title in titles:
                sheet = book.add_worksheet(title)
                sheet.write(1, 1, "A title")
                sheet.write_row(3, 1, ["id", "name", "number"])
                sheet.write_row(5, 1, [1, title, 123456789012345])
                sheet.write_row(6, 1, ["007", "NULL", 0.1])
        return tmp_path / "a.xlsx"

    table = read(save("One"))
    assert table.dialect == Dialect(header_row=4, sheet="One")
    assert table.frame.rows() == [("1", "One", "123456789012345"), ("007", "NULL", "0.1")]
    path = save("One", "Two")
    with pytest.raises(InputError, match='Choose from "One", "Two"'):
        read(path)
    assert read(path, Dialect(sheet="two")).frame["name"][0] == read(f"{path}#Two").frame["name"][0] == "Two"
    with pytest.raises(InputError, match='no sheet "Three"'):
        read(path, Dialect(sheet="Three"))


def test_a_missing_reader_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    (tmp_path / "a.sas7bdat").touch()
    with pytest.raises(InputError, match="pip install pyreadstat"):
        read(tmp_path / "a.sas7bdat")


def test_something_that_is_no_table():
    with pytest.raises(InputError, match="of type int"):
        read(3)


def test_a_sas_data_set():
    """No Python library writes one, so PEOPLE was converted from .dta with the `readstat` program, which
    drops date formats."""
    assert read(Path(__file__).parent / "data" / "people.sas7bdat", skip=["dob"]).frame.rows() == [
        (id, name, postcode) for id, name, _, postcode in ROWS
    ]


def test_an_old_excel_workbook(tmp_path):
    book, as_date = xlwt.Workbook(), xlwt.easyxf(num_format_str="DD/MM/YYYY")
    sheet = book.add_sheet("People")
    for r, row in enumerate([("A title",), (), PEOPLE.columns, *PEOPLE.rows()]):
        for c, value in enumerate(row):
            sheet.write(r, c, value, *[as_date] * isinstance(value, date))
    book.save(tmp_path / "a.xls")
    assert read(tmp_path / "a.xls").frame.rows() == ROWS


def test_an_opendocument_workbook(tmp_path):
    PEOPLE.to_pandas(date_as_object=True).to_excel(tmp_path / "a.ods", index=False, engine="odf")
    assert read(tmp_path / "a.ods").frame.rows() == ROWS
    PEOPLE.to_pandas().to_excel(tmp_path / "b.ods", index=False, engine="odf", startrow=2, startcol=1)
    assert read(tmp_path / "b.ods").frame.rows() == ROWS
