"""How a job runs: its threads, and who hears of its progress. Neither changes a result."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from linkwright.errors import SpecError

Item = TypeVar("Item")
Result = TypeVar("Result")
Listener = Callable[[str, float | None], None]

COMPILING = "Compiling the fast loops"

_threads: ContextVar[int | None] = ContextVar("threads", default=None)
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def working(threads: int | None = None, progress: Listener | None = None) -> Iterator[None]:
    """`progress` is called with the name of a stage, and the share of it that is done, if that is known."""
    if threads is not None and threads < 1:
        raise SpecError(f"threads is {threads}. Give 1 or more.")
    tokens = _threads.set(threads or _threads.get()), _listener.set(progress or _listener.get())
    try:
        yield
    finally:
        _threads.reset(tokens[0])
        _listener.reset(tokens[1])


def stage(name: str, done: float | None = None) -> None:
    if listener := _listener.get():
        listener(name, done)


def thread_count() -> int:
    return _threads.get() or (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()) or 1


def _enter(listener: Listener | None) -> None:
    _threads.set(1)
    _listener.set(listener)


def both(first: Callable[[], Item], second: Callable[[], Result]) -> tuple[Item, Result]:
    """Two unlike jobs, side by side."""
    jobs: list[Callable[[], Any]] = [first, second]
    one, other = spread(lambda job: job(), jobs)
    return one, other


def spread(function: Callable[[Item], Result], items: Iterable[Item], name: str | None = None) -> list[Result]:
    """`function` of each item, in order, on the job's threads. A call from inside one of them stays on it."""
    tasks, results = list(items), []
    threads = min(thread_count(), len(tasks))
    pool = ThreadPoolExecutor(threads, initializer=_enter, initargs=(_listener.get(),)) if threads > 1 else None
    try:
        for result in (pool.map if pool else map)(function, tasks):
            results.append(result)
            if name:
                stage(name, len(results) / len(tasks))
    finally:
        if pool:
            pool.shutdown(cancel_futures=True)
    return results
