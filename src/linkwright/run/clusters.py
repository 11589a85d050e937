"""A deduplication's clusters: made from its pairs, and shown as users see them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from linkwright.arrays import Ints
from linkwright.block.sample import content_hashes
from linkwright.block.scan import Scope
from linkwright.compare.comparer import Comparer
from linkwright.decide.cluster import Constraints, cluster
from linkwright.errors import RunError, SpecError
from linkwright.model.groups import Evidence
from linkwright.model.weights import BITS
from linkwright.run.history.identity import first_places, inherited
from linkwright.run.linkage import LINK, NON_LINK, Linkage
from linkwright.spec.types import Clustering, Spec
from linkwright.work import both, stage

DOUBT = 0.1
_MOST_SOURCES = 63
_ID_BITS = np.uint64(0xFFFFF)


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


def recluster(
    linkage: Linkage,
    together: Ints | None = None,
    apart: Ints | None = None,
    *,
    log_odds: float | None = None,
    comparer: Comparer | None = None,
) -> Linkage:
    """The deduplication with its clusters, and its pairs' probabilities and status, made afresh from their weights.

    `together` and `apart` are [2, pairs] of rows that must, and must not, share a cluster. Groups merge when their
    natural `log_odds` pass the one given, or else the spec's threshold. `people` gains the columns person, cluster,
    weakest_link and doubtful; its column `tied` names a row that each row is known to belong with.
    """
    assert linkage.people is not None
    stage("Clustering")
    model, records, pairs = linkage.model, linkage.kept.records, linkage.pairs
    setting, none = linkage.spec.clustering or Clustering(), np.empty((2, 0), np.int64)
    codes = np.concatenate(records.codes) if len(records.codes) > 1 else records.codes[0]
    evidence = None
    if setting.method == "groups":
        comparer = comparer or Comparer.of(records, model.lowest)
        evidence = Evidence(Scope(codes, codes, True), comparer, model.mixture)
    tied = linkage.people["tied"].to_numpy()
    rows = np.flatnonzero(tied != np.arange(len(tied)))
    together = np.concatenate([np.stack([rows, tied[rows]]), none if together is None else together], axis=1)
    constraints = Constraints(together, none if apart is None else apart, sources(linkage.spec, linkage.kept.sizes))
    a, b = pairs["a"].to_numpy(), pairs["b"].to_numpy()
    # Identical rows are told apart by their ids, so that the order of the rows never decides.
    order = content_hashes(codes)
    order &= ~_ID_BITS
    order |= linkage.ids("a").hash().to_numpy() >> np.uint64(44)
    cut = float(np.log(setting.threshold / (1 - setting.threshold))) if log_odds is None else log_odds
    own = pairs["weight"].to_numpy() / BITS + model.mixture.prior_log_odds
    found, _ = both(lambda: cluster(a, b, own, order, evidence, constraints, cut), lambda: linkage.by_id)

    inside = found.person[a] == found.person[b]
    status = np.where(inside, np.uint8(LINK), np.uint8(NON_LINK))
    people = linkage.people.with_columns(
        person=found.person,
        cluster=_numbered(linkage, found.person),
        weakest_link=found.weakest,
        doubtful=(found.weakest < 1 - DOUBT) | (found.nearest > DOUBT),
    )
    errors = {
        "false": found.false_pairs,
        "missed": found.missed_pairs,
        "unseen": unseen_pairs(linkage, found.person, inside),
    }
    pairs = pairs.with_columns(probability=found.probability, status=status)
    return replace(linkage, pairs=pairs, people=people, facts=linkage.facts | {"cluster_errors": errors})


def sources(spec: Spec, sizes: Sequence[int]) -> Ints | None:
    """For each row, a bit of its table's own if that table is free of duplicates, else 0."""
    free = np.array([file.duplicates == "no" and file.person is None for file in spec.files])
    if free.sum() > _MOST_SOURCES:
        raise SpecError(f"{free.sum()} files are declared free of duplicates, and the limit is {_MOST_SOURCES}.")
    return np.repeat(free << np.maximum(np.cumsum(free) - 1, 0), sizes) if free.any() else None


def _numbered(linkage: Linkage, person: Ints) -> Ints:
    """Clusters count from 1, in the order of their first ids, until an update makes their ids last."""
    if (kept := inherited(linkage, person)) is not None:
        return kept
    first = first_places(linkage, person)
    return np.cumsum(np.bincount(first, minlength=len(person) + 1) > 0)[first]


def unseen_pairs(linkage: Linkage, person: Ints, inside: Ints) -> float:
    """Most matches that were never compared still share a cluster, through other rows of the same person."""
    of_size, matches = np.bincount(np.bincount(person)), linkage.model.mixture.matches
    return unseen_among(np.arange(len(of_size)), of_size, int(inside.sum()), linkage.facts["unseen"], matches)


def unseen_among(sizes: Ints, counts: Ints, inside: int, unseen: float, matches: float) -> float:
    """There are `counts` clusters of these `sizes`, and `inside` of their pairs were compared."""
    sizes, counts = sizes[sizes > 1].astype(float), counts[sizes > 1]
    pairs, lost = counts * sizes * (sizes - 1) / 2, min(unseen / max(matches, 1e-9), 0.9)
    return float(max(unseen - (pairs.sum() - inside), (pairs * lost ** (sizes - 1)).sum()))
