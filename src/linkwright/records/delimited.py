"""CSV files and their kin."""

import codecs
import csv
import gzip
import io
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO

import polars as pl

from linkwright.errors import InputError, SpecError
from linkwright.records.assemble import assemble, wanted
from linkwright.records.encode import BATCH_ROWS
from linkwright.records.headers import SAMPLE_ROWS, find_header, header_names, records, without_margins
from linkwright.records.table import Dialect, Table

_SEPARATORS = ",;\t|~^\x1f\x01"
_SAMPLE_CHARACTERS = 1 << 20


def opened(source: Path | bytes, encoding: str) -> IO[str]:
    """The text of a plain or gzipped file, with its line ends as they are."""
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as start:
        zipped = start.read(2) == b"\x1f\x8b"
    encoding = "utf-8-sig" if encoding == "utf-8" else encoding
    if zipped:
        return gzip.open(io.BytesIO(source) if isinstance(source, bytes) else source, "rt", -1, encoding, newline="")
    return io.TextIOWrapper(
        io.BytesIO(source) if isinstance(source, bytes) else source.open("rb"), encoding, newline=""
    )


def as_utf8(source: Path | bytes, given: str | None) -> tuple[Path | bytes, str]:
    """A source that Polars can parse, and the name of the encoding that it had."""
    try:
        if given is None or codecs.lookup(given).name in ("utf-8", "utf-8-sig"):
            return source, "utf-8"
        with opened(source, given) as text:
            return text.read().encode(), given
    except LookupError:
        raise SpecError(f'"{given}" is not an encoding. Give --encoding a name such as cp1252 or utf-16.') from None


def read_delimited(source: Path | bytes, dialect: Dialect, name: str, skip: Collection[str]) -> Table:
    source, encoding = as_utf8(source, dialect.encoding)
    with opened(source, "utf-8") as text:
        lines = text.readlines(_SAMPLE_CHARACTERS)[: SAMPLE_ROWS + max(dialect.header_row or 0, 0)]
    if any("\0" in line for line in lines[:1]):
        raise UnicodeError("it holds zero bytes")
    separator = _checked(name, dialect.separator) if dialect.separator is not None else _separator(lines)
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 24))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    sample = [(row, reader.line_num) for row in reader]
    header_row, header = find_header(name, [row for row, _ in sample], dialect.header_row)
    above = sample[header_row - 1][1] if header_row else 0
    width = max(len(header), *(len(row) for row, _ in sample[header_row - 1 :]))
    kept = wanted(name, header_names(header), skip)

    def table(batches: Iterable[pl.DataFrame]) -> Table:
        batches = (records(batch, header) for batch in batches)
        if len(header) > 1 and lines[above - 1].count(f"{separator} ") == len(header) - 1:
            batches = (batch.select(pl.all().str.strip_chars_start(" ")) for batch in batches)
        columns = ([batch.to_series(i) for i in kept] for batch in batches)
        return without_margins(assemble(name, kept.values(), columns, Dialect(encoding, separator, header_row)), header)

    # Polars takes well-formed CSV only, and its errors name no line. The rest goes to the slower standard reader.
    if not any(f'{separator} "' in line or line.endswith("\r") for line in lines):
        try:
            return table(_parsed(source, separator, above, len(header), width))
        except (pl.exceptions.PolarsError, OSError):
            pass
    return table(_parsed_by_line(source, name, separator, above, len(header)))


def _checked(name: str, separator: str) -> str:
    if len(separator.encode()) != 1 or separator in '"\r\n':
        raise SpecError(f'{name}: the separator {separator!r} must be one ASCII character, such as ";" or "\\t".')
    return separator


def _separator(lines: list[str]) -> str:
    bare = [line for line in re.sub('"[^"]*"', "x", "".join(lines)).splitlines() if line.strip()]
    usual = [mark for mark in _SEPARATORS if 2 * sum(mark in line for line in bare) >= max(len(bare), 1)]
    marks = usual or [mark for mark in _SEPARATORS[:4] if any(mark in line for line in bare)]
    if len(usual) == 1 or not marks:
        return (usual or [","])[0]
    from clevercsv import Detector

    found = Detector().detect("".join(lines[:50]).replace("\0", "")[: 1 << 14], delimiters=marks)
    return (found and found.delimiter) or (usual or [","])[0]


def _parsed(source: Path | bytes, separator: str, above: int, named: int, width: int) -> Iterator[pl.DataFrame]:
    """Columns from `named` to `width` come of separators at the ends of lines, and must be empty."""
    scan = pl.scan_csv(
        source,
        has_header=False,
        separator=separator,
        skip_lines=above,
        schema={f"column_{i + 1}": pl.String for i in range(width)},
        missing_columns="insert",
        truncate_ragged_lines=False,
        raise_if_empty=False,
        glob=False,
    )
    for batch in scan.collect_batches(chunk_size=BATCH_ROWS):
        if any(text.count() for text in batch.get_columns()[named:]):
            raise pl.exceptions.ComputeError("a row has too many cells")
        yield batch


def _parsed_by_line(source: Path | bytes, name: str, separator: str, above: int, named: int) -> Iterator[pl.DataFrame]:
    schema = {str(i): pl.String for i in range(named)}
    with opened(source, "utf-8") as text:
        reader = csv.reader(islice(text, above, None), delimiter=separator, skipinitialspace=True, strict=True)
        rows, line = [], above + 1
        try:
            for row in reader:
                if len(row) > named and "".join(row[named:]).strip():
                    raise InputError(
                        f"{name}: line {line} has {len(row)} cells, but the header has {named}. Put quotes around any "
                        f"cell that holds {separator!r}, or set separator and header_row in the spec."
                    )
                rows.append(row[:named] + [""] * (named - len(row)))
                line = above + reader.line_num + 1
                if len(rows) == BATCH_ROWS:
                    yield pl.DataFrame(rows, schema, orient="row")
                    rows = []
        except csv.Error as error:
            raise InputError(
                f"{name}: a quoted cell on line {line} does not end where it should ({error}). Close the quote, and "
                'write a quote inside a cell as "".'
            ) from None
        yield pl.DataFrame(rows, schema, orient="row")
