"""Deciding when to search approximately, and how hard, from the caller's own queries.

Queries are answered exactly until they would have paid for the build. Half of a sample of them then
sets the effort, and the other half measures its recall. From there on, a random share of each batch is
audited against the exact engine before the batch is answered. A shortfall starts all this again.
"""

import math
import random
from collections import Counter, deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nearwise.metrics import Space
from nearwise.runtime import ProcessLock, run_each, split
from nearwise.search import costs
from nearwise.search.engines.approximate.clusters import Clusters
from nearwise.search.engines.approximate.engine import Approximate, Effort
from nearwise.search.kernels.batch import Batch, Engine, search_once

FEWEST_ROWS = 20_000  # below this, exact search is as fast
_SAMPLE = 1000  # queries to tune on; as many are held out, and as many audits are remembered
_RANKS = 8  # of a query's neighbours, spread over the k, that show how many clusters to read
_MISSED_BY_PROBES = 0.75  # the share of the misses that unread clusters may cause; the codes get the rest
_FEWEST_SPARE = 16  # candidates beyond k
_FARTHEST = 1.05  # times the largest k-th distance in the sample: recall was not measured beyond
_SAME_POINT = 1e-12  # of the k-th distance
_TRIAL_ENTRIES = 1 << 19  # neighbours, centres and values of queries in one block

_AUDITED = 1 / 32  # of all queries
_BATCH_AUDIT, _MOST_AUDITED = 64, 1 / 8  # enough to judge a batch by itself, if within this share of it
_SECOND_AUDIT = 3  # times as many again, where the first is below the recall asked for
_AIM_ERRORS, _ALARM_ERRORS = 3.0, 2.5  # standard errors: tuning aims above the recall, and audits fail below
_INDEPENDENT = 2  # a query's neighbours are missed together, so they count as this many trials at most

_PAYBACK = 2.0  # exact searches must have cost this many times the build and tuning, which may be in vain
_TUNING_COST = 4 * _SAMPLE  # in exact queries
_READING_COST = 12.0  # in exact queries: what a batch of any size pays to read the rows from memory
_LEAST_GAIN = 1.25  # in estimated speed; the estimates are rough


class Request(NamedTuple):
    """A batch of queries, and the means to try some of them."""

    queries: Any
    k: int
    exact: Engine
    batch_for: Callable[[np.ndarray, int], Batch]  # for the k nearest to some queries
    threads: int

    @property
    def size(self) -> int:
        return self.queries.shape[0]

    @property
    def load(self) -> float:
        """The work of an exact search, in queries of a large batch."""
        reading = _READING_COST if self.exact.fewest_queries > 1 else 0.0
        return self.size + reading * min(1.0, self.size / self.threads)  # spare threads share the rows

    @property
    def audits(self) -> float:
        """How many of the queries to audit, on average."""
        alone = min(_BATCH_AUDIT, _MOST_AUDITED * self.size) if self.size >= _BATCH_AUDIT else 0
        return min(max(_AUDITED * self.size, alone), _SAMPLE)

    def is_faster(self, engine: Engine) -> bool:
        """Whether an engine and its audits would beat the exact engine."""
        exact, approximate = self.exact.cost(self.k), engine.cost(self.k)
        auditing = self.audits * (approximate + exact * self.load / self.size)
        return (
            _LEAST_GAIN * (costs.APPROXIMATE_BATCH + self.size * approximate + auditing) < self.load * exact
        )

    def take(self, positions: Any) -> np.ndarray:
        """A dense copy of some of the queries."""
        taken = self.queries[np.asarray(positions)]
        return taken.toarray() if sparse.issparse(taken) else taken


class _Truth(NamedTuple):
    """What the exact engine found for some queries."""

    queries: np.ndarray
    kth: np.ndarray  # distance
    is_row: np.ndarray  # finding itself is no credit to a query, and with X=None it is not even listed
    rows: np.ndarray  # up to _RANKS of its other neighbours


class _Tuned(NamedTuple):
    effort: Effort
    recalls: deque[float]  # of the latest queries that were measured and not tuned on


