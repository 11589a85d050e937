"""A queue as a workbook, for reviewers who work offline, and its return."""

import hmac
import io
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from linkwright.errors import InputError
from linkwright.records.assemble import MAX_CELL
from linkwright.records.extras import require
from linkwright.records.ids import find_column, header_key
from linkwright.records.read import read
from linkwright.records.write import SHEET_ROWS, replacing, write
from linkwright.review.desk import Desk, Opinion
from linkwright.review.view import differs, lined_up, shown
from linkwright.run.reviewed.ledger import AUDIT, Pair
from linkwright.run.reviewed.log import MATCH, NON_MATCH, UNSURE

_WORDS = {
    **dict.fromkeys(("match", "m", "yes", "y", "1", "true"), MATCH),
    **dict.fromkeys(("non-match", "nonmatch", "non match", "n", "no", "0", "false"), NON_MATCH),
    **dict.fromkeys(("unsure", "u", "?"), UNSURE),
}


def _ticket(key: bytes, queue: str, first: int | str, second: int | str) -> str:
    """A pair by the log's own numbers, which a spreadsheet cannot mangle as it does ids, and tied to this log."""
    text = f"{queue}-{first}-{second}"
    return f"{text}-{hmac.digest(key, text.encode(), 'sha256').hex()[:10]}"


def send(desk: Desk, queue: str, pairs: list[Pair], path: str | PathLike[str]) -> None:
    """A row for each pair, with the two values of each field next to each other."""
    if Path(path).expanduser().exists():
        raise InputError(f"{path} exists, and may hold a reviewer's work. Give another name, or remove it.")
    linkage, rows = desk.linkage, []
    left, right = (shown(linkage, side, [pair[at] for pair in pairs]) for at, side in enumerate("ab"))
    for a, b in zip(left, right, strict=True):
        row: dict[str, tuple[str, bool]] = {"id_a": (a.id, False), "id_b": (b.id, False)}
        for name, x, y in lined_up(linkage, a, b):
            row |= {f"{name} (A)": (x.text, differs(x, y)), f"{name} (B)": (y.text, differs(x, y))}
        rows.append(row)
    headers = list(dict.fromkeys(["id_a", "id_b", *(name for row in rows for name in row)]))
    columns: dict[str, Any] = {name: [""] * len(rows) for name in ("decision", "note", "reviewer")}
    columns |= {name: [row.get(name, ("",))[0] for row in rows] for name in headers}
    if queue != AUDIT:
        wanted = pl.DataFrame(pairs, {"a": pl.Int32, "b": pl.Int32}, orient="row")
        scored = wanted.join(
            linkage.pairs.select("a", "b", "weight", "probability"), ["a", "b"], "left", maintain_order="left"
        )
        columns |= {"weight": scored["weight"].round(1), "probability": scored["probability"].round(3)}
    with desk.lock:
        columns["ticket"] = [_ticket(desk.ledger.key, queue, *numbers) for numbers in desk.ledger.numbers(pairs)]
    frame = pl.DataFrame(columns).cast({pl.Null: pl.String})
    if Path(path).suffix.lower() != ".xlsx":
        return write(frame, Path(path))
    unlike = {(at, name) for at, row in enumerate(rows) for name, (_, mark) in row.items() if mark}
    with replacing(Path(path)) as file:
        file.write(_workbook(frame, unlike, str(path)))
    return None


def _workbook(frame: pl.DataFrame, unlike: set[tuple[int, str]], name: str) -> bytes:
    if frame.height > SHEET_ROWS:
        raise InputError(f"{name}: a sheet holds {SHEET_ROWS:,} rows, and the queue has {frame.height:,}. Use --limit.")
    data = io.BytesIO()
    with require("xlsxwriter", "excel", name).Workbook(data, {"in_memory": True}) as book:
        sheet, bold = book.add_worksheet("Review"), book.add_format({"bold": True, "bottom": 1})
        styles = {
            (mark, first): book.add_format(
                {"num_format": "@", "left": int(first)} | ({"bg_color": "#FFE2A8"} if mark else {})
            )
            for mark in (False, True)
            for first in (False, True)
        }
        sheet.freeze_panes(1, 1)
        sheet.data_validation(1, 0, max(frame.height, 1), 0, {"validate": "list", "source": [MATCH, NON_MATCH, UNSURE]})
        for i, column in enumerate(frame):
            sheet.write_string(0, i, column.name, bold)
            longest = max((len(str(value)) for value in column.head(500)), default=0)
            sheet.set_column(i, i, min(max(longest, len(column.name), 11 if i < 3 else 0) + 2, 40))
            for row, value in enumerate(column):
                style = styles[(row, column.name) in unlike, column.name.endswith("(A)")]
                if isinstance(value, str):
                    sheet.write_string(row + 1, i, value[:MAX_CELL], style)
                elif value is not None:
                    sheet.write_number(row + 1, i, value)
    return data.getvalue()


def receive(desk: Desk, path: str | PathLike[str], reviewer: str) -> dict[str, int]:
    """Record all its decisions, or none if a row is at fault. Those that the log already has are not added again."""
    table, ledger = read(path), desk.ledger
    given = {header_key(name): name for name in table.headers}
    names = [find_column(table, "decision"), find_column(table, "ticket"), given.get("note"), given.get("reviewer")]
    cells = [(pl.col(name) if name else pl.lit(None)).cast(pl.String).fill_null("").str.strip_chars() for name in names]
    counts, found = dict.fromkeys(("recorded", "already_recorded", "blank", "changed_records"), 0), []
    with desk.lock:
        ledger.refresh()
        rows = table.frame.select(cell.alias(str(at)) for at, cell in enumerate(cells)).iter_rows()
        for row, (word, ticket, note, name) in enumerate(rows, 2):
            if not word:
                counts["blank"] += 1
                continue
            if word.lower() not in _WORDS:
                raise InputError(
                    f'{table.name}: the decision on row {row} is "{word}". Write match, non-match or unsure.'
                )
            queue, first, second = f"{ticket}--".split("-")[:3]
            if ticket != _ticket(ledger.key, queue, first, second):
                raise InputError(
                    f"{table.name}: the ticket on row {row} was not issued by this run. Import the workbook into the "
                    "run that it came from, and leave its ticket column as it was."
                )
            pair, verdict, name = ledger.pair(int(first), int(second)), _WORDS[word.lower()], name or reviewer
            if pair is None:
                counts["changed_records"] += 1
            elif _repeats(desk, Opinion(pair, verdict, name, queue)):
                counts["already_recorded"] += 1
            else:
                found.append(Opinion(pair, verdict, name, queue, note or None))
        desk.record(found)
    return counts | {"recorded": len(found)}


def _repeats(desk: Desk, opinion: Opinion) -> bool:
    """Reading a workbook twice must not reopen a dispute that has been settled since."""
    own = [entry for entry in desk.ledger.opinions.get(opinion.pair, ()) if entry.reviewer == opinion.reviewer]
    own = [entry for entry in own if entry.queue == opinion.queue]
    return bool(own) and own[-1].verdict == opinion.verdict
