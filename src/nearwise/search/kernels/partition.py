"""Putting points in an order in which neighbours sit together, by cutting along one axis at a time.

Trees, the screen's blocks and the order of queries all come from here. Only ids move.
"""

import math
from typing import NamedTuple

import numpy as np

from nearwise.metrics import Points, coordinate
from nearwise.runtime import inline, item, kernel, prefetch, run_blocks, scratch, spread_evenly, subroutine
from nearwise.search.kernels.counting_sort import counting_sort

_DEEPEST_CHOSEN = 200  # past this depth, cut in halves whatever the values, so a depth fits a byte
_FEWEST_DISTRIBUTED = 8192  # a smaller part is cut up by one thread
_SMALLEST_BUCKET = 1024
_MOST_LEVELS = 12  # of one counting sort
_SAMPLED_PER_BUCKET = 24
_LARGEST_UNINTERRUPTED = 1 << 24  # values: Ctrl-C waits while a part is cut up


class Partition(NamedTuple):
    ids: np.ndarray  # int32, part after part
    starts: np.ndarray  # where each part begins, and the end of the last
    depths: np.ndarray  # of the cut between each part and the next; the first cut made has depth 1


class _CutTree(NamedTuple):
    """Cuts as a complete binary tree: the root is node 1, and node i has the children 2i and 2i + 1."""

    axes: np.ndarray
    pivots: np.ndarray  # a point below goes to the first child; infinity where there is no cut


