import csv
import gzip
import io

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from linkwright.errors import InputError, LinkwrightError, SpecError
from linkwright.records.assemble import MAX_CELL, MAX_COLUMNS
from linkwright.records.read import read
from linkwright.records.table import Dialect

HEADER = ["id", "name", "dob"]
ROWS = [("007", "Zoë", "1984-03-28"), ("1234567890123456789", "Null", None), ("x", "Na", "2001-01-02")]
CLEAN = "id,name,dob\n007,Zoë,1984-03-28\n1234567890123456789,Null,\nx,Na,2001-01-02\n"
BODY = CLEAN.partition("\n")[2]


@pytest.fixture
def load(tmp_path):
    def load(data, file="a.csv", skip=(), **dialect):
        (tmp_path / file).write_bytes(data.encode() if isinstance(data, str) else data)
        return read(tmp_path / file, Dialect(**dialect), skip=skip)

    return load


SAVED = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "crcrlf": CLEAN.replace("\n", "\r\r\n"),
    "no last newline": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": "People, all of them\n\n" + CLEAN,
    "padded title": "People;;\nExported:;2024;\n" + CLEAN.replace(",", ";"),
    "title and year": "People,2024\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "gzip": gzip.compress(CLEAN.encode()),
    "separators end all lines": CLEAN.replace("\n", ",,\n"),
    "separators end the rows": "id,name,dob\n" + BODY.replace("\n", ",\n"),
    "margin": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "quoted and spaced": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
    "spaced": CLEAN.replace(",", ", "),
    "row count": CLEAN + "\n(3 rows affected)\n",
    "short row": CLEAN.replace("Null,", "Null"),
    "joined files": CLEAN.replace("x,Na", "\ufeffid,name,dob\nx,Na"),
    "spaced header": " id ,name, dob\n" + BODY,
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(load, form):
    table = load(SAVED[form], "a [1].csv")
    assert (table.frame.columns, table.frame.rows()) == (HEADER, ROWS)
    assert load(SAVED[form], **{k: getattr(table.dialect, k) for k in Dialect.__struct_fields__}).frame.rows() == ROWS


def test_what_was_inferred_is_recorded_and_can_be_overridden(load):
    text = "Title\n\na;b\n1,5;2\n"
    assert load(text).dialect == Dialect("utf-8", ";", 3)
    assert load(text, separator=",", header_row=4).frame.columns == ["1", "5;2"]
    assert load("a,b\nc,d\n", header_row=0).frame.rows() == [("a", "b"), ("c", "d")]
    for wrong in ({"header_row": 9}, {"header_row": 2}, {"separator": "||"}, {"encoding": "nonesuch"}):
        with pytest.raises(SpecError):
            load(text, **wrong)


def test_commas_in_every_row_do_not_hide_the_separator(load):
    for mark in ";\t":
        rows = [("1", "Lee, Ann", "1,5"), ("2", "Roy, Tom", "2,25")]
        assert load("".join(mark.join(row) + "\n" for row in [HEADER, *rows])).frame.rows() == rows


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_are_refused_until_named(load, encoding):
    with pytest.raises(InputError, match="a.csv.*--encoding"):
        load(CLEAN.encode(encoding))
    assert load(CLEAN.encode(encoding), encoding=encoding).frame.rows() == ROWS


def test_a_bad_byte_deep_in_a_file_is_refused(load):
    with pytest.raises(InputError, match="--encoding"):
        load(b"a,b\n" + (b"1," + b"x" * 98 + b"\n") * 20_000 + b"2,Zo\xeb\n")


@pytest.mark.parametrize("before", [0, 1, 500])
@pytest.mark.parametrize("skip", [(), ("b",)])
def test_too_many_cells_names_the_line(load, before, skip):
    with pytest.raises(InputError, match=f"line {before + 2} has 3 cells, but the header has 2"):
        load("a,b\n" + "1,2\n" * before + "3,Lee, Ann\n5,6\n", skip=skip)


