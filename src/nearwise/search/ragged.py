"""Lists of neighbours that vary in length, and putting them together from batches."""

import itertools
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nearwise.runtime import kernel, run_each
from nearwise.search.driver import Found
from nearwise.search.kernels.sorting import Entries, get, put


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


def starts_of(sizes: np.ndarray) -> np.ndarray:
    """Where lists of these sizes start when laid end to end, and where the last one ends."""
    return np.append(0, np.cumsum(sizes, dtype=np.int64))


def pack(found: Found, left_out: np.ndarray | None = None) -> Ragged:
    """A batch's lists with no gaps between them, and without the row that `left_out` gives for each."""
    count, total = len(found.sizes), found.sizes.sum()
    packed, starts = Entries(np.empty(total), np.empty(total, np.int64)), np.zeros(count + 1, np.int64)
    _pack(found, np.full(count, -1) if left_out is None else left_out, packed, starts)
    return Ragged(starts, packed.distances[: starts[-1]], packed.ids[: starts[-1]])


Piece = tuple[Any, Ragged]  # the positions of some queries, as a slice or an array, and their lists


def join(count: int, pieces: list[Piece], threads: int = 1) -> Ragged:
    """Lists for `count` queries, each with its entries from every piece in turn.

    `pieces` is emptied, so that each one's memory is freed as soon as it has been copied.
    """
    sizes, offsets = np.zeros(count, np.int64), []
    for positions, lists in pieces:
        offsets.append(sizes[positions].copy())
        sizes[positions] += np.diff(lists.starts)
    starts = starts_of(sizes)
    joined, unmoved = Entries(np.empty(starts[-1]), np.empty(starts[-1], np.int64)), dict(enumerate(pieces))
    pieces.clear()

    def move(index: int) -> None:
        positions, lists = unmoved.pop(index)
        source = Entries(lists.distances, lists.ids)
        _spread(source, lists.starts, joined, starts[:-1][positions] + offsets[index])

    run_each(move, range(len(offsets)), threads)
    return Ragged(starts, *joined)


@kernel
def _pack(found: Found, left_out: np.ndarray, packed: Entries, starts: np.ndarray) -> None:
    end = 0
    for query in range(len(left_out)):
        for slot in range(found.starts[query], found.starts[query] + found.sizes[query]):
            entry = get(Entries(found.distances, found.rows), slot)
            put(packed, end, entry)
            end += entry[1] != left_out[query]
        starts[query + 1] = end


@kernel
def _spread(source: Entries, starts: np.ndarray, target: Entries, places: np.ndarray) -> None:
    for query in range(len(places)):
        first, place = starts[query], places[query]
        for rank in range(starts[query + 1] - first):
            put(target, place + rank, get(source, first + rank))
