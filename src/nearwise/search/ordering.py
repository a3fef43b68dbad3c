"""Selecting and sorting entries by (distance, id), in place. No two entries of a list share an id."""

from typing import NamedTuple

import numpy as np

from nearwise.runtime.jit import inline, subroutine
from nearwise.runtime.vectors import item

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
def _divide(entries: Entries, start: int, stop: int, at: int) -> int:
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
def _anywhere(start: int, stop: int) -> int:
    """A slot that no order of the entries is likely to make a bad pivot again and again."""
    return start + (((stop * 40503 + start * 30011) & 0xFFFF) * (stop - start) >> 16)


@subroutine
def select(entries: Entries, start: int, stop: int, place: int) -> None:
    """Put at `place` the entry that belongs there, with those that precede it before it."""
    while stop - start > 1:
        middle = _divide(entries, start, stop, _anywhere(start, stop))
        start, stop = start if middle > place else middle + 1, stop if middle < place else middle


@inline
def sort_into(entries: Entries, start: int, stop: int, to: int, count: int, waiting: np.ndarray) -> None:
    """Write the first `count` entries in order from slot `to`, which is not past `start`.

    `waiting` is room for 64 pairs of slots.
    """
    low, high, depth = start, stop, 0
    while True:
        # The cut at `count` must be exact: what lies beyond it is never looked at again.
        if low < start + count and (high - low > _LONGEST_RUN or high > start + count):
            middle = _divide(entries, low, high, _anywhere(low, high))
            # The longer side waits, so that few ever do.
            is_low_longer = middle - low > high - middle
            waiting[depth, 0], waiting[depth, 1] = (low, middle) if is_low_longer else (middle + 1, high)
            low, high = (middle + 1, high) if is_low_longer else (low, middle)
            depth += 1
        elif depth:
            depth -= 1
            low, high = waiting[depth, 0], waiting[depth, 1]
        else:
            break
    for rank in range(count):
        insert(entries, to, to + rank, get(entries, start + rank))
