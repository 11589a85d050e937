"""u straight from the files (ABS 3.1), and m from training data (ABS 3.2)."""

from collections.abc import Mapping, Sequence

import numpy as np

from linkwright.arrays import Floats
from linkwright.block.count import Block
from linkwright.block.sample import content_hashes, first_rows
from linkwright.block.scan import Scope
from linkwright.errors import SpecError
from linkwright.model.classic.coding import AGREE, Coding, unit, with_agreement
from linkwright.spec.check import suggestion

_POOL, _PAIRS = 20_000, 500_000  # the records of each side, and the pairs of them, that show the partial levels

Known = Mapping[str, Mapping[str, float]]  # m, by field and state


def global_u(fields: Sequence[Coding], block: Block) -> list[Floats]:
    """Each state's share of all the scope's pairs. Counts of values give agreement and gaps exactly."""
    scope, sample = block.scope, None
    if any(each.gap > 2 for each in fields):
        a, b = (side.take(first_rows(content_hashes(side), _POOL), axis=0) for side in (scope.a, scope.b))
        pools = Scope(b if scope.within else a, b, scope.within)
        sample = Block(pools, [()], block.comparer, block.merged).sampled(_PAIRS)
    found = []
    for each in fields:
        size = len(block.comparer.comparisons[each.field].bins) + 1
        x, y = (np.bincount(side[:, each.field] + 1, minlength=size).astype(float) for side in (scope.a, scope.b))
        x, itself = (y, 1) if scope.within else (x, 0)
        agreeing, present = x[1:] @ (y[1:] - itself), x[1:].sum() * (y[1:].sum() - itself)
        unequal = unit(each.counted(*sample)[1:-1] + 0.5) if sample and each.gap > 2 else np.ones(1)
        counted = np.array([agreeing, *(present - agreeing) * unequal, 0])
        counted[each.axis.lookup[0]] += x.sum() * (y.sum() - itself) - present
        found.append(unit(each.by_state(counted)))
    return found


def adjusted(shares: Floats, m: Floats, p: float) -> Floats:
    """(pairs in the state - matches x m) / (pairs - matches). Overstated matches leave a hundredth of the state."""
    return unit(np.maximum(shares - p * m, shares / 100))


def stated(field: Coding, key: str, value: float | Sequence[float], like: Floats) -> Floats:
    """A user's m or u, by state. One number is for agreement among the pairs that have the field. It says nothing
    of gaps, so they keep their share in `like`, and the rest is shared out as it is there."""
    if isinstance(value, float | int):
        if not 0 <= value <= 1:
            raise SpecError(f'Field "{field.name}": {key} is {value}. Give a probability, from 0 to 1.')
        gaps = like[field.gap :]
        return np.append(with_agreement(like[: field.gap], value) * (1 - gaps.sum()), gaps)
    if len(value) != len(field.states) or min(value) < 0 or not abs(sum(value) - 1) <= 0.01:
        raise SpecError(
            f'Field "{field.name}": {key} is {list(value)}. Give one probability, or one for each of '
            f"{', '.join(field.states)}, adding up to 1."
        )
    return unit(np.array(value, float))


def first_m(field: Coding, agreement: float, u: Floats, known: Known) -> Floats:
    """The field's own m, or else that of training data for it or its proxy, or else `agreement`. Then decay: a value
    that has changed compares as a stranger's does."""
    setting, present = field.setting, u[: field.gap].sum()
    if present > 0 and u[AGREE] / present >= agreement > 0.5:
        agreement = (1 + u[AGREE] / present) / 2
    m = np.append(with_agreement(np.ones(field.gap), agreement) * present, u[field.gap :])
    if setting.proxy is not None and setting.proxy not in known:
        hint = suggestion(setting.proxy, known) if known else "Give labels or an earlier estimate."
        raise SpecError(f'Field "{field.name}": no m is known for its proxy "{setting.proxy}". {hint}')
    if setting.m is not None:
        m = stated(field, "m", setting.m, m)
    elif (source := known.get(setting.proxy or field.name)) is not None:
        m = _carried(field, source, m)
    decay = setting.decay or 0.0
    return (1 - decay) * m + decay * u


def _carried(field: Coding, source: Mapping[str, float], like: Floats) -> Floats:
    """Levels carry over if both sides have the same ones, and else agreement alone."""
    gap, found = source.get("missing", 0.0), {name: share for name, share in source.items() if name != "missing"}
    if tuple(found) == field.levels:
        levels = unit(np.array(list(found.values())))
    else:
        levels = with_agreement(like[: field.gap], found["agree"] / max(sum(found.values()), 1e-12))
    if field.setting.missing == "level":
        gap = source.get("missing", like[-1])
        return np.append(levels * (1 - gap), gap)
    return with_agreement(levels, levels[AGREE] * (1 - gap)) if field.setting.missing == "disagree" else levels
