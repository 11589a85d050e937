"""A release: content columns beside person keys that are of use to one project alone."""

import hashlib
import hmac
import json
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
from msgspec import structs

from linkwright.arrays import Ints
from linkwright.errors import RunError, SpecError
from linkwright.model.one_to_one import connected
from linkwright.records.ids import find_column
from linkwright.run.history import manifest
from linkwright.run.history.identity import groups, person_ids
from linkwright.run.inputs import Inputs
from linkwright.run.linkage import Linkage
from linkwright.spec.infer import Plan
from linkwright.spec.types import Spec

KEY, LOG = "person_key", "releases.jsonl"
SHORTEST_SECRET = 16


def _whole_people(linkage: Linkage) -> Ints:
    """A link finds that rows are one person's only when they claim the same record of the other file. If a file
    repeats people, the rest would count once for each row, so it is deduplicated. They take their lowest id."""
    ids, starts = person_ids(linkage), linkage.starts
    if linkage.task == "dedupe":
        return ids
    from linkwright.run.dedupe import dedupe

    kept, spec, found = linkage.kept, linkage.spec, ids.copy()
    linked = np.isin(ids, np.intersect1d(ids[: starts[1]], ids[starts[1] :]))
    for t, file in enumerate(spec.files):
        repeated = linkage.facts.get("repeated_rows", (0, 0))[t]
        if file.duplicates == "no" or (file.duplicates == "auto" and (file.person or not repeated)):
            continue
        fields = tuple(structs.replace(field, read=field.read[t : t + 1], given=None) for field in spec.fields)
        alone = dedupe(Inputs(Plan(Spec((file,), fields)), (kept.table(t),), (kept.ids(t),), (0,)))
        rows = np.flatnonzero(~linked[starts[t] : starts[t + 1]])
        _, own = np.unique(ids[starts[t] + rows], return_inverse=True)
        group = connected(own, len(rows) + groups(alone)[rows], len(rows) + kept.sizes[t])[own]
        lowest = np.full(len(rows), np.iinfo(np.int64).max)
        np.minimum.at(lowest, group, ids[starts[t] + rows])
        found[starts[t] + rows] = lowest[group]
    return found


def person_keys(linkage: Linkage, project: str, secret: str | bytes) -> pl.Series:
    """Each record's key: 128 bits of keyed BLAKE2b of its person's id. That key is an HMAC of the project and of the
    run's own random key, since the same id is another person in another run."""
    secret = (secret.encode() if isinstance(secret, str) else secret).strip()
    if len(secret) < SHORTEST_SECRET:
        raise SpecError(
            f"The secret has {len(secret)} bytes, and needs at least {SHORTEST_SECRET}. Make one with "
            '`python -c "import secrets; print(secrets.token_hex(32))"`.'
        )
    if not project.strip() or linkage.trail is None:
        raise SpecError("A release needs the name of its project, and a run with a manifest.")
    key = hmac.digest(secret, json.dumps([linkage.trail.entries[0]["key"], project]).encode(), "sha256")
    ids, which = np.unique(_whole_people(linkage), return_inverse=True)
    keyed = hashlib.blake2b(key=key, digest_size=16)

    def of(id: int) -> str:
        state = keyed.copy()
        state.update(id.to_bytes(8))
        return state.hexdigest()

    return pl.Series(KEY, list(map(of, ids.tolist())), pl.String).gather(which)


def released(
    linkage: Linkage, project: str, secret: str | bytes, columns: Sequence[str] | None, keys_only: bool
) -> dict[str, pl.DataFrame]:
    """A table for each input. Its rows are in the order of their keys, since the input's order would join two
    releases. With `keys_only` it maps the ids to keys, for a holder of content who sent only identifiers."""
    kept, starts, keys = linkage.kept, linkage.starts, person_keys(linkage, project, secret)
    content = [name for file in linkage.spec.files for name in file.content]
    if not content and not keys_only:
        raise SpecError("The run has no content columns. Name them with --content when you link, or use --keys-only.")
    for name in sorted(set(columns or ()) - set(content)):
        raise SpecError(f'"{name}" is not content, so it cannot be released. Choose from: {", ".join(content)}.')
    found: dict[str, pl.DataFrame] = {}
    for t, file in enumerate(linkage.spec.files):
        own = keys[starts[t] : starts[t + 1]]
        if keys_only:
            frame = pl.DataFrame([kept.ids(t).alias("id"), own])
        else:
            table = kept.whole(t)
            chosen = [table.frame[find_column(table, name)] for name in file.content if not columns or name in columns]
            named = [each.cast(pl.String).alias(each.name + "_input" * (each.name == KEY)) for each in chosen]
            frame = pl.DataFrame([own, *named]).sort(pl.all())
        name = Path(kept.names[t]).name.partition(".")[0].replace(" ", "-") or "file"
        found[f"{name}-{t + 1}" if name in found else name] = frame
    return found


def release_folder(folder: str | os.PathLike[str], format: str, home: Path | None) -> Path:
    target = Path(folder).expanduser()
    if format not in ("csv", "parquet", "xlsx"):
        raise SpecError(f'format cannot be "{format}". Choose from: csv, parquet, xlsx.')
    if home and target.resolve().is_relative_to(home):
        raise RunError(f"{folder} is inside the run, which holds identifiers. Name a folder outside it.")
    try:
        if target.exists() and any(target.iterdir()):
            raise RunError(f"{folder} is not empty. A release goes alone into a folder; name a new one.")
        target.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise RunError(f"Cannot write {folder}: {error.strerror}. Name another folder.") from None
    return target


def log_release(
    linkage: Linkage, home: Path, tables: dict[str, pl.DataFrame], project: str, operator: str | None, note: str | None
) -> None:
    """One line in the run folder, written before anything is given out. A release changes nothing else there."""
    assert linkage.trail is not None
    shapes = [{"name": name, "rows": frame.height, "columns": frame.columns} for name, frame in tables.items()]
    entry = manifest.entry(linkage, "release", linkage.trail.state, operator, note, project=project, tables=shapes)
    del entry["spec"]
    try:
        with os.fdopen(os.open(home / LOG, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "w") as file:
            file.write(json.dumps(entry) + "\n")
    except OSError as error:
        raise RunError(f"Cannot record the release in {home / LOG}: {error.strerror}. Nothing was released.") from None


def releases(home: Path | None) -> list[dict[str, object]]:
    try:
        return [json.loads(line) for line in (home / LOG).read_text().splitlines()] if home else []
    except FileNotFoundError:
        return []
    except (OSError, ValueError) as error:
        raise RunError(f"The log of releases in {home} cannot be read ({error}). Restore it from a copy.") from None
