"""Messages without values. Every message puts a record's value, like a column's name, in quotes."""

import re
from collections.abc import Collection

_QUOTE = re.compile(r"\"|(?<![\w)])'")


def masked(message: str, names: Collection[str] = ()) -> str:
    """The message, with "..." from the first quote that opens none of the `names` to the last quote of all. A value
    can hold quotes itself, so nothing in between is trusted."""
    at = 0
    while found := _QUOTE.search(message, at):
        mark, start = found[0], found.end()
        name = max((each for each in names if message.startswith(each + mark, start)), key=len, default=None)
        if name is None:
            last = max(message.rfind('"'), message.rfind("'") if mark == "'" else -1)
            return f'{message[: found.start()]}"..."{message[last + 1 :] if last >= start else ""}'
        at = start + len(name) + 1
    return message
