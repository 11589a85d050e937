"""A small weighted sample of a column's distinct values, which stands for its rows whatever their order."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from linkwright.arrays import Floats
from linkwright.records import clean, dates
from linkwright.records.table import Table

SIZE = 600

# Text that stands for a gap in any column, and text that does so except where it is somebody's name.
GAP_WORDS = (
    *("unknown", "unk", "not known", "not stated", "not given", "not recorded", "not available", "not applicable"),
    *("not provided", "missing", "refused", "n/a", "#n/a", "n.a.", "n/k", "<na>", "(null)", "(blank)", "\\n", "tbd"),
    *("no name", "noname", "fnu", "lnu", "nmn", "no fixed abode", "no fixed address", "xxx", "xxxx", "xxxxx"),
    *("inconnu", "inconnue", "unbekannt", "desconocido", "onbekend", "sconosciuto", "undefined"),
)
GAP_NAMES = ("na", "null", "nan", "nat", "none", "nil")


@dataclass(frozen=True)
class Sample:
    """`values[i]` stands for the share `weights[i]` of the `filled` rows. Words for a gap are left out."""

    values: pl.Series
    weights: Floats
    distinct: int
    filled: int

    def share(self, flags: pl.Series) -> float:
        return float(self.weights @ flags.fill_null(False).to_numpy())

    def matching(self, pattern: str) -> float:
        return self.share(self.values.str.contains(pattern))

    def quantile(self, numbers: pl.Series, q: float) -> float:
        """Over the rows where `numbers` is not null; NaN if there is none."""
        x = numbers.cast(pl.Float64).to_numpy()
        known = ~np.isnan(x)
        return (
            float(np.quantile(x[known], q, weights=self.weights[known], method="inverted_cdf"))
            if known.any()
            else np.nan
        )

    @cached_property
    def words(self) -> pl.Series:
        return clean.words(self.values)

    @cached_property
    def numbers(self) -> pl.Series:
        return self.values.cast(pl.Float64, strict=False)

    @cached_property
    def years(self) -> pl.Series:
        """The year of each value that can be read as a date."""
        found = dates.dates(self.values, dates.date_order(self.values) or "dmy")
        found = dates.with_century(found, found.clear())
        return found.str.head(4).set(~dates.possible(found), None).cast(pl.Int32)


def sample(table: Table, header: str) -> Sample:
    """Priority sampling (Duffield, Lund and Thorup, 2007), with each value's hash as its random number."""
    column = table.column(header)
    values, counts = column.values, column.counts().astype(np.float64)
    distinct, filled = len(values), int(counts.sum())
    if distinct > SIZE:
        priority = counts / (values.hash(0).to_numpy() + 1.0) * 2.0**64
        top = np.argpartition(-priority, SIZE)
        values, counts = values.gather(top[:SIZE]), np.maximum(counts[top[:SIZE]], priority[top[SIZE]])
    frame = pl.DataFrame({"value": values.str.strip_chars(), "count": counts}).sort("value", "count")
    value = pl.col("value")
    real = frame.filter(value.str.contains(r"[\pL\pN]") & ~value.str.to_lowercase().is_in(GAP_WORDS + GAP_NAMES))
    weights = real["count"].to_numpy()
    gaps = int(counts.sum() - weights.sum())
    distinct -= frame.height - real.height
    return Sample(real["value"], weights / max(weights.sum(), 1), distinct, max(filled - gaps, distinct))


def pooled(samples: list[Sample]) -> Sample:
    """Several files' samples as one, in which each file counts the same."""
    if len(samples) == 1:
        return samples[0]
    weights = np.concatenate([one.weights for one in samples])
    return Sample(
        pl.concat([one.values for one in samples]),
        weights / (weights.sum() or 1),
        max(one.distinct for one in samples),
        max(one.filled for one in samples),
    )
