"""Metrics that our engines do not know: a tile of distances at a time, from SciPy or a callable."""

from typing import Any

import numpy as np
from scipy import sparse

BOOLEAN_NAMES = {"dice", "jaccard", "rogerstanimoto", "russellrao", "sokalmichener", "sokalsneath", "yule"}
PAIRWISE_NAMES = frozenset(
    {*BOOLEAN_NAMES, "braycurtis", "canberra", "correlation", "nan_euclidean", "precomputed"}
)


def is_distance_object(metric: Any) -> bool:
    """Whether this is one of scikit-learn's `DistanceMetric` objects."""
    return hasattr(metric, "pairwise")


def unpacked(table: Any, stays_sparse: bool) -> Any:
    """Rows as `distance_tile` takes them: dense float64, or a list of sparse rows."""
    if stays_sparse:
        return [sparse.csr_matrix(table[[row]]) for row in range(table.shape[0])]
    return np.asarray(table.toarray() if sparse.issparse(table) else table, np.float64)


def distance_tile(metric: Any, params: dict[str, Any], queries: Any, rows: Any) -> np.ndarray:
    """The distance from each query to each row, both `unpacked`. NaN means that the pair has none."""
    from scipy.spatial.distance import cdist  # slow to import, and seldom needed

    if isinstance(rows, list):
        return np.array([[metric(query, row, **params) for row in rows] for query in queries], np.float64)
    if is_distance_object(metric):
        return metric.pairwise(queries, rows).astype(np.float64, copy=False)
    if metric == "nan_euclidean":
        return _nan_euclidean(queries, rows, **params)
    if metric in BOOLEAN_NAMES:
        queries, rows = queries != 0, rows != 0
    # SciPy dropped the name sokalmichener because it is the same function.
    tile = cdist(queries, rows, "rogerstanimoto" if metric == "sokalmichener" else metric, **params)
    if metric in ("braycurtis", "dice", "sokalsneath"):  # 0 / 0 for two rows of zeros, which are identical
        tile[np.ix_(~queries.any(axis=1), ~rows.any(axis=1))] = 0.0
    return tile


def _nan_euclidean(queries: np.ndarray, rows: np.ndarray, missing_values: float = np.nan) -> np.ndarray:
    """Euclidean distance over the columns that both have, scaled up to all columns."""
    queries, rows = (np.where(each == missing_values, np.nan, each) for each in (queries, rows))
    lengths, shared = np.zeros((2, len(queries), len(rows)))
    for query_column, row_column in zip(queries.T, rows.T):
        differences = query_column[:, None] - row_column
        is_known = ~np.isnan(differences)
        np.hypot(lengths, differences, out=lengths, where=is_known)
        shared += is_known
    with np.errstate(divide="ignore", invalid="ignore"):
        return lengths * np.sqrt(rows.shape[1] / shared)
