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

    Parameters
    ----------
    X : Dask array or data frame of shape (rows, columns)
        The rows, whose ids are their positions, counted through all partitions from 0.
    metric, p, algorithm, metric_params
        As in `nearwise.Index`, but for "precomputed" and "approximate".
    n_jobs : int or None
        The threads of each task. None is one: a worker runs a task on each of its own threads.
    shard_size : int or None
        The most rows in a shard. With None, as many as make 1 GiB of float64.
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
        """The distances (float64) and ids (int64) of the `k` rows nearest to each row of `Q`.

        Both have the shape (queries, k), nearest first. They are Dask arrays if `Q` is a Dask collection.
        """
        check_count(k, "k")
        if k > len(self):
            raise ValueError(f"Cannot find k = {k} neighbours among {len(self)} rows.")
        distances, ids = self._rows.nearest(self._rows.queries(Q, "Q"), int(k))
        return distances, ids

    def query_radius(self, Q: Any, r: float) -> tuple[Any, Any]:
        """The distances and ids of the rows within one radius `r` of each row of `Q`, nearest first.

        Both hold an array for each query. They are Dask arrays if `Q` is a Dask collection.
        """
        if getattr(r, "ndim", 0) or isinstance(r, list | tuple):
            raise ValueError("On a cluster, r is one radius for all queries.")
        radius = checked_radius(r, -1)
        distances, ids = self._rows.within(self._rows.queries(Q, "Q"), radius)
        return distances, ids
