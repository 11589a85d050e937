"""Compilation of the few loops that NumPy cannot express."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import intrinsic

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


def _count_bits(typing: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(args[0])


def _load_ahead(typing: Any, array: Any, at: Any) -> Any:
    """Start to load a contiguous array's item `at`, since scattered records would stall the loop one by one."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        address, word = builder.gep(data, [args[1]]), ir.IntType(32)
        hint = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [address.type], hint), [address, *map(word, (0, 3, 1))]
        )

    return types.void(array, types.int64), build


popcount: Any = intrinsic(_count_bits)
prefetch: Any = intrinsic(_load_ahead)


class _Notice(event.Listener):
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("linkwright."):
            stage(COMPILING)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Notice())
