"""The records that a run keeps, so that it explains and exports without its input files."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from linkwright.arrays import Ints
from linkwright.compare.comparer import Comparer, Comparison
from linkwright.compare.encode import Records, frequency_bins
from linkwright.errors import InputError, RunError
from linkwright.model.saved import Model
from linkwright.records.table import Table
from linkwright.records.write import restore, restore_rows, store
from linkwright.spec.types import Spec
from linkwright.work import spread

STAMP = "stamp"  # a file whose text is new in every saved run
# The one key of a value that is slow to derive, and its copy on disk, which other software may have derived otherwise.
SOUND, SAVED = "phonetic", "saved phonetic"


class Kept:
    """Each table without its id column, its ids, and the encoded records. They are read from `folder` on demand."""

    def __init__(self, spec: Spec, names: Sequence[str], sizes: Sequence[int], folder: Path | None = None) -> None:
        self.spec, self.names, self.sizes, self.folder = spec, tuple(names), tuple(sizes), folder
        self._stamp = folder and (folder / STAMP).read_text()
        self._held: dict[Any, Any] = {}
        self.purged = False

    @classmethod
    def of(cls, spec: Spec, tables: Sequence[Table], ids: Sequence[pl.Series], records: Records) -> "Kept":
        kept = cls(spec, [table.name for table in tables], [len(column) for column in ids])
        kept._held["records"] = records
        for t, (table, file) in enumerate(zip(tables, spec.files, strict=True)):
            kept._held["table", t] = table.select(name for name in table.headers if name != file.id)
            kept._held["ids", t] = ids[t]
        return kept

    def moved(self, folder: Path) -> None:
        """Read from here from now on, since the folder that was read may be the one just replaced."""
        self.folder, self._stamp = folder, (folder / STAMP).read_text()

    def _read(self, load: Callable[[Path], Any]) -> Any:
        assert self.folder is not None
        try:
            if (self.folder / STAMP).read_text() != self._stamp:
                raise RunError(f"{self.folder.parent} has been replaced since it was loaded. Load it again.")
            return load(self.folder)
        except (OSError, ValueError, pl.exceptions.PolarsError) as error:
            raise RunError(f"{self.folder.parent} is damaged ({error}). Run the linkage again.") from None

    def check(self) -> None:
        """Refuse to go on if another run has taken the folder."""
        self._read(lambda folder: None)

    def _get(self, key: Any, load: Callable[[Path], Any]) -> Any:
        if key not in self._held:
            self._held[key] = self._read(load)
        return self._held[key]

    def whole(self, t: int) -> Table:
        """With the content columns, which nothing but a release may show."""
        self.check_values()
        return self._get(("table", t), lambda folder: restore(folder / f"table-{t}", self.names[t]))

    def changed(
        self, spec: Spec, records: Records, tables: Sequence[Table] = (), ids: Sequence[pl.Series] = ()
    ) -> "Kept":
        """With other records, and with other rows if those are given."""
        files = range(len(self.sizes))
        tables, ids = tables or list(map(self.whole, files)), ids or list(map(self.ids, files))
        kept = Kept(spec, self.names, list(map(len, ids)))
        kept._held = {"records": records}
        for t in files:
            kept._held |= {("table", t): tables[t], ("ids", t): ids[t]}
        return kept

    def table(self, t: int) -> Table:
        whole, content = self.whole(t), self.spec.files[t].content
        if content and ("shown", t) not in self._held:
            self._held["shown", t] = whole.select(name for name in whole.headers if name not in content)
        return self._held["shown", t] if content else whole

    def check_values(self) -> None:
        if self.purged:
            raise RunError("This run has been purged, so it holds no values. Run the linkage again from the files.")

    def without_values(self, ids: Sequence[pl.Series] | None = None) -> "Kept":
        kept = Kept(self.spec, self.names, self.sizes if ids is None else list(map(len, ids)))
        kept._held = {("ids", t): self.ids(t) if ids is None else ids[t] for t in range(len(self.sizes))}
        kept.purged = True
        return kept

    def ids(self, t: int) -> pl.Series:
        return self._get(("ids", t), lambda folder: read_frame(folder / f"ids-{t}.arrow").to_series())

    def rows(self, t: int, rows: Ints | list[int]) -> pl.DataFrame:
        """Some rows as the user gave them. This is quick even when the table has not been read."""
        if ("table", t) in self._held or self.purged:
            return self.table(t).rows(rows)
        found = self._read(lambda folder: restore_rows(folder / f"table-{t}", rows))
        return pl.DataFrame([column for column in found if column.name not in self.spec.files[t].content])

    def row(self, t: int, id: object) -> int:
        at = self.ids(t).index_of(str(id))
        if at is None:
            left_out = ", or its filter left it out" if self.spec.files[t].filter else ""
            left_out += ", or it was already linked" if self.spec.linked else ""
            raise InputError(f'{self.names[t]} has no record with the id "{id}"{left_out}.')
        return at

    @property
    def records(self) -> Records:
        def load(folder: Path) -> Records:
            frames = [read_frame(folder / f"values-{f}.arrow") for f in range(len(self.spec.fields))]
            codes = tuple(np.asarray(np.load(folder / f"codes-{t}.npy", mmap_mode="c")) for t in range(len(self.sizes)))
            counts = tuple(frame.select("^count_.*$").to_numpy().T.copy() for frame in frames)
            saved = {f: {SAVED: each[SOUND].to_numpy()} for f, each in enumerate(frames) if SOUND in each}
            return Records(self.spec.fields, tuple(frame["value"] for frame in frames), codes, counts, sketched=saved)

        self.check_values()
        return self._get("records", load)

    def few(self, model: Model, codes: Ints) -> tuple[Comparer, Ints]:
        """A comparer for just the values in some rows of `codes`, and those rows in its own codes."""
        comparisons, local = [], np.empty(codes.shape, np.int32)
        for f, field in enumerate(self.records.fields):
            used = np.unique(codes[:, f][codes[:, f] >= 0])
            local[:, f] = np.where(codes[:, f] < 0, -1, np.searchsorted(used, codes[:, f]))
            comparisons.append(
                Comparison.of(
                    field, self.records.values[f].gather(used), self.bins(model, f)[used], model.fields[f].lowest
                )
            )
        return Comparer(comparisons), local

    def bins(self, model: Model, f: int) -> Ints:
        if ("bins", f) not in self._held:
            records = self.records
            self._held["bins", f] = frequency_bins(
                records.fields[f], records.values[f], records.counts[f], model.fields[f].lowest
            )[0]
        return self._held["bins", f]

    def writers(self, folder: Path) -> list[Callable[[], object]]:
        """Jobs that write it all into `folder`, in any order."""

        def ids(t: int) -> None:
            self.ids(t).to_frame("id").write_ipc(folder / f"ids-{t}.arrow", compat_level=pl.CompatLevel.oldest())

        if self.purged:
            return [lambda: spread(ids, range(len(self.sizes)))]
        records = self.records
        spread(self.whole, range(len(self.sizes)))

        def table(t: int) -> None:
            store(self.whole(t), folder / f"table-{t}")

        def codes(t: int) -> None:
            np.save(folder / f"codes-{t}.npy", records.codes[t])

        def values() -> None:
            for f, (column, counts) in enumerate(zip(records.values, records.counts, strict=True)):
                frame = pl.DataFrame({"value": column} | {f"count_{t}": each for t, each in enumerate(counts)})
                made = records.sketched.get(f, {})
                if (sounds := made.get(SOUND, made.get(SAVED))) is not None:
                    frame = frame.with_columns(pl.Series(SOUND, sounds))
                frame.write_ipc(folder / f"values-{f}.arrow", compat_level=pl.CompatLevel.oldest())

        order = np.argsort(self.sizes)[::-1].tolist()  # so that the threads end together
        return [*(partial(job, t) for t in order for job in (codes, table, ids)), values]


def read_frame(path: Path) -> pl.DataFrame:
    return pl.scan_ipc(path, glob=False).collect()
