"""Errors against known truth. Entities are whole numbers, and a negative one is unknown."""

from typing import Any

import numpy as np

from linkwright.arrays import Flags, Ints


def link_errors(entity_a: Ints, entity_b: Ints, a: Ints, b: Ints, linked: Flags, possible: Flags) -> dict[str, Any]:
    """`a` and `b` are the rows of the pairs that were kept. A record of unknown entity matches nobody."""
    size = max(entity_a.max(initial=-1), entity_b.max(initial=-1)) + 1
    counts_a, counts_b = (np.bincount(each[each >= 0], minlength=size) for each in (entity_a, entity_b))
    true = (entity_a[a] == entity_b[b]) & (entity_a[a] >= 0)
    matches = int((counts_a * counts_b).sum())
    return _rates(matches, int(linked.sum()), int((true & linked).sum())) | {
        "missed_in_possible": int((true & possible).sum()),
        "missed_after_comparing": int((true & ~linked & ~possible).sum()),
        "missed_unkept": matches - int(true.sum()),
    }


def cluster_errors(entity: Ints, cluster: Ints) -> dict[str, Any]:
    """Pairwise errors, and B-cubed precision and recall (Bagga and Baldwin), which average over records."""
    entity = np.where(entity < 0, entity.max(initial=0) + 1 + np.arange(len(entity)), entity)
    _, both = np.unique(entity.astype(np.int64) << 32 | cluster, return_inverse=True)
    shared, in_entity, in_cluster = (np.bincount(each)[each] for each in (both, entity, cluster))
    matches, links, right = (int((sizes - 1).sum()) // 2 for sizes in (in_entity, in_cluster, shared))
    return _rates(matches, links, right) | {
        "b_cubed_precision": float((shared / in_cluster).mean()) if len(entity) else 1.0,
        "b_cubed_recall": float((shared / in_entity).mean()) if len(entity) else 1.0,
    }


def _rates(matches: int, links: int, right: int) -> dict[str, Any]:
    return {
        "true_pairs": matches,
        "links": links,
        "false_links": links - right,
        "missed_links": matches - right,
        "errors": links + matches - 2 * right,
        "precision": right / links if links else 1.0,
        "recall": right / matches if matches else 1.0,
    }
