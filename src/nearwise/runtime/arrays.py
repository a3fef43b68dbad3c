"""Arrays in the few forms that kernels are compiled for."""

import math
import mmap
import os
from typing import Any

import numpy as np

from nearwise.runtime.files import unnamed_file
from nearwise.runtime.jit import inline
from nearwise.runtime.vectors import LINE, per_cache_line, prefetch

NO_SCALES = np.empty(0)
_LARGEST_IN_MEMORY = 1 << 24  # bytes, of an array made from mapped rows


def read_only(array: np.ndarray) -> np.ndarray:
    """A view that cannot be written. Kernels take rows in this form alone, so they compile once."""
    view = array.view(np.ndarray)
    view.setflags(write=False)
    return view


def is_mapped(array: Any, read_only: bool = False) -> bool:
    """Whether an array's memory is a mapped file."""
    while isinstance(array, np.ndarray | _Growable | memoryview):
        array = array.obj if isinstance(array, memoryview) else array.base
    return isinstance(array, mmap.mmap) and (memoryview(array).readonly or not read_only)


def allocate(shape: Any, dtype: Any, like: np.ndarray | None = None) -> np.ndarray:
    """An uninitialised array that starts on a cache line, so that no vector load straddles two.

    If it is large and the rows `like` are in a file, they may exceed memory, and so may this: it
    goes in a temporary file, which has no name and is gone when the array is.
    """
    size = math.prod(shape if isinstance(shape, tuple) else (int(shape),)) * np.dtype(dtype).itemsize
    if size > _LARGEST_IN_MEMORY and is_mapped(like):
        with unnamed_file() as file:
            # Claim the space now: on a full disk that is an error, where a later write would be a crash.
            getattr(os, "posix_fallocate", lambda *_: file.truncate(size))(file.fileno(), 0, size)
            return np.frombuffer(mmap.mmap(file.fileno(), size), dtype).reshape(shape)
    raw = np.empty(size + 2 * LINE, np.uint8)
    skip = -raw.ctypes.data % LINE
    return raw[skip : skip + size].view(dtype).reshape(shape)


def scratch(count: int, dtype: Any) -> np.ndarray:
    """Zeros that a kernel writes again and again.

    NumPy packs small arrays side by side, whichever thread asked. Margins keep two cores from
    fighting over a cache line.
    """
    return np.zeros(count + 2 * LINE, dtype)[LINE:-LINE]


@inline
def prefetch_row(table: np.ndarray, row: int, lines: int) -> None:
    """Start to fetch up to `lines` cache lines from the start of a row, and its end."""
    columns, per_line = table.shape[1], per_cache_line(table)
    for column in range(0, min(columns, lines * per_line), per_line):
        prefetch(table, row * columns + column)
    prefetch(table, row * columns + columns - 1)


def spread_evenly(count: int, among: int) -> np.ndarray:
    """Positions for a sample. Multiples of the golden ratio fall into step with no period in the data."""
    return (np.arange(count) * ((5**0.5 - 1) / 2) % 1 * among).astype(np.int64)


def take_rows(table: Any, positions: slice | np.ndarray) -> Any:
    """``table[positions]``, several times faster for short dense rows."""
    is_gather = isinstance(positions, np.ndarray) and isinstance(table, np.ndarray)
    return table.take(positions, axis=0) if is_gather else table[positions]


def put_rows(table: np.ndarray, positions: slice | np.ndarray, rows: np.ndarray) -> None:
    """``table[positions] = rows``, several times faster for short rows."""
    if isinstance(positions, slice):
        table[positions] = rows
    else:
        whole = f"V{table.strides[0]}"
        table.reshape(-1).view(whole)[positions] = (
            np.ascontiguousarray(rows, table.dtype).reshape(-1).view(whole)
        )


class _Growable:
    """Memory with room to spare, of which the first `used` rows are taken.

    It is no array itself, because NumPy skips over arrays in recording the `base` of a view.
    """

    def __init__(self, memory: np.ndarray) -> None:
        self.base, self.__array_interface__ = memory, memory.__array_interface__
        self.used, self._process = 0, os.getpid()

    def can_extend(self, array: np.ndarray, count: int) -> bool:
        """A forked process shares mapped memory with its parent, and so must not write to it."""
        return self.used == len(array) and count <= len(self.base) and self._process == os.getpid()


def appended(array: np.ndarray, more: np.ndarray) -> np.ndarray:
    """`array` followed by `more`, in time that on average depends on `more` alone.

    The result may share memory with `array`, whose own values never change.
    """
    if not len(more):
        return array
    count = len(array) + len(more)
    room: Any = array
    while isinstance(room, np.ndarray):
        room = room.base
    if not (isinstance(room, _Growable) and room.can_extend(array, count)):
        room = _Growable(allocate((count + count // 4 + 16, *array.shape[1:]), array.dtype, like=array))
        room.base[: len(array)] = array
    room.base[len(array) : count], room.used = more, count
    return np.asarray(room)[:count]
