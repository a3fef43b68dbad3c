"""Rows as points in a space where a plain norm gives a lower bound on the metric.

Engines know four norms and no metrics. A `Space` turns rows and queries into points, and promises
that a row within `bound` of a query, as the scorer measures it, is a point within
``reach(probes, query, bound)`` of the query's point. Every rounding error on the way is in `reach`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from nearwise.metrics.norms import LANES, LARGEST, MAGNITUDES, MISMATCHES, SAFE_LOW, SQUARES, Formula
from nearwise.runtime import (
    NO_SCALES,
    allocate,
    convert,
    inline,
    item,
    kernel,
    load,
    load_first,
    maximum,
    minimum,
    prefetch_row,
    read_only,
    run_blocks,
)

# Coordinates are clamped here, so that sums of squares fit float32. Clamping brings no two points
# farther apart, so lower bounds survive it. Below the floor, squares underflow.
CEILING, _FLOOR = 2.0**50, 2.0**-60
# Covers float64 rounding in a sum over the most columns that an index accepts.
MARGIN = 1.0 + 1e-9


class Points(NamedTuple):
    """Point i has the coordinates ``values[i] * row_scales[i] * column_scales``."""

    values: np.ndarray
    row_scales: np.ndarray  # empty if all are 1
    column_scales: np.ndarray


class Probes(NamedTuple):
    """The points of a batch of queries."""

    points: np.ndarray
    slack: np.ndarray  # how far rounding may have moved each one, and the rows near it
    stretch: float
    rooted: bool  # the metric grows as the square of the norm
    norm: int


def is_clamped(probes: Probes) -> bool:
    """Whether any probe met the ceiling. If none did, the rows need no clamping either."""
    return bool(np.abs(probes.points).max() >= CEILING)


def plain_points(values: np.ndarray) -> Points:
    return Points(read_only(values), NO_SCALES, np.ones(values.shape[1]))


def padded(columns: int) -> int:
    """Room for `coordinates`, which come `LANES` at a time."""
    return -(-columns // LANES) * LANES


@inline
def coordinate(points: Points, row: int, column: int) -> float:
    value = np.float64(item(points.values, row * len(points.column_scales) + column))
    if len(points.row_scales):
        value *= item(points.row_scales, row)
    return minimum(maximum(value * item(points.column_scales, column), -CEILING), CEILING)


@inline
def coordinates(points: Points, row: int, column: int) -> Any:
    """`coordinate` for `LANES` columns at once, with zeros past the last."""
    columns = len(points.column_scales)
    at, left = row * columns + column, columns - column
    if left >= LANES:
        stored, scales = load(points.values, at, LANES), load(points.column_scales, column, LANES)
    else:
        stored = load_first(points.values, at, left, LANES)
        scales = load_first(points.column_scales, column, left, LANES)
    values = convert(stored, np.float64)
    if len(points.row_scales):
        values *= item(points.row_scales, row)
    return minimum(maximum(values * scales, -CEILING), CEILING)


@inline
def fetch_ahead(points: Points, ids: np.ndarray, position: int) -> None:
    """Start to fetch a point that is a little further on in `ids`."""
    upcoming = position + 2 + 1024 // (len(points.column_scales) + 64)
    prefetch_row(points.values, item(ids, min(upcoming, len(ids) - 1)), 16)


@inline
def reach(probes: Probes, query: int, bound: float) -> float:
    """The radius around a query's point that holds every row within `bound` of the query."""
    length = math.sqrt(bound + SAFE_LOW) if probes.rooted else bound
    return length * probes.stretch + item(probes.slack, query)


