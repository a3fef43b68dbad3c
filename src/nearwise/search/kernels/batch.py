"""What an engine is given, and the one way for it to put a row forward."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nearwise.metrics import Pair, distance
from nearwise.runtime import LONGEST_BLOCK, inline, item, spliced
from nearwise.search.kernels.collector import Collector, in_order, keep, wants_all


class RowLinks(NamedTuple):
    """Which rows a nominated row stands for. Rows past the end of either array have no entry."""

    next_twin: np.ndarray  # the next row that is identical to this one, or -1
    removed: np.ndarray


class Batch(NamedTuple):
    """A few queries, the rows to search, and the collector to fill."""

    formula: Any  # None for a metric that the scorer does not know
    rows: Any
    row_scales: np.ndarray  # for unit rows: one over each row's length, 0 for a row of zeros
    links: RowLinks
    queries: Any  # float64
    query_scales: np.ndarray  # for unit rows: what each query was multiplied by
    collector: Collector


class Stripe(NamedTuple):
    """One of `among` disjoint shares of an engine's rows."""

    number: int
    among: int

    def of(self, items: np.ndarray) -> np.ndarray:
        return items[len(items) * self.number // self.among : len(items) * (self.number + 1) // self.among]


WHOLE = Stripe(0, 1)


class Budget(NamedTuple):
    """How much a kernel may do before it returns, so that Ctrl-C is seen.

    No estimate made beforehand would do: how many rows must be measured depends on the data.
    """

    screened: float  # rows that are scored, or nodes that are opened
    measured: float  # rows
    done: int = 0  # where the call before left off

    @classmethod
    def of(cls, screening_cost: float, batch: Batch) -> "Budget":
        return cls(LONGEST_BLOCK / screening_cost, LONGEST_BLOCK / batch.formula.cost)


class Engine(ABC):
    """Nominates at least every row that is within a query's bound, and no row twice."""

    name = "brute"
    fewest_queries = 1  # a smaller batch wastes the engine's set-up
    most_queries = 1 << 14  # a larger one takes too much memory
    can_stripe = False  # whether `search` heeds its stripe
    fallback: "Engine | None" = None  # of an engine that may miss rows: repeats the queries that fell short

    @abstractmethod
    def cost(self, k: int) -> float:
        """Estimated nanoseconds for one query."""

    def order(self, queries: Any, scales: np.ndarray, threads: int) -> np.ndarray | None:
        """An order of the queries that makes batches cheaper, if there is one."""
        return None

    @abstractmethod
    def search(self, batch: Batch, stripe: Stripe = WHOLE) -> np.ndarray | None:
        """Fill the batch's collector.

        An engine with a fallback returns, for each query, the distance up to which it has looked.
        """

    def bind(self, batch: Batch) -> Callable[[], np.ndarray | None]:
        """`search`, for a batch whose arrays are refilled again and again."""
        return lambda: self.search(batch)


# Runs an engine for the k nearest to some of the rows, and returns their distances.
TrialSearch = Callable[[Engine, np.ndarray, int], np.ndarray]


def search_once(engine: Engine, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """Distances and rows for a batch with room for k each. What is not found is row 0, infinitely far."""
    engine.search(batch)
    found = in_order(batch.collector)
    distances, rows = (each.reshape(-1, found.k) for each in found.entries)
    is_found = np.arange(found.k) < found.sizes[:, None]
    return np.where(is_found, distances, np.inf), np.where(is_found, rows, 0)


@spliced
def offer(collector: Collector, links: RowLinks, query: int, measured: float, row: int) -> None:
    """Hand a measured row, and its twins, to the collector."""
    while row >= 0 and measured <= item(collector.bounds, query):
        is_present = row >= len(links.removed) or not item(links.removed, row)
        # Twins come in rising order, so when one loses on its id the rest would too. Only a
        # collector that counts its overflow needs to see them.
        if is_present and not keep(collector, query, measured, row) and not wants_all(collector):
            return
        row = item(links.next_twin, row) if row < len(links.next_twin) else -1


@inline
def nominate_from(batch: Batch, query: int, row: int, values: np.ndarray, at: int, stride: int) -> None:
    """Measure a row exactly, reading it from ``values.flat[at::stride]``, and offer it."""
    scales, is_unit = batch.formula.scales, batch.formula.is_unit
    row_scale = item(batch.row_scales, row) if is_unit else 1.0
    if is_unit and (row_scale == 0.0 or item(batch.query_scales, query) == 0.0):
        measured = 1.0  # a row of zeros has no direction: call it orthogonal to everything
    else:
        pair = Pair(values, at, stride, row_scale, batch.queries, query * len(scales), scales)
        measured = distance(batch.formula, pair)
    offer(batch.collector, batch.links, query, measured, row)


@spliced
def nominate(batch: Batch, query: int, row: int) -> None:
    nominate_from(batch, query, row, batch.rows, row * batch.rows.shape[1], 1)
