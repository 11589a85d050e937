"""The spec: a frozen description of a linkage, apart from any data."""

from typing import Literal

from msgspec import Struct

from linkwright.records.table import Dialect

Kind = Literal[
    "given_name",
    "middle_name",
    "surname",
    "full_name",
    "date",
    "event_date",
    "year",
    "number",
    "amount",
    "code",
    "postcode",
    "phone",
    "email",
    "address",
    "text",
    "sex",
    "category",
]
Role = Literal["person", "family", "place"]
DateOrder = Literal["ymd", "dmy", "mdy"]


class Part(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A part of a spec: immutable, and strict about its keys."""


class File(Part, frozen=True):
    """One input. With no `id`, records are known by their row numbers, from 1.

    `duplicates` says whether a person can have several rows here; "auto" looks. `person` names a column that
    already groups a person's rows.
    """

    id: str | None = None
    dialect: Dialect = Dialect()
    duplicates: Literal["auto", "yes", "no"] = "auto"
    person: str | None = None


class Reading(Part, frozen=True):
    """Where one file keeps a field. Several columns are the parts of one value, such as year, month and day.

    `fillers` are values that stand for a gap. No column means that this file lacks the field. `recode` pairs a
    value as written with the value to read in its place.
    """

    columns: tuple[str, ...]
    date_order: DateOrder | None = None
    fillers: tuple[str, ...] = ()
    recode: tuple[tuple[str, str], ...] = ()


class Field(Part, frozen=True):
    """One piece of evidence. `read` has an entry for each file; left empty, each file has a column called `name`.

    `levels` are the partial levels between exact agreement and disagreement, strongest first; None takes the
    kind's. `swap` names a field whose value may have changed places with this one's. `given` names up to two
    earlier fields that this one depends on, so that its weights are conditional on theirs; None is inferred.
    """

    name: str
    kind: Kind
    role: Role = "person"
    read: tuple[Reading, ...] = ()
    levels: tuple[str, ...] | None = None
    frequency: bool = True
    swap: str | None = None
    given: tuple[str, ...] | None = None


class Spec(Part, frozen=True):
    """`blocking` lists rules, each a list of keys such as "dob" or "surname:phonetic". None searches for rules."""

    files: tuple[File, ...] = ()
    fields: tuple[Field, ...] = ()
    blocking: tuple[tuple[str, ...], ...] | None = None
