"""Libraries that are installed only by those who need them."""

from importlib import import_module
from typing import Any

from linkwright.errors import InputError


def require(module: str, extra: str, name: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"{name}: this kind of file needs {module}. Install it with `pip install {module}`, or with `pip install "
            f'".[{extra}]"` in Linkwright\'s folder.'
        ) from None
