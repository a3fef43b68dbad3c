"""Rounding a point to one byte per column. Rows and queries go through the same code."""

import math
from typing import Any, NamedTuple

import numpy as np

from nearwise.metrics.scorer import LANES, LARGEST, SQUARES, combine, term
from nearwise.runtime.jit import inline
from nearwise.runtime.vectors import (
    convert,
    item,
    largest,
    load,
    magnitude,
    maximum,
    minimum,
    prefetch,
    splat,
    store,
    total,
)
from nearwise.search.screen.tiles import Layout, fold_of
from nearwise.search.space import Points, coordinates

_ROUNDER = 1.5 * 2.0**52  # adding and subtracting this rounds a float64 to the nearest integer


class Coder(NamedTuple):
    """Room to round one point. Columns are padded with zeros to a multiple of `LANES`."""

    offsets: np.ndarray  # the point less the block's centre
    codes: np.ndarray
    words: np.ndarray  # `codes`, seen as words
    sums: np.ndarray  # of the codes in each segment


class Rounding(NamedTuple):
    """What rounding did to a point, in units of one code."""

    error: float  # the norm of what was rounded away
    clipped: float  # the summed magnitudes of what lay outside the range of codes
    squares: float  # of the codes


def padded(columns: int) -> int:
    return -(-columns // LANES) * LANES


def new_coder(layout: Layout, columns: int) -> Coder:
    codes = np.zeros(padded(columns), np.uint8)
    words = codes.view(f"u{layout.word}")[: -(-columns // layout.word)]
    return Coder(np.zeros(len(codes)), codes, words, np.zeros(-(-columns // layout.segment)))


@inline
def find_centre(points: Points, ids: np.ndarray, start: int, count: int, centre: np.ndarray) -> None:
    """The mean of a sample of `count` points."""
    sample = range(start, start + count, 1 + count // 64)
    for column in range(0, len(centre), LANES):
        sums = splat(0.0, LANES)
        for position in sample:
            sums += coordinates(points, item(ids, position), column)
        store(centre, column, sums * (1.0 / len(sample)))


@inline
def read_offsets(points: Points, ids: np.ndarray, position: int, centre: Any, offsets: np.ndarray) -> None:
    """The point at a position in `ids`, less `centre`."""
    columns = len(points.column_scales)
    upcoming = item(ids, min(position + 8, len(ids) - 1)) * columns
    for column in range(0, min(columns, 256), 64 // points.values.itemsize):
        prefetch(points.values, upcoming + column)
    row = item(ids, position)
    for column in range(0, len(offsets), LANES):
        store(offsets, column, coordinates(points, row, column) - load(centre, column, LANES))


@inline
def smallest_step(layout: Layout, offsets: np.ndarray) -> tuple[float, float]:
    """The smallest size of one code at which the offsets fit the layout, and their sum of squares."""
    peaks, longest, squares = splat(0.0, LANES), 0.0, 0.0
    for first in range(0, len(offsets), layout.segment):
        segment = splat(0.0, LANES)
        for column in range(first, min(first + layout.segment, len(offsets)), LANES):
            values = load(offsets, column, LANES)
            peaks, segment = maximum(peaks, magnitude(values)), segment + values * values
        longest, squares = max(longest, total(segment)), squares + total(segment)
    return max(largest(peaks) / layout.largest_code, math.sqrt(longest) / layout.longest_segment), squares


@inline
def encode(layout: Layout, coder: Coder, per_step: float, offset: int) -> Rounding:
    """Round ``coder.offsets * per_step`` into `coder.codes`, adding `offset` to each."""
    fold = fold_of(layout)
    errors = clipped = squares = splat(0.0, LANES)
    for segment in range(len(coder.sums)):
        sums, first = splat(0.0, LANES), segment * layout.segment
        for column in range(first, min(first + layout.segment, len(coder.offsets)), LANES):
            exact = inside = load(coder.offsets, column, LANES) * per_step
            if fold != SQUARES:  # for dot products, the caller picks a step at which all fits
                inside = minimum(maximum(exact, -layout.largest_code), layout.largest_code)
                clipped += magnitude(exact - inside)
            codes = inside + _ROUNDER - _ROUNDER
            errors = combine(fold, errors, term(fold, inside - codes))
            sums, squares = sums + codes, squares + codes * codes
            store(coder.codes, column, convert(convert(codes, np.int32) + offset, np.uint8))
        coder.sums[segment] = total(sums)
    error = largest(errors) if fold == LARGEST else total(errors)
    return Rounding(math.sqrt(error) if fold == SQUARES else error, total(clipped), total(squares))
