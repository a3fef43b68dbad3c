"""Running a search: queries are cut into batches, and each batch's neighbours are handed on as found.

No step holds more than a batch's worth, so a vote over any number of queries needs no list of all
their neighbours.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nearwise.metrics.scorer import SAFE_LOW, SQUARED_EUCLIDEAN
from nearwise.runtime.threads import run_each, split
from nearwise.search.arrays import take_rows
from nearwise.search.collector import finish, new_collector
from nearwise.search.snapshot import Snapshot

TIE_TOLERANCE = 1e-9  # in a vote, distances this close, relatively, are equal
_BATCH_ENTRIES = 1 << 19  # neighbours, or values of queries, in one batch


class Wanted(NamedTuple):
    k: int = 0  # 0 for every row within the radius
    radius: Any = np.inf  # one for all queries, or an array with one each
    ties: bool = False  # also the rows as far away as the k-th
    each_twin: bool = True  # if not, identical rows are listed, and counted towards k, once
    allow_fewer: bool = False  # than k, where a rare metric leaves some distances undefined


class Found(NamedTuple):
    """The neighbours of some queries, nearest first: for query i, `sizes[i]` entries from `starts[i]`."""

    starts: np.ndarray
    sizes: np.ndarray
    distances: np.ndarray
    rows: np.ndarray  # positions in the snapshot


# Is given the positions of some queries, as a slice or an array, and their neighbours. Called from
# several threads at once, and for each query once.
Deliver = Callable[[Any, Found], None]


def search(snapshot: Snapshot, queries: Any, wanted: Wanted, deliver: Deliver, threads: int) -> None:
    """Find the wanted neighbours of checked queries."""
    count, columns = queries.shape
    if not count:
        return
    k = wanted.k
    if not wanted.each_twin:
        k = min(k, snapshot.distinct_count)
    engines = snapshot.engines(count, k or 16, threads)
    scales = snapshot.unit_scales(queries, threads)
    # Ties and radii need a guess at the room. A query that overflows it is searched once more.
    room = min(k + 8 + k // 4 if wanted.ties else k or 128, snapshot.count)
    leeway = 1.0 + TIE_TOLERANCE if wanted.ties else 1.0
    formula = snapshot.metric.formula
    may_lack = wanted.allow_fewer and formula is None and snapshot.metric.name != "precomputed"
    fewest = min(k, 1) if may_lack else k
    underflow = SAFE_LOW if formula is not None and formula.kind == SQUARED_EUCLIDEAN else np.nan

    def collect(positions: Any, rooms: np.ndarray, bounds: np.ndarray, k: int) -> None:
        collector = new_collector(rooms, bounds, k, leeway if k else 1.0)
        some_scales = scales[positions] if len(scales) else scales
        batch = snapshot.batch(take_rows(queries, positions), some_scales, collector, wanted.each_twin)
        for engine in engines:
            engine.search(batch)
        sizes = np.empty(len(rooms), np.int64)
        overflowed, unsound = finish(collector, fewest, underflow, sizes)
        found = Found(collector.starts[:-1], sizes, collector.distances, collector.ids)
        if unsound >= 0:
            raise _unsound(snapshot, found, unsound, _listed(positions)[unsound], fewest)
        if not overflowed:
            deliver(positions, found)
            return
        positions, fits = _listed(positions), sizes >= 0
        if fits.any():
            deliver(positions[fits], found._replace(starts=found.starts[fits], sizes=sizes[fits]))
        # The first pass has left the final bound, and counted at least the rows within it.
        again = np.flatnonzero(~fits)
        needs = collector.counts[again]
        for some in np.split(again, np.flatnonzero(np.diff(np.cumsum(needs) // _BATCH_ENTRIES)) + 1):
            collect(positions[some], collector.counts[some], collector.bounds[some], 0)

    def run(block: slice) -> None:
        positions = block if order is None else order[block]
        rooms, bounds = np.empty(block.stop - block.start, np.int64), np.empty(block.stop - block.start)
        rooms[:], bounds[:] = room, wanted.radius[positions] if is_radius_each else wanted.radius
        collect(positions, rooms, bounds, k)

    main, is_radius_each = engines[0], isinstance(wanted.radius, np.ndarray)
    is_dense = isinstance(queries, np.ndarray)
    order = main.order(queries, scales, threads) if is_dense else None
    widest = max(room, columns if is_dense or snapshot.is_native else 1)
    most = min(main.most_queries, 1 + _BATCH_ENTRIES // widest)
    cost = sum(engine.cost(room) for engine in engines)
    run_each(run, split(count, cost, threads, main.fewest_queries, most), threads)


def _listed(positions: Any) -> np.ndarray:
    return np.arange(positions.start, positions.stop) if isinstance(positions, slice) else positions


def _unsound(snapshot: Snapshot, found: Found, query: int, position: int, k: int) -> ValueError:
    """Why a query's neighbours are no answer."""
    size = found.sizes[query]
    if 0 <= size < k and snapshot.metric.name == "precomputed":
        return ValueError(
            f"{k} neighbors per samples are required, but some samples have only {size} in the "
            f"precomputed graph: see query {position}. Ask for fewer, or recompute the graph with more."
        )
    if 0 <= size < k and snapshot.metric.formula is None:
        return ValueError(
            f"Query {position} has a defined {snapshot.metric.name!r} distance to only {size} of the "
            f"rows, and {k} neighbours are needed."
        )
    return ValueError(f"A distance from query {position} is out of the range of float64. Rescale the data.")
