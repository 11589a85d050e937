from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from linkwright.errors import InputError, SpecError
from linkwright.records.table import Table
from linkwright.spec.rows import kept
from linkwright.spec.types import Field, File, Reading, Reference
from linkwright.spec.values import field_values


def table(**columns):
    return Table("a.csv", pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String)))


def rows(field, *tables):
    found = field_values(field, tables)
    assert found.values.is_sorted()
    return [[None if code < 0 else found.values[int(code)] for code in codes] for codes in found.codes]


def test_files_share_one_dictionary_and_gaps_have_no_code():
    found = field_values(Field("x", "surname"), [table(x=["Zoë", None, "-"]), table(x=["Abe", "ZOE"])])
    assert found.values.to_list() == ["ABE", "ZOE"]
    assert [codes.tolist() for codes in found.codes] == [[1, -1, -1], [0, 1]]


def test_faulty_dates_are_counted_with_their_rows():
    notes = field_values(Field("x", "date"), [table(x=["1990-01-05", "1991-02-30", "soon", "soon", ""])]).notes
    assert notes == (
        'a.csv: "x" has 2 rows with text that is not a date, taken as missing (row 3 "soon", row 4 "soon").',
        'a.csv: "x" has 1 row with an impossible date, compared as written (row 2 "1991-02-30").',
    )


def test_a_two_digit_year_takes_its_century_from_the_other_file():
    assert rows(Field("x", "date"), table(x=["28/03/12"]), table(x=["1912-03-28"])) == [["1912-03-28"]] * 2


def test_a_filler_date_is_a_gap_however_it_is_written():
    field = Field("x", "date", read=(Reading(("x",), fillers=("01/01/1900",)),))
    assert rows(field, table(x=["1/1/1900", "01/01/1900", "28/3/1984"])) == [[None, None, "1984-03-28"]]


def test_sex_codes_with_no_standard_are_missing_until_recoded():
    files = [table(x=["M", "F"]), table(x=["1", "0"])]
    assert rows(Field("x", "sex"), *files)[1] == [None, None]
    assert "recode" in field_values(Field("x", "sex"), files).notes[0]
    field = Field("x", "sex", read=(Reading(("x",)), Reading(("x",), recode=(("0", "F"), ("1", "M")))))
    assert rows(field, *files) == [["M", "F"]] * 2


def test_derived_fields():
    source = table(x=["Liz", "Pierre", "Pete"], d=["28/03/1984", "1990", None])
    field = Field("x", "given_name", nicknames=(("Peter", "Pierre"),))
    assert rows(field, source) == [["LIZ", "PETER", "PETE"]]
    field = Field("x", "given_name", derive="root", nicknames=(("Peter", "Pierre"),))
    assert rows(field, source) == [["ELIZABETH", "PETER", "PETER"]]
    assert rows(Field("d", "category", derive="month"), source) == [["03", None, None]]
    assert rows(Field("d", "year", derive="year"), source) == [["1984", "1990", None]]


def test_a_reference_table_corrects_only_clear_slips(tmp_path):
    path = tmp_path / "streets.csv"
    path.write_text("street\nWellington St\nPark Road\nMark Road\n12th Avenue\n")
    field = Field("x", "address", reference=Reference(str(path), "street"))
    found = rows(field, table(x=["Welington Street", "Bark Rd", "13th Ave", "Elm Close", None]))
    assert found == [["WELLINGTON STREET", "BARK ROAD", "13TH AVENUE", "ELM CLOSE", None]]


ARMY = table(
    dob=["1840-05-01", None, ""], enlisted=["1861", "1862", "1863"], Age=["21", "18", "NA"], z=["01", "2", "x"]
)


@pytest.mark.parametrize(
    ("kind", "sql", "expected"),
    [
        ("year", "COALESCE(CAST(LEFT(dob, 4) AS INT), enlisted - age)", ["1840", "1844", None]),
        ("sex", "'M'", ["M"] * 3),
        ("code", "LEFT(enlisted, 3)", ["186"] * 3),
        ("number", "TRY_CAST(z AS INT) + 1", ["2", "3", None]),
        ("text", "CASE WHEN age > 20 THEN 'select -- one' END", ["SELECT ONE", None, None]),
    ],
)
def test_expressions(kind, sql, expected):
    assert rows(Field("x", kind, read=(Reading(sql=sql),)), ARMY) == [expected]


def test_filters():
    assert kept(ARMY, File()) is None
    assert kept(ARMY, File(filter="age >= 20")).tolist() == [True, False, False]
    assert kept(ARMY, File(filter="dob IS NULL AND z IN ('2', 'y')")).tolist() == [False, True, False]
    assert kept(ARMY, File(filter="enlisted = '1863'")).tolist() == [False, False, True]


@pytest.mark.parametrize(
    "sql", ["age", "age >", "z > 1", "z + z = '22'", "age > '3'", "*", "nonsense(age)", "age > 1; age", ""]
)
def test_a_faulty_filter_is_quoted(sql):
    with pytest.raises(SpecError, match="a.csv: the (filter|expression)"):
        kept(ARMY, File(filter=sql))


def test_an_expression_names_an_unknown_column():
    with pytest.raises(InputError, match='no column "height"'):
        kept(ARMY, File(filter="height > 1"))


def test_an_expression_cannot_read_another_file(tmp_path):
    (path := tmp_path / "other.csv").write_text("age\n21\n")
    with pytest.raises(SpecError, match="holds a query"):
        kept(ARMY, File(filter=f"age IN (SELECT age FROM read_csv('{path}'))"))


def test_threads_may_share_a_table():
    source = table(x=[f"{day}/3/19{year}" for day in range(1, 29) for year in range(10, 99)] + ["Zoë", None])
    fields = [Field("x", kind) for kind in ("date", "code", "text", "year", "surname")] * 4
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda field: rows(field, source), fields)) == [rows(f, source) for f in fields[:5]] * 4
