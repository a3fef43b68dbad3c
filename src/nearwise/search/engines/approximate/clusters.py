"""The faiss index: rows in k-means clusters (IVF), coded in 4 bits for every two columns (PQ fast scan).

The codes are of the rows and not of their residuals, so a query needs one look-up table however many
clusters it reads. A table for each cluster would cost more than reading it, and have no bound on memory.
"""

import contextlib
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from scipy import sparse

from nearwise.metrics import Space
from nearwise.runtime import require, split
from nearwise.search import costs

_ROWS_PER_CENTRE = 40  # that k-means is given
_ITERATIONS = 8  # of k-means
_ROWS_FOR_CODES = 4096  # faiss uses no more
_ROWS_FOR_SCALE = 500
_VALUES_AT_ONCE = 1 << 19  # of rows on their way to faiss, in up to 28 bytes each
_OUTLYING = 100.0  # times the median distance from the origin: a row beyond is pulled in to there


def load_faiss() -> Any:
    """The module, or an error that says how to install it."""
    return require("faiss", extra="approximate")


@contextlib.contextmanager
def _one_faiss_thread() -> Iterator[None]:
    """OpenMP keeps this setting for each thread, so no other thread sees it."""
    faiss = load_faiss()
    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(before)


@contextlib.contextmanager
def _faiss_threads(threads: int) -> Iterator[Callable[..., Any]]:
    """Gives a function that makes one short call into faiss, on `threads` threads.

    GNU OpenMP's threads belong to the thread that first asks for them, which then hangs in a forked
    child. So the calls have a thread that ends with them, and this one waits, where Ctrl-C can reach it.
    """
    with ThreadPoolExecutor(1, "nearwise", load_faiss().omp_set_num_threads, (threads,)) as builder:
        yield lambda *call: builder.submit(*call).result()


class Clusters:
    """Is built in two steps, as the centres alone can show that the codes would be of no use."""

    def __init__(self, space: Space, members: np.ndarray) -> None:
        self.space, self.members = space, members
        self.count = min(round(2 * math.sqrt(len(members))), len(members) // _ROWS_PER_CENTRE)
        self._width = space.columns + space.columns % 2
        self._centres: Any = None
        self._codes: Any = None

        placing = space.columns * self.count * costs.APPROXIMATE_CENTRE
        self._row_cost = placing + space.columns * costs.APPROXIMATE_CODING
        self._centres_cost = _ITERATIONS * _ROWS_PER_CENTRE * self.count * placing
        self._codes_cost = space.columns * costs.APPROXIMATE_TRAINING + len(members) * self._row_cost

    @property
    def remaining_cost(self) -> float:
        """Estimated nanoseconds for the steps that are still to do."""
        return (self._centres is None) * self._centres_cost + (self._codes is None) * self._codes_cost

    @property
    def spent_cost(self) -> float:
        return self._centres_cost + self._codes_cost - self.remaining_cost

    def find_centres(self, threads: int) -> None:
        """k-means, in short calls. faiss's own would be one long one."""
        if self._centres is not None:
            return
        points = self.space.sample(self._some_members(_ROWS_FOR_SCALE))
        self._origin = np.median(points, axis=0)
        self._typical = float(np.median(np.linalg.norm(points - self._origin, axis=1))) or 1.0
        vectors = self._row_vectors(self._some_members(_ROWS_PER_CENTRE * self.count))
        centres = np.random.default_rng(0).choice(vectors, self.count, replace=False)
        nearest, blocks = load_faiss().IndexFlatL2(self._width), self._blocks(len(vectors))
        with _faiss_threads(threads) as call:
            for _ in range(_ITERATIONS):
                nearest.add(centres)
                owners = np.concatenate([call(nearest.assign, vectors[some], 1)[:, 0] for some in blocks])
                nearest.reset()
                sizes = np.bincount(owners, minlength=self.count).astype(np.float32)
                shares = sparse.csc_array(
                    (1 / sizes[owners], owners, np.arange(len(owners) + 1)), (self.count, len(owners))
                )
                centres = np.where(sizes[:, None] > 0, shares @ vectors, centres)
        nearest.add(centres)
        self._centres = nearest

    def code_rows(self, threads: int) -> None:
        if self._codes is not None:
            return
        codes = load_faiss().IndexIVFPQFastScan(self._centres, self._width, self.count, self._width // 2, 4)
        codes.by_residual, codes.pq.cp.niter = False, _ITERATIONS
        with _faiss_threads(threads) as call:
            call(codes.train, self._row_vectors(self._some_members(_ROWS_FOR_CODES)))
            for some in self._blocks(len(self.members)):
                rows = self.members[some]
                call(codes.add_with_ids, self._row_vectors(rows), rows.astype(np.int64))
        self._codes = codes

    def probes_needed(self, queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """How many clusters each query must read to reach each of the rows beside it."""
        with _one_faiss_thread():
            order = self._centres.assign(self._query_vectors(queries), self.count)
            owners = np.hstack([self._centres.assign(self._row_vectors(column), 1) for column in rows.T])
        return 1 + np.take_along_axis(order.argsort(axis=1), owners, axis=1)

    def candidates(self, queries: np.ndarray, probes: int, count: int) -> np.ndarray:
        """The `count` best rows by their codes in each query's nearest clusters, padded with -1."""
        settings = load_faiss().SearchParametersIVF(nprobe=probes)
        with _one_faiss_thread():
            return self._codes.search(self._query_vectors(queries), count, params=settings)[1]

    def _some_members(self, count: int) -> np.ndarray:
        return np.sort(np.random.default_rng(0).choice(self.members, count, replace=False))

    def _blocks(self, rows: int) -> list[slice]:
        return split(rows, self._row_cost, 1, most=1 + _VALUES_AT_ONCE // self._width)

    def _row_vectors(self, rows: np.ndarray) -> np.ndarray:
        vectors = np.empty((len(rows), self._width), np.float32)
        for some in self._blocks(len(rows)):
            vectors[some] = self._vectors(self.space.sample(rows[some]))
        return vectors

    def _query_vectors(self, queries: np.ndarray) -> np.ndarray:
        return self._vectors(self.space.locate(queries, np.float64).points)

    def _vectors(self, points: np.ndarray) -> np.ndarray:
        """Points as faiss takes them: float32 near the origin, in an even number of columns."""
        offsets = points - self._origin
        lengths = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
        offsets /= np.maximum(self._typical, lengths / _OUTLYING)[:, None]
        vectors = np.zeros((len(points), self._width), np.float32)
        vectors[:, : points.shape[1]] = offsets
        return vectors
