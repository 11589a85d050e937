"""Row ids, and the column that a user's name means."""

import unicodedata

import numpy as np
import polars as pl

from linkwright.arrays import Ints
from linkwright.errors import InputError
from linkwright.records.clean import maybe_padded
from linkwright.records.encode import Encoder
from linkwright.records.table import Table
from linkwright.sorting import equal_hashes

SEVERAL = -2
_ADVICE = "choose another column with --id."


def header_key(name: str) -> str:
    """What is left of a header when case and spacing are ignored."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def find_column(table: Table, name: str) -> str:
    """The header that `name` means: itself, or else the only one that differs just in case and spacing."""
    headers = table.headers
    if name in headers:
        return name
    found = [header for header in headers if header_key(header) == header_key(name)]
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f'{table.name}: "{name}" could mean any of {_quoted(found)}. Write it exactly.')
    raise InputError(f'{table.name}: there is no column "{name}". The columns are {_quoted(headers)}.')


def ids(table: Table, column: str | None) -> pl.Series:
    """Each row's id, exactly as given, or its row number from 1. Blank and repeated ids are refused."""
    if column is None:
        return pl.int_range(1, table.height + 1, eager=True).cast(pl.String).alias("id")
    header = find_column(table, column)
    values = table.text(header).alias("id")
    faults = []
    if (blank := maybe_padded(values)).any():
        blank = (values.str.strip_chars() == "").fill_null(True)
    given = values.filter(~blank) if blank.any() else values
    if _hashes_repeat(given) and len(repeated := given.filter(given.is_duplicated())):
        others = repeated.n_unique() - 1
        more = f" ({others:,} more {'id is' if others == 1 else 'ids are'} repeated)" if others else ""
        faults.append(f'id "{repeated[0]}" is on {_rows(values == repeated[0])}{more}')
    if blank.any():
        faults.append(f'the id in column "{header}" is blank on {_rows(blank)}')
    if faults:
        rule = "present and unique" if blank.any() else "unique"
        raise InputError(f"{table.name}: {', and '.join(faults)}. Ids must be {rule}; {_ADVICE}")
    return values


def rows_of(known: pl.Series, wanted: pl.Series) -> Ints:
    """The row of `known` that holds each of `wanted`, or -1 if none does, or SEVERAL."""
    rows = np.arange(len(known))
    if 4 * len(wanted) < len(known):
        rows = known.is_in(wanted.implode()).arg_true().to_numpy()
        known = known.gather(rows)
    encoder = Encoder(len(known))
    held, asked = encoder.encode(known), encoder.encode(wanted)
    found = np.full(len(encoder) + 1, -1)
    found[held] = rows
    found[held[found[held] != rows]] = SEVERAL
    found[-1] = -1
    return found[asked]


def _hashes_repeat(values: pl.Series) -> bool:
    """False proves that the values are distinct, at a fraction of the cost of a hash table."""
    return bool(len(equal_hashes(values.hash().to_numpy())[0]))


def _rows(flags: pl.Series) -> str:
    rows = flags.arg_true() + 1
    words = [str(row) for row in rows.head(5)] + ([f"{len(rows) - 5:,} more"] if len(rows) > 5 else [])
    return f"row {words[0]}" if len(words) == 1 else f"rows {', '.join(words[:-1])} and {words[-1]}"


def _quoted(names: list[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
