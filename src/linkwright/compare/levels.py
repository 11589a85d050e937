"""The partial levels that a spec can name, such as "typo:1". Each becomes a test on pairs of unequal values."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature

import numpy as np
import polars as pl
from rapidfuzz import distance, process

from linkwright.arrays import Flags, Floats, Ints
from linkwright.compare import kernels
from linkwright.compare.kernels import MILLION
from linkwright.compare.sketches import Sketches, Tokens, hashed
from linkwright.errors import SpecError
from linkwright.records.names import nickname_pairs
from linkwright.spec.check import suggestion

_TOLERANCE = 1e-9  # a similarity that is exactly on a cut-off is inside it, however it was rounded


@dataclass(frozen=True)
class Test:
    """The kernel reads the words `p` and `q` by `mode`. If that only screens, `confirm` decides for value codes."""

    label: str
    mode: int
    p: Ints
    q: Ints
    low: int = 0
    high: int = 0
    confirm: Callable[[Ints, Ints], Flags] | None = None


LEVELS: dict[str, Callable[..., Test]] = {}


def level(make: Callable[..., Test]) -> Callable[..., Test]:
    """Register a level under its function's name. Its arguments follow in the spec, after colons."""
    LEVELS[make.__name__] = make
    return make


def test_of(text: str, field: str, sketches: Sketches) -> Test:
    name, *arguments = text.split(":")
    if name not in LEVELS:
        import linkwright.compare.more_levels  # noqa: F401  (it registers the levels that few specs use)
    if name not in LEVELS:
        raise SpecError(f'field "{field}": levels names "{text}", which is no level. {suggestion(name, LEVELS)}')
    try:
        return LEVELS[name](sketches, *arguments)
    except (TypeError, ValueError, OverflowError, IndexError):
        form = ":".join([name, *(key.upper() for key in list(signature(LEVELS[name]).parameters)[1:])])
        raise SpecError(f'field "{field}": cannot read the level "{text}". Write it as "{form}".') from None


def _scores(scorer: Callable[..., float], s: Sketches, x: Ints, y: Ints) -> Floats:
    return process.cpdist(s.text(x), s.text(y), scorer=scorer, dtype=np.float64)


def _edits(label: str, s: Sketches, scorer: Callable[..., float], edits: int, shortest: int = 0) -> Test:
    def confirm(x: Ints, y: Ints) -> Flags:
        return (_scores(scorer, s, x, y) <= edits) & (np.maximum(s.lengths[x], s.lengths[y]) >= shortest)

    return Test(label, kernels.LETTERS, s.signature, s.heads, edits * MILLION, 0, confirm)


