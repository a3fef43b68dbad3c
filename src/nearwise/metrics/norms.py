"""The parts that compiled distances are made of: a pair of rows, and the norms of their differences."""

from typing import Any, NamedTuple

import numpy as np

from nearwise.runtime import (
    convert,
    inline,
    item,
    largest,
    load,
    magnitude,
    maximum,
    nonzero,
    splat,
    subroutine,
    total,
)

# The norms: the sum of the differences' squares or magnitudes, the largest, and how many are not 0.
SQUARES, MAGNITUDES, LARGEST, MISMATCHES, NO_NORM = range(5)

LANES = 8

# A sum of powers between these limits has neither overflowed nor lost digits to underflow.
SAFE_LOW, SAFE_HIGH = 1e-280, 1e300


class Formula(NamedTuple):
    """A metric and its parameters, as kernels see them. `catalogue.Definition` describes the first five."""

    function: int  # the position of its `distance` in `catalogue.DISTANCES`
    norm: int
    p: float
    is_squared: bool
    is_unit: bool
    scales: np.ndarray  # each difference is multiplied by its column's
    is_weighted: bool  # some scale is not 1
    matrix: np.ndarray  # for a metric that has one
    cost: float  # estimated nanoseconds for one distance


class Pair(NamedTuple):
    """A row and a query, by their offsets in two flat arrays."""

    rows: np.ndarray
    row: int
    stride: int  # from one of the row's columns to the next: 1, unless there are fewer than LANES
    row_scale: float  # 1 or, if rows have unit length, one over the row's
    queries: np.ndarray  # float64; of unit length already, if rows are
    query: int
    scales: np.ndarray


@inline
def term(norm: int, difference: Any) -> Any:
    """What one column's difference contributes, for a scalar or a vector of them."""
    if norm == SQUARES:
        return difference * difference
    if norm == MISMATCHES:
        return nonzero(difference)
    return magnitude(difference)


@inline
def combine(norm: int, so_far: Any, more: Any) -> Any:
    return maximum(so_far, more) if norm == LARGEST else so_far + more


@inline
def difference_at(pair: Pair, column: int) -> float:
    value = np.float64(item(pair.rows, pair.row + column * pair.stride)) * pair.row_scale
    return (value - item(pair.queries, pair.query + column)) * item(pair.scales, column)


@inline
def norm_of(norm: int, pair: Pair, is_scaled: bool) -> float:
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
            lanes = combine(norm, lanes, term(norm, differences))
        result = largest(lanes) if norm == LARGEST else total(lanes)
    for column in range(whole, columns):
        result = combine(norm, result, term(norm, difference_at(pair, column)))
    return result


@subroutine
def largest_difference(pair: Pair) -> float:
    return norm_of(LARGEST, pair, True)
