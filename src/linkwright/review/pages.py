"""What the review page asks for, and the answers. Each takes a request's JSON and returns JSON."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from linkwright.review.desk import Desk, Opinion
from linkwright.run.results.summary import summary
from linkwright.run.reviewed.ledger import AUDIT, DISPUTES, GROUPS, POSSIBLE_QUEUE, Pair


class Request(Struct, forbid_unknown_fields=True):
    reviewer: str
    window: str = ""
    queue: str = POSSIBLE_QUEUE
    group: int | None = None
    pair: tuple[int, int] | None = None
    verdict: str = ""
    note: str = ""


def show(desk: Desk, asked: Request) -> dict[str, Any]:
    """The pair asked for, or the queue's next. The queues of groups and of disputes open on a list."""
    with desk.lock:
        keys, total = desk.open(asked.queue, asked.reviewer, asked.group)
        ledger, listing = desk.ledger, asked.queue == DISPUTES or (asked.queue == GROUPS and not asked.group)
        pair = asked.pair or (None if listing else desk.take(keys, asked.reviewer, asked.window))
        found: dict[str, Any] = {"queue": asked.queue, "group": asked.group, "total": total, "left": len(keys)}
        found["shared"] = desk.shared(asked.reviewer)
        found |= {"stated": desk.queues.stated, "disputes": len(desk.queues.disputes(ledger))}
        if asked.queue == GROUPS:
            found["groups"] = [desk.sampled(batch) for batch in desk.queues.groups]
        if pair:
            desk.check(pair)
            found["view"] = desk.view(pair, asked.queue == AUDIT)
            found["opinions"] = [
                each for each in _opinions(desk, pair) if asked.queue == DISPUTES or each["reviewer"] == asked.reviewer
            ]
        elif asked.queue == DISPUTES:
            found["list"] = [
                {"pair": each, "ids": [desk.linkage.ids(side)[row] for side, row in zip("ab", each, strict=True)]}
                | {"problem": problem, "opinions": _opinions(desk, each)}
                for each, problem in desk.queues.disputes(ledger).items()
            ]
        return found


def _opinions(desk: Desk, pair: Pair) -> list[dict[str, Any]]:
    entries = desk.ledger.latest(pair).values()
    return [{name: getattr(entry, name) for name in ("reviewer", "verdict", "note", "time")} for entry in entries]


def next_pair(desk: Desk, asked: Request) -> dict[str, Any]:
    if asked.queue == DISPUTES:
        desk.apply()  # conflicts come to light only then
    return show(desk, asked)


def decide(desk: Desk, asked: Request) -> dict[str, Any]:
    note = asked.note.strip() or None
    if asked.pair:
        desk.record([Opinion(asked.pair, asked.verdict, asked.reviewer, asked.queue, note)])
    else:
        desk.record_group(asked.group or 0, asked.verdict, asked.reviewer, note)
    return next_pair(desk, replace(asked, group=asked.group if asked.pair else None, pair=None))


def undo(desk: Desk, asked: Request) -> dict[str, Any]:
    """Goes back to what was undone, in its own queue."""
    entry = desk.undo(asked.reviewer)
    if entry is None:
        return show(desk, asked) | {"undone": None}
    pair, group = desk.ledger.pairs(entry)[0], None
    if entry.queue == GROUPS:
        group = next((at for at, batch in enumerate(desk.queues.groups, 1) if pair in batch.members), None)
    back = replace(asked, queue=entry.queue, group=group, pair=None if entry.pattern else pair)
    return show(desk, back) | {"undone": entry.verdict, "note": entry.note}


def results(desk: Desk, asked: Request) -> dict[str, Any]:
    found = summary(desk.apply())
    names = (
        "task",
        "links",
        "possible_links",
        "estimated_false_links",
        "estimated_missed_links",
        "estimated_never_compared",
    )
    with desk.lock:
        desk.ledger.refresh()
        sizes = desk.queues.audit.sizes(desk.ledger)
        disputes = len(desk.queues.disputes(desk.ledger))
    return {name: found[name] for name in names} | {
        "queue": "results",
        "review": found.get("review"),
        "sizes": sizes,
        "disputes": disputes,
    }


ACTIONS = {"next": next_pair, "decide": decide, "undo": undo, "results": results}
