"""Up to 32 points or boxes stored column by column, so that one vector measures them all.

The panel of items `first` to ``first + count`` starts at offset ``first * columns`` of a flat array,
and each of its columns is `count` long. Lanes past `count` read whatever follows, and are ignored.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nearwise.metrics import SQUARES, Points, Probes, combine, coordinate, fetch_ahead, reach, term
from nearwise.runtime import (
    allocate,
    bits,
    convert,
    inline,
    item,
    kernel,
    lane_numbers,
    largest,
    load,
    maximum,
    minimum,
    multiply_add,
    run_blocks,
    smallest,
    splat,
    where,
)

WIDTH = 32
NO_LIMIT = np.float32(np.inf)
_STRETCH = 16  # columns. Keys only grow, so after each stretch a panel may be given up


class Panels(NamedTuple):
    """Panels, and the box around each."""

    values: np.ndarray
    lows: np.ndarray
    highs: np.ndarray


def make_panels(points: Points, ids: np.ndarray, starts: np.ndarray, dtype: Any, threads: int) -> Panels:
    """Copy the points `ids` into panels that begin at `starts`."""
    count, columns = len(starts) - 1, len(points.column_scales)
    values = allocate(len(ids) * columns + WIDTH, dtype, like=points.values)
    values[-WIDTH:] = 0
    panels = Panels(values, np.empty((count, columns), dtype), np.empty((count, columns), dtype))
    run_blocks(
        lambda block: _fill(points, ids, starts, block.start, block.stop, panels),
        count,
        WIDTH * (3.0 + columns),
        threads,
    )
    return panels


def join_panels(parts: Sequence[np.ndarray]) -> np.ndarray:
    """The `values` of several sets of panels, end to end."""
    return np.concatenate([*(part[:-WIDTH] for part in parts[:-1]), parts[-1]])


@kernel
def _fill(points: Points, ids: np.ndarray, starts: np.ndarray, begin: int, end: int, panels: Panels) -> None:
    columns = len(points.column_scales)
    for panel in range(begin, end):
        first, count = starts[panel], starts[panel + 1] - starts[panel]
        for lane in range(count):
            fetch_ahead(points, ids, first + lane)
            row = item(ids, first + lane)
            for column in range(columns):
                panels.values[np.uint64(first * columns + column * count + lane)] = coordinate(
                    points, row, column
                )
        is_used = lane_numbers(WIDTH) < count
        for column in range(columns):
            at = first * columns + column * count
            values = where(is_used, load(panels.values, at, WIDTH), item(panels.values, at))
            panels.lows[panel, column], panels.highs[panel, column] = smallest(values), largest(values)


# A key is the norm of a point's differences from the probe, in float32. The Euclidean norm stays squared.


@inline
def accumulate(norm: int, keys: Any, differences: Any) -> Any:
    """`keys` with one more column."""
    if norm == SQUARES:
        return multiply_add(differences, differences, keys)
    return combine(norm, keys, term(norm, differences))


@inline
def _keys_to_points(
    norm: int, values: np.ndarray, first: int, count: int, probe: np.ndarray, limit: Any
) -> Any:
    keys, start = splat(probe.dtype.type(0), WIDTH), 0
    while True:
        for column in range(start, min(start + _STRETCH, len(probe))):
            coordinates = convert(load(values, first * len(probe) + column * count, WIDTH), probe.dtype)
            keys = accumulate(norm, keys, coordinates - item(probe, column))
        start += _STRETCH
        if start >= len(probe) or not bits(keys <= limit):
            return convert(keys, np.float32)


@inline
def _keys_to_boxes(norm: int, boxes: Any, first: int, count: int, probe: np.ndarray, limit: Any) -> Any:
    keys, start = splat(probe.dtype.type(0), WIDTH), 0
    while True:
        for column in range(start, min(start + _STRETCH, len(probe))):
            at, value = first * len(probe) + column * count, item(probe, column)
            nearest = minimum(maximum(load(boxes.lows, at, WIDTH), value), load(boxes.highs, at, WIDTH))
            keys = accumulate(norm, keys, nearest - value)
        start += _STRETCH
        if start >= len(probe) or not bits(keys <= limit):
            return convert(keys, np.float32)


@inline
def point_keys(norm: int, values: np.ndarray, first: int, count: int, probe: np.ndarray, limit: Any) -> Any:
    """The key of each point in a panel. If all are above `limit`, they may fall short of their values."""
    if norm == SQUARES:  # a loop of its own for the commonest norm
        return _keys_to_points(SQUARES, values, first, count, probe, limit)
    return _keys_to_points(norm, values, first, count, probe, limit)


@inline
def box_keys(norm: int, boxes: Any, first: int, count: int, probe: np.ndarray, limit: Any) -> Any:
    """The key of each box's nearest point. `boxes` has `lows` and `highs`; `limit` is as above."""
    if norm == SQUARES:
        return _keys_to_boxes(SQUARES, boxes, first, count, probe, limit)
    return _keys_to_boxes(norm, boxes, first, count, probe, limit)


@inline
def key_error(columns: int) -> float:
    """The most that rounding changes a key, as a share of it: every term of its sum is positive."""
    return (columns + 8) * 2.0**-23


@inline
def key_limit(probes: Probes, query: int, bound: float) -> np.float32:
    """A key above this belongs to no row within `bound` of the query."""
    radius = reach(probes, query, bound)
    key = radius * radius if probes.norm == SQUARES else radius
    return np.float32(key * (1.0 + key_error(probes.points.shape[1])))
