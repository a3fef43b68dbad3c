"""Starting a search for many neighbours from a bound that a sample of the rows suggests.

Without one, about k ln(n / k) rows are kept before the bound settles. A starting bound that proves too low
costs a second search of that query, never a wrong answer.
"""

import math

import numpy as np

from nearwise.search.kernels.batch import WHOLE, Batch, Engine, RowLinks, Stripe
from nearwise.search.kernels.collector import new_collector

_DEVIATIONS = 3.0


class Seeded(Engine):
    """`sampled` searches a random sample of one in `thinning` of the engine's rows."""

    def __init__(self, engine: Engine, sampled: Engine, thinning: int) -> None:
        self.fallback, self._engine, self._sampled, self._thinning = engine, engine, sampled, thinning
        self.fewest_queries, self.most_queries = engine.fewest_queries, engine.most_queries

    def cost(self, k: int) -> float:
        return self._engine.cost(k)

    def order(self, queries: np.ndarray, scales: np.ndarray, threads: int) -> np.ndarray | None:
        return self._engine.order(queries, scales, threads)

    def search(self, batch: Batch, stripe: Stripe = WHOLE) -> np.ndarray:
        collector = batch.collector
        # The sample holds a Poisson number of the k nearest: go well past its mean.
        expected = collector.k / self._thinning
        rank = math.ceil(expected + _DEVIATIONS * math.sqrt(expected) + 1)
        trial = new_collector(rank, collector.bounds.copy(), rank, collector.leeway)
        alone = RowLinks(batch.links.next_twin[:0], batch.links.removed)
        self._sampled.search(batch._replace(collector=trial, links=alone))
        collector.bounds[:] = trial.bounds
        self._engine.search(batch)
        return trial.bounds
