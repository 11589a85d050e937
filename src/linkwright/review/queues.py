"""What there is to review. Queues come from the run as it was before review, so they stay still while it goes on."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from linkwright.arrays import Flags, Ints
from linkwright.decide import assign
from linkwright.decide.assign import Graph
from linkwright.decide.three_way import SHARING
from linkwright.errors import SpecError
from linkwright.quality.audit import smallest
from linkwright.review.groups import SAMPLE, grouped
from linkwright.run.linkage import LINK, POSSIBLE, Linkage
from linkwright.run.reviewed.audit import Audit, random_keys
from linkwright.run.reviewed.corrections import CONFLICT, RIVAL_REJECTED
from linkwright.run.reviewed.ledger import AUDIT, DISPUTED, GROUPS, POSSIBLE_QUEUE, QUEUES, Ledger, Pair
from linkwright.run.reviewed.log import MATCH, NON_MATCH, UNSURE
from linkwright.run.stated.conditions import pair_keys
from linkwright.run.stated.nodes import Nodes
from linkwright.spec.procedure import Decision

DOUBT = 0.05  # with no possible links, a pair is offered if the model's decision has this chance of being wrong
FEWEST = 25


class Batch(NamedTuple):
    """A group of pairs with one pattern, the model's share of matches among them, and those to read."""

    pattern: str
    members: list[Pair]
    probability: float
    sample: list[Pair]


def keys_of(pairs: list[Pair]) -> Ints:
    return pair_keys(*np.array(pairs, np.int64).reshape(-1, 2).T)


def pair_of(key: int) -> Pair:
    return divmod(int(key), 1 << 32)


