"""Excel and OpenDocument workbooks. A sheet is read whole: it holds a million rows at most."""

from typing import IO, Any

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from nearwise.cli.errors import Problem, did_you_mean, listed, quoted
from nearwise.cli.tables.layout import HEAD_ROWS, count_names, lay_out, trimmed
from nearwise.cli.tables.table import Batch, Hints, Table
from nearwise.cli.tables.values import cell_text, column_of


def read_workbook(table: Table, file: IO[bytes], hints: Hints) -> None:
    try:
        book = CalamineWorkbook.from_filelike(file)
        name = _choose_sheet(book, table, hints)
        grid = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise Problem(
            f"{table.name} is damaged, protected by a password or not a workbook: {error}"
        ) from None
    if len(book.sheet_names) > 1 and hints.sheet is None:
        table.notes.append(f"Read sheet {quoted(name)} of {len(book.sheet_names)}; --sheet picks another.")
    layout = lay_out(table, _head(grid), hints)
    start, end = layout.kept[0], layout.kept[-1] + 1
    lines = [
        line
        for line, row in enumerate(grid[layout.start :], layout.start + 1)
        if line not in hints.skip and any(map(cell_text, row[start:end]))
    ]
    columns = [
        column_of(column, [grid[line - 1][at] for line in lines])
        for column, at in zip(table.columns, layout.kept)
    ]
    table.batches = trimmed(table, iter([Batch.of(pl.DataFrame(columns), lines)]))


def _head(grid: list[list[Any]]) -> list[list[str]]:
    return [[cell_text(value) for value in row] for row in grid[:HEAD_ROWS]]


def _choose_sheet(book: CalamineWorkbook, table: Table, hints: Hints) -> str:
    """The sheet that is asked for; or the first that has the most of the names; or the largest."""
    names = book.sheet_names
    if hints.sheet is not None:
        choices = {str(at + 1): name for at, name in enumerate(names)} | {
            name.casefold(): name for name in names
        }
        if hints.sheet.casefold() not in choices:
            raise Problem(
                f"{table.name} has no sheet {quoted(hints.sheet)}.{did_you_mean(hints.sheet, names)} "
                f"Its sheets are {listed(names)}."
            )
        return choices[hints.sheet.casefold()]
    shown = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    if len(shown) <= 1:
        return (shown or names)[0]

    def promise(name: str) -> tuple[int, int]:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        head = _head(sheet.to_python(nrows=HEAD_ROWS))
        found = max((count_names(row, hints.names) for row in head), default=0)
        # A sheet of notes may list the names, so size counts too, though only by its order of magnitude.
        return found, len(str(sheet.height * sheet.width))

    return max(shown, key=promise)