class Tuner:
    """Holds the clusters of a fixed set of rows, and the effort that each k needs of them."""

    def __init__(self, space: Space, members: np.ndarray, recall: float) -> None:
        self.clusters, self._recall = Clusters(space, members), recall
        self._lock = ProcessLock()
        self._random = random.Random(0)  # NumPy's generators have a lock that a fork can leave held
        self._recent: deque[np.ndarray] = deque(maxlen=2 * _SAMPLE)  # queries that were answered exactly
        self._tuned: dict[int, _Tuned] = {}
        self._loads: dict[int, float] = {}  # of exact searches since each k was last tuned
        self._failures: Counter[int] = Counter()

    def engine_for(self, request: Request) -> tuple[Engine, float] | None:
        """An approximate engine and its measured recall, or None to search exactly."""
        return self._audited(request) or (self._audited(request) if self._tune_if_due(request) else None)

    # Auditing

    def _audited(self, request: Request) -> tuple[Engine, float] | None:
        tuned = self._tuned.get(request.k)
        if tuned is None or not request.is_faster(engine := self._engine(request, tuned.effort)):
            return None
        audits = self._audit(request, engine)  # outside the lock, so that other threads go on
        with self._lock:
            tuned.recalls.extend(audits)
            if audits and self._falls_short(np.array(tuned.recalls), request.k):
                if self._tuned.get(request.k) is tuned:
                    del self._tuned[request.k]
                    self._recent.clear()
                return None
            recall = sum(tuned.recalls) / len(tuned.recalls)
        if len(audits) >= _BATCH_AUDIT:  # earlier batches must not make up for this one
            recall = min(recall, sum(audits) / len(audits))
        return (engine, recall) if recall >= self._recall else None

    def _audit(self, request: Request, engine: Approximate) -> list[float]:
        first = int(request.audits + self._random.random())
        if not first:
            return []
        drawn = self._random.sample(range(request.size), min(request.size, (1 + _SECOND_AUDIT) * first))
        recalls: list[float] = []
        for some in filter(None, (drawn[:first], drawn[first:])):
            recalls += self._recalls(request, engine, self._truth(request, request.take(some))).tolist()
            if np.mean(recalls) >= self._recall:
                break
        return recalls

    def _falls_short(self, recalls: np.ndarray, k: int) -> bool:
        """Whether the mean is too low, or that of the latest few is lower than chance would have it."""
        deficits = np.cumsum(self._recall - recalls[::-1])
        counts = np.arange(1, len(recalls) + 1).clip(min=_BATCH_AUDIT)
        return bool(deficits[-1] > 0 or (deficits > _ALARM_ERRORS * self._deviation(k) * counts**0.5).any())

    def _deviation(self, k: int) -> float:
        """The standard deviation of one query's recall."""
        return math.sqrt(self._recall * (1 - self._recall) / min(k, _INDEPENDENT))

    # Tuning

    def _tune_if_due(self, request: Request) -> bool:
        """Count a batch as searched exactly, and say whether that has led to an effort for its k."""
        k, least = request.k, Effort(1, 2 * request.k + _FEWEST_SPARE)
        if not self._is_useful(request, least):
            return False
        with self._lock:
            if k in self._tuned:
                return True
            self._recent.extend(request.take(self._draw(request.size, 2 * _SAMPLE)))
            self._loads[k] = self._loads.get(k, 0.0) + request.load
            if len(self._recent) < 2 * _SAMPLE or self._paid(request) < _PAYBACK * 2 ** self._failures[k]:
                return False
            tuned, self._loads[k] = self._tune(request, least), 0.0
            if tuned is None:
                self._failures[k] += 1
                return False
            self._tuned[k], self._failures[k] = tuned, 0
            return True

    def _draw(self, count: int, most: int) -> Any:
        return range(count) if count <= most else self._random.sample(range(count), most)

    def _paid(self, request: Request) -> float:
        """How many times over the exact searches would have paid for building and tuning."""
        exact = request.exact.cost(request.k)
        return self._loads[request.k] * exact / (self.clusters.remaining_cost + _TUNING_COST * exact)

    def _tune(self, request: Request, least: Effort) -> _Tuned | None:
        sample = np.array(self._random.sample(self._recent, 2 * _SAMPLE))
        truth = self._truth(request, sample[:_SAMPLE])
        if self._paid(request) < _PAYBACK / 2:  # on a first batch, only now is the exact engine's cost known
            return None
        aim = min(1.0, self._recall + _AIM_ERRORS * self._deviation(request.k) / math.sqrt(_SAMPLE))
        self.clusters.find_centres(request.threads)
        effort = least._replace(probes=self._probes(request, truth, 1 - _MISSED_BY_PROBES * (1 - aim)))
        while self._is_useful(request, effort):
            self.clusters.code_rows(request.threads)
            if self._recalls(request, self._engine(request, effort), truth).mean() >= aim:
                effort = effort._replace(farthest=_FARTHEST * float(truth.kth.max()))
                held_out = self._truth(request, sample[_SAMPLE:])
                recalls = self._recalls(request, self._engine(request, effort), held_out)
                is_reached = recalls.mean() >= self._recall
                return _Tuned(effort, deque(recalls.tolist(), _SAMPLE)) if is_reached else None
            effort = effort._replace(candidates=2 * effort.candidates)
        return None

    def _probes(self, request: Request, truth: _Truth, share: float) -> int:
        """How many clusters to read, so that they hold a share of the true neighbours."""

        def needed(some: slice) -> np.ndarray:
            queries = request.batch_for(truth.queries[some], request.k).queries
            return self.clusters.probes_needed(queries, truth.rows[some])

        probes = np.concatenate(self._in_blocks(request, request.exact, needed, len(truth.rows)))
        return int(np.quantile(probes, share, method="higher"))

    def _is_useful(self, request: Request, effort: Effort) -> bool:
        is_selective = 8 * effort.candidates < len(self.clusters.members)
        return is_selective and request.is_faster(self._engine(request, effort))

    def _engine(self, request: Request, effort: Effort) -> Approximate:
        return Approximate(self.clusters, effort, request.exact)

    # Measuring

    def _truth(self, request: Request, queries: np.ndarray) -> _Truth:
        k = request.k
        spread = (np.arange(min(k, _RANKS)) + 0.5) / min(k, _RANKS)

        def search(some: slice) -> tuple[np.ndarray, ...]:
            distances, rows = search_once(request.exact, request.batch_for(queries[some], k))
            is_row = (distances[:, :1] <= _SAME_POINT * distances[:, -1:]) & (k > 1)
            ranks = is_row + (spread * (k - is_row)).astype(np.intp)
            return distances[:, -1].copy(), is_row[:, 0], np.take_along_axis(rows, ranks, axis=1)

        blocks = self._in_blocks(request, request.exact, search, len(queries))
        return _Truth(queries, *map(np.concatenate, zip(*blocks)))

    def _recalls(self, request: Request, engine: Approximate, truth: _Truth) -> np.ndarray:
        """Each query's recall. A row as near as the true k-th is as good as it."""

        def count_found(some: slice) -> np.ndarray:
            distances, _ = search_once(engine, request.batch_for(truth.queries[some], request.k))
            # A query that falls back costs two searches. Counted as missed, many such fail the audit.
            is_answered = distances[:, -1] <= engine.effort.farthest
            return is_answered * (distances <= truth.kth[some, None]).sum(axis=1)

        found = np.concatenate(self._in_blocks(request, engine, count_found, len(truth.queries)))
        return np.maximum(found - truth.is_row, 0) / (request.k - truth.is_row)

    def _in_blocks(
        self, request: Request, engine: Engine, work: Callable[[slice], Any], count: int
    ) -> list[Any]:
        width = request.k + self.clusters.count + self.clusters.space.columns
        most = min(engine.most_queries, 1 + _TRIAL_ENTRIES // width)
        blocks = split(count, engine.cost(request.k), request.threads, engine.fewest_queries, most)
        return run_each(work, blocks, request.threads)
