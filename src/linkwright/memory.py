"""The memory budget. Each stage says what it is about to need, and the run stops before it would pass the budget."""

import ctypes
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from linkwright.errors import RunError, SpecError

_UNITS = {"M": 10**6, "G": 10**9, "T": 10**12}
_UNCHECKED = 300 * 10**6  # with no budget given, a need this small is not worth a look

_budget: ContextVar[float | None] = ContextVar("budget", default=None)


@contextmanager
def budget(memory: str | None) -> Iterator[None]:
    """`memory` is for the whole process, such as "8GB". None is the budget already set, or the machine's memory."""
    size = None if memory is None else re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([MGT])I?B?\s*", str(memory).upper())
    if memory is not None and not (size and float(size[1])):
        raise SpecError(f'memory is "{memory}". Give a size with its unit, such as 500MB or 8GB.')
    token = _budget.set(float(size[1]) * _UNITS[size[2]] if size else _budget.get())
    try:
        yield
    finally:
        _budget.reset(token)


def keep_freed() -> None:
    """Have the process reuse the memory that arrays free. Taking it from the system anew is a tenth of a run's time."""
    trim_threshold, mmap_max, arena_max = -1, -4, -8
    for option, value in ((trim_threshold, 1 << 30), (mmap_max, 0), (arena_max, 1)):
        _glibc("mallopt", option, value)


def _glibc(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)


def reserve(size: float, purpose: str, remedy: str = "leave columns out with --never-read") -> None:
    """Refuse if `size` more bytes would pass the budget."""
    given = _budget.get()
    if given is None and size < _UNCHECKED:
        return
    import psutil

    most, process = given or psutil.virtual_memory().total, psutil.Process()
    if process.memory_info().rss + size > most:
        _glibc("malloc_trim", 0)
    if (needed := process.memory_info().rss + size) > most:
        limit = (
            f"the budget is {most / 1e9:.2g} GB. Raise --memory" if given else f"there is {most / 1e9:.2g} GB. Add some"
        )
        raise RunError(f"{purpose} needs about {needed / 1e9:.2f} GB of memory, and {limit}, {remedy}, or use Spark.")
