"""Selecting and sorting entries by (distance, id), in place. No two entries of a list share an id."""

from typing import NamedTuple

import numpy as np

from nearwise.runtime import inline, item, maximum, minimum, subroutine, to_int

_LONGEST_RUN = 12  # a shorter stretch is left to insertion


class Entries(NamedTuple):
    distances: np.ndarray
    ids: np.ndarray


@inline
def get(entries: Entries, slot: int) -> tuple[float, int]:
    return item(entries.distances, slot), item(entries.ids, slot)


@inline
def put(entries: Entries, slot: int, entry: tuple[float, int]) -> None:
    entries.distances[np.uint64(slot)], entries.ids[np.uint64(slot)] = entry


@inline
def precedes(entry: tuple[float, int], other: tuple[float, int]) -> bool:
    return (entry[0] < other[0]) | ((entry[0] == other[0]) & (entry[1] < other[1]))


@inline
def insert(entries: Entries, first: int, hole: int, entry: tuple[float, int]) -> None:
    """Add an entry to the sorted ones from `first` up to `hole`."""
    while hole > first:
        distance, row = get(entries, hole - 1)
        if distance < entry[0] or (distance == entry[0] and row < entry[1]):
            break
        put(entries, hole, (distance, row))
        hole -= 1
    put(entries, hole, entry)


@subroutine
def _partition(entries: Entries, start: int, stop: int, at: int) -> int:
    """Move the entry `at` to its place in order, with those that precede it before it. Returns that place."""
    pivot = get(entries, at)
    put(entries, at, get(entries, stop - 1))
    middle = start
    for slot in range(start, stop - 1):  # without a branch: it would be a coin toss
        entry = get(entries, slot)
        put(entries, slot, get(entries, middle))
        put(entries, middle, entry)
        middle += precedes(entry, pivot)
    put(entries, stop - 1, get(entries, middle))
    put(entries, middle, pivot)
    return middle


@inline
def _pivot_slot(start: int, stop: int) -> int:
    """A slot that no order of the entries is likely to make a bad pivot again and again."""
    return start + (((stop * 40503 + start * 30011) & 0xFFFF) * (stop - start) >> 16)


@subroutine
def select(entries: Entries, start: int, stop: int, place: int) -> None:
    """Put at `place` the entry that belongs there, with those that precede it before it."""
    while stop - start > 1:
        middle = _partition(entries, start, stop, _pivot_slot(start, stop))
        start, stop = start if middle > place else middle + 1, stop if middle < place else middle


@inline
def _sort_roughly(entries: Entries, start: int, stop: int, waiting: np.ndarray) -> None:
    """Quicksort, until each entry is within a short run of its place."""
    depth = 0
    while True:
        if stop - start > _LONGEST_RUN:
            middle = _partition(entries, start, stop, _pivot_slot(start, stop))
            # The longer side waits, so that few ever do.
            is_low_longer = middle - start > stop - middle
            waiting[depth, 0], waiting[depth, 1] = (start, middle) if is_low_longer else (middle + 1, stop)
            start, stop = (middle + 1, stop) if is_low_longer else (start, middle)
            depth += 1
        elif depth:
            depth -= 1
            start, stop = waiting[depth, 0], waiting[depth, 1]
        else:
            return


class Sorter(NamedTuple):
    """Room to sort one list."""

    entries: Entries
    ends: np.ndarray  # of the buckets
    waiting: np.ndarray  # pairs of slots


def new_sorter(longest: int) -> Sorter:
    entries = Entries(np.empty(longest), np.empty(longest, np.int64))
    return Sorter(entries, np.empty(2 * longest + 2, np.int64), np.empty((64, 2), np.int64))


@inline
def _bucket(distance: float, least: float, scale: float) -> np.uint64:
    return np.uint64(to_int((distance - least) * scale) if scale else 0)


@inline
def sort_into(entries: Entries, start: int, stop: int, to: int, sorter: Sorter) -> None:
    """Write the entries in order from slot `to`, which is not past `start`.

    They are sorted into buckets of equal width first, which leaves little to compare.
    """
    least, most, buckets, ends = np.inf, -np.inf, 2 * (stop - start), sorter.ends
    for slot in range(start, stop):
        distance = item(entries.distances, slot)
        least, most = minimum(least, distance), maximum(most, distance)
    scale = (buckets - 1) / (most - least) if most - least > 1e-280 else 0.0
    for bucket in range(buckets + 1):
        ends[np.uint64(bucket)] = 0
    for slot in range(start, stop):
        ends[_bucket(item(entries.distances, slot), least, scale) + np.uint64(1)] += 1
    fullest = filled = 0
    for bucket in range(buckets + 1):
        fullest, filled = maximum(fullest, item(ends, bucket)), filled + item(ends, bucket)
        ends[np.uint64(bucket)] = filled
    for slot in range(start, stop):
        entry = get(entries, slot)
        at = _bucket(entry[0], least, scale)
        put(sorter.entries, ends[at], entry)
        ends[at] += 1
    for bucket in range(buckets if fullest > _LONGEST_RUN else 0):
        _sort_roughly(
            sorter.entries, item(ends, bucket - 1) if bucket else 0, item(ends, bucket), sorter.waiting
        )
    for rank in range(stop - start):
        insert(entries, to, to + rank, get(sorter.entries, rank))
