"""Numbers as people write them, to text that casts to Float64."""

import polars as pl

from linkwright.records.clean import fold

# Forms that only one convention can produce. "1,234" and "1.234" are in neither.
_DECIMAL_COMMA = r",(?:[0-9]{1,2}|[0-9]{4,})$|\.[0-9]{3}[.,]|(?:^-?0|[0-9]{4}),[0-9]+$"
_DECIMAL_POINT = r"\.(?:[0-9]{1,2}|[0-9]{4,})$|,[0-9]{3}[.,]|(?:^-?0|[0-9]{4})\.[0-9]+$"


def numbers(values: pl.Series, *, whole: bool = False) -> pl.Series:
    """The decimal mark is settled from the whole column. Null where a value is not a finite number.

    With `whole`, "1.984" has a thousands separator, and the house number "12A" or "12-14" is 12.
    """
    number = values.cast(pl.Float64, strict=False)
    if number.null_count() > values.null_count() or (whole and values.str.contains(r"\.[0-9]{3}$").any()):
        number = _written(values, whole)
    x = pl.col("x")
    is_whole = (x == x.round()) & (x.abs() < 1e18)
    text = pl.when(is_whole).then(x.cast(pl.Int64, strict=False).cast(pl.String)).otherwise(x.cast(pl.String))
    return number.round(9).to_frame("x").select(pl.when(x.is_finite()).then(text)).to_series()


def _written(values: pl.Series, whole: bool) -> pl.Series:
    text = fold(values).str.strip_chars().str.replace("−", "-", literal=True)
    text = text.str.replace(r"^\((.*)\)$", "-$1").str.replace("^([^-]*[0-9])-$", "-$1")
    text = text.str.replace_all("[$€£¥₹₩₽%'#]", "").str.replace_all(" ([0-9]{3})", "$1")
    text = text.str.replace("^(-?)[A-Z]{1,3}[. ] *(-?[0-9])", "$1$2").str.replace("([0-9]) *[A-Z]+$", "$1")
    text = text.str.strip_chars().str.replace("^- +", "-")
    if text.str.contains(_DECIMAL_COMMA).sum() > text.str.contains(_DECIMAL_POINT).sum():
        text = text.str.replace_all(r"\.([0-9]{3})", "$1").str.replace(",", ".", literal=True)
    else:
        text = text.str.replace_all(",([0-9]{2},)?([0-9]{3})", "$1$2").str.replace(",([0-9]{3})", "$1")
    if not whole:
        return text.cast(pl.Float64, strict=False)
    number = text.str.replace(r"^([0-9]{1,3})\.([0-9]{3})$", "$1$2").cast(pl.Float64, strict=False)
    return number.fill_null(text.str.extract("^([0-9]+) ?[-/ ]").cast(pl.Float64))
