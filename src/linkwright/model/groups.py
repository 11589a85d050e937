"""The odds that two groups of records are one entity, from all that the groups hold, disagreement included."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linkwright.arrays import Floats, Ints
from linkwright.block.scan import Scope
from linkwright.compare.cells import MAX_LEVELS, MISSING, PARTIAL
from linkwright.compare.comparer import Comparer
from linkwright.model import kernels
from linkwright.model.mixture import Mixture
from linkwright.model.weights import reference
from linkwright.sorting import order_by
from linkwright.work import spread, stretches

MOST_ROWS = 6  # of each group that are compared
_POWER = 0.5
_CUT = ("initial", "precision:month", "precision:year")


@dataclass(frozen=True)
class Members:
    """Group g has the rows `rows[starts[g] : starts[g] + sizes[g]]`."""

    rows: Ints
    starts: Ints
    sizes: Ints

    @classmethod
    def of(cls, group: Ints, rows: Ints, groups: int = 0) -> "Members":
        """`rows[i]` is in `group[i]`. Within a group, rows keep their order."""
        sizes = np.bincount(group, minlength=groups)
        return cls(rows[order_by(group)], np.cumsum(sizes) - sizes, sizes)


def crossed(x: Members, y: Members, g: Ints, h: Ints, most: int | None = None) -> tuple[Ints, Ints, Ints]:
    """Each row of group g[k] with each of h[k], or of their first `most` rows: the two rows, and k."""
    across, down = (
        np.minimum(y.sizes[h], most or np.iinfo(np.int32).max),
        np.minimum(x.sizes[g], most or np.iinfo(np.int32).max),
    )
    counts = across * down
    k = np.repeat(np.arange(len(g)), counts)
    i, j = np.divmod(np.arange(len(k)) - (np.cumsum(counts) - counts)[k], across[k])
    return x.rows[x.starts[g][k] + i], y.rows[y.starts[h][k] + j], k


@dataclass(frozen=True)
class Evidence:
    """A field's likelihood ratio for two groups is a mean of its ratios over the pairs of rows that both have it.

    The plain mean would be right if one row of each group held the true value, and the geometric mean if all rows
    were equally good. Between them, one agreeing pair counts for much, but cannot hide many that disagree. For two
    single records this gives the pair's own log odds, plus `shift`.
    """

    scope: Scope
    comparer: Comparer
    mixture: Mixture
    shift: float = 0.0

    def log_odds(self, x: Members, y: Members, g: Ints, h: Ints) -> Floats:
        parts = stretches(len(g), min(max(len(g) // 2 + 1, 256), 4096))
        return np.concatenate(spread(lambda part: self._log_odds(*crossed(x, y, g[part], h[part], MOST_ROWS)), parts))

    def _log_odds(self, i: Ints, j: Ints, k: Ints) -> Floats:
        mixture, count = self.mixture, k.max(initial=-1) + 1
        cells = self.comparer.compare(self.scope.a, self.scope.b, i, j)[2]
        totals = np.empty((count, len(mixture.shapes), len(mixture.classes)))
        kernels.means(mixture.entries(cells), cells, np.searchsorted(k, np.arange(count + 1)), *self._tables, totals)
        return mixture.odds_of(mixture.log_sizes[:, None] + np.log(totals).sum(axis=1).T / _POWER) + self.shift

    @cached_property
    def _tables(self) -> tuple[Ints, Ints, Floats]:
        """Each table's field, how well each of that field's cells speaks for its groups, and the ratios to average.

        An initial or a partial date fits several people, so it speaks only if no whole values can: "A" must not make
        Ada a match for Alec. Gaps speak last of all, which matters only to a model that gives them a weight.
        """
        fields, tables = np.array([axes[-1].field for axes in self.mixture.shapes], int), self.mixture.log_tables
        ranks = np.full((len(fields), MAX_LEVELS), 2, np.uint8)
        ranks[:, MISSING] = 0
        for own, f in zip(ranks, fields, strict=True):
            levels = self.comparer.comparisons[f].field.levels or ()
            own[[at for at, text in enumerate(levels, PARTIAL) if text in _CUT]] = 1
        return fields, ranks, np.exp(_POWER * (tables - tables[:, [reference(self.mixture)]]))
