"""How the log knows a record: by its id, and by a keyed digest of the values that were its evidence."""

import hashlib
import json
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from linkwright.arrays import Ints
from linkwright.records.ids import header_key
from linkwright.run.kept import Kept
from linkwright.run.reviewed.log import Record


def fingerprints(kept: Kept, key: bytes, t: int, rows: Sequence[int]) -> list[Record]:
    """Other columns may change, and headers may move or change case, and the record is still known."""
    frame, readings = kept.rows(t, list(rows)), [field.read[t] for field in kept.spec.fields if field.read]
    used = {header_key(name) for reading in readings for name in reading.columns}
    if not used or any(reading.sql for reading in readings):
        used = set(map(header_key, frame.columns))
    columns = sorted(used & set(map(header_key, frame.columns)))
    found = zip(kept.ids(t).gather(list(rows)), _digests(frame, columns, key), strict=True)
    return [Record(t, id, json.dumps(columns), digest) for id, digest in found]


def _digests(frame: pl.DataFrame, columns: Sequence[str], key: bytes) -> list[bytes | None]:
    headers = {header_key(name): name for name in sorted(frame.columns)}
    if not columns or not headers.keys() >= set(columns):
        return [None] * frame.height
    parts = [
        frame[headers[name]].cast(pl.String).str.strip_chars().str.to_lowercase().fill_null("") for name in columns
    ]
    texts = pl.select(pl.concat_str(parts, separator="\x1f")).to_series()
    return [
        hashlib.blake2b(unicodedata.normalize("NFC", each).encode(), key=key, digest_size=16).digest() for each in texts
    ]


def locate(kept: Kept, key: bytes, records: Mapping[int, Record]) -> dict[int, tuple[int, int]]:
    """The table and row of each record that is still here unchanged. Its own table is tried first, and then the
    others, since the files may have been given in another order."""
    found: dict[int, tuple[int, int]] = {}
    by_source = defaultdict(list)
    for number, record in records.items():
        if record.digest is not None:
            by_source[record.file, record.columns].append(number)
    for (file, columns), numbers in by_source.items():
        for t in sorted(range(len(kept.sizes)), key=lambda t: t != file):
            if wanted := {number: records[number] for number in numbers if number not in found}:
                rows = _in_table(kept, key, t, json.loads(columns), wanted)
                found |= {number: (t, row) for number, row in rows.items()}
    return found


def _in_table(kept: Kept, key: bytes, t: int, columns: list[str], wanted: Mapping[int, Record]) -> dict[int, int]:
    def present(rows: Ints) -> list[tuple[str | None, bytes | None, int]]:
        return list(
            zip(kept.ids(t).gather(rows), _digests(kept.rows(t, rows), columns, key), rows.tolist(), strict=True)
        )

    named = kept.ids(t).is_in([record.id for record in wanted.values()]).arg_true().to_numpy()
    rows = {(id, digest): row for id, digest, row in present(named)}
    found = {number: rows[each.id, each.digest] for number, each in wanted.items() if (each.id, each.digest) in rows}
    if len(found) < len(wanted) and kept.spec.files[t].id is None and kept.sizes[t]:
        # Row numbers move when a file is sorted or edited, so content alone must do, where just one row has it.
        lost = {record.digest for number, record in wanted.items() if number not in found}
        digests = _digests(kept.table(t).frame, columns, key)
        hits = [(digests[row], int(row)) for row in np.flatnonzero([digest in lost for digest in digests])]
        copies = Counter(digest for digest, _ in hits)
        only = {digest: row for digest, row in hits if copies[digest] == 1}
        found = {number: only[each.digest] for number, each in wanted.items() if each.digest in only} | found
    return found
