"""How a job runs: its threads, and who hears of its progress. Neither changes a result."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from itertools import count
from threading import Semaphore, Thread
from typing import Any, Generic, TypeVar

from linkwright.errors import SpecError

Item = TypeVar("Item")
Result = TypeVar("Result")
Listener = Callable[[str, float | None], None]

STRETCH = 1 << 14  # rows at a time, so that their arrays stay in the cache
COMPILING = "Compiling the fast loops"

_threads: ContextVar[int | None] = ContextVar("threads", default=None)
_idle: ContextVar[Semaphore | None] = ContextVar("idle", default=None)  # counts the threads that have no work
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


class _Spread(Generic[Item, Result]):
    def __init__(self, function: Callable[[Item], Result], tasks: list[Item]) -> None:
        self.function, self.tasks, self.turns, self.helpers = function, tasks, count(), list[Thread]()
        self.results, self.errors = dict[int, Result](), dict[int, BaseException]()
        self.idle = _idle.get() or Semaphore(thread_count() - 1)

    def run(self, name: str | None) -> list[Result]:
        token = _idle.set(self.idle)
        try:
            self._work(name)
        finally:
            _idle.reset(token)
        if self.helpers:
            self.idle.release()
            for helper in self.helpers:
                helper.join()
            self.idle.acquire()
        if self.errors:
            raise self.errors.pop(min(self.errors))
        return [self.results[at] for at in range(len(self.tasks))]

    def _work(self, name: str | None) -> None:
        while not self.errors and (at := next(self.turns)) < len(self.tasks):
            try:
                if at + 1 < len(self.tasks) and self.idle.acquire(blocking=False):
                    helper = Thread(target=copy_context().run, args=(self._help,))
                    helper.start()
                    self.helpers.append(helper)
                self.results[at] = self.function(self.tasks[at])
                if name:
                    stage(name, len(self.results) / len(self.tasks))
            except BaseException as error:
                self.errors[at if isinstance(error, Exception) else -1] = error

    def _help(self) -> None:
        self._work(None)
        self.idle.release()
