"""Splink's comparisons and rules for each data set, chosen as an expert with the truth at hand would choose them."""

from dataclasses import dataclass, replace

import splink.comparison_level_library as level
import splink.comparison_library as library
from splink import block_on


@dataclass(frozen=True)
class Recipe:
    comparisons: list
    blocking: list
    certain: list  # Rules that only matches meet. With `recall`, they give the prior.
    training: list  # One EM session for each.
    recall: float = 0.7


def rules(*keys: str) -> list:
    """Blocking rules, each written as SQL expressions joined by " & "."""
    return [block_on(*key.split(" & ")) for key in keys]


def by_frequency(comparison):
    return comparison.configure(term_frequency_adjustments=True)


def category(column: str):
    return by_frequency(library.ExactMatch(column))


def text(column: str):
    return by_frequency(library.JaroWinklerAtThresholds(column, [0.92, 0.8]))


def code(column: str):
    return by_frequency(library.DamerauLevenshteinAtThresholds(column, [1, 2]))


def birth_date(column: str, written: str | None = None):
    return library.DateOfBirthComparison(column, input_is_string=True, datetime_format=written)


def ladder(columns: list[str], *levels):
    """One comparison over columns that depend on each other. A level is a Splink level or SQL."""
    missing = level.And(*(level.NullLevel(column) for column in columns))
    steps = [level.CustomLevel(step) if isinstance(step, str) else step for step in levels]
    return library.CustomComparison([missing, *steps, level.ElseLevel()], "_".join(columns))


def equal(column: str, frequency: bool = False):
    return level.ExactMatchLevel(column, term_frequency_adjustments=frequency)


name, similar = library.NameComparison, level.JaroWinklerLevel

REGISTER = Recipe(
    comparisons=[
        name("first_name"),
        category("middle_initial"),
        name("surname"),
        library.ExactMatch("sex"),
        birth_date("dob"),
        ladder(
            ["postcode", "city"],
            level.And(equal("street_number"), level.Or(equal("postcode"), similar("street", 0.9))),
            equal("postcode"),
            similar("street", 0.9),
            equal("city", frequency=True),
        ),
    ],
    blocking=rules(
        "postcode & first_name",
        "postcode & dob",
        "postcode & surname",
        "surname & dob",
        "first_name & dob",
        "first_name & surname & city",
        "first_name & surname & middle_initial",
        "first_name & surname & left(dob, 4)",
        "left(surname, 1) & dob",
    ),
    certain=rules("first_name & surname & dob"),
    training=rules("first_name & dob", "postcode & surname"),
)

ONS_PERSON = [
    name("pername1"),
    name("pername2"),
    *map(library.ExactMatch, ["sex", "dob_day", "dob_mon"]),
    category("dob_year"),
]
ONS_CENSUS = Recipe(
    comparisons=[*ONS_PERSON, text("enumcap"), code("enumpc")],
    blocking=rules(
        "enumpc",
        "enumcap",
        "pername1 & pername2",
        "pername1 & dob_year",
        "pername2 & dob_year",
        "dob_day & dob_mon & dob_year",
    ),
    certain=rules("pername1 & pername2 & dob_year"),
    training=rules("pername1 & pername2", "dob_day & dob_mon & dob_year"),
)
ONS_ADDRESS = ladder(
    ["enumcap", "enumpc"],
    level.And(similar("enumcap", 0.92), similar("enumpc", 0.9)),
    equal("enumpc"),
    similar("enumcap", 0.92),
    level.DamerauLevenshteinLevel("enumpc", 1),
)

FEBRL = Recipe(
    comparisons=[
        name("given_name"),
        name("surname"),
        birth_date("date_of_birth", "%Y%m%d"),
        library.DamerauLevenshteinAtThresholds("soc_sec_id", [1, 2]),
        *map(category, ["street_number", "state"]),
        *map(text, ["address_1", "address_2", "suburb"]),
        code("postcode"),
    ],
    blocking=rules("given_name & surname", "date_of_birth", "soc_sec_id", "postcode", "address_1", "suburb"),
    certain=rules("soc_sec_id"),
    training=rules("date_of_birth", "postcode"),
)

