"""The decision log: review.sqlite in the run folder. Decisions are only ever added, and an undo is one more entry.

It holds ids and keyed digests. The only values in it are those that reviewers type into notes, which can be erased.
"""

import json
import os
import secrets
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from linkwright.errors import RunError

LOG = "review.sqlite"
FORMAT = 1
MATCH, NON_MATCH, UNSURE, UNDO = "match", "non-match", "unsure", "undo"
_SCHEMA = """
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE records (
    record INTEGER PRIMARY KEY, file INTEGER NOT NULL, id TEXT, columns TEXT NOT NULL, digest BLOB,
    UNIQUE (file, id, digest)
);
CREATE TABLE decisions (
    decision INTEGER PRIMARY KEY, time TEXT NOT NULL, reviewer TEXT NOT NULL, queue TEXT NOT NULL,
    verdict TEXT NOT NULL, undoes INTEGER REFERENCES decisions, pattern TEXT, sampled INTEGER, matches INTEGER
);
CREATE TABLE pairs (
    decision INTEGER NOT NULL REFERENCES decisions, a INTEGER NOT NULL REFERENCES records,
    b INTEGER NOT NULL REFERENCES records, PRIMARY KEY (decision, a, b)
);
CREATE TABLE notes (decision INTEGER PRIMARY KEY REFERENCES decisions, note TEXT NOT NULL);
""" + "".join(
    f"CREATE TRIGGER keep_{table}_{action} BEFORE {action} ON {table} "
    "BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;"
    for table in ("decisions", "pairs")
    for action in ("update", "delete")
)


class Record(NamedTuple):
    """`digest` covers the record's values in `columns`, a JSON list of headers. A forgotten record has none."""

    file: int
    id: str | None
    columns: str
    digest: bytes | None


class Entry(NamedTuple):
    """A decision on one pair of record numbers. One on a group has many pairs, the group's `pattern`, and how many of
    its `sampled` pairs were `matches`."""

    reviewer: str
    queue: str
    verdict: str
    pairs: Sequence[tuple[int, int]] = ()
    note: str | None = None
    undoes: int | None = None
    pattern: str | None = None
    sampled: int | None = None
    matches: int | None = None
    time: str = ""
    number: int = 0


