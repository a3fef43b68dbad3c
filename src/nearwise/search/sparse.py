"""The engine for sparse rows: an inverted index screens, and the scorer measures the survivors.

Where only one of a row and a query has a value, their difference is that value. So the fold over
all columns is the row's own, plus the query's own, less an overlap from the columns that they
share, and only those columns need a visit.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nearwise.metrics import scorer
from nearwise.metrics.scorer import COSINE, MAGNITUDES, SAFE_LOW, SQUARES, Formula, Pair, distance, term
from nearwise.runtime.jit import inline, kernel
from nearwise.runtime.threads import checkpoint, run_each, split
from nearwise.runtime.vectors import bits, item, load, lowest_bit, splat, store
from nearwise.search.batch import WHOLE, Batch, Engine, Roster, Stripe, offer
from nearwise.search.collector import Collector

_FOLDS = {
    scorer.EUCLIDEAN: SQUARES,
    scorer.SQUARED_EUCLIDEAN: SQUARES,
    COSINE: SQUARES,
    scorer.MANHATTAN: MAGNITUDES,
}
_LANES = 16
_ROWS_PER_SLAB = 1 << 14  # their overlaps stay in a core's cache


class Compressed(NamedTuple):
    """The arrays of a CSR or CSC matrix."""

    starts: np.ndarray
    indices: np.ndarray
    values: np.ndarray


class Side(NamedTuple):
    """Rows, or queries."""

    entries: Compressed  # for cosine, scaled to unit length
    sizes: np.ndarray  # each one's own fold, rounded down, and padded to whole vectors


def supports(formula: Formula | None) -> bool:
    return formula is not None and formula.kind in _FOLDS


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
        self._formula, self._fold = formula, _FOLDS[formula.kind]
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
        self._cost = 0.4 * count + np.square(lengths).sum() / count

    def _prepare(self, table: Any) -> tuple[Side, Any]:
        """A side for the scorer, and the same with feature weights applied for the screen."""
        entries = _compressed(table)._replace(values=table.data.copy())
        weighted, sizes = np.empty(table.nnz), np.zeros(table.shape[0] + _LANES)
        _measure(entries, self._formula.scales, self._fold, self._formula.kind == COSINE, weighted, sizes)
        return Side(entries, sizes), sparse.csr_array((weighted, table.indices, table.indptr), table.shape)

    def cost(self, k: int) -> float:
        return self._cost + 1000.0 * k

    def search(self, batch: Batch, stripe: Stripe = WHOLE) -> None:
        queries, _ = self._prepare(batch.queries)
        merged = np.empty((3, self._longest + np.diff(queries.entries.starts).max()))
        for slab in self._slabs[stripe.number :: stripe.among]:
            checkpoint()
            overlaps = np.zeros(len(slab.rows.sizes))
            _search(self._formula, self._fold, slab, queries, batch.collector, batch.roster, overlaps, merged)


@kernel
def _measure(
    entries: Compressed, scales: np.ndarray, fold: int, to_unit: bool, weighted: np.ndarray, sizes: np.ndarray
) -> None:
    values = entries.values
    for row in range(len(entries.starts) - 1):
        span = range(entries.starts[row], entries.starts[row + 1])
        if to_unit:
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
            sizes[row] += term(fold, weighted[entry])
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
    if formula.kind == COSINE and not shared:
        return 1.0
    return distance(formula, Pair(merged[0], 0, 1, 1.0, merged[1], 0, merged[2, :count]))


@inline
def _fold_limit(kind: int, bound: float) -> float:
    """The largest fold of a row within `bound`."""
    return (bound * bound if kind == scorer.EUCLIDEAN else 2 * bound if kind == COSINE else bound) + SAFE_LOW


@kernel
def _search(
    formula: Formula,
    fold: int,
    slab: _Slab,
    queries: Side,
    collector: Collector,
    roster: Roster,
    overlaps: np.ndarray,
    merged: np.ndarray,
) -> None:
    rows, postings = slab.rows, slab.postings
    count = len(rows.entries.starts) - 1
    for query in range(len(collector.bounds)):
        for entry in range(queries.entries.starts[query], queries.entries.starts[query + 1]):
            column = queries.entries.indices[entry]
            own = queries.entries.values[entry] * formula.scales[column]
            for posting in range(postings.starts[column], postings.starts[column + 1]):
                other = item(postings.values, posting)
                overlap = 2 * own * other if fold == SQUARES else abs(own) + abs(other) - abs(own - other)
                overlaps[np.uint32(item(postings.indices, posting))] += overlap
        for first in range(0, count, _LANES):
            least = load(rows.sizes, first, _LANES) + queries.sizes[query] - load(overlaps, first, _LANES)
            store(overlaps, first, splat(0.0, _LANES))
            # Written so that a NaN, from an overflow, lets the row through.
            passed = ~bits(least > _fold_limit(formula.kind, collector.bounds[query]))
            passed &= (1 << min(_LANES, count - first)) - 1
            while passed:
                row = first + lowest_bit(passed)
                passed &= passed - 1
                measured = _distance(formula, rows, row, queries, query, merged)
                offer(collector, roster, query, measured, slab.first + row)
