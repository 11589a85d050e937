from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from linkwright.errors import InputError, LinkwrightError, SpecError
from linkwright.records.read import read
from linkwright.records.table import Table
from linkwright.spec import toml
from linkwright.spec.infer import complete
from linkwright.spec.meanings import header_meaning
from linkwright.spec.profile import plan_text
from linkwright.spec.types import Field, Spec
from linkwright.spec.values import field_values

DATA = Path(__file__).parents[3] / "shared" / "data"
GIVEN = "John Mary Peter Susan David Linda James Sarah Robert Helen Thomas Alice Edward Nancy George Ruth"
SURNAMES = "Smith Jones Brown Wilson Okafor Lindqvist Brandt Iyer Novak Costa Haddad Kowal Moreau Tanaka Quinn"


def people(n=200):
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "first_name": rng.choice(GIVEN.split(), n),
            "surname": rng.choice(SURNAMES.split(), n),
            "sex": rng.choice(["M", "F"], n),
            "dob": [str(date(1930, 1, 1) + timedelta(int(day))) for day in rng.integers(0, 25_000, n)],
            "postcode": [f"{code:05}" for code in rng.integers(1000, 99_000, n)],
        }
    )


def tables(*frames):
    return [
        Table(f"{name}.csv", pl.DataFrame(frame).cast(pl.String)) for name, frame in zip("abc", frames, strict=False)
    ]


def rows(field, files):
    found = field_values(field, files)
    return [[None if code < 0 else found.values[int(code)] for code in codes] for codes in found.codes]


def evidence(*frames, **options):
    """What a model would be given: each field's kind, role and cleaned rows."""
    files = tables(*frames)
    plan = complete(files, **options)
    assert complete(files, toml.loads(plan_text(plan, files))).spec == plan.spec
    return [(field.kind, field.role, rows(field, files)) for field in plan.spec.fields]


def dob(form):
    return pl.col("dob").str.to_date().dt.strftime(form)


def test_kinds_roles_and_swaps():
    frame = people().with_columns(middle=pl.col("first_name").reverse())
    assert [(f.name, f.kind, f.role, f.swap) for f in complete(tables(frame, frame)).spec.fields] == [
        ("first_name", "given_name", "person", "surname"),
        ("middle", "middle_name", "person", "first_name"),
        ("surname", "surname", "family", None),
        ("sex", "sex", "person", None),
        ("dob", "date", "person", None),
        ("postcode", "postcode", "place", None),
    ]


def renamed(*headers):
    return lambda frame: frame.rename(dict(zip(frame.columns, headers, strict=True)))


@pytest.mark.parametrize(
    "change",
    [
        lambda f: f.select(reversed(f.columns)),
        renamed("FIRST NAME", "Family Name", "Gender", "DateOfBirth", "ZIP"),
        renamed("Vorname", "Name", "Geschlecht", "Geburtsdatum", "PLZ"),
        renamed("Prénom", "Nom", "Sexe", "Date de naissance", "Code postal"),
        renamed("Nombre", "Apellido", "Sexo", "Fecha de nacimiento", "Código postal"),
        renamed("c1", "c2", "c3", "c4", "c5"),
        renamed("weight", "order", "id_a", "by", "Case No."),
        lambda f: f.with_columns(empty=None, source=pl.lit("tax")),
        lambda f: f.with_columns(dob("%m/%d/%Y"), pl.col("sex").replace({"M": "Male", "F": "Female"})),
        lambda f: f.with_columns(dob("%d %b %y"), pl.col("postcode").cast(pl.Float64)),
        lambda f: f.with_columns(birth_day=dob("%-d"), birth_month=dob("%b"), birth_year=dob("%Y")).drop("dob"),
        lambda f: f.with_columns(name=pl.format("{} {}", "first_name", "surname")).drop("first_name", "surname"),
        lambda f: f.with_columns(name=pl.format("{}, {}", "surname", "first_name")).drop("first_name", "surname"),
        lambda f: f.with_row_index("n", 1),
    ],
)
def test_another_way_to_write_a_file_gives_the_same_evidence(change):
    frame = people()
    assert evidence(frame, change(frame)) == evidence(frame, frame)


