"""The exact distance between a row and a query.

Every distance that nearwise reports on its own engines comes from `distance`. It works in float64
from the differences of the values given, and adds in a fixed order, so the result is the same to
the last bit whichever engine asked.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from nearwise.runtime.jit import inline, kernel, spliced, subroutine
from nearwise.runtime.vectors import (
    convert,
    item,
    largest,
    load,
    magnitude,
    maximum,
    minimum,
    nonzero,
    splat,
    total,
)

EUCLIDEAN, SQUARED_EUCLIDEAN, MANHATTAN, CHEBYSHEV, MINKOWSKI, COSINE, HAMMING, HAVERSINE, MAHALANOBIS = (
    range(9)
)

# The ways to fold a row of differences into one number.
SQUARES, MAGNITUDES, LARGEST, MISMATCHES = range(4)

LANES = 8

# A sum of powers between these limits has neither overflowed nor lost digits to underflow.
SAFE_LOW, _SAFE_HIGH = 1e-280, 1e300
# Rounding alone leaves parallel rows this far apart, which would hide an exact match.
_COSINE_NOISE = 1e-30


class Formula(NamedTuple):
    """A metric as kernels see it."""

    kind: int
    p: float
    scales: np.ndarray  # each difference is multiplied by its column's
    is_weighted: bool  # some scale is not 1
    factor: np.ndarray  # Mahalanobis: the distance is the length of `factor @ difference`


class Pair(NamedTuple):
    """A row and a query, by their offsets in two flat arrays."""

    rows: np.ndarray
    row: int
    stride: int  # from one of the row's columns to the next: 1, unless there are fewer than LANES
    row_scale: float  # cosine: one over the row's length. Otherwise 1.
    queries: np.ndarray  # float64; for cosine, already of unit length
    query: int
    scales: np.ndarray


@inline
def term(fold: int, difference: Any) -> Any:
    """What one column's difference contributes, for a scalar or a vector of them."""
    if fold == SQUARES:
        return difference * difference
    if fold == MISMATCHES:
        return nonzero(difference)
    return magnitude(difference)


@inline
def combine(fold: int, so_far: Any, more: Any) -> Any:
    return maximum(so_far, more) if fold == LARGEST else so_far + more


@inline
def _difference(pair: Pair, column: int) -> float:
    value = np.float64(item(pair.rows, pair.row + column * pair.stride)) * pair.row_scale
    return (value - item(pair.queries, pair.query + column)) * item(pair.scales, column)


@inline
def _fold(fold: int, pair: Pair, is_scaled: bool) -> float:
    columns = len(pair.scales)
    whole = columns - columns % LANES
    result = 0.0
    if whole:
        lanes = splat(0.0, LANES)
        for column in range(0, whole, LANES):
            values = convert(load(pair.rows, pair.row + column, LANES), np.float64)
            queries = load(pair.queries, pair.query + column, LANES)
            if is_scaled:
                differences = (values * pair.row_scale - queries) * load(pair.scales, column, LANES)
            else:  # the same to the last bit, with half the work
                differences = values - queries
            lanes = combine(fold, lanes, term(fold, differences))
        result = largest(lanes) if fold == LARGEST else total(lanes)
    for column in range(whole, columns):
        result = combine(fold, result, term(fold, _difference(pair, column)))
    return result


@inline
def _minkowski(pair: Pair, p: float, peak: float) -> float:
    """Any p, at any magnitude: powers of differences over the largest one cannot overflow."""
    if peak == 0.0 or peak == np.inf:
        return peak
    powers = 0.0
    for column in range(len(pair.scales)):
        powers += (abs(_difference(pair, column)) / peak) ** p
    return peak * powers ** (1.0 / p)


@inline
def _haversine(pair: Pair) -> float:
    cosines = math.cos(np.float64(item(pair.rows, pair.row))) * math.cos(item(pair.queries, pair.query))
    north, east = math.sin(0.5 * _difference(pair, 0)), math.sin(0.5 * _difference(pair, 1))
    return 2.0 * math.asin(math.sqrt(minimum(maximum(north * north + cosines * east * east, 0.0), 1.0)))


@inline
def _mahalanobis(pair: Pair, factor: np.ndarray, peak: float) -> float:
    if peak == 0.0:
        return peak
    unit = peak if peak < 1e-100 or peak > 1e100 else 1.0
    squares = 0.0
    for axis in range(len(factor)):
        along = 0.0
        for column in range(len(pair.scales)):
            along += factor[axis, column] * _difference(pair, column)
        squares += (along / unit) * (along / unit)
    return unit * math.sqrt(squares)


@subroutine
def _other_distance(formula: Formula, pair: Pair) -> float:
    """The less common metrics, and Euclidean distances whose squares are out of range."""
    if formula.kind == HAVERSINE:
        return _haversine(pair)
    if formula.kind == HAMMING:
        return _fold(MISMATCHES, pair, False) / len(pair.scales)
    peak = _fold(LARGEST, pair, True)
    if formula.kind == CHEBYSHEV:
        return peak
    if formula.kind == MAHALANOBIS:
        return _mahalanobis(pair, formula.factor, peak)
    length = _minkowski(pair, formula.p, peak)
    if formula.kind == SQUARED_EUCLIDEAN and length:
        return maximum(length * length, SAFE_LOW)  # SAFE_LOW marks an underflow, which callers refuse
    return length


@spliced
def distance(formula: Formula, pair: Pair) -> float:
    kind = formula.kind
    if (kind == EUCLIDEAN) | (kind == COSINE) | (kind == SQUARED_EUCLIDEAN):
        squares = _fold(SQUARES, pair, formula.is_weighted or kind == COSINE)
        if kind == COSINE:
            # For unit vectors 1 - u.v is |u - v|²/2, which keeps its digits when they nearly agree.
            return 0.5 * squares if squares > _COSINE_NOISE else 0.0
        if SAFE_LOW < squares < _SAFE_HIGH:
            return math.sqrt(squares) if kind == EUCLIDEAN else squares
    elif kind == MANHATTAN:
        return _fold(MAGNITUDES, pair, True)
    return _other_distance(formula, pair)


@kernel
def measure_inverse_lengths(
    euclidean: Formula, rows: np.ndarray, origin: np.ndarray, out: np.ndarray
) -> None:
    """One over each row's Euclidean length, or 0 for a row of zeros."""
    for row in range(len(rows)):
        length = distance(euclidean, Pair(rows, row * rows.shape[1], 1, 1.0, origin, 0, euclidean.scales))
        out[row] = 1.0 / length if length else 0.0


def scoring_cost(formula: Formula) -> float:
    """Estimated nanoseconds for one distance."""
    columns = len(formula.scales)
    per_column = {MINKOWSKI: 20.0, HAVERSINE: 25.0, MAHALANOBIS: float(columns)}.get(formula.kind, 0.2)
    return 5.0 + columns * per_column
