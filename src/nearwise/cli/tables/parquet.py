"""Parquet, a slice at a time."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from typing import IO

import numpy as np
import polars as pl

from nearwise.cli.errors import Problem, quoted
from nearwise.cli.tables.table import BATCH_CELLS, Batch, Table

_DAYS = (-719_162, 2_932_896)  # from 1970 to the start of the year 1 and to the end of 9999
_TICKS_A_DAY = {"day": 1, "ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}


@contextlib.contextmanager
def spooled(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """A copy on disk, since Parquet is read from its end."""
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield copy


def read_parquet(table: Table, file: IO[bytes]) -> None:
    scan = pl.scan_parquet(file)
    table.columns = scan.collect_schema().names()
    done, count = 0, scan.select(pl.len()).collect().item()

    def batches() -> Iterator[Batch]:
        nonlocal done
        size = 1 + BATCH_CELLS // len(table.columns)
        for start in range(0, max(count, 1), size):
            cells = scan.slice(start, size).collect()
            done += cells.height
            _check_dates(table, cells, start)
            yield Batch.of(cells, start + np.arange(1, cells.height + 1))

    table.batches, table.fraction_read = batches(), lambda: done / max(count, 1)


def _check_dates(table: Table, cells: pl.DataFrame, start: int) -> None:
    """Databases write 'infinity' as the largest date that fits, which Polars panics on spelling."""
    for column in cells:
        if column.dtype in (pl.Date, pl.Datetime, pl.Duration):
            per_day = _TICKS_A_DAY[getattr(column.dtype, "time_unit", "day")]
            is_beyond = ~(column.to_physical() / per_day).floor().is_between(*_DAYS)
            if is_beyond.any():
                raise Problem(
                    f"In row {start + is_beyond.arg_true()[0] + 1} of {table.name}, column "
                    f"{quoted(column.name)} has a time beyond the years 1 to 9999. Make it null."
                )