def _share(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise ValueError(text)
    return float(text)


@level
def typo(s: Sketches, edits: str) -> Test:
    """Insertions, deletions, substitutions and swaps of neighbours, in a value long enough to survive them."""
    label = "one typo" if int(edits) == 1 else f"up to {edits} typos"
    return _edits(label, s, distance.OSA.distance, int(edits), 3 * int(edits))


@level
def levenshtein(s: Sketches, edits: str) -> Test:
    return _edits(f"Levenshtein distance up to {edits}", s, distance.Levenshtein.distance, int(edits))


@level
def damerau(s: Sketches, edits: str) -> Test:
    return _edits(f"Damerau distance up to {edits}", s, distance.DamerauLevenshtein.distance, int(edits))


@level
def similar(s: Sketches, share: str) -> Test:
    """At least this share of the longer value needs no edit."""
    cut = _share(share)

    def confirm(x: Ints, y: Ints) -> Flags:
        return _scores(distance.OSA.normalized_similarity, s, x, y) >= cut - _TOLERANCE

    return Test(f"{cut:.0%} similar", kernels.LETTERS, s.signature, s.heads, 0, int((1 - cut) * MILLION) + 1, confirm)


def _jaro(name: str, s: Sketches, scorer: Callable[..., float], cut: float) -> Test:
    def confirm(x: Ints, y: Ints) -> Flags:
        return _scores(scorer, s, np.minimum(x, y), np.maximum(x, y)) >= cut - _TOLERANCE

    return Test(f"{name} at least {cut:g}", kernels.JARO, s.signature, s.heads, int(cut * MILLION), 0, confirm)


@level
def jaro(s: Sketches, similarity: str) -> Test:
    return _jaro("Jaro", s, distance.Jaro.similarity, _share(similarity))


@level
def jaro_winkler(s: Sketches, similarity: str) -> Test:
    return _jaro("Jaro-Winkler", s, distance.JaroWinkler.similarity, _share(similarity))


@level
def same(s: Sketches, *derivation: str) -> Test:
    key = s.key(":".join(derivation))
    return Test(f"same {' '.join(derivation).replace('_', ' ')}", kernels.SAME, key, key)


@level
def initial(s: Sketches) -> Test:
    """One value is the other's initial."""
    return Test("an initial of the name", kernels.SAME, np.where(s.lengths == 1, s.key("initial"), 0), s.key("initial"))


@level
def prefix(s: Sketches) -> Test:
    """One value, of two letters or more, starts the other."""

    def confirm(x: Ints, y: Ints) -> Flags:
        shorter = np.minimum(s.lengths[x], s.lengths[y])
        return (_scores(distance.Prefix.similarity, s, x, y) == shorter) & (shorter > 1)

    return Test("cut short", kernels.PREFIX, s.signature, s.heads, confirm=confirm)


@level
def nickname(s: Sketches) -> Test:
    """Two forms of one name: either is the other's nickname, or both are nicknames of a third."""
    names = pl.DataFrame({"name": s.values, "root": s.values}).with_row_index("value")
    forms = pl.concat([names, names.drop("root").join(nickname_pairs(), on="name")])
    forms = forms.filter(pl.col("root").is_in(nickname_pairs()["root"].implode()))
    roots = Tokens(forms["value"].to_numpy(), forms["root"], len(s.values))
    bits = roots.bits(1)
    return Test("a nickname", kernels.SHARED, bits, bits, confirm=lambda x, y: roots.shared(x, y) > 0)


@level
def words(s: Sketches) -> Test:
    """Every word of one value is in the other."""
    bits, sizes = s.words.bits(3), s.words.sizes

    def confirm(x: Ints, y: Ints) -> Flags:
        return s.words.shared(x, y) == np.minimum(sizes[x], sizes[y])

    return Test("one's words are all in the other", kernels.SUBSET, bits, bits, confirm=confirm)


@level
def overlap(s: Sketches, share: str) -> Test:
    """Shared words hold at least this share of the two values' letters."""
    cut, tokens = _share(share), s.words
    weights = tokens.lengths
    totals = np.bincount(tokens.owner, weights[tokens.token], tokens.count)
    bits = s.once("word bits", lambda: tokens.bits(1))

    def confirm(x: Ints, y: Ints) -> Flags:
        shared = tokens.shared(x, y, weights)
        return (shared > 0) & (2 * shared >= (cut - _TOLERANCE) * (totals[x] + totals[y]))

    return Test(f"{cut:.0%} in shared words", kernels.SHARED, bits, bits, confirm=confirm)


def _between(label: str, s: Sketches, scale: str, numbers: Callable[[], Floats], low: float, high: float) -> Test:
    """Numbers are compared in millionths, so that a difference on a cut-off is exactly there."""

    def fixed() -> tuple[Ints, Ints]:
        found = numbers()
        valid = np.abs(found) < 4e12
        return np.round(np.where(valid, found, 0) * MILLION).astype(np.int64), valid.astype(np.int64)

    p, q = s.once(scale, fixed)
    return Test(label, kernels.WITHIN, p, q, round(low * MILLION), round(high * MILLION))


def _band(low: str, high: str | None, unit: str) -> tuple[str, float, float]:
    """One number is a distance either way. Two are the range of B minus A."""
    if high is None:
        return f"within {low}{unit}", -float(low), float(low)
    near, far = sorted((abs(float(low)), abs(float(high))))
    size = f"{near:g}" if near == far else f"{near:g} to {far:g}"
    if float(low) < 0 < float(high):
        return f"B minus A is {low} to {high}{unit}", float(low), float(high)
    return f"{size}{unit} {'more' if float(high) > 0 else 'less'} in B", float(low), float(high)


@level
def within(s: Sketches, low: str, high: str | None = None) -> Test:
    label, *ends = _band(low, high, "")
    return _between(label, s, "numbers", lambda: s.numbers, *ends)


@level
def days(s: Sketches, low: str, high: str | None = None) -> Test:
    label, *ends = _band(low, high, " days")
    return _between(label, s, "days", lambda: s.days, *ends)


@level
def years(s: Sketches, low: str, high: str | None = None) -> Test:
    """By the year alone, so that partial dates count."""
    label, *ends = _band(low, high, " years")
    return _between(label, s, "years", lambda: s.date_part(0, 4), *ends)


@level
def birthday(s: Sketches, years: str) -> Test:
    """The same day and month, at most this many years apart."""

    def numbers() -> Floats:
        return s.date_part(0, 4) + 100_000 * (100 * s.date_part(5, 2) + s.date_part(8, 2))

    return _between(f"same day and month, within {years} years", s, "birthdays", numbers, -int(years), int(years))


@level
def same_day(s: Sketches, years: str) -> Test:
    """The same day of the month, at most this many years apart."""

    def numbers() -> Floats:
        return s.date_part(0, 4) + 100_000 * s.date_part(8, 2)

    return _between(f"same day, within {years} years", s, "days of the month", numbers, -int(years), int(years))


@level
def percent(s: Sketches, difference: str) -> Test:
    """The smaller number falls short of the larger by at most this percentage of it."""

    def logs() -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return 1e4 * np.log(np.abs(s.numbers)) + 1e9 * np.sign(s.numbers)

    reach = -1e4 * np.log1p(-min(_share(str(float(difference) / 100)), 1 - 1e-12)) + 2 / MILLION
    return _between(f"within {difference}%", s, "logs", logs, -reach, reach)


@level
def precision(s: Sketches, part: str) -> Test:
    """One date stops at the year, or the month, and the other lies in it."""
    length = (4, 7)[("year", "month").index(part)]
    key = hashed(s.values.str.head(length))
    return Test(f"agrees to the {part}, where one stops", kernels.SAME, np.where(s.lengths == length, key, 0), key)


@level
def no_year(s: Sketches, part: str) -> Test:
    """One date has no year, and the two have the same "month_day", or the same "day"."""
    key, label = s.key(part), {"month_day": "day and month", "day": "day"}[part]
    return Test(f"same {label}, where one has no year", kernels.SAME, np.where(s.key("year"), 0, key), key)


@level
def day_month(s: Sketches) -> Test:
    swapped = s.values.str.slice(0, 5) + s.values.str.slice(8, 2) + "-" + s.values.str.slice(5, 2)
    return Test("day and month swapped", kernels.SAME, np.where(s.lengths == 10, hashed(swapped), 0), s.key())


@level
def date_typo(s: Sketches) -> Test:
    """One wrong digit, or two neighbours swapped, between whole dates."""
    return _edits("one typo", s, distance.OSA.distance, 1, 10)


@level
def swapped(s: Sketches, *field: str) -> Test:
    """This field and another have changed places. The comparer tests it, since it needs both."""
    return Test(f"swapped with {field[0]}", kernels.NEVER, s.lengths, s.lengths)


@level
def crossed(s: Sketches, *field: str) -> Test:
    """One record has this field's value in another field."""
    return Test(f"found in {field[0]}", kernels.NEVER, s.lengths, s.lengths)
