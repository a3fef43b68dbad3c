"""The engine for batches too small to pay for a build: one pass over the rows, with the queries in panels."""

from typing import Any

import numpy as np

from nearwise.metrics.scorer import LANES, SQUARES, scoring_cost, term
from nearwise.runtime.jit import inline, kernel, to_int
from nearwise.runtime.threads import steps
from nearwise.runtime.vectors import LINE, bits, convert, item, load_line, lowest_bit, store
from nearwise.search.arrays import scratch
from nearwise.search.batch import WHOLE, Batch, Engine, Stripe, nominate
from nearwise.search.panels import fold_in, key_limit, make_panels
from nearwise.search.space import Points, Probes, Space, coordinates, padded, plain_points

_ROWS = 4  # at once: with fewer, each step would wait for the one before
_MOST_LANES = 16


def flat_cost(rows: np.ndarray, queries: int) -> float:
    """Estimated nanoseconds for one row."""
    panels = -(-queries // (LINE // max(rows.itemsize, 4)))
    return 3.0 + 0.2 * rows.shape[1] + panels * (2.0 + 0.36 * rows.shape[1])


class Flat(Engine):
    name = "scan"
    fewest_queries, most_queries = 64, 256
    can_stripe = True

    def __init__(self, space: Space, members: np.ndarray) -> None:
        self._space, self._members = space, members

    def cost(self, k: int) -> float:
        return len(self._members) * flat_cost(self._space.points.values, 32) / 32 + 200.0 * k

    def search(self, batch: Batch, stripe: Stripe = WHOLE) -> None:
        points, count = self._space.points, len(batch.queries)
        precision = np.result_type(points.values.dtype, np.float32)
        probes = self._space.locate(batch.queries, precision)
        starts = np.append(np.arange(0, count, LINE // precision.itemsize), count)
        panels = make_panels(
            plain_points(probes.points), np.arange(count, dtype=np.int32), starts, precision, 1
        )
        limits = np.full(count + _MOST_LANES, -1, precision)  # no key passes in the lanes past the last query
        rows = scratch(_ROWS * padded(self._space.columns), precision).reshape(_ROWS, -1)
        members = stripe.of(self._members)
        # Under a metric that only borrows its norm, a good share of the rows get measured.
        for some in steps(
            len(members), flat_cost(points.values, count) + 0.1 * count * scoring_cost(batch.formula)
        ):
            _screen(points, members[some], panels.values, probes, batch, rows, limits)


@inline
def _passes(fold: int, panel: np.ndarray, lanes: int, columns: int, rows: np.ndarray, limits: Any) -> int:
    """For each of the rows, `_MOST_LANES` bits: the queries of a panel that it may be in reach of."""
    queries, stride = load_line(panel, 0), rows.shape[1]
    a, b = term(fold, queries - item(rows, 0)), term(fold, queries - item(rows, stride))
    c, d = term(fold, queries - item(rows, 2 * stride)), term(fold, queries - item(rows, 3 * stride))
    for column in range(1, columns):
        queries = load_line(panel, column * lanes)
        a = fold_in(fold, a, queries - item(rows, column))
        b = fold_in(fold, b, queries - item(rows, column + stride))
        c = fold_in(fold, c, queries - item(rows, column + 2 * stride))
        d = fold_in(fold, d, queries - item(rows, column + 3 * stride))
    return bits(a <= limits) | bits(b <= limits) << 16 | bits(c <= limits) << 32 | bits(d <= limits) << 48


@kernel
def _screen(
    points: Points,
    members: np.ndarray,
    panels: np.ndarray,
    probes: Probes,
    batch: Batch,
    rows: np.ndarray,
    limits: np.ndarray,
) -> None:
    (count, columns), bounds, width = probes.points.shape, batch.collector.bounds, LINE // rows.itemsize
    for query in range(count):
        limits[query] = key_limit(probes, query, bounds[query])
    for member in range(0, len(members), _ROWS):
        held = min(_ROWS, len(members) - member)
        for row in range(held):
            for column in range(0, columns, LANES):
                values = coordinates(points, item(members, member + row), column)
                store(rows, row * rows.shape[1] + column, convert(values, rows.dtype))
        for first in range(0, count, width):
            panel, lanes = panels[first * columns :], min(width, count - first)
            if probes.fold == SQUARES:  # a loop of its own for the commonest norm
                passed = _passes(SQUARES, panel, lanes, columns, rows, load_line(limits, first))
            else:
                passed = _passes(probes.fold, panel, lanes, columns, rows, load_line(limits, first))
            while passed:
                row, lane = divmod(lowest_bit(passed), _MOST_LANES)
                passed &= passed - 1
                if row < held:
                    nominate(batch, first + lane, to_int(item(members, member + row)))
                    limits[first + lane] = key_limit(probes, first + lane, bounds[first + lane])
