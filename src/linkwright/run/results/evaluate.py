"""A run against known truth, with the losses to blocking apart."""

from typing import Any

import numpy as np
import polars as pl

from linkwright.arrays import Flags, Ints
from linkwright.block.keys import Blocker
from linkwright.errors import InputError
from linkwright.model.one_to_one import connected
from linkwright.quality.evaluate import cluster_errors, link_errors
from linkwright.records.encode import Encoder
from linkwright.records.ids import SEVERAL, header_key, rows_of
from linkwright.records.read import read
from linkwright.run.linkage import LINK, NON_LINK, POSSIBLE, Linkage
from linkwright.run.results.summary import summary
from linkwright.run.stated.conditions import in_passes
from linkwright.sorting import equal_hashes
from linkwright.work import spread

_MOST_PAIRS = 20_000_000


def evaluate(linkage: Linkage, truth: Any) -> dict[str, Any]:
    entity, pairs = entities(linkage, truth), linkage.pairs
    a, b, status = (pairs[name].to_numpy() for name in ("a", "b", "status"))
    if linkage.task == "link":
        entity_a, entity_b = np.split(entity, [linkage.kept.sizes[0]])
        result = link_errors(entity_a, entity_b, a, b, status == LINK, status == POSSIBLE)
        b = b + len(entity_a)
    else:
        assert linkage.people is not None
        result = cluster_errors(entity, linkage.people["person"].to_numpy())
    result["lost_to_blocking"] = _never_compared(linkage, entity, a, b)
    if (unkept := result.pop("missed_unkept", None)) is not None:
        result["missed_after_comparing"] += unkept - (result["lost_to_blocking"] or 0)
    stated = summary(linkage)
    return result | {name: stated[name] for name in ("estimated_false_links", "estimated_missed_links")}


def entities(linkage: Linkage, truth: Any) -> Ints:
    """Each record's true entity, or -1, with the tables laid end to end.

    `truth` has the columns id and entity, with `source` where the files share ids. Or it lists the matches as
    id_a and id_b, with source_a and source_b in a dedupe of such files.
    """
    table = read(truth, name=None if isinstance(truth, str) or hasattr(truth, "__fspath__") else "the truth")
    frame, kept = table.rows(slice(None)).rename(header_key), linkage.kept
    ids = [kept.ids(t) for t in range(len(kept.sizes))]
    if {"ida", "idb"} <= set(frame.columns):
        a, b = (_side(linkage, frame, side) for side in "ab")
        known = (a >= 0) & (b >= 0)
        found = connected(a[known], b[known] + (len(ids[0]) if linkage.task == "link" else 0), sum(kept.sizes))
        unknown = bool(len(known) and not known.any())
    else:
        names = [name for name in frame.columns if name != "source"]
        if len(names) < 2:
            raise InputError(f"{table.name} needs the columns id and entity, or id_a and id_b.")
        entity = "entity" if "entity" in names else names[1]
        id_ = next(name for name in names if name != entity)
        frame = frame.with_columns(pl.Series(entity, Encoder().encode(frame[entity]), pl.Int64))
        if "source" not in frame.columns and len(ids) > 1 and len(equal_hashes(frame[id_].hash().to_numpy())[0]):
            raise InputError(
                f"{table.name}: an id is there twice, so its file is not clear. Add a column source, with the "
                "file's name (or a and b), or list the matches as id_a, id_b."
            )

        def of_table(t: int) -> Ints:
            own = frame
            if "source" in frame.columns:
                own = frame.filter(
                    pl.col("source").str.to_lowercase().is_in([kept.names[t].lower(), chr(ord("a") + t)])
                )
            return np.append(own[entity].to_numpy(), -1)[_rows(own[id_], ids[t])]

        found = np.concatenate(spread(of_table, range(len(ids))))
        unknown = bool(len(found) and (found < 0).all())
    if unknown:
        raise InputError(f"{table.name} has none of the run's ids. Make the run with the same id column, using --id.")
    return found


def _side(linkage: Linkage, pairs: pl.DataFrame, side: str) -> Ints:
    """The row of each listed pair's record on one side, or -1."""
    listed, kept = pairs[f"id{side}"], linkage.kept
    if linkage.task == "link" or f"source{side}" not in pairs.columns:
        return _rows(linkage.ids(side), listed)
    found, source = np.full(len(listed), -1), pairs[f"source{side}"].str.to_lowercase().fill_null("")
    for t, name in enumerate(kept.names):
        rows = _rows(kept.ids(t), listed)
        own = source.is_in([name.lower(), chr(ord("a") + t)]).to_numpy() & (rows >= 0)
        found[own] = rows[own] + linkage.starts[t]
    return found


def true_pairs(linkage: Linkage, entity: Ints) -> Flags:
    """Which of the pairs that were kept are matches."""
    a, b = (linkage.pairs[side].to_numpy() for side in "ab")
    return (entity[a] == entity[b + (linkage.starts[1] if linkage.task == "link" else 0)]) & (entity[a] >= 0)


def _rows(ids: pl.Series, wanted: pl.Series) -> Ints:
    if ((rows := rows_of(ids, wanted)) == SEVERAL).any():
        raise InputError("An id in the truth names several records. List each record once, with its source.")
    return rows


def _never_compared(linkage: Linkage, entity: Ints, a: Ints, b: Ints) -> int | None:
    """The missed matches that no rule allows, or None if there are too many true pairs to list."""
    sizes = np.bincount(entity[entity >= 0])
    if (sizes.astype(float) ** 2).sum() > 2 * _MOST_PAIRS + 4 * len(entity):
        return None
    rows = np.flatnonzero(np.append(sizes > 1, False)[entity])
    frame = pl.DataFrame({"entity": entity[rows], "row": rows})
    first_b = linkage.kept.sizes[0]
    wanted = (
        pl.col("row") < pl.col("row_right")
        if linkage.task == "dedupe"
        else (pl.col("row") < first_b) & (pl.col("row_right") >= first_b)
    )
    x, y = frame.join(frame, on="entity").filter(wanted).select("row", "row_right").to_numpy().T
    if linkage.spec.passes:
        linked = linkage.pairs["status"].to_numpy() != NON_LINK
        lost = ~np.isin(x << 32 | y, a[linked].astype(np.int64) << 32 | b[linked], assume_unique=True)
        return int((~in_passes(linkage, x[lost], y[lost] - first_b).any(axis=1)).sum())
    lost = ~np.isin(x << 32 | y, a.astype(np.int64) << 32 | b, assume_unique=True)
    if linkage.task == "dedupe" and linkage.people is not None:
        person = linkage.people["person"].to_numpy()
        lost &= person[x] != person[y]
    rows = np.concatenate([x[lost], y[lost]])
    comparer, local = linkage.kept.few(linkage.model, linkage.codes(rows))
    blocks_x, blocks_y = np.split(Blocker(linkage.model.rules, comparer).blocks(local), 2)
    return int((~((blocks_x == blocks_y) & (blocks_x != 0)).any(axis=1)).sum())
