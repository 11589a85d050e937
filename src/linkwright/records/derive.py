"""Keys made from canonical values, for blocking and for derived fields."""

import re
from collections.abc import Callable

import jellyfish
import polars as pl

from linkwright.errors import SpecError
from linkwright.records.clean import blank_to_null, mend
from linkwright.records.names import roots


def _coded(code: Callable[[str], str]) -> Callable[[pl.Series], pl.Series]:
    """The codes are rules of Latin spelling, so text in any other script has none."""

    def apply(values: pl.Series) -> pl.Series:
        letters = mend(values, "[^A-Z]", lambda text: text.str.replace_all("[^A-Z]+", "")).fill_null("")
        return pl.Series([code(text) for text in letters.to_list()], dtype=pl.String)

    return apply


def _found(pattern: str) -> Callable[[pl.Series], pl.Series]:
    return lambda values: values.str.extract(pattern)


_DERIVED: dict[str, Callable[[pl.Series], pl.Series]] = {
    "initial": lambda values: values.str.head(1),
    "phonetic": _coded(jellyfish.metaphone),
    "soundex": _coded(jellyfish.soundex),
    "nysiis": _coded(jellyfish.nysiis),
    "root": roots,
    "year": _found("^([1-9][0-9]{3})(?:-|$)"),
    "month": _found("^[0-9]{4}-([0-9]{2})"),
    "day": _found("^[0-9]{4}-[0-9]{2}-([0-9]{2})"),
    "year_month": _found("^([1-9][0-9]{3}-[0-9]{2})"),
    "month_day": _found("^[0-9]{4}-([0-9]{2}-[0-9]{2})"),
    "year_day": lambda values: derive("year", values) + "-" + derive("day", values),
    "first_word": _found("^([^ ]+)"),
    "last_word": _found("([^ ]+)$"),
    "sorted_words": lambda values: values.str.split(" ").list.sort().list.join(" "),
    "digits": lambda values: values.str.replace_all("[^0-9]+", ""),
}
DATE_PARTS = ("year", "month", "day", "year_month", "month_day", "year_day")
NAMES = (*_DERIVED, "prefix:N", "suffix:N")
_SIZED = re.compile("(prefix|suffix):([1-9][0-9]{0,2})")


def is_derived(name: str) -> bool:
    return name in _DERIVED or bool(_SIZED.fullmatch(name))


def derive(name: str, values: pl.Series) -> pl.Series:
    """The key called `name` for each canonical value, or null where it has none."""
    if sized := _SIZED.fullmatch(name):
        found = (values.str.head if sized[1] == "prefix" else values.str.tail)(int(sized[2])).str.strip_chars(" ")
    elif name in _DERIVED:
        found = _DERIVED[name](values)
    else:
        raise SpecError(f'"{name}" is not a derived key. Choose from: {", ".join(NAMES)}.')
    return blank_to_null(found).rename(values.name)
