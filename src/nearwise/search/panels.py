"""Up to 32 points or boxes stored column by column, so that one vector measures them all.

The panel of items `first` to ``first + count`` starts at offset ``first * columns`` of a flat array,
and each of its columns is `count` long. Lanes past `count` read whatever follows, and are ignored.
"""

from typing import Any, NamedTuple

import numpy as np

from nearwise.metrics.scorer import SQUARES, combine, term
from nearwise.runtime.jit import inline, kernel
from nearwise.runtime.threads import run_blocks
from nearwise.runtime.vectors import (
    convert,
    item,
    lane_numbers,
    largest,
    load,
    maximum,
    minimum,
    multiply_add,
    prefetch,
    smallest,
    splat,
    where,
)
from nearwise.search.arrays import allocate
from nearwise.search.space import Points, Probes, coordinate, reach

WIDTH = 32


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


@kernel
def _fill(points: Points, ids: np.ndarray, starts: np.ndarray, begin: int, end: int, panels: Panels) -> None:
    columns = len(points.column_scales)
    for panel in range(begin, end):
        first, count = starts[panel], starts[panel + 1] - starts[panel]
        for lane in range(count):
            prefetch(points.values, item(ids, min(first + lane + 16, len(ids) - 1)) * columns)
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


# A key is the fold of a point's differences from the probe, in float32: the norm, or its square.


@inline
def fold_in(fold: int, keys: Any, differences: Any) -> Any:
    """`keys` with one more column."""
    if fold == SQUARES:
        return multiply_add(differences, differences, keys)
    return combine(fold, keys, term(fold, differences))


@inline
def _fold_points(fold: int, values: np.ndarray, first: int, count: int, probe: np.ndarray) -> Any:
    keys = splat(probe.dtype.type(0), WIDTH)
    for column in range(len(probe)):
        coordinates = convert(load(values, first * len(probe) + column * count, WIDTH), probe.dtype)
        keys = fold_in(fold, keys, coordinates - probe[column])
    return convert(keys, np.float32)


@inline
def _fold_boxes(
    fold: int, lows: np.ndarray, highs: np.ndarray, first: int, count: int, probe: np.ndarray
) -> Any:
    keys = splat(probe.dtype.type(0), WIDTH)
    for column in range(len(probe)):
        at = first * len(probe) + column * count
        nearest = minimum(maximum(load(lows, at, WIDTH), probe[column]), load(highs, at, WIDTH))
        keys = fold_in(fold, keys, nearest - probe[column])
    return convert(keys, np.float32)


@inline
def point_keys(fold: int, values: np.ndarray, first: int, count: int, probe: np.ndarray) -> Any:
    """The key of each point in a panel."""
    if fold == SQUARES:  # a loop of its own for the commonest norm
        return _fold_points(SQUARES, values, first, count, probe)
    return _fold_points(fold, values, first, count, probe)


@inline
def box_keys(
    fold: int, lows: np.ndarray, highs: np.ndarray, first: int, count: int, probe: np.ndarray
) -> Any:
    """The key of the nearest point of each box."""
    if fold == SQUARES:
        return _fold_boxes(SQUARES, lows, highs, first, count, probe)
    return _fold_boxes(fold, lows, highs, first, count, probe)


@inline
def key_error(columns: int) -> float:
    """The most that rounding changes a key, as a share of it: every term of the fold is positive."""
    return (columns + 8) * 2.0**-23


@inline
def key_limit(probes: Probes, query: int, bound: float) -> np.float32:
    """A key above this belongs to no row within `bound` of the query."""
    radius = reach(probes, query, bound)
    key = radius * radius if probes.fold == SQUARES else radius
    return np.float32(key * (1.0 + key_error(probes.points.shape[1])))
