"""The approximate engine: it measures the rows that faiss nominates."""

import math
from typing import NamedTuple

import numpy as np

from nearwise.search.approximate.clusters import CENTRE_COST, Clusters
from nearwise.search.batch import WHOLE, Batch, Engine, Stripe
from nearwise.search.scan import nominate_pairs

# Nanoseconds, as a fixed part and a part for each column.
_TABLE_COST = 1000.0, 25.0  # to make a query's look-up table
_CODE_COST = 2.0, 0.016  # to read one row's code
_CANDIDATE_COST = 150.0, 0.4  # to keep and measure one candidate

_BATCH_BYTES = 1 << 24
_COLUMN_BYTES, _ENTRY_BYTES = 80, 64  # that a query takes for a column, and for a probe or candidate


class Effort(NamedTuple):
    """How hard a search looks."""

    probes: int  # clusters read for each query
    candidates: int  # rows nominated for each query
    farthest: float = math.inf  # a query whose k-th row is farther than this goes to the exact engine


class Approximate(Engine):
    name = "approximate"
    fewest_queries = 256

    def __init__(self, clusters: Clusters, effort: Effort, exact: Engine) -> None:
        self._clusters, self.effort, self.fallback = clusters, effort, exact
        size = _COLUMN_BYTES * clusters.space.columns + _ENTRY_BYTES * (effort.probes + effort.candidates)
        self.most_queries = min(4096, 1 + _BATCH_BYTES // size)

    def cost(self, k: int) -> float:
        clusters, columns = self._clusters, self._clusters.space.columns
        table, code, candidate = (
            fixed + each * columns for fixed, each in (_TABLE_COST, _CODE_COST, _CANDIDATE_COST)
        )
        codes = self.effort.probes * len(clusters.members) / clusters.count
        return (
            CENTRE_COST * clusters.count * columns + table + codes * code + self.effort.candidates * candidate
        )

    def search(self, batch: Batch, stripe: Stripe = WHOLE) -> np.ndarray:
        rows = self._clusters.candidates(batch.queries, self.effort.probes, self.effort.candidates)
        is_listed = rows >= 0
        nominate_pairs(np.nonzero(is_listed)[0].copy(), rows[is_listed].astype(np.int32), batch)
        return np.full(len(rows), self.effort.farthest)
