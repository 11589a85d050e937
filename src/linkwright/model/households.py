"""Household evidence. People move together, so a pair at two different addresses is likelier a match when
housemates of theirs are linked between the same two, and less likely when they are linked elsewhere."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from linkwright.arrays import Flags, Floats, Ints
from linkwright.block.sample import content_hashes
from linkwright.block.scan import Edges, Scope
from linkwright.compare.encode import Records
from linkwright.model.default import MOVERS, STRANGERS
from linkwright.model.mixture import Mixture

UNUSED, NOBODY, ELSEWHERE, ALONG = range(4)  # where the pair's housemates are linked
STATES = (
    "",
    "no housemate of either is linked",
    "their housemates are linked to other addresses",
    "a housemate is linked between the same two addresses",
)
_SURE = 3.0  # log odds at which a link can vouch for others
_BEYOND_DOUBT = 12.0  # and at which it needs no help
_MOST_HOUSEMATES = 12  # an address with more links is no household
_FEWEST_MOVERS, _ENOUGH_MOVERS = 30, 20_000


def with_households(edges: Edges, scope: Scope, records: Records, mixture: Mixture) -> tuple[Edges, Ints]:
    """The edges with this evidence in their odds, and each one's state.

    The state is one more field. Strangers have one table for it. Those who moved, and former housemates, share
    another, so it cannot bring twins together. Both are fitted on the edges.
    """
    names, states = [each.name for each in mixture.classes], np.zeros(len(edges.a), np.uint8)
    if MOVERS not in names or mixture.sizes[names.index(MOVERS)] < _FEWEST_MOVERS:
        return edges, states
    used = _address_fields(records)
    homes = [_homes(codes, used)[rows] for codes, rows in ((scope.a, edges.a), (scope.b, edges.b))]
    apart = (homes[0] != homes[1]) & (homes[0] != 0) & (homes[1] != 0)
    doubtful = edges.log_odds < _BEYOND_DOUBT
    step = np.uint64(np.count_nonzero(apart & ~doubtful) // _ENOUGH_MOVERS + 1)
    at = np.flatnonzero(apart & (doubtful | ((homes[0] + homes[1] >> np.uint64(8)) % step == 0)))
    state = _states(edges, homes, at)
    at, state = at[state != UNUSED], state[state != UNUSED]

    log_joint = mixture.log_joint(mixture.entries(edges.cells[at]))
    movers, strangers = log_joint[names.index(MOVERS)], log_joint[names.index(STRANGERS)].copy()
    # One-to-one weighs a pair against both its records having no match, so those are the strangers that count.
    free = _unclaimed(edges.a, edges.log_odds, at) & _unclaimed(edges.b, edges.log_odds, at)
    ratio = np.zeros(len(STATES))
    for _ in range(4):
        log_joint[names.index(STRANGERS)] = strangers - ratio[state]
        shares = np.exp(log_joint - log_joint.max(axis=0))
        total = shares.sum(axis=0)
        moved = np.exp(movers - log_joint.max(axis=0)) / total * np.where(doubtful[at], free, float(step))
        ratio = _log_shares(state, moved) - _log_shares(state, shares[names.index(STRANGERS)] / total * free)
    log_joint[names.index(STRANGERS)] = strangers - ratio[state]
    log_odds, some = edges.log_odds.copy(), doubtful[at]
    log_odds[at[some]], states[at[some]] = mixture.odds_of(log_joint)[some].round(9), state[some]
    return edges._replace(log_odds=log_odds), states


def _address_fields(records: Records) -> Flags:
    """The place fields that mark out a dwelling with the least risk of a typo: the finest, and a house number
    if there is one, or else the next finest."""
    place = [f for f, field in enumerate(records.fields) if field.role == "place"]
    place.sort(key=lambda f: (records.counts[f] ** 2).sum() / max(records.counts[f].sum(), 1) ** 2)
    place[1:] = sorted(place[1:], key=lambda f: records.fields[f].kind not in ("code", "number"))
    return np.isin(np.arange(len(records.fields)), place[:2])


def _homes(codes: Ints, used: Flags) -> Ints:
    homes = content_hashes(codes, used)
    for f in np.flatnonzero(used):
        homes[codes[:, f] < 0] = 0
    return homes


def _states(edges: Edges, homes: Sequence[Ints], at: Ints) -> Ints:
    frame = pl.DataFrame({"a": edges.a, "b": edges.b, "home_a": homes[0], "home_b": homes[1]})
    asked = frame[at].with_row_index()
    sure = frame.filter(edges.log_odds > _SURE)
    others = [
        asked.join(
            sure.filter(pl.col(home).is_in(asked[home].implode()))
            .with_columns(size=pl.len().over(home))
            .filter((pl.col("size") <= _MOST_HOUSEMATES) | pl.col(home).is_first_distinct()),
            on=home,
        ).select(
            "index",
            crowd=pl.col("size") > _MOST_HOUSEMATES,
            other=(pl.col("a") != pl.col("a_right")) & (pl.col("b") != pl.col("b_right")),
            along=pl.col(away) == pl.col(f"{away}_right"),
        )
        for home, away in (("home_a", "home_b"), ("home_b", "home_a"))
    ]
    index, crowd, other, along = (column.to_numpy() for column in pl.concat(others))
    states = np.full(len(at), NOBODY, np.uint8)
    states[index[other]] = ELSEWHERE
    states[index[other & along]] = ALONG
    states[index[crowd]] = UNUSED
    return states


def _unclaimed(rows: Ints, log_odds: Floats, at: Ints) -> Flags:
    """Whether no other edge at the same row is likely a match."""
    likely = log_odds > 0
    return np.bincount(rows[likely], minlength=rows.max(initial=0) + 1)[rows[at]] == likely[at]


def _log_shares(state: Ints, weights: Floats) -> Floats:
    counts = np.bincount(state, weights, len(STATES)) + 1
    return np.log(counts / counts.sum())
