"""Review from Python: everything that `linkwright review` and its page do."""

import getpass
from collections.abc import Callable, Iterable
from os import PathLike
from typing import Any

import polars as pl

from linkwright.api import Run
from linkwright.errors import SpecError
from linkwright.review.desk import Desk, Opinion
from linkwright.review.queues import pair_of
from linkwright.run.results.explain import rows_of
from linkwright.run.reviewed.ledger import DISPUTES, POSSIBLE_QUEUE, Pair
from linkwright.run.reviewed.log import MATCH, NON_MATCH


class Review:
    """The review of the run in a folder. A decision is in the log at once, and in the run's files after `apply`.

    `reviewer` is who decides, by default the login name. `opinions` is how many reviewers are to see each pair.
    """

    def __init__(self, path: str | PathLike[str], reviewer: str | None = None, *, opinions: int = 1) -> None:
        self.desk, self.reviewer = Desk(path, opinions), (reviewer or _login()).strip()

    def _ids(self, pairs: list[Pair]) -> pl.DataFrame:
        """In a dedupe of several files, with the source of each id."""
        rows = pl.DataFrame(pairs, {"a": pl.Int32, "b": pl.Int32}, orient="row")
        blank = rows.with_columns(weight=0.0, probability=0.0, rule=0, status=0, cells=0)
        return self.desk.linkage.named(blank).drop("weight", "probability")

    def _open(self, queue: str, group: int | None = None, limit: int | None = None) -> list[Pair]:
        return [pair_of(key) for key in self.desk.open(queue, self.reviewer, group)[0][:limit]]

    def queue(self, name: str = POSSIBLE_QUEUE, group: int | None = None) -> pl.DataFrame:
        """The pairs left in the queue "possible", "audit", "groups" or "disputes", in the order to review them."""
        return self._ids(self._open(name, group))

    def decide(
        self, id_a: object, id_b: object, verdict: str, *, queue: str = POSSIBLE_QUEUE, note: str | None = None
    ) -> None:
        """`verdict` is "match", "non-match" or "unsure". Any pair can be decided, whether or not a queue holds it."""
        self.desk.record([Opinion(rows_of(self.desk.linkage, id_a, id_b), verdict, self.reviewer, queue, note)])

    def undo(self) -> bool:
        """Take back this reviewer's last decision, if there is one."""
        return self.desk.undo(self.reviewer) is not None

    @property
    def groups(self) -> pl.DataFrame:
        self.desk.ledger.refresh()
        rows = [{"group": at} | self.desk.sampled(batch) for at, batch in enumerate(self.desk.queues.groups, 1)]
        return pl.DataFrame(rows, schema_overrides={"verdict": pl.String} if rows else None)

    def decide_group(self, group: int, verdict: str, *, note: str | None = None) -> None:
        """Once its sample is reviewed, call the rest of a group "match" or "non-match"."""
        self.desk.record_group(group, verdict, self.reviewer, note)

    def audit(self, size: int | None = None, *, margin: float | None = None, seed: int | None = None) -> int:
        """Set the audit's size, outright or as the size that `margin` needs, and return it."""
        if size is not None and margin is not None:
            raise SpecError("The audit has both a size and a margin. Give one of them.")
        self.desk.set_audit(size if margin is None else max(self.sample_size(margin), 1), seed)
        return self.desk.queues.audit.size

    def sample_size(self, margin: float) -> int:
        """The pairs to audit for the intervals on false and on missed links to be within `margin` either way. Below
        1 it is a share of the links, and otherwise a number of links."""
        if not margin > 0:
            raise SpecError(f"The margin is {margin:g}. Give a share of the links, such as 0.005, or a number of them.")
        self.desk.ledger.refresh()
        return self.desk.queues.audit.size_for(margin, self.desk.ledger)

    @property
    def disagreements(self) -> pl.DataFrame:
        """Each reviewer's verdict on the pairs that are disputed, in conflict with other verdicts, or left unsure."""
        self.desk.apply()
        self.desk.ledger.refresh()
        disputes = self.desk.queues.disputes(self.desk.ledger)
        rows = [(pair, entry) for pair in disputes for entry in self.desk.ledger.latest(pair).values()]
        said = [(disputes[pair], entry.reviewer, entry.verdict, entry.note) for pair, entry in rows]
        schema = dict.fromkeys(("problem", "reviewer", "verdict", "note"), pl.String)
        return self._ids([pair for pair, _ in rows]).hstack(pl.DataFrame(said, schema, orient="row"))

    @property
    def log(self) -> pl.DataFrame:
        """Every entry, in order. `applies` is false for one that was undone, or whose records have changed or gone."""
        ledger, rows = self.desk.ledger, []
        entries, records = self.desk.log.since()
        ledger.refresh()
        for each in entries:
            ids = [records[number].id for number in each.pairs[0]] if each.pairs and not each.pattern else [None, None]
            applies = each.number not in ledger.undone and bool(ledger.pairs(each))
            rows.append(
                (
                    each.number,
                    each.time,
                    each.reviewer,
                    each.queue,
                    each.verdict,
                    *ids,
                    each.pattern,
                    each.note,
                    each.undoes,
                    applies,
                )
            )
        text = dict.fromkeys(("time", "reviewer", "queue", "verdict", "id_a", "id_b", "group", "note"), pl.String)
        return pl.DataFrame(rows, {"entry": pl.Int64, **text, "undoes": pl.Int64, "applies": pl.Boolean}, orient="row")

    @property
    def labels(self) -> pl.DataFrame:
        """The verdicts as id_a, id_b and match, which `estimate` takes as labels."""
        self.desk.ledger.refresh()
        sure = {pair: verdict for pair, verdict in self.desk.ledger.verdicts.items() if verdict in (MATCH, NON_MATCH)}
        return self._ids(list(sure)).with_columns(
            match=pl.Series([int(each == MATCH) for each in sure.values()], dtype=pl.Int8)
        )

    @property
    def sample(self) -> pl.DataFrame:
        """The audit's verdicts as id_a, id_b, match and stands_for: the labels that the paper's tables take."""
        self.desk.ledger.refresh()
        audit = self.desk.queues.audit
        rows = audit.labelled(audit.answers(self.desk.ledger))
        judged = pl.DataFrame(
            [(int(match), weight) for _, match, weight in rows],
            {"match": pl.Int8, "stands_for": pl.Float64},
            orient="row",
        )
        return self._ids([pair for pair, _, _ in rows]).hstack(judged)

    def export(self, path: str | PathLike[str], queue: str = POSSIBLE_QUEUE, *, limit: int | None = None) -> int:
        """Write what is left of a queue as .xlsx or .csv, to fill in offline. Returns the number of pairs."""
        from linkwright.review.workbook import send
        from linkwright.run.folder import check_output

        check_output(self.desk.linkage, path)
        if queue == DISPUTES:
            self.desk.apply()
        pairs = self._open(queue, limit=limit)
        send(self.desk, queue, pairs, path)
        return len(pairs)

    def read(self, path: str | PathLike[str]) -> dict[str, int]:
        """Record the decisions in a file that `export` wrote. Returns what became of its rows."""
        from linkwright.review.workbook import receive

        return receive(self.desk, path, self.reviewer)

    def apply(self) -> Run:
        """Write the decisions' effect to links.csv and the other results, and return the corrected run."""
        return Run(self.desk.apply())

    def refit(self) -> Run:
        """Fit the model again with the verdicts as labels, score every pair afresh, and save the run."""
        from linkwright.run.reviewed.refit import refitted

        self.desk.ledger.refresh()
        run, path = Run(refitted(self.desk.ledger, self.reviewer)), self.desk.log.path.parent
        run.save(path)
        self.desk = Desk(path, self.desk.opinions)
        return run

    def erase_notes(self, ids: Iterable[object] | None = None) -> int:
        """Erase the notes on the records with these ids, in any file, or else all notes. Returns how many."""
        files = range(len(self.desk.linkage.kept.sizes))
        ids = [ids] if isinstance(ids, str) else ids
        return self.desk.log.erase_notes(None if ids is None else [(t, str(id)) for id in ids for t in files])

    def serve(self, port: int = 0, *, browser: bool = True, started: Callable[[str], Any] = print) -> Run:
        """Serve the page until interrupted, then apply the decisions. `started` is called with its address."""
        from linkwright.review.server import serve

        serve(self.desk, self.reviewer, port, browser, started)
        return self.apply()


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "reviewer"