HISTORICAL = Recipe(
    comparisons=[
        name("first_name"),
        name("surname"),
        birth_date("dob"),
        library.PostcodeComparison("postcode_fake"),
        *map(category, ["birth_place", "occupation"]),
        library.ExactMatch("gender"),
    ],
    blocking=rules(
        "left(first_name, 3) & left(surname, 4)",
        "left(first_name, 2) & left(surname, 2) & left(dob, 4)",
        *(f"dob & {column}" for column in ("first_name", "surname", "birth_place")),
        *(f"left(postcode_fake, 3) & {column}" for column in ("first_name", "surname", "dob")),
    ),
    certain=rules("first_name & surname & dob", "postcode_fake & surname & left(first_name, 2)"),
    training=rules("first_name & surname", "dob"),
    recall=0.6,
)

FAKE = Recipe(
    comparisons=[
        name("first_name"),
        name("surname"),
        birth_date("dob"),
        category("city"),
        library.EmailComparison("email"),
    ],
    blocking=rules("first_name", "surname", "dob", "email"),
    certain=rules("first_name & surname & dob", "email"),
    training=rules("first_name & surname", "dob"),
)

YEARS_APART = "abs(try_cast(birth_year_l as int) - try_cast(birth_year_r as int))"
UNION_ARMY = Recipe(
    comparisons=[
        name("first_name"),
        category("middle_name"),
        name("last_name"),
        ladder(["birth_year"], equal("birth_year"), *(f"{YEARS_APART} <= {years}" for years in (1, 2, 5))),
        category("birth_place"),
    ],
    blocking=rules(
        "last_name", "first_name & birth_year", "first_name & left(last_name, 2)", "left(last_name, 4) & birth_place"
    ),
    certain=rules("first_name & last_name & birth_year & birth_place"),
    training=rules("first_name & last_name", "birth_year & birth_place & middle_name"),
    recall=0.25,
)

# Money arrives some days after it leaves, a little changed, and under a memo that starts alike.
DAYS_LATER = "transaction_date_r::date - transaction_date_l::date"
AMOUNT_GAP = "abs(amount_l::double - amount_r::double) / greatest(amount_l::double, amount_r::double)"
TRANSACTIONS = Recipe(
    comparisons=[
        ladder(["amount"], equal("amount"), *(f"{AMOUNT_GAP} <= {share}" for share in (0.01, 0.03, 0.06, 0.12))),
        ladder(
            ["memo"],
            equal("memo", frequency=True),
            *(f"left(memo_l, {length}) = left(memo_r, {length})" for length in (9, 7, 5, 4, 3, 1)),
        ),
        ladder(["transaction_date"], *(f"{DAYS_LATER} between 1 and {days}" for days in (2, 4, 10, 21))),
    ],
    blocking=rules(
        "amount",
        "left(memo, 9)",
        "left(memo, 3) & round(ln(amount::double + 1) * 2)",
        "left(memo, 3) & floor(ln(amount::double + 1) * 2)",
    ),
    certain=rules("amount & memo"),
    training=rules("memo", "amount"),
    recall=0.11,
)

PHONE = "regexp_replace(phone{}, '[^0-9]', '', 'g')"
RESTAURANTS = Recipe(
    comparisons=[
        ladder(
            ["name"],
            equal("name"),
            "contains(name_l, name_r) or contains(name_r, name_l)",
            similar("name", 0.9),
            similar("name", 0.8),
        ),
        ladder(["phone", "addr"], f"{PHONE.format('_l')} = {PHONE.format('_r')}", similar("addr", 0.9)),
        category("city"),
        text("type"),
    ],
    blocking=rules(PHONE.format(""), "left(name, 4)", "left(addr, 6)"),
    certain=rules(f"name & {PHONE.format('')}"),
    training=rules("left(name, 8)", PHONE.format("")),
)

RECIPES = {
    "register": REGISTER,
    "ons_census_cis": ONS_CENSUS,
    "ons_low_overlap": replace(ONS_CENSUS, comparisons=[*ONS_PERSON, ONS_ADDRESS]),
    "febrl3": FEBRL,
    "febrl4": FEBRL,
    "historical_50k": HISTORICAL,
    "fake_1000": FAKE,
    "union_army": UNION_ARMY,
    "transactions": TRANSACTIONS,
    "fodors_zagats": RESTAURANTS,
}
