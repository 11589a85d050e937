"""What a column means, from its values."""

import polars as pl

from linkwright.records import clean
from linkwright.records.names import given_names
from linkwright.spec.meanings import MEANINGS
from linkwright.spec.sample import Sample

# A few of the commonest names in several languages. They only tell a column of names from one of other words.
_SURNAMES = """SMITH JOHNSON WILLIAMS BROWN JONES MILLER DAVIS WILSON ANDERSON TAYLOR MOORE JACKSON THOMPSON WHITE
HARRIS CLARK CLARKE ROBINSON WALKER YOUNG KING WRIGHT HILL GREEN ADAMS BAKER HALL CAMPBELL MITCHELL ROBERTS EVANS DAVIES
EDWARDS HUGHES TURNER WOOD COOPER MURPHY OBRIEN WALSH TREMBLAY GAGNON DUBOIS DURAND MOREAU PETIT LEFEBVRE GARCIA
RODRIGUEZ MARTINEZ HERNANDEZ LOPEZ GONZALEZ PEREZ SANCHEZ FERNANDEZ SILVA SANTOS OLIVEIRA PEREIRA MULLER SCHMIDT
SCHNEIDER FISCHER WEBER MEYER WAGNER ROSSI RUSSO FERRARI BIANCHI JANSEN BAKKER HANSEN JENSEN NIELSEN ANDERSSON JOHANSSON
NOWAK KOWALSKI WANG ZHANG CHEN LIU NGUYEN TRAN SINGH KUMAR PATEL KHAN SATO SUZUKI YILMAZ"""
_GIVEN_NAMES = """JOSE JUAN LUIS CARLOS ANTONIO FRANCISCO MANUEL JOAO PEDRO ANA CARMEN PIERRE JACQUES MICHEL FRANCOIS
NATHALIE SYLVIE HANS KLAUS JURGEN WOLFGANG PETRA SABINE GIUSEPPE GIOVANNI MARCO FRANCESCA LARS ANDERS PIOTR MOHAMMED
MUHAMMAD AHMED ALI FATIMA LIAM NOAH ETHAN MASON LOGAN CHLOE MIA AVA ELLA ISLA"""

_POSTCODE = (
    "(?i)^(?:[A-Z]{1,2}[0-9][0-9A-Z]? ?[0-9][A-Z]{2}|[A-Z][0-9][A-Z] ?[0-9][A-Z][0-9]"  # Britain, Canada
    "|[0-9]{4} ?[A-Z]{2}|[0-9]{5}-[0-9]{3,4})$"  # the Netherlands, Brazil, the United States
)
_PHONE = (
    r"^(?:\+[0-9][0-9 ()./-]{7,}|\(?[0-9]{3}[)/ .-]+[0-9]{3}[ .-]+[0-9]{4}"
    r"|\(?0[0-9]{1,4}[) /-]+[0-9 -]{6,})(?:[ x].*)?$"
)
_WRITTEN_DATE = r"^[0-9]{1,4}[-/. ]+[0-9]{1,2}[-/. ]+[0-9]{1,4}(?:$|[ T])|^[0-9]{4}-[0-9]{2}$|^[0-9]{8}(?:\.0)?$"
_NAMED_MONTH = r"^(?:[0-9]{1,2}\w{0,2}[-/. ]*\pL{3,9}|\pL{3,9}[. ]+[0-9]{1,2}\w{0,2})[-/., ]*[0-9]{2,4}(?:$|[ T:])"
_MONEY = r"^[-(]?[$€£]? ?-?[0-9]+(?:[,. ][0-9]{3})*[.,][0-9]{1,2}\)? ?€?$|^-?[$€£] ?[0-9]"
_STREET = rf"(?: (?:{'|'.join(clean.STREET_TYPES)}|WAY)|STRASSE|STRAAT|WEG|(?:^| )(?:RUE|CALLE|VIA|RUA))(?: |$)"
_NAME_LIKE = r"^\pL[\pL\pM .,'’-]*$"

DATES = ("birth_date", "death_date", "date", "event_date")
YEARS = ("birth_year", "year")


def given_share(sample: Sample, word: str = "^([^ ]+)") -> float:
    first = sample.words.str.extract(word)
    known = first.is_in(given_names().implode()) | first.is_in(_GIVEN_NAMES.split())
    return sample.share(known & (first.str.len_bytes() > 2))


def surname_share(sample: Sample) -> float:
    return sample.share(sample.words.str.extract("([^ ]+)$").is_in(_SURNAMES.split()))


def several_words(sample: Sample) -> float:
    return sample.matching(r"\pL[.,]* +\pL|\pL,\pL")


def within(sample: Sample, low: float, high: float) -> bool:
    x = sample.numbers
    return sample.share(x.is_between(low, high) & (x == x.round())) > 0.8


def _is_dates(sample: Sample, share: float) -> bool:
    return sample.share(sample.years.is_not_null()) > share


def _date_meaning(sample: Sample) -> str:
    """Births spread over decades, and the events in one file over a few years."""
    return "date" if sample.quantile(sample.years, 0.9) - sample.quantile(sample.years, 0.2) >= 10 else "event_date"


