"""The approximate engine: it measures the rows that faiss nominates."""

import math
from typing import NamedTuple

import numpy as np

from nearwise.search import costs
from nearwise.search.engines.approximate.clusters import Clusters
from nearwise.search.engines.scan import nominate_pairs
from nearwise.search.kernels.batch import WHOLE, Batch, Engine, Stripe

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
        codes = self.effort.probes * len(clusters.members) / clusters.count
        return (
            costs.APPROXIMATE_CENTRE * clusters.count * columns
            + costs.APPROXIMATE_TABLE.at(columns)
            + costs.APPROXIMATE_CODE.at(columns) * codes
            + costs.APPROXIMATE_CANDIDATE.at(columns) * self.effort.candidates
        )

    def search(self, batch: Batch, stripe: Stripe = WHOLE) -> np.ndarray:
        rows = self._clusters.candidates(batch.queries, self.effort.probes, self.effort.candidates)
        is_listed = rows >= 0
        nominate_pairs(np.nonzero(is_listed)[0].copy(), rows[is_listed].astype(np.int32), batch)
        return np.full(len(rows), self.effort.farthest)
