"""The spec: a frozen description of a linkage, apart from any data."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from linkwright.records.table import Dialect
from linkwright.spec.method import Method
from linkwright.spec.procedure import Decision, PairRule, Pass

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
    "location",
    "list",
]
Role = Literal["person", "family", "place"]
DateOrder = Literal["ymd", "dmy", "mdy"]


class Part(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A part of a spec: immutable, and strict about its keys."""


class File(Part, frozen=True):
    """One input. With no `id`, records are known by their row numbers, from 1.

    `duplicates` says whether a person can have several rows here; "auto" looks. `person` names a column that
    already groups a person's rows. `filter` is a SQL condition: rows that fail it take no part.

    Columns in `rules_only` are kept for rules and reviewers, and are no evidence. `content` is kept for releases
    alone. Those in `never_read` do not enter the run.
    """

    id: str | None = None
    dialect: Dialect = Dialect()
    duplicates: Literal["auto", "yes", "no"] = "auto"
    person: str | None = None
    filter: str | None = None
    rules_only: tuple[str, ...] = ()
    content: tuple[str, ...] = ()
    never_read: tuple[str, ...] = ()


class Reading(Part, frozen=True):
    """Where one file keeps a field. Several columns are the parts of one value, such as year, month and day.

    `sql` is an expression to read in place of columns; with neither, this file lacks the field. `part` takes one
    part of a full name or an address. `fillers` are values that stand for a gap; None is inferred. `recode` pairs
    a value as written with the value to read in its place.
    """

    columns: tuple[str, ...] = ()
    date_order: DateOrder | None = None
    fillers: tuple[str, ...] | None = None
    recode: tuple[tuple[str, str], ...] = ()
    sql: str | None = None
    part: str | None = None
    add: int | None = None  # to each number, as to ages that were recorded years earlier; None is inferred


class Reference(Part, frozen=True):
    """A table of correct values. A value that it lacks becomes the only nearest one, if at least `similarity` alike."""

    path: str
    column: str
    similarity: float = 0.85


class Field(Part, frozen=True):
    """One piece of evidence. `read` has an entry for each file; left empty, each file has a column called `name`.

    `levels` are the partial levels between exact agreement and disagreement, strongest first; None takes the
    kind's. `swap` names a field whose value may have changed places with this one's. `given` names up to two
    other fields that this one depends on, so that its weights are conditional on theirs; None is inferred.
    """

    name: str
    kind: Kind
    role: Role = "person"
    read: tuple[Reading, ...] = ()
    levels: tuple[str, ...] | None = None
    frequency: bool = True
    swap: str | None = None
    given: tuple[str, ...] | None = None
    without: tuple[str, ...] | None = None  # fields whose words this one repeats, to take out of it; None is inferred
    derive: str | None = None  # compare this key of the value, such as "initial" or "prefix:3"
    nicknames: tuple[tuple[str, ...], ...] = ()  # groups of names, each read as its first
    reference: Reference | None = None


class Clustering(Part, frozen=True):
    """How a deduplication makes clusters: on the evidence between whole "groups", or as the connected "components"
    of its pairs. Either joins what has a probability over `threshold`."""

    method: Literal["groups", "components"] = "groups"
    threshold: Annotated[float, Meta(gt=0, lt=1)] = 0.5


class Spec(Part, frozen=True):
    """`blocking` lists rules, each a list of keys such as "dob" or "surname:phonetic". None searches for rules."""

    files: tuple[File, ...] = ()
    fields: tuple[Field, ...] = ()
    blocking: tuple[tuple[str, ...], ...] | None = None
    model: Method | None = None  # one of the papers' methods, in place of the default model
    decision: Decision | None = None
    clustering: Clustering | None = None
    rules: tuple[PairRule, ...] = ()
    passes: tuple[Pass, ...] = ()
    linked: str | None = None  # a file of the id pairs already linked, whose records take no part
