"""Arrays in the few forms that kernels are compiled for."""

from typing import Any

import numpy as np

NO_SCALES = np.empty(0)
_CACHE_LINE = 64


def read_only(array: np.ndarray) -> np.ndarray:
    """A view that cannot be written. Kernels take rows in this form alone, so they compile once."""
    view = array.view(np.ndarray)
    view.flags.writeable = False
    return view


def aligned_empty(count: int, dtype: Any) -> np.ndarray:
    """An uninitialised array that starts on a cache line, so that no vector load straddles two."""
    size = int(count) * np.dtype(dtype).itemsize
    raw = np.empty(size + _CACHE_LINE, np.uint8)
    skip = -raw.ctypes.data % _CACHE_LINE
    return raw[skip : skip + size].view(dtype)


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


class _Spacious(np.ndarray):
    """Memory with room to spare, of which the first `used` rows are taken."""

    used = 0


def appended(array: np.ndarray, more: np.ndarray) -> np.ndarray:
    """`array` followed by `more`, in time that on average depends on `more` alone.

    The result may share memory with `array`, whose own values never change.
    """
    if not len(more):
        return array
    count, room = len(array) + len(more), array.base
    while isinstance(room, np.ndarray) and not isinstance(room, _Spacious):
        room = room.base
    if not isinstance(room, _Spacious) or room.used != len(array) or len(room) < count:
        room = _Spacious((count + count // 4 + 16, *array.shape[1:]), array.dtype)
        room[: len(array)] = array
    room[len(array) : count], room.used = more, count
    return room.view(np.ndarray)[:count]