@dataclass
class Queues:
    """A queue is an array of pair keys. `raised` are the pairs that review itself has put in doubt, and why."""

    linkage: Linkage
    audit: Audit
    raised: pl.DataFrame | None = None

    @cached_property
    def stated(self) -> bool:
        """Whether the run has possible links. If not, its most doubtful pairs stand in for them."""
        return bool((self.linkage.pairs["status"] == POSSIBLE).any())

    @cached_property
    def _doubtful(self) -> Ints:
        """Places in `linkage.pairs`."""
        pairs = self.linkage.pairs
        if self.stated:
            return np.flatnonzero(pairs["status"].to_numpy() == POSSIBLE)
        doubt = 0.5 - np.abs(pairs["probability"].to_numpy() - 0.5)
        found = np.flatnonzero(doubt >= DOUBT)
        return found if len(found) >= FEWEST else np.sort(smallest(-doubt, np.arange(len(doubt)), FEWEST))

    @cached_property
    def _person(self) -> tuple[Ints, Ints]:
        people = self.linkage.people
        return (
            Nodes(self.linkage).person
            if self.linkage.task == "link" or people is None
            else (people["person"].to_numpy(),) * 2
        )

    def _units(self, keys: Ints) -> Ints:
        """A verdict on one pair of rows settles the others between the same two people or clusters."""
        g, h = self._person[0][keys >> 32], self._person[1][keys & 0xFFFFFFFF]
        if self.linkage.task == "link":
            return pair_keys(g, h)
        return np.where(g == h, -keys, pair_keys(np.minimum(g, h), np.maximum(g, h)))

    @cached_property
    def _possible(self) -> Ints:
        """First the pairs whose verdicts are expected to mend the most errors."""
        pairs = self.linkage.pairs.select("a", "b", "probability")[self._doubtful]
        keys = pair_keys(pairs["a"].to_numpy(), pairs["b"].to_numpy())
        _, first, unit = np.unique(self._units(keys), return_index=True, return_inverse=True)
        gain = np.bincount(unit, 0.5 - np.abs(pairs["probability"].to_numpy() - 0.5))
        return keys[first[np.argsort(-gain, kind="stable")]]

    @cached_property
    def groups(self) -> list[Batch]:
        linkage, at = self.linkage, self._doubtful
        if linkage.task == "link" and (linkage.spec.decision or Decision()).assignment not in SHARING:
            at = at[self._linkable(at)]
        pairs, keys = linkage.pairs[at], random_keys(linkage, at, seed=self.audit.seed + (1 << 32))
        chance, rows = pairs["probability"].to_numpy(), pairs.select("a", "b")
        cells = pairs["cells"].to_numpy().reshape(len(at), len(linkage.model.fields))
        found = grouped(
            [field.name for field in linkage.model.fields], cells, chance, pairs["status"].to_numpy() == LINK
        )
        return [
            Batch(
                pattern,
                rows[members].rows(),
                float(chance[members].mean()),
                rows[smallest(keys, members, SAMPLE)].rows(),
            )
            for pattern, members in found
        ]

    def _linkable(self, at: Ints) -> Flags:
        """So that a whole group can be linked, it holds no rival of a link or of a likelier pair."""
        pairs = self.linkage.pairs[at]
        units, first, unit = np.unique(self._units(pair_keys(*(pairs[side].to_numpy() for side in "ab"))), True, True)
        g, h = np.divmod(units, 1 << 32)
        links = self.linkage.pairs.select("a", "b", "status").filter(pl.col("status") == LINK)
        taken = np.isin(g, self._person[0][links["a"].to_numpy()]) | np.isin(h, self._person[1][links["b"].to_numpy()])
        free = np.flatnonzero(~taken)
        chosen = pairs["status"].to_numpy()[first] == LINK
        chosen[free] = assign.greedy(Graph(g, h, pairs["probability"].to_numpy()[first], g, h).take(free))
        return chosen[unit]

    def take_in(self, result: Linkage) -> None:
        if "review" in result.pairs:
            self.raised = result.pairs.select("a", "b", "review").filter(
                pl.col("review").is_in([CONFLICT, RIVAL_REJECTED])
            )

    def _raised(self, reason: str) -> list[Pair]:
        return [] if self.raised is None else self.raised.filter(pl.col("review") == reason).select("a", "b").rows()

    def disputes(self, ledger: Ledger) -> dict[Pair, str]:
        """The pairs that need a last word, and why."""
        found = {pair: kind for kind in (DISPUTED, UNSURE) for pair, each in ledger.verdicts.items() if each == kind}
        return {pair: CONFLICT for pair in self._raised(CONFLICT) if pair in ledger.verdicts} | found

    def batch(self, group: int) -> Batch:
        if not 1 <= group <= len(self.groups):
            raise SpecError(f"There is no group {group}. This run has {len(self.groups)}, numbered from 1.")
        return self.groups[group - 1]

    def keys(self, queue: str, ledger: Ledger, group: int | None = None) -> Ints:
        if queue not in QUEUES:
            raise SpecError(f'There is no queue "{queue}". Choose from: {", ".join(QUEUES)}.')
        if queue == POSSIBLE_QUEUE:
            more = keys_of(self._raised(RIVAL_REJECTED))
            return np.append(more[~np.isin(more, self._possible)], self._possible)
        if queue == GROUPS:
            return keys_of([pair for each in ([self.batch(group)] if group else self.groups) for pair in each.sample])
        return keys_of(self.audit.pairs if queue == AUDIT else list(self.disputes(ledger)))

    def implied(self, keys: Ints, ledger: Ledger) -> Flags:
        """Which pairs nobody need read: their group has been decided, or other verdicts settle them."""
        matches, others = (
            keys_of([p for p, each in ledger.verdicts.items() if each == kind]) for kind in (MATCH, NON_MATCH)
        )
        units, confirmed = self._units(keys), self._units(matches)
        found = np.isin(units, np.append(confirmed, self._units(others))) | np.isin(keys, keys_of(list(ledger.grouped)))
        if self.linkage.task == "link":
            assignment = (self.linkage.spec.decision or Decision()).assignment
            if assignment not in ("one-to-many", "many-to-many"):
                found |= np.isin(units >> 32, confirmed >> 32)
            if assignment not in ("many-to-one", "many-to-many"):
                found |= np.isin(units & 0xFFFFFFFF, confirmed & 0xFFFFFFFF)
        return found & ~np.isin(keys, keys_of(list(ledger.verdicts)))
