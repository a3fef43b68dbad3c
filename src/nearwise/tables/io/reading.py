"""Opening a table of any format, which is told from its first bytes and not from its name."""

import contextlib
import gzip
import io
import itertools
import os
import re
import sys
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from nearwise.runtime import first_line, quoted, spooled
from nearwise.tables.io.delimited import read_delimited
from nearwise.tables.io.limits import InputError, check_memory, check_shape, size_of
from nearwise.tables.io.parquet import read_parquet
from nearwise.tables.io.records import is_json, read_records
from nearwise.tables.io.table import Chunk, Hints, Table
from nearwise.tables.io.text import text_blocks

_GZIP, _WORKBOOKS = b"\x1f\x8b", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET = re.compile(rb"PAR1(\x15|\Z)")  # a pipe may hold no more yet; and PAR1 could be a column's name
_DAMAGE = (EOFError, gzip.BadGzipFile, zlib.error, pl.exceptions.PolarsError, pl.exceptions.PanicException)


@contextlib.contextmanager
def open_table(path: str, hints: Hints) -> Iterator[Table]:
    """The table in a file, or on standard input if `path` is '-'."""
    table = Table("standard input" if path == "-" else path)
    with contextlib.ExitStack() as stack:
        raw: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        if raw.seekable() and (size := os.fstat(raw.fileno()).st_size):
            table.fraction_read = lambda: raw.tell() / size
        file: Any = stack.enter_context(gzip.GzipFile(fileobj=raw)) if raw.peek(2).startswith(_GZIP) else raw
        with _naming_damage(table):
            start = file.peek(8)
            if _PARQUET.match(start):
                is_on_disk = file is raw and raw.seekable()  # Parquet is read from its end
                read_parquet(table, file if is_on_disk else stack.enter_context(spooled(file)))
            elif start.startswith(_WORKBOOKS):
                from nearwise.tables.io.workbook import read_workbook

                read_workbook(table, io.BytesIO(file.read()), hints)
            else:
                blocks = text_blocks(table, file, hints.encoding)
                first = next(blocks, "")
                read = read_records if is_json(first) else read_delimited
                read(table, itertools.chain([first], blocks), hints)
        _check_columns(table, table.columns)
        table.chunks = _numbered(table, table.chunks)
        yield table


@contextlib.contextmanager
def _naming_damage(table: Table) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise InputError(f"{table.name} is cut short or damaged: {first_line(error)}") from None


def _check_columns(table: Table, names: list[str]) -> None:
    if not names:
        raise InputError(f"{table.name} is empty.")
    check_shape(table.name, 1, len(names))
    for name in names:
        if name.startswith("^") and name.endswith("$"):  # Polars would take it for a pattern
            raise InputError(
                f"A column's name cannot both start with ^ and end with $. Rename {quoted(name)}."
            )


def _numbered(table: Table, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    done = 0
    with _naming_damage(table):
        for chunk in chunks:
            _check_columns(table, chunk.cells.columns)  # JSON may bring new ones
            check_memory(table.name, size_of(chunk.cells))
            yield chunk._replace(rows=done + np.arange(1, chunk.cells.height + 1))
            done += chunk.cells.height
