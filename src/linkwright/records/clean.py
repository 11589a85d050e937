"""Canonical forms of text. Each function maps a Series to one of the same length, with null for a gap."""

from collections.abc import Callable

import polars as pl

# Letters that Unicode does not decompose into a base and an accent.
_LETTERS = {"Ø": "O", "Ł": "L", "Đ": "D", "Ð": "D", "Þ": "TH", "Æ": "AE", "Œ": "OE", "ẞ": "SS", "Ħ": "H", "Ŧ": "T"}
_DROPPED = "['`´‘’ʻʼ′＇\u00ad\u200b-\u200f\u2060\ufeff]"

STREET_TYPES = {
    "STREET": "ST STR",
    "ROAD": "RD",
    "AVENUE": "AVE AV",
    "DRIVE": "DR DRV",
    "LANE": "LN",
    "COURT": "CT CRT",
    "PLACE": "PL",
    "CRESCENT": "CRES CRESC",
    "BOULEVARD": "BLVD BOUL BD",
    "CLOSE": "CL",
    "TERRACE": "TER TERR TCE",
    "SQUARE": "SQ",
    "HIGHWAY": "HWY",
    "PARKWAY": "PKWY",
    "CIRCLE": "CIR",
    "CIRCUIT": "CCT",
    "GARDENS": "GDNS",
    "GROVE": "GRV",
    "PARADE": "PDE",
    "TRAIL": "TRL",
    "STRASSE": "",
}
_ADDRESS_WORDS = {"APT": "APARTMENT", "STE": "SUITE", "NORTH": "N", "SOUTH": "S", "EAST": "E", "WEST": "W"} | {
    short: full for full, shorts in STREET_TYPES.items() for short in shorts.split()
}

SEXES = dict.fromkeys(
    ["M", "MALE", "MAN", "BOY", "H", "HOMME", "HOMBRE", "MASCULIN", "MASCULINO", "MANNLICH", "MASCHIO", "М", "男"], "M"
) | dict.fromkeys(
    ["F", "FEMALE", "WOMAN", "GIRL", "W", "V", "K", "FEMME", "MUJER", "FEMININ", "FEMENINO", "FEMININO", "WEIBLICH"]
    + ["FEMMINA", "VROUW", "Ж", "女"],
    "F",
)
_TRUTHS = {"Y": "1", "YES": "1", "TRUE": "1", "N": "0", "NO": "0", "FALSE": "0"}

# Calling codes are prefix-free: 1 and 7 stand alone, these have two digits, and the rest have three.
_COUNTRY = r"^(?:\+|00)(?:[17]|2[07]|3[0-469]|4[013-9]|5[1-8]|6[0-6]|8[1246]|9[0-58]|[0-9]{3})"


