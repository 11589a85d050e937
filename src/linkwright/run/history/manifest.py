"""The manifest: who made each state of a run, when, from which inputs and with what software."""

import getpass
import hashlib
import platform
import secrets
import sys
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace
from datetime import UTC, datetime
from os import PathLike, fspath
from pathlib import Path
from threading import Thread
from typing import Any

import polars as pl

from linkwright import __version__
from linkwright.records.table import Table
from linkwright.run.history.digests import digest, stamp_of
from linkwright.run.history.flow import flow, reached
from linkwright.run.history.trail import Trail
from linkwright.run.inputs import Inputs
from linkwright.run.linkage import Linkage
from linkwright.spec import toml
from linkwright.work import thread_count

_LIBRARIES = ("polars", "numpy", "numba", "rapidfuzz")


def described(sources: Sequence[Any], tables: Sequence[Table]) -> "Future[list[dict[str, Any]]]":
    """Each input's name and hash, worked out beside the job, which need not wait for them if it fails."""
    future: Future[list[dict[str, Any]]] = Future()

    def work() -> None:
        try:
            future.set_result([_described(*each) for each in zip(sources, tables, strict=True)])
        except Exception as error:
            future.set_exception(error)

    work() if thread_count() == 1 else Thread(target=work, daemon=True).start()
    return future


def _described(source: Any, table: Table) -> dict[str, Any]:
    """A frame or a pipe has no file to hash, so its hash is that of its rows as CSV."""
    if isinstance(source, str | PathLike):
        path = Path(source).expanduser()
        path = path if path.exists() else Path(fspath(path).rpartition("#")[0] or path)
        if found := digest(path):
            return {"name": table.name, "path": str(path.resolve())} | found
    state = hashlib.sha256()
    for at in range(0, table.height or 1, 100_000):
        state.update(table.rows(slice(at, at + 100_000)).write_csv(include_header=not at).encode())
    return {"name": table.name, "sha256": state.hexdigest()}


def entry(
    linkage: Linkage, action: str, state: int, operator: str | None, note: str | None, **more: Any
) -> dict[str, Any]:
    versions = {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
    return {
        "state": state,
        "action": action,
        "key": secrets.token_hex(8),
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "operator": operator or _user(),
        "note": note,
        "software": {"linkwright": __version__, "python": platform.python_version()} | versions,
        **more,
        "spec": toml.dumps(linkage.spec),
    }


def _user() -> str | None:
    try:
        return getpass.getuser()
    except (OSError, KeyError):
        return None


def begun(
    linkage: Linkage, inputs: Inputs, about: "Future[list[dict[str, Any]]]", operator: str | None, note: str | None
) -> Linkage:
    """A new run with the first entry of its trail."""
    listed = [
        each | {"file": t, "rows": len(ids) + filtered}
        for t, (each, ids, filtered) in enumerate(zip(about.result(), inputs.ids, inputs.filtered, strict=True))
    ]
    first = entry(linkage, linkage.task, 1, operator, note, inputs=listed, rules_stated=bool(inputs.spec.blocking))
    return replace(linkage, trail=Trail((first,), pl.DataFrame({"reached": reached(linkage)})))


def noted(
    before: Linkage, after: Linkage, action: str, operator: str | None = None, note: str | None = None, **more: Any
) -> Linkage:
    """`after`, with an entry for a step that made no new state."""
    if before.trail is None:
        return after
    entries = (*manifest(before), entry(after, action, before.trail.state, operator, note, **more))
    return replace(after, trail=replace(after.trail or before.trail, entries=entries))


def manifest(linkage: Linkage) -> list[dict[str, Any]]:
    """Each entry has the flow of records as it stood when the next was made, and the last as it stands."""
    if linkage.trail is None:
        return []
    *earlier, last = linkage.trail.entries
    return [*earlier, last | {"flow": flow(linkage).to_dicts()}]


def changed_inputs(linkage: Linkage) -> list[str]:
    """A warning for each input file that no longer holds what was last read from it. One that has gone is no news,
    since a run needs none of them."""
    entries = linkage.trail.entries if linkage.trail else ()
    latest = {each["path"]: each for entry in entries for each in entry.get("inputs", ()) if "path" in each}
    warnings = []
    for name, known in latest.items():
        try:
            stamp = stamp_of(Path(name))
        except (OSError, ValueError):
            continue
        if stamp["bytes"] != known["bytes"] or (
            stamp["changed_ns"] != known["changed_ns"] and (digest(Path(name)) or known)["sha256"] != known["sha256"]
        ):
            warnings.append(
                f"{name} has changed since the run read it. The run shows its own copy of the records; "
                "`linkwright update` takes in the changes."
            )
    return warnings
