import polars as pl
import pytest

from linkwright.errors import SpecError
from linkwright.records import addresses, clean, dates, names
from linkwright.records.derive import derive
from linkwright.records.numbers import numbers


def text(*values):
    return pl.Series(values, dtype=pl.String)


@pytest.mark.parametrize(
    ("cleaner", "expected", "forms"),
    [
        (names.name, "ZOE", ["Zoë", "Zoe\u0308", "ZOE", " zoe\u00a0", "Ms. Zoe", "Ｚｏｅ"]),
        (names.name, "OHARE", ["O'Hare", "OHare", "O’Hare", "O'Hare Jr.", "o'hare, III"]),
        (names.name, "STRAUSS", ["Strauß", "STRAUSS"]),
        (names.name, "ИВАНОВ", ["Иванов", "иванов"]),
        (names.name, "王芳", ["王芳", " 王芳"]),
        (names.name, "DAME", ["Dame"]),
        (names.name, None, ["", "  ", "-", "?", ".", None]),
        (clean.code, "4217", ["04217", "4217", "4217.0", " 4217 ", "4.217E+3"]),
        (clean.code, "K1A0B1", ["k1a 0b1", "K1A-0B1"]),
        (clean.postcode, "4217", ["04217-1234", "04217", "4217.0"]),
        (clean.code, "0", ["0", "000"]),
        (clean.phone, "2079460123", ["020 7946 0123", "+44 20 7946 0123", "+44 (0)20 7946 0123", "2079460123.0"]),
        (clean.phone, "6135550142", ["(613) 555-0142", "1-613-555-0142", "+1 613 555 0142 ext. 12"]),
        (clean.email, "a.b@example.org", [" A.B@Example.org", "Ann <a.b@example.org>", "mailto:a.b@example.org"]),
        (clean.sex, "F", ["F", "f", "Female", "femme", "2"]),
        (clean.address, "12 N MAIN STREET", ["12 North Main St.", "12, N. MAIN STREET"]),
        (clean.address, "3 SAINT JOHNS ROAD", ["3 St John's Rd", "3 Saint Johns Road"]),
        (clean.address, "HAUPTSTRASSE 5", ["Hauptstr. 5", "Hauptstraße 5"]),
    ],
)
def test_forms_of_one_value_agree(cleaner, expected, forms):
    assert cleaner(text(*forms)).to_list() == [expected] * len(forms)


def test_categories_keep_their_signs():
    found = clean.category(text("A+", "A-", "a+", "-1", "1", "01", "1.0"))
    assert found.to_list() == ["A+", "A-", "A+", "-1", "1", "1", "1"]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["1,234.50", "$7", "(3.25)", "1234.5", "x", "inf"], ["1234.5", "7", "-3.25", "1234.5", None, None]),
        (["1.234,50", "7,25 €", "1 234,5"], ["1234.5", "7.25", "1234.5"]),
        (["0", "0.0", "-0", "1e3"], ["0", "0", "0", "1000"]),
    ],
)
def test_numbers(written, expected):
    assert numbers(text(*written)).to_list() == expected


def read_dates(*values):
    column = text(*values)
    found = dates.dates(column, dates.date_order(column))
    return dates.with_century(found, found.clear()).to_list()


@pytest.mark.parametrize(
    "written",
    [
        *("28/03/1984", "03/28/1984", "19840328", "28 Mar 1984", "March 28th, 1984", "28MAR1984", "28.3.1984"),
        *("1984-03-28 00:00:00", "1984-03-28T00:00:00Z", "1984/3/28", "19840328.0", "30769", "28-Mar-84", "3/28/84"),
        *("Wednesday, 28 March 1984", "28 mars 1984", "28031984", "28MAR1984:00:00:00", "3/28/1984 12:00 AM"),
        *("1984年3月28日", "449280000000", "28 de marzo de 1984"),
    ],
)
def test_one_date_however_it_is_written(written):
    assert read_dates(written) == ["1984-03-28"]


def test_partial_and_faulty_dates():
    found = read_dates("1826", "1826-04", "1826----", "1826-04-00", "1991-02-30", "not known", "1990-12-01", None)
    assert found == ["1826", "1826-04", "1826", "1826-04", "1991-02-30", None, "1990-12-01", None]


