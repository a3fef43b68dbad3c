"""Rounding a point to one byte per column. Rows and queries go through the same code.

A point's offset from the centre of a block is taken in float64, so no digits cancel. From there on
float32 is enough: it moves the offset by at most `DRIFT` of its size, or by an underflow that is
far below the slack of any query.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from nearwise.metrics import LANES, LARGEST, SQUARES, Points, combine, coordinates, padded, term
from nearwise.runtime import (
    convert,
    inline,
    largest,
    load,
    magnitude,
    maximum,
    minimum,
    multiply_add,
    scratch,
    splat,
    store,
    total,
)
from nearwise.search.engines.screen.tiles import Layout, norm_in
from nearwise.search.kernels.panels import key_error

DRIFT = 2.0**-22  # three roundings: of the offset, of the factor that scales it, and of their product
FINEST_STEP = 2.0**-56  # offsets whose squares underflow float32 then round to 0
_ROUNDER = 1.5 * 2.0**23  # adding and subtracting this rounds a float32 to the nearest integer


class Coder(NamedTuple):
    """Room to round one point. Columns are padded with zeros to a multiple of `LANES`."""

    offsets: np.ndarray  # the point less the block's centre
    codes: np.ndarray
    words: np.ndarray  # `codes`, seen as words
    sums: np.ndarray  # of the codes in each segment


class Rounding(NamedTuple):
    """What rounding did to a point, in units of one code."""

    error: float  # at least the norm of what was rounded away
    clipped: float  # the summed magnitudes of what lay outside the range of codes, up to `key_error`
    squares: float  # of the codes
    gain: float  # at least what rounding added to the sum of squares


def new_coder(layout: Layout, columns: int) -> Coder:
    codes = scratch(padded(columns), np.uint8)
    words = codes.view(f"u{layout.word}")[: -(-columns // layout.word)]
    sums = scratch(-(-columns // layout.segment), np.int32)
    return Coder(scratch(len(codes), np.float32), codes, words, sums)


@inline
def read_offsets(points: Points, row: int, centre: Any, offsets: np.ndarray) -> float:
    """A point less `centre`. Returns the sum of its squares."""
    squares = splat(0.0, LANES)
    for column in range(0, len(offsets), LANES):
        exact = coordinates(points, row, column) - load(centre, column, LANES)
        store(offsets, column, convert(exact, np.float32))
        squares = multiply_add(exact, exact, squares)
    return total(squares)


@inline
def smallest_step(layout: Layout, offsets: np.ndarray) -> float:
    """The smallest size of one code at which the offsets fit the layout."""
    peaks, longest = splat(np.float32(0), LANES), np.float32(0)
    first = 0
    while first < len(offsets):  # a range with this step would start with a division
        squares = splat(np.float32(0), LANES)
        for column in range(first, min(first + layout.segment, len(offsets)), LANES):
            values = load(offsets, column, LANES)
            peaks, squares = maximum(peaks, magnitude(values)), multiply_add(values, values, squares)
        longest, first = maximum(longest, total(squares)), first + layout.segment
    return maximum(
        largest(peaks) * (1.0 / layout.largest_code), math.sqrt(longest) * (1.0 / layout.longest_segment)
    )


@inline
def encode(layout: Layout, coder: Coder, per_step: float, offset: int) -> Rounding:
    """Round ``coder.offsets * per_step`` into `coder.codes`, adding `offset` to each."""
    norm = norm_in(layout)
    errors = clipped = gains = splat(np.float32(0), LANES)
    squares = 0.0
    for segment in range(len(coder.sums)):
        sums = segment_squares = splat(np.int32(0), LANES)
        first = segment * layout.segment
        for column in range(first, min(first + layout.segment, len(coder.offsets)), LANES):
            exact = inside = load(coder.offsets, column, LANES) * per_step
            if norm != SQUARES:  # for dot products, the caller picks a step at which all fits
                inside = minimum(maximum(exact, -layout.largest_code), layout.largest_code)
                clipped += magnitude(exact - inside)
            rounded = inside + _ROUNDER - _ROUNDER
            errors = combine(norm, errors, term(norm, rounded - inside))
            gains = multiply_add(rounded - inside, rounded + inside, gains)
            codes = convert(rounded, np.int32)
            sums, segment_squares = sums + codes, segment_squares + codes * codes
            store(coder.codes, column, convert(codes + offset, np.uint8))
        coder.sums[segment] = total(sums)
        squares += total(segment_squares)
    rounding = key_error(len(coder.offsets))
    error = (largest(errors) if norm == LARGEST else total(errors)) * (1.0 + rounding) + 2.0**-100
    error = math.sqrt(error) if norm == SQUARES else error
    # By Cauchy-Schwarz, the magnitudes of the gains add up to at most error * |rounded + inside|.
    gain = total(gains) + rounding * error * (2.0 * math.sqrt(squares) + error)
    return Rounding(error, total(clipped), squares, gain)
