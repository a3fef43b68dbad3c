"""How large a table may be. A small file can stand for a huge one, so sizes are checked before use."""

import polars as pl

from nearwise.runtime import memory_limit

MOST_COLUMNS = 100_000
MOST_CELLS_AT_ONCE = 100_000_000  # which is also the workbook reader's own limit
LONGEST_CELL = 10_000_000
LONGEST_LINE = 100_000_000
_CELL_BYTES = 16  # what Polars takes for a cell of text, even an empty one


class InputError(ValueError):
    """A file or an option that the user can mend."""


def check_shape(name: str, rows: int, columns: int) -> None:
    """For rows that are about to be filled out with empty cells."""
    if columns > MOST_COLUMNS:
        raise InputError(f"{name} has {columns:,} columns, and the limit is {MOST_COLUMNS:,}.")
    if rows * columns > MOST_CELLS_AT_ONCE:
        raise InputError(
            f"{name} spans {rows:,} rows by {columns:,} columns. The limit is {MOST_CELLS_AT_ONCE:,} cells "
            "at once, counting the empty ones."
        )


def size_of(cells: pl.DataFrame) -> float:
    return max(_CELL_BYTES * cells.height * cells.width, cells.estimated_size())


def check_memory(name: str, held: float, fraction_read: float | None = None) -> None:
    """Polars ends the process if memory runs out. Half is kept for the work that is done on `held` bytes."""
    memory = memory_limit()
    # What the whole will take is only an estimate, so it must be further out.
    if held > memory / 2 or held / (fraction_read or 1) > memory:
        raise InputError(
            f"{name} is too large to hold in {memory / 1e9:.1f} GB of memory. Use fewer rows or columns."
        )
