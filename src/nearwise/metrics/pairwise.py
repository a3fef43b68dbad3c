"""Metrics that our engines do not know: a tile of distances at a time, from SciPy or a callable."""

from typing import Any

import numpy as np
from scipy import sparse


def is_distance_object(metric: Any) -> bool:
    """Whether this is one of scikit-learn's `DistanceMetric` objects."""
    return hasattr(metric, "pairwise")


def unpacked(table: Any, stays_sparse: bool) -> Any:
    """Rows as `Metric.tile` takes them: dense float64, or a list of sparse rows."""
    if stays_sparse:
        return [sparse.csr_matrix(table[[row]]) for row in range(table.shape[0])]
    return np.asarray(table.toarray() if sparse.issparse(table) else table, np.float64)


def scipy_tile(metric: Any, queries: Any, rows: Any, **params: Any) -> np.ndarray:
    """`metric` is one of SciPy's names, a function of two rows, or a `DistanceMetric`."""
    from scipy.spatial.distance import cdist  # slow to import, and seldom needed

    if isinstance(rows, list):
        return np.array([[metric(query, row, **params) for row in rows] for query in queries], np.float64)
    if is_distance_object(metric):
        return metric.pairwise(queries, rows).astype(np.float64, copy=False)
    return cdist(queries, rows, metric, **params)