def test_row_order_and_file_order_do_not_matter():
    a = people(3000)
    b = renamed("c1", "c2", "c3", "c4", "c5")(a.tail(2000))
    files = tables(a, b)
    plan = complete(files)
    shuffled = tables(*(frame.sample(fraction=1, shuffle=True, seed=1) for frame in (a, b)))
    assert plan_text(complete(shuffled), shuffled) == plan_text(plan, files)
    turned = complete(files[::-1]).spec.fields
    assert [(f.name, f.kind, f.read[::-1]) for f in turned] == [(f.name, f.kind, f.read) for f in plan.spec.fields]


def test_silent_headers_pair_by_values_and_not_by_position():
    a = people()
    silent = renamed("c1", "c2", "c3", "c4", "c5")
    fields = complete(tables(silent(a), silent(a.select(reversed(a.columns))))).spec.fields
    assert [(f.read[0].columns[0], f.read[1].columns[0]) for f in fields] == [
        (f"c{i}", f"c{6 - i}") for i in range(1, 6)
    ]
    assert [f.kind for f in fields[:4]] == ["given_name", "surname", "sex", "date"]


@pytest.mark.parametrize(
    ("header", "meaning"),
    [
        *[("Birth Place", "birth_place"), ("country_of_birth", "birth_place"), ("YOB", "birth_year")],
        *[("Email Address", "email"), ("Street No.", "house_number"), ("mother_first_name", "relative_given_name")],
        *[("consent_given", None), ("address_type", None), ("Given Names", "given_name")],
        *[("ethnicity", None), ("birthweight", None), ("NHS Number", "identifier"), ("marital_status", None)],
        *[("Фамилия", "surname"), ("姓名", "full_name"), ("street_name", "street"), ("company_name", "text")],
    ],
)
def test_headers(header, meaning):
    assert header_meaning(header) == meaning


def test_a_constant_column_is_left_out_of_a_small_file_too():
    frame = people(8)
    padded = frame.with_columns(country=pl.lit("Canada"), c9=pl.lit("M"))
    assert evidence(padded, padded) == evidence(frame, padded) == evidence(frame, frame)


def test_dates_are_compared_at_the_precision_that_both_files_have():
    a = people()
    by_month = a.with_columns(birth_year=dob("%Y"), birth_month=dob("%m")).drop("dob")
    for b, kind, length in ((by_month, "date", 7), (by_month.drop("birth_month"), "year", 4)):
        assert evidence(a, b)[3] == (kind, "person", [a["dob"].str.head(length).to_list()] * 2)


def test_an_address_is_split_to_meet_its_parts():
    parts = {"surname": ["Li", "Wu"], "house_no": ["12", "7"], "street": ["Main Street", "Elm Road"]}
    whole = {"surname": ["Li", "Wu"], "address": ["12 Main St", "7, Elm Rd, Leeds"]}
    assert evidence(parts, whole) == evidence(parts, parts)


def test_yob_mob_and_dob_are_the_parts_of_a_birth_date():
    whole = {"surname": ["Li", "Wu"], "birth_date": ["1970-03-28", "1981-11-02"]}
    parts = {"surname": ["Li", "Wu"], "yob": ["1970", "1981"], "mob": ["3", "11"], "dob": ["28", "2"]}
    assert evidence(parts, whole) == evidence(whole, whole)


def test_different_things_are_not_paired():
    a = people()
    towns = a["surname"] + "ton"
    plan = complete(
        tables(a.with_columns(birth_place=towns), a.rename({"dob": "admission_date"}).with_columns(city=towns))
    )
    assert {left.column for left in plan.left_out} == {"dob", "birth_place", "admission_date", "city"}


def test_three_files_may_lack_a_field():
    a = people()
    fields = complete(tables(a, a.drop("sex"), a.rename({"sex": "gender"}))).spec.fields
    assert [reading.columns for reading in fields[2].read] == [("sex",), (), ("gender",)]


