"""A deduplication's clusters, as users see them."""

import numpy as np
import polars as pl

from linkwright.errors import RunError
from linkwright.run.linkage import Linkage


def clusters(linkage: Linkage) -> pl.DataFrame:
    """A row for each record. `weakest_link` is the lowest probability of the merges that made its cluster. A cluster
    is `doubtful` if that is under 0.9, or if it has a chance over 0.1 of belonging with another."""
    people = linkage.people
    if linkage.task != "dedupe" or people is None:
        raise RunError("This run links two files, so it has links and no clusters. Use `dedupe` for clusters.")
    person = people["person"].to_numpy()
    columns = [linkage.ids("a").alias("id"), people["cluster"]]
    if len(linkage.kept.sizes) > 1:
        columns.append(linkage.sources(np.arange(people.height)).alias("source"))
    size = pl.Series("size", np.bincount(person)[person])
    return pl.DataFrame([*columns, size, people["weakest_link"].round(6), people["doubtful"]])
