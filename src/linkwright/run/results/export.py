"""A run's records, joined up."""

import numpy as np
import polars as pl

from linkwright.errors import SpecError
from linkwright.run.clusters import clusters
from linkwright.run.linkage import LINK, Linkage


def exported(linkage: Linkage, best: bool = False) -> pl.DataFrame:
    """For a link, the linked records side by side. For a dedupe, every record with its cluster, or the `best` one
    of each cluster. The user's columns keep their values; one whose name is taken gets a suffix."""
    if linkage.task == "dedupe":
        return _clustered(linkage, best)
    if best:
        raise SpecError("--best picks one record of each cluster, and this run links two files. Leave it out.")
    links = linkage.pairs.filter(pl.col("status") == LINK)
    columns = linkage.named(links).get_columns()
    for t, side in enumerate("ab"):
        columns += [each.alias(f"{each.name}_{side}") for each in linkage.kept.table(t).rows(links[side].to_numpy())]
    return _framed(columns)


def _clustered(linkage: Linkage, best: bool) -> pl.DataFrame:
    tables = [linkage.kept.table(t).frame for t in range(len(linkage.kept.sizes))]
    records = pl.concat([table.cast(pl.String) for table in tables], how="diagonal") if len(tables) > 1 else tables[0]
    found = clusters(linkage).select(pl.exclude("size", "weakest_link", "doubtful"))
    frame = _framed([*found, *records])
    return frame[best_rows(linkage)] if best else frame


def best_rows(linkage: Linkage) -> np.ndarray:
    """In each cluster, the record whose values the cluster holds most often, field by field. So it is complete and
    typical. A tie goes to the lowest id."""
    assert linkage.people is not None
    person = linkage.people["person"].to_numpy().astype(np.int64)
    support = np.zeros(len(person))
    shared = np.flatnonzero(np.bincount(person)[person] > 1)
    for codes in linkage.codes(shared).T:
        _, which, counts = np.unique(person[shared] << 32 | (codes + 1), return_inverse=True, return_counts=True)
        support[shared] += np.where(codes < 0, 0, counts[which])
    ranked = pl.DataFrame({"person": person, "support": -support, "id": linkage.ids("a")}).with_row_index("row")
    best = ranked[shared].sort("support", "id").unique("person", keep="first")["row"].to_numpy()
    return np.sort(np.concatenate([np.delete(np.arange(len(person)), shared), best]))


def _framed(columns: list[pl.Series]) -> pl.DataFrame:
    named: dict[str, pl.Series] = {}
    for column in columns:
        name = column.name
        while name in named:
            name += "_input"
        named[name] = column.cast(pl.String) if isinstance(column.dtype, pl.Categorical) else column
    return pl.DataFrame(named)
