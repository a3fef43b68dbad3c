"""`Index`: exact nearest-neighbour search over rows of numbers."""

import numbers
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from nearwise.runtime import count_threads
from nearwise.search.lists import nearest, within
from nearwise.search.planner import Settings
from nearwise.search.single import QUICK
from nearwise.search.store import RowStore
from nearwise.storage import Saveable


class Index(Saveable):
    """Finds the rows nearest to a query, exactly.

    Distances are computed in float64 from the values given. Neighbours are ordered by distance and
    then by id, and are the same for every algorithm, batch size and number of threads. Any number
    of threads may query an index, also while rows are added or removed.

    Parameters
    ----------
    X : array or sparse matrix of shape (rows, columns)
        The rows, whose ids are 0, 1, 2 and so on. They are copied, unless they are a read-only
        memory map. If they are a data frame, the columns of later data frames are matched by name.
    metric : str or callable
        "euclidean", "manhattan", "chebyshev", "minkowski", "cosine", or any other name that
        scikit-learn's neighbours accept.
    p : float
        The power of the Minkowski metric: any value above 0, infinity included.
    algorithm : {"auto", "brute", "kd_tree", "ball_tree", "approximate"}
        The first four are exact, and differ in speed alone. "auto" chooses among them from the data
        and the number of queries. Nothing is built before the first query.
    n_jobs : int or None
        Threads. None is as many as the process may use, or one inside a worker of a pool.
    device : "cpu", "cuda" or "cuda:N"
        A GPU gives the same answers, for Euclidean and cosine distance.
    metric_params : dict or None
        Feature weights ``w``; ``V`` for "seuclidean"; ``V`` or ``VI`` for "mahalanobis".
    recall : float
        For "approximate": the share of the true neighbours to find.

    Examples
    --------
    >>> index = Index([[0, 0], [3, 4], [6, 8]])
    >>> index.query([[0, 0]], k=2)
    (array([[0., 5.]]), array([[0, 1]]))
    """

    def __init__(
        self,
        X: ArrayLike,
        metric: str | Callable[..., float] = "euclidean",
        p: float | None = 2,
        algorithm: str = "auto",
        n_jobs: int | None = None,
        device: str = "cpu",
        *,
        metric_params: Mapping[str, Any] | None = None,
        recall: float = 0.95,
    ) -> None:
        self.n_jobs = n_jobs
        self._store = RowStore(
            X, Settings(metric, p, metric_params, algorithm, device, recall), count_threads(n_jobs)
        )

    def __len__(self) -> int:
        return self._store.snapshot.count

    def __repr__(self) -> str:
        metric = self._store.snapshot.metric.name
        return f"<Index of {len(self):,} rows x {self.n_features:,} columns, metric={metric!r}>"

    @property
    def n_features(self) -> int:
        """The number of columns."""
        return self._store.snapshot.rows.shape[1]

    @property
    def engine(self) -> str:
        """What answers queries at present: "scan" until something is built, then an algorithm's name."""
        return self._store.snapshot.engine_name

    @property
    def recall_(self) -> dict[int, float]:
        """For "approximate": for each k, the recall measured for the latest search. It is 1 if exact."""
        return self._store.snapshot.recalls

    def query(self, Q: ArrayLike, k: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """The distances (float64) and ids (int64) of the `k` rows nearest to each row of `Q`.

        Both have the shape (queries, k), nearest first.
        """
        if not isinstance(k, numbers.Integral) or isinstance(k, bool) or k < 1:
            raise ValueError(f"k must be a whole number of at least 1, not {k!r}.")
        # Reading the limits on threads would be a good part of such a search.
        is_quick = getattr(Q, "shape", ())[:1] == (1,) and self._store.snapshot.is_quicker_than(QUICK, k)
        threads = 1 if is_quick else count_threads(self.n_jobs)
        snapshot, queries = self._store.prepare(Q, "Q", int(k), threads)
        if k > snapshot.count:
            raise ValueError(f"Cannot find k = {k} neighbours among {snapshot.count} rows.")
        return nearest(snapshot, queries, int(k), threads)

    def query_radius(self, Q: ArrayLike, r: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The distances and ids of the rows within `r` of each row of `Q`, the boundary included.

        `r` is one radius, or one for each query. Both results hold one array for each query,
        nearest first.
        """
        threads = count_threads(self.n_jobs)
        return within(*self._store.prepare(Q, "Q", 1, threads), r, threads).per_query()

    def add(self, rows: ArrayLike) -> np.ndarray:
        """Add rows, and return their ids. These continue from the highest id ever given."""
        return self._store.add(rows, "rows", count_threads(self.n_jobs))

    def remove(self, ids: ArrayLike) -> None:
        """Remove the rows with these ids. Other rows keep theirs. If an id is unknown, nothing is removed."""
        self._store.remove(ids, count_threads(self.n_jobs))

    def _export(self) -> dict[str, Any]:
        return {**self._store.export(), "n_jobs": self.n_jobs}

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Self:
        index = cls.__new__(cls)
        index.n_jobs = state["n_jobs"]
        index._store = RowStore.restore(state, count_threads(index.n_jobs))
        return index
