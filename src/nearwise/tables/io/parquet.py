"""Parquet, a slice at a time."""

from collections.abc import Iterator
from typing import IO

import numpy as np
import polars as pl

from nearwise.runtime import quoted
from nearwise.tables.io.limits import InputError, size_of
from nearwise.tables.io.table import CHUNK_CELLS, Chunk, Table

_SLICE_BYTES = 1 << 28  # as `size_of` counts them: numbers take half of that
_DAYS = (-719_162, 2_932_896)  # from 1970 to the start of the year 1 and to the end of 9999
_TICKS_A_DAY = {"day": 1, "ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}


def read_parquet(table: Table, file: IO[bytes]) -> None:
    scan = pl.scan_parquet(file)
    table.columns = scan.collect_schema().names()
    done, count = 0, scan.select(pl.len()).collect().item()

    def chunks() -> Iterator[Chunk]:
        nonlocal done
        size = 1 + CHUNK_CELLS // len(table.columns)
        # A slice is decoded from the start of its row group, which may be the whole file. So once a
        # chunk has shown how large rows are, as many chunks are read at once as can well be held.
        length = size
        while True:
            cells = scan.slice(done, length).collect()
            _check_dates(table, cells, done)
            length = size * max(1, int(_SLICE_BYTES * cells.height / (size_of(cells) + 1) / size))
            for chunk in Chunk.of(cells, done + np.arange(1, cells.height + 1)).pieces(size):
                done += chunk.cells.height
                yield chunk
            if done >= count or cells.is_empty():
                return

    table.chunks, table.fraction_read = chunks(), lambda: done / max(count, 1)


def _check_dates(table: Table, cells: pl.DataFrame, start: int) -> None:
    """Databases write 'infinity' as the largest date that fits, which Polars panics on spelling."""
    for column in cells:
        if column.dtype in (pl.Date, pl.Datetime, pl.Duration):
            per_day = _TICKS_A_DAY[getattr(column.dtype, "time_unit", "day")]
            is_beyond = ~(column.to_physical() / per_day).floor().is_between(*_DAYS)
            if is_beyond.any():
                raise InputError(
                    f"In row {start + is_beyond.arg_true()[0] + 1} of {table.name}, column "
                    f"{quoted(column.name)} has a time beyond the years 1 to 9999. Make it null."
                )
