"""A mixture from starting values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations

import numpy as np

from linkwright.arrays import Floats
from linkwright.block.count import Tally
from linkwright.compare.cells import BINS
from linkwright.errors import SpecError
from linkwright.model.classic.coding import AGREE, Coding, shares, unit, with_agreement
from linkwright.model.classic.notation import Terms, groups
from linkwright.model.classic.table import Spread, Table
from linkwright.model.mixture import Class, Factor, Mixture, probability

MAX_TABLE = 5_000


@dataclass(frozen=True)
class Values:
    """p, and each field's m and u by state."""

    p: float
    m: Sequence[Floats]
    u: Sequence[Floats]


@dataclass(frozen=True)
class Shape:
    """A model before it has values. `spreads` has the frequency priors of matches and non-matches, by field."""

    fields: tuple[Coding, ...]
    terms: Sequence[Terms]
    tally: Tally
    spreads: dict[Coding, tuple[Floats, Floats]]
    smoothing: float

    @property
    def pairs(self) -> float:
        return float(self.tally.counts.sum())

    def mixture(self, values: Values, *, counting: bool = False) -> Mixture:
        """Every class starts with independent fields. `counting` smooths only the cells that are empty."""
        pairs = max(self.pairs, 1)
        named = [("matches", values.p * pairs, values.m), ("non-matches", (1 - values.p) * pairs, values.u)]
        if len(self.terms) > 2:
            share = min(values.p, (1 - values.p) / len(self.terms))
            extra = [(name, share * pairs, start) for name, start in self._further_classes(values)]
            named[1:] = [("other non-matches", named[1][1] - share * pairs * len(extra), values.u), *extra]
        return self._built(named, counting)

    def _built(self, named: Sequence[tuple[str, float, Sequence[Floats]]], counting: bool = False) -> Mixture:
        overall = [shares(each, self.tally) for each in self.fields]
        classes: list[Class] = []
        factors: list[Factor] = []
        for k, (name, size, start) in enumerate(named):
            first = len(factors)
            for group in groups(self.terms[k]):
                fields = tuple(self.fields[f] for f in group)
                if (cells := np.prod([float(len(each.states)) for each in fields])) > MAX_TABLE:
                    raise SpecError(
                        f"The interactions of {', '.join(each.name for each in fields)} make a table of {cells:,.0f} "
                        f"cells, and the limit is {MAX_TABLE:,}. Use fewer fields or levels in them."
                    )
                terms = tuple(tuple(map(group.index, term)) for term in self.terms[k] if term[0] in group)
                joint, prior = (reduce(np.multiply.outer, [each[f] for f in group]) for each in (start, overall))
                factors.append(Table(fields, joint, terms, self.smoothing * prior, counting))
            factors += [Spread(each, priors[k > 0], priors[k > 0]) for each, priors in self.spreads.items()]
            classes.append(Class(name, k == 0, size, tuple(range(first, len(factors)))))
        return Mixture(tuple(classes), tuple(factors))

    def _further_classes(self, values: Values) -> list[tuple[str, list[Floats]]]:
        """Housemates agree on family and place. Any other class takes two fields that non-matches agree on together."""
        home = [f for f, each in enumerate(self.fields) if each.role != "person"]
        seeds = [("same household", home)] if 0 < len(home) < len(self.fields) else []
        two = self._built([("", values.p, values.m), ("", 1 - values.p, values.u)])
        weights = self.tally.counts * probability(-two.log_odds(self.tally.cells))
        agree = np.array([each.at(self.tally.cells) == AGREE for each in self.fields], float)
        both = (agree * weights) @ agree.T
        chance = np.outer(both.diagonal(), both.diagonal()) / max(weights.sum(), 1e-9)
        excess = (both - chance) / np.sqrt(chance + 1)
        for f, g in sorted(combinations(range(len(self.fields)), 2), key=lambda pair: -excess[pair]):
            if not (seeds and {f, g} <= set(seeds[0][1])):
                seeds.append((f"alike in {self.fields[f].name} and {self.fields[g].name}", [f, g]))
        seeds += [(f"class {k + 1}", [k % len(self.fields)]) for k in range(len(seeds) + 2, len(self.terms))]
        return [
            (name, [(values.m if f in shared else values.u)[f] for f in range(len(self.fields))])
            for name, shared in seeds[: len(self.terms) - 2]
        ]


def frequency_priors(bins: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """Matches agree on a value in proportion to its frequency f, and strangers to f squared. Left unfitted, these
    give the conventional weight, log(m / f)."""
    pooled = counts.sum(axis=0)
    return unit(np.bincount(bins, pooled, BINS)), unit(np.bincount(bins, pooled**2, BINS))


def scattered(values: Values, rng: np.random.Generator) -> Values:
    """Another start: m anywhere well above u, and u and p off by up to a few times."""
    u = [
        with_agreement(each, min(each[AGREE] * np.exp(rng.normal(0, 0.7)), (1 + each[AGREE]) / 2)) for each in values.u
    ]
    m = [
        with_agreement(x, y[AGREE] + (1 - y[AGREE]) * rng.uniform(0.6, 0.99)) for x, y in zip(values.m, u, strict=True)
    ]
    return Values(values.p * rng.uniform(0.1, 1), m, u)
