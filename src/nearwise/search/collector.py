"""The neighbours found so far for a batch of queries.

One structure serves k nearest, k nearest with their ties, and radius search. It offers engines two
things: `keep` a row, and `bounds`, beyond which no row is wanted.
"""

from typing import NamedTuple

import numpy as np

from nearwise.runtime.jit import inline, kernel, subroutine
from nearwise.runtime.vectors import item

# Short lists are kept in order by insertion. Longer ones are heaps, farthest on top, until `finish`.
_LONGEST_SORTED = 160


class Collector(NamedTuple):
    """Query q owns ``distances[starts[q] : starts[q + 1]]``, and the same stretch of `ids`."""

    starts: np.ndarray
    distances: np.ndarray
    ids: np.ndarray
    counts: np.ndarray  # rows that were within the bound when offered: may exceed the room
    bounds: np.ndarray
    k: int  # the bound closes in on the k-th distance; with 0 it stays as given
    leeway: float  # the bound is the k-th distance times this


def new_collector(rooms: np.ndarray, bounds: np.ndarray, k: int, leeway: float) -> Collector:
    starts = np.zeros(len(rooms) + 1, np.int64)
    np.add.accumulate(rooms, out=starts[1:])
    size = starts[-1]
    counts = np.zeros(len(rooms), np.int64)
    return Collector(starts, np.empty(size), np.empty(size, np.int64), counts, bounds, k, leeway)


@inline
def wants_all(collector: Collector) -> bool:
    """Whether every row within the bound is wanted, and not just the first k."""
    return collector.leeway > 1.0 or not collector.k


@inline
def _precedes(distance: float, row: int, other_distance: float, other_row: int) -> bool:
    return distance < other_distance or (distance == other_distance and row < other_row)


@inline
def _put(distances: np.ndarray, ids: np.ndarray, slot: int, distance: float, row: int) -> None:
    distances[np.uint64(slot)] = distance
    ids[np.uint64(slot)] = row


@subroutine
def _sink(distances: np.ndarray, ids: np.ndarray, top: int, size: int, distance: float, row: int) -> None:
    """Replace the top of the heap of `size` entries that starts at `top`."""
    hole = 0
    while 2 * hole + 1 < size:
        child = 2 * hole + 1
        left = top + child
        if child + 1 < size:
            near, far = item(distances, left), item(distances, left + 1)
            child += (near < far) | ((near == far) & (item(ids, left) < item(ids, left + 1)))
        child_distance, child_row = item(distances, top + child), item(ids, top + child)
        if _precedes(child_distance, child_row, distance, row):
            break
        _put(distances, ids, top + hole, child_distance, child_row)
        hole = child
    _put(distances, ids, top + hole, distance, row)


@inline
def keep(collector: Collector, query: int, distance: float, row: int) -> bool:
    """Offer a row that lies within the query's bound. False if the list is full of better ones."""
    distances, ids = collector.distances, collector.ids
    first = item(collector.starts, query)
    room = item(collector.starts, query + 1) - first
    count = item(collector.counts, query)
    collector.counts[np.uint64(query)] = count + 1
    is_sorted = room <= _LONGEST_SORTED

    worst = first + room - 1 if is_sorted else first
    if count >= room and not _precedes(distance, row, item(distances, worst), item(ids, worst)):
        return False
    if is_sorted or count < room:
        # Rise from the end: past each worse neighbour in a list, past each better parent in a heap.
        hole = min(count, room - 1)
        while hole:
            above = hole - 1 if is_sorted else (hole - 1) >> 1
            other_distance, other_row = item(distances, first + above), item(ids, first + above)
            if _precedes(distance, row, other_distance, other_row) != is_sorted:
                break
            _put(distances, ids, first + hole, other_distance, other_row)
            hole = above
        _put(distances, ids, first + hole, distance, row)
    else:
        _sink(distances, ids, first, room, distance, row)

    if collector.k and count + 1 >= (collector.k if is_sorted else room):
        kth = item(distances, first + collector.k - 1 if is_sorted else first)
        collector.bounds[np.uint64(query)] = kth * collector.leeway
    return True


@kernel
def finish(collector: Collector, fewest: int, underflow: float, sizes: np.ndarray) -> tuple[int, int]:
    """Sort every list, and write to `sizes` how many entries lie within its final bound.

    A list that may have turned away a row within that bound gets -1. Returns how many did, and a
    query whose list is shorter than `fewest` or holds infinity or `underflow`, or else -1.
    """
    distances, ids = collector.distances, collector.ids
    overflowed, unsound = 0, -1
    for query in range(len(sizes)):
        first = collector.starts[query]
        room = collector.starts[query + 1] - first
        size = min(collector.counts[query], room)
        if room > _LONGEST_SORTED:
            for last in range(first + size - 1, first, -1):
                distance, row = distances[last], ids[last]
                _put(distances, ids, last, distances[first], ids[first])
                _sink(distances, ids, first, last - first, distance, row)
        if 0 < collector.k <= size:
            collector.bounds[query] = distances[first + collector.k - 1] * collector.leeway
        while size and distances[first + size - 1] > collector.bounds[query]:
            size -= 1
        is_sound = size >= fewest
        for slot in range(first, first + size):
            is_sound &= (item(distances, slot) != np.inf) & (item(distances, slot) != underflow)
        unsound = unsound if is_sound else query
        if wants_all(collector) and size == room < collector.counts[query]:
            size = -1
            overflowed += 1
        sizes[query] = size
    return overflowed, unsound
