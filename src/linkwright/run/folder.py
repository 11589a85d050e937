"""The run folder. It appears whole or not at all, and only its owner can read it."""

import ctypes
import json
import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from linkwright.errors import RunError
from linkwright.model import saved
from linkwright.records.write import write
from linkwright.run.clusters import clusters
from linkwright.run.history.identity import people_table
from linkwright.run.history.manifest import manifest
from linkwright.run.history.trail import Trail, check_succession, share
from linkwright.run.kept import STAMP, Kept, read_frame
from linkwright.run.linkage import LINK, POSSIBLE, Linkage
from linkwright.run.results.summary import summary
from linkwright.run.reviewed.log import Log
from linkwright.run.stated.decision import violations
from linkwright.run.stated.match_update import merged
from linkwright.spec import toml
from linkwright.work import spread, stage

FORMAT = 1
DATA = ".linkwright"
# What a run writes, and so what a new run replaces. Anything else in the folder is carried over.
OWN = {DATA, "links.csv", "possible.csv", "clusters.csv", "summary.json", "spec.toml", "model.json"}
REPORT = "report.html"
OWN |= {"violations.csv", "merged.csv", REPORT}
OWN |= {"manifest.json", "record-flow.csv", "link-changes.csv", "id-changes.csv", "people.csv"}


def check_output(linkage: Linkage, path: str | os.PathLike[str]) -> Path:
    """A slip in naming an output must not destroy an input, or a run's results."""
    target = Path(path).expanduser().resolve()
    entries = linkage.trail.entries if linkage.trail else ()
    if any(each.get("path") == str(target) for entry in entries for each in entry.get("inputs", ())):
        raise RunError(f"{path} is an input of this run, and would be lost. Write to another file.")
    if target.name in OWN and (target.parent / DATA).is_dir():
        raise RunError(f"{path} is one of a run's own files, and would be lost. Write to another file.")
    return Path(path)


def save(linkage: Linkage, path: str | os.PathLike[str]) -> tuple[Linkage, dict[str, Any]]:
    """Returns the run as written, which is with the decisions of the folder's review log, and its summary."""
    stage("Writing")
    log = Log(path)
    trail, target = linkage.trail, check_target(path)
    home = linkage.kept.folder.parent if linkage.kept.folder else trail and trail.home
    brought = Log(home) if home and not log.exists() else log
    with _alone(target), log.held() if log.exists() else nullcontext(), replacing_folder(path) as draft:
        check_succession(trail, target / DATA)
        if trail and brought.exists() and (trail.purged or trail.forgotten or trail.unnoted):
            brought.copy_to(draft)
            trail.erase_from(Log(draft))
            brought = Log(draft)
        if brought.exists() and not linkage.kept.purged:
            from linkwright.run.reviewed.reviews import with_log

            linkage = with_log(linkage, brought)
            if brought is not log and not Log(draft).exists():
                brought.copy_to(draft)
        data = draft / DATA
        data.mkdir(0o700)
        (data / STAMP).write_text(secrets.token_hex(16))
        jobs: list[Callable[[], Any]] = [*_result_writers(linkage, draft), *linkage.kept.writers(data)]
        jobs += [lambda: trail.write(data)] if trail else []
        said, *_ = spread(lambda job: job(), jobs)
    linkage.kept.moved(target / DATA)
    return replace(linkage, trail=trail and trail.moved(target / DATA)), said


@contextmanager
def _alone(target: Path) -> Iterator[None]:
    """Of two updates that start from one state, the second to be written must see the first."""
    if os.name != "posix" or not (target / DATA).exists() or not os.access(target, os.R_OK):
        yield
        return
    import fcntl

    handle = os.open(target, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network file systems have no locks
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)


