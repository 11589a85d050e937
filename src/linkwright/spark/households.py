"""Household evidence. Housemates are in different components, so edges meet by address, and the states come back."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from linkwright.arrays import Ints
from linkwright.model.households import Asked, asked_of, fitted_ratio, homes_of, states_of
from linkwright.model.kernels import UNUSED
from linkwright.model.mixture import Mixture
from linkwright.spark.cluster import Bucket, Cluster, Message, Parts, dealt, dealt_twice, each, sending, total
from linkwright.spark.components import Piece
from linkwright.spark.rows import Shared


def homes(piece: Piece, shared: Shared) -> list[Ints]:
    return homes_of(piece.edges, piece.scope, shared.records)


def with_households(cluster: Cluster, pieces: Parts, shared: Shared, mixture: Mixture, movers: int) -> Parts:
    """Each piece, and its edges with this evidence in their odds. `movers` is the job's `sure_movers`."""
    buckets = pieces.getNumPartitions()

    def by_home(piece: Piece) -> Iterator[Message]:
        edges, (x, y) = piece.edges, homes(piece, shared)
        a, b = (table["row"].gather(side) for table, side in zip(piece.tables, edges[:2], strict=True))
        asked = np.zeros(len(a), bool)
        asked[asked_of(edges, [x, y], movers)[0]] = True
        frame = pl.DataFrame({"a": a, "b": b, "log_odds": edges.log_odds, "x": x, "y": y, "asked": asked})
        frame = frame.with_row_index("at").with_columns(piece=piece.number).filter((x | y) != 0)
        x, y = frame["x"].to_numpy(), frame["y"].to_numpy()
        return dealt_twice("edges", frame, np.where(x == 0, y, x) >> 32, np.where(y == 0, x, y) >> 32, buckets)

    def answered(bucket: Bucket) -> Iterator[Message]:
        frame = bucket.frame("edges")
        a, b, log_odds, x, y, asked = (frame[name].to_numpy() for name in ("a", "b", "log_odds", "x", "y", "asked"))
        found = frame.filter(asked).select(
            "at", "piece", state=states_of(a, b, log_odds, [x, y], np.flatnonzero(asked))
        )
        return dealt("states", found, found["piece"].to_numpy(), buckets)

    def with_states(bucket: Bucket) -> tuple[Piece, Asked]:
        """The bucket of each address saw all that address's edges, so the stronger of two answers is the true one."""
        piece, state = bucket.items["piece"][0], pl.col("state")
        both = (
            bucket.frame("states")
            .group_by("at")
            .agg(pl.when(state.min() == UNUSED).then(state.min()).otherwise(state.max()))
        )
        at, states = (column.to_numpy() for column in both.sort("at"))
        return piece, Asked.of(piece.edges, at, states, asked_of(piece.edges, homes(piece, shared), movers)[1], mixture)

    answers = sending(cluster.exchange(buckets, sending(pieces, by_home)), answered)
    own = each(pieces, lambda piece: (piece.number, ("piece", piece)))
    found = cluster.kept(each(cluster.exchange(buckets, answers, own), with_states))
    ratio = fitted_ratio(lambda ratio: total(found, lambda both: both[1].counts(ratio)))
    return each(found, lambda both: (both[0], both[1].applied(both[0].edges, ratio)[0]))
