"""Sorting rows into blocks of nearby points, and rounding each block on its own scale."""

import math
from typing import Any, NamedTuple

import numpy as np

from nearwise.metrics.scorer import LANES, MAGNITUDES, SQUARES
from nearwise.runtime.jit import inline, kernel, to_int
from nearwise.runtime.threads import run_blocks
from nearwise.runtime.vectors import item, load, maximum, minimum, store
from nearwise.search.arrays import allocate
from nearwise.search.panels import WIDTH, make_panels
from nearwise.search.partition import partition
from nearwise.search.screen.codes import (
    Coder,
    encode,
    find_centre,
    new_coder,
    padded,
    read_offsets,
    smallest_step,
)
from nearwise.search.screen.shells import peel
from nearwise.search.screen.tiles import Layout, fold_of
from nearwise.search.space import Points, Space, coordinates, plain_points

LARGEST_SCORE = 32767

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
    starts = peel(layout, points, ids, starts, threads)
    records = np.zeros(len(starts) - 1, BLOCK)
    records["start"], records["count"] = starts[:-1], np.diff(starts)
    unit = max(layout.panel, WIDTH)
    records["padded"] = -(-records["count"] // unit) * unit
    ends = np.cumsum(records["padded"])
    records["position"][1:] = ends[:-1]
    words = new_coder(layout, columns).words
    codes = allocate(ends[-1] * len(words), words.dtype, like=points.values)
    half_squares = allocate(ends[-1], np.int16)
    blocks = Blocks(records, ids, np.empty((len(records), padded(columns))), codes, half_squares)
    lows, highs = np.empty_like(blocks.centres), np.empty_like(blocks.centres)

    def round_blocks(some: slice) -> None:
        coder, squares = new_coder(layout, columns), np.empty(largest + unit)
        _round_blocks(layout, points, blocks, some.start, some.stop, lows, highs, coder, squares)

    run_blocks(round_blocks, len(records), (20.0 + 1.5 * columns) * len(ids) / len(records), threads)

    everyone = np.arange(len(records), dtype=np.int32)
    panel_starts = np.append(np.arange(0, len(records), WIDTH), len(records))
    corners = [np.ascontiguousarray(each[:, :columns]) for each in (lows, highs, blocks.centres)]
    outlines = [
        make_panels(plain_points(each), everyone, panel_starts, np.float64, 1).values for each in corners
    ]
    return blocks, Outlines(*outlines)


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
    find_centre(points, ids, block.start, block.count, centre)
    for column in range(len(centre)):
        low[column], high[column] = np.inf, -np.inf
    step = 2.0**-70
    for position in range(block.start, block.start + block.count):
        for column in range(0, len(centre), LANES):
            values = coordinates(points, item(ids, position), column)
            store(low, column, minimum(load(low, column, LANES), values))
            store(high, column, maximum(load(high, column, LANES), values))
        read_offsets(points, ids, position, centre, coder.offsets)
        if fold_of(layout) == SQUARES:
            step = max(step, smallest_step(layout, coder.offsets)[0])
    if fold_of(layout) != SQUARES:
        # Only differences of codes matter here, so the box should fill their range.
        for column in range(len(centre)):
            step = max(step, (high[column] - low[column]) / (2 * layout.largest_code))
        for column in range(len(points.column_scales)):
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
            read_offsets(points, blocks.ids, block.start + min(row, block.count - 1), centre, coder.offsets)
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