def test_the_order_comes_from_the_whole_column():
    assert read_dates("01/02/1990", "25/02/1990")[0] == "1990-02-01"
    assert read_dates("01/02/1990", "02/25/1990")[0] == "1990-01-02"
    assert dates.date_order(text("01/02/1990", "03/04/1991")) is None
    assert dates.date_order(text("25/02/1990", "02/25/1990", "01/02/1990")) is None


def test_a_date_in_parts_stops_at_its_first_gap():
    parts = [text("1984", None, "1984", "1984", None), text("3", "3", None, "3", None), text("8", "8", "8", None, "8")]
    assert dates.from_parts(parts).to_list() == ["1984-03-08", "0000-03-08", "1984", "1984-03", None]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("Dr. Mary Ann Smith-Jones Jr.", ["MARY", "ANN", "SMITH JONES", "DR", "JR"]),
        ("van der Berg, Jan Piet", ["JAN", "PIET", "VAN DER BERG", None, None]),
        ("Jean-Luc de la Tour", ["JEAN LUC", None, "DE LA TOUR", None, None]),
        ("John Smith, Sr.", ["JOHN", None, "SMITH", None, "SR"]),
        ("Smith", [None, None, "SMITH", None, None]),
        (None, [None] * 5),
    ],
)
def test_parts_of_a_full_name(written, expected):
    assert [names.part(part, text(written))[0] for part in names.PARTS] == expected


def test_a_column_with_the_surname_first_is_turned():
    column = text("OKAFOR MARY", "LINDQVIST JOHN", "BRANDT SUSAN", "IYER XQ")
    assert names.part("surname", column).to_list() == ["OKAFOR", "LINDQVIST", "BRANDT", "IYER"]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("12 Main St Apt 4", ["12", "MAIN STREET", "MAIN", "STREET", "4"]),
        ("4-12 Main St., Ottawa", ["12", "MAIN STREET", "MAIN", "STREET", "4"]),
        ("Flat 2B, 7a Court Rd, Leeds", ["7A", "COURT ROAD", "COURT", "ROAD", "2B"]),
        ("11, Kingsway", ["11", "KINGSWAY", "KINGSWAY", None, None]),
        ("90 5th Ave #3", ["90", "5TH AVENUE", "5TH", "AVENUE", "3"]),
        ("Hauptstr. 5", ["5", "HAUPTSTRASSE", "HAUPTSTRASSE", None, None]),
        (None, [None] * 5),
    ],
)
def test_parts_of_an_address(written, expected):
    assert [addresses.part(part, text(written))[0] for part in addresses.PARTS] == expected


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("initial", ["ИВАН", None], ["И", None]),
        ("prefix:3", ["SMITH", "LI"], ["SMI", "LI"]),
        ("suffix:2", ["SMITH"], ["TH"]),
        ("soundex", ["ROBERT", "RUPERT", "王芳"], ["R163", "R163", None]),
        ("phonetic", ["KNIGHT", "NITE", "ИВАН", None], ["NT", "NT", None, None]),
        ("nysiis", ["BROWN", "BRAUN"], ["BRAON", "BRAN"]),
        ("root", ["LIZ", "BETH", "ELIZABETH ANN", "BILL", "XQ"], [*["ELIZABETH"] * 3, "WILLIAM", "XQ"]),
        ("year", ["1984-03-28", "1984", "SMITH"], ["1984", "1984", None]),
        ("month_day", ["1984-03-28", "1984-03", "1984"], ["03-28", None, None]),
        ("year_day", ["1984-03-28", "1984-03"], ["1984-28", None]),
        ("sorted_words", ["B A C"], ["A B C"]),
        ("last_word", ["B A C"], ["C"]),
        ("digits", ["12 MAIN 4", "MAIN"], ["124", None]),
    ],
)
def test_derived_keys(name, values, expected):
    assert derive(name, text(*values)).to_list() == expected
    assert derive(name, text()).to_list() == []


def test_an_unknown_key_lists_the_known():
    with pytest.raises(SpecError, match="prefix:N"):
        derive("prefix:0", text("A"))
