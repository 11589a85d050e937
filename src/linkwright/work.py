"""How a job runs: its threads, and who hears of its progress. Neither changes a result."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from itertools import count
from threading import Lock, Thread
from typing import Any, Generic, TypeVar

from linkwright.errors import SpecError

Item = TypeVar("Item")
Result = TypeVar("Result")
Listener = Callable[[str, float | None], None]

STRETCH = 1 << 14  # rows at a time, so that their arrays stay in the cache
COMPILING = "Compiling the fast loops"

_threads: ContextVar[int | None] = ContextVar("threads", default=None)
_idle: ContextVar["_Idle | None"] = ContextVar("idle", default=None)
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def working(threads: int | None = None, progress: Listener | None = None) -> Iterator[None]:
    """`progress` is called with the name of a stage, and the share of it that is done, if that is known."""
    if threads is not None and threads < 1:
        raise SpecError(f"threads is {threads}. Give 1 or more.")
    tokens = _threads.set(threads or _threads.get()), _listener.set(progress or _listener.get())
    idle = _idle.set(None if threads else _idle.get())
    try:
        yield
    finally:
        _threads.reset(tokens[0])
        _listener.reset(tokens[1])
        _idle.reset(idle)


def stage(name: str, done: float | None = None) -> None:
    if listener := _listener.get():
        listener(name, done)


def thread_count() -> int:
    return _threads.get() or (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()) or 1


def stretches(rows: int, size: int = STRETCH) -> list[slice]:
    """At least one, and the same whatever the threads."""
    return [slice(start, start + size) for start in range(0, max(rows, 1), size)]


def both(first: Callable[[], Item], second: Callable[[], Result]) -> tuple[Item, Result]:
    """Two unlike jobs, side by side."""
    jobs: list[Callable[[], Any]] = [first, second]
    one, other = spread(lambda job: job(), jobs)
    return one, other


def spread(function: Callable[[Item], Result], items: Iterable[Item], name: str | None = None) -> list[Result]:
    """`function` of each item, in order. The caller works through them, and is joined by each of the job's threads
    that falls idle, so calls can nest. Of several errors, the first item's is raised."""
    return _Spread(function, list(items)).run(name)


class _Idle:
    """How many of a job's threads have no work. Nobody ever waits for one, so a caller may hold a lock: when it comes
    back from waiting the count can fall below zero, and then the next helper to finish an item leaves."""

    def __init__(self, threads: int) -> None:
        self.count, self._lock = threads, Lock()
        self.interrupt: BaseException | None = None

    def add(self, change: int) -> None:
        with self._lock:
            self.count += change

    def take(self) -> bool:
        with self._lock:
            free = self.count > 0
            self.count -= free
        return free


class _Spread(Generic[Item, Result]):
    def __init__(self, function: Callable[[Item], Result], tasks: list[Item]) -> None:
        self.function, self.tasks, self.turns, self.helpers = function, tasks, count(), list[Thread]()
        self.results, self.errors = dict[int, Result](), dict[int, BaseException]()
        self.idle = _idle.get() or _Idle(thread_count() - 1)

    def run(self, name: str | None) -> list[Result]:
        token = _idle.set(self.idle)
        try:
            self._work(name)
            self._wait()
        except BaseException as interrupt:  # such as Ctrl-C. Nothing may still be at work when the caller cleans up
            self.idle.interrupt = self.idle.interrupt or interrupt
            self._wait()
            raise
        finally:
            _idle.reset(token)
        if self.errors:
            raise self.errors.pop(min(self.errors))
        return [self.results[at] for at in range(len(self.tasks))]

    def _work(self, name: str | None, helping: bool = False) -> None:
        while not self.errors and not (helping and self.idle.count < 0) and (at := next(self.turns)) < len(self.tasks):
            try:
                if self.idle.interrupt:
                    raise CancelledError from self.idle.interrupt
                if at + 1 < len(self.tasks) and self.idle.take():
                    helper = Thread(target=copy_context().run, args=(self._help,))
                    helper.start()
                    self.helpers.append(helper)
                self.results[at] = self.function(self.tasks[at])
                if name:
                    stage(name, len(self.results) / len(self.tasks))
            except Exception as error:
                self.errors[at] = error

    def _help(self) -> None:
        try:
            self._work(None, helping=True)
        except BaseException as error:  # a panic in a library
            self.errors[-1] = error
        finally:
            self.idle.add(1)

    def _wait(self) -> None:
        if self.helpers:
            self.idle.add(1)
            for helper in self.helpers:
                helper.join()
            self.idle.add(-1)