@pytest.mark.parametrize("text", ["a,b\n1,Lee, Ann, B, C\n", "a,b\nx,Lee, Ann, B, C\ny,Tom\nz,Al\n"])
def test_a_long_row_is_not_taken_for_the_header(load, text):
    with pytest.raises(InputError, match="line 2 has 5 cells"):
        load(text)


def test_stray_quotes_are_text_and_open_quotes_are_refused(load):
    assert load('a,b\n1,5" x\n2,y\n3,6" z\n').frame["b"].to_list() == ['5" x', "y", '6" z']
    with pytest.raises(InputError, match="line 3"):
        load('a,b\n1,x\n2,"y\n3,z\n')


def test_a_total_is_left_out_only_if_it_adds_up(load):
    assert load("firm,staff\nA,2\nB,3\nTotal,5\n").frame["firm"].to_list() == ["A", "B"]
    assert load("firm,staff\nA,2\nB,3\nTotal,900\n").frame["firm"].to_list() == ["A", "B", "Total"]


def test_odd_headers(load):
    table = load("name,name,,name_2,*,^a$,Case No.\n1,2,3,4,5,6,7\n")
    assert table.frame.columns == ["name", "name_3", "column_3", "name_2", "*", "a", "Case No."]
    assert [table.column(header).values[0] for header in table.frame.columns] == list("1234567")
    assert table.take([0]).frame.rows() == table.frame.rows()
    assert load(",name\n0,Ann\n1,Tom\n").frame.columns == ["column_1", "name"]


def test_small_shapes(load):
    assert load("id,name\n").frame.shape == load("id,name").frame.shape == (0, 2)
    assert load('name\nAnn\n\n"Lee, Tom"\nname\n').frame["name"].to_list() == ["Ann", "Lee, Tom", "name"]
    with pytest.raises(InputError, match="line 4"):
        load("name\nAnn\nEve\nLee, Tom\nJo\nAl\n")
    with pytest.raises(InputError, match="is empty"):
        load("\n\n")
    with pytest.raises(InputError, match="looks like a record"):
        load("1,Ann,1984-03-28\n2,Tom,1990-01-02\n")


def test_skip_and_limits(load):
    text = f"id,Case Notes\n1,{'é' * MAX_CELL}\n2,{'x' * (MAX_CELL + 1)}\n"
    with pytest.raises(InputError, match='"Case Notes" has 32,768 characters on row 2'):
        load(text)
    assert load(text, skip=["case_notes"]).frame.rows() == [("1",), ("2",)]
    with pytest.raises(InputError, match="2,001 columns"):
        load(",".join(f"c{i}" for i in range(MAX_COLUMNS + 1)))


def test_missing_and_cut_files(load, tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read(tmp_path / "none.csv")
    with pytest.raises(InputError, match="cannot be read"):
        load(gzip.compress(("a,b\n" + "".join(f"{i},x\n" for i in range(300_000))).encode(), 1)[:-900])


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(*[st.text('a,;"\n\té ', max_size=5)] * 2), max_size=6), st.sampled_from(",;\t"))
def test_any_well_formed_csv_comes_back_exactly(tmp_path_factory, cells, separator):
    rows, text = [(f"k{i}", *row) for i, row in enumerate(cells)], io.StringIO()
    csv.writer(text, delimiter=separator).writerows([HEADER, *rows])
    path = tmp_path_factory.getbasetemp() / "exact.csv"
    path.write_bytes(text.getvalue().encode())
    assert read(path).frame.cast(pl.String).fill_null("").rows() == rows


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.text('ab1,;"\n\r\t \0{[\ufeff', max_size=30).map(str.encode) | st.binary(max_size=30))
def test_any_bytes_give_a_table_or_a_message(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(data)
    try:
        assert all(isinstance(dtype, pl.String | pl.Categorical) for dtype in read(path).frame.dtypes)
    except LinkwrightError as error:
        assert "any.csv" in str(error)
