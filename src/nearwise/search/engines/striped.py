"""Sharing the rows among threads, for batches with too few queries to share."""

from nearwise.runtime import kernel, run_each
from nearwise.search.kernels.batch import WHOLE, Batch, Engine, Stripe
from nearwise.search.kernels.collector import Collector, empty_like, keep, room_of
from nearwise.search.kernels.sorting import get


class Striped(Engine):
    """Searches each stripe of an engine's rows into a collector of its own, and merges those."""

    def __init__(self, engine: Engine, stripes: int, threads: int) -> None:
        self._engine, self._stripes, self._threads = engine, stripes, threads

    def cost(self, k: int) -> float:
        return self._engine.cost(k)

    def search(self, batch: Batch, stripe: Stripe = WHOLE) -> None:
        whole = batch.collector

        def search_stripe(index: int) -> Collector:
            part = empty_like(whole)
            self._engine.search(batch._replace(collector=part), Stripe(index, self._stripes))
            return part

        # A round at a time, so that later stripes start from tight bounds and few collectors are held.
        for first in range(0, self._stripes, self._threads):
            for part in run_each(search_stripe, range(self._stripes)[first:][: self._threads], self._threads):
                _merge(part, whole)


@kernel
def _merge(part: Collector, whole: Collector) -> None:
    for query in range(len(whole.bounds)):
        for slot in range(part.starts[query], part.starts[query] + part.sizes[query]):
            distance, row = get(part.entries, slot)
            if distance <= whole.bounds[query]:
                keep(whole, query, distance, row)
        if whole.counts[query] >= room_of(whole, query):  # only then can rows that the part let go matter
            whole.counts[query] += part.counts[query] - part.sizes[query]