def test_records_that_are_not_people_have_a_place_but_no_family():
    frame = {"name": ["Blue Door Cafe", "Golden Wok"], "address": ["1 Elm St", "2 Oak Rd"], "city": ["Leeds", "York"]}
    assert {(f.name, f.kind, f.role) for f in complete(tables(frame)).spec.fields} == {
        ("name", "text", "person"),
        ("address", "address", "place"),
        ("city", "text", "place"),
    }


SPARSE = np.random.default_rng(1).choice(10**9, 400, replace=False) + 10**9


@pytest.mark.parametrize(
    ("header", "a", "b", "is_id"),
    [
        ("id", range(1, 201), range(1, 201), True),
        ("Case No.", range(1, 201), range(1, 201), True),
        ("c0", range(1, 201), range(1, 201), True),
        ("rid", [f"a{i}" for i in range(200)], [f"b{i}" for i in range(200)], True),
        ("id", SPARSE[:200], SPARSE[200:], True),
        ("patient_id", range(5000, 5200), range(5100, 5300), True),
        ("patient_id", range(5000, 5200), range(5000, 5200), False),
        ("id", SPARSE[:200], SPARSE[:200], False),
        ("health_number", SPARSE[:200], SPARSE[:200], False),
        ("c0", SPARSE[:200], SPARSE[:200], False),
    ],
)
def test_a_row_id_is_not_evidence_and_a_persons_number_is(header, a, b, is_id):
    spec = complete(tables(*(people().with_columns(pl.Series(header, list(ids))) for ids in (a, b)))).spec
    assert [file.id for file in spec.files] == [header if is_id else None] * 2
    assert any(field.read[0].columns == (header,) for field in spec.fields) != is_id


def test_a_faulty_id_column_is_still_the_id_so_that_it_is_refused():
    assert complete(tables(people(4).with_columns(id=pl.Series(["K1", "K2", "K2", None])))).spec.files[0].id == "id"


def spoiled(column, value, count, frame=None):
    frame = people(1000) if frame is None else frame
    return frame.with_columns(
        pl.when(pl.int_range(pl.len()) < count).then(pl.lit(value)).otherwise(column).alias(column)
    )


@pytest.mark.parametrize(
    ("column", "value", "count", "is_filler"),
    [
        ("surname", "UNKNOWN", 80, True),
        ("surname", "NA", 2, True),
        ("surname", "Na", 2, False),
        ("surname", "Null", 2, False),
        ("first_name", "Nan", 2, False),
        ("first_name", "nan", 2, True),
        ("dob", "1900-01-01", 150, True),
        ("dob", "1900-01-01", 1, False),
        ("dob", "1899-12-30", 2, False),
        ("dob", "1899-12-30", 60, True),
        ("dob", "9999-12-31", 2, True),
        ("dob", "NA", 2, True),
        ("postcode", "00000", 5, True),
        ("postcode", "54321", 400, True),
    ],
)
def test_fillers(column, value, count, is_filler):
    files = tables(spoiled(column, value, count))
    plan = complete(files)
    field = next(field for field in plan.spec.fields if field.name == column)
    assert rows(field, files)[0].count(None) == (count if is_filler else 0)
    assert any(f'"{value}" ({count} rows)' in note for note in plan.notes) == is_filler


def test_a_filler_date_in_three_columns():
    frame = spoiled("dob", "1900-01-01", 150).select("surname", day=dob("%d"), month=dob("%m"), year=dob("%Y"))
    assert evidence(frame)[1][2][0].count(None) == 150


def test_na_in_capitals_is_a_gap_only_if_other_columns_use_it():
    frame = spoiled("surname", "NA", 2).with_columns(pl.col("surname").str.to_uppercase())
    assert evidence(frame)[1][2][0][0] == "NA"
    assert evidence(spoiled("dob", "NA", 9, frame))[1][2][0][0] is None


def test_common_values_are_not_fillers():
    frame = people(1000).with_columns(age=pl.int_range(1000) % 50 + 18, district=pl.int_range(1000) % 90)
    frame = frame.with_columns(children=pl.int_range(1000) % 3).cast(pl.String)
    frame = spoiled("district", "0", 400, spoiled("age", "18", 140, frame))
    visits = pl.concat([frame, *[frame.tail(1)] * 200]).with_row_index("visit")
    assert not any(reading.fillers for field in complete(tables(visits)).spec.fields for reading in field.read)


