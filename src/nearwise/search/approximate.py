"""The engine behind ``algorithm="approximate"``: faiss nominates rows, and may miss some.

The rows are clustered, and coded in 4 bits for every two columns. A search reads the nearest
clusters and nominates the best few rows by their codes. Both numbers are set, for each k, by
measuring recall against the exact engine on a sample of the rows.
"""

import contextlib
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nearwise.runtime.extras import require
from nearwise.runtime.threads import ProcessLock, run_blocks, split
from nearwise.search.batch import WHOLE, Batch, Engine, Rehearse, Stripe
from nearwise.search.scan import nominate_pairs
from nearwise.search.space import Space

FEWEST_ROWS = 20_000  # below this, exact search is as fast and is used instead
_TRIAL_QUERIES = 2000  # about 0.003 of standard error in a recall of 0.95
_TRIAL_NEIGHBOURS = 200_000
_ROWS_AT_ONCE = 1 << 13
_ROWS_FOR_CODES = 4096  # faiss uses no more
_ITERATIONS = 8  # of k-means
_OUTLYING = 100.0  # times the median distance from the centre: a row beyond is pulled in to there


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


class Effort(NamedTuple):
    """How hard a search looks."""

    clusters: int  # read for each query
    surplus: int  # rows nominated beyond k


