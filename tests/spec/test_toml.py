import pytest

from linkwright.errors import SpecError
from linkwright.records.table import Dialect
from linkwright.spec import toml
from linkwright.spec.types import Field, File, Reading, Reference, Spec

FIELD = '[[fields]]\nname = "dob"\nkind = "date"\n'


def test_a_spec_survives_toml_whatever_its_text():
    odd = 'a "b"\\\n\t\x7f# é'
    field = Field(
        odd,
        "surname",
        read=(Reading((odd,), fillers=(), recode=(("0", odd),)), Reading(sql="'M'"), Reading()),
        levels=(),
        frequency=False,
        nicknames=(("Peter", "Pierre"),),
        reference=Reference("names.csv", "name"),
    )
    files = (File("id", Dialect(separator="\t", header_row=0), filter="age > 1"), File(), File())
    spec = Spec(files, (field,), blocking=(("a", "b:initial"),))
    assert toml.loads(toml.dumps(spec, [odd], {("fields", 0): [odd]})) == spec


def test_a_role_that_is_left_out_follows_the_kind():
    assert toml.loads('[[fields]]\nname = "x"\nkind = "postcode"').fields[0].role == "place"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FIELD + 'rol = "place"', 'unknown key "rol" in fields "dob". Did you mean "role"'),
        (FIELD + 'role = "plaice"', 'role cannot be "plaice". Did you mean "place"'),
        (FIELD + 'frequency = "no"', "frequency: expected true or false, got text in quotes"),
        (FIELD + 'read = [{ colums = ["x"] }]', 'unknown key "colums" in fields "dob", read entry 1'),
        (FIELD + 'read = [{ columns = ["x"], sql = "1" }]', "both columns and sql"),
        (FIELD + 'read = [{ columns = ["x"], part = "surnam" }]', 'Did you mean "surname"'),
        (FIELD + 'derive = "yeer"', 'Did you mean "year"'),
        (FIELD + 'derive = "month"', 'kind = "category"'),
        (FIELD + 'swap = "x"', 'swap names "x"'),
        (FIELD + FIELD, 'two fields have the name "dob"'),
        ('[[fields]]\nname = "dob"', 'needs the key "kind"'),
        ("fields = 3", "fields: expected a list"),
        ("feilds = []", 'Did you mean "fields"'),
        ("format = 2", "reads format 1"),
        ("name = ", "not valid TOML"),
    ],
)
def test_a_mistake_names_its_key(text, message):
    with pytest.raises(SpecError, match=message):
        toml.loads(text)


def test_a_file_may_start_with_a_byte_order_mark(tmp_path):
    (path := tmp_path / "spec.toml").write_text(FIELD, encoding="utf-8-sig")
    assert toml.load(path).fields[0].name == "dob"
    with pytest.raises(SpecError, match="cannot read the spec"):
        toml.load(tmp_path / "absent.toml")
