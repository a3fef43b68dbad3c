"""Engines that see every distance: for rare and callable metrics, and precomputed matrices."""

from typing import Any

import numpy as np
from scipy import sparse

from nearwise.metrics import Formula, Metric, Pair, distance, unpacked
from nearwise.runtime import checkpoint, kernel
from nearwise.search import costs
from nearwise.search.kernels.batch import WHOLE, Batch, Engine, RowLinks, Stripe, offer
from nearwise.search.kernels.collector import Collector

_TILE = 1 << 19  # distances, or values of the rows, held at once


class Pairwise(Engine):
    """Computes every distance, a tile at a time."""

    most_queries = 256

    def __init__(self, metric: Metric, rows: Any) -> None:
        self._metric, (self._count, self._columns) = metric, rows.shape
        # As in scikit-learn, a function sees sparse rows.
        self._stays_sparse = sparse.issparse(rows) and callable(metric.name)
        if not self._stays_sparse:
            self.most_queries = min(self.most_queries, 1 + _TILE // self._columns)

    def cost(self, k: int) -> float:
        return self._count * (
            costs.PAIRWISE_CALL if callable(self._metric.name) else costs.PAIRWISE_COLUMN * self._columns
        )

    def search(self, batch: Batch, stripe: Stripe = WHOLE) -> None:
        step = 1 + _TILE // max(batch.queries.shape[0], min(self._columns, _TILE))
        metric, queries = self._metric, unpacked(batch.queries, self._stays_sparse)
        for first in range(0, self._count, step):
            checkpoint()
            rows = unpacked(batch.rows[first : first + step], self._stays_sparse)
            if metric.formula is None:
                tile = metric.tile(queries, rows)
            else:  # sparse rows, under a metric that the scorer knows and the inverted index does not
                tile = np.empty((len(queries), len(rows)))
                _measure_tile(metric.formula, queries, rows, tile)
            _offer_tile(np.ascontiguousarray(tile), first, batch.collector, batch.links)


class Precomputed(Engine):
    """Each query is its distances to the rows. A sparse one has no distance where it has no entry."""

    def __init__(self, columns: int) -> None:
        self._columns = columns

    def cost(self, k: int) -> float:
        return costs.PRECOMPUTED_ROW * self._columns + costs.PRECOMPUTED_NEIGHBOUR * k

    def search(self, batch: Batch, stripe: Stripe = WHOLE) -> None:
        queries = batch.queries
        if sparse.issparse(queries):
            starts, rows = queries.indptr.astype(np.int64), queries.indices.astype(np.int64)
            _offer_entries(starts, rows, queries.data, batch.collector, batch.links)
        else:
            _offer_tile(queries, 0, batch.collector, batch.links)


@kernel
def _measure_tile(formula: Formula, queries: np.ndarray, rows: np.ndarray, tile: np.ndarray) -> None:
    columns = rows.shape[1]
    for query in range(len(queries)):
        for row in range(len(rows)):
            pair = Pair(rows, row * columns, 1, 1.0, queries, query * columns, formula.scales)
            tile[query, row] = distance(formula, pair)


@kernel
def _offer_tile(tile: np.ndarray, first: int, collector: Collector, links: RowLinks) -> None:
    for query in range(len(tile)):
        for row in range(tile.shape[1]):
            offer(collector, links, query, tile[query, row], first + row)


@kernel
def _offer_entries(
    starts: np.ndarray, rows: np.ndarray, distances: np.ndarray, collector: Collector, links: RowLinks
) -> None:
    for query in range(len(starts) - 1):
        for entry in range(starts[query], starts[query + 1]):
            offer(collector, links, query, distances[entry], rows[entry])
