"""What an update did to the links, and to the ids of people."""

import numpy as np
import polars as pl

from linkwright.arrays import Flags, Ints
from linkwright.keep.rescore import Moves
from linkwright.run.history.trail import ID_CHANGES, LINK_CHANGES
from linkwright.run.linkage import Linkage

_STATUS = pl.Series(["none", "possible", "link"])
_CAUSES = pl.Series(["other records", "added", "corrected", "filtered out", "withdrawn"])


def link_changes(old: Linkage, new: Linkage, moves: Moves, withdrawn: Flags, state: int) -> pl.DataFrame:
    """A row for each pair that is or was a link or a possible link, and whose status or records have changed."""
    assert old.trail is not None and new.trail is not None
    # What happened to each record, by its serial. A pair's cause is the graver of its two records'.
    cause, serials = (
        np.zeros(new.trail.next_serial, np.uint8),
        [each.trail.serials for each in (old, new) if each.trail],
    )
    cause[serials[1][moves.fresh]] = 1 + (moves.earlier[moves.fresh] >= 0)
    cause[serials[0][moves.later < 0]] = 3 + withdrawn[moves.later < 0]
    (before, keys_before), (after, keys_after) = _decided(old, serials[0]), _decided(new, serials[1])

    order = np.argsort(keys_before, kind="stable")
    at = np.append(order, -1)[np.searchsorted(keys_before[order], keys_after)]
    at[np.append(keys_before, -1)[at] != keys_after] = -1
    was = np.append(before["status"].to_numpy(), 0)[at]
    differs = (was != after["status"].to_numpy()) | (cause[keys_after >> 32] | cause[keys_after & 0xFFFFFFFF] > 0)
    went = np.ones(len(keys_before) + 1, bool)
    went[at] = False

    def listed(linkage: Linkage, pairs: pl.DataFrame, keys: Ints) -> pl.DataFrame:
        a, b = keys >> 32, keys & 0xFFFFFFFF
        names = {f"id_{side}": linkage.ids(side).gather(pairs[side]) for side in "ab"}
        return pl.DataFrame(names | {"cause": _CAUSES.gather(np.maximum(cause[a], cause[b])), "_a": a, "_b": b})

    now, then = after.filter(differs), before.filter(went[:-1])
    standing = listed(new, now, keys_after[differs]).with_columns(
        now["weight"].round(4),
        now["probability"].round(6),
        change=pl.Series(["appeared", "changed"]).gather((at[differs] >= 0).astype(int)),
        was=_STATUS.gather(was[differs]),
        now=_STATUS.gather(now["status"]),
        earlier_weight=before["weight"].extend_constant(None, 1).gather(at[differs]).round(4),
    )
    gone = listed(old, then, keys_before[went[:-1]]).with_columns(
        change=pl.lit("went"),
        was=_STATUS.gather(then["status"]),
        now=pl.lit("none"),
        earlier_weight=then["weight"].round(4),
    )
    found = pl.concat([standing, gone], how="diagonal").with_columns(state=state)
    return found.select(list(LINK_CHANGES)).cast(pl.Schema(LINK_CHANGES))


def _decided(linkage: Linkage, serials: Ints) -> tuple[pl.DataFrame, Ints]:
    pairs = linkage.pairs.select("a", "b", "weight", "probability", "status").filter(pl.col("status") > 0)
    b = pairs["b"].to_numpy() + (int(linkage.starts[1]) if linkage.task == "link" else 0)
    return pairs, serials[pairs["a"].to_numpy()].astype(np.int64) << 32 | serials[b]


def id_changes(before: Ints, after: Ints, left: Ints, state: int) -> pl.DataFrame:
    """`before` and `after` are the ids of the records that stay, and `left` those of the records that do not.

    merged  the id is retired, and these records of it are now `to`'s
    split   the id lives on, but these records of it are now `to`'s
    ended   the id is retired, since all its records have left the run
    """
    moved = (before != after) & (before > 0)
    alive = np.zeros(max(before.max(initial=0), after.max(initial=0), left.max(initial=0)) + 1, bool)
    alive[after] = True
    change = pl.Series(["merged", "split"]).gather(alive[before[moved]].astype(int))
    frame = pl.DataFrame({"change": change, "id": before[moved], "to": after[moved]})
    ended = left[~alive[left] & ~np.isin(left, before[moved])]
    frame = pl.concat([frame, pl.DataFrame({"id": ended}).with_columns(change=pl.lit("ended"))], how="diagonal_relaxed")
    counted = frame.group_by("change", "id", "to").len("records").sort("id", "to").with_columns(state=state)
    return counted.select(list(ID_CHANGES)).cast(pl.Schema(ID_CHANGES))
