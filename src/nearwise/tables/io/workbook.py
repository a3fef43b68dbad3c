"""Excel and OpenDocument workbooks. A sheet is read whole: it holds a million rows at most."""

import functools
import itertools
from typing import IO

import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from nearwise.runtime import did_you_mean, first_line, listed, quoted
from nearwise.tables.io.extent import HEAD_ROWS, count_names, find_extent, trimmed
from nearwise.tables.io.limits import MOST_CELLS_AT_ONCE, InputError, check_shape
from nearwise.tables.io.table import Chunk, Hints, Table
from nearwise.tables.io.values import cell_text, column_of


def read_workbook(table: Table, file: IO[bytes], hints: Hints) -> None:
    try:
        book = CalamineWorkbook.from_filelike(file)
        sheet = _choose_sheet(book, table, hints)
    except CalamineError as error:
        if str(error).startswith("Cell limit"):
            raise InputError(
                f"A sheet of {table.name} spans over {MOST_CELLS_AT_ONCE:,} cells, counting the empty ones. "
                "Delete any stray cell far from the table, or pick another sheet with --sheet."
            ) from None
        raise InputError(
            f"{table.name} is damaged, protected by a password or not a workbook: {first_line(error)}"
        ) from None
    if len(book.sheet_names) > 1 and hints.sheet is None:
        table.notes.append(
            f"Read sheet {quoted(sheet.name)} of {len(book.sheet_names)}; --sheet picks another."
        )
    extent = find_extent(table, _head(table, sheet), hints)
    start, end = extent.kept[0], extent.kept[-1] + 1
    rows = {
        line: row
        for line, row in enumerate(sheet.iter_rows(), 1)
        if line > extent.start and line not in hints.skip and any(map(cell_text, row[start:end]))
    }
    columns = [
        column_of(name, [row[at] for row in rows.values()]) for name, at in zip(table.columns, extent.kept)
    ]
    table.chunks = trimmed(table, iter([Chunk.of(pl.DataFrame(columns), list(rows))]))


def _head(table: Table, sheet: CalamineSheet) -> list[list[str]]:
    if sheet.end is None:
        return []
    check_shape(table.name, sheet.end[0] + 1, sheet.width)  # `iter_rows` starts from the sheet's first row
    return [list(map(cell_text, row)) for row in itertools.islice(sheet.iter_rows(), HEAD_ROWS)]


def _choose_sheet(book: CalamineWorkbook, table: Table, hints: Hints) -> CalamineSheet:
    """The sheet that is asked for; or the first that has the most of the names; or the largest."""
    names, read = book.sheet_names, functools.partial(book.get_sheet_by_name, load_merged_cells=False)
    if hints.sheet is not None:
        choices = {str(number): name for number, name in enumerate(names, 1)}
        choices |= {name.casefold(): name for name in names}
        if hints.sheet.casefold() not in choices:
            raise InputError(
                f"{table.name} has no sheet {quoted(hints.sheet)}.{did_you_mean(hints.sheet, names)} "
                f"Its sheets are {listed(names)}."
            )
        return read(choices[hints.sheet.casefold()])
    shown = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    if not names:
        raise InputError(f"{table.name} has no sheet.")

    def promise(sheet: CalamineSheet) -> tuple[int, int]:
        found = max((count_names(row, hints.names) for row in _head(table, sheet)), default=0)
        # A sheet of notes may list the names, so size counts too, though only by its order of magnitude.
        return found, len(str(sheet.height * sheet.width))

    return max(map(read, shown or names[:1]), key=promise)
