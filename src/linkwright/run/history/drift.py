"""Whether records still fit a model that was fitted to others."""

from dataclasses import replace

import numpy as np
import polars as pl

from linkwright.arrays import Floats, Ints
from linkwright.compare.cells import BINS, DISAGREE, EXACT
from linkwright.model.weights import weights
from linkwright.run.linkage import Linkage

_FEWEST = 30  # pairs or records, to judge by
_SHIFT, _ERRORS = 0.15, 4.0  # a share must move by this much, and by this many standard errors
_CHANCE = 4.0  # times as often as the model expects, for agreement between strangers
_ADVICE = "Check how it is written, or fit a new model."


def misfits(linkage: Linkage, new: Ints | None = None) -> list[str]:
    """Warnings on the records as a whole, or on the `new` ones, which are rows of the tables laid end to end."""
    model, starts, pairs = linkage.model, linkage.starts, linkage.pairs
    fresh = np.full(starts[-1], new is None)
    fresh[[] if new is None else new] = True
    b = pairs["b"].to_numpy() + (int(starts[1]) if linkage.task == "link" else 0)
    likely = (fresh[pairs["a"].to_numpy()] | fresh[b]) & (pairs["probability"].to_numpy() > 0.5)
    if not model.fields:
        return []
    levels = pairs["cells"].filter(likely).to_numpy().reshape(-1, len(model.fields)) // BINS
    table, warnings = weights(model), []
    for f, field in enumerate(model.fields):
        own = table.filter(field=field.name).head(len(field.labels) - 1)  # without any level for gaps
        own = own.with_columns(pl.col("m", "u") / pl.col("m", "u").sum())
        if model.method and not any(axis.field == f for axes in model.mixture.shapes for axis in axes):
            continue
        found = _of_values(linkage, f, fresh, own["u"][0], new is None) or _of_matches(levels[:, f], own["m"])
        if found:
            warnings.append(f'"{field.name}" no longer fits the model: {found}. {_ADVICE}')
    return warnings


def _differs(seen: float, expected: float, count: int) -> bool:
    spread = np.sqrt(max(expected * (1 - expected), 0.01) / max(count, 1))
    return count >= _FEWEST and abs(seen - expected) > max(_SHIFT, _ERRORS * spread)


def _of_matches(levels: Ints, m: Floats | pl.Series) -> str | None:
    """Links are chosen on all the fields, so one that has changed shows among them. Only a turn for the worse counts,
    since the likely pairs agree more than all the matches do."""
    levels = levels[levels > 0]
    exact, disagree = (np.count_nonzero(levels == level) / max(len(levels), 1) for level in (EXACT, DISAGREE))
    for seen, expected, verb, sign in ((disagree, m[-1], "disagree", 1), (exact, m[0], "agree exactly", -1)):
        if sign * (seen - expected) > 0 and _differs(seen, expected, len(levels)):
            return f"{seen:.0%} of {len(levels):,} likely matches {verb} on it, where the model expects {expected:.0%}"
    return None


def _of_values(linkage: Linkage, f: int, fresh: Ints, u: float, whole: bool) -> str | None:
    """Gaps, and values that are too common or that nobody else has. A sample of the rows is enough."""
    records, starts = linkage.kept.records, linkage.starts
    counts = records.counts[f]
    for t, codes in enumerate(records.codes):
        own = fresh[starts[t] : starts[t + 1]]
        rows = np.flatnonzero(own)
        some, step = codes[rows[:: len(rows) // 50_000 + 1], f], len(own) // 50_000 + 1
        earlier = codes[::step, f][~own[::step]]
        where, filled = f"{'' if whole else 'new '}records of {linkage.kept.names[t]}", some[some >= 0]
        if len(some) < _FEWEST:
            continue
        share, before = len(filled) / len(some), np.count_nonzero(earlier >= 0) / max(len(earlier), 1)
        if (
            len(earlier) >= _FEWEST
            and share < before - _SHIFT
            and _differs(share, before, min(len(some), len(earlier)))
        ):
            return f"{share:.0%} of the {where} have a value, against {before:.0%} of the earlier ones"
        if not len(filled) and (whole or not len(earlier)) and _has(linkage, f, t):
            return f"none of the {where} has a value"
        if linkage.model.method:  # its u is within its block, so strangers cannot test it
            continue
        if whole and linkage.task == "link" and len(filled) >= _FEWEST and counts[1 - t].sum() >= _FEWEST:
            expected = u * len(filled) * counts[1 - t].sum()
            agreeing = counts[1 - t][filled].sum()
            matches = len(filled) + counts[1 - t].sum()
            if agreeing - matches > _CHANCE * expected + _FEWEST or agreeing < expected / _CHANCE - _FEWEST:
                rate = agreeing / len(filled) / counts[1 - t].sum()
                return f"strangers agree on it at a rate of {rate:.2g}, where the model expects {u:.2g}"
    return None


def _has(linkage: Linkage, f: int, t: int) -> bool:
    read = linkage.spec.fields[f].read
    return not read or bool(read[t].columns or read[t].sql)


def checked(linkage: Linkage) -> Linkage:
    """A run of a saved model, with the warnings."""
    return replace(linkage, facts=linkage.facts | {"warnings": [*linkage.facts["warnings"], *misfits(linkage)]})
