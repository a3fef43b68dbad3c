"""One query after another. The driver's set-up takes several times as long as such a search."""

import numpy as np

from nearwise.search.collector import finish, new_collector
from nearwise.search.driver import Found, Wanted, terms_of
from nearwise.search.rows import LARGEST_VALUE
from nearwise.search.snapshot import Snapshot

_QUICK = 1e5  # nanoseconds: a longer search can afford the driver, and may want its threads


class SingleSearch:
    """Finds the k nearest into arrays that are made once, so it serves one thread at a time."""

    def __init__(self, snapshot: Snapshot, wanted: Wanted) -> None:
        self._snapshot, self._each_twin = snapshot, wanted.each_twin
        self._terms = terms = terms_of(snapshot, wanted)
        self._collector = collector = new_collector(terms.room, np.empty(1), terms.k, terms.leeway)
        self.found = Found(collector.starts[:-1], collector.sizes, *collector.entries)

    def run(self, query: np.ndarray) -> bool:
        """Fill in `found`. False leaves anything out of the ordinary, errors too, to the driver."""
        snapshot, collector, terms = self._snapshot, self._collector, self._terms
        if collector.spare or not snapshot.is_quicker_than(_QUICK, terms.k):
            return False
        if not float(np.maximum.reduce(np.abs(query), None)) <= LARGEST_VALUE:
            return False
        collector.bounds[0], collector.sizes[0], collector.counts[0] = np.inf, 0, 0
        batch = snapshot.batch(query, snapshot.unit_scales(query, 1), collector, self._each_twin)
        is_sure = snapshot.engines(1, terms.k, 1)[0].search(batch) is None
        return is_sure and finish(collector, terms.fewest, terms.underflow) == (0, -1)
