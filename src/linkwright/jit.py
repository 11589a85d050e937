"""Compilation of the few loops that NumPy cannot express."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from linkwright.work import COMPILING, stage


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, free of the GIL. The cache watches one file, so kernels that call each other share it."""
    compiled: Any = njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # no folder is writable
        compiled._cache = _Cache(function)
    return compiled


class _Cache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba would first load its whole compiler, and SciPy: a quarter of a small job's time. Machine code that
        is already compiled needs only the runtime."""
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


class _Notice(event.Listener):
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("linkwright."):
            stage(COMPILING)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Notice())
