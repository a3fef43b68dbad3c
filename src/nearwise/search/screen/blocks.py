"""Sorting rows into blocks of nearby points, and rounding each block on its own scale."""

import math
from typing import Any, NamedTuple

import numpy as np

from nearwise.metrics.scorer import MAGNITUDES, SQUARES
from nearwise.runtime.jit import inline, kernel, subroutine, to_int
from nearwise.runtime.threads import run_blocks
from nearwise.runtime.vectors import item, maximum, minimum, prefetch
from nearwise.search.arrays import aligned_empty
from nearwise.search.panels import WIDTH, make_panels
from nearwise.search.partition import partition
from nearwise.search.screen.codes import Coder, encode, new_coder, smallest_step
from nearwise.search.screen.tiles import Layout, fold_of
from nearwise.search.space import Points, Space, coordinate, plain_points

LARGEST_SCORE = 32767

# A block with a row this many times farther from its centre than the average loses its outer rows to
# a block of their own, so that a few outliers do not coarsen the codes of all the rest.
_OUTLYING, _OUTER = 3.0, 2.0

BLOCK = np.dtype(
    [
        ("start", np.int64),  # in `Blocks.ids`
        ("count", np.int64),
        ("position", np.int64),  # in `Blocks.codes` and `Blocks.half_squares`, where blocks are padded
        ("padded", np.int64),
        ("shift", np.int64),  # scores are divided by 2 ** shift to fit 16 bits
        ("step", np.float64),  # the size of one code
        ("error", np.float64),  # the most that rounding moved a row, in codes
        ("length", np.float64),  # the greatest Euclidean length of a row's codes
    ]
)


class Blocks(NamedTuple):
    records: np.ndarray
    ids: np.ndarray
    centres: np.ndarray
    codes: np.ndarray  # panels of words
    half_squares: np.ndarray  # half of each row's sum of squared codes, shifted like a score


class Outlines(NamedTuple):
    """The blocks' boxes and centres, in panels."""

    lows: np.ndarray
    highs: np.ndarray
    centres: np.ndarray


