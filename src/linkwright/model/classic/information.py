"""What the patterns can say about a model's free parameters: whether they identify them, and how precisely."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np

from linkwright.arrays import Floats, Ints
from linkwright.compare.cells import MISSING, distinct
from linkwright.model.classic.coding import AGREE, Coding, unit
from linkwright.model.classic.table import Table, m_and_u, tables
from linkwright.model.em import Patterns
from linkwright.model.mixture import Mixture, log_sum

_STEP = 1e-4
_DRAWS = 30_000  # from each class
_ROWS = 1 << 22  # entries of a matrix of scores that are held at once


@dataclass(frozen=True)
class Parameter:
    """The log of class k's size, or a log-linear effect in its factor `at`, which raises the cells in `effect`."""

    k: int
    at: int | None = None
    effect: tuple[int | slice, ...] = ()

    def moved(self, mixture: Mixture, step: float) -> Mixture:
        if self.at is None:
            return mixture.resized(mixture.sizes * np.exp(step * (np.arange(len(mixture.classes)) == self.k)))
        table, factors = tables(mixture, self.k)[self.at], list(mixture.factors)
        joint = table.joint.copy()
        joint[self.effect] *= np.exp(step)
        factors[self.at] = replace(table, joint=unit(joint))
        return Mixture(mixture.classes, tuple(factors))


def free_parameters(mixture: Mixture, held: Collection[str], cells: Ints | None = None) -> list[Parameter]:
    """All but those that are fixed for a field or `held` for all. With `cells`, only for the states that they show."""
    found = [Parameter(k) for k in range(len(mixture.classes)) if k != 1 and (k or "p" not in held)]
    for k in range(len(mixture.classes)):
        for at, table in tables(mixture, k).items():
            for effect in _effects(table, cells):
                fields = [each for each, state in zip(table.fields, effect, strict=True) if isinstance(state, int)]
                if k > 1 or len(fields) > 1 or "mu"[k] not in (*held, *fields[0].setting.fix):
                    found.append(Parameter(k, at, effect))
    return found


def _effects(table: Table, cells: Ints | None) -> Iterator[tuple[int | slice, ...]]:
    """Each field's last state is the baseline."""
    states = [
        [s for s in range(len(each.states)) if cells is None or (each.at(cells) == s).any()][:-1]
        for each in table.fields
    ]
    terms = {part for term in table.terms for size in range(len(term)) for part in combinations(term, size + 1)}
    for term in sorted(terms):
        yield from product(*(each if axis in term else [slice(None)] for axis, each in enumerate(states)))