def from_values(sample: Sample) -> str:
    """A key of MEANINGS. "text", "category", "code" and "number" say only what form the values have."""
    if not sample.distinct:
        return "category"
    if sample.matching("[0-9]") > 0.5:
        return _with_digits(sample)
    if sample.matching("^[^@ ]+@[^@ ]+$") > 0.6:
        return "email"
    if sample.share(sample.words.is_in(list(clean.SEXES))) > 0.85 and sample.matching("(?i)^[fm]") > 0.3:
        return "sex"
    if sample.matching(r"^[\p{Lu}\p{Ll}]\.?$") > 0.6 and sample.distinct > 15:
        return "middle_name"
    if sample.matching(_NAME_LIKE) > 0.85 and (found := _name(sample)):
        return found
    if several_words(sample) > 0.3 and sample.share(clean.address(sample.values).str.contains(_STREET)) > 0.4:
        return "street"
    return "category" if is_category(sample) else "text"


def is_category(sample: Sample) -> bool:
    """Few values, or abbreviations: near spellings of these are different things, not slips."""
    few = sample.distinct <= 12 and sample.filled >= 5 * sample.distinct
    return few or sample.matching(r"^(?:[A-Za-z]{1,3}|[0-9.]+)$") > 0.8


def _name(sample: Sample) -> str | None:
    if sample.distinct < min(12, sample.filled / 3):
        return None
    given, family = given_share(sample), surname_share(sample)
    if several_words(sample) > 0.7:
        given = max(given, given_share(sample, " ([^ ]+)$"))
        return "full_name" if given > 0.3 and sample.matching("(?: [^ ]+){5}") < 0.1 else None
    if given > 0.3 and given > 4 * family:
        return "given_name"
    return "surname" if family > 0.04 else None


def _with_digits(sample: Sample) -> str:
    if sample.matching(f"{_WRITTEN_DATE}|{_NAMED_MONTH}") > 0.6 and _is_dates(sample, 0.6):
        return _date_meaning(sample)
    for meaning, pattern in (("email", "^[^@ ]+@[^@ ]+$"), ("postcode", _POSTCODE), ("phone", _PHONE)):
        if sample.matching(pattern) > 0.6:
            return meaning
    x = sample.numbers
    if sample.matching(_MONEY) > 0.5 and sample.share(x == x.round()) < 0.9:
        return "amount"
    if sample.share(x.is_not_null()) > 0.9:
        if within(sample, 1500, 2100):
            return "year"
        if sample.share(x == x.round()) < 0.9:
            return "amount"
        if sample.distinct <= 12 and sample.filled >= 5 * sample.distinct:
            return "category"
        return "code" if sample.quantile(x, 0.2) >= 1000 else "number"
    if sample.matching(r"\pL{3}.* | .*\pL{3}") < 0.5:
        return "code"
    numbered = sample.matching(r"^[0-9]+[A-Za-z]?,? +\pL") > 0.7
    return "address" if numbered or sample.share(clean.address(sample.values).str.contains(_STREET)) > 0.4 else "text"


def checked(meaning: str | None, sample: Sample) -> str | None:
    """A header's meaning, made to fit the values, or None if they rule it out."""
    if meaning is None or not sample.distinct:
        return meaning
    if meaning in ("birth_day", "birth_month", "day", "month"):
        if within(sample, 0, 31) or (meaning.endswith("month") and sample.matching(r"^\pL{3,9}\.?$") > 0.8):
            return meaning
        meaning = "birth_date" if meaning.startswith("birth") else "event_date"
    if meaning in DATES or meaning in YEARS:
        if within(sample, 1200, 2200) and not (meaning in DATES and sample.matching("^[0-9]{4}-") > 0.05):
            return "birth_year" if meaning.startswith("birth") else "year"
        if meaning in YEARS and sample.share(sample.numbers < 10_000) > 0.8:
            return meaning if meaning == "birth_year" else None
        if sample.matching(_WRITTEN_DATE) < 0.4 and not _is_dates(sample, 0.4):
            return None
        return {"birth_year": "birth_date", "year": "event_date"}.get(meaning, meaning)
    kind = MEANINGS[meaning][0]
    if kind in ("given_name", "middle_name", "surname", "full_name", "address") or meaning == "name":
        return meaning if sample.matching(r"\pL") > 0.5 else None
    if kind in ("number", "amount", "phone") or meaning == "identifier":
        return meaning if sample.matching("[0-9]") > 0.5 else None
    if kind == "email":
        return meaning if sample.matching("@") > 0.3 else None
    return meaning


def signature(sample: Sample, meaning: str) -> dict[str, float]:
    """Shares of rows by value, in a form that does not depend on how a file writes them."""
    if meaning in DATES:
        keys = (sample.years // 5).cast(pl.String)
    elif meaning in YEARS:
        keys = (sample.numbers // 5).cast(pl.Int64, strict=False).cast(pl.String)
    elif meaning == "amount":
        keys = (sample.numbers.abs() + 1).log().round().cast(pl.String)
    elif meaning == "sex":
        keys = clean.sex(sample.values)
    else:
        keys = clean.code(sample.values)
    shares: dict[str, float] = {}
    for text, weight in zip(keys.to_list(), sample.weights.tolist(), strict=True):
        if text is not None:
            shares[text] = shares.get(text, 0.0) + weight
    return shares
