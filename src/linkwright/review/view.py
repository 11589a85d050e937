"""A pair as a reviewer sees it: the two records, their differences, their rivals and the evidence."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from linkwright.arrays import Ints
from linkwright.records.ids import header_key
from linkwright.run.linkage import Linkage
from linkwright.run.results.explain import explain_rows
from linkwright.run.reviewed.ledger import Pair
from linkwright.spec.values import DATES

RIVALS = 4
_LONGEST_MARKED = 300  # characters, since marking takes time by the square
Marked = list[tuple[str, bool]]


class Value(NamedTuple):
    """`text` is shown. `code` is the same for values that agree once cleaned, and `given` is how a date was written."""

    text: str
    code: int = -1
    given: str = ""


class Shown(NamedTuple):
    """A record's evidence, by field, and its other columns, by header."""

    id: str
    source: str
    fields: list[Value]
    others: dict[str, tuple[str, Value]]


def shown(linkage: Linkage, side: str, rows: list[int]) -> list[Shown]:
    kept, places, found = linkage.kept, [linkage.located(side, row) for row in rows], {}
    records = kept.records
    for t in {t for t, _ in places}:
        own = [row for table, row in places if table == t]
        for row, id, raw in zip(own, kept.ids(t).gather(own), kept.rows(t, own).iter_rows(named=True), strict=True):
            by_key, fields, used = {header_key(name): text or "" for name, text in raw.items()}, [], set()
            for f, field in enumerate(records.fields):
                code = int(records.codes[t][row, f])
                clean = str(records.values[f][code]) if code >= 0 else ""
                whole = field.read and not field.read[t].part
                columns = [header_key(name) for name in field.read[t].columns] if whole else []
                used.update(columns)
                text = " ".join(filter(None, (by_key.get(name) for name in columns))) if columns else clean
                if field.kind in DATES and clean and text != clean:
                    fields.append(Value(clean, code, text))
                else:
                    fields.append(Value(text, code))
            others = {key: (name, Value(raw[name] or "")) for name in raw if (key := header_key(name)) not in used}
            found[t, row] = Shown(id, kept.names[t], fields, others)
    return [found[place] for place in places]


def lined_up(linkage: Linkage, a: Shown, b: Shown) -> list[tuple[str, Value, Value]]:
    """A line for each field, and then for each other column."""
    lines = [(field.name, x, y) for field, x, y in zip(linkage.kept.records.fields, a.fields, b.fields, strict=True)]
    blank = ("", Value(""))
    return lines + [
        (name, a.others.get(key, blank)[1], b.others.get(key, blank)[1])
        for key, (name, _) in (a.others | b.others).items()
    ]


def differs(x: Value, y: Value) -> bool:
    return bool(x.text and y.text) and not (x.code == y.code >= 0) and x.text.casefold() != y.text.casefold()


def marked(x: Value, y: Value) -> tuple[Marked, Marked]:
    """Each text in pieces, with whether the other text lacks the piece: letters in like words, or else whole words.
    An empty piece is where the other text has more."""
    if not differs(x, y) or max(len(x.text), len(y.text)) > _LONGEST_MARKED:
        return [(x.text, differs(x, y))], [(y.text, differs(x, y))]
    left: Marked = []
    right: Marked = []
    for a, b, same in _aligned(*(re.findall(r"\s+|\S+", each.text) for each in (x, y))):
        letters = [(a, b, True)] if same else _aligned(a, b)
        alike = 2 * sum(len(piece) for piece, _, equal in letters if equal) >= 0.6 * (len(a) + len(b))
        for first, second, equal in letters if alike else [(a, b, False)]:
            left.append((first, not equal))
            right.append((second, not equal))
    return left, right


def _aligned(a: Sequence[str], b: Sequence[str]) -> list[tuple[str, str, bool]]:
    steps = SequenceMatcher(None, [each.lower() for each in a], [each.lower() for each in b], False).get_opcodes()
    return [("".join(a[i:j]), "".join(b[k:m]), tag == "equal") for tag, i, j, k, m in steps]


def _rivals(linkage: Linkage, pair: Pair, blind: bool) -> tuple[pl.DataFrame, int]:
    """The likeliest other pairs that hold either record, and how many there are in all."""
    a, b = (linkage.pairs[side].to_numpy() for side in "ab")
    shares = (a == pair[0]) | (b == pair[1])
    if linkage.task == "dedupe":
        shares |= (a == pair[1]) | (b == pair[0])
    at: Ints = np.flatnonzero(shares)
    found = linkage.pairs.select("a", "b", "weight", "probability")[at[(a[at] != pair[0]) | (b[at] != pair[1])]]
    best = found.sort("probability", "weight", descending=True).head(RIVALS)
    return best.sort("a", "b") if blind else best, found.height


def view(linkage: Linkage, pair: Pair, blind: bool = False) -> dict[str, Any]:
    """A `blind` view holds no weight, probability or decision."""
    rivals, count = _rivals(linkage, pair, blind)
    left, right = (shown(linkage, side, [row, *rivals[side]]) for side, row in zip("ab", pair, strict=True))
    lines = lined_up(linkage, left[0], right[0])
    found: dict[str, Any] = {
        "pair": pair,
        "records": [{"id": each.id, "source": each.source} for each in (left[0], right[0])],
        "evidence": len(left[0].fields),
        "lines": [{"name": name, "values": marked(x, y), "given": [x.given, y.given]} for name, x, y in lines],
        "rival_count": count,
        "rivals": [],
    }
    for each, x, y in zip(rivals.iter_rows(named=True), left[1:], right[1:], strict=True):
        own, other, kept_row = (
            (x, y, each["a"]) if each["a"] in pair[: 1 + (linkage.task == "dedupe")] else (y, x, each["b"])
        )
        side = int(kept_row != pair[0]) if linkage.task == "dedupe" else int(own is y)
        rival = {"pair": (each["a"], each["b"]), "id": other.id, "for": side}
        rival["values"] = [marked(*values)[1] for values in zip(own.fields, other.fields, strict=True)]
        found["rivals"].append(
            rival if blind else rival | {"weight": each["weight"], "probability": each["probability"]}
        )
    if not blind:
        why = explain_rows(linkage, *pair)
        found["model"] = {
            name: getattr(why, name) for name in ("decision", "weight", "probability", "log2_odds", "compared")
        }
        found["model"]["terms"] = [term[:3] for term in why.terms]
    return found
