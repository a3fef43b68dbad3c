"""The neighbours found so far for a batch of queries.

One structure serves k nearest, k nearest with their ties, and radius search. It offers engines two
things: `keep` a row, and `bounds`, beyond which no row is wanted.

A short list is kept in order by insertion. A long one is an unsorted buffer: rows are added at its end,
and whenever its spare slots run out it is cut back to the nearest. A radius search has buffers with no
spare slots, since nothing would be gained by a cut.
"""

from typing import NamedTuple

import numpy as np

from nearwise.runtime import inline, item, kernel, minimum, spliced
from nearwise.search.kernels.sorting import (
    Entries,
    Sorter,
    get,
    insert,
    new_sorter,
    precedes,
    put,
    select,
    sort_into,
)
from nearwise.search.kernels.twins import NO_TWINS

_LARGEST_SORTED_K = 96


class Collector(NamedTuple):
    """Query q owns the entries from ``starts[q]`` to ``starts[q + 1]``: its room, and the spare slots."""

    entries: Entries
    starts: np.ndarray
    sizes: np.ndarray  # entries held
    counts: np.ndarray  # rows that were within the bound when offered: may exceed the room
    bounds: np.ndarray
    k: int  # the bound closes in on the k-th distance; with 0 it stays as given
    leeway: float  # the bound is the k-th distance times this
    spare: int
    copies: np.ndarray  # how many of the k each row counts for; 1 for a row past its end


def new_collector(
    room: int | np.ndarray, bounds: np.ndarray, k: int, leeway: float, copies: np.ndarray = NO_TWINS.copies
) -> Collector:
    """`room` is one for all queries or, with a `k` of 0, may be one for each.

    It is less than k only if that is enough for every row that can be offered.
    """
    count, spare = len(bounds), 0
    if isinstance(room, np.ndarray):
        starts = np.append(0, np.cumsum(room))
    else:
        spare = min(k, room) // 2 if min(k, room) > _LARGEST_SORTED_K else 0
        starts = np.arange(0, count * (room + spare) + 1, room + spare)
    entries = Entries(np.empty(starts[-1]), np.empty(starts[-1], np.int64))
    sizes, counts = np.zeros(count, np.int64), np.zeros(count, np.int64)
    return Collector(entries, starts, sizes, counts, bounds, k, leeway, spare, copies)


def empty_like(collector: Collector) -> Collector:
    """Another collector for the same queries, which starts from this one's bounds."""
    return collector._replace(
        entries=Entries(*map(np.empty_like, collector.entries)),
        sizes=np.zeros_like(collector.sizes),
        counts=np.zeros_like(collector.counts),
        bounds=collector.bounds.copy(),
    )


@inline
def wants_all(collector: Collector) -> bool:
    """Whether every row within the bound is wanted, and not just the first k."""
    return collector.leeway > 1.0 or not collector.k


@inline
def is_buffered(collector: Collector) -> bool:
    return collector.spare > 0 or not collector.k


@inline
def room_of(collector: Collector, query: int) -> int:
    return item(collector.starts, query + 1) - item(collector.starts, query) - collector.spare


@inline
def _entries_for_k(collector: Collector, first: int, size: int) -> int:
    """How many entries of a list in order make up k rows. More than `size` if they all do not."""
    copies, rows = collector.copies, 0
    for rank in range(size if len(copies) else 0):
        row = item(collector.entries.ids, first + rank)
        rows += item(copies, row) if row < len(copies) else 1
        if rows >= collector.k:
            return rank + 1
    return collector.k


@spliced
def _append(collector: Collector, first: int, size: int, room: int, entry: tuple[float, int]) -> int:
    """Add to a buffer, and return its size. Whenever it fills, its k-th entry is put in its place."""
    entries, k = collector.entries, collector.k
    put(entries, first + size, entry)
    size += 1
    if k and size in (k, room + collector.spare):
        if size > room > k:
            select(entries, first, first + size, first + room - 1)
            size = room
        select(entries, first, first + size, first + k - 1)
        size = minimum(size, room)
    return size


@spliced
def _tighten(collector: Collector, at: np.uint64, first: int, size: int, k: int) -> int:
    """Set a query's bound from its k-th entry, and return the size of its list."""
    distances = collector.entries.distances
    bound = collector.bounds[at] = item(distances, first + k - 1) * collector.leeway
    # Only ties may stay past the k-th: anything else would be moved by every insertion.
    while size > k and not collector.spare and item(distances, first + size - 1) > bound:
        size -= 1
    return size


@inline
def keep(collector: Collector, query: int, distance: float, row: int) -> bool:
    """Offer a row that lies within the query's bound. False if there is no room for it."""
    entries, k, at = collector.entries, collector.k, np.uint64(query)
    first, room, size = collector.starts[at], room_of(collector, query), collector.sizes[at]
    collector.counts[at] += 1
    # When a list has no more room than k, its k-th entry is the one to beat even in a buffer.
    is_full = size >= room and (room == k or not collector.spare)
    if is_full and not (k and precedes((distance, row), get(entries, first + room - 1))):
        return False
    if is_buffered(collector):
        size = _append(collector, first, size, room, (distance, row))
    else:
        size = minimum(size + 1, room)
        insert(entries, first, first + size - 1, (distance, row))
        k = _entries_for_k(collector, first, size)
    collector.sizes[at] = _tighten(collector, at, first, size, k) if 0 < k <= size else size
    return True


def in_order(collector: Collector) -> Collector:
    """The same lists, each sorted and cut back to its room. The collector given is used up."""
    if collector.k and not collector.spare:
        return collector
    starts = collector.starts - collector.spare * np.arange(len(collector.starts))
    _sort_buffers(collector, starts, new_sorter(collector.sizes.max(initial=0)))
    entries = Entries(*(each[: starts[-1]] for each in collector.entries))
    return collector._replace(entries=entries, starts=starts, spare=0)


@kernel
def _sort_buffers(collector: Collector, starts: np.ndarray, sorter: Sorter) -> None:
    for query in range(len(collector.sizes)):
        first, size = collector.starts[query], collector.sizes[query]
        collector.sizes[query] = minimum(size, room_of(collector, query))
        sort_into(collector.entries, first, first + size, starts[query], sorter)


@kernel
def finish(collector: Collector, fewest: int, underflow: float) -> tuple[int, int]:
    """Cut each list, which must be in order, back to the entries within its final bound.

    A list that may have turned away a row within that bound gets the size -1. Returns how many did,
    and a query whose list stands for under `fewest` rows or holds infinity or `underflow`, or else -1.
    """
    distances = collector.entries.distances
    overflowed, unsound = 0, -1
    for query in range(len(collector.sizes)):
        first, size = collector.starts[query], collector.sizes[query]
        k = collector.k and _entries_for_k(collector, first, size)
        if 0 < k <= size:
            collector.bounds[query] = distances[first + k - 1] * collector.leeway
        while size and distances[first + size - 1] > collector.bounds[query]:
            size -= 1
        is_sound = size >= minimum(fewest, k)
        for slot in range(first, first + size):
            is_sound &= (item(distances, slot) != np.inf) & (item(distances, slot) != underflow)
        unsound = unsound if is_sound else query
        if wants_all(collector) and size == room_of(collector, query) < collector.counts[query]:
            size = -1
            overflowed += 1
        collector.sizes[query] = size
    return overflowed, unsound
