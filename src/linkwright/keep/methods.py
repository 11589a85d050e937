"""The methods of a Run that keep it over time. Their modules load on first use."""

from collections.abc import Mapping, Sequence
from datetime import date
from functools import cached_property
from operator import itemgetter
from os import PathLike
from typing import Any, Self

import polars as pl

from linkwright.errors import RunError, SpecError
from linkwright.records.write import write
from linkwright.run.history import flow, identity, manifest
from linkwright.run.history.trail import Trail
from linkwright.run.inputs import listed
from linkwright.run.linkage import Linkage
from linkwright.work import Listener, working


class Upkeep:
    def __init__(self, linkage: Linkage) -> None:
        self.linkage = linkage

    @property
    def _trail(self) -> Trail:
        if self.linkage.trail is None:
            raise RunError("This run has no manifest. Run the linkage again.")
        return self.linkage.trail

    @property
    def manifest(self) -> list[dict[str, Any]]:
        """An entry for the run, and for each update, new decision, purge and release, in order."""
        from linkwright.keep.release import releases

        entries = manifest.manifest(self.linkage) + releases(self._trail.home)
        return sorted((each for each in entries if each["state"] <= self._trail.state), key=itemgetter("state", "time"))

    @property
    def flow(self) -> pl.DataFrame:
        """For each file, what became of every row that it has been given."""
        return flow.flow(self.linkage)

    @cached_property
    def people(self) -> pl.DataFrame:
        """Each record's id, the id of its person, and its file."""
        return identity.people_table(self.linkage)

    @property
    def link_changes(self) -> pl.DataFrame:
        """The links that each update made appear, change or go."""
        return self._trail.link_changes.drop("^_.*$")

    @property
    def id_changes(self) -> pl.DataFrame:
        """The ids of people or clusters that each update merged, split or ended."""
        return self._trail.id_changes

    def history(self, *, record: object = None, person: int | None = None) -> pl.DataFrame:
        """The rows of `link_changes` on one record's id, or else of `id_changes` on one person's, followed through
        to the ids that its records have now."""
        if (record is None) == (person is None):
            raise SpecError("Name either a record or a person.")
        if person is None:
            return self.link_changes.filter((pl.col("id_a") == str(record)) | (pl.col("id_b") == str(record)))
        found, heirs = [self.id_changes.clear()], [person]
        for changes in self.id_changes.partition_by("state"):
            found.append(changes.filter(pl.col("id").is_in(heirs) | (pl.col("to") == person)))
            heirs += changes.filter(pl.col("id").is_in(heirs))["to"].drop_nulls().to_list()
        return pl.concat(found)

    def changed_inputs(self) -> list[str]:
        """A warning for each input file that has changed since the run read it."""
        return manifest.changed_inputs(self.linkage)

    def update(
        self,
        add: Any = None,
        *,
        withdraw: Any = None,
        whole_people: bool = False,
        refit: bool = False,
        encoding: str | None = None,
        operator: str | None = None,
        note: str | None = None,
        threads: int | None = None,
        progress: Listener | None = None,
    ) -> Self:
        """The next state of the run. Nothing on disk changes until it is saved.

        `add` is a file or table. A row of it with a known id corrects that record. `withdraw` is a list, file or table
        of ids, whose records are erased from every state; with `whole_people`, so are all the records linked to them.
        Both are for the first file, or else a dict such as {"b": ...}. `refit` fits the model again, and compares all.
        """
        from linkwright.keep.update import updated

        with working(threads, progress):
            settings = {"whole_people": whole_people, "refit": refit}
            found = updated(self.linkage, add, withdraw, encoding=encoding, operator=operator, note=note, **settings)
            return type(self)(found)

    def at(self, state: int | str | date) -> Self:
        """An earlier state, to read: by its number, or as the run stood at the end of a day or month, in UTC."""
        from linkwright.keep.versions import as_of, state_of

        return type(self)(state_of(self.linkage, as_of(self.linkage, state)))

    def purge(self, *, ids: bool = False, operator: str | None = None, note: str | None = None) -> Self:
        """The run without any value of any record, and with `ids` without their ids. Save it over its folder."""
        from linkwright.keep.erase import purged

        return type(self)(purged(self.linkage, self._trail, ids, operator, note))

    def release(
        self,
        folder: str | PathLike[str] | None = None,
        *,
        project: str,
        secret: str | bytes,
        columns: Sequence[str] | str | None = None,
        keys_only: bool = False,
        format: str = "csv",
        operator: str | None = None,
        note: str | None = None,
    ) -> dict[str, pl.DataFrame]:
        """For each input, its content `columns` with a `person_key` that holds for this `project` and `secret` alone.
        `keys_only` gives ids and keys instead. With a `folder` the tables are also written there."""
        from linkwright.keep.release import log_release, release_folder, released

        tables, home = released(self.linkage, project, secret, listed(columns), keys_only), self._trail.home
        target = None if folder is None else release_folder(folder, format, home)
        if home:
            log_release(self.linkage, home, tables, project, operator, note)
        if target:
            for name, frame in tables.items():
                write(frame, target / f"{name}.{format}")
        return tables

    def lookup(self, record: Mapping[str, Any], *, like: str | int = 1, limit: int = 10) -> pl.DataFrame:
        """The records that are likeliest to be this one's person, best first. It is written `like` the run's first
        file, or the one named. A link searches the other file, and a dedupe all. The first call builds an index."""
        from linkwright.keep.batch import by_file
        from linkwright.keep.lookup import Index

        (t,) = by_file(self.linkage, {like: None}, "like")
        indexes: dict[int, Index] = self.__dict__.setdefault("_indexes", {})
        if t not in indexes:
            indexes[t] = Index(self.linkage, t)
        return indexes[t].lookup(record, limit)
