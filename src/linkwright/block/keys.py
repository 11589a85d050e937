"""Blocking keys, such as "dob" or "surname:phonetic", and the blocks that rules of them make."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from zlib import crc32

import numpy as np

from linkwright.arrays import Floats, Ints
from linkwright.block import kernels
from linkwright.compare.cells import BINS, mixed
from linkwright.compare.comparer import Comparer, Comparison
from linkwright.errors import SpecError
from linkwright.sorting import by_high_half
from linkwright.spec.check import suggestion
from linkwright.work import spread

Rule = tuple[str, ...]  # the pairs that agree on all these keys; with no key, every pair

_ALL = np.full(1, 255, np.uint8)
_NAME = ("phonetic", "prefix:3", "suffix:3", "initial")
_WORDS = ("first_word", "last_word", "prefix:4", "suffix:4")
_FORMS = {
    "given_name": ("root", *_NAME),
    "middle_name": ("initial",),
    "surname": _NAME,
    "full_name": ("sorted_words", *_WORDS),
    "date": ("year", "year_month", "month_day", "year_day"),
    "event_date": ("year_month", "band:64:0", "band:64:32"),
    "year": ("band:6:0", "band:6:3"),
    "amount": ("band:16:0", "band:16:8"),
    "code": ("prefix:4", "suffix:4"),
    "postcode": ("prefix:3",),
    "phone": ("suffix:4",),
    "email": ("prefix:4",),
    "address": _WORDS,
    "text": _WORDS,
    "category": (),
}


@dataclass(frozen=True)
class Key:
    """`words` has a word for each of the field's values: equal when the key is, and 0 for a value with no key."""

    text: str
    field: int
    words: Ints
    bins: Ints

    @cached_property
    def by_bin(self) -> Floats:
        """The share of each frequency bin's values that have the key."""
        return np.bincount(self.bins, self.words != 0, BINS) / np.maximum(np.bincount(self.bins, minlength=BINS), 1)

    @cached_property
    def short(self) -> Ints:
        """32 random bits for each word, which differ between fields, or 0 for none; and then a 0."""
        bits = mixed(self.words.view(np.uint64) + np.uint64(crc32(self.text.encode()))).astype(np.uint32)
        return np.append(np.maximum(bits, 1) * (self.words != 0), np.uint32(0))


def key_of(text: str, comparer: Comparer) -> Key:
    names = [each.field.name for each in comparer.comparisons]
    fitting = [name for name in names if text == name or text.startswith(f"{name}:")]
    if not fitting:
        raise SpecError(f'blocking names "{text}", which is no field. {suggestion(text.partition(":")[0], names)}')
    name = max(fitting, key=len)
    f = names.index(name)
    own = comparer.comparisons[f]
    if (f, text) not in own.keys:
        own.keys[f, text] = Key(text, f, _words(own, text[len(name) + 1 :]), own.bins)
    return own.keys[f, text]


def _words(comparison: Comparison, form: str) -> Ints:
    name, *numbers = form.split(":")
    sketches = comparison.sketches
    if name not in ("rare", "band"):
        return sketches.key(form)
    if len(numbers) != (name == "band") + 1 or not all(n.isdecimal() for n in numbers) or not int(numbers[0]):
        raise SpecError(f'blocking: cannot read "{form}". Write "rare:BITS" or "band:WIDTH:OFFSET", in whole numbers.')
    if name == "rare":
        return np.where(comparison.bins + comparison.lowest >= int(numbers[0]), sketches.key(), 0)
    if comparison.field.kind in ("date", "event_date"):
        scale = sketches.days
    elif comparison.field.kind == "amount":
        scale = 100 * np.log1p(np.abs(sketches.numbers))
    else:
        scale = sketches.numbers
    band = np.floor((scale + int(numbers[1])) / int(numbers[0]))
    return np.where(np.isfinite(band), (band + 0.5).view(np.int64), 0)


def candidate_keys(comparer: Comparer) -> list[Key]:
    """The keys that the search for rules may use: at most 63, with every field's whole value first."""
    texts = [each.field.name for each in comparer.comparisons]
    for each in comparer.comparisons:
        forms = _FORMS.get(each.field.kind, ()) if each.tests else ()
        if each.field.kind in ("given_name", "surname", "full_name", "text") and each.bins.max(initial=0) > 4:
            forms = (*forms, f"rare:{each.lowest + 4}")
        texts += [f"{each.field.name}:{form}" for form in forms]
    return spread(lambda text: key_of(text, comparer), texts[:63])


class Blocker:
    """Rules, packed for the kernel."""

    def __init__(self, rules: Sequence[Rule], comparer: Comparer) -> None:
        self.rules = tuple(rules)
        texts = list(dict.fromkeys(text for rule in rules for text in rule))
        keys = [key_of(text, comparer) for text in texts]
        # Each key's words follow a 0, which is what a missing value's code of -1 picks.
        self._words = np.concatenate([np.zeros(1, np.uint32), *(key.short for key in keys)])
        starts = np.cumsum([1, *(len(key.words) + 1 for key in keys)])
        self._keys = {key.text: (key.field, int(start)) for key, start in zip(keys, starts, strict=False)}
        self._sizes = {each.field.name: len(each.bins) for each in comparer.comparisons}
        self._checks: dict[int, tuple[Ints, Ints]] = {}

    def _keys_of(self, rule: int) -> Ints:
        return np.array([self._keys[text] for text in self.rules[rule]], np.int64).reshape(-1, 2)

    def blocks(self, codes: Ints) -> Ints:
        """[rows, rules]"""
        out = np.empty((len(self.rules), len(codes)), np.uint64)
        for rule, own in enumerate(out):
            kernels.blocks(np.ascontiguousarray(codes), self._words, self._keys_of(rule), own)
        return out.T.astype(np.uint32)

    def entries(self, codes: Ints, rule: int, wanted: Ints = _ALL, seen: Ints = _ALL[:0]) -> Ints:
        """block << 32 | row, sorted. `wanted` and `seen` are as in `kernels.entries`."""
        found = np.empty(len(codes), np.uint64)
        count = kernels.entries(np.ascontiguousarray(codes), self._words, self._keys_of(rule), wanted, seen, found)
        return by_high_half(found[:count])

    def firsts(self, a: Ints, b: Ints, i: Ints, j: Ints, rule: int) -> tuple[Ints, Ints]:
        """Of the pairs of rows a[i], b[j], those that `rule` is the first to allow. It overwrites `i` and `j`."""
        if rule not in self._checks:
            self._checks[rule] = self._check(rule)
        count = kernels.firsts(a, b, i, j, self._words, *self._checks[rule])
        return i[:count], j[:count]

    def _check(self, rule: int) -> tuple[Ints, Ints]:
        """The keys of the rules up to this one, with those first that its pairs are likeliest to fail."""
        own = self.rules[rule]
        fields = {self._keys[text][0] for text in own}
        lists = [[text for text in earlier if text not in own] for earlier in self.rules[:rule]] + [list(own)]
        keys = [
            (self._keys[text][0], 0 if text in self._sizes else self._keys[text][1])
            for texts in lists
            for text in sorted(texts, key=lambda text: (self._keys[text][0] in fields, -self._sizes.get(text, 100)))
        ]
        return np.array(keys, np.int64).reshape(-1, 2), np.cumsum([0, *map(len, lists)])
