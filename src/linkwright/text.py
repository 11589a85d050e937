"""Messages without values. Every message puts a record's value, like a column's name, in quotes."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from linkwright.errors import LinkwrightError

_QUOTE = re.compile(r"[\"`]|(?<![\w)])'")
_watching: ContextVar[tuple[list[str], ...]] = ContextVar("watching", default=())
_hiding: ContextVar[list[str] | None] = ContextVar("hiding", default=None)


def masked(message: str, names: Collection[str] = ()) -> str:
    """The message, with "..." from the first quote that opens none of the `names` to the last quote of all. A value
    can hold quotes itself, so nothing in between is trusted."""
    at = 0
    while found := _QUOTE.search(message, at):
        mark, start = found[0], found.end()
        name = max((each for each in names if message.startswith(each + mark, start)), key=len, default=None)
        if command := mark == "`" and re.match(r"linkwright [a-z]+(?=`)", message[start:]):
            name = command[0]
        if name is None:
            last = max(message.rfind('"'), message.rfind(mark))
            if mark == "'":
                last = max(each.start() for each in re.finditer(r"\"|'(?!\w)|^", message))
            return f'{message[: found.start()]}"..."{message[last + 1 :] if last >= start else ""}'
        at = start + len(name) + 1
    return message


@contextmanager
def names_seen() -> Iterator[list[str]]:
    """The headers of what is read inside the block, those of skipped columns included."""
    seen: list[str] = []
    token = _watching.set((*_watching.get(), seen))
    try:
        yield seen
    finally:
        _watching.reset(token)


def see(names: Iterable[str]) -> None:
    for seen in _watching.get():
        seen[:] = dict.fromkeys([*seen, *names])


@contextmanager
def no_values() -> Iterator[None]:
    """Inside this block errors, warnings and notes quote no value or id from any record, so they can go into a log."""
    with names_seen() as names:
        token = _hiding.set(names)
        try:
            yield
        except LinkwrightError as error:
            error.args, error.__cause__, error.__context__ = (masked(str(error), names),), None, None
            raise
        finally:
            _hiding.reset(token)


def hiding() -> bool:
    return _hiding.get() is not None


def for_log(message: str) -> str:
    names = _hiding.get()
    return message if names is None else masked(message, names)
