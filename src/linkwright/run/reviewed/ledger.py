"""The log read against one run: which of its decisions still stand, on which pairs, and what they add up to."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from linkwright.run.linkage import Linkage
from linkwright.run.reviewed.fingerprints import fingerprints, locate
from linkwright.run.reviewed.log import MATCH, NON_MATCH, UNDO, UNSURE, Entry, Log

Pair = tuple[int, int]  # a and b, as in Linkage.pairs
POSSIBLE_QUEUE, AUDIT, GROUPS, DISPUTES = QUEUES = ("possible", "audit", "groups", "disputes")
DISPUTED = "disputed"


class Ledger:
    """`opinions` are the entries that stand on each pair, oldest first, and `grouped` those on groups that hold it.
    `verdicts` are what the opinions come to."""

    def __init__(self, linkage: Linkage, log: Log) -> None:
        self.linkage, self.log = linkage, log
        self.key = bytes.fromhex(log.settings()["key"])
        self.entries: dict[int, Entry] = {}
        self.undone: set[int] = set()
        self.opinions: dict[Pair, list[Entry]] = {}
        self.grouped: dict[Pair, list[Entry]] = {}
        self.verdicts: dict[Pair, str] = {}
        self._places: dict[int, tuple[int, int]] = {}
        self._numbers: dict[tuple[int, int], int] = {}
        self.last = self._last_record = 0
        self.refresh()

    def refresh(self) -> None:
        """Take in what has been added since, by this process or any other."""
        entries, records = self.log.since(self.last, self._last_record)
        self._last_record = max(records, default=self._last_record)
        unplaced = {number: record for number, record in records.items() if number not in self._places}
        self._places |= locate(self.linkage.kept, self.key, unplaced)
        for entry in entries:
            self.entries[entry.number], self.last = entry, entry.number
            if entry.verdict != UNDO:
                for pair in self.pairs(entry):
                    self._book(entry).setdefault(pair, []).append(entry)
                    self._count(pair)
            elif entry.undoes is not None and entry.undoes not in self.undone:
                self.undone.add(entry.undoes)
                undone = self.entries[entry.undoes]
                book = self._book(undone)
                for pair in self.pairs(undone):
                    book[pair] = [each for each in book[pair] if each.number != undone.number]
                    if not book[pair]:
                        del book[pair]
                    self._count(pair)

    def _book(self, entry: Entry) -> dict[Pair, list[Entry]]:
        return self.opinions if entry.pattern is None else self.grouped

    def pairs(self, entry: Entry) -> list[Pair]:
        """Those of the entry's pairs whose records are both here, unchanged."""
        return [pair for pair in dict.fromkeys(self.pair(*numbers) for numbers in entry.pairs) if pair]

    def pair(self, first: int, second: int) -> Pair | None:
        if first not in self._places or second not in self._places:
            return None
        (s, a), (t, b) = sorted((self._places[first], self._places[second]))
        if self.linkage.task == "link":
            return (a, b) if s != t else None
        starts = self.linkage.starts
        return (int(starts[s]) + a, int(starts[t]) + b) if (s, a) != (t, b) else None

    def numbers(self, pairs: Sequence[Pair]) -> list[tuple[int, int]]:
        """The log's numbers for the records of these pairs."""
        places = [self.linkage.located(side, row) for pair in pairs for side, row in zip("ab", pair, strict=True)]
        rows: dict[int, set[int]] = defaultdict(set)
        for t, row in set(places) - self._numbers.keys():
            rows[t].add(row)
        if new := [(t, row) for t in rows for row in sorted(rows[t])]:
            records = [each for t in rows for each in fingerprints(self.linkage.kept, self.key, t, sorted(rows[t]))]
            found = dict(zip(self.log.register(records), new, strict=True))
            self._places |= found
            self._numbers |= {place: number for number, place in found.items()}
        return [(self._numbers[a], self._numbers[b]) for a, b in zip(places[::2], places[1::2], strict=True)]

    def standing(self) -> list[Entry]:
        return [each for each in self.entries.values() if each.verdict != UNDO and each.number not in self.undone]

    def latest(self, pair: Pair) -> dict[str, Entry]:
        """Each reviewer's last word on the pair. Settling a dispute sets aside all that was said before."""
        found: dict[str, Entry] = {}
        for entry in self.opinions.get(pair, ()):
            if entry.queue == DISPUTES and entry.verdict != UNSURE:
                found.clear()
            found[entry.reviewer] = entry
        return found

    def _count(self, pair: Pair) -> None:
        """The majority's verdict, or DISPUTED on a tie, or UNSURE if nobody was sure."""
        votes = Counter(entry.verdict for entry in self.latest(pair).values())
        if votes[MATCH] != votes[NON_MATCH]:
            self.verdicts[pair] = MATCH if votes[MATCH] > votes[NON_MATCH] else NON_MATCH
        elif votes:
            self.verdicts[pair] = DISPUTED if votes[MATCH] else UNSURE
        else:
            self.verdicts.pop(pair, None)

    def newest_first(self) -> dict[Pair, str]:
        return dict(sorted(self.verdicts.items(), key=lambda item: -self.opinions[item[0]][-1].number))
