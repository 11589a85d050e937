"""Words that sketch each distinct value of a field, made once and shared by its levels."""

from collections.abc import Callable
from functools import cached_property, reduce
from typing import Any

import numpy as np
import polars as pl

from linkwright.arrays import Floats, Ints
from linkwright.compare import kernels
from linkwright.records.derive import derive
from linkwright.records.encode import numbered
from linkwright.sorting import distinct_pairs


def hashed(text: pl.Series) -> Ints:
    """A word for each text, and 0 for a gap."""
    return np.where(text.is_null().to_numpy(), 0, text.hash().to_numpy().view(np.int64) | 1)


class Tokens:
    """A set of tokens, such as its words, for each of `count` values: value `owners[i]` has `tokens[i]`."""

    def __init__(self, owners: Ints, tokens: pl.Series, count: int) -> None:
        self.count = count
        hashes = hashed(tokens)
        first, number = numbered(hashes)
        owner, token, _ = distinct_pairs(owners, number)
        self.owner, self.token, self.words = owner.astype(np.int64), token, hashes[first][token]
        self.lengths = tokens.gather(first).str.len_chars().to_numpy().astype(float)
        self.sizes = np.bincount(self.owner, minlength=self.count)
        self._ends, self._ones = np.append(0, np.cumsum(self.sizes)).astype(np.int32), np.ones(len(first))

    def bits(self, each: int) -> Ints:
        """A Bloom filter of each value's tokens, with `each` bits a token."""
        out = np.zeros(self.count, np.int64)
        own = reduce(np.bitwise_or, (np.int64(1) << (self.words >> (8 + 6 * at) & 63) for at in range(each)))
        out[self.sizes > 0] = np.bitwise_or.reduceat(own, self._ends[:-1][self.sizes > 0])
        return out

    def shared(self, x: Ints, y: Ints, weights: Floats | None = None) -> Floats:
        """For each pair of values, the number of tokens in both, or the sum of those tokens' `weights`."""
        out, (x, y) = np.empty(len(x)), np.array([x, y], np.int32)
        kernels.shared(self.token, self._ends, self._ones if weights is None else weights, x, y, out)
        return out


class Sketches:
    """A field's sorted, distinct `values`, and what levels derive from them."""

    def __init__(self, values: pl.Series, made: dict[str, Any] | None = None) -> None:
        self.values, self._made = values, {} if made is None else made
        self._asked = 0

    def once(self, name: str, make: Callable[[], Any]) -> Any:
        if name not in self._made:
            self._made[name] = make()
        return self._made[name]

    def key(self, derivation: str = "") -> Ints:
        """A word that is equal for values with the same derived form, and 0 for those with none."""
        return self.once(derivation, lambda: hashed(derive(derivation, self.values) if derivation else self.values))

    def text(self, codes: Ints) -> list[str]:
        """Python's strings are made once for all the values, when that has become cheaper than making them anew."""
        self._asked += len(codes)
        if self._asked < len(self.values):
            return self.values.gather(codes).to_list()
        return self._strings.take(codes).tolist()

    @cached_property
    def _strings(self) -> np.ndarray:
        return self.values.to_numpy()

    @cached_property
    def lengths(self) -> Ints:
        return self.values.str.len_chars().to_numpy().astype(np.int64)

    @cached_property
    def _letters(self) -> Ints:
        joined = self.values.str.join("").item() or ""
        return np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), np.uint32)

    @cached_property
    def signature(self) -> Ints:
        """Few kinds of letter, as in digits, leave room to count more of each."""
        kinds = np.bincount(self._letters, minlength=1)
        classes = max(min(int(np.count_nonzero(kinds)), 32), 2)
        rank = np.empty(len(kinds), np.int64)
        rank[np.argsort(-kinds, kind="stable")] = np.arange(len(kinds)) % classes
        out = np.empty(len(self.values), np.int64)
        kernels.letter_signatures(rank.astype(np.uint8)[self._letters], np.cumsum(self.lengths), 64 // classes, out)
        return out

    @cached_property
    def heads(self) -> Ints:
        """Each value's length, and above it the low bytes of its first four letters."""
        out, starts = self.lengths.copy(), np.cumsum(self.lengths) - self.lengths
        for at in range(4):
            letter = self._letters.take(starts + at, mode="clip").astype(np.int64) & 0xFF
            out |= np.where(self.lengths > at, letter, 0) << (16 + 8 * at)
        return out

    @cached_property
    def words(self) -> Tokens:
        lists = self.values.str.split(" ")
        return Tokens(
            np.repeat(np.arange(len(lists)), lists.list.len().to_numpy()), lists.explode().drop_nulls(), len(lists)
        )

    @cached_property
    def numbers(self) -> Floats:
        """NaN where a value is no number."""
        return self.values.cast(pl.Float64, strict=False).to_numpy()

    @cached_property
    def days(self) -> Floats:
        return self.values.str.to_date("%Y-%m-%d", strict=False).cast(pl.Int32).cast(pl.Float64).to_numpy()

    def date_part(self, start: int, length: int) -> Floats:
        return self.values.str.slice(start, length).cast(pl.Float64, strict=False).to_numpy()
