"""The model as a statistician reads it: m, u and the match weight of each level, and the terms of one pair's score."""

from graphlib import TopologicalSorter

import numpy as np
import polars as pl

from linkwright.arrays import Floats, Ints
from linkwright.compare.cells import BINS, DISAGREE, EXACT, MISSING, Axis
from linkwright.model.mixture import Class, Mixture, log_sum
from linkwright.model.saved import Model

BITS = 1 / np.log(2)
_NONE = 1e-4  # a share of gaps that the rounding of a saved model can hide


def weights(model: Model) -> pl.DataFrame:
    """A row for each level of each field: m over all matches, u among the `strangers`, and
    log2(m / u). Where value frequency counts, `common` and `rare` are the least and greatest
    weights of its usual values. Where gaps have an m and u of their own, they are a last level."""
    mixture, fields, gaps = model.mixture, len(model.fields), bool(model.method)
    matches = [each for each in mixture.classes if each.match]
    shares = np.array([each.size + 1e-9 for each in matches])
    m = np.average([_cells(mixture, each, fields, gaps) for each in matches], axis=0, weights=shares)
    others = strangers(model)
    u = np.average([_cells(mixture, mixture.classes[k], fields, gaps) for k in others], 0, list(others.values()))
    rows = []
    for f, field in enumerate(model.fields):
        last = (DISAGREE, MISSING) if max(m[f, MISSING], u[f, MISSING]) > _NONE else (DISAGREE,)
        for level in (*range(EXACT, len(field.labels)), *last):
            m_bins, u_bins = (each[f, level * BINS : (level + 1) * BINS] + 1e-30 for each in (m, u))
            usual = np.log2(m_bins / u_bins)[(m_bins >= 0.01 * m_bins.sum()) | (u_bins >= 0.25 * u_bins.sum())]
            weight = np.log2(m_bins.sum() / u_bins.sum())
            span = usual.min(initial=weight), usual.max(initial=weight)
            rows.append((field.name, field.labels[level], m_bins.sum(), u_bins.sum(), weight, *span))
    names = {"field": pl.String, "level": pl.String} | dict.fromkeys(("m", "u", "weight", "common", "rare"), pl.Float64)
    return pl.DataFrame(rows, names, orient="row")


def reference(mixture: Mixture) -> int:
    """The class that weights are stated against."""
    return int(np.argmax(np.where(mixture.is_match, -1, mixture.sizes)))


def strangers(model: Model) -> dict[int, float]:
    """The classes that u is stated for, with their shares. A method's further classes are free to take every pair
    that agrees on a field, which leaves the largest with a u of 0, so there u is over all the non-matches."""
    mixture = model.mixture
    among = np.flatnonzero(~mixture.is_match) if model.method else np.array([reference(mixture)])
    sizes = np.exp(mixture.log_sizes[among])
    return dict(zip(among.tolist(), (sizes / sizes.sum()).tolist(), strict=True))


def _cells(mixture: Mixture, which: Class, fields: int, gaps: bool) -> Floats:
    """[fields, 256]: each cell's probability when nothing is missing. With `gaps`, a gap counts too if the levels
    need it to add up to 1. Fields that one is given are taken as independent of each other."""
    own = {mixture.factors[at].axes[-1].field: mixture.factors[at] for at in which.factors}
    found = np.zeros((fields, 256))
    graph = {f: [axis.field for axis in factor.axes[:-1] if axis.field in own] for f, factor in own.items()}
    for f in TopologicalSorter(graph).static_order():
        factor = own[f]
        joint, firsts = np.exp(factor.log_table), []
        for at, axis in enumerate(factor.axes):
            start = 0 if gaps and axis.field == f and _gap_is_level(joint, axis) else BINS
            positions, first = np.unique(axis.lookup[start:], return_index=True)
            firsts.append((positions, first + start))
            if axis.field in graph[f]:
                share = np.bincount(axis.lookup, found[axis.field], joint.shape[at])
            else:
                share = np.isin(np.arange(joint.shape[at]), positions).astype(float)
            joint = joint * share.reshape([-1 if other == at else 1 for other in range(joint.ndim)])
        for at, (axis, (positions, first)) in enumerate(zip(factor.axes, firsts, strict=True)):
            if axis.field not in graph[f]:
                margin = joint.sum(axis=tuple(other for other in range(joint.ndim) if other != at))
                found[axis.field, first] = margin[positions] / margin.sum()
    return found


def _gap_is_level(joint: Floats, last: Axis) -> bool:
    """`joint` is already weighted along its other axes."""
    margin = joint.reshape(-1, joint.shape[-1]).sum(axis=0)
    present = margin[np.unique(last.lookup[BINS:])].sum()
    return bool(abs(margin[np.unique(last.lookup)].sum() - 1) < abs(present - 1) - _NONE / 2)


def terms(model: Model, cells: Ints) -> tuple[Floats, float, Class, Class]:
    """One pair's weight, in bits, for each field: its likeliest class of matches against the strangers. Also
    its whole weight, that class, and its likeliest class of non-matches. A joint table counts under its last field."""
    mixture = model.mixture
    layout = mixture.layout  # read directly, since loading a kernel takes a second and this is one pair
    rows = mixture.log_tables[np.take_along_axis(layout.steps, cells[layout.fields, None], 2).sum(axis=(1, 2))]
    log_joint = mixture.log_sizes + rows.sum(axis=0)
    weight = (float(mixture.odds_of(log_joint[:, None])[0]) - mixture.prior_log_odds) * BITS
    match = int(np.argmax(np.where(mixture.is_match, log_joint, -np.inf)))
    other = int(np.argmax(np.where(mixture.is_match, -np.inf, log_joint)))
    fields = [axes[-1].field for axes in mixture.shapes]
    log_u = [np.bincount(fields, rows[:, k], len(cells)) + np.log(share) for k, share in strangers(model).items()]
    found = (np.bincount(fields, rows[:, match], len(cells)) - log_sum(np.array(log_u))) * BITS
    return found, weight, mixture.classes[match], mixture.classes[other]
