"""One person on very many rows, some of them misspelt: a frequent visitor, or a test record.

Her rows would make her values look common, and their pairs would outnumber all other matches in the fit. So a crowd is
found before there is any model, as the rows around one record that most of them spell alike.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from rapidfuzz import process
from rapidfuzz.distance import OSA

from linkwright.arrays import Flags, Ints
from linkwright.block.copies import LASTING
from linkwright.block.sample import content_hashes
from linkwright.compare.encode import Records
from linkwright.records.encode import tally
from linkwright.sorting import distinct_pairs, order_by
from linkwright.spec.types import Field

_FEWEST_ROWS, _FEWEST_FIELDS = 20, 3
_USUAL = 0.4  # the share of a crowd's rows that have its own spelling of a field
_ANCHORS = 64  # the commonest values of a field, among whose rows a crowd is looked for
_VAGUE = ("sex", "category", "event_date", "amount")
_SPELT = ("given_name", "middle_name", "surname", "full_name", "address", "text")


def with_crowds(
    records: Records, codes: Ints, rows: Ints, first: Ints, centres: Sequence[Ints] | None = None
) -> tuple[Ints, Ints]:
    """Copies, as `rows` and their `first`, with each crowd's rows in place of its copies, the most typical first."""
    taken = np.zeros(len(codes), bool)
    for centre in centres_of(records, codes) if centres is None else centres:
        members = members_of(records, codes, centre, taken)
        if len(members) >= _FEWEST_ROWS:
            taken[members] = True
            others = ~np.isin(rows, members)
            rows, first = rows[others], first[others]
            at = np.searchsorted(first, members[0])
            rows, first = np.insert(rows, at, members[1:]), np.insert(first, at, np.full(len(members) - 1, members[0]))
    return rows, first


def in_crowds(first: Ints, rows: int) -> Flags:
    """Which copies are of a crowd. A smaller group's pairs are lost among the other matches of so many `rows`."""
    return np.bincount(first)[first] + 1 >= _fewest(rows)


def _fewest(rows: float) -> float:
    return max(_FEWEST_ROWS, (rows / 5) ** 0.5)


def centres_of(records: Records, codes: Ints, share: float = 1.0) -> Iterator[Ints]:
    """Each crowd's usual code in every field, or -1 where it has none. Names and birth must each have one. `codes`
    may be a random `share` of the rows."""
    fields, sizes = records.fields, [len(values) for values in records.values]
    telling = np.array([field.kind not in _VAGUE for field in fields])
    fewest = _fewest(len(codes) * share)
    own = [f for f in np.flatnonzero(telling) if fields[f].role != "place"]
    own = [f for f in own if fields[f].kind in LASTING] or own
    for anchor in sorted(own, key=lambda f: -sizes[f])[:2]:
        counts = tally(column := codes[:, anchor].copy(), sizes[anchor])
        common = np.flatnonzero(counts >= fewest)
        common = common[np.argsort(-counts[common], kind="stable")[:_ANCHORS]]
        if not len(common):
            continue
        places = np.full(len(counts) + 1, -1, np.int8)
        places[common] = np.arange(len(common))
        group, half = places.take(column), counts[common] / 2
        rows, centres = np.flatnonzero(group >= 0), np.full((len(common), len(fields)), -1)
        for f in sorted(range(len(fields)), key=lambda f: (f == anchor, f not in own)):
            usual, held, filled = _commonest(group[rows], codes[rows, f], len(common))
            agreed = held > _USUAL * np.maximum(filled, half)
            centres[agreed, f] = usual[agreed]
            if f in own and fields[f].kind in LASTING:
                rows = rows[(agreed | (filled < half))[group[rows]]]
        for centre in centres[np.unique(group[rows])]:
            if np.count_nonzero(centre[telling] >= 0) >= max(_FEWEST_FIELDS, telling.sum() / 2):
                yield centre


def _commonest(group: Ints, codes: Ints, groups: int) -> tuple[Ints, Ints, Ints]:
    """For each group: its commonest code, the rows that hold it, and the rows that hold any."""
    group, codes = group[codes >= 0], codes[codes >= 0]
    owner, code, which = distinct_pairs(group, codes)
    counts = np.bincount(which)
    order, (usual, held) = order_by(counts), np.zeros((2, groups), np.int64)
    usual[owner[order]], held[owner[order]] = code[order], counts[order]
    return usual, held, np.bincount(group, minlength=groups)


def members_of(records: Records, codes: Ints, centre: Ints, taken: Flags) -> Ints:
    """The rows that are near the centre on enough fields, and far from it on none that a person keeps or owns."""
    rows, near = np.flatnonzero(~taken), np.zeros(len(codes), np.uint8)
    for f in np.flatnonzero(centre >= 0):
        field = records.fields[f]
        alike = _alike(field, records.values[f], codes[rows, f], int(centre[f]))
        if field.kind not in _VAGUE:
            near[rows[alike]] += 1
        if field.role != "place" and (field.kind in LASTING or field.kind not in _VAGUE):
            rows = rows[alike | (codes[rows, f] < 0)]
    own = [f for f, field in enumerate(records.fields) if field.role == "person" and field.kind not in _VAGUE]
    named = ((codes[rows][:, own] >= 0) & (centre[own] >= 0)).sum(axis=1) >= min(np.count_nonzero(centre[own] >= 0), 2)
    rows = rows[named & (near[rows] >= _FEWEST_FIELDS)]
    return rows[np.lexsort((content_hashes(codes[rows]), (codes[rows] != centre).sum(axis=1)))]


def _alike(field: Field, values: pl.Series, codes: Ints, usual: int) -> Flags:
    """Words may have three slips in ten letters, and dates and codes of some length one in all."""
    text, present = values[usual], np.flatnonzero(np.bincount(codes + 1)[1:])
    most = int(0.3 * len(text)) if field.kind in _SPELT else int(len(text) > 4 and field.kind not in _VAGUE)
    alike = np.zeros(len(values) + 1, bool)
    alike[present] = process.cdist([text], values.gather(present).to_list(), scorer=OSA.distance)[0] <= most
    return alike[codes]
