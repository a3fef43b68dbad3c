"""Gathering what a search finds into the arrays that callers get."""

import functools
import itertools
import os
import threading
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nearwise.search.arrays import put_rows
from nearwise.search.driver import Found, Wanted, search
from nearwise.search.snapshot import Snapshot

_ENTRY_BYTES = 16  # a distance and an id


@functools.cache
def _memory() -> float:
    """The machine's memory in bytes, where the system tells."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else np.inf


def _check_size(entries: int, copies: int) -> None:
    if entries * copies * _ENTRY_BYTES > 0.8 * _memory():
        raise MemoryError(
            f"The result would list {entries:,} neighbours or more, which do not fit in memory. "
            "Ask for fewer, or query in parts."
        )


def nearest(
    snapshot: Snapshot, queries: Any, k: int, threads: int, own_ids: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Distances and ids, each of shape (queries, k). `own_ids` gives each query a row to leave out."""
    count, width = queries.shape[0], k + (own_ids is not None)
    _check_size(count * k, 1)
    distances, ids = np.empty((count, k)), np.empty((count, k), np.int64)

    def deliver(positions: Any, found: Found) -> None:
        near, rows = found.distances.reshape(-1, width), found.rows.reshape(-1, width)
        if len(near) > len(found.starts):  # the others are being searched again
            near, rows = near[found.starts // width], rows[found.starts // width]
        rows = snapshot.ids_of(rows)
        if own_ids is not None:
            is_past_own = np.logical_or.accumulate(rows[:, :k] == own_ids[positions, None], axis=1)
            near, rows = (np.where(is_past_own, each[:, 1:], each[:, :k]) for each in (near, rows))
        put_rows(distances, positions, near)
        put_rows(ids, positions, rows)

    search(snapshot, queries, Wanted(width), deliver, threads)
    return distances, ids


class Ragged(NamedTuple):
    """Lists of varying length, end to end: query i has entries ``starts[i]`` to ``starts[i + 1]``."""

    starts: np.ndarray
    distances: np.ndarray
    ids: np.ndarray

    def by_id(self) -> "Ragged":
        """The same lists, each in order of id."""
        shape = len(self.starts) - 1, self.ids.max(initial=0) + 1
        lists = sparse.csr_array((self.distances, self.ids, self.starts), shape).sorted_indices()
        return Ragged(self.starts, lists.data, lists.indices.astype(np.int64, copy=False))

    def per_query(self) -> tuple[np.ndarray, np.ndarray]:
        edges = self.starts.tolist()
        distances, ids = (
            np.fromiter(
                (flat[start:stop] for start, stop in itertools.pairwise(edges)), object, len(edges) - 1
            )
            for flat in (self.distances, self.ids)
        )
        return distances, ids


def entries_of(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The ranges from each start to start + size, end to end."""
    ends = np.cumsum(sizes)
    return np.arange(ends[-1] if len(ends) else 0) + np.repeat(starts - (ends - sizes), sizes)


def checked_radius(radius: Any, count: int) -> Any:
    """A float, or an array with one for each query."""
    radii = np.asarray(radius)
    if radii.dtype.kind not in "fiu" or not (radii >= 0).all():
        raise ValueError(f"A radius must be a number that is not negative, not {radius!r}.")
    if radii.shape not in ((), (count,)):
        raise ValueError(
            f"A radius must be one number or, in a search, one for each query, not shape {radii.shape}."
        )
    return radii.astype(np.float64) if radii.ndim else float(radii)


def within(
    snapshot: Snapshot, queries: Any, radius: Any, threads: int, own_ids: np.ndarray | None = None
) -> Ragged:
    """The rows within `radius` of each query. `own_ids` gives each query a row to leave out."""
    count = queries.shape[0]
    radius = checked_radius(radius, count)
    if np.all(radius == np.inf) and snapshot.metric.name != "precomputed":
        _check_size(count * snapshot.count, 2)
    sizes = np.zeros(count, np.int64)
    pieces: list[tuple[Any, np.ndarray, np.ndarray]] = []
    total, counting = 0, threading.Lock()

    def deliver(positions: Any, found: Found) -> None:
        nonlocal total
        entries = entries_of(found.starts, found.sizes)
        sizes[positions] = found.sizes
        if own_ids is not None:
            is_own = snapshot.ids_of(found.rows[entries]) == np.repeat(own_ids[positions], found.sizes)
            sizes[positions] -= np.diff(np.append(0, np.cumsum(is_own))[np.cumsum(found.sizes)], prepend=0)
            entries = entries[~is_own]
        with counting:
            total += len(entries)
            _check_size(total, 2)
        pieces.append((positions, found.distances[entries], found.rows[entries]))

    if snapshot.count:
        search(snapshot, queries, Wanted(radius=radius), deliver, threads)
    lists = Ragged(np.concatenate([[0], np.cumsum(sizes)]), np.empty(total), np.empty(total, np.int64))
    while pieces:
        positions, distances, rows = pieces.pop()
        entries = entries_of(lists.starts[:-1][positions], sizes[positions])
        lists.distances[entries], lists.ids[entries] = distances, snapshot.ids_of(rows)
    return lists
