"""Running a search: queries are cut into batches, and each batch's neighbours are handed on as found.

No step holds more than a batch's worth, so a vote over any number of queries needs no list of all
their neighbours.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nearwise.metrics import SAFE_LOW
from nearwise.runtime import RowError, count_stripes, run_each, split, take_rows
from nearwise.search.engines.striped import Striped
from nearwise.search.kernels.batch import Engine
from nearwise.search.kernels.collector import Collector, finish, in_order, new_collector
from nearwise.search.kernels.twins import NO_TWINS
from nearwise.search.snapshot import Snapshot

TIE_TOLERANCE = 1e-9  # in a vote, distances this close, relatively, are equal
_BATCH_ENTRIES = 1 << 19  # neighbours, or values of queries, in one batch
_MOST_TIES, _MOST_ROOM = 96, 1 << 13  # that room is made for in advance, in a vote and within a radius
_QUERIES_PER_THREAD = 32  # with fewer, threads share the rows and not the queries


class Wanted(NamedTuple):
    k: int = 0  # 0 for every row within the radius
    radius: Any = np.inf  # one for all queries, or an array with one each
    ties: bool = False  # also the rows as far away as the k-th
    each_twin: bool = True  # if not, identical rows are listed once, though each counts towards k
    allow_fewer: bool = False  # than k, where a rare metric leaves some distances undefined
    allow_none: bool = False  # or even none: these rows are one shard of many
    fewest_queries: int = 1  # to deliver at once, where each delivery has a set-up to pay for


class Found(NamedTuple):
    """The neighbours of some queries, nearest first: for query i, `sizes[i]` entries from `starts[i]`."""

    starts: np.ndarray
    sizes: np.ndarray
    distances: np.ndarray
    rows: np.ndarray  # positions in the snapshot


class Terms(NamedTuple):
    """What is wanted, in the terms of a collector and of `finish`."""

    k: int
    room: int  # a guess, for ties and radii: a query that overflows it is searched once more
    leeway: float
    fewest: int
    underflow: float
    copies: np.ndarray

    def collector(self, room: int, bounds: np.ndarray) -> Collector:
        return new_collector(room, bounds, self.k, self.leeway, self.copies)


def terms_of(snapshot: Snapshot, wanted: Wanted) -> Terms:
    k, formula = wanted.k if wanted.each_twin else min(wanted.k, snapshot.count), snapshot.metric.formula
    copies = (NO_TWINS if wanted.each_twin else snapshot.twins).copies
    longest = snapshot.count if wanted.each_twin else snapshot.distinct_count
    may_lack = wanted.allow_fewer and formula is None and not snapshot.metric.definition.is_precomputed
    return Terms(
        k,
        room=min(k + 8 + k // 4 if wanted.ties else k or 128, longest),
        leeway=1.0 + TIE_TOLERANCE if wanted.ties else 1.0,
        fewest=0 if wanted.allow_none else min(k, 1) if may_lack else k,
        underflow=SAFE_LOW if formula is not None and formula.is_squared and not formula.is_unit else np.nan,
        copies=copies,
    )


# Is given the positions of some queries, as a slice or an array, and their neighbours. Called from
# several threads at once, and for each query once.
Deliver = Callable[[Any, Found], None]


def search(snapshot: Snapshot, queries: Any, wanted: Wanted, deliver: Deliver, threads: int) -> None:
    """Find the wanted neighbours of checked queries."""
    if queries.shape[0]:
        _Search(snapshot, queries, wanted, deliver, threads).run()


class _Search:
    def __init__(
        self, snapshot: Snapshot, queries: Any, wanted: Wanted, deliver: Deliver, threads: int
    ) -> None:
        self._snapshot, self._queries, self._wanted = snapshot, queries, wanted
        self._deliver, self._threads = deliver, threads
        self._terms = terms_of(snapshot, wanted)
        self._k, self._room = self._terms.k, self._terms.room
        self._scales = snapshot.unit_scales(queries, threads)
        k = min(self._k, self._room)
        self._main, *self._others = snapshot.engines(queries.shape[0], k, threads, queries)

    def run(self) -> None:
        main, threads, (count, columns) = self._main, self._threads, self._queries.shape
        is_dense = isinstance(self._queries, np.ndarray)
        order = main.order(self._queries, self._scales, threads) if is_dense else None
        widest = max(self._room, columns if is_dense or self._snapshot.is_native else 1)
        most = min(main.most_queries, 1 + _BATCH_ENTRIES // widest)
        cost = main.cost(self._room) + sum(engine.cost(self._room) for engine in self._others)

        fewest = max(main.fewest_queries, self._wanted.fewest_queries)
        stripes = count_stripes(min(count, most) * cost, threads)
        if main.can_stripe and stripes > 1 and count < _QUERIES_PER_THREAD * threads:
            engine: Engine = Striped(main, stripes, threads)
            blocks, threads = split(count, 0.0, 1, most=most), 1
        else:
            engine, blocks = main, split(count, cost, threads, fewest, most)
        run_each(lambda block: self._start(engine, block if order is None else order[block]), blocks, threads)

    def _start(self, engine: Engine, positions: Any) -> None:
        count = positions.stop - positions.start if isinstance(positions, slice) else len(positions)
        room = self._room
        if count > 1 and count * room > 2 * _BATCH_ENTRIES:  # the room has grown since the batch was cut
            for half in np.array_split(_listed(positions), 2):
                self._start(engine, half)
            return
        bounds, radius = np.empty(count), self._wanted.radius
        bounds[:] = radius[positions] if isinstance(radius, np.ndarray) else radius
        self._collect(engine, positions, self._terms.collector(room, bounds))

    def _collect(self, engine: Engine, positions: Any, collector: Collector) -> None:
        scales = self._scales[positions] if len(self._scales) else self._scales
        queries = take_rows(self._queries, positions)
        batch = self._snapshot.batch(queries, scales, collector, self._wanted.each_twin)
        looked = engine.search(batch)
        for other in self._others:
            other.search(batch)
        collector, fewest = in_order(collector), self._terms.fewest
        overflowed, unsound = finish(collector, fewest if looked is None else 0, self._terms.underflow)
        sizes = collector.sizes
        found = Found(collector.starts[:-1], sizes, *collector.entries)
        if unsound >= 0:
            raise _unsound(self._snapshot, found, unsound, _listed(positions)[unsound], fewest)
        is_short = None if looked is None else _is_short(collector, looked)
        if not overflowed and (is_short is None or not is_short.any()):
            self._deliver(positions, found)
            return

        positions, sure = _listed(positions), engine.fallback or engine
        is_short = np.zeros(len(sizes), np.bool_) if is_short is None else is_short
        is_done = (sizes >= 0) & ~is_short
        if is_done.any():
            self._deliver(
                positions[is_done], found._replace(starts=found.starts[is_done], sizes=sizes[is_done])
            )
        if is_short.any():
            self._start(sure, positions[is_short])
        again = np.flatnonzero(~is_done & ~is_short)
        self._collect_overflowed(sure, positions[again], collector.counts[again], collector.bounds[again])
        if 8 * len(again) > len(sizes):  # let the batches still to come learn from this one
            usual = int(1.5 * np.median(collector.counts[again]))
            most = _MOST_TIES + self._k if self._k else _MOST_ROOM
            self._room = max(self._room, min(usual, most, self._snapshot.count))

    def _collect_overflowed(
        self, engine: Engine, positions: np.ndarray, counts: np.ndarray, bounds: np.ndarray
    ) -> None:
        """A list that overflowed has its final bound, and a count of at least the rows within it."""
        edges = np.flatnonzero(np.diff(np.cumsum(counts) // _BATCH_ENTRIES)) + 1
        for some in filter(len, np.split(np.arange(len(counts)), edges)):
            self._collect(engine, positions[some], new_collector(counts[some], bounds[some], 0, 1.0))


def _is_short(collector: Collector, looked: np.ndarray) -> np.ndarray:
    """Which queries want rows from farther away than an engine has looked."""
    return (collector.bounds > looked) | ((collector.bounds == looked) & (collector.counts < collector.k))


def _listed(positions: Any) -> np.ndarray:
    return np.arange(positions.start, positions.stop) if isinstance(positions, slice) else positions


def _unsound(snapshot: Snapshot, found: Found, query: int, position: int, k: int) -> ValueError:
    """Why a query's neighbours are no answer."""
    size = found.sizes[query]
    if 0 <= size < k and snapshot.metric.definition.is_precomputed:
        lack = f"{k} neighbors per samples are required, but some samples have only {size}"
        advice = "Ask for fewer, or recompute the graph with more."
        return RowError(f"{lack} in the precomputed graph: see query ", position, f". {advice}")
    if 0 <= size < k and snapshot.metric.formula is None:
        lack = f"a defined {snapshot.metric.name!r} distance to only {size} of the rows"
        return RowError("Query ", position, f" has {lack}, and {k} neighbours are needed.")
    return RowError("A distance from query ", position, " is out of the range of float64. Rescale the data.")