def build_blocks(
    layout: Layout, space: Space, members: np.ndarray, largest: int, threads: int
) -> tuple[Blocks, Outlines]:
    points, columns = space.points, space.columns
    ids, starts, _ = partition(points, members, largest, threads)
    cost_per_block = (10.0 + columns) * len(ids) / (len(starts) - 1)

    is_start = np.zeros(len(ids) + 1, np.bool_)
    is_start[starts] = True

    def peel(parts: slice) -> None:
        _peel(
            points,
            ids,
            is_start,
            starts[parts.start],
            starts[parts.stop],
            np.empty(columns),
            np.empty(largest),
            new_coder(layout, columns),
            layout,
        )

    run_blocks(peel, len(starts) - 1, cost_per_block, threads)
    starts = np.flatnonzero(is_start)

    records = np.zeros(len(starts) - 1, BLOCK)
    records["start"], records["count"] = starts[:-1], np.diff(starts)
    unit = max(layout.panel, WIDTH)
    records["padded"] = -(-records["count"] // unit) * unit
    ends = np.cumsum(records["padded"])
    records["position"][1:] = ends[:-1]
    words = new_coder(layout, columns).words
    codes, half_squares = aligned_empty(ends[-1] * len(words), words.dtype), aligned_empty(ends[-1], np.int16)
    blocks = Blocks(records, ids, np.empty((len(records), columns)), codes, half_squares)
    lows, highs = np.empty_like(blocks.centres), np.empty_like(blocks.centres)

    def round_blocks(some: slice) -> None:
        coder, squares = new_coder(layout, columns), np.empty(largest + unit)
        _round_blocks(layout, points, blocks, some.start, some.stop, lows, highs, coder, squares)

    run_blocks(round_blocks, len(records), 2 * cost_per_block, threads)

    everyone = np.arange(len(records), dtype=np.int32)
    panel_starts = np.append(np.arange(0, len(records), WIDTH), len(records))
    corners = (lows, highs, blocks.centres)
    outlines = [
        make_panels(plain_points(each), everyone, panel_starts, np.float64, 1).values for each in corners
    ]
    return blocks, Outlines(*outlines)


@subroutine
def _read(points: Points, ids: np.ndarray, position: int, centre: np.ndarray, offsets: np.ndarray) -> None:
    """The offsets from `centre` of the point at a position in `ids`."""
    columns = len(centre)
    upcoming = item(ids, min(position + 6, len(ids) - 1)) * columns
    for column in range(0, min(columns, 128), 64 // points.values.itemsize):
        prefetch(points.values, upcoming + column)
    row = item(ids, position)
    for column in range(columns):
        offsets[column] = coordinate(points, row, column) - centre[column]


@kernel
def _peel(
    points: Points,
    ids: np.ndarray,
    is_start: np.ndarray,
    start: int,
    end: int,
    centre: np.ndarray,
    radii: np.ndarray,
    coder: Coder,
    layout: Layout,
) -> None:
    """Split the blocks between two positions until none holds outliers."""
    while start < end:
        stop = start + 1
        while not is_start[stop]:
            stop += 1
        count = stop - start
        _mean(points, ids, start, stop, 1 + count // 64, centre)
        summed = farthest = 0.0
        for position in range(start, stop):
            _read(points, ids, position, centre, coder.offsets)
            radius = radii[position - start] = smallest_step(layout, coder.offsets)[0]
            summed, farthest = summed + radius, max(farthest, radius)
        if farthest * count <= _OUTLYING * summed or count <= WIDTH:
            start = stop
            continue
        inner = start
        for position in range(start, stop):
            if radii[position - start] * count <= _OUTER * summed:
                ids[inner], ids[position] = ids[position], ids[inner]
                inner += 1
        is_start[inner] = True


@inline
def _mean(points: Points, ids: np.ndarray, start: int, stop: int, step: int, out: np.ndarray) -> None:
    """The mean of every `step`-th point."""
    share = 1.0 / len(range(start, stop, step))
    for column in range(len(out)):
        out[column] = 0.0
    for position in range(start, stop, step):
        for column in range(len(out)):
            out[column] += share * coordinate(points, item(ids, position), column)


@inline
def _survey(
    layout: Layout,
    points: Points,
    ids: np.ndarray,
    block: Any,
    centre: Any,
    low: Any,
    high: Any,
    coder: Coder,
) -> None:
    """Find a block's centre, box and step."""
    stop = block.start + block.count
    _mean(points, ids, block.start, stop, 1 + block.count // 64, centre)
    for column in range(len(centre)):
        low[column], high[column] = np.inf, -np.inf
    step = 2.0**-70
    for position in range(block.start, stop):
        _read(points, ids, position, centre, coder.offsets)
        if fold_of(layout) == SQUARES:
            step = max(step, smallest_step(layout, coder.offsets)[0])
        row = item(ids, position)
        for column in range(len(centre)):
            value = coordinate(points, row, column)
            low[column], high[column] = minimum(low[column], value), maximum(high[column], value)
    if fold_of(layout) != SQUARES:
        # Only differences of codes matter here, so the box should fill their range.
        for column in range(len(centre)):
            step = max(step, (high[column] - low[column]) / (2 * layout.largest_code))
        for column in range(len(centre)):
            centre[column] = low[column] + layout.largest_code * step
    block.step = step


@kernel
def _round_blocks(
    layout: Layout,
    points: Points,
    blocks: Blocks,
    begin: int,
    end: int,
    lows: np.ndarray,
    highs: np.ndarray,
    coder: Coder,
    squares: np.ndarray,
) -> None:
    words = len(coder.words)
    for index in range(begin, end):
        block, centre = blocks.records[index], blocks.centres[index]
        _survey(layout, points, blocks.ids, block, centre, lows[index], highs[index], coder)
        error = longest = 0.0
        for row in range(block.padded):
            # The padding repeats the last row, so it passes the screen no more often than that.
            _read(points, blocks.ids, block.start + min(row, block.count - 1), centre, coder.offsets)
            rounding = encode(layout, coder, 1.0 / block.step, layout.row_offset)
            squares[row] = rounding.squares
            error, longest = max(error, rounding.error + rounding.clipped), max(longest, rounding.squares)
            lane = row & (layout.panel - 1)
            at = (block.position + row - lane) * words + lane
            for word in range(words):
                blocks.codes[np.uint64(at + word * layout.panel)] = coder.words[word]
        block.error, block.length = error, math.sqrt(longest)

        fold = fold_of(layout)
        highest = longest if fold == SQUARES else 254.0 * len(centre) if fold == MAGNITUDES else 0.0
        while highest > LARGEST_SCORE << block.shift:
            block.shift += 1
        for row in range(block.padded):
            blocks.half_squares[block.position + row] = to_int(squares[row]) >> (block.shift + 1)
