"""Putting points in an order in which neighbours sit together, by cutting along one axis at a time.

Trees, the screen's blocks and the order of queries all come from here. Only ids move.
"""

from typing import NamedTuple

import numpy as np

from nearwise.runtime.jit import inline, kernel
from nearwise.runtime.threads import run_each
from nearwise.runtime.vectors import item, prefetch
from nearwise.search.space import Points, coordinate

_DEEPEST_CHOSEN = 200  # past this depth, cut in halves whatever the values, so a depth fits a byte
_SMALLEST_SHARED = 8192  # a part with fewer rows is not worth handing to another thread
_LARGEST_UNINTERRUPTED = 1 << 24  # values: Ctrl-C waits while a part is cut up


class Partition(NamedTuple):
    ids: np.ndarray  # int32, part after part
    starts: np.ndarray  # where each part begins, and the end of the last
    depths: np.ndarray  # of the cut between each part and the next; the first cut made has depth 1


def partition(points: Points, members: np.ndarray, largest: int, threads: int) -> Partition:
    """Cut `members` into parts of at most `largest` points."""
    ids = members.copy()
    cuts = np.zeros(len(ids) + 1, np.uint8)  # the depth of the cut before each position, or 0
    share = max(len(ids) // (4 * threads), _SMALLEST_SHARED) if threads > 1 else len(ids)
    share = max(min(share, _LARGEST_UNINTERRUPTED // (8 + len(points.column_scales))), largest)

    def cut(part: tuple[int, int]) -> list[tuple[int, int]]:
        start, stop = part
        is_shared = stop - start > share
        size = stop - start - 1 if is_shared else largest
        moments = np.empty((3, len(points.column_scales)))
        middle = _cut_up(points, ids, cuts, start, stop, size, moments, np.empty(256, np.int64))
        return [(start, middle), (middle, stop)] if is_shared else []

    parts = [(0, len(ids))]
    while parts:
        parts.sort(key=lambda part: part[0] - part[1])
        shared = [part for part in parts if part[1] - part[0] > share] or parts
        parts = parts[len(shared) :] + [half for halves in run_each(cut, shared, threads) for half in halves]
    inner = np.flatnonzero(cuts != 0)
    return Partition(ids, np.concatenate([[0], inner, [len(ids)]]), cuts[inner])


def order_queries(queries: Points, together: int, threads: int) -> np.ndarray | None:
    """An order in which runs of about `together` queries are close, or None if there are too few."""
    count = len(queries.values)
    if count <= 2 * together:
        return None
    return partition(queries, np.arange(count, dtype=np.int32), together, threads).ids


@inline
def _widest_axis(
    points: Points, ids: np.ndarray, start: int, stop: int, step: int, moments: np.ndarray
) -> tuple[int, float]:
    """The column in which every `step`-th point varies most, or -1 if none does, and its mean there."""
    origin, sums, squares = moments[0], moments[1], moments[2]
    for column in range(len(origin)):
        origin[column] = coordinate(points, item(ids, start), column)
        sums[column] = squares[column] = 0.0
    count = 1
    for position in range(start + step, stop, step):
        row = item(ids, position)
        count += 1
        for column in range(len(origin)):
            offset = coordinate(points, row, column) - origin[column]
            sums[column] += offset
            squares[column] += offset * offset
    axis, widest = -1, 0.0
    for column in range(len(origin)):
        spread = squares[column] * count - sums[column] * sums[column]
        if spread > widest:
            axis, widest = column, spread
    return axis, origin[axis] + sums[axis] / count


@inline
def _separate(points: Points, ids: np.ndarray, start: int, stop: int, axis: int, pivot: float) -> int:
    """Move the points below the pivot to the front, without a branch. Returns where the rest begin."""
    columns = len(points.column_scales)
    is_far_flung = (stop - start) * columns > 1 << 16
    middle = start
    for position in range(start, stop):
        if is_far_flung:
            prefetch(points.values, item(ids, min(position + 24, stop - 1)) * columns + axis)
        row = item(ids, position)
        ids[np.uint64(position)] = item(ids, middle)
        ids[np.uint64(middle)] = row
        middle += coordinate(points, row, axis) < pivot
    return middle


@kernel
def _cut_up(
    points: Points,
    ids: np.ndarray,
    cuts: np.ndarray,
    start: int,
    stop: int,
    largest: int,
    moments: np.ndarray,
    stops: np.ndarray,
) -> int:
    """Cut until no part exceeds `largest`. Returns where the last part begins."""
    waiting = 0
    while True:
        size = stop - start
        if size <= largest:
            if not waiting:
                return start
            waiting -= 1
            start, stop = stop, stops[waiting]
            continue
        depth = max(cuts[start], cuts[stop]) + 1
        middle = start
        # Judge from a sample; if that shows no difference, from every point.
        step = max(1, size // (12 if size < 256 else 48))
        while middle in (start, stop) and step and depth <= _DEEPEST_CHOSEN:
            axis, mean = _widest_axis(points, ids, start, stop, step, moments)
            if axis >= 0:
                middle = _separate(points, ids, start, stop, axis, mean)
            step = 1 if step > 1 else 0
        if middle in (start, stop):
            middle = start + size // 2
        cuts[middle] = depth
        stops[waiting] = stop
        waiting += 1
        stop = middle
