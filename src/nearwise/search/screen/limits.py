"""Rounding a query for one block, and the key past which a row of that block is out of reach.

Lengths here are in codes of the block, from its centre. v is the query, x a row, and x' the row's
codes. A row in reach r has ``|v - x'| <= r + block.error``, which is called `radius` below.
"""

import math
from typing import Any

import numpy as np

from nearwise.metrics.scorer import MAGNITUDES, MISMATCHES, SQUARES
from nearwise.runtime.jit import inline, to_int
from nearwise.search.screen.blocks import LARGEST_SCORE
from nearwise.search.screen.codes import Coder, encode, smallest_step
from nearwise.search.screen.tiles import Layout, Queries, fold_of
from nearwise.search.space import MARGIN

# A query as one block sees it.
SEAT = np.dtype(
    [
        ("query", np.int64),
        ("shrink", np.float64),  # a query outside the block is multiplied by this before rounding
        ("error", np.float64),  # |v - v'|, where v' is the query's codes over `shrink`
        ("clipped", np.float64),
        ("squares", np.float64),  # |v|²
        ("code_squares", np.float64),  # |v'|²
    ]
)


@inline
def seat_query(layout: Layout, block: Any, coder: Coder, seat: Any, place: int, queries: Queries) -> None:
    """Round the offsets in `coder`, and put them in one of the tile's places."""
    per_step, shrink = 1.0 / block.step, 1.0
    if fold_of(layout) == SQUARES:
        step, squares = smallest_step(layout, coder.offsets)
        seat.squares = squares * per_step * per_step
        # The whole dot product must fit a score too. Rounding lengthens a vector by at most half
        # a code in each column, and at most doubles it.
        longest = (LARGEST_SCORE << block.shift) / max(block.length, 1.0)
        longest = max(longest - 0.5 * math.sqrt(len(coder.offsets)), 0.5 * longest)
        shrink = 1.0 / max(1.0, max(step * per_step, math.sqrt(seat.squares) / longest))
    rounding = encode(layout, coder, per_step * shrink, layout.query_offset)
    seat.shrink, seat.clipped = shrink, rounding.clipped
    seat.error, seat.code_squares = rounding.error / shrink, rounding.squares / (shrink * shrink)

    repeat = np.uint64(0x01010101 if layout.word == 1 else 0x00010001 if layout.word == 2 else 1)
    for word in range(len(coder.words)):
        queries.words[word, place] = coder.words[word] * repeat
    if fold_of(layout) == SQUARES:
        for segment in range(len(coder.sums)):
            queries.openings[segment, place] = to_int(coder.sums[segment]) * -layout.row_offset


@inline
def largest_key(layout: Layout, block: Any, seat: Any, reach: float, segments: int) -> int:
    """A row of the block with a larger key is more than `reach` from the query."""
    fold = fold_of(layout)
    radius = (reach / block.step + block.error) * MARGIN
    if fold == SQUARES:
        # The key is shrink * (|x'|²/2 - v'.x'), and there are two ways to bound it.
        # By the triangle inequality, |v' - x'| <= radius + error: best for a query near the block.
        near = 0.5 * ((radius + seat.error * MARGIN) ** 2 - seat.code_squares)
        # By Cauchy-Schwarz, v.x' <= v'.x' + error * |x'|: best for one far from it.
        far = 0.5 * (radius * radius - seat.squares) + seat.error * block.length
        limit = seat.shrink * min(near, far)
    elif fold == MISMATCHES:
        limit = reach  # equal values have equal codes
    else:
        # The key is |v' - x'|. Clipping moved the query towards every row of the block, and under
        # the Manhattan norm by just as much as it clipped.
        limit = radius + seat.error - (seat.clipped if fold == MAGNITUDES else 0.0)
    # Shifting a segment's dot product rounds it down, and so raises the key by less than 1.
    limit = limit / (1 << block.shift) + (segments if fold == SQUARES else 1e-3)
    return math.floor(max(min(limit, LARGEST_SCORE), -LARGEST_SCORE - 1.0))
