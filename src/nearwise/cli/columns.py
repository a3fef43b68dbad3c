"""A file's columns under the rules of `nearwise.tables`, with short cuts for plain numbers in bulk."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from nearwise.tables import (
    BOOLEAN,
    CATEGORY,
    CODE,
    DATE,
    LIKELY_POINT,
    NUMBER,
    SAMPLE_WORDS,
    CellError,
    Cells,
    Fault,
    Guess,
    Spelling,
    convert,
    guess_kind,
    is_missing,
    read_series,
    without_missing,
)
from nearwise.tables.io import Chunk, InputError

_REMEDIES = {
    Fault.STRAY: "Correct it, pass it to --missing if it stands for no value, "
    "or leave out its line with --skip {line}.{advice}",
    Fault.TOO_LARGE: "Correct it, or pass it to --missing.",
    Fault.DECIMAL_MARK: "Pass --decimal point or --decimal comma.",
    Fault.DATE_ORDER: "Correct it, or pass --dates day-first or --dates month-first.",
}


def as_text(column: pl.Series) -> pl.Series:
    """Any column as text. A whole number has no decimals, whichever type the file gave it."""
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
        return pl.Series(
            column.name, [None if cell is None else str(cell) for cell in column.to_list()], pl.String
        )
    return column.cast(pl.String)


def as_series(cells: Cells, name: str) -> pl.Series:
    if cells.kind == DATE:
        return pl.Series(name, cells.raw())
    values = pl.Series(name, cells.values).fill_nan(None)
    if cells.kind in (NUMBER, BOOLEAN):
        return values.cast(pl.Boolean) if cells.kind == BOOLEAN else values
    return pl.Series(name, cells.labels, pl.String).gather(values.cast(pl.UInt32))


def _cells(column: pl.Series) -> Cells:
    return read_series(as_text(column) if column.dtype.is_nested() or column.dtype == pl.Binary else column)


def guess_column(chunk: Chunk, name: str, spelling: Spelling) -> Guess:
    column = chunk.cells.get_column(name)
    if column.dtype == pl.String and not column.str.contains(CODE).any():
        numbers = column.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).fill_nan(None)
        others = column.filter(numbers.is_null()).drop_nulls()
        if numbers.count() and all(map(is_missing, others.unique())):
            column = numbers
    return guess_kind(without_missing(_cells(column), spelling.missing), name, chunk.place)


def settle_spelling(
    stated: Spelling,
    cells: pl.DataFrame,
    kinds: Mapping[str, str],
    saved: Mapping[str, Any],
    separator: str | None,
) -> Spelling:
    words = {}
    for column in cells:
        kind = kinds.get(column.name) if column.dtype == pl.String else None
        if kind == DATE:
            words[column.name] = column.drop_nulls().unique().sort().to_list()
        elif kind == NUMBER:
            # With no comma, and no point that could mark thousands, any cell with decimals speaks for all.
            is_plain = not column.str.contains(r",|\.\d{3}(\D|$)").any()
            marked = column.filter(column.str.contains(r"[.,]\d"))
            marked = marked.head(1) if is_plain else marked.unique(maintain_order=True).head(SAMPLE_WORDS)
            words[column.name] = marked.to_list()
    return stated.settled(words, kinds, saved, separator)


def read_column(chunk: Chunk, name: str, kind: str, spelling: Spelling, advice: str = "") -> Cells:
    """`advice` adds a way out for a cell that is not of this kind."""
    column = chunk.cells.get_column(name)

    def converted(cells: Cells, rows: Sequence[int] | np.ndarray) -> Cells:
        try:
            return convert(cells, kind, name, spelling)
        except CellError as error:
            row = rows[error.rows[0]]
            remedy = _REMEDIES[error.fault].format(line=chunk.lines[row], advice=advice)
            raise InputError(f"{error.described(chunk.place(row))} {remedy}") from None

    if kind != NUMBER or column.dtype != pl.String:
        return converted(_cells(as_text(column) if kind == CATEGORY else column), range(len(column)))
    values = _plain_numbers(column, spelling.decimals.get(name, spelling.decimal or LIKELY_POINT))
    if len(rest := np.flatnonzero(np.isnan(values) & column.is_not_null().to_numpy())):
        values[rest] = converted(read_series(column.gather(rest)), rest).values
    return converted(Cells(NUMBER, values), range(len(column)))


def _plain_numbers(text: pl.Series, mark: str | None) -> np.ndarray:
    """The finite numbers that are written as a program would, with this mark. The other cells are NaN."""
    values = (text.str.replace(",", ".", literal=True) if mark == "," else text).cast(
        pl.Float64, strict=False
    )
    numbers = values.to_numpy(writable=True)
    numbers[np.isinf(numbers)] = np.nan
    if mark not in (".", LIKELY_POINT):
        numbers[text.str.contains(".", literal=True).fill_null(False).to_numpy()] = np.nan
    return numbers
