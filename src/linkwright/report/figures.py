"""The numbers behind the report. All are totals or shares, and none is a value from a record."""

import re
from pathlib import PurePath
from typing import Any

import numpy as np
import polars as pl

from linkwright.arrays import Flags, Floats, Ints
from linkwright.model.mixture import probability
from linkwright.model.one_to_one import connected
from linkwright.run.history.masking import names_in
from linkwright.run.linkage import LINK, Linkage
from linkwright.text import masked

THRESHOLDS = probability(np.linspace(-7, 9.5, 166))
_CALIBRATION = (0, 0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99)
_FEWEST_PAIRS = 10


def file_names(linkage: Linkage) -> list[str]:
    """Without their folders, which may name a person or a project."""
    names = [PurePath(name.replace("\\", "/")).name for name in linkage.kept.names]
    return names if len(set(names)) == len(names) else [f"{name} ({t + 1})" for t, name in enumerate(names)]


def without_values(linkage: Linkage, text: str) -> str:
    for name, short in zip(linkage.kept.names, file_names(linkage), strict=True):
        text = text.replace(name, short)
    return masked(re.sub(r' \(row \d+ ".*\)', "", text, flags=re.DOTALL), names_in(linkage))


def completeness(linkage: Linkage) -> Floats:
    """[files, fields]: the share of records with a usable value."""
    return np.array([(codes >= 0).sum(axis=0) / max(len(codes), 1) for codes in linkage.kept.records.codes])


def linked_records(linkage: Linkage) -> list[int]:
    """How many records of each file have a link."""
    flags = np.zeros(linkage.starts[-1], bool)
    flags[np.concatenate(_links(linkage))] = True
    return [int(part.sum()) for part in np.split(flags, linkage.starts[1:-1])]


def _links(linkage: Linkage) -> tuple[Ints, Ints]:
    """As rows of the tables laid end to end."""
    a, b = linkage.pairs.select("a", "b", "status").filter(pl.col("status") == LINK).select("a", "b").to_numpy().T
    return a, b + (linkage.starts[1] if linkage.task == "link" else 0)


def cluster_sizes(linkage: Linkage) -> dict[str, int]:
    """How many entities have each number of records. In a link, an entity is the records that links join."""
    if linkage.task == "dedupe" and linkage.people is not None:
        entity = linkage.people["person"].to_numpy()
    else:
        entity = connected(*_links(linkage), int(linkage.starts[-1]))
    bands = {"1": 1, "2": 2, "3": 3, "4": 4, "5": 5, "6–10": 6, "11–20": 11, "21–100": 21, "over 100": 101}
    counts = np.bincount(np.searchsorted(list(bands.values()), np.bincount(entity), "right"), minlength=len(bands) + 1)[
        1:
    ]
    return dict(list(zip(bands, counts.tolist(), strict=True))[: max(np.flatnonzero(counts).max(initial=0) + 1, 3)])


def histogram(linkage: Linkage) -> tuple[Floats, Ints]:
    """The edges of bins of weight, and [status, bins] counts of pairs."""
    weight, status = (linkage.pairs[name].to_numpy() for name in ("weight", "status"))
    step = max(np.ceil((weight.max() - weight.min()) / 45), 1) / 2
    low = np.floor(weight.min() / step) * step
    place = ((weight - low) // step).astype(int)
    bins = place.max() + 1
    return low + step * np.arange(bins + 1), np.bincount(status.astype(int) * bins + place, minlength=3 * bins).reshape(
        3, bins
    )


def trade_off(chance: Floats, true: Floats | Flags, outside: float) -> dict[str, Floats]:
    """The errors if every pair above each of THRESHOLDS were linked. `true` is each pair's probability, or its truth,
    and `outside` matches are not among the pairs."""
    place, bins = np.searchsorted(THRESHOLDS, chance), len(THRESHOLDS) + 1
    links, right = (np.cumsum(np.bincount(place, each, bins)[::-1])[::-1][1:] for each in (None, true))
    matches = float(true.sum()) + outside
    precision = np.where(links > 0, right / np.maximum(links, 1), np.nan)
    return {
        "false": links - right,
        "missed": matches - right,
        "precision": precision,
        "recall": right / max(matches, 1e-9),
    }


def calibration(chance: Floats, true: Flags) -> dict[str, Any]:
    """For bands of probability: its mean, the share that are matches, and Wilson's 95% limits for that."""
    place = np.searchsorted(_CALIBRATION, chance, "right")
    count, stated, matches = (np.bincount(place, each) for each in (None, chance, true))
    count, stated, matches = (each[count >= _FEWEST_PAIRS] for each in (count, stated, matches))
    share, z2 = matches / count, 1.96**2 / count
    centre, half = (share + z2 / 2) / (1 + z2), np.sqrt(z2 * share * (1 - share) + z2**2 / 4) / (1 + z2)
    return {"stated": stated / count, "share": share, "low": centre - half, "high": centre + half}
