"""Where a table starts and ends in a grid of cells: titles, the header, empty rows and totals."""

import functools
import re
import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from nearwise.runtime import counted, listed, quoted
from nearwise.tables import name_key
from nearwise.tables.io.limits import InputError, check_memory, size_of
from nearwise.tables.io.names import made_distinct
from nearwise.tables.io.table import Chunk, Hints, Table, positional_name

HEAD_ROWS = 200  # the extent is judged from this many
REMARK_MARKS = ("#", "```", "//")  # a line that is no row of the table may be a comment or a Markdown fence
_FIGURE = re.compile(r"[-+\u2212($€£\s]*[.,]?\d[\d\s.,:/'eETZ+-]*[%)€]?")  # a number or a date
_DASHES = re.compile(r"[\[(:]?[-=\u2013\u2014]+[\]):]?")
_WORD = re.compile(r"[^\W\d_]")
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt):?", re.IGNORECASE)

TextGrid = Sequence[Sequence[str]]  # stripped text; an empty cell is ""


class Extent(NamedTuple):
    start: int  # the first row of the grid that belongs to the table's body
    kept: list[int]  # the grid's columns that belong to the table


def count_names(row: Sequence[str], names: Sequence[str]) -> int:
    return len(_keys(tuple(names)).intersection(map(name_key, set(row))))


@functools.lru_cache(maxsize=4)
def _keys(names: tuple[str, ...]) -> set[str]:
    """A name that is a figure could as well be data."""
    return {name_key(name) for name in names if not _FIGURE.fullmatch(name)}


def find_extent(table: Table, grid: TextGrid, hints: Hints) -> Extent:
    """Find the table in the first rows of a file, and give `table` its column names."""
    filled = {at: sum(map(bool, row)) for at, row in enumerate(grid) if any(row) and at + 1 not in hints.skip}
    if not filled:
        raise InputError(f"{table.name} is empty.")
    # A title, a remark or a row of group names fills fewer cells than the rows under it.
    usual = statistics.median_high(filled.values())
    wide = [at for at, count in filled.items() if count > usual / 2]
    top = max(wide[:30], key=lambda at: count_names(grid[at], hints.names))
    is_named = count_names(grid[top], hints.names) > 0
    if not is_named:
        length = statistics.median_high(len(grid[at]) for at in wide)
        top = next((at for at in wide if len(grid[at]) >= length - 1 and not _is_comment(grid[at])), top)
    body = [grid[at] for at in filled if at > top]
    table.has_header = is_named or _is_header(grid[top], body) if hints.header is None else hints.header
    if not table.has_header:  # rows with many empty cells may come first
        top = next(at for at in filled if at == top or _is_sparse_row(grid[at], len(grid[top])))
        body = [grid[at] for at in filled if at >= top]
    if above := [at + 1 for at in filled if at < top]:
        table.notes.append(f"Passed over {counted(len(above), 'line')} above the table: {listed(above)}.")

    start = top + table.has_header
    if table.has_header and start in filled and _is_rule(body[0], body[1:]):
        start += 1
        table.notes.append(f"Passed over the dashes under the header, on line {start}.")

    header = list(grid[top]) if table.has_header else [""] * len(grid[top])
    used = [at for at, name in enumerate(header) if name or _below(body, at)]
    kept = list(range(used[0], used[-1] + 1))
    _name_columns(table, [header[at] for at in kept], hints)
    return Extent(start, kept)


def _name_columns(table: Table, header: Sequence[str], hints: Hints) -> None:
    names = [" ".join(name.split()) or positional_name(at) for at, name in enumerate(header)]
    table.columns = made_distinct(names)
    for name, distinct in zip(names, table.columns):
        if name != distinct and count_names([name], hints.names):
            raise InputError(f"{table.name} has more than one column {quoted(name)}. Rename all but one.")
        if name != distinct:
            table.notes.append(f"Another column is also named {quoted(name)}: it is {quoted(distinct)} here.")


def _below(body: TextGrid, at: int) -> list[str]:
    return [row[at] for row in body if at < len(row) and row[at]]


def _are_figures(values: Sequence[str]) -> bool:
    return 2 * sum(bool(_FIGURE.fullmatch(value)) for value in values) >= len(values)


def _is_rule(row: Sequence[str], body: TextGrid) -> bool:
    """Whether a row of dashes underlines the header or stands for units. As data, dashes would recur."""
    if not (body and all(_DASHES.fullmatch(cell) for cell in row if cell)):
        return False
    columns = [(cell, _below(body, at)) for at, cell in enumerate(row) if cell]
    return not any(cell in values for cell, values in columns) and any(
        len(cell) > 2 or _are_figures(values) for cell, values in columns
    )


def _is_comment(row: Sequence[str]) -> bool:
    return row[0].startswith("# ")


def _is_sparse_row(row: Sequence[str], length: int) -> bool:
    return len(row) == length and any(_FIGURE.fullmatch(cell) for cell in row)


def _is_header(first: Sequence[str], body: TextGrid) -> bool:
    """Names are words, even above columns of figures, and do not come up again as values."""
    if list(first[:3]) == ["0", "1", "2"] and all(cell == str(at) for at, cell in enumerate(first)):
        return True  # as pandas names the columns of an array
    below = [_below(body, at) for at in range(len(first))]
    above_figures = [
        cell for cell, values in zip(first, below) if _are_figures(values) and cell not in values
    ]
    figures = sum(bool(_FIGURE.fullmatch(cell)) for cell in first)
    words = sum(
        bool(_WORD.search(cell)) and not _FIGURE.fullmatch(cell) and cell.lower() not in ("na", "n/a", "nan")
        for cell in above_figures
        if body
    )
    if words and figures >= words:
        raise InputError(
            f"The first row has both words and numbers above columns of numbers: {listed(first)}. "
            "Pass --header if it holds names, or --no-header if it holds data."
        )
    return words > 0 or not (figures or any(cell in values for cell, values in zip(first, below)))


def trimmed(table: Table, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """`chunks` without the empty rows and the row of totals that may end a sheet."""
    held = [next(chunks)]  # the last chunk that has something in it, and any after that
    for chunk in chunks:
        if not chunk.is_empty().all():
            yield from held
            held = []
        held.append(chunk)
        check_memory(table.name, sum(size_of(each.cells) for each in held))
    last = held[0]
    filled = np.flatnonzero(~last.is_empty())
    end = filled[-1] + 1 if len(filled) else 0
    if empty := sum(chunk.cells.height for chunk in held) - end:
        table.notes.append(f"Passed over {counted(empty, 'empty row')} at the end.")
    if end and last.lines[end - 1] > 3 and _is_total(last.cells.head(end)):
        end -= 1
        table.notes.append(f"Passed over the totals on line {last.lines[end]}.")
    yield last.where(np.arange(last.cells.height) < end)


def _is_total(cells: pl.DataFrame) -> bool:
    """Whether the last row is a word for 'total', found nowhere above it, followed by figures alone."""
    filled = [(name, str(value)) for name, value in cells.row(-1, named=True).items() if value is not None]
    (column, label), *others = filled
    return bool(
        _TOTAL.fullmatch(label)
        and all(_FIGURE.fullmatch(value) for _, value in others)
        and (cells.get_column(column) == label).sum() == 1
    )