def partition(points: Points, members: np.ndarray, largest: int, threads: int) -> Partition:
    """Cut `members` into parts of at most `largest` points.

    The first levels of cuts are chosen on a sample, and all threads then distribute the points among
    the buckets between those cuts, in one pass. Each bucket is cut up further by one thread.
    """
    ids, columns = members.copy(), len(points.column_scales)
    cuts = np.zeros(len(ids) + 1, np.uint8)  # the depth of the cut before each position, or 0
    for_one_thread = min(len(ids) // (4 * threads), _LARGEST_UNINTERRUPTED // (8 + columns))
    for_one_thread = max(for_one_thread, _FEWEST_DISTRIBUTED, 2 * largest)
    waiting, buckets = [np.array([[0, len(ids)]])], []
    while waiting:
        spans = waiting.pop()
        is_large = spans[:, 1] - spans[:, 0] > for_one_thread
        buckets.append(spans[~is_large])
        for start, stop in spans[is_large].tolist():
            placed = _distribute(points, ids, cuts, start, stop, max(largest, _SMALLEST_BUCKET), threads)
            (waiting if len(placed) > 1 else buckets).append(placed)
    spans = np.concatenate(buckets)
    spans = spans[spans[:, 1] - spans[:, 0] > largest]

    def cut_up(some: slice) -> None:
        moments = scratch(3 * columns, np.float64).reshape(3, -1)
        _cut_up(points, ids, cuts, spans[some], largest, moments, np.empty(256, np.int64))

    if len(spans):
        size = np.diff(spans).mean()
        run_blocks(cut_up, len(spans), size * math.log2(2 * size / largest) * (4.0 + columns / 8), threads)
    inner = np.flatnonzero(cuts != 0)
    return Partition(ids, np.concatenate([[0], inner, [len(ids)]]), cuts[inner])


def _distribute(
    points: Points, ids: np.ndarray, cuts: np.ndarray, start: int, stop: int, bucket: int, threads: int
) -> np.ndarray:
    """Distribute a part among buckets of up to about `bucket` points. Returns where each starts and stops."""
    depth = int(max(cuts[start], cuts[stop]))
    levels = min(((stop - start) // bucket).bit_length() + 1, _MOST_LEVELS)
    if depth + levels > _DEEPEST_CHOSEN:
        return np.array([[start, stop]])
    count = min((stop - start) // bucket, 1 << levels) * _SAMPLED_PER_BUCKET
    sample = ids[start + spread_evenly(count, stop - start)]
    tree = _CutTree(np.zeros(1 << levels, np.int64), np.full(1 << levels, np.inf))
    spans, moments = np.zeros((2 << levels, 2), np.int64), np.empty((3, len(points.column_scales)))
    _choose_cuts(points, sample, count * bucket // (stop - start), tree, spans, moments)
    edges = start + counting_sort(
        ids[start:stop], lambda some, out: _route(points, some, tree, out), 1 << levels, 3.0 * levels, threads
    )
    # Two buckets' paths diverge at the level of the highest bit in which their numbers differ.
    used = np.flatnonzero(np.diff(edges))
    cuts[edges[used[1:]]] = depth + levels + 1 - np.frexp(used[:-1] ^ used[1:])[1]
    return np.stack([edges[used], edges[used + 1]], axis=1)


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
    exceeds_cache = (stop - start) * columns > 1 << 16
    middle = start
    for position in range(start, stop):
        if exceeds_cache:
            prefetch(points.values, item(ids, min(position + 24, stop - 1)) * columns + axis)
        row = item(ids, position)
        ids[np.uint64(position)] = item(ids, middle)
        ids[np.uint64(middle)] = row
        middle += coordinate(points, row, axis) < pivot
    return middle


@subroutine
def _cut(
    points: Points, ids: np.ndarray, start: int, stop: int, moments: np.ndarray
) -> tuple[int, int, float]:
    """Cut a part in two at the mean of its widest axis. Returns the middle, the axis and that mean.

    If the points are all alike, the middle is one of the ends.
    """
    middle, axis, mean = start, -1, 0.0
    # Judge from a sample; if that shows no difference, from every point.
    step = max(1, (stop - start) // (12 if stop - start < 256 else 48))
    while middle in (start, stop) and step:
        axis, mean = _widest_axis(points, ids, start, stop, step, moments)
        if axis >= 0:
            middle = _separate(points, ids, start, stop, axis, mean)
        step = 1 if step > 1 else 0
    return middle, axis, mean


@kernel
def _choose_cuts(
    points: Points, sample: np.ndarray, largest: int, tree: _CutTree, spans: np.ndarray, moments: np.ndarray
) -> None:
    spans[1, 1] = len(sample)
    for node in range(1, len(tree.axes)):
        start, middle = spans[node, 0], spans[node, 1]
        stop = middle
        if stop - start > largest:
            found, axis, mean = _cut(points, sample, start, stop, moments)
            if start < found < stop:
                middle, tree.axes[node], tree.pivots[node] = found, axis, mean
        spans[2 * node, 0], spans[2 * node, 1] = start, middle
        spans[2 * node + 1, 0], spans[2 * node + 1, 1] = middle, stop


@kernel
def _route(points: Points, ids: np.ndarray, tree: _CutTree, buckets: np.ndarray) -> None:
    """Send each point down the tree. A few dozen take each step together, so that their loads overlap."""
    for first in range(0, len(ids), 64):
        some = range(first, min(first + 64, len(ids)))
        for position in some:
            buckets[np.uint64(position)] = 1
        while buckets[first] < len(tree.axes):
            for position in some:
                node = item(buckets, position)
                value = coordinate(points, item(ids, position), item(tree.axes, node))
                buckets[np.uint64(position)] = 2 * node + (value >= item(tree.pivots, node))
        for position in some:
            buckets[np.uint64(position)] -= len(tree.axes)


@kernel
def _cut_up(
    points: Points,
    ids: np.ndarray,
    cuts: np.ndarray,
    spans: np.ndarray,
    largest: int,
    moments: np.ndarray,
    stops: np.ndarray,
) -> None:
    """Cut each span until no part exceeds `largest`."""
    for span in range(len(spans)):
        start, stops[0], waiting = spans[span, 0], spans[span, 1], 1
        while waiting:
            stop = stops[waiting - 1]
            if stop - start <= largest:
                start, waiting = stop, waiting - 1
                continue
            depth = max(cuts[start], cuts[stop]) + 1
            middle = _cut(points, ids, start, stop, moments)[0] if depth <= _DEEPEST_CHOSEN else start
            middle = (start + stop) >> 1 if middle in (start, stop) else middle
            cuts[middle], stops[waiting] = depth, middle
            waiting += 1
