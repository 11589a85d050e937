"""The hashes of input files. This loads no large library, so a command can have them worked out while those load."""

import hashlib
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Any

_begun: dict[Path, Future[dict[str, Any] | None]] = {}


def begin(names: Iterable[str]) -> None:
    futures = {Path(name): Future[dict[str, Any] | None]() for name in names}
    _begun.update(futures)

    def work() -> None:
        for path, future in futures.items():
            future.set_result(_hashed(path))

    Thread(target=work, daemon=True).start()


def digest(path: Path) -> dict[str, Any] | None:
    """The SHA-256 and the stamp of a file or a folder as it is now, or None if it cannot be read."""
    if (early := _begun.pop(path, None)) and (found := early.result()):
        with suppress(OSError):
            if stamp_of(path).items() <= found.items():
                return found
    return _hashed(path)


def _files(path: Path) -> list[Path]:
    return sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]


def stamp_of(path: Path) -> dict[str, int]:
    found = [file.stat() for file in _files(path)]
    return {"bytes": sum(each.st_size for each in found), "changed_ns": max(each.st_ctime_ns for each in found)}


def _hashed(path: Path) -> dict[str, Any] | None:
    """Large reads, since each one must win the interpreter's lock back from the job."""
    state, buffer = hashlib.sha256(), memoryview(bytearray(1 << 23))
    try:
        if not (path.is_file() or path.is_dir()):  # a pipe can be read only once
            return None
        stamp = stamp_of(path)
        for name in _files(path):
            with name.open("rb", buffering=0) as file:
                while size := file.readinto(buffer):
                    state.update(buffer[:size])
    except (OSError, ValueError):
        return None
    return {"sha256": state.hexdigest()} | stamp
