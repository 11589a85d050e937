"""Household evidence. People move together, so a pair at two different addresses is likelier a match when
housemates of theirs are linked between the same two, and less likely when they are linked elsewhere."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from linkwright.arrays import Flags, Floats, Ints
from linkwright.block.sample import content_hashes
from linkwright.block.scan import Edges, Scope
from linkwright.compare.encode import Records
from linkwright.model import kernels
from linkwright.model.default import MOVERS, STRANGERS
from linkwright.model.kernels import UNUSED
from linkwright.model.mixture import Mixture
from linkwright.records.encode import tally
from linkwright.sorting import by_hash
from linkwright.work import spread, stretches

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
    return spread(lambda side: _homes(side[0], used)[side[1]], ((scope.a, edges.a), (scope.b, edges.b)))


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
    """The edges `at` which there is a `state`. Each stands for `as_mover` movers, and for a stranger if `free`. `joint`
    [4, edges] is in proportion to its chances of being movers, any match, strangers, and any other non-match."""

    at: Ints
    state: Ints
    joint: Floats
    as_mover: Floats
    free: Flags

    @classmethod
    def of(cls, edges: Edges, at: Ints, state: Ints, step: int, mixture: Mixture) -> "Asked":
        at, state = at[state != UNUSED], state[state != UNUSED]
        # One-to-one weighs a pair against both its records having no match, so those are the strangers that count.
        free = np.logical_and(*spread(lambda rows: _unclaimed(rows, edges.log_odds, at), edges[:2]))
        as_mover = np.where(edges.log_odds[at] < _BEYOND_DOUBT, free, float(step))
        names = np.array([each.name for each in mixture.classes])
        groups = names == MOVERS, mixture.is_match, names == STRANGERS, ~mixture.is_match & (names != STRANGERS)

        def joint(part: slice) -> Floats:
            log_joint = mixture.log_joint(mixture.entries(edges.cells.take(at[part], axis=0)))
            found = np.exp(log_joint - log_joint.max(axis=0))
            return np.array([found[group].sum(axis=0) for group in groups])

        return cls(at, state, np.hstack(spread(joint, stretches(len(at)))), as_mover, free)

    def counts(self, ratio: Floats) -> Floats:
        """[2, states]: the movers and the strangers expected in each state, given the log `ratio` of their tables."""
        movers, matches, strangers, others = self.joint
        strangers = strangers * np.exp(-ratio)[self.state]
        total = matches + strangers + others
        expected = movers * self.as_mover, strangers * self.free
        return np.array([np.bincount(self.state, each / total, len(STATES)) for each in expected])

    def applied(self, edges: Edges, ratio: Floats) -> tuple[Edges, Ints]:
        log_odds, states = edges.log_odds.copy(), np.zeros(len(edges.a), np.uint8)
        some = np.flatnonzero(log_odds[self.at] < _BEYOND_DOUBT)
        (_, matches, strangers, others), state = self.joint[:, some], self.state[some]
        log_odds[self.at[some]] = np.log(matches / (strangers * np.exp(-ratio)[state] + others)).round(9)
        states[self.at[some]] = state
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
        homes *= codes[:, f] >= 0
    return homes


def states_of(a: Ints, b: Ints, log_odds: Floats, homes: Sequence[Ints], at: Ints) -> Ints:
    """More edges can only move a state up, from NOBODY to ALONG, or make it UNUSED."""
    sure = np.flatnonzero(log_odds > _SURE)
    chosen = np.concatenate([sure, at])
    rows = np.empty((len(chosen), 3), np.uint64)

    def fill(part: slice) -> None:
        own = chosen[part]
        rows[part, 0], rows[part, 1], rows[part, 2] = (
            homes[0][own],
            homes[1][own],
            a[own].astype(np.int64) << 32 | b[own],
        )

    def seen_from(side: int) -> Ints:
        states = np.empty(len(at), np.uint8)
        kernels.housemates(by_hash(rows[:, side]), rows, side, len(sure), _MOST_HOUSEMATES, states)
        return states

    spread(fill, stretches(len(chosen)))
    one, other = spread(seen_from, range(2))
    return np.maximum(one, other) * (np.minimum(one, other) != UNUSED)


def _unclaimed(rows: Ints, log_odds: Floats, at: Ints) -> Flags:
    """Whether no other edge at the same row is likely a match."""
    likely = log_odds > 0
    return tally(rows[likely], rows.max(initial=0) + 1)[rows[at]] == likely[at]
