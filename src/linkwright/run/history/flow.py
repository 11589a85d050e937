"""The record-flow table, which accounts for every row that a run has been given."""

import numpy as np
import polars as pl

from linkwright.arrays import Flags
from linkwright.block.keys import Blocker
from linkwright.block.scan import Blocked, Scope
from linkwright.compare.comparer import Comparer
from linkwright.run.linkage import LINK, POSSIBLE, Linkage

_OUTCOMES = ("linked", "possible", "not_linked", "reached_by_no_rule")
_SET_ASIDE = ("filtered_out", "replaced", "withdrawn")


def flow(linkage: Linkage) -> pl.DataFrame:
    """A row for each file. The columns after `rows` add up to it."""
    pairs, starts, trail = linkage.pairs, linkage.starts, linkage.trail
    flags = trail.marks["reached"].to_numpy() if trail else reached(linkage)
    outcome, status = np.uint8(3) - flags, pairs["status"].to_numpy()
    a, b = pairs["a"].to_numpy(), pairs["b"].to_numpy() + (int(starts[1]) if linkage.task == "link" else 0)
    for code, chosen in ((1, status == POSSIBLE), (0, status == LINK)):
        outcome[a[chosen]] = outcome[b[chosen]] = code
    if linkage.task == "dedupe" and linkage.people is not None:
        person = linkage.people["person"].to_numpy()
        others = np.flatnonzero(person != np.arange(len(person), dtype=np.int32))
        outcome[others] = outcome[person[others]] = 0
    inputs = [each for entry in (trail.entries if trail else ()) for each in entry.get("inputs", ())]
    rows = []
    for t, file in enumerate(linkage.facts["files"]):
        own = outcome[starts[t] : starts[t + 1]]
        counts = {name: int(np.count_nonzero(own == code)) for code, name in enumerate(_OUTCOMES)}
        counts |= {name: file.get(name, 0) for name in _SET_ASIDE}
        given = sum(each["rows"] for each in inputs if each.get("file") == t) if trail else sum(counts.values())
        if linkage.earlier is not None:
            counts["already_linked"] = given - sum(counts.values())
        rows.append({"file": file["name"], "rows": given} | counts)
    return pl.DataFrame(rows)


def reached(linkage: Linkage) -> Flags:
    """Whether a rule pairs each record with any other. The scan notes this; failing that, the blocks tell."""
    if linkage.reached is not None:
        return linkage.reached
    records, model, starts = linkage.kept.records, linkage.model, linkage.starts
    found, first_b = np.zeros(starts[-1], bool), starts[1] if linkage.task == "link" else 0
    if not model.fields:
        return found
    a, b = records.codes if linkage.task == "link" else [np.concatenate(records.codes)] * 2
    scope = Scope(a, b, linkage.task == "dedupe")
    blocked = Blocked(scope, Blocker(model.rules, Comparer.of(records, model.lowest)))
    for join in map(blocked.join, range(len(model.rules))):
        rows, first, last = join.ranges.T
        size = len(join.entries) + 1
        inside = np.cumsum(np.bincount(first, minlength=size) - np.bincount(last, minlength=size))[:-1] > 0
        found[rows] = found[first_b + (join.entries[inside] & np.uint64(0xFFFFFFFF)).astype(np.int64)] = True
    return found