def information(mixture: Mixture, free: Sequence[Parameter], cells: Ints, counts: Sequence[Floats]) -> Floats:
    """The sum over pairs of the outer product of their scores. `counts` are the pairs of unknown status, and then
    any known matches and known non-matches."""
    slopes = [
        None
        if each.at is None
        else np.subtract(*(each.moved(mixture, step).factors[each.at].log_table for step in (_STEP, -_STEP))).ravel()
        for each in free
    ]
    total, share = np.zeros((len(free), len(free))), unit(mixture.sizes)
    possible = (np.ones(len(share), bool), mixture.is_match, ~mixture.is_match)
    for pairs, classes in zip(counts, possible, strict=False):
        rows = np.flatnonzero(pairs)
        for part in np.array_split(rows, 1 + len(rows) * len(free) // _ROWS):
            log_joint = np.where(classes[:, None], mixture.log_joint(mixture.entries(cells[part])), -np.inf)
            posterior = np.exp(log_joint - log_sum(log_joint))
            place = {at: table.at(cells[part]) for k in range(len(share)) for at, table in tables(mixture, k).items()}
            scores = np.empty((len(free), len(part)))
            for row, (each, slope) in enumerate(zip(free, slopes, strict=True)):
                if each.at is None or slope is None:
                    scores[row] = posterior[each.k] - share[each.k]
                else:
                    scores[row] = posterior[each.k] * slope[place[each.at]] / (2 * _STEP)
            total += (scores * pairs[part]) @ scores.T
    return total


def expected_information(mixture: Mixture, free: Sequence[Parameter], seen: Patterns) -> Floats:
    """Fisher's information, with the gaps and the share of labels that were `seen`. The patterns are drawn from the
    model: the observed ones would give a wrong answer wherever it fits them badly."""
    rng, count = np.random.default_rng(0), len(mixture.classes)
    own = [tables(mixture, k) for k in range(count)]
    plain = Mixture(
        tuple(replace(c, factors=tuple(t)) for c, t in zip(mixture.classes, own, strict=True)), mixture.factors
    )
    flattened = {at: replace(table, joint=unit(np.sqrt(table.joint))) for each in own for at, table in each.items()}
    proposal = Mixture(plain.classes, tuple(flattened.get(at, each) for at, each in enumerate(mixture.factors)))
    cells = np.zeros((count, _DRAWS, seen.cells.shape[1]), np.uint8)
    for k, each in enumerate(own):
        for at, table in each.items():
            drawn = rng.choice(table.joint.size, _DRAWS, p=flattened[at].joint.ravel())
            for field, states in zip(table.fields, np.unravel_index(drawn, table.joint.shape), strict=True):
                cells[k, :, field.field] = field.cells[states]
    full = cells.reshape(count * _DRAWS, -1)
    entries = plain.entries(full)
    mass = np.exp(plain.log_joint(entries) - log_sum(proposal.resized([_DRAWS] * count).log_joint(entries)))
    sides = [mass[0], mass[1:].sum(axis=0)]
    labelled = [
        min(np.sum(n) / max(side.sum(), 1e-9), 1)
        for n, side in zip((seen.matches, seen.non_matches), sides, strict=True)
    ]
    if not seen.counts.any():
        labelled = [1, 1]
    known = [share * side for share, side in zip(labelled, sides, strict=True)]
    real = seen.cells[rng.choice(len(seen.cells), len(full), p=unit(seen.counts + seen.matches + seen.non_matches))]
    for field in (field for table in own[0].values() for field in table.fields):
        full[field.at(real) >= len(field.states), field.field] = MISSING
    found, which = distinct(full)
    counts = [np.maximum(sum(sides) - sum(known), 0), *known]
    return information(plain, free, found, [np.bincount(which, each) for each in counts])


def determined(mixture: Mixture, free: Sequence[Parameter], fields: Sequence[Coding], width: int) -> int:
    """How many of the parameters any amount of data could determine: the information's rank at a random point."""
    rng, factors = np.random.default_rng(0), list(mixture.factors)
    for k in range(len(mixture.classes)):
        for at, table in tables(mixture, k).items():
            factors[at] = replace(table, joint=unit(np.ones(table.joint.shape)))
    point = Mixture(mixture.classes, tuple(factors)).resized(rng.uniform(1, 2, len(mixture.classes)))
    for each in free_parameters(point, ()) + [Parameter(k, at, (AGREE,)) for k in (0, 1) for at in tables(point, k)]:
        point = each.moved(point, rng.normal(0, 0.8))
    cells = np.zeros((200 + 20 * len(free), width), np.uint8)
    for field in fields:
        cells[:, field.field] = rng.choice(field.cells[: len(field.states)], len(cells))
    matrix = _correlation(information(point, free, cells, [np.ones(len(cells))]))[0]
    return int((np.linalg.eigvalsh(matrix) > 1e-12).sum())


def standard_errors(mixture: Mixture, free: Sequence[Parameter], matrix: Floats, fields: Sequence[Coding]) -> Floats:
    """For p, then each field's m and u in turn, by the delta method. What is fixed has 0."""

    def values(model: Mixture) -> Floats:
        return np.array([unit(model.sizes)[0], *(x[AGREE] for each in fields for x in m_and_u(model, each))])

    base = values(mixture)
    slopes = np.array([(values(each.moved(mixture, _STEP)) - base) / _STEP for each in free]).reshape(-1, len(base))
    matrix, scale = _correlation(matrix)
    slopes = slopes / scale[:, None]
    return np.sqrt(np.maximum((slopes * np.linalg.solve(matrix + 1e-10 * np.eye(len(free)), slopes)).sum(axis=0), 0))


def _correlation(matrix: Floats) -> tuple[Floats, Floats]:
    scale = np.sqrt(np.maximum(matrix.diagonal(), 1e-12))
    return matrix / np.outer(scale, scale), scale