class Clusters:
    """The faiss index, and the effort that each k needs of it."""

    def __init__(self, space: Space, members: np.ndarray, threads: int) -> None:
        self.space, self.members = space, members
        self.count = min(round(2 * math.sqrt(len(members))), len(members) // 40)
        random = np.random.default_rng(0)
        sample = space.sample(np.sort(random.choice(members, 40 * self.count, replace=False)))
        self._centre = np.median(sample[:: 1 + len(sample) // 1000], axis=0)
        self._typical = float(np.median(np.linalg.norm(sample - self._centre, axis=1))) or 1.0
        self._trials = random.choice(members, _TRIAL_QUERIES, replace=False)
        self._lock = ProcessLock()
        self._engines: dict[int, tuple[Engine, float]] = {}

        faiss, pairs = load_faiss(), -(-space.columns // 2)
        self.index = faiss.index_factory(2 * pairs, f"IVF{self.count},PQ{pairs}x4fsr")
        self.index.pq.cp.niter = _ITERATIONS
        # GNU OpenMP's threads belong to the thread that first asks for them, which then hangs in a forked
        # child. So the build has a thread that ends with it, and this one waits, where Ctrl-C can reach it.
        with ThreadPoolExecutor(1, "nearwise", faiss.omp_set_num_threads, (threads,)) as builder:
            self._build(sample, lambda *call: builder.submit(*call).result(), threads)

    def _build(self, sample: np.ndarray, call: Callable[..., Any], threads: int) -> None:
        """Every `call` is short. faiss's own k-means would be one long one."""
        index, nearest = self.index, self.index.quantizer
        cost = index.d * (50.0 + self.count / 15) / threads  # of placing one row

        def blocks(rows: np.ndarray) -> Iterator[np.ndarray]:
            return (rows[some] for some in split(len(rows), cost, 1, fewest=_ROWS_AT_ONCE))

        vectors = np.concatenate([self.vectors(some) for some in blocks(sample)])
        centres = np.random.default_rng(0).choice(vectors, self.count, replace=False)
        for _ in range(_ITERATIONS):
            call(nearest.add, centres)
            owners = np.concatenate([call(nearest.assign, some, 1)[:, 0] for some in blocks(vectors)])
            nearest.reset()
            sizes = np.bincount(owners, minlength=self.count).astype(np.float32)
            shares = sparse.csc_array(
                (1 / sizes[owners], owners, np.arange(len(owners) + 1)), (self.count, len(owners))
            )
            centres = np.where(sizes[:, None] > 0, shares @ vectors, centres)
        call(nearest.add, centres)
        call(index.train, vectors[:: 1 + len(vectors) // _ROWS_FOR_CODES])  # only the codes are left to learn
        for some in blocks(self.members):
            call(index.add_with_ids, self.vectors(self.space.sample(some)), some.astype(np.int64))

    def vectors(self, points: np.ndarray) -> np.ndarray:
        """Points as faiss takes them: float32 near the origin, in an even number of columns."""
        offsets = points - self._centre
        lengths = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
        vectors = np.zeros((len(points), self.index.d), np.float32)
        vectors[:, : points.shape[1]] = offsets / np.maximum(self._typical, lengths / _OUTLYING)[:, None]
        return vectors

    def engine_for(
        self, k: int, recall: float, exact: Engine, rehearse: Rehearse, threads: int
    ) -> tuple[Engine, float]:
        """The cheapest engine found that reaches `recall`, which may be `exact`, and what it reached."""
        with self._lock:
            if k not in self._engines:
                self._engines[k] = self._tune(k, recall, exact, rehearse, threads)
            return self._engines[k]

    def _tune(
        self, k: int, wanted: float, exact: Engine, rehearse: Rehearse, threads: int
    ) -> tuple[Engine, float]:
        if 8 * k > len(self.members):
            return exact, 1.0
        trials = self._trials[: max(100, _TRIAL_NEIGHBOURS // k)]

        def others(engine: Engine) -> np.ndarray:
            """Each trial row's distances to its k nearest, itself left out."""
            blocks = run_blocks(lambda some: rehearse(engine, trials[some], k + 1), len(trials), 1e5, threads)
            return np.concatenate(blocks)[:, 1:]

        kth = others(exact)[:, -1:]
        recalls: dict[Effort, float] = {}

        def recall(effort: Effort) -> float:
            if effort not in recalls:  # a row as near as the true k-th is as good as it
                recalls[effort] = float(np.mean(others(Approximate(self, effort, exact)) <= kth))
            return recalls[effort]

        def cost(effort: Effort) -> float:
            return Approximate(self, effort, exact).cost(k)

        # Double whichever number buys more recall for its cost, then take back what the last step overshot.
        effort = before = Effort(1, 1)
        while recall(effort) < wanted:
            steps = [
                Effort(2 * effort.clusters, effort.surplus),
                Effort(effort.clusters, 2 * effort.surplus + k // 2),
            ]
            before, effort = (
                effort,
                max(
                    steps,
                    key=lambda step: (recall(step) - recall(effort) + 1e-4) / (cost(step) - cost(effort)),
                ),
            )
            if effort.clusters > self.count // 2 or effort.surplus > len(self.members) // 20:
                return exact, 1.0
        for _ in range(3):
            middle = Effort(*((low + high + 1) // 2 for low, high in zip(before, effort)))
            before, effort = (before, middle) if recall(middle) >= wanted else (middle, effort)
        return Approximate(self, effort, exact), recall(effort)


class Approximate(Engine):
    """Measures the rows that faiss nominates with one `Effort`."""

    name = "approximate"
    fewest_queries = 256

    def __init__(self, clusters: Clusters, effort: Effort, exact: Engine) -> None:
        self._clusters, self._effort, self.fallback = clusters, effort, exact
        self.most_queries = min(4096, 1 + (1 << 21) // effort.surplus)

    def cost(self, k: int) -> float:
        clusters, columns = self._clusters, self._clusters.space.columns
        per_cluster = columns * (8.0 + 0.012 * len(clusters.members) / clusters.count)
        nominating = (k + self._effort.surplus) * (120.0 + 0.4 * columns)
        return 0.03 * clusters.count * columns + self._effort.clusters * per_cluster + nominating

    def search(self, batch: Batch, stripe: Stripe = WHOLE) -> np.ndarray:
        clusters = self._clusters
        vectors = clusters.vectors(clusters.space.locate(batch.queries, np.float64).points)
        settings = load_faiss().SearchParametersIVF(nprobe=self._effort.clusters)
        with _one_faiss_thread():
            _, rows = clusters.index.search(
                vectors, batch.collector.k + self._effort.surplus, params=settings
            )
        is_listed = rows >= 0  # faiss pads with -1
        nominate_pairs(np.nonzero(is_listed)[0].copy(), rows[is_listed].astype(np.int32), batch)
        return np.full(len(rows), np.inf)  # only a query with fewer than k rows goes to the exact engine
