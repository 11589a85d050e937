"""A run under review: hands out pairs, records decisions, and writes their effect. Threads may share it."""

import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from linkwright.arrays import Ints
from linkwright.errors import InputError, LinkwrightError, RunError, SpecError
from linkwright.review.queues import Batch, Queues, keys_of, pair_of
from linkwright.review.view import view
from linkwright.run import folder
from linkwright.run.linkage import Linkage, unreviewed
from linkwright.run.reviewed.audit import SIZE, Audit
from linkwright.run.reviewed.ledger import AUDIT, DISPUTES, GROUPS, POSSIBLE_QUEUE, QUEUES, Ledger, Pair
from linkwright.run.reviewed.log import MATCH, NON_MATCH, UNDO, UNSURE, Entry, Log
from linkwright.run.reviewed.reviews import reviewed

LEASE = 600  # seconds for which a pair on one reviewer's screen is kept from the others


class Opinion(NamedTuple):
    pair: Pair
    verdict: str
    reviewer: str
    queue: str = POSSIBLE_QUEUE
    note: str | None = None


class _Lease(NamedTuple):
    reviewer: str
    pair: Pair
    since: float


class Desk:
    """`opinions` is how many reviewers are to see each pair. `result` is the run as it was last written."""

    def __init__(self, path: str | os.PathLike[str], opinions: int = 1) -> None:
        if opinions < 1:
            raise SpecError(f"opinions is {opinions}. Give 1 or more.")
        self.result, self.opinions = folder.load(path), opinions
        self.result.kept.check_values()
        self.linkage, self.log = unreviewed(self.result), Log(path).create()
        if "audit" not in self.log.settings():
            self.log.set("audit", [SIZE, 0])
        self.ledger = Ledger(self.linkage, self.log)
        self.queues = Queues(self.linkage, Audit(self.linkage, *self.log.settings()["audit"]))
        self.queues.take_in(self.result)
        self.lock, self._writing = threading.RLock(), threading.Lock()
        self.view = lru_cache(64)(partial(view, self.linkage))
        self._leases: dict[str, _Lease] = {}
        self._written: Ledger | None = None  # the writer's own, so that reviewers never wait for it

    def current(self) -> Ledger:
        """The log as it now stands, unless another run has taken the folder."""
        try:
            self.linkage.kept.check()
        except RunError:
            raise RunError(
                f"{self.log.path.parent} has been replaced or moved. Decisions so far are safe. Start the review again."
            ) from None
        self.ledger.refresh()
        return self.ledger

    def open(self, queue: str, reviewer: str, group: int | None = None) -> tuple[Ints, int]:
        """The keys of the pairs that this reviewer has still to see, in order, and the length of the whole queue."""
        with self.lock:
            ledger = self.current()
            keys = self.queues.keys(queue, ledger, group)
            if queue == DISPUTES:
                return keys, len(keys)
            seen = list(ledger.verdicts)
            if self.opinions > 1:
                seen = [pair for pair in seen if self._enough(pair, reviewer)]
            closed = np.isin(keys, keys_of(seen))
            if queue == POSSIBLE_QUEUE:
                closed |= self.queues.implied(keys, ledger)
            return keys[~closed], len(keys)

    def _enough(self, pair: Pair, reviewer: str) -> bool:
        entries = self.ledger.opinions[pair]
        names = {entry.reviewer for entry in entries}
        return reviewer in names or len(names) >= self.opinions or any(entry.queue == DISPUTES for entry in entries)

    def take(self, keys: Ints, reviewer: str, window: str) -> Pair | None:
        """The first of these pairs that nobody else has on screen. A browser's `window` outlasts a change of name."""
        with self.lock:
            self._leases.pop(window, None)
            busy = {lease.pair for lease in self._live(LEASE) if lease.reviewer != reviewer}
            first = [pair_of(key) for key in keys[: len(busy) + 1]]
            if pair := next((pair for pair in first if pair not in busy or self.opinions > 1), None):
                self._leases[window] = _Lease(reviewer, pair, time.monotonic())
            return pair

    def _live(self, seconds: float) -> list[_Lease]:
        return [lease for lease in self._leases.values() if time.monotonic() - lease.since < seconds]

    def shared(self, reviewer: str) -> bool:
        """Whether two windows are at work under this name, as when a second reviewer has not typed their own."""
        return sum(lease.reviewer == reviewer for lease in self._live(LEASE / 10)) > 1

    def prepare(self, queue: str, reviewer: str, window: str, group: int | None) -> None:
        """Do, while the reviewer reads a pair, what its decision and the next pair will need."""
        with self.lock, suppress(LinkwrightError):
            if lease := self._leases.get(window):
                self.current().numbers([lease.pair])
                for key in self.open(queue, reviewer, group)[0][: len(self._leases) + 1]:
                    self.view(pair_of(key), queue == AUDIT)

    def check(self, pair: Pair) -> None:
        sizes = self.linkage.kept.sizes
        limits = sizes if self.linkage.task == "link" else (pair[1], sum(sizes))
        if not all(0 <= row < limit for row, limit in zip(pair, limits, strict=True)):
            raise InputError("This run has no such pair of records. Reload the page.")

    def record(self, opinions: Sequence[Opinion]) -> None:
        """All of them are on disk when this returns, or none is."""
        for each in opinions:
            self.check(each.pair)
            _check(each.reviewer, each.verdict, (MATCH, NON_MATCH, UNSURE))
            if each.queue not in QUEUES:
                raise SpecError(f'There is no queue "{each.queue}". Choose from: {", ".join(QUEUES)}.')
        with self.lock:
            numbers = self.current().numbers([each.pair for each in opinions])
            self._append(
                [
                    Entry(o.reviewer.strip(), o.queue, o.verdict, [n], o.note)
                    for o, n in zip(opinions, numbers, strict=True)
                ]
            )

    def _append(self, entries: list[Entry]) -> None:
        self.log.append(entries)
        self.ledger.refresh()

    def sampled(self, batch: Batch) -> dict[str, Any]:
        """How far a group's review has come."""
        verdicts = [self.ledger.verdicts.get(pair) for pair in batch.sample]
        decided = {
            entries[-1].verdict if (entries := self.ledger.grouped.get(pair)) else None for pair in batch.members
        }
        return {
            "pattern": batch.pattern,
            "pairs": len(batch.members),
            "probability": round(batch.probability, 3),
            "sample": len(verdicts),
            "reviewed": len(verdicts) - verdicts.count(None),
            "matches": verdicts.count(MATCH),
            "non_matches": verdicts.count(NON_MATCH),
            "verdict": decided.pop() if len(decided) == 1 else None,
        }

    def record_group(self, group: int, verdict: str, reviewer: str, note: str | None = None) -> None:
        _check(reviewer, verdict, (MATCH, NON_MATCH))
        with self.lock:
            self.current()
            batch = self.queues.batch(group)
            state = self.sampled(batch)
            if state["reviewed"] < state["sample"] or not (judged := state["matches"] + state["non_matches"]):
                raise InputError(
                    f"Group {group} has {state['matches'] + state['non_matches']} verdict(s) in its sample of "
                    f"{state['sample']}. Review the sample first, since the group's errors are estimated from it."
                )
            numbers = self.ledger.numbers(batch.members)
            self._append(
                [Entry(reviewer.strip(), GROUPS, verdict, numbers, note, None, batch.pattern, judged, state["matches"])]
            )

    def undo(self, reviewer: str) -> Entry | None:
        """Take back this reviewer's last decision that still stands here."""
        with self.lock:
            self.current()
            own = (each for each in reversed(self.ledger.standing()) if each.reviewer == reviewer.strip())
            if last := next((each for each in own if self.ledger.pairs(each)), None):
                self._append([Entry(last.reviewer, last.queue, UNDO, undoes=last.number)])
            return last

    def set_audit(self, size: int | None, seed: int | None) -> None:
        audit = self.queues.audit
        size, seed = audit.size if size is None else size, audit.seed if seed is None else seed
        if size < 1 or not 0 <= seed < 1 << 32:
            raise SpecError(
                f"The audit has size {size} and seed {seed}. Give a size from 1, and a seed from 0 to 2^32 - 1."
            )
        if (size, seed) != (audit.size, audit.seed):
            self.log.set("audit", [size, seed])
            self.queues.audit = Audit(self.linkage, size, seed)
            self.apply(again=True)

    def apply(self, again: bool = False) -> Linkage:
        """Bring the run's files up to date with the log."""
        with self._writing:
            ledger = self._written = self._written or Ledger(self.linkage, self.log)
            ledger.refresh()
            while ledger.last and (again or ledger.last != self.result.facts.get("review", {}).get("last_entry")):
                result, again = reviewed(ledger, self.queues.audit), False
                folder.save_review(result, self.log)
                self.result = result
                self.queues.take_in(result)
                ledger.refresh()  # another process may have written meanwhile
            return self.result


def _check(reviewer: str, verdict: str, allowed: tuple[str, ...]) -> None:
    if verdict not in allowed:
        raise SpecError(f'A verdict cannot be "{verdict}". Choose from: {", ".join(allowed)}.')
    if not reviewer.strip():
        raise SpecError("The reviewer has no name. Give one, since the log records who decided.")