def save_review(linkage: Linkage, log: Log) -> None:
    """Write again what review changes. If this is cut short, the log and any mix of the files still give the result."""
    target = log.path.parent
    try:
        with tempfile.TemporaryDirectory(prefix=f".{target.name}.draft-{os.getpid()}-", dir=target.parent) as name:
            (Path(name) / DATA).mkdir()
            spread(lambda job: job(), _result_writers(linkage, Path(name)))
            files = [
                file
                for file in Path(name).rglob("*.*")
                if file.is_file() and file.name not in ("spec.toml", "model.json")
            ]
            with log.held():  # keeps out a new run; held briefly, since it keeps out decisions too
                linkage.kept.check()
                (target / REPORT).unlink(missing_ok=True)
                for file in sorted(files, key=lambda file: file.name == "run.json"):
                    file.chmod(0o600)
                    file.replace(target / file.relative_to(name))
    except OSError as error:
        raise RunError(f"Cannot write {target}: {error.strerror}. The decisions are safe in {log.path.name}.") from None


def _result_writers(linkage: Linkage, folder: Path) -> list[Callable[[], Any]]:
    """The first returns the summary."""

    def small() -> dict[str, Any]:
        said = summary(linkage)
        (folder / "summary.json").write_text(json.dumps(said, indent=2, ensure_ascii=False) + "\n", "utf-8")
        (folder / "spec.toml").write_text(toml.dumps(linkage.spec), "utf-8")
        linkage.model.save(folder / "model.json")
        about: dict[str, Any] = {
            "format": FORMAT,
            "task": linkage.task,
            "names": linkage.kept.names,
            "sizes": linkage.kept.sizes,
        }
        # The run's own copies, which stay true when the user edits the spec for the next run.
        about |= {"facts": linkage.facts, "spec": toml.dumps(linkage.spec)}
        (folder / DATA / "run.json").write_text(json.dumps(about))
        linkage.model.save(folder / DATA / "model.json")
        linkage.pairs.write_ipc(folder / DATA / "pairs.arrow")
        if linkage.people is not None:
            linkage.people.write_ipc(folder / DATA / "people.arrow")
        return said

    jobs: list[Callable[[], Any]] = [
        small,
        lambda: write(linkage.with_status(LINK), folder / "links.csv"),
        lambda: write(linkage.with_status(POSSIBLE), folder / "possible.csv"),
    ]
    if trail := linkage.trail:
        jobs.append(lambda: _write_trail(linkage, trail, folder))
    if linkage.spec.rules:
        jobs.append(lambda: write(violations(linkage), folder / "violations.csv"))
    if (earlier := linkage.earlier) is not None:
        jobs.append(lambda: write(merged(linkage), folder / "merged.csv"))
        jobs.append(lambda: earlier.write_ipc(folder / DATA / "earlier.arrow", compat_level=pl.CompatLevel.oldest()))
    if linkage.task == "dedupe":
        jobs.append(lambda: write(clusters(linkage), folder / "clusters.csv"))
    return jobs


def _write_trail(linkage: Linkage, trail: Trail, folder: Path) -> None:
    entries = manifest(linkage)
    (folder / "manifest.json").write_text(json.dumps(entries, indent=2, ensure_ascii=False) + "\n", "utf-8")
    write(pl.DataFrame(entries[-1]["flow"]), folder / "record-flow.csv")
    if trail.past:
        write(trail.link_changes.drop("^_.*$"), folder / "link-changes.csv")
        write(trail.id_changes, folder / "id-changes.csv")
        if linkage.task == "link":
            write(people_table(linkage), folder / "people.csv")


def load(path: str | os.PathLike[str]) -> Linkage:
    if not isinstance(path, str | os.PathLike):
        raise RunError(
            f"A run folder is needed, and this is of type {type(path).__name__}. Save the run, and give its path."
        )
    data = Path(path).expanduser().resolve() / DATA
    try:
        if not (data / STAMP).is_file():
            found = "is not a run folder" if data.parent.exists() else "does not exist"
            raise RunError(f"{path} {found}. Give the folder that `linkwright link` or `dedupe` wrote with -o.")
        about = json.loads((data / "run.json").read_text())
        if about["format"] != FORMAT:
            raise RunError(f"{path} has format {about['format']}, and this Linkwright reads {FORMAT}. Upgrade it.")
        if about.get("engine") == "spark":
            raise RunError(f"{path} was made on Spark, so it keeps no records or pairs. Read its CSV and JSON files.")
        spec = toml.loads(about["spec"])
        people = read_frame(data / "people.arrow") if (data / "people.arrow").exists() else None
        earlier = read_frame(data / "earlier.arrow") if (data / "earlier.arrow").exists() else None
        kept = Kept(spec, about["names"], about["sizes"], data)
        trail = Trail.read(data)
        kept.purged = bool(trail and trail.purged)
        return Linkage(
            about["task"],
            spec,
            saved.load(data),
            read_frame(data / "pairs.arrow"),
            kept,
            about["facts"],
            people,
            earlier,
            trail=trail,
        )
    except (OSError, ValueError, KeyError, pl.exceptions.PolarsError) as error:
        raise RunError(f"{path} is damaged, or cannot be read ({error}). Run the linkage again.") from None


