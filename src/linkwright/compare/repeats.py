"""Fields that repeat others, such as a full name beside its parts. Only what they add is compared."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from msgspec.structs import replace

from linkwright.compare.cells import mixed
from linkwright.records.encode import numbered
from linkwright.spec.types import Field
from linkwright.spec.values import Values

_WHOLES = ("full_name", "address", "text")
_USUALLY = 0.8  # of the rows that have both
_SAMPLE = 300


def without_repeats(fields: Sequence[Field], found: Sequence[Values]) -> tuple[list[Field], list[Values], list[str]]:
    """The fields with `without` settled, and their values less those fields' words. A field that was found to add
    nothing is dropped. Also sentences that say so."""
    names, kept, notes = [field.name for field in fields], [], []
    parts = _parts(fields, found)
    for f, (field, values) in enumerate(zip(fields, found, strict=True)):
        inside = parts[f] if field.without is None else [names.index(name) for name in field.without]
        if inside:
            before, values = _filled(values), _remainder(values, [found[g] for g in inside])
            listed = ", ".join(f'"{names[g]}"' for g in inside)
            named = any(field.name in (other.swap, *(other.given or ())) for other in fields)
            if field.without is None and _filled(values) < 0.05 * before and not named:
                notes.append(f'"{field.name}" only repeats {listed}, so it is left out.')
                continue
            notes.append(f'"{field.name}" repeats {listed}, so only its other words are compared.')
        kept.append(
            (replace(field, without=tuple(names[g] for g in inside)) if field.kind in _WHOLES else field, values)
        )
    return [field for field, _ in kept], [values for _, values in kept], notes


def _filled(values: Values) -> int:
    return int(values.counts().sum())


def _parts(fields: Sequence[Field], found: Sequence[Values]) -> list[list[int]]:
    """For each field, those whose words it usually holds. Of two that hold each other, the later is the repeat."""
    holds = np.zeros((len(fields), len(fields)), bool)
    wholes = [f for f, field in enumerate(fields) if field.kind in _WHOLES and field.without is None]
    words = _some_words(found) if wholes else []
    for f in wholes:
        for g, part in enumerate(words):
            both = [x <= y for x, y in zip(part, words[f], strict=True) if x and y]
            holds[f, g] = g != f and len(both) >= 10 and sum(both) >= _USUALLY * len(both)
    holds &= ~np.triu(holds.T)
    return [[g for g in np.flatnonzero(row).tolist() if not holds[g].any()] for row in holds]


def _some_words(found: Sequence[Values]) -> list[list[set[str]]]:
    """Each field's words in a sample of rows. They are drawn by the codes of the most varied field, whose order
    is that of the values and not of the rows."""
    varied = max(found, key=lambda each: len(each.values))
    step = max(sum(map(len, varied.written)) // _SAMPLE, 1)
    drawn = np.append(np.arange(len(varied.values)) % step == 0, False)
    rows = [np.flatnonzero(drawn[own][written]) for own, written in zip(varied.places, varied.written, strict=True)]
    columns = [np.concatenate([each.places[t][each.written[t][some]] for t, some in enumerate(rows)]) for each in found]
    order = np.lexsort(columns)[:: max(len(columns[0]) // _SAMPLE, 1)]
    text = [each.values.extend_constant("", 1).gather(codes[order]) for each, codes in zip(found, columns, strict=True)]
    return [[set(value.split()) for value in column] for column in text]


def _remainder(whole: Values, parts: Sequence[Values]) -> Values:
    codes = [np.concatenate(each.codes) for each in (whole, *parts)]
    keys = np.zeros(len(codes[0]), np.uint64)
    for column in codes:
        keys = mixed(keys) ^ (column + 1).astype(np.uint64)
    first, which = numbered(keys)
    text = [
        each.values.extend_constant("", 1).gather(column[first])
        for each, column in zip((whole, *parts), codes, strict=True)
    ]
    frame = pl.DataFrame(
        {"word": text[0].str.split(" "), "parts": pl.select(pl.concat_str(text[1:], separator=" ")).to_series()}
    )
    frame = frame.with_row_index().explode("word")
    frame = frame.filter(
        pl.col("word") != "", ~(" " + pl.col("parts") + " ").str.contains(" " + pl.col("word") + " ", literal=True)
    )
    left = frame.group_by("index").agg(pl.col("word").str.join(" "))
    values = left["word"].unique().sort().rename(whole.values.name)
    places = np.full(len(first) + 1, -1, np.int32)
    places[left["index"].to_numpy()] = left["word"].rank("dense").to_numpy().astype(np.int32) - 1
    ends = np.cumsum([len(each) for each in whole.written])
    return Values(values, tuple(np.split(which, ends[:-1])), (places,) * len(ends), whole.notes)
