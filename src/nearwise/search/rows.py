"""From whatever a caller passes to checked rows of a type that kernels are compiled for."""

import functools
import numbers
import sys
from typing import Any

import numpy as np
from scipy import sparse

from nearwise.metrics import Metric
from nearwise.runtime import RowError, allocate, is_mapped, read_only, run_each, split

MOST_ROWS = 2**31 - 1
MOST_COLUMNS = 1_000_000  # of dense rows
LARGEST_VALUE = 1e300  # so that no difference overflows

_KERNEL_TYPES = (np.dtype(np.uint8), np.dtype(np.float32), np.dtype(np.float64))
_CHUNK = 1 << 17  # values: they are checked while the copy is still in the cache


def off_device(data: Any) -> Any:
    """A PyTorch tensor, wherever it lives, as a NumPy array. Anything else as it is."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(data, torch.Tensor):
        return data
    return (data.float() if data.dtype == torch.bfloat16 else data).numpy(force=True)


def as_table(data: Any, name: str) -> Any:
    """`data` as a two-dimensional array, or CSR array, of numbers. Copies only if it must."""
    if type(data) is not np.ndarray:
        data = off_device(data)
        if isinstance(data, np.ma.MaskedArray) and np.ma.is_masked(data):
            raise ValueError(f"Input {name} has masked values: fill them in first.")
        if sparse.issparse(data) and data.format in ("dok", "dia", "bsr"):
            data = data.tocsr()
        data = sparse.csr_array(data) if sparse.issparse(data) else np.asarray(data)
    if data.dtype.kind not in "fiub":
        if data.dtype.kind != "O":
            raise ValueError(f"Input {name} must hold real numbers, not values of type {data.dtype}.")
        try:
            pandas = sys.modules.get("pandas")  # whose own empty cell is no number
            data = (np.where(pandas.isna(data), np.nan, data) if pandas else data).astype(np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(f"Input {name} must hold real numbers: {error}") from error
    if data.ndim != 2:
        raise ValueError(
            f"Input {name} must be a 2D array of rows and columns, but its shape is {data.shape}. "
            "Reshape your data: reshape(1, -1) makes one row, reshape(-1, 1) makes one column."
        )
    return data


def column_names(data: Any) -> list[str | int] | None:
    """A data frame's. pandas also names columns by integers, and by other values that are taken as text."""
    names = (
        None
        if type(data) is np.ndarray
        else getattr(data, "column_names" if hasattr(data, "num_rows") else "columns", None)
    )
    return (
        None
        if names is None
        else [int(name) if isinstance(name, numbers.Integral) else str(name) for name in names]
    )


def column_order(data: Any, known: list[str | int] | None, name: str) -> list[int] | None:
    """Where each of the `known` columns is in a data frame, or None if its columns go by position."""
    given = column_names(data)
    if given is None or known is None or given == known or len(given) != len(known):
        return None
    places = {column: at for at, column in enumerate(given)}
    if len(places) == len(given) and places.keys() == set(known):
        return [places[column] for column in known]
    if any(names == list(range(len(names))) for names in (given, known)):  # pandas numbers unnamed columns
        return None
    ours, theirs = next(pair for pair in zip(known, given) if pair[0] != pair[1])
    raise ValueError(
        f"Input {name} has column {theirs!r} where the training rows have {ours!r}. "
        "Give the columns the same names, or pass an array to match them by position."
    )


def check_shape(table: Any, name: str) -> None:
    """Refuse a table that cannot be the rows of an index."""
    rows, columns = table.shape
    if not rows or not columns:
        raise ValueError(f"Input {name} is empty: it has {rows} rows and {columns} columns.")
    if rows > MOST_ROWS:
        raise ValueError(f"Input {name} has {rows:,} rows; an index holds at most {MOST_ROWS:,}.")
    if columns > MOST_COLUMNS and not sparse.issparse(table):
        raise ValueError(f"Input {name} has {columns:,} columns; dense rows may have {MOST_COLUMNS:,}.")


@functools.cache
def kernel_type(dtype: np.dtype) -> np.dtype:
    """The smallest type that kernels read and that holds every value of `dtype`, or float64."""
    return next((each for each in _KERNEL_TYPES if np.can_cast(dtype, each)), _KERNEL_TYPES[-1])


def checked_rows(table: Any, name: str, metric: Metric, threads: int, own: bool) -> Any:
    """A read-only table for kernels. With `own`, later edits to the caller's do not reach it."""
    if sparse.issparse(table):
        _check_values(table.data[:, None], None, name, metric)
        rows = sparse.csr_array(table, dtype=np.float64, copy=True)
        rows.sum_duplicates()
        if not metric.definition.is_precomputed:  # there, a stored zero is a distance
            rows.eliminate_zeros()
        return rows

    dtype = kernel_type(table.dtype)
    is_usable = table.dtype == dtype and table.flags.c_contiguous and table.flags.aligned
    rows = (
        table
        if is_usable and (not own or is_mapped(table, read_only=True))
        else allocate(table.shape, dtype, like=table)
    )

    def check(block: slice) -> None:
        if rows is not table:
            rows[block] = table[block]
        _check_values(rows[block] if table.dtype.kind == "f" else table[block], block.start, name, metric)

    columns = table.shape[1]
    if table.size <= _CHUNK:
        check(slice(0, None))
    else:
        run_each(check, split(len(table), 0.5 * columns, threads, most=1 + 4 * _CHUNK // columns), threads)
    return read_only(rows)


def surely_fine_below(dtype: np.dtype) -> float:
    """The magnitude up to which values are accepted with no second look."""
    return LARGEST_VALUE if dtype.kind == "f" else 2**53


def _check_values(values: np.ndarray, first_row: int | None, name: str, metric: Metric) -> None:
    if not values.size or values.dtype.kind == "b":
        return
    low, high = np.minimum.reduce(values, None).item(), np.maximum.reduce(values, None).item()
    limit = surely_fine_below(values.dtype)
    if -limit <= low and high <= limit:
        return

    def refuse(is_bad: np.ndarray, what: str, advice: str) -> None:
        if is_bad.any():
            row, column = np.argwhere(is_bad)[0]
            if first_row is None:
                raise ValueError(f"Input {name} contains {what}. {advice}")
            raise RowError(
                f"Input {name} contains {what} at row ", first_row + row, f", column {column}. {advice}"
            )

    if values.dtype.kind != "f":
        with np.errstate(invalid="ignore"):
            is_rounded = values.astype(np.float64).astype(values.dtype) != values
        advice = "Subtract an offset, or convert to float yourself to accept the rounding."
        refuse(is_rounded, "an integer that float64 cannot hold exactly", advice)
        return
    if not metric.definition.allows_nan:
        refuse(np.isnan(values), "NaN", "Fill in missing values, or use metric='nan_euclidean'.")
    refuse(np.isinf(values), "infinity", "Distances need finite values.")
    refuse(np.abs(values) > np.float64(limit), f"a value beyond {limit:g}", "Scale the data down.")
