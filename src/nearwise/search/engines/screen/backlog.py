"""Survivors that are unlikely to be neighbours, set aside until the bounds have settled.

Among many columns distances are so alike that most survivors owe their place to the rounding. By the
end, half of those are out of reach unread. The rest are taken row by row, so that a row comes from
memory once for all the queries that want it.
"""

from typing import NamedTuple

import numpy as np

from nearwise.metrics import SQUARES, Probes, Space
from nearwise.runtime import inline, kernel, prefetch_row, scratch, steps
from nearwise.search.engines.screen.recheck import is_out_of_reach
from nearwise.search.kernels.batch import Batch, nominate

_FEWEST_COLUMNS = 96
_PER_QUERY, _MOST = 4096, 1 << 20  # pairs
_QUERY_BITS = 32
_QUERY_MASK = (1 << _QUERY_BITS) - 1


class Backlog(NamedTuple):
    pairs: np.ndarray  # a row in the high bits, and a query in the low ones
    floors: np.ndarray  # at most the square of the distance between their points
    size: np.ndarray  # one number


def new_backlog(space: Space, queries: int) -> Backlog:
    """It has no room where rows are cheap to read."""
    pays = space.norm == SQUARES and space.source.columns >= _FEWEST_COLUMNS
    room = min(queries * _PER_QUERY, _MOST) if pays else 0
    return Backlog(np.empty(room, np.int64), np.empty(room), scratch(1, np.int64))


@inline
def has_room(backlog: Backlog, pairs: int) -> bool:
    return backlog.size[0] + pairs <= len(backlog.pairs)


@inline
def set_aside(backlog: Backlog, query: int, row: int, floor: float) -> None:
    at = np.uint64(backlog.size[0])
    backlog.pairs[at], backlog.floors[at] = row << _QUERY_BITS | query, floor
    backlog.size[0] += 1


def is_filling_up(backlog: Backlog) -> bool:
    return 2 * backlog.size[0] > len(backlog.pairs)


def flush_backlog(backlog: Backlog, limits: np.ndarray, recheck: Probes, batch: Batch) -> int:
    """Empty the backlog, given each query's `key_limit`. Returns how many rows had to be read."""
    pairs, floors = backlog.pairs[: backlog.size[0]], backlog.floors[: backlog.size[0]]
    pairs = pairs.compress(floors <= limits.take(pairs & _QUERY_MASK))
    pairs.sort()
    backlog.size[0] = 0
    for some in steps(len(pairs), batch.formula.cost):
        _nominate(pairs[some], recheck, batch)
    return len(pairs)


@kernel
def _nominate(pairs: np.ndarray, recheck: Probes, batch: Batch) -> None:
    for at in range(len(pairs)):
        row, query = pairs[at] >> _QUERY_BITS, pairs[at] & _QUERY_MASK
        prefetch_row(batch.rows, pairs[min(at + 3, len(pairs) - 1)] >> _QUERY_BITS, 16)
        following = pairs[min(at + 1, len(pairs) - 1)]
        if not is_out_of_reach(recheck, batch, query, row, following & _QUERY_MASK, following >> _QUERY_BITS):
            nominate(batch, query, row)
