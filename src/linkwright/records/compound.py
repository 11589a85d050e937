"""Canonical forms of values that have several parts: points on the earth, and lists."""

import polars as pl

from linkwright.records.clean import blank_to_null, words

_DEGREES = r"([-+]?[0-9]*\.?[0-9]+)"


def location(values: pl.Series) -> pl.Series:
    """Latitude and longitude in decimal degrees, to about a metre. 0, 0 is what geocoders write when they fail."""
    parts = values.str.extract_groups(rf"^[\s(\[]*{_DEGREES}[\s,;|]+{_DEGREES}[\s)\]]*$").struct.unnest()
    north, east = (pl.nth(at).cast(pl.Float64).round(5) for at in range(2))
    valid = (north.abs() <= 90) & (east.abs() <= 180) & ((north != 0) | (east != 0))
    text = [part.cast(pl.Decimal(scale=5)).cast(pl.String) for part in (north.clip(-90, 90), east.clip(-180, 180))]
    return parts.select(pl.when(valid).then(pl.concat_str(text, separator=" "))).to_series().rename(values.name)


def items(values: pl.Series) -> pl.Series:
    """The items between commas, semicolons or bars, each as one word, without repeats and in order."""
    lists = values.str.replace_all("[,;]", "|").str.split("|").to_frame("item").with_row_index("row").explode("item")
    lists = lists.with_columns(words(lists["item"]).str.replace_all(" ", "", literal=True))
    joined = lists.group_by("row", maintain_order=True).agg(pl.col("item").drop_nulls().unique().sort().str.join(" "))
    return blank_to_null(joined["item"]).rename(values.name)
