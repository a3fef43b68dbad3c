"""Opening a table of any format, which is told from its first bytes and not from its name."""

import contextlib
import gzip
import io
import itertools
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import polars as pl

from nearwise.cli.errors import Problem, quoted
from nearwise.cli.tables.table import BATCH_CELLS, Batch, Hints, Table
from nearwise.cli.tables.text import text_blocks

_GZIP, _PARQUET, _WORKBOOKS = b"\x1f\x8b", b"PAR1\x15", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(r'\s*((//|#|```).*\n\s*)*((\[\s*)?\{\s*["}]|\[\s*\]\s*$)')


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
            if start.startswith(_PARQUET):
                _read_parquet(table, file if file is raw and raw.seekable() else _spooled(file, stack))
            elif start.startswith(_WORKBOOKS):
                from nearwise.cli.tables.workbook import read_workbook

                read_workbook(table, io.BytesIO(file.read()), hints)
            else:
                _read_text(table, text_blocks(table, file, hints.encoding), hints)
        _check_columns(table)
        table.batches = _numbered(table, table.batches)
        yield table


@contextlib.contextmanager
def _naming_damage(table: Table) -> Iterator[None]:
    try:
        yield
    except (EOFError, gzip.BadGzipFile, zlib.error, pl.exceptions.PolarsError) as error:
        raise Problem(f"{table.name} is cut short or damaged: {error}") from None


def _check_columns(table: Table) -> None:
    if not table.columns:
        raise Problem(f"{table.name} is empty.")
    for name in table.columns:
        if name.startswith("^") and name.endswith("$"):  # Polars would take it for a pattern
            raise Problem(f"A column's name cannot both start with ^ and end with $. Rename {quoted(name)}.")


def _spooled(file: IO[bytes], stack: contextlib.ExitStack) -> IO[bytes]:
    """A copy on disk, since Parquet is read from its end."""
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(file, copy)
    copy.seek(0)
    return copy


def _read_text(table: Table, blocks: Iterator[str], hints: Hints) -> None:
    first = next(blocks, "")
    blocks = itertools.chain([first], blocks)
    if _JSON.match(first):
        from nearwise.cli.tables.records import read_records

        read_records(table, blocks, hints)
    else:
        from nearwise.cli.tables.delimited import read_delimited

        read_delimited(table, blocks, hints)


def _read_parquet(table: Table, file: IO[bytes]) -> None:
    scan = pl.scan_parquet(file)
    table.columns = scan.collect_schema().names()
    count, size = scan.select(pl.len()).collect().item(), 1 + BATCH_CELLS // len(table.columns)

    def batches() -> Iterator[Batch]:
        for start in range(0, max(count, 1), size):
            cells = scan.slice(start, size).collect()
            table.fraction_read = lambda start=start: start / max(count, 1)  # type: ignore[misc]
            yield Batch.of(cells, start + np.arange(1, cells.height + 1))

    table.batches = batches()


def _numbered(table: Table, batches: Iterator[Batch]) -> Iterator[Batch]:
    done = 0
    with _naming_damage(table):
        for batch in batches:
            yield batch._replace(rows=done + np.arange(1, batch.cells.height + 1))
            done += batch.cells.height
