"""Which columns of different files hold the same thing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from math import fsum, sqrt

from linkwright.records.table import Table
from linkwright.spec import guess
from linkwright.spec.meanings import MEANINGS, date_subject, header_meaning, is_id_like, is_silent, key
from linkwright.spec.sample import Sample, sample
from linkwright.work import spread

FORMS = ("text", "category", "code", "number")
# Meanings that two files may give to the same thing, with the one that the pair then has.
_KIN = {
    frozenset(("birth_date", "birth_year")): "birth_year",
    frozenset(("birth_date", "date")): "birth_date",
    frozenset(("birth_date", "year")): "birth_year",
    frozenset(("birth_year", "date")): "birth_year",
    frozenset(("birth_year", "year")): "birth_year",
    frozenset(("date", "year")): "year",
    frozenset(("date", "event_date")): "date",
    frozenset(("address", "street")): "address",
    frozenset(("name", "full_name")): "full_name",
}


@dataclass(frozen=True)
class Source:
    """A column of one file, the columns of one date, or a part of a column. `told` is true if the header said so."""

    file: int
    columns: tuple[str, ...]
    sample: Sample
    meaning: str
    told: bool
    part: str | None = None

    @cached_property
    def signature(self) -> dict[str, float]:
        return guess.signature(self.sample, "year" if len(self.columns) > 1 else self.meaning)

    @property
    def key(self) -> str:
        return key(self.columns[0])


def sources(file: int, table: Table, headers: Sequence[str], alike: Callable[[Sequence[str]], bool]) -> list[Source]:
    """One file's columns with their meanings. Parts of a date become one source, if `alike` allows."""
    found = []
    headers = sorted(headers, key=lambda header: (key(header), header))
    for header, values in zip(headers, spread(lambda header: sample(table, header), headers), strict=True):
        told = guess.checked(header_meaning(header), values)
        if key(header) == "dob" and guess.within(values, 1, 31):  # as in yob, mob and dob
            told = "birth_day"
        meaning = told or guess.from_values(values)
        if not told and meaning in ("number", "year") and is_id_like(header):
            meaning = "code"
        found.append(Source(file, (header,), values, meaning, told is not None))
    return _with_dates(_with_names(found), alike)


def _with_names(found: list[Source]) -> list[Source]:
    """Settle what a header such as "name" or "nom" means from its values and its neighbours."""
    meanings = {source.meaning for source in found}
    people = bool(meanings & {"sex", "birth_date", "birth_year", "age", "given_name", "surname"})
    settled = []
    for source in found:
        if source.meaning == "name":
            seen, several = guess.from_values(source.sample), guess.several_words(source.sample) > 0.7
            if "surname" in meanings and "given_name" not in meanings and seen != "full_name":
                source = replace(source, meaning="given_name")
            elif "given_name" in meanings and "surname" not in meanings and not several:
                source = replace(source, meaning="surname")
            elif seen in ("given_name", "surname", "full_name"):
                source = replace(source, meaning=seen)
            elif people and several:
                source = replace(source, meaning="full_name")
        settled.append(source)
    return settled


def _date_part(source: Source) -> tuple[str, str] | None:
    """Which part of which date a column is."""
    header = source.columns[0]
    unit = source.meaning.removeprefix("birth_")
    if unit in ("year", "month", "day"):
        subject = "birth" if unit != source.meaning else date_subject(header) if source.told else ""
        return unit, subject
    if not source.told and source.meaning in ("number", "category"):
        for unit, last in (("month", 12), ("day", 31)):
            spread = source.sample.quantile(source.sample.numbers, 0.5) / last
            if guess.within(source.sample, 1, last) and 0.35 < spread < 0.7 and is_silent(header):
                return unit, ""
    return None


def _with_dates(found: list[Source], alike: Callable[[Sequence[str]], bool]) -> list[Source]:
    parts: dict[tuple[str, str] | None, list[Source]] = {}
    for source in found:
        parts.setdefault(_date_part(source), []).append(source)
    for subject in sorted({part[1] for part in parts if part}):
        year, month, day = (parts.get((unit, subject), []) for unit in ("year", "month", "day"))
        used = year + month + day
        columns = tuple(source.columns[0] for source in used)
        if len(year) == len(month) == 1 and len(day) <= 1 and alike(columns):
            years = year[0].sample
            wide = years.quantile(years.numbers, 0.9) - years.quantile(years.numbers, 0.2) >= 10
            meaning = {"birth": "birth_date", "death": "death_date"}.get(subject, "date" if wide else "event_date")
            found = [source for source in found if not any(source is part for part in used)]
            found.append(Source(year[0].file, columns, years, meaning, bool(subject)))
    return found


