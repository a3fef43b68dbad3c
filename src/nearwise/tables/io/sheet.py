"""Writing rows as the one sheet of an xlsx workbook."""

import datetime
import decimal
import functools
import io
import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl
import xlsxwriter

from nearwise.tables.io.limits import InputError

_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CELL = 1_048_576, 16_384, 32_767
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.(\d{1,30}))?", re.ASCII)  # a spreadsheet keeps 15 digits
_TIME_FORMATS = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
}


def as_workbook(frames: Iterable[pl.DataFrame], scratch: Path) -> bytes:
    """The file's bytes. Until they are compressed, the rows are kept in the folder `scratch`."""
    packed = io.BytesIO()
    book = xlsxwriter.Workbook(packed, {"constant_memory": True, "tmpdir": scratch, "remove_timezone": True})
    sheet = book.add_worksheet("predictions")
    sheet.freeze_panes(1, 0)
    bold = book.add_format({"bold": True})
    style = functools.cache(lambda pattern: book.add_format({"num_format": pattern}))
    line = 0
    for frame in frames:
        if max(line, 1) + frame.height > _SHEET_ROWS or frame.width > _SHEET_COLUMNS:
            raise InputError(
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
                if type(value) in _TIME_FORMATS and getattr(value, "year", 2000) > 1900:
                    sheet.write_datetime(line, at, value, style(_TIME_FORMATS[type(value)]))
                elif isinstance(value, bool):
                    sheet.write_boolean(line, at, value)
                elif isinstance(value, float) and math.isfinite(value):
                    sheet.write_number(line, at, value)
                elif value is not None:
                    text = format(value, "f") if isinstance(value, decimal.Decimal) else str(value)
                    if (pattern := _number_format(text)) is None:
                        _write_text(sheet, line, at, text)
                    else:
                        sheet.write_number(line, at, float(text), style(pattern) if pattern else None)
            line += 1
    try:
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None  # the OSError
    except xlsxwriter.exceptions.FileSizeError:
        raise InputError("The sheet has too much in it for a workbook. Write .csv or .parquet.") from None
    return packed.getvalue()


def _write_text(sheet: Any, line: int, at: int, text: str, *style: Any) -> None:
    if len(text) > _SHEET_CELL:  # XlsxWriter would cut it short
        raise InputError(
            f"Line {line + 1} of the sheet would have a cell of over {_SHEET_CELL:,} characters. "
            "Write .csv or .parquet."
        )
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its own markup
        sheet.write_rich_string(line, at, text[0], text[1], text[2:], *style)
    else:
        sheet.write_string(line, at, text, *style)


def _number_format(text: str) -> str | None:
    """What shows this text as a number: 1.50 needs a format, and 1.5 an empty one. None for other text."""
    number = _NUMBER.fullmatch(text)
    if not number:
        return None
    decimals = number[1] or ""
    return f"0.{'0' * len(decimals)}" if decimals.endswith("0") else ""
