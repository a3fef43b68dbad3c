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
    then by id, and are the same for every exact algorithm, batch size and number of threads. Any number
    of threads may query an index, also while rows are added or removed. ``len(index)`` counts its rows.

    Parameters
    ----------
    X : array, data frame, sparse matrix or PyTorch tensor of shape (rows, columns)
        The rows, whose ids are 0, 1, 2 and so on. They are copied, unless they are a read-only
        memory map. If they are a data frame, the columns of later data frames are matched by name.
    metric : str or callable, default="euclidean"
        These are compiled, and fast on dense rows:

        - "euclidean" ("l2"), "sqeuclidean", "manhattan" ("l1", "cityblock"), "chebyshev" ("infinity"),
          "minkowski" ("p"), "cosine" and "seuclidean", which all take column weights.
        - "mahalanobis" and "hamming".
        - "haversine", from latitude and longitude in radians to an angle in radians.

        With these, every pair of a query and a row is measured:

        - "braycurtis", "canberra", "correlation" and "nan_euclidean".
        - On bits: "dice", "jaccard", "rogerstanimoto", "russellrao", "sokalmichener", "sokalsneath", "yule".
        - A function of two rows, or a scikit-learn `DistanceMetric`.

        With "precomputed", each query is a list of its distances to the rows.
    p : float, default=2
        The power of "minkowski": any value above 0, infinity included. Other metrics ignore it.
    algorithm : {"auto", "brute", "kd_tree", "ball_tree", "approximate"}, default="auto"
        The first four are exact, and differ in speed alone. "auto" chooses among them from the data
        and the number of queries. Nothing is built before the first query. "approximate" may miss
        neighbours. It needs faiss, dense rows, and "euclidean", "sqeuclidean", "seuclidean" or "cosine".
    n_jobs : int or None, default=None
        The number of threads. None is as many as the process may use, or one inside a worker of a pool.
        -1 is every core, and -2 all but one.
    device : "cpu", "cuda" or "cuda:N", default="cpu"
        A GPU gives the same answers, by brute force. It needs PyTorch, and takes the same rows and
        metrics as "approximate".
    metric_params : dict or None, default=None
        Column weights ``w``; the variances ``V`` for "seuclidean"; the covariance matrix ``V`` or its
        inverse ``VI`` for "mahalanobis"; or keywords for a function.
    recall : float, default=0.95
        For "approximate": the share of the true neighbours to find, above 0 and below 1.

    Attributes
    ----------
    n_features : int
        The number of columns.
    engine : str
        What answers queries at present.
    recall_ : dict
        For "approximate": the measured recall, by k.

    References
    ----------
    J. L. Bentley (1975). Multidimensional binary search trees used for associative searching.
    Communications of the ACM 18(9), 509-517.

    S. M. Omohundro (1989). Five balltree construction algorithms. Technical report TR-89-063,
    International Computer Science Institute.

    H. Jégou, M. Douze and C. Schmid (2011). Product quantization for nearest neighbor search. IEEE
    Transactions on Pattern Analysis and Machine Intelligence 33(1), 117-128.

    Examples
    --------
    >>> index = Index([[0, 0], [3, 4], [6, 8]])
    >>> index.query([[0, 0]], k=2)
    (array([[0., 5.]]), array([[0, 1]]))
    >>> index.add([[0, 1]])
    array([3])
    >>> index.remove([0])
    >>> distances, ids = index.query_radius([[0, 0]], 5)
    >>> distances[0], ids[0]
    (array([1., 5.]), array([3, 1]))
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
        """What answers queries at present: "scan" until something is built, then an algorithm's name.

        It is always "brute" for sparse rows, and for metrics that are not compiled.
        """
        return self._store.snapshot.engine_name

    @property
    def recall_(self) -> dict[int, float]:
        """For "approximate": for each k, the recall measured for the latest search. It is 1 if exact."""
        return self._store.snapshot.recalls

    def query(self, Q: ArrayLike, k: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Find the `k` rows nearest to each query.

        Parameters
        ----------
        Q : array, data frame, sparse matrix or tensor of shape (queries, columns)
            The queries. A single one is a table of one row.
        k : int, default=1
            How many to find, from 1 to ``len(index)``.

        Returns
        -------
        distances : ndarray of float64, of shape (queries, k)
            Nearest first. Equally distant rows are in order of id.
        ids : ndarray of int64, of the same shape
            The rows at those distances.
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
        """Find the rows within a radius of each query, the boundary included.

        Parameters
        ----------
        Q : array, data frame, sparse matrix or tensor of shape (queries, columns)
            The queries. A single one is a table of one row.
        r : float or array of shape (queries,)
            One radius, or one for each query.

        Returns
        -------
        distances : ndarray of shape (queries,)
            Holds an array of float64 for each query, nearest first.
        ids : ndarray of shape (queries,)
            Holds an array of int64 for each query: the rows at those distances.
        """
        threads = count_threads(self.n_jobs)
        return within(*self._store.prepare(Q, "Q", 1, threads), r, threads).per_query()

    def add(self, rows: ArrayLike) -> np.ndarray:
        """Add rows, which the next query will see.

        Parameters
        ----------
        rows : array, data frame, sparse matrix or tensor of shape (rows, columns)
            They are copied. Precomputed distances cannot be added to.

        Returns
        -------
        ndarray of int64, of shape (rows,)
            Their ids, which continue from the highest id ever given.
        """
        return self._store.add(rows, "rows", count_threads(self.n_jobs))

    def remove(self, ids: ArrayLike) -> None:
        """Remove rows. The others keep their ids, and no id is given out again.

        Parameters
        ----------
        ids : int or array of int
            The rows to remove.

        Raises
        ------
        ValueError
            If the index has no row with one of the ids. Nothing is removed then.
        """
        self._store.remove(ids, count_threads(self.n_jobs))

    def _export(self) -> dict[str, Any]:
        return {**self._store.export(), "n_jobs": self.n_jobs}

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Self:
        index = cls.__new__(cls)
        index.n_jobs = state["n_jobs"]
        index._store = RowStore.restore(state, count_threads(index.n_jobs))
        return index
