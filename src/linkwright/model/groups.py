"""The odds that two groups of records are one entity, from all that the groups hold, disagreement included."""

from dataclasses import dataclass

import numpy as np

from linkwright.arrays import Floats, Ints
from linkwright.block.scan import Scope
from linkwright.compare.cells import BINS, PARTIAL
from linkwright.compare.comparer import Comparer
from linkwright.model.mixture import Mixture
from linkwright.model.weights import reference
from linkwright.sorting import order_by
from linkwright.work import spread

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
        parts = [slice(start, start + 4096) for start in range(0, max(len(g), 1), 4096)]
        return np.concatenate(spread(lambda part: self._log_odds(*crossed(x, y, g[part], h[part], MOST_ROWS)), parts))

    def _log_odds(self, i: Ints, j: Ints, k: Ints) -> Floats:
        mixture, count = self.mixture, k.max(initial=-1) + 1
        cells = self.comparer.compare(self.scope.a, self.scope.b, i, j)[2]
        entries, base = mixture.entries(cells), reference(mixture)
        ratios = np.exp(_POWER * (mixture.log_tables - mixture.log_tables[:, [base]])).T
        log_joint = np.repeat(mixture.log_sizes[:, None], count, axis=1)
        for table, axes in enumerate(mixture.shapes):
            present = self._telling(axes[-1].field, cells[:, axes[-1].field] // BINS, k, count)
            pair, rows = k[present], entries[present, table]
            pairs = np.bincount(pair, minlength=count)
            for c in np.delete(np.arange(len(ratios)), base):
                total = np.bincount(pair, ratios[c, rows], count)
                log_joint[c] += np.log(np.where(pairs > 0, total / np.maximum(pairs, 1), 1)) / _POWER
        return mixture.odds_of(log_joint) + self.shift

    def _telling(self, f: int, levels: Ints, k: Ints, count: int) -> Ints:
        """The pairs of rows that speak for their groups on one field. An initial or a partial date fits several people,
        so it speaks only if no whole values can: "A" must not make Ada a match for Alec. Gaps speak last of all,
        which matters only to a model that gives them a weight."""
        cut = [at for at, text in enumerate(self.comparer.comparisons[f].field.levels or (), PARTIAL) if text in _CUT]
        present = levels > 0
        if cut:
            whole = present & ~np.isin(levels, cut)
            present &= whole | (np.bincount(k[whole], minlength=count) == 0)[k]
        return np.flatnonzero(present | (np.bincount(k[present], minlength=count) == 0)[k])
