"""What a reader is asked for, and what it gives."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from nearwise.tables.io.limits import check_memory, check_shape, size_of

CHUNK_CELLS = 1_000_000


@dataclass(frozen=True)
class Hints:
    """What is known of a file beforehand. None leaves a matter to be worked out."""

    names: Sequence[str] = ()  # of columns that are looked for: they mark the header and the sheet
    header: bool | None = None
    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    skip: frozenset[int] = frozenset()  # lines, counted from 1
    pad: bool = False


class Chunk(NamedTuple):
    """Consecutive rows. Cells are text as typed, unless the file has types of its own; empty is null."""

    cells: pl.DataFrame
    lines: np.ndarray  # each row's number as a spreadsheet would show it
    rows: np.ndarray  # and among the table's rows, from 1

    @classmethod
    def of(cls, cells: pl.DataFrame, lines: Sequence[int] | np.ndarray | None = None) -> "Chunk":
        rows = np.arange(1, cells.height + 1)
        return cls(cells, rows if lines is None else np.asarray(lines, np.int64), rows)

    def pieces(self, size: int) -> Iterator["Chunk"]:
        for start in range(0, max(self.cells.height, 1), size):
            some = slice(start, start + size)
            yield Chunk(self.cells[some], self.lines[some], self.rows[some])

    def where(self, keep: np.ndarray | pl.Series) -> "Chunk":
        keep = np.asarray(keep)
        if keep.all():
            return self
        return Chunk(self.cells.filter(keep), self.lines[keep], self.rows[keep])

    def is_empty(self) -> np.ndarray:
        """For each row, whether it has nothing in it."""
        if not all(column.has_nulls() for column in self.cells):
            return np.zeros(self.cells.height, np.bool_)
        return self.cells.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()

    def place(self, position: int) -> str:
        row, line = self.rows[position], self.lines[position]
        return f"row {row}" if row == line else f"row {row} (line {line})"


@dataclass
class Table:
    """An open file. It gives at least one chunk, though that may have no rows."""

    name: str
    columns: list[str] = field(default_factory=list)
    chunks: Iterator[Chunk] = field(default_factory=lambda: iter(()))
    has_header: bool = True
    separator: str | None = None
    notes: list[str] = field(default_factory=list)  # what was assumed or passed over; grows while reading
    fraction_read: Callable[[], float | None] = lambda: None

    def whole(self) -> Chunk:
        chunks, size, names = [], 0.0, set()
        for chunk in self.chunks:
            chunks.append(chunk)
            size += size_of(chunk.cells)
            names.update(chunk.cells.columns)
            check_shape(self.name, 1, len(names))
            # Keys that only some chunks of JSON have are filled out in the others.
            check_memory(self.name, size * len(names) / chunk.cells.width, self.fraction_read())
        cells, lines, rows = zip(*chunks)
        return Chunk(pl.concat(cells, how="diagonal_relaxed"), np.concatenate(lines), np.concatenate(rows))


def positional_name(position: int) -> str:
    return f"column_{position + 1}"
