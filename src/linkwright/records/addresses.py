"""The parts of a one-line address."""

import polars as pl

from linkwright.records.clean import STREET_TYPES, address, blank_to_null, mend

PARTS = ("house_number", "street", "street_name", "street_type", "unit")

_UNIT = "(?:^| )(?:APARTMENT|UNIT|SUITE|FLAT|ROOM|APP) ([A-Z]?[0-9]+[A-Z]?|[A-Z])(?: |$)"
_NUMBER = "([0-9]+[A-Z]?)"
_TYPES = "|".join(STREET_TYPES)


def part(which: str, values: pl.Series) -> pl.Series:
    """One of PARTS, from addresses as written. `street` is the name with its type, and without a town after it."""
    marked = values.str.replace(r"(?i)(?:(?:apt|unit|suite)\W*)?#\s*", " UNIT ")
    # "4-12 Main St" and "4/12 Main St" are unit 4 at number 12.
    marked = mend(marked, "^[0-9]+[A-Za-z]? ?[-/] ?[0-9]", lambda s: "UNIT " + s)
    if which == "unit":
        return address(marked).str.extract(_UNIT)
    # The street ends at the first comma after a word, unless that comma follows the unit or precedes the number.
    marked = marked.str.replace(r"(?i)^((?:flat|unit|apt|apartment|suite)\W+\w+) *,", "$1 ")
    marked = marked.str.replace(r"(\pL{2}[^,]*), *([0-9]+[A-Za-z]? *(?:,|$))", "$1 $2")
    marked = marked.str.replace(r"^([^\pL]*(?:\pL[^\pL]+)?\pL{2}[^,]*),.*", "$1")
    text = address(marked).str.replace(_UNIT, " ").str.strip_chars()
    leading = text.str.extract(f"^{_NUMBER}(?: |$)")
    if which == "house_number":
        return leading.fill_null(text.str.extract(f" {_NUMBER}$"))
    street = text.str.replace(f"^{_NUMBER}(?: |$)", "").zip_with(
        leading.is_not_null(), text.str.replace(f" {_NUMBER}$", "")
    )
    if which == "street_type":
        return street.str.extract(f"^.* ({_TYPES})(?: |$)")
    if which == "street_name":
        street = street.str.replace(f"^(.*) (?:{_TYPES})( |$)", "$1$2")
    return blank_to_null(street)