class Space:
    """The space of metrics that are bounded by a norm of the rows themselves, scaled.

    The `norm` of two points' difference is at most `stretch` times their distance or, if `rooted`, its root.
    """

    def __init__(self, points: Points, norm: int, stretch: float, rooted: bool = False) -> None:
        self.norm, self._rooted = norm, rooted
        self.columns = len(points.column_scales)
        # Without scales, a coordinate is exact in the rows' own type; a power of two keeps it so.
        self._is_exact = not len(points.row_scales) and bool((points.column_scales == 1).all())
        zoom = 1.0 if norm == MISMATCHES else _zoom(points)
        self.points = points._replace(column_scales=points.column_scales * zoom)
        self.holds_rows = self._is_exact and zoom == 1.0  # the points are the rows, below the ceiling
        self._stretch = stretch * zoom
        self._zoom = zoom

    @property
    def source(self) -> "Space":
        """The space that this one is a projection of, or else itself."""
        return self

    def _transform(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The queries as values of points, and how far that may have moved them and rows near them."""
        return queries, np.zeros(len(queries))

    def sample(self, rows: np.ndarray) -> np.ndarray:
        """The coordinates of some rows."""
        values, row_scales, column_scales = self.points
        with np.errstate(over="ignore"):
            scaled = values[rows] * (row_scales[rows, None] if len(row_scales) else 1.0) * column_scales
        return scaled.clip(-CEILING, CEILING, out=scaled)

    def query_points(self, queries: np.ndarray, scales: np.ndarray) -> Points:
        """The queries as points, roughly: good for putting them in order, not for bounds."""
        return Points(read_only(queries), scales, self.points.column_scales)

    def locate(self, queries: np.ndarray, precision: Any) -> Probes:
        """Probes for an engine that holds its coordinates in the float type `precision`."""
        values, slack = self._transform(queries)
        located = np.empty((len(values), self.columns), precision)
        # A row's coordinate is off by `rounding` times its size at most, and its size is at most
        # the query's plus their difference: one part goes to the slack, one to the stretch.
        rounding = 0.0 if self._is_exact else 2.0**-23 if located.itemsize == 4 else 2.0**-48
        _place(
            Points(read_only(values), NO_SCALES, self.points.column_scales),
            self._zoom,
            rounding,
            located,
            slack,
        )
        if self.norm == MISMATCHES:
            slack[:] = 0.0  # rounding can make two values equal, but never unequal
        return Probes(located, slack, self._stretch * (MARGIN + rounding), self._rooted, self.norm)


@kernel
def _place(queries: Points, zoom: float, rounding: float, located: np.ndarray, slack: np.ndarray) -> None:
    for query in range(len(located)):
        moved = slack[query] * zoom + _FLOOR
        for column in range(located.shape[1]):
            exact = coordinate(queries, query, column)
            located[query, column] = exact
            # Summed magnitudes bound all three norms.
            moved += abs(exact - located[query, column]) + 2.0 * rounding * abs(exact)
        slack[query] = moved * MARGIN


def _zoom(points: Points) -> float:
    """A power of two that brings typical differences well between the floor and the ceiling."""
    if len(points.row_scales):
        return 1.0  # unit vectors
    sample = points.values[:: max(1, len(points.values) // 32)].astype(np.float64)
    with np.errstate(over="ignore"):
        gaps = np.abs((sample[1:] - sample[:-1]) * points.column_scales).max(axis=1)
    gaps = np.sort(gaps[gaps > 0])
    exponent = math.frexp(gaps[len(gaps) // 2])[1] if len(gaps) else 0
    return 1.0 if abs(exponent) <= 20 else 2.0 ** -min(max(exponent, -680), 1000)


class DerivedSpace(Space):
    """A Euclidean space whose points are computed from the rows once, and stored.

    No two points may be farther apart than their rows. A subclass takes the arguments of `Definition.space`,
    and overrides both `_derive` and `_transform`, which must derive the queries' points in the same way.
    """

    def __init__(self, rows: np.ndarray, columns: int, threads: int) -> None:
        values = allocate((len(rows), columns), np.float64, like=rows)

        def fill(block: slice) -> None:
            values[block] = self._derive(rows[block].astype(np.float64))

        run_blocks(fill, len(rows), 30.0 * columns, threads)
        super().__init__(plain_points(values), SQUARES, 1.0)
        self.holds_rows = False

    def _derive(self, rows: np.ndarray) -> np.ndarray:
        """The points of some float64 rows, with `columns` coordinates each."""
        raise NotImplementedError

    def query_points(self, queries: np.ndarray, scales: np.ndarray) -> Points:
        return plain_points(queries)


def norm_space(formula: Formula, points: Points, threads: int) -> Space:
    """For a metric that is at least the p-norm of the differences, or half its square for unit rows."""
    # Any p borrows a nearby norm r. By Hölder's inequality, |x|_r <= columns^(1/r - 1/p) |x|_p if
    # r <= p, and |x|_r <= |x|_p otherwise.
    norm, r = (MAGNITUDES, 1.0) if formula.p < 2 else (SQUARES, 2.0) if formula.p <= 6 else (LARGEST, np.inf)
    stretch = float(len(formula.scales)) ** max(0.0, 1 / r - 1 / formula.p)
    return Space(points, norm, math.sqrt(2) if formula.is_unit else stretch, rooted=formula.is_squared)
