"""A fitted model as it is kept in model.json. It holds parameters and settings, and no value from any record."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct

from linkwright.block.keys import Rule
from linkwright.compare.cells import Axis
from linkwright.errors import ModelError
from linkwright.model.em import Step
from linkwright.model.mixture import Class, Fixed, Mixture
from linkwright.spec.types import Kind, Role

FORMAT = 1


class Compared(Struct, frozen=True):
    """How a field's cells were made. `labels` name all its levels; frequency bin 0 is for a share near 2^-lowest."""

    name: str
    kind: Kind
    role: Role
    levels: tuple[str, ...]
    labels: tuple[str, ...]
    frequency: bool
    lowest: int
    given: tuple[str, ...]
    without: tuple[str, ...] = ()


@dataclass(frozen=True)
class Model:
    """The class sizes are for the records whose counts have the digest `fitted_to`.

    Pairs whose log odds are under `floor` are not kept. `unseen` matches are expected among those, and among the
    pairs that no rule allows.
    """

    fields: tuple[Compared, ...]
    mixture: Mixture
    rules: tuple[Rule, ...]
    floor: float
    unseen: float
    converged: bool
    trace: tuple[Step, ...]
    fitted_to: str
    warnings: tuple[str, ...] = ()
    method: str | None = None  # one of the papers', whose classes are conditional on the rules
    outside: float = 0.0  # for such a model, the matches outside the rules, which no class counts

    def _repr_html_(self) -> str:
        from linkwright.report.notebook import model_html

        return model_html(self)

    @property
    def lowest(self) -> list[int]:
        """What keeps each field's frequency bins as they were fitted."""
        return [field.lowest for field in self.fields]

    def dumps(self) -> bytes:
        factors = [
            _Table(
                [(axis.field, axis.positions.hex()) for axis in each.axes],
                each.log_table.shape,
                each.log_table.ravel().tolist(),
            )
            for each in self.mixture.factors
        ]
        plain = {name: getattr(self, name) for name in _PLAIN}
        return msgspec.json.encode(_File(format=FORMAT, classes=self.mixture.classes, factors=factors, **plain)) + b"\n"

    def save(self, path: str | PathLike[str]) -> None:
        Path(path).write_bytes(self.dumps())


class _Table(Struct):
    axes: list[tuple[int, str]]
    shape: tuple[int, ...]
    log_probabilities: list[float]


class _Version(Struct):
    format: int


class _File(_Version):
    fields: tuple[Compared, ...]
    rules: tuple[Rule, ...]
    floor: float
    unseen: float
    converged: bool
    trace: tuple[Step, ...]
    fitted_to: str
    warnings: tuple[str, ...]
    classes: tuple[Class, ...]
    factors: list[_Table]
    method: str | None = None
    outside: float = 0.0


_PLAIN = [name for name in Model.__dataclass_fields__ if name != "mixture"]


def load(path: str | PathLike[str]) -> Model:
    """From model.json, or from the run folder that holds it."""
    file = Path(path, "model.json") if Path(path).is_dir() else Path(path)
    try:
        text = file.read_bytes()
        if (version := msgspec.json.decode(text, type=_Version).format) != FORMAT:
            raise ModelError(f"{file}: format is {version}, and this Linkwright reads format {FORMAT}. Upgrade it.")
        saved = msgspec.json.decode(text, type=_File)
        mixture = Mixture(saved.classes, tuple(_factor(table, len(saved.fields)) for table in saved.factors))
        if mixture.is_match.all() or not mixture.is_match.any() or not np.isfinite(mixture.log_tables).all():
            raise ValueError("it needs a class of matches and one of non-matches")
    except OSError as error:
        raise ModelError(f"{file}: cannot read the model: {error.strerror}.") from None
    except (msgspec.DecodeError, ValueError, IndexError) as error:
        raise ModelError(f"{file} is not a Linkwright model ({error}). Pass the model.json of a run.") from None
    return Model(mixture=mixture, **{name: getattr(saved, name) for name in _PLAIN})


def _factor(table: _Table, fields: int) -> Fixed:
    axes = tuple(Axis(field, bytes.fromhex(positions)) for field, positions in table.axes)
    for axis, size in zip(axes, table.shape, strict=True):
        if not 0 <= axis.field < fields or len(axis.positions) != 256 or axis.lookup.max() >= size:
            raise ValueError("a table does not fit its axes")
    return Fixed(axes, np.reshape(table.log_probabilities, table.shape))
