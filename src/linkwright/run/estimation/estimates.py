"""What `estimate` returns, as data and as text."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import polars as pl
from msgspec import Struct

from linkwright.errors import RunError
from linkwright.quality.sensitivity import Scenario

_SHOWN = 3  # of the pairs of fields, and of the single fields' scenarios


class _Part(Struct, frozen=True, omit_defaults=True):
    def __getitem__(self, key: str) -> Any:
        """The names of the JSON work as keys too."""
        if key not in self.__struct_fields__:
            raise KeyError(key)
        return getattr(self, key)


class Level(_Part, frozen=True):
    m: float
    u: float


class FieldEstimate(_Part, frozen=True):
    """`m` and `u` are for agreement, and `weights` are log2(m / u) by level. Every pair agrees on a `blocking` field.

    `direct_u` is the share of the block's pairs that agree. `frequency_weights` are for agreement on a value that
    about 1 in so many records hold.
    """

    m: float
    u: float
    weights: dict[str, float]
    m_se: float | None = None
    u_se: float | None = None
    direct_u: float | None = None
    missing: str | None = None
    levels: dict[str, Level] | None = None
    frequency_weights: dict[int, float] | None = None
    blocking: bool = False


class ClassEstimate(_Part, frozen=True):
    name: str
    pairs: float
    agreement: dict[str, float]


class Dependence(_Part, frozen=True):
    """The pairs that agree on both `fields`, those that the model expects, and G squared over all their levels."""

    fields: tuple[str, str]
    observed: float
    expected: float
    g2: float


class Start(_Part, frozen=True):
    matches: float
    log_likelihood: float
    iterations: int
    converged: bool
    chosen: bool


class Estimate(_Part, frozen=True):
    """m, u and p, conditional on the block. `matches` is p times `pairs`."""

    method: str
    block: list[list[str]]
    pairs: int
    p: float
    p_se: float | None
    matches: float
    iterations: int
    converged: bool
    warnings: list[str]
    notes: list[str]
    fields: dict[str, FieldEstimate]
    classes: list[ClassEstimate]
    log_likelihood: float
    deviance: float
    parameters: int
    bic: float
    dependence: list[Dependence]
    starts: list[Start]
    sensitivity: list[Scenario] | None = None

    def to_dict(self) -> dict[str, Any]:
        return msgspec.json.decode(self.to_json())

    def to_json(self) -> str:
        return msgspec.json.format(msgspec.json.encode(self), indent=2).decode()

    def save(self, path: str | PathLike[str]) -> None:
        """Write the JSON, which `earlier` reads."""
        try:
            Path(path).write_text(self.to_json() + "\n", encoding="utf-8")
        except OSError as error:
            raise RunError(f"{path}: cannot write the estimate: {error.strerror}.") from None

    @property
    def table(self) -> pl.DataFrame:
        """A row for each level of each field."""
        rows = [
            (name, label, level.m, level.u, field.weights[label])
            for name, field in self.fields.items()
            for label, level in (field.levels or {}).items()
        ]
        return pl.DataFrame(rows, ["field", "level", "m", "u", "weight"], orient="row")

    def __repr__(self) -> str:
        block = " or ".join(" + ".join(rule) or "none" for rule in self.block)
        steps = f"{'converged' if self.converged else 'did not converge'} in {self.iterations} iteration(s)"
        lines = [
            f"Method: {self.method}, {steps}. Block: {block}.",
            f"p = {self.p:.4g} (s.e. {_number(self.p_se, '.2g')}): {self.matches:,.1f} matches in "
            f"{self.pairs:,} pairs.",
            f"Log-likelihood {self.log_likelihood:,.1f}, deviance {self.deviance:,.1f}, BIC {self.bic:,.1f}, with "
            f"{self.parameters} parameters.",
        ]
        for section in (self._fields(), self._frequencies(), self._classes(), self._dependence(), self._starts()):
            lines += _aligned(section)
        return "\n".join(lines + _aligned(self._sensitivity()))

    def _fields(self) -> list[Sequence[str]]:
        rows: list[Sequence[str]] = [("field", "m", "s.e.", "u", "s.e.", "direct u", "agree", "disagree", "missing")]
        for name, each in self.fields.items():
            figures = (each.m, each.m_se, each.u, each.u_se, each.direct_u)
            shares = [_number(x, ".1e" if x and x < 0.0001 else ".4f") for x in figures]
            weights = [f"{each.weights[key]:+.3f}" for key in ("agree", "disagree", "missing")]
            rows += [] if each.blocking else [(name, *shares, *weights)]
            for label, level in (each.levels or {}).items():
                if label not in ("agree", "disagree", "missing"):
                    rows.append(
                        (f"  {label}", f"{level.m:.4f}", "", f"{level.u:.4f}", "", "", f"{each.weights[label]:+.3f}")
                    )
        return rows

    def _frequencies(self) -> list[Sequence[str]]:
        rows = [
            (name, f"1 in {rarity:,}", f"{weight:+.3f}")
            for name, each in self.fields.items()
            for rarity, weight in (each.frequency_weights or {}).items()
        ]
        return [("agreement by frequency", "value held by", "weight"), *rows]

    def _classes(self) -> list[Sequence[str]]:
        rows = [(c.name, f"{c.pairs:,.0f}", *(f"{x:.3f}" for x in c.agreement.values())) for c in self.classes]
        return [("agreement by class", "pairs", *self.classes[0].agreement), *rows] if len(rows) > 2 else []

    def _dependence(self) -> list[Sequence[str]]:
        rows = [
            (" and ".join(d.fields), *(f"{x:,.0f}" for x in (d.observed, d.expected, d.g2))) for d in self.dependence
        ]
        return [("furthest from the model", "both agree", "expected", "G2"), *rows[:_SHOWN]]

    def _starts(self) -> list[Sequence[str]]:
        rows = [
            (
                f"{at} (chosen)" if s.chosen else str(at),
                f"{s.matches:,.1f}",
                f"{s.log_likelihood:,.1f}",
                str(s.iterations),
            )
            for at, s in enumerate(self.starts, 1)
        ]
        return [("start", "matches", "log-likelihood", "iterations"), *rows] if len(rows) > 1 else []

    def _sensitivity(self) -> list[Sequence[str]]:
        if not self.sensitivity:
            return []
        worst = sorted((each for each in self.sensitivity if each.field), key=lambda each: -each.gained - each.lost)
        keys = ["links", "gained", "lost", *(("false", "missed") if self.sensitivity[0].false is not None else ())]
        rows = [
            (
                f"{each.parameter} of {each.field or 'every field'}, odds x {each.factor:g}"
                if each.factor != 1
                else "as fitted",
                *(f"{getattr(each, key):,}" for key in keys),
            )
            for each in [each for each in self.sensitivity if not each.field] + worst[:_SHOWN]
        ]
        return [("if m or u were off", *keys), *rows]


def _number(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """A blank line and a table, or nothing if there is only a header."""
    if len(rows) < 2:
        return []
    widths = [max(len(row[at]) for row in rows if at < len(row)) for at in range(len(rows[0]))]
    return ["", *("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows)]
