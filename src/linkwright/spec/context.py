"""Meanings that show only beside the other fields: a second given name, a house number, a town."""

from collections.abc import Sequence

import numpy as np

from linkwright.records.table import Table
from linkwright.spec import guess
from linkwright.spec.meanings import is_silent
from linkwright.spec.pairing import Source, shared_meaning
from linkwright.spec.sample import pooled

_PERSONAL = {"given_name", "surname", "full_name", "sex", "birth_date", "birth_year", "age"}


def are_people(meanings: Sequence[str]) -> bool:
    return bool(_PERSONAL.intersection(meanings))


def in_context(groups: Sequence[Sequence[Source]], tables: Sequence[Table]) -> list[str]:
    """Each group's meaning."""
    meanings = [shared_meaning(group) for group in groups]
    if not are_people(meanings):
        return meanings
    samples = [pooled([source.sample for source in group]) for group in groups]
    fullest = sorted(range(len(groups)), key=lambda i: (-samples[i].filled, -samples[i].distinct))

    def untold(*wanted: str) -> list[int]:
        return [i for i in fullest if meanings[i] in wanted and not any(source.told for source in groups[i])]

    for i in untold("given_name"):
        if meanings.count("given_name") > 1 and (i != untold("given_name")[0] or len(untold("given_name")) == 1):
            meanings[i] = "middle_name" if "middle_name" not in meanings and _silent(groups[i]) else "other_given_name"
    for i in untold("surname")[::-1]:
        if meanings.count("surname") > 1:
            meanings[i] = "text"
    for wanted in ("surname", "given_name"):
        words = [i for i in untold("text") if _silent(groups[i])] + [i for i in fullest if meanings[i] == "name"]
        words = [i for i in words if _name_like(groups[i])]
        if wanted not in meanings and "full_name" not in meanings and words:
            best = max(words, key=lambda i: (meanings[i] == "name", samples[i].distinct))
            if meanings[best] == "name" or samples[best].distinct > 2 * samples[best].filled ** 0.5:
                meanings[best] = wanted
    for i in untold("date") + untold("year"):
        if not {"birth_date", "birth_year"} & set(meanings):
            meanings[i] = f"birth_{meanings[i]}"
    if {"street", "address"} & set(meanings):
        for i in untold("number"):
            numbers = samples[i]
            skewed = numbers.quantile(numbers.numbers, 0.98) > 2.5 * numbers.quantile(numbers.numbers, 0.5)
            if "house_number" not in meanings and skewed:
                meanings[i] = "house_number"
        for i in untold("code"):
            if "postcode" not in meanings and samples[i].matching(r"^[0-9]{3,6}(?:\.0)?$") > 0.9:
                meanings[i] = "postcode"
    for i in _homes(untold("code", "text"), meanings, groups, tables):
        meanings[i] = (
            "household" if meanings[i] == "code" else "address" if samples[i].matching("[0-9]") > 0.5 else "city"
        )
    for i in _towns(untold("text", "category", "code"), meanings, groups, tables):
        meanings[i] = "city"
    return meanings


def _homes(
    candidates: list[int], meanings: list[str], groups: Sequence[Sequence[Source]], tables: Sequence[Table]
) -> list[int]:
    """The candidates whose values are shared by families: by rows with one surname and different given names."""
    if not {"given_name", "surname"} <= set(meanings):
        return []
    given, family = (groups[meanings.index(meaning)] for meaning in ("given_name", "surname"))
    if any(source.part for source in (*given, *family)):
        return []
    return [
        i
        for i in candidates
        if _follows(family, groups[i], tables, 0.5) and not _follows(given, groups[i], tables, 0.4)
    ]


def _towns(
    candidates: list[int], meanings: list[str], groups: Sequence[Sequence[Source]], tables: Sequence[Table]
) -> list[int]:
    """The candidates that the postcode or address nearly settles."""
    anchor = next(
        (groups[meanings.index(m)] for m in ("postcode", "address", "street", "household") if m in meanings), None
    )
    if anchor is None:
        return []
    found = [i for i in candidates if _follows(groups[i], anchor, tables, 0.7)]
    # Where given names follow it too, the rows that share an address are one person's, and show nothing.
    if found and "given_name" in meanings and _follows(groups[meanings.index("given_name")], anchor, tables, 0.4):
        return []
    return found


def _silent(group: Sequence[Source]) -> bool:
    return all(is_silent(source.columns[0]) for source in group)


def _name_like(group: Sequence[Source]) -> bool:
    return all(s.sample.matching("[0-9]") < 0.1 and guess.several_words(s.sample) < 0.3 for s in group)


def _follows(group: Sequence[Source], anchor: Sequence[Source], tables: Sequence[Table], least: float) -> bool:
    """Whether rows that share a postcode or address share this value too, in at least this share beyond chance."""
    agreeing = pairs = chance = 0.0
    for source in group:
        for place in (place for place in anchor if place.file == source.file):
            mine, theirs = (tables[source.file].column(s.columns[0]) for s in (source, place))
            both = (mine.codes >= 0) & (theirs.codes >= 0)
            values, places = mine.codes[both], theirs.codes[both].astype(np.int64)
            together = _pairs(np.bincount(places))
            agreeing += _pairs(np.unique(places * len(mine.values) + values, return_counts=True)[1])
            pairs += together
            chance += together * float(source.sample.weights @ source.sample.weights)
    return pairs >= 20 and agreeing - chance > least * (pairs - chance)


def _pairs(counts: np.ndarray) -> float:
    return float(counts @ (counts - 1.0)) / 2
