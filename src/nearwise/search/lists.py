"""Gathering what a search finds into the arrays that callers get."""

import threading
from typing import Any

import numpy as np

from nearwise.runtime import memory_limit, put_rows
from nearwise.search.driver import Found, Wanted, search
from nearwise.search.ragged import Piece, Ragged, join, pack
from nearwise.search.snapshot import Snapshot

_ENTRY_BYTES = 16  # a distance and an id
_SURELY_FITS = 1 << 20  # entries


def _check_size(entries: int, copies: int) -> None:
    if entries > _SURELY_FITS and entries * copies * _ENTRY_BYTES > 0.8 * memory_limit():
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
            near, rows = _without_own(near, rows, own_ids[positions])
        put_rows(distances, positions, near)
        put_rows(ids, positions, rows)

    search(snapshot, queries, Wanted(width), deliver, threads)
    return distances, ids


def _without_own(near: np.ndarray, rows: np.ndarray, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each list less its query's own row, or else its last. Only twins keep that from coming first."""
    odd = np.flatnonzero(rows[:, 0] != own)
    is_past_own = np.logical_or.accumulate(rows[odd, :-1] == own[odd, None], axis=1)
    for each in (near, rows):
        each[odd, 1:] = np.where(is_past_own, each[odd, 1:], each[odd, :-1])
    return near[:, 1:], rows[:, 1:]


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
    snapshot: Snapshot,
    queries: Any,
    radius: Any,
    threads: int,
    own_ids: np.ndarray | None = None,
    by_id: bool = False,
) -> Ragged:
    """The rows within `radius` of each query, nearest first or by id. `own_ids` is as for `nearest`."""
    count = queries.shape[0]
    radius = checked_radius(radius, count)
    if np.all(radius == np.inf) and not snapshot.metric.definition.is_precomputed:
        _check_size(count * snapshot.count, 2)
    pieces: list[Piece] = []
    total, counting = 0, threading.Lock()

    def deliver(positions: Any, found: Found) -> None:
        nonlocal total
        lists = pack(found, None if own_ids is None else snapshot.positions_of(own_ids[positions]))
        with counting:
            total += len(lists.ids)
            _check_size(total, 2)
        lists = lists._replace(ids=snapshot.ids_of(lists.ids))
        pieces.append((positions, lists.by_id() if by_id else lists))

    if snapshot.count:
        search(snapshot, queries, Wanted(radius=radius), deliver, threads)
    return join(count, pieces, threads)
