"""A file's own SQL expressions: the rows that it keeps, and the columns that it computes."""

import re
from collections.abc import Callable

import polars as pl

from linkwright.arrays import Flags
from linkwright.errors import SpecError
from linkwright.records.ids import find_column
from linkwright.records.table import Table
from linkwright.spec.types import File, Reading

# Only a query can name a table or a file, so an expression with no query in it sees one table and nothing else.
# Comments and the rarer ways of quoting are refused with queries, so that what is inside quotes is never in doubt.
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_QUERY = re.compile(r"\bselect\b|\(\s*(?:from|with|table|values)\b|\bread_\w+\s*\(|--|/\*|[`$\\]|\be~", re.I)

_NUMERIC = re.compile(
    r"\+|<(?!>)|(?<!<)>|\b(?:between|greatest|least|min|max)\b", re.I
)  # would misread numbers as text


def kept(table: Table, file: File) -> Flags | None:
    """Which rows pass the file's filter, or None if it has none. As in SQL, a row with no answer is left out."""
    if file.filter is None:
        return None
    flags = evaluate(table, file.filter)
    if flags.dtype != pl.Boolean:
        raise SpecError(
            f"{table.name}: the filter `{file.filter}` is not true or false. Compare it, as in `age >= 18`."
        )
    return flags.fill_null(False).to_numpy()


def located(table: Table, reading: Reading) -> tuple[Table, tuple[str, ...]]:
    """The table and exact headers that hold a reading's text."""
    if reading.sql is None:
        return table, tuple(find_column(table, name) for name in reading.columns)
    return Table(table.name, evaluate(table, reading.sql).cast(pl.String).to_frame(reading.sql)), (reading.sql,)


def evaluate(table: Table, sql: str) -> pl.Series:
    """An expression's value for each row. Columns of plain numbers are numeric, unless it needs them as text."""

    def column(name: str) -> tuple[pl.Series, pl.Series]:
        return (text := _text(table, name)), numeric(text)

    return computed(sql, f"{table.name}: the expression `{sql}`", table.height, column)


def computed(sql: str, where: str, height: int, column: Callable[[str], tuple[pl.Series, pl.Series]]) -> pl.Series:
    """`column` gives the column of a name as text, and in its own type."""
    bare = _QUOTED.sub("~", sql)
    if _QUERY.search(bare):
        raise SpecError(
            f"{where} holds a query, a comment or an unusual quote. Write a plain expression on its own row."
        )
    try:
        expression = pl.sql_expr(sql)
        columns = {name: column(name) for name in dict.fromkeys(expression.meta.root_names())}
        frame, typed = (
            pl.DataFrame({name: both[at] for name, both in columns.items()}) if columns else pl.DataFrame(height=1)
            for at in (0, 1)
        )
        try:
            found = typed.select(expression).to_series()
        except pl.exceptions.PolarsError:
            if _NUMERIC.search(bare):
                raise
            found = frame.select(expression).to_series()
        if "+" in bare:
            # Polars adds text by joining it, so 1861 + "2x" would pass. It refuses to subtract text.
            typed.clear().select(pl.sql_expr(sql.replace("+", "-")))
    except pl.exceptions.PolarsError as error:
        cause = str(error).strip().splitlines()[0].rstrip(".")
        raise SpecError(
            f"{where} failed: {cause}. Columns hold text or numbers; convert one with TRY_CAST(name AS INT)."
        ) from None
    if found.dtype.is_nested() or len(found) not in (1, height):
        raise SpecError(f"{where} does not give one value for each row.")
    return found if len(found) == height else found.new_from_index(0, height)


def _text(table: Table, name: str) -> pl.Series:
    text = table.text(find_column(table, name)).str.strip_chars()
    return text.set((text == "").fill_null(False), None)


def numeric(text: pl.Series) -> pl.Series:
    """Numbers, if every value is one or R's NA, and none has a leading zero to lose."""
    given = text.set((text == "NA").fill_null(False), None)
    if not given.str.contains("^0[0-9]").any():
        for dtype in (pl.Int64, pl.Float64):
            numbers = given.cast(dtype, strict=False)
            if numbers.null_count() == given.null_count():
                return numbers
    return text
