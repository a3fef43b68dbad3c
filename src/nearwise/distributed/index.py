"""`Index`: exact search over rows that stay on the workers."""

from collections.abc import Callable, Mapping
from typing import Any

from nearwise.distributed.graph import current_client
from nearwise.distributed.sharded import ShardedRows
from nearwise.runtime import check_count
from nearwise.search import Settings, checked_radius


class Index:
    """`nearwise.Index` for more rows than one machine holds, with the same ids and distances.

    The rows are read at once, and stay on the workers of the current client while the index lives.
    ``len(index)`` counts them. They cannot be added to, removed or saved.

    Parameters
    ----------
    X : Dask array or data frame of shape (rows, columns)
        The rows, whose ids are their positions, counted through all partitions from 0.
    metric : str or callable, default="euclidean"
        Any that `nearwise.Index` lists, except "precomputed".
    p : float, default=2
        The power of "minkowski".
    algorithm : {"auto", "brute", "kd_tree", "ball_tree"}, default="auto"
        How each shard is searched. They differ in speed alone.
    metric_params : dict or None, default=None
        The metric's own parameters, as in `nearwise.Index`.
    n_jobs : int or None, default=None
        The threads of each task. None is one: a worker runs a task on each of its own threads.
    shard_size : int or None, default=None
        The most rows in a shard, the part that one task searches. None is as many as make 1 GiB of float64.

    Attributes
    ----------
    n_features : int
        The number of columns.

    Examples
    --------
    With a `dask.distributed.Client` open:

    >>> import dask.array as da
    >>> X = da.arange(100, chunks=25).reshape(-1, 1)
    >>> index = Index(X)
    >>> index.query([[41.75]], k=2)
    (array([[0.25, 0.75]]), array([[42, 41]]))
    >>> distances, ids = index.query(X)
    >>> ids[:3, 0].compute()
    array([0, 1, 2])
    """

    def __init__(
        self,
        X: Any,
        metric: str | Callable[..., float] = "euclidean",
        p: float | None = 2,
        algorithm: str = "auto",
        n_jobs: int | None = None,
        *,
        metric_params: Mapping[str, Any] | None = None,
        shard_size: int | None = None,
    ) -> None:
        self._rows = ShardedRows(current_client(), X, Settings(metric, p, metric_params, algorithm), n_jobs)
        self._rows.build(self._rows.plans(shard_size))

    def __len__(self) -> int:
        return self._rows.count

    def __repr__(self) -> str:
        return (
            f"<Index of {len(self):,} rows x {self.n_features:,} columns in {len(self._rows.shards):,} "
            f"shards, metric={self._rows.metric!r}>"
        )

    @property
    def n_features(self) -> int:
        """The number of columns."""
        return self._rows.columns

    def query(self, Q: Any, k: int = 1) -> tuple[Any, Any]:
        """Find the `k` rows nearest to each query.

        Parameters
        ----------
        Q : Dask array or data frame, or a table in memory, of shape (queries, columns)
            The queries. Dask queries give Dask arrays, whose computation starts at once. Others give NumPy's.
        k : int, default=1
            How many to find, from 1 to ``len(index)``.

        Returns
        -------
        distances : array of float64, of shape (queries, k)
            Nearest first. Equally distant rows are in order of id.
        ids : array of int64, of the same shape
            The rows at those distances.
        """
        check_count(k, "k")
        if k > len(self):
            raise ValueError(f"Cannot find k = {k} neighbours among {len(self)} rows.")
        distances, ids = self._rows.nearest(self._rows.queries(Q, "Q"), int(k))
        return distances, ids

    def query_radius(self, Q: Any, r: float) -> tuple[Any, Any]:
        """Find the rows within a radius of each query, the boundary included.

        Parameters
        ----------
        Q : Dask array or data frame, or a table in memory, of shape (queries, columns)
            The queries. Dask queries give Dask arrays, whose computation starts at once. Others give NumPy's.
        r : float
            One radius for all the queries.

        Returns
        -------
        distances : array of shape (queries,)
            Holds a NumPy array of float64 for each query, nearest first.
        ids : array of shape (queries,)
            Holds a NumPy array of int64 for each query: the rows at those distances.
        """
        if getattr(r, "ndim", 0) or isinstance(r, list | tuple):
            raise ValueError("On a cluster, r is one radius for all queries.")
        radius = checked_radius(r, -1)
        distances, ids = self._rows.within(self._rows.queries(Q, "Q"), radius)
        return distances, ids
