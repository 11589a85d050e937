"""Pairs of known status, and the m of an earlier estimate."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from linkwright.arrays import Flags, Ints
from linkwright.block.sample import content_hashes
from linkwright.errors import InputError
from linkwright.model.classic.direct import Known
from linkwright.records.ids import SEVERAL, find_column, header_key, rows_of
from linkwright.records.read import read
from linkwright.records.table import Table

_YES, _NO = ("1", "1.0", "true", "t", "yes", "y", "match"), ("0", "0.0", "false", "f", "no", "n", "non-match")


@dataclass(frozen=True)
class Labels:
    """Rows of a scope's two sides, each pair once. With no `match`, they are the complete list of matches."""

    a: Ints
    b: Ints
    match: Flags | None = None

    @property
    def matches(self) -> Flags:
        return np.ones(len(self.a), bool) if self.match is None else self.match

    def among(self, codes: tuple[Ints, ...], a: Ints, b: Ints) -> tuple[Flags, Flags]:
        """Which of some pairs are labelled matches, and non-matches. `a` and `b` are their records' rows of codes,
        since a sample has row numbers of its own. `codes` are each table's, for a link; or all of them, joined."""
        keys = content_hashes(a) + content_hashes(b)
        own = content_hashes(codes[0][self.a]) + content_hashes(codes[-1][self.b])
        matches = np.isin(keys, own[self.matches])
        return matches, np.isin(keys, own[~self.matches]) & ~matches


def read_labels(source: Any, ids_a: pl.Series, ids_b: pl.Series | None = None, *, lenient: bool = False) -> Labels:
    """From a table of id_a, id_b and perhaps match, where a blank is a pair not yet decided. With no `ids_b`, both
    ids are of one table. `lenient` skips ids that are not there, as when a filter has left rows out."""
    table = read(source, name=None if isinstance(source, str | Path) else "the labels")
    a, b = _rows(table, "id_a", ids_a, lenient), _rows(table, "id_b", ids_a if ids_b is None else ids_b, lenient)
    decided, match = (a >= 0) & (b >= 0) & ((a != b) | (ids_b is not None)), np.ones(len(a), bool)
    if ids_b is None:
        a, b = np.minimum(a, b), np.maximum(a, b)
    if sample := "match" in map(header_key, table.headers):
        text = table.text(find_column(table, "match")).str.strip_chars().str.to_lowercase().fill_null("")
        if len(odd := (~text.is_in([*_YES, *_NO, "", "na"])).arg_true()):
            raise InputError(
                f'{table.name}: match is "{text[odd[0]]}" on row {odd[0] + 1}. Write 1 or 0, or leave it blank.'
            )
        decided, match = decided & text.is_in([*_YES, *_NO]).to_numpy(), text.is_in(_YES).to_numpy()
    rows = np.flatnonzero(decided)
    _, first, which = np.unique(a[rows].astype(np.int64) << 32 | b[rows], return_index=True, return_inverse=True)
    if len(clash := np.flatnonzero(match[rows] != match[rows[first]][which])):
        raise InputError(
            f"{table.name}: rows {rows[first[which[clash[0]]]] + 1} and {rows[clash[0]] + 1} call the same pair "
            "a match and a non-match. Keep one."
        )
    rows = rows[first]
    return Labels(a[rows], b[rows], match[rows] if sample else None)


def _rows(table: Table, column: str, ids: pl.Series, lenient: bool) -> Ints:
    given = table.text(find_column(table, column))
    rows = rows_of(ids, given)
    if len(shared := given.filter(rows == SEVERAL)):
        raise InputError(
            f'{table.name}: {column} is "{shared[0]}", which several files use. Give each record its own id.'
        )
    if not lenient and len(absent := np.flatnonzero(rows < 0).tolist()):
        raise InputError(
            f'{table.name}: {column} is "{given[absent[0]] or ""}" on row {absent[0] + 1}, and no record of that '
            f"file has this id ({len(absent):,} such row(s) in all). Check --id, and that id_a is of the first file."
        )
    return rows.astype(np.int32)


def read_earlier(path: str) -> Known:
    """m by field and state, from what `estimate --json` printed."""
    try:
        fields = json.loads(Path(path).expanduser().read_bytes())["fields"]
        found = {}
        for name, each in fields.items():
            levels = each.get("levels") or {"agree": {"m": each["m"]}, "disagree": {"m": 1 - each["m"]}}
            m = {label: float(level["m"]) for label, level in levels.items()}
            if "agree" not in m or not all(0 <= share <= 1 for share in m.values()):
                raise ValueError(name)
            if not each.get("blocking"):
                found[name] = m
        return found
    except OSError as error:
        raise InputError(f"{path}: cannot read the earlier estimate: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{path} is not an estimate. Give a file that `linkwright estimate --json` printed.") from None