def test_an_unsettled_date_order_names_the_column_and_the_option():
    frame = {"surname": ["Li", "Wu"], "born": ["01/02/1990", "03/04/1985"]}
    with pytest.raises(SpecError, match='"born".*--date-order'):
        complete(tables(frame))
    assert evidence(frame, date_order="mdy")[1][2] == [["1990-01-02", "1985-03-04"]]


def test_no_column_in_common_shows_how_to_pair():
    with pytest.raises(InputError, match=r'(?s)"colour".*"shape".*\[\[fields\]\]') as error:
        complete(tables({"colour": ["red", "blue"]}, {"shape": ["round", "flat"]}))
    assert len(toml.loads(str(error.value).partition("--spec:")[2]).fields) == 1


def test_fields_and_ignore():
    files = tables(people(), people().rename({"surname": "last_name"}))
    assert [f.kind for f in complete(files, fields=["DOB", "Last Name"]).spec.fields] == ["surname", "date"]
    plan = complete(files, complete(files).spec, ignore=["last_name"])
    assert plan.spec.fields[0].swap is None
    assert plan.left_out == (("surname", "a.csv", "named in --ignore"), ("last_name", "b.csv", "named in --ignore"))
    with pytest.raises(InputError, match='Did you mean "surname"'):
        complete(files, ignore=["surnme"])


def test_a_written_field_gets_its_readings_and_cannot_use_the_id():
    files = tables(spoiled("surname", "UNKNOWN", 9).with_row_index("id"))
    spec = complete(files, Spec(fields=(Field("Surname", "surname"),))).spec
    assert (spec.files[0].id, spec.fields[0].read[0].fillers) == ("id", ("UNKNOWN",))
    with pytest.raises(SpecError, match="is the id"):
        complete(files, Spec(fields=(Field("id", "code"),)), ids=["id"])


@pytest.mark.parametrize("size", [0, 1])
def test_tiny_files_keep_their_fields(size):
    assert len(evidence(people(5).head(size), people(5).head(size))) == 5
    assert len(evidence(people(5).head(size), people(50))) == 5


CELLS = (
    st.none()
    | st.text(max_size=6)
    | st.text("0123456789-/. ", max_size=22)
    | st.sampled_from(
        ["NA", "1900-01-01", "Ann Lee", "Lee, Ann", "1e400", "nan", "12 Elm St", "28/03/84", "M", "1984", "3", "9" * 30]
    )
)
HEADERS = "id c1 name full_name first_name surname dob birth_year month day sex age address house_no street zip phone"


@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(
    st.lists(
        st.dictionaries(
            st.sampled_from(HEADERS.split()), st.lists(CELLS, min_size=4, max_size=4), min_size=1, max_size=5
        ),
        min_size=1,
        max_size=2,
    )
)
def test_any_table_gives_a_spec_that_runs_or_a_message(frames):
    frames = [pl.DataFrame(frame, schema=dict.fromkeys(frame, pl.String)) for frame in frames]
    try:
        complete(tables(*frames))
    except LinkwrightError:
        return
    assert all(len(column) == 4 for *_, columns in evidence(*frames) for column in columns)


@pytest.mark.skipif(not DATA.exists(), reason="the public data sets are absent")
@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("ons_low_overlap", "given_name surname sex date address postcode"),
        ("union_army", "given_name middle_name surname year category"),
        ("transactions", "event_date amount text"),
    ],
)
def test_public_sets_with_and_without_headers(name, kinds):
    files = [read(DATA / name / f"{side}.csv") for side in "ab"]
    blind = [Table(t.name, t.frame.rename({c: f"c{i}" for i, c in enumerate(t.frame.columns)})) for t in files]
    for each, id_column in ((files, "rid"), (blind, "c0")):
        spec = complete(each).spec
        assert [field.kind for field in spec.fields] == kinds.split()
        assert [file.id for file in spec.files] == [id_column] * 2
