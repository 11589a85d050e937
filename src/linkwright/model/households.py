"""Household evidence. People move together, so a pair at two different addresses is likelier a match when
housemates of theirs are linked between the same two, and less likely when they are linked elsewhere."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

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
    if not has_movers(mixture):
        return edges, np.zeros(len(edges.a), np.uint8)
    homes = homes_of(edges, scope, records)
    at, step = asked_of(edges, homes, sure_movers(edges, homes))
    asked = Asked.of(edges, at, states_of(edges.a, edges.b, edges.log_odds, homes, at), step, mixture)
    return asked.applied(edges, fitted_ratio(asked.counts))


def has_movers(mixture: Mixture) -> bool:
    return any(each.name == MOVERS and each.size >= _FEWEST_MOVERS for each in mixture.classes)


def homes_of(edges: Edges, scope: Scope, records: Records) -> list[Ints]:
    """For each side, a hash of each edge's address, or 0."""
    used = _address_fields(records)
    return [_homes(codes, used)[rows] for codes, rows in ((scope.a, edges.a), (scope.b, edges.b))]


def sure_movers(edges: Edges, homes: Sequence[Ints]) -> int:
    return int(np.count_nonzero(_apart(homes) & (edges.log_odds >= _BEYOND_DOUBT)))


def asked_of(edges: Edges, homes: Sequence[Ints], movers: int) -> tuple[Ints, int]:
    """The edges whose state is wanted, and how many of the job's sure `movers` each of those among them stands for."""
    step = movers // _ENOUGH_MOVERS + 1
    drawn = (homes[0] + homes[1] >> np.uint64(8)) % np.uint64(step) == 0
    return np.flatnonzero(_apart(homes) & ((edges.log_odds < _BEYOND_DOUBT) | drawn)), step


def _apart(homes: Sequence[Ints]) -> Flags:
    return (homes[0] != homes[1]) & (homes[0] != 0) & (homes[1] != 0)


@dataclass(frozen=True)
class Asked:
    """The edges `at` which there is a `state`. Each stands for `as_mover` movers, and for a stranger if `free`."""

    mixture: Mixture
    at: Ints
    state: Ints
    log_joint: Floats
    as_mover: Floats
    free: Flags

    @classmethod
    def of(cls, edges: Edges, at: Ints, state: Ints, step: int, mixture: Mixture) -> "Asked":
        at, state = at[state != UNUSED], state[state != UNUSED]
        # One-to-one weighs a pair against both its records having no match, so those are the strangers that count.
        free = _unclaimed(edges.a, edges.log_odds, at) & _unclaimed(edges.b, edges.log_odds, at)
        as_mover = np.where(edges.log_odds[at] < _BEYOND_DOUBT, free, float(step))
        return cls(mixture, at, state, mixture.log_joint(mixture.entries(edges.cells[at])), as_mover, free)

    def _row(self, name: str) -> int:
        return [each.name for each in self.mixture.classes].index(name)

    def _log_joint(self, ratio: Floats) -> Floats:
        log_joint = self.log_joint.copy()
        log_joint[self._row(STRANGERS)] -= ratio[self.state]
        return log_joint

    def counts(self, ratio: Floats) -> Floats:
        """[2, states]: the movers and the strangers expected in each state, given the log `ratio` of their tables."""
        log_joint = self._log_joint(ratio)
        shares = np.exp(log_joint - log_joint.max(axis=0))
        shares /= shares.sum(axis=0)
        both = shares[self._row(MOVERS)] * self.as_mover, shares[self._row(STRANGERS)] * self.free
        return np.array([np.bincount(self.state, each, len(STATES)) for each in both])

    def applied(self, edges: Edges, ratio: Floats) -> tuple[Edges, Ints]:
        log_odds, states = edges.log_odds.copy(), np.zeros(len(edges.a), np.uint8)
        some = log_odds[self.at] < _BEYOND_DOUBT
        log_odds[self.at[some]] = self.mixture.odds_of(self._log_joint(ratio))[some].round(9)
        states[self.at[some]] = self.state[some]
        return edges._replace(log_odds=log_odds), states


def fitted_ratio(counts: Callable[[Floats], Floats]) -> Floats:
    """EM, given `Asked.counts` for all the job's edges."""
    ratio = np.zeros(len(STATES))
    for _ in range(4):
        seen = counts(ratio) + 1
        movers, strangers = np.log(seen / seen.sum(axis=1, keepdims=True))
        ratio = movers - strangers
    return ratio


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


def states_of(a: Ints, b: Ints, log_odds: Floats, homes: Sequence[Ints], at: Ints) -> Ints:
    """More edges can only move a state up, from NOBODY to ALONG, or make it UNUSED."""
    frame = pl.DataFrame({"a": a, "b": b, "home_a": homes[0], "home_b": homes[1]})
    asked = frame[at].with_row_index()
    sure = frame.filter(log_odds > _SURE)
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
