"""Compilation of the few loops that NumPy cannot express."""

from collections.abc import Callable
from typing import Any

from numba import njit
from numba.core import event

from linkwright.work import COMPILING, stage


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, free of the GIL. The cache watches one file, so kernels that call each other share it."""
    try:
        return njit(nogil=True, cache=True, error_model="numpy")(function)
    except RuntimeError:  # no folder is writable
        return njit(nogil=True, error_model="numpy")(function)


class _Notice(event.Listener):
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("linkwright."):
            stage(COMPILING)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Notice())
