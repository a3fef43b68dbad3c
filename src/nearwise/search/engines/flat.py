"""The engine for batches too small to pay for a build: one pass over the rows, with the queries in panels."""

from typing import Any, NamedTuple

import numpy as np

from nearwise.metrics import (
    LANES,
    SQUARES,
    Points,
    Probes,
    Space,
    coordinates,
    is_clamped,
    padded,
    plain_points,
    term,
)
from nearwise.runtime import (
    LINE,
    bits,
    convert,
    inline,
    item,
    kernel,
    load_line,
    lowest_bit,
    per_cache_line,
    prefetch_row,
    read_only,
    scratch,
    steps,
    store,
    to_int,
)
from nearwise.search import costs
from nearwise.search.kernels.batch import WHOLE, Batch, Engine, Stripe, nominate
from nearwise.search.kernels.panels import accumulate, key_limit, make_panels

_ROWS = 4  # at once: with fewer, each step would wait for the one before
_MOST_LANES = 16


class _Stage(NamedTuple):
    """Where the inner loop reads its points, and the keys that it holds them to."""

    copies: np.ndarray  # room for `_ROWS` of them
    source: np.ndarray  # those, or the rows themselves
    is_in_place: bool
    limits: np.ndarray  # each query's `key_limit`


def flat_cost(rows: np.ndarray, queries: int) -> float:
    """Estimated nanoseconds for one row."""
    panels = -(-queries // (LINE // max(rows.itemsize, 4)))
    return costs.FLAT_ROW.at(rows.shape[1]) + panels * costs.FLAT_PANEL.at(rows.shape[1])


class Flat(Engine):
    name = "flat"
    fewest_queries, most_queries = 64, 256
    can_stripe = True

    def __init__(self, space: Space, members: np.ndarray) -> None:
        self._space, self._members = space, members

    def cost(self, k: int) -> float:
        return len(self._members) * flat_cost(self._space.points.values, 32) / 32 + costs.FLAT_NEIGHBOUR * k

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
        # Rows that are their own points are read in place. They are not clamped then, so no probe may be.
        is_in_place = self._space.holds_rows and points.values.dtype == precision and not is_clamped(probes)
        stage = _Stage(rows, points.values if is_in_place else read_only(rows), is_in_place, limits)
        members = stripe.of(self._members)
        # With many ties, or a metric that only borrows its norm, every row may get measured.
        for some in steps(len(members), flat_cost(points.values, count) + count * batch.formula.cost):
            _screen(points, members[some], panels.values, probes, batch, stage)


@inline
def _stage_row(stage: _Stage, points: Points, members: np.ndarray, first: int, place: int) -> int:
    """Where in `stage.source` a member's point starts. Places past the last member repeat it."""
    row, width = item(members, min(first + place, len(members) - 1)), stage.source.shape[1]
    if stage.is_in_place:
        return row * width
    for column in range(0, width, LANES):
        store(
            stage.copies,
            place * width + column,
            convert(coordinates(points, row, column), stage.copies.dtype),
        )
    return place * width


@inline
def _passes(
    norm: int, panel: np.ndarray, lanes: int, columns: int, rows: np.ndarray, at: Any, limits: Any
) -> int:
    """For each of the rows that start `at`, `_MOST_LANES` bits: the queries that it may be in reach of."""
    queries = load_line(panel, 0)
    a, b = term(norm, queries - item(rows, at[0])), term(norm, queries - item(rows, at[1]))
    c, d = term(norm, queries - item(rows, at[2])), term(norm, queries - item(rows, at[3]))
    for column in range(1, columns):
        queries = load_line(panel, column * lanes)
        a = accumulate(norm, a, queries - item(rows, at[0] + column))
        b = accumulate(norm, b, queries - item(rows, at[1] + column))
        c = accumulate(norm, c, queries - item(rows, at[2] + column))
        d = accumulate(norm, d, queries - item(rows, at[3] + column))
    return bits(a <= limits) | bits(b <= limits) << 16 | bits(c <= limits) << 32 | bits(d <= limits) << 48


@kernel
def _screen(
    points: Points,
    members: np.ndarray,
    panels: np.ndarray,
    probes: Probes,
    batch: Batch,
    stage: _Stage,
) -> None:
    (count, columns), bounds, rows = probes.points.shape, batch.collector.bounds, stage.source
    width, limits = per_cache_line(rows), stage.limits
    for query in range(count):
        limits[query] = key_limit(probes, query, bounds[query])
    for member in range(0, len(members), _ROWS):
        held = min(_ROWS, len(members) - member)
        at = (
            _stage_row(stage, points, members, member, 0),
            _stage_row(stage, points, members, member, 1),
            _stage_row(stage, points, members, member, 2),
            _stage_row(stage, points, members, member, 3),
        )
        for ahead in range(member + 2 * _ROWS, min(member + 3 * _ROWS, len(members)) if columns >= 16 else 0):
            prefetch_row(points.values, item(members, ahead), 16)
        for first in range(0, count, width):
            panel, lanes = panels[first * columns :], min(width, count - first)
            if probes.norm == SQUARES:  # a loop of its own for the commonest norm
                passed = _passes(SQUARES, panel, lanes, columns, rows, at, load_line(limits, first))
            else:
                passed = _passes(probes.norm, panel, lanes, columns, rows, at, load_line(limits, first))
            while passed:
                row, lane = divmod(lowest_bit(passed), _MOST_LANES)
                passed &= passed - 1
                if row < held:
                    nominate(batch, first + lane, to_int(item(members, member + row)))
                    limits[first + lane] = key_limit(probes, first + lane, bounds[first + lane])