def check_target(path: str | os.PathLike[str]) -> Path:
    """Refuse, before any work is done, a place that a run cannot take."""
    target = Path(path).expanduser().resolve()
    try:
        if target.exists() and not target.is_dir():
            raise RunError(f"{path} is a file. Name a folder for the run with -o.")
        if Path.cwd().is_relative_to(target):
            raise RunError(f"{path} holds the working directory. Name a folder of its own for the run with -o.")
        if (
            target.exists()
            and not (target / DATA / STAMP).exists()
            and (clash := OWN & {p.name for p in target.iterdir()})
        ):
            raise RunError(f"{path} is not a run, and a run would replace its {min(clash)}. Name another with -o.")
        if not os.access(next(parent for parent in target.parents if parent.exists()), os.W_OK):
            raise RunError(f"Cannot write {path}: the folder above it is not writable. Name another with -o.")
    except OSError as error:
        raise RunError(f"Cannot write {path}: {error.strerror}. Name another folder with -o.") from None
    return target


@contextmanager
def replacing_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A draft folder that takes the place of `path` when the block ends, with the files there that are not OWN."""
    target, draft = check_target(path), None
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        _sweep(target)
        draft = Path(tempfile.mkdtemp(prefix=f".{target.name}.draft-{os.getpid()}-", dir=target.parent))
        yield draft
        for file in draft.rglob("*"):
            file.chmod(0o700 if file.is_dir() else 0o600)
        if target.exists():
            written = OWN | {file.name for file in draft.iterdir()}
            shutil.copytree(
                target,
                draft,
                symlinks=True,
                ignore=lambda folder, names: written if Path(folder) == target else (),
                copy_function=share,
                dirs_exist_ok=True,
            )
            draft.chmod(0o700)
            _exchange(draft, target)
        else:
            draft.rename(target)
    except (OSError, pl.exceptions.ComputeError) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise RunError(f"Cannot write {path}: {reason}. Any earlier run there is unchanged.") from None
    finally:
        if draft:
            shutil.rmtree(draft, ignore_errors=True)


def _exchange(draft: Path, target: Path) -> None:
    """In one step where the system can (Linux). Elsewhere the earlier run is whole throughout, but briefly aside."""
    swap = getattr(ctypes.CDLL(None), "renameat2", None) if os.name == "posix" else None
    here, exchange = -100, 2  # AT_FDCWD, RENAME_EXCHANGE
    if swap is None or swap(here, os.fsencode(draft), here, os.fsencode(target), exchange):
        aside = target.with_name(f"{target.name}.earlier-{secrets.token_hex(4)}")
        target.rename(aside)
        try:
            draft.rename(target)
        finally:
            aside.rename(draft if target.exists() else target)


def _sweep(target: Path) -> None:
    """Remove drafts that a killed process left behind, since they hold personal data."""
    prefix = f".{target.name}.draft-"
    for draft in target.parent.iterdir() if os.name == "posix" else ():
        owner = draft.name.removeprefix(prefix).partition("-")[0]
        if draft.name.startswith(prefix) and owner.isdecimal():
            try:
                os.kill(int(owner), 0)
            except ProcessLookupError:
                shutil.rmtree(draft, ignore_errors=True)
            except PermissionError:
                continue