def mend(values: pl.Series, pattern: str, change: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Apply `change` only to the values that match `pattern`, since most values need no slow step."""
    at = values.str.contains(pattern).arg_true()
    if len(at) == len(values):
        return change(values)
    return values.clone().scatter(at, change(values.gather(at))) if len(at) else values


def blank_to_null(values: pl.Series) -> pl.Series:
    blank = values == ""
    return values.set(blank, None) if blank.any() else values


def maybe_padded(values: pl.Series) -> pl.Series:
    """False where a value starts with visible ASCII. That is much quicker to find than what stripping would leave."""
    return ((values < "!") | (values >= "\x7f")).fill_null(True)


def fold(values: pl.Series) -> pl.Series:
    """Upper case without accents. The marks of scripts that spell with them, such as Devanagari, stay."""

    def unaccented(text: pl.Series) -> pl.Series:
        text = text.str.replace_all(_DROPPED, "").str.normalize("NFKD").str.replace_all("[\u0300-\u036f]", "")
        return text.str.to_uppercase().str.replace_many(_LETTERS).str.normalize("NFC")

    return mend(values, r"[^\x00-\x7f]", unaccented).str.to_uppercase()


def words(values: pl.Series) -> pl.Series:
    """Folded words between single spaces: "d'Arcy-Zoë" is "DARCY ZOE"."""

    def spaced(text: pl.Series) -> pl.Series:
        text = text.str.replace_many(["'", "`"], [""])
        text = text.str.replace_all(r"[\x00-/:-@\[-`{-\x7f]+", " ")
        return mend(text, r"[^\x00-\x7f]", lambda s: s.str.replace_all(r"[^\pL\pN\pM]+", " ")).str.strip_chars(" ")

    return blank_to_null(mend(fold(values), "[^A-Z0-9 ]|^ | $|  ", spaced))


def address(values: pl.Series) -> pl.Series:
    """As `words`, with one spelling for each street type. A leading "St" is a saint."""

    def spelled(text: pl.Series) -> pl.Series:
        text = mend(text, "(?:^|[0-9] )ST [A-Z]{3}", lambda s: s.str.replace("(^|[0-9] )ST ", "${1}SAINT "))
        # Doubled spaces give each word its own pair, so that neighbours can both be replaced.
        text = " " + text.str.replace_all(" ", "  ", literal=True) + " "
        text = text.str.replace_many({f" {old} ": f" {new} " for old, new in _ADDRESS_WORDS.items()})
        return text.str.replace_all("  ", " ", literal=True).str.strip_chars(" ").rename(values.name)

    text = mend(words(values), "[A-Z]STR(?: |$)", lambda s: s.str.replace("([A-Z])STR( |$)", "${1}STRASSE$2"))
    return mend(text, f"(?:^| )(?:{'|'.join(_ADDRESS_WORDS)})(?: |$)", spelled)


def whole(values: pl.Series) -> pl.Series:
    """Undo what a column of floats does to a whole number: "4217.0" and "4.217E+3" are "4217"."""

    def expanded(text: pl.Series) -> pl.Series:
        return text.cast(pl.Float64).round().cast(pl.Int64, strict=False).cast(pl.String).fill_null(text)

    values = mend(values.str.strip_chars(), "^[0-9]+[.,]00?$", lambda s: s.str.replace("[.,]0+$", ""))
    return mend(values, r"^[0-9](?:\.[0-9]+[eE]\+?|[eE]\+)[0-9]{1,2}$", expanded)


def _unpadded(values: pl.Series) -> pl.Series:
    return mend(values, "^0[0-9]+$", lambda s: s.str.strip_chars_start("0").str.pad_start(1, "0"))


def code(values: pl.Series) -> pl.Series:
    """Letters and digits alone. A number loses its leading zeros, as it does in a workbook."""
    text = mend(values, "[^A-Z0-9]", lambda s: words(whole(s)).str.replace_all(" ", "", literal=True))
    return blank_to_null(_unpadded(text))


def postcode(values: pl.Series) -> pl.Series:
    """As `code`, without the extension of a ZIP+4 code, which the other file seldom has."""
    return code(mend(values, "^[0-9]{5}-[0-9]{4}$", lambda s: s.str.head(5)))


def category(values: pl.Series) -> pl.Series:
    """As `words`, except that a sign is kept (A+ is not A-), and numbers and yes/no have one form."""
    values = whole(values)
    text = _unpadded(words(values))
    if text.drop_nulls().is_in(list(_TRUTHS)).all():
        return text.replace(_TRUTHS)
    before = values.str.extract("^(-)[0-9]").fill_null("")
    after = values.str.extract("[A-Za-z0-9]([+-])$").fill_null("")
    return before + text + after


def phone(values: pl.Series) -> pl.Series:
    """The national number: no extension, calling code or trunk prefix."""
    text = fold(whole(values)).str.replace("(?:X|EXT|#)[. ]*[0-9]{1,5}$", "").str.replace_all("[^0-9+]", "")
    text = text.str.replace(_COUNTRY, "").str.replace_all("+", "", literal=True).str.strip_chars_start("0")
    return blank_to_null(mend(text, "^1[0-9]{10}$", lambda s: s.str.slice(1)))


def email(values: pl.Series) -> pl.Series:
    text = mend(values, r"[^\x00-\x7f]", lambda s: s.str.normalize("NFKC")).str.to_lowercase()
    text = mend(text, "[<:]", lambda s: s.str.replace("^.*(?:<|mailto:)([^>]*)>?", "$1"))
    return blank_to_null(text.str.strip_chars(" \t\r\n-.,;?"))


def sex(values: pl.Series) -> pl.Series:
    """M or F. Codes 1 and 2 follow ISO 5218; 0 and 1 have no standard, and stay as they are."""
    text = _unpadded(words(whole(values)))
    found = set(text.drop_nulls().unique())
    meanings: dict[str, str | None] = {**SEXES, "U": None, "9": None}
    if {"H", "M"} <= found and "F" not in found:  # hombre and mujer
        meanings["M"] = "F"
    if "2" in found or "0" not in found:
        meanings |= {"1": "M", "2": "F", "0": None}
    return text.replace(meanings)
