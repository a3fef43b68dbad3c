"""Writing rows as the one sheet of an xlsx workbook."""

import datetime
import io
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl
import xlsxwriter

from nearwise.cli.errors import Problem

_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CELL = 1_048_576, 16_384, 32_767


def as_workbook(frames: Iterable[pl.DataFrame], scratch: Path) -> bytes:
    """The file's bytes. Until they are compressed, the rows are kept in the folder `scratch`."""
    packed = io.BytesIO()
    book = xlsxwriter.Workbook(packed, {"constant_memory": True, "tmpdir": scratch, "remove_timezone": True})
    sheet = book.add_worksheet("predictions")
    sheet.freeze_panes(1, 0)
    bold = book.add_format({"bold": True})
    formats = {
        datetime.date: book.add_format({"num_format": "yyyy-mm-dd"}),
        datetime.datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
    }
    line = 0
    for frame in frames:
        if max(line, 1) + frame.height > _SHEET_ROWS or frame.width > _SHEET_COLUMNS:
            raise Problem(
                f"A sheet holds {_SHEET_ROWS - 1:,} rows and {_SHEET_COLUMNS:,} columns. "
                "Write .csv or .parquet."
            )
        if not line:
            line = 1
            for at, name in enumerate(frame.columns):
                sheet.set_column(at, at, min(max(len(name) + 3, 12), 40))
                _write_text(sheet, 0, at, name, bold)
        for row in frame.iter_rows():
            for at, value in enumerate(row):
                if type(value) in formats and value.year > 1900:
                    sheet.write_datetime(line, at, value, formats[type(value)])
                elif value is not None:
                    _write_cell(sheet, line, at, value)
            line += 1
    try:
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None  # the OSError
    except xlsxwriter.exceptions.FileSizeError:
        raise Problem("The sheet has too much in it for a workbook. Write .csv or .parquet.") from None
    return packed.getvalue()


def _write_cell(sheet: Any, line: int, at: int, value: Any) -> None:
    text = str(value)
    if isinstance(value, bool):
        sheet.write_boolean(line, at, value)
    elif (isinstance(value, float) and math.isfinite(value)) or _survives_as_number(text):
        sheet.write_number(line, at, float(value))
    else:
        _write_text(sheet, line, at, text)


def _write_text(sheet: Any, line: int, at: int, text: str, *style: Any) -> None:
    if len(text) > _SHEET_CELL:  # XlsxWriter would cut it short
        raise Problem(
            f"Line {line + 1} of the sheet would have a cell of over {_SHEET_CELL:,} characters. "
            "Write .csv or .parquet."
        )
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its own markup
        sheet.write_rich_string(line, at, text[0], text[1], text[2:], *style)
    else:
        sheet.write_string(line, at, text, *style)


def _survives_as_number(text: str) -> bool:
    """Whether a spreadsheet would show the same number: 12, 1.5 and 2.0, but not 007, 1.10 or 1e5."""
    try:
        return len(text) < 16 and "e" not in text and text in (str(float(text)), str(int(float(text))))
    except (ValueError, OverflowError):
        return False