class Log:
    """Each call has a connection of its own, so threads and processes can share the file."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.path = Path(folder).expanduser().resolve() / LOG

    def exists(self) -> bool:
        return self.path.is_file() and self.path.stat().st_size > 0

    @contextmanager
    def _open(self, begin: str | None = "BEGIN") -> Iterator[sqlite3.Connection]:
        try:
            # mode=rw, because a log that has gone must not come back empty.
            address = f"{self.path.as_uri()}?mode=rw"
            with closing(sqlite3.connect(address, timeout=120, isolation_level=None, uri=True)) as db:
                db.executescript("PRAGMA synchronous = EXTRA; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;")
                if (found := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                    raise RunError(f"{self.path} has format {found}, and this Linkwright reads {FORMAT}. Upgrade it.")
                if begin:
                    db.execute(begin)
                yield db
                db.commit()
        except sqlite3.Error as error:
            raise RunError(
                f"{self.path}, the log of review decisions, cannot be used ({error}). Check its permissions and the "
                "free space. If it is damaged, restore it from a copy or move it out of the folder."
            ) from None

    def create(self) -> "Log":
        try:
            if not self.path.exists():
                self.path.touch(0o600)
        except OSError as error:
            raise RunError(f"Cannot write {self.path}: {error.strerror}. Review needs a writable run folder.") from None
        with self._open("BEGIN IMMEDIATE") as db:
            if not db.execute("PRAGMA user_version").fetchone()[0]:
                for statement in _SCHEMA.split("CREATE ")[1:]:
                    db.execute(f"CREATE {statement}")
                db.execute("INSERT INTO settings VALUES ('key', ?)", [json.dumps(secrets.token_hex(32))])
                db.execute(f"PRAGMA user_version = {FORMAT}")
        return self

    @contextmanager
    def held(self) -> Iterator[None]:
        """Others can read, and wait to write."""
        with self._open("BEGIN IMMEDIATE"):
            yield

    def copy_to(self, folder: Path) -> None:
        with self._open(None) as db, closing(sqlite3.connect(folder / LOG)) as copy:
            db.backup(copy)

    def settings(self) -> dict[str, Any]:
        with self._open() as db:
            return {name: json.loads(value) for name, value in db.execute("SELECT * FROM settings")}

    def set(self, name: str, value: Any) -> None:
        with self._open("BEGIN IMMEDIATE") as db:
            db.execute("REPLACE INTO settings VALUES (?, ?)", [name, json.dumps(value)])

    def register(self, records: Sequence[Record]) -> list[int]:
        """Each record's number, which is new unless the same id has had the same content."""
        with self._open("BEGIN IMMEDIATE") as db:
            db.executemany("INSERT OR IGNORE INTO records VALUES (NULL, ?, ?, ?, ?)", records)
            query = "SELECT record FROM records WHERE file = ? AND id = ? AND digest = ?"
            return [db.execute(query, (each.file, each.id, each.digest)).fetchone()[0] for each in records]

    def append(self, entries: Iterable[Entry]) -> None:
        """They are all on disk when this returns, or none is."""
        now = datetime.now(UTC).isoformat(timespec="seconds")
        with self._open("BEGIN IMMEDIATE") as db:
            for each in entries:
                row = (
                    now,
                    each.reviewer,
                    each.queue,
                    each.verdict,
                    each.undoes,
                    each.pattern,
                    each.sampled,
                    each.matches,
                )
                number = db.execute("INSERT INTO decisions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid
                db.executemany("INSERT INTO pairs VALUES (?, ?, ?)", [(number, *pair) for pair in each.pairs])
                if each.note:
                    db.execute("INSERT INTO notes VALUES (?, ?)", (number, each.note))

    def last(self) -> int:
        """The number of the latest entry, or 0."""
        if not self.exists():
            return 0
        with self._open() as db:
            return int(db.execute("SELECT coalesce(max(decision), 0) FROM decisions").fetchone()[0])

    def since(self, decision: int = 0, record: int = 0) -> tuple[list[Entry], dict[int, Record]]:
        """The entries and the records whose numbers are above these."""
        with self._open() as db:
            pairs: dict[int, list[tuple[int, int]]] = {}
            for number, a, b in db.execute("SELECT * FROM pairs WHERE decision > ?", [decision]):
                pairs.setdefault(number, []).append((a, b))
            rows = db.execute(
                "SELECT reviewer, queue, verdict, note, undoes, pattern, sampled, matches, time, decision "
                "FROM decisions LEFT JOIN notes USING (decision) WHERE decision > ? ORDER BY decision",
                [decision],
            )
            entries = [Entry._make((*row[:3], pairs.get(row[-1], ()), *row[3:])) for row in rows]
            records = db.execute("SELECT * FROM records WHERE record > ?", [record])
            return entries, {row[0]: Record(*row[1:]) for row in records}

    def erase_notes(self, records: Iterable[tuple[int, str]] | None = None, *, forget: bool = False) -> int:
        """Erase the notes on some records, each a file's number and an id, or else all notes. Returns how many.

        `forget` also erases those records' ids and digests, so that their decisions stay in the trail but never
        apply again. No trace of what was erased is left in the file.
        """
        if not self.exists():
            return 0
        with self._open("BEGIN IMMEDIATE") as db:
            db.execute("CREATE TEMP TABLE chosen (record INTEGER PRIMARY KEY)")
            choose = "INSERT OR IGNORE INTO chosen SELECT record FROM records"
            if records is None:
                db.execute(choose)
                erased = db.execute("DELETE FROM notes").rowcount
            else:
                db.executemany(f"{choose} WHERE file = ? AND id = ?", records)
                erased = db.execute(
                    "DELETE FROM notes WHERE decision IN (SELECT decision FROM pairs WHERE a IN chosen OR b IN chosen)"
                ).rowcount
            if forget:
                db.execute("UPDATE records SET id = NULL, digest = NULL WHERE record IN chosen")
            db.commit()
            db.execute("VACUUM")
        return erased
