"""Files whose pairs are drawn from a known model, for testing the papers' estimators."""

from dataclasses import dataclass

import numpy as np
import polars as pl

import linkwright as lw
from linkwright.spec.types import Field, Reading, Spec

VALUES = 20


@dataclass
class Drawn:
    """Row i of `a` and of `b` share a key that no other row has, so that the block's pairs are independent.

    `outcomes` [pairs, fields] holds 1 for agreement, 0 for disagreement, -1 for a gap and 2 for a near miss.
    `classes` is 0 for a match.
    """

    outcomes: np.ndarray
    classes: np.ndarray
    roles: str = ""  # the fields that describe a place

    @property
    def names(self):
        return "abcdefgh"[: self.outcomes.shape[1]]

    def frames(self, values=None):
        rng, count = np.random.default_rng(1), len(self.outcomes)
        first = rng.integers(VALUES, size=self.outcomes.shape) if values is None else values
        other = (first + rng.integers(1, VALUES, size=first.shape)) % VALUES
        second = np.select([self.outcomes == 1, self.outcomes == 2], [first * 10, first * 10 + 1], other * 10)
        keys = {"rid": np.arange(count), "key": np.arange(count)}
        a = pl.DataFrame(keys | dict(zip(self.names, first.T * 10.0, strict=True)))
        b = pl.DataFrame(keys | dict(zip(self.names, np.where(self.outcomes < 0, np.nan, second).T, strict=True)))
        return a, b.fill_nan(None)

    def estimate(self, method="textbook", values=None, **options):
        near = (self.outcomes == 2).any(axis=0)
        fields = [
            Field(
                name,
                "number" if partial else "category",
                "place" if name in self.roles else "person",
                (Reading((name,), fillers=()),),
                ("within:1",) * int(partial),
            )
            for name, partial in zip([*self.names, "key"], [*near, False], strict=True)
        ]
        spec = Spec(fields=tuple(fields), blocking=(("key",),))
        options = {"tolerance": 1e-7, "max_iterations": 3000} | options
        return lw.estimate(*self.frames(values), id="rid", spec=spec, method=method, **options)

    def labels(self, first=None):
        """All the matches, or the status of the `first` pairs."""
        rows = np.flatnonzero(self.classes == 0) if first is None else np.arange(first)
        status = {} if first is None else {"match": self.classes[rows] == 0}
        return pl.DataFrame({"id_a": rows, "id_b": rows} | status)


def draw(shares, *agreement, pairs=20_000, seed=0, roles=""):
    """Independent fields. Class k has `shares[k]` of the pairs, and the chances `agreement[k]`."""
    rng = np.random.default_rng(seed)
    classes = rng.choice(len(shares), pairs, p=shares)
    chances = np.array(agreement)[classes]
    return Drawn((rng.random(chances.shape) < chances).astype(int), classes, roles)


def column(estimate, key):
    return [field[key] for field in estimate.fields.values() if not field.blocking]
