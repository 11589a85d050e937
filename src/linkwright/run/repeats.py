"""What is known of a person's several rows before any model: the user's `person` column, and plain copies."""

from dataclasses import dataclass

import numpy as np

from linkwright.arrays import Floats, Ints
from linkwright.block.copies import copies
from linkwright.block.crowds import centres_of, in_crowds, with_crowds
from linkwright.compare.encode import Records
from linkwright.decide.three_way import leaving, overall
from linkwright.model.one_to_one import connected
from linkwright.records.table import Table
from linkwright.run.inputs import Inputs
from linkwright.spec.types import File
from linkwright.work import both, spread

COMMON = 0.01  # the share of a file's rows that must repeat a person for the fit to allow for it


@dataclass(frozen=True)
class Repeats:
    """For each table: `stated`, the first row of each row's person by the `person` column, or None without one;
    whether people are `often` repeated in it; and the `spare` rows of its crowds, which are all but one of each.
    In `records`, frequencies count people."""

    records: Records
    stated: tuple[Ints | None, ...]
    often: tuple[bool, ...]
    spare: tuple[Ints, ...]


def repeats(inputs: Inputs, records: Records) -> Repeats:
    files = inputs.spec.files
    stated = [stated_people(table, file) for table, file in zip(inputs.tables, files, strict=True)]
    spare = [np.empty(0, np.int64)] * len(files)

    def weights(t: int) -> Floats | None:
        codes, known = records.codes[t], stated[t]
        rows, first = np.empty((2, 0), np.int64)
        if files[t].duplicates != "no":
            (rows, first), centres = both(
                lambda: copies(records.fields, codes, [each[t] for each in records.counts], lasting=True),
                lambda: list(centres_of(records, codes)),
            )
            rows, first = with_crowds(records, codes, rows, first, centres)
            spare[t] = rows[in_crowds(first, len(codes))]
        if known is not None:
            rows, first = np.append(rows, np.arange(len(codes))), np.append(first, known)
        if too_few(len(rows), np.bincount(first).max(initial=0), len(codes)):
            return None
        person = connected(rows, first, len(codes))
        return 1 / np.bincount(person)[person]

    found = spread(weights, range(len(files)))
    often = tuple(
        file.duplicates == "yes" or (each is not None and bool(len(each) - each.sum() > COMMON * len(each)))
        for file, each in zip(files, found, strict=True)
    )
    if len(files) == 2:  # several rows of one file may share a partner in the other
        alone = leaving(overall(inputs.spec))
        often = (often[0] or not alone[1], often[1] or not alone[0])
    return Repeats(records.recounted(found), tuple(stated), often, tuple(spare))


def too_few(further: int, most: int, rows: int) -> bool:
    """A few `further` rows in a large file move no frequency, unless they are all one person's, who has `most`."""
    return further < COMMON * rows and most < 4


def stated_people(table: Table, file: File) -> Ints | None:
    """A row with a gap in the `person` column stands alone."""
    if file.person is None:
        return None
    column = table.column(file.person)
    text = column.values.str.strip_chars().replace("", None)
    codes = np.append(text.rank("dense").fill_null(0).to_numpy(), 0)[column.codes].astype(np.int64)
    values, first, which = np.unique(codes, return_index=True, return_inverse=True)
    return np.where(values[which] > 0, first[which], np.arange(len(codes))).astype(np.int32)
