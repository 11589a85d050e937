"""Probabilistic record linkage with no set-up, and error rates that you can defend."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from linkwright.errors import InputError, LinkwrightError, ModelError, RunError, SpecError

if TYPE_CHECKING:
    from linkwright.api import Run, dedupe, link, load
    from linkwright.compare.more_levels import comparison
    from linkwright.review.session import Review
    from linkwright.run.estimation.estimate import estimate
    from linkwright.run.plan import plan
    from linkwright.run.results.study import table_2
    from linkwright.spec.types import Spec
    from linkwright.text import no_values

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "LinkwrightError",
    "ModelError",
    "Review",
    "Run",
    "RunError",
    "Spec",
    "SpecError",
    "comparison",
    "dedupe",
    "estimate",
    "link",
    "load",
    "no_values",
    "plan",
    "table_2",
]

# Names load on first use, so that the command line starts at once.
_HOMES = {
    "no_values": "text",
    "Review": "review.session",
    "estimate": "run.estimation.estimate",
    "plan": "run.plan",
    "Spec": "spec.types",
}
_HOMES |= {"comparison": "compare.more_levels", "table_2": "run.results.study"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'linkwright' has no attribute {name!r}")
    return getattr(import_module(f"linkwright.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
