"""One query after another. The driver's set-up takes several times as long as such a search."""

import numpy as np

from nearwise.runtime import bound, read_only
from nearwise.search.driver import Found, Wanted, terms_of
from nearwise.search.kernels.batch import Engine
from nearwise.search.kernels.collector import finish
from nearwise.search.rows import surely_fine_below
from nearwise.search.snapshot import Snapshot

QUICK = 1e5  # nanoseconds: a longer search can afford the driver, and may want its threads


class SingleSearch:
    """Finds the k nearest into arrays that are made once, so it serves one thread at a time."""

    def __init__(self, snapshot: Snapshot, wanted: Wanted) -> None:
        terms, query = terms_of(snapshot, wanted), np.zeros((1, snapshot.rows.shape[1]))
        collector = terms.collector(terms.room, np.empty(1))
        self._snapshot = snapshot
        self._batch = snapshot.batch(
            query, snapshot.unit_scales(read_only(query), 1), collector, wanted.each_twin
        )
        self._finish = bound(finish, collector, terms.fewest, terms.underflow)
        self._engine: Engine | None = None
        self.found = Found(collector.starts[:-1], collector.sizes, *collector.entries)

    def run(self, query: np.ndarray) -> bool:
        """Fill in `found`. False leaves anything out of the ordinary to the driver."""
        snapshot, batch, collector = self._snapshot, self._batch, self._batch.collector
        if collector.spare:
            return False
        batch.queries[:] = query
        if not np.maximum.reduce(np.abs(batch.queries), None) < surely_fine_below(query.dtype):
            return False
        snapshot.metric.check(batch.queries, "X")
        if len(batch.query_scales):
            batch.query_scales[:] = snapshot.unit_scales(read_only(batch.queries), 1)
            batch.queries[:] *= batch.query_scales
        collector.bounds[0], collector.sizes[0], collector.counts[0] = np.inf, 0, 0
        engine = snapshot.engines(1, min(collector.k, len(self.found.rows)), 1)[0]
        if engine is not self._engine:
            self._search, self._engine = engine.bind(batch), engine
        return self._search() is None and self._finish() == (0, -1)
