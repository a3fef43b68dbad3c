"""Sorting rows into blocks of nearby points, and rounding each block on its own scale."""

import math
from typing import NamedTuple

import numpy as np

from nearwise.metrics import LARGEST, MAGNITUDES, SQUARES, Points, Space, fetch_ahead, plain_points
from nearwise.runtime import allocate, item, kernel, maximum, run_blocks, to_int
from nearwise.search.engines.screen.codes import DRIFT, FINEST_STEP, Coder, encode, new_coder, read_offsets
from nearwise.search.engines.screen.survey import survey
from nearwise.search.engines.screen.tiles import Layout, norm_in
from nearwise.search.kernels.panels import WIDTH, make_panels

LARGEST_SCORE = 32767

BLOCK = np.dtype(
    [
        ("start", np.int64),  # in `Blocks.ids`
        ("count", np.int64),
        ("position", np.int64),  # in `Blocks.codes` and `Blocks.half_squares`, where blocks are padded
        ("padded", np.int64),
        ("shift", np.int64),  # scores are divided by 2 ** shift to fit 16 bits
        ("per_score", np.float64),  # 2 ** -shift
        ("per_step", np.float64),  # one over the size of a code
        ("error", np.float64),  # the most that rounding moved a row, in codes
        ("drift", np.float64),  # the most that float32 had moved one before that
        ("gain", np.float64),  # the most that rounding added to a row's sum of squares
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
    ids, (starts, stops, centres, lows, highs, steps) = survey(layout, points, members, largest, threads)
    if layout.norm != SQUARES:  # only differences of codes matter here, so the box should fill their range
        steps = (highs - lows).max(axis=1) / (2 * layout.largest_code)
        centres[:, :columns] = (lows + layout.largest_code * steps[:, None])[:, :columns]

    records, unit = np.zeros(len(starts), BLOCK), max(layout.panel, WIDTH)
    records["start"], records["count"] = starts, stops - starts
    records["per_step"] = 1.0 / steps.clip(FINEST_STEP)
    records["padded"] = -(-records["count"] // unit) * unit
    ends = np.cumsum(records["padded"])
    records["position"][1:] = ends[:-1]
    words = new_coder(layout, columns).words
    codes = allocate(ends[-1] * len(words), words.dtype, like=points.values)
    blocks = Blocks(records, ids, centres, codes, allocate(ends[-1], np.int16))

    def round_blocks(some: slice) -> None:
        coder, squares = new_coder(layout, columns), np.empty(largest + unit)
        _round_blocks(layout, points, blocks, some.start, some.stop, coder, squares)

    run_blocks(round_blocks, len(records), (10.0 + 0.8 * columns) * len(members) / len(records), threads)

    everyone = np.arange(len(records), dtype=np.int32)
    panel_starts = np.append(np.arange(0, len(records), WIDTH), len(records))
    corners = [np.ascontiguousarray(each[:, :columns]) for each in (lows, highs, centres)]
    outlines = [
        make_panels(plain_points(each), everyone, panel_starts, np.float64, 1).values for each in corners
    ]
    return blocks, Outlines(*outlines)


@kernel
def _round_blocks(
    layout: Layout, points: Points, blocks: Blocks, begin: int, end: int, coder: Coder, squares: np.ndarray
) -> None:
    norm, words, columns = norm_in(layout), len(coder.words), len(coder.offsets)
    for index in range(begin, end):
        block, centre = blocks.records[index], blocks.centres[index]
        error = longest = 0.0
        gain = -np.inf
        for row in range(block.padded):
            # The padding repeats the last row, so it passes the screen no more often than that.
            position = block.start + min(row, block.count - 1)
            fetch_ahead(points, blocks.ids, position)
            read_offsets(points, item(blocks.ids, position), centre, coder.offsets)
            rounding = encode(layout, coder, block.per_step, layout.row_offset)
            squares[np.uint64(row)] = rounding.squares
            error = maximum(error, rounding.error + 2.0 * rounding.clipped)
            longest, gain = maximum(longest, rounding.squares), maximum(gain, rounding.gain)
            lane = row & (layout.panel - 1)
            at = (block.position + row - lane) * words + lane
            for word in range(words):
                blocks.codes[np.uint64(at + word * layout.panel)] = coder.words[word]
        block.error, block.gain, block.length = error, gain, math.sqrt(longest)
        size = block.length if norm == SQUARES else layout.largest_code * (1 if norm == LARGEST else columns)
        block.drift = DRIFT * (size + error)

        highest = longest if norm == SQUARES else 254.0 * columns if norm == MAGNITUDES else 0.0
        while highest > LARGEST_SCORE << block.shift:
            block.shift += 1
        block.per_score = 1.0 / (1 << block.shift)
        for row in range(block.padded):
            blocks.half_squares[block.position + row] = to_int(squares[row]) >> (block.shift + 1)