def likeness(one: Source, other: Source) -> float:
    """The Bhattacharyya coefficient of two sources' values: 0 with none in common, 1 with the same shares."""
    theirs = other.signature
    return round(fsum(sqrt(share * theirs[value]) for value, share in one.signature.items() if value in theirs), 9)


def _score(one: Source, other: Source) -> float:
    """How sure it is that two sources pair up. They do not at 0."""
    silent = is_silent(one.columns[0]) or is_silent(other.columns[0])
    same, kin = one.meaning == other.meaning, frozenset((one.meaning, other.meaning)) in _KIN
    whole = one.part is None and other.part is None
    if whole and not silent and one.key == other.key and (same or kin or not (one.told and other.told)):
        return 5.0 + (one.columns == other.columns)
    if one.told and other.told:
        if not (same or kin):
            return 0.0
        alike = likeness(one, other)
        # Two kinds of number or of event can share a meaning and still be different things.
        if one.meaning in ("identifier", "event_date", "year", "text", "month", "day") and not alike:
            return 0.0
        return 2.0 + same + whole / 2 + alike / 2
    formless = [source for source in (one, other) if source.meaning in FORMS and not source.told]
    if not (same or kin or formless):
        return 0.0
    alike = likeness(one, other)
    few = min(one.sample.distinct, other.sample.distinct) < 8 and not silent
    if few and (formless or not alike):
        return 0.0
    if not formless:
        dated = MEANINGS[one.meaning][0] in ("date", "event_date", "year", "amount")
        return 0.0 if dated and alike < (0.3 if silent else 0.7) else 0.5 + same / 4 + alike
    if alike >= (0.6 if "number" in (one.meaning, other.meaning) else 0.1):
        return alike + same / 4
    return (
        0.05 if same and silent and one.meaning in ("text", "code") and _same_shape(one.sample, other.sample) else 0.0
    )


def _same_shape(one: Sample, other: Sample) -> bool:
    lengths = [values.quantile(values.values.str.len_chars(), 0.5) for values in (one, other)]
    digits = [values.matching("[0-9]") for values in (one, other)]
    return abs(lengths[0] - lengths[1]) <= 0.25 * max(lengths) and abs(digits[0] - digits[1]) < 0.25


def groups(found: Sequence[Source]) -> list[list[Source]]:
    """Join the surest pairs first. A group holds at most one source from each file."""
    scored = [
        (-score, sorted((one.key, other.key)), i, j)
        for (i, one), (j, other) in combinations(enumerate(found), 2)
        if one.file != other.file and (score := _score(one, other))
    ]
    group_of = [[i] for i in range(len(found))]
    for *_, i, j in sorted(scored):
        if not {found[k].file for k in group_of[i]} & {found[k].file for k in group_of[j]}:
            joined = sorted(group_of[i] + group_of[j])
            for k in joined:
                group_of[k] = joined
    return [[found[k] for k in group] for i, group in enumerate(group_of) if group[0] == i]


def shared_meaning(group: Sequence[Source]) -> str:
    """Headers outrank values, and a meaning outranks a mere form."""
    meanings = {source.meaning for source in group}
    if frozenset(meanings) in _KIN:
        return _KIN[frozenset(meanings)]
    if meanings >= {"birth_date", "birth_year"}:
        return "birth_year"
    order = list(MEANINGS)
    return min(group, key=lambda s: (not s.told, s.meaning in FORMS, order.index(s.meaning))).meaning


def with_parts(found: list[Source]) -> list[Source]:
    """Split a full name in a file that lacks its parts, and an address where another file has only parts."""
    held: dict[int, set[str]] = {}
    for source in found:
        held.setdefault(source.file, set()).add(source.meaning)
    anywhere = set().union(*held.values())
    in_parts = any({"house_number", "street"} <= has and "address" not in has for has in held.values())
    numbered = {file for file, has in held.items() if "house_number" in has}
    split, done = [], set()
    for source in sorted(found, key=lambda source: not source.told):
        has, parts = held[source.file], []
        if source.meaning == "full_name" and not has & {"given_name", "surname"}:
            if guess.several_words(source.sample) > 0.7:
                three = source.sample.matching(r"\S+ +\S+ +\S") > (0 if "middle_name" in anywhere else 0.1)
                parts = ["given_name", "surname"] + ["middle_name"] * (three and "middle_name" not in has)
        elif source.meaning in ("address", "street") and numbered and source.file not in numbered:
            wanted = (in_parts or source.meaning == "street") and source.sample.matching("^[0-9]|[0-9]$") > 0.5
            parts = ["house_number", "street"] + ["unit"] * ("unit" in anywhere - has) if wanted else []
        if parts and (source.file, parts[0]) not in done:
            done.add((source.file, parts[0]))
            split += [replace(source, meaning=part, told=True, part=part) for part in parts]
        else:
            split.append(source)
    return split
