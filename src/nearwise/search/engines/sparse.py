"""The engine for sparse rows: an inverted index screens, and the scorer measures the survivors.

Where only one of a row and a query has a value, their difference is that value. So the sum over
all columns is the row's own, plus the query's own, less an overlap from the columns that they
share, and only those columns need a visit.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nearwise.metrics import SAFE_LOW, SQUARES, Formula, Pair, distance, term
from nearwise.runtime import (
    bits,
    checkpoint,
    inline,
    item,
    kernel,
    load,
    lowest_bit,
    run_each,
    splat,
    split,
    store,
)
from nearwise.search import costs
from nearwise.search.kernels.batch import WHOLE, Batch, Engine, RowLinks, Stripe, offer
from nearwise.search.kernels.collector import Collector

_LANES = 16
_ROWS_PER_SLAB = 1 << 14  # their overlaps stay in a core's cache


class Compressed(NamedTuple):
    """The arrays of a CSR or CSC matrix."""

    starts: np.ndarray
    indices: np.ndarray
    values: np.ndarray


class Side(NamedTuple):
    """Rows, or queries."""

    entries: Compressed  # scaled to unit length, if the metric wants that
    sizes: np.ndarray  # each one's own sum, rounded down, and padded to whole vectors


def _compressed(matrix: Any) -> Compressed:
    return Compressed(
        matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False), matrix.data
    )


class _Slab(NamedTuple):
    """A run of rows with an inverted index of its own."""

    first: int
    rows: Side
    postings: Compressed


class InvertedIndex(Engine):
    def __init__(self, formula: Formula, rows: Any, threads: int) -> None:
        self._formula = formula
        count, columns = rows.shape
        # Each slab lists where every column starts, which should not outweigh its values.
        size = max(_ROWS_PER_SLAB, count * columns // (rows.nnz + 1))

        def build(some: slice) -> _Slab:
            side, weighted = self._prepare(rows[some])
            return _Slab(some.start, side, _compressed(weighted.tocsc()))

        self._slabs = run_each(build, split(count, 0.0, 1, most=size), threads)
        self.can_stripe = len(self._slabs) >= threads
        self._longest = int(np.diff(rows.indptr).max())
        lengths = sum(np.diff(slab.postings.starts) for slab in self._slabs) * 1.0
        self._cost = costs.SPARSE_ROW * count + costs.SPARSE_POSTING * np.square(lengths).sum() / count

    def _prepare(self, table: Any) -> tuple[Side, Any]:
        """A side for the scorer, and the same with feature weights applied for the screen."""
        entries = _compressed(table)._replace(values=table.data.copy())
        weighted, sizes = np.empty(table.nnz), np.zeros(table.shape[0] + _LANES)
        _measure(entries, self._formula, weighted, sizes)
        return Side(entries, sizes), sparse.csr_array((weighted, table.indices, table.indptr), table.shape)

    def cost(self, k: int) -> float:
        return self._cost + costs.SPARSE_NEIGHBOUR * k

    def search(self, batch: Batch, stripe: Stripe = WHOLE) -> None:
        queries, _ = self._prepare(batch.queries)
        merged = np.empty((3, self._longest + np.diff(queries.entries.starts).max()))
        for slab in self._slabs[stripe.number :: stripe.among]:
            checkpoint()
            work = _Buffers(np.zeros(len(slab.rows.sizes)), merged)
            _search(self._formula, slab, queries, batch.collector, batch.links, work)


@kernel
def _measure(entries: Compressed, formula: Formula, weighted: np.ndarray, sizes: np.ndarray) -> None:
    values, scales = entries.values, formula.scales
    for row in range(len(entries.starts) - 1):
        span = range(entries.starts[row], entries.starts[row + 1])
        if formula.is_unit:
            peak = squares = 0.0  # over the largest value, squares can neither overflow nor all vanish
            for entry in span:
                peak = max(peak, abs(values[entry] * scales[entries.indices[entry]]))
            for entry in span:
                values[entry] = values[entry] / peak if peak else 0.0
                squares += term(SQUARES, values[entry] * scales[entries.indices[entry]])
            for entry in span:
                values[entry] *= 1.0 / math.sqrt(squares) if peak else 0.0
        for entry in span:
            weighted[entry] = values[entry] * scales[entries.indices[entry]]
            sizes[row] += term(formula.norm, weighted[entry])
        # An overlap is at most the sum of two sizes, so shrinking them covers its rounding as well.
        # A size that overflowed rules nothing out.
        sizes[row] = sizes[row] * (1 - 1e-7) if sizes[row] < 1e307 else -np.inf


@inline
def _distance(formula: Formula, rows: Side, row: int, queries: Side, query: int, merged: np.ndarray) -> float:
    """Lay the columns that either one has side by side, and measure those as a dense pair."""
    left, right = rows.entries, queries.entries
    i, j, count = left.starts[row], right.starts[query], 0
    left_stop, right_stop = left.starts[row + 1], right.starts[query + 1]
    shared, past_end = False, len(formula.scales)
    while i < left_stop or j < right_stop:
        left_column = item(left.indices, i) if i < left_stop else past_end
        right_column = item(right.indices, j) if j < right_stop else past_end
        column = min(left_column, right_column)
        merged[0, count] = item(left.values, i) if left_column == column else 0.0
        merged[1, count] = item(right.values, j) if right_column == column else 0.0
        merged[2, count] = item(formula.scales, column)
        shared |= left_column == right_column and merged[2, count] != 0.0
        i, j, count = i + (left_column == column), j + (right_column == column), count + 1
    if formula.is_unit and not shared:
        return 1.0
    return distance(formula, Pair(merged[0], 0, 1, 1.0, merged[1], 0, merged[2, :count]))


@inline
def _key_limit(formula: Formula, bound: float) -> float:
    """The largest sum of a row within `bound`."""
    is_rooted = formula.norm == SQUARES and not formula.is_squared
    return (bound * bound if is_rooted else 2 * bound if formula.is_unit else bound) + SAFE_LOW


class _Buffers(NamedTuple):
    overlaps: np.ndarray  # of one query with each row of a slab
    merged: np.ndarray  # a row, a query and their columns' scales, side by side


@kernel
def _search(
    formula: Formula, slab: _Slab, queries: Side, collector: Collector, links: RowLinks, work: _Buffers
) -> None:
    (overlaps, merged), norm = work, formula.norm
    rows, postings = slab.rows, slab.postings
    count = len(rows.entries.starts) - 1
    for query in range(len(collector.bounds)):
        for entry in range(queries.entries.starts[query], queries.entries.starts[query + 1]):
            column = queries.entries.indices[entry]
            own = queries.entries.values[entry] * formula.scales[column]
            for posting in range(postings.starts[column], postings.starts[column + 1]):
                other = item(postings.values, posting)
                overlap = 2 * own * other if norm == SQUARES else abs(own) + abs(other) - abs(own - other)
                overlaps[np.uint32(item(postings.indices, posting))] += overlap
        for first in range(0, count, _LANES):
            least = load(rows.sizes, first, _LANES) + queries.sizes[query] - load(overlaps, first, _LANES)
            store(overlaps, first, splat(0.0, _LANES))
            # Written so that a NaN, from an overflow, lets the row through.
            passed = ~bits(least > _key_limit(formula, collector.bounds[query]))
            passed &= (1 << min(_LANES, count - first)) - 1
            while passed:
                row = first + lowest_bit(passed)
                passed &= passed - 1
                measured = _distance(formula, rows, row, queries, query, merged)
                offer(collector, links, query, measured, slab.first + row)
