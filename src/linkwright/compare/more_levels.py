"""Levels for places, lists, emails, phones and check digits, and the user's own function."""

import os
from collections.abc import Callable
from dataclasses import replace
from runpy import run_path

import numpy as np
import polars as pl

from linkwright.arrays import Flags, Floats, Ints
from linkwright.compare import kernels
from linkwright.compare.kernels import MILLION
from linkwright.compare.levels import Test, level, typo
from linkwright.compare.sketches import Sketches, hashed
from linkwright.errors import SpecError

EARTH_KM = 6371.0088  # the mean radius
FUNCTIONS: dict[str, Callable[[str, str], object]] = {}


@level
def km(s: Sketches, distance: str) -> Test:
    """Along the great circle, between values of the kind "location". Latitudes alone rule most pairs out."""
    reach = float(distance)
    if not 0 <= reach < np.inf:
        raise ValueError(distance)

    def degrees() -> Floats:
        parts = s.values.str.extract_groups(r"^(-?[0-9.]+) (-?[0-9.]+)$").struct.unnest()
        return parts.cast(pl.Float64, strict=False).to_numpy().T

    latitude, longitude = np.radians(s.once("degrees", degrees))
    if len(latitude) and np.isnan(latitude).all():
        raise SpecError(
            f'The level "km:{distance}" needs a latitude and a longitude. Give its field kind = "location".'
        )

    def confirm(x: Ints, y: Ints) -> Flags:
        haversine = np.sin((latitude[x] - latitude[y]) / 2) ** 2
        haversine += np.cos(latitude[x]) * np.cos(latitude[y]) * np.sin((longitude[x] - longitude[y]) / 2) ** 2
        return 2 * EARTH_KM * np.arcsin(np.sqrt(np.minimum(haversine, 1))) <= reach + 1e-9

    north, known = np.round(np.nan_to_num(latitude) * EARTH_KM * MILLION), np.isfinite(latitude)
    span = round(min(reach, 4 * EARTH_KM) * MILLION) + 2
    label = f"within {distance} km"
    return Test(label, kernels.WITHIN, north.astype(np.int64), known.astype(np.int64), -span, span, confirm)


@level
def shared(s: Sketches, items: str) -> Test:
    """Two lists have at least this many items in common. In any other kind of field the items are its words."""
    if (least := int(items)) < 1:
        raise ValueError(items)
    bits = s.once("word bits", lambda: s.words.bits(1))
    label = f"{least} or more in common"
    return Test(label, kernels.SHARED, bits, bits, confirm=lambda x, y: s.words.shared(x, y) >= least)


def _same(label: str, keys: pl.Series) -> Test:
    words = hashed(keys)
    return Test(label, kernels.SAME, words, words)


@level
def mailbox(s: Sketches) -> Test:
    """The same address once the dots and any +tag before the @ are left out."""
    user, domain = s.values.str.extract("^([^+@]+)"), s.values.str.extract("(@.+)$")
    return _same("same mailbox", user.str.replace_all(".", "", literal=True) + domain)


@level
def username(s: Sketches) -> Test:
    return _same("same user name", s.values.str.extract("^([^@]+)@"))


@level
def domain(s: Sketches) -> Test:
    return _same("same domain", s.values.str.extract("@(.+)$"))


@level
def last_digits(s: Sketches, count: str) -> Test:
    """As when a phone number has another area code, or none."""
    if int(count) < 1:
        raise ValueError(count)
    digits = s.values.str.replace_all("[^0-9]+", "")
    return _same(f"same last {count} digits", digits.str.extract(f"([0-9]{{{int(count)}}})$"))


def passes_check(values: pl.Series, scheme: str) -> Flags:
    """Places count from the right, so that leading zeros do not matter. In mod11 the last may be X, for ten."""
    shaped = values.str.contains("^[0-9]+X?$" if scheme == "mod11" else "^[0-9]+$") & (values.str.len_bytes() <= 40)
    text, total = values.set(~shaped, "0"), np.zeros(len(values), np.int64)
    width = int(text.str.len_bytes().to_numpy().max(initial=1))
    letters = np.frombuffer((text.str.pad_start(width, "0").str.join("").item() or "").encode(), np.uint8)
    for place, column in enumerate(letters.reshape(-1, width).T[::-1]):
        digit = np.minimum(column.astype(np.int64) - ord("0"), 10)
        if scheme == "luhn":
            total += 2 * digit - 9 * (digit > 4) if place % 2 else digit
        else:
            total += digit * {"ean": 1 + 2 * (place % 2), "mod11": place + 1, "mod97": pow(10, place, 97)}[scheme]
    modulus, rest = {"luhn": (10, 0), "ean": (10, 0), "mod11": (11, 0), "mod97": (97, 1)}[scheme]
    return shaped.to_numpy() & (total % modulus == rest)


def _failing(s: Sketches, scheme: str) -> Flags:
    if scheme not in ("luhn", "mod11", "mod97", "ean"):
        raise SpecError(f'"{scheme}" is no scheme of check digits. Choose from: luhn, mod11, mod97, ean.')
    return s.once(scheme, lambda: ~passes_check(s.values, scheme))


@level
def invalid(s: Sketches, scheme: str) -> Test:
    """Either number fails its check. What still disagrees is then two valid numbers, which conflict."""
    failing = _failing(s, scheme).astype(np.int64)
    return Test("a number fails its check", kernels.SAME, failing, np.ones(len(failing), np.int64))


@level
def mistyped(s: Sketches, scheme: str) -> Test:
    """One typo apart, and either fails its check: a slip, and not the neighbouring number."""
    failing, near = _failing(s, scheme), typo(s, "1")

    def confirm(x: Ints, y: Ints) -> Flags:
        assert near.confirm is not None
        return (failing[x] | failing[y]) & near.confirm(x, y)

    return replace(near, label="one typo, and a failed check", confirm=confirm)


def comparison(function: Callable[[str, str], object]) -> Callable[[str, str], object]:
    """Let a spec name this function of two cleaned values as the level "python:NAME"."""
    FUNCTIONS[function.__name__] = function
    return function


@level
def python(s: Sketches, name: str) -> Test:
    """A spec only names a function. It runs if the user's own program registered it, or a file that they list in
    LINKWRIGHT_COMPARISONS does, so a spec from elsewhere can run no code."""
    for module in filter(None, os.environ.get("LINKWRIGHT_COMPARISONS", "").split(os.pathsep)):
        if name not in FUNCTIONS:
            try:
                run_path(module)
            except OSError as error:
                raise SpecError(f"LINKWRIGHT_COMPARISONS names {module}: {error.strerror}.") from None
    if (function := FUNCTIONS.get(name)) is None:
        raise SpecError(
            f'The level "python:{name}" names no registered function. Mark it with @linkwright.comparison, and for '
            "the command line set LINKWRIGHT_COMPARISONS to the path of its file."
        )

    def confirm(x: Ints, y: Ints) -> Flags:
        """Once for each distinct pair of values, in sorted order, so that swapping the files changes nothing."""
        keys, which = np.unique(np.minimum(x, y).astype(np.int64) << 32 | np.maximum(x, y), return_inverse=True)
        try:
            found = [
                bool(function(*values)) for values in zip(s.text(keys >> 32), s.text(keys & 0xFFFFFFFF), strict=True)
            ]
        except Exception as error:
            raise SpecError(f'The function of the level "python:{name}" failed: {error!r}.') from error
        return np.array(found, bool)[which]

    return Test(name.replace("_", " "), kernels.ALWAYS, s.lengths, s.lengths, confirm=confirm)
