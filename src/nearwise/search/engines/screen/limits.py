"""Rounding a query for one block, and the key past which a row of that block is out of reach.

Lengths here are in codes of the block, from its centre. v is the query, x a row, and x' the row's
codes. A row in reach has ``|v - x| <= radius``, and ``|x - x'| <= block.error``.
"""

import math
from typing import Any

import numpy as np

from nearwise.metrics import LARGEST, MAGNITUDES, MARGIN, MISMATCHES, SQUARES
from nearwise.runtime import inline, to_int
from nearwise.search.engines.screen.blocks import LARGEST_SCORE
from nearwise.search.engines.screen.codes import DRIFT, Coder, encode, smallest_step
from nearwise.search.engines.screen.tiles import Layout, QueryTile, norm_in
from nearwise.search.kernels.panels import key_error

# A query, rounded on the scale of one block.
ROUNDED_QUERY = np.dtype(
    [
        ("query", np.int64),
        ("squares", np.float64),  # of its offsets from the centre, before they are put in codes
        ("shrink", np.float64),  # a query outside the block is multiplied by this before rounding
        ("error", np.float64),  # |v - v'|, where v' is the query's codes over `shrink`
        ("clipped", np.float64),
        ("length", np.float64),  # |v|
        ("code_squares", np.float64),  # |v'|²
    ]
)


@inline
def round_query(layout: Layout, block: Any, coder: Coder, query: Any, place: int, queries: QueryTile) -> None:
    """Round the offsets in `coder` into a place of the tile, and fill in the rest of the record `query`."""
    per_step, shrink = block.per_step, 1.0
    if norm_in(layout) == SQUARES:
        step, query.length = smallest_step(layout, coder.offsets), math.sqrt(query.squares) * per_step
        # The whole dot product must fit a score too. Rounding lengthens a vector by at most half
        # a code in each column, and at most doubles it.
        longest = (LARGEST_SCORE << block.shift) / max(block.length, 1.0)
        longest = max(longest - 0.5 * math.sqrt(len(coder.offsets)), 0.5 * longest)
        shrink = 1.0 / max(1.0, max(step * per_step, query.length / longest))
    rounding = encode(layout, coder, per_step * shrink, layout.query_offset)
    # What float32 did to the clipped part of a column is taken off `clipped`; the rest is drift.
    columns = 1 if norm_in(layout) == LARGEST else len(coder.offsets)
    drift = DRIFT * (query.length if norm_in(layout) == SQUARES else (layout.largest_code + 1) * columns)
    query.shrink, query.error = shrink, rounding.error / shrink + drift
    query.clipped = rounding.clipped * (1.0 - key_error(len(coder.offsets)))
    query.code_squares = rounding.squares / (shrink * shrink)

    repeat = np.uint64(0x01010101 if layout.word == 1 else 0x00010001 if layout.word == 2 else 1)
    for word in range(len(coder.words)):
        queries.words[word, place] = coder.words[word] * repeat
    if norm_in(layout) == SQUARES:
        for segment in range(len(coder.sums)):
            queries.initial_sums[segment, place] = to_int(coder.sums[segment]) * -layout.row_offset


@inline
def largest_key(layout: Layout, block: Any, query: Any, reach: float, segments: int) -> int:
    """A row of the block with a larger key is more than `reach` from the query."""
    norm = norm_in(layout)
    radius = (reach * block.per_step + block.drift) * MARGIN
    if norm == SQUARES:
        # The key is shrink * (|x'|²/2 - v'.x'), and there are two ways to bound it.
        # By the triangle inequality, |v' - x'| <= radius + both errors: best for a short radius.
        near = 0.5 * ((radius + (block.error + query.error) * MARGIN) ** 2 - query.code_squares)
        # By Cauchy-Schwarz, v.x - v'.x' = (v - v').x' + v.(x - x') is at most `rounding`, and
        # |x'|² is at most |x|² + gain: best for a long radius, or a query far from the block.
        rounding = query.error * block.length + query.length * block.error
        far = 0.5 * (radius * radius - query.length**2 * (1.0 / MARGIN) + block.gain) + rounding * MARGIN
        limit = query.shrink * min(near, far)
    elif norm == MISMATCHES:
        limit = reach  # equal values have equal codes
    else:
        # The key is |v' - x'|. Clipping moved the query towards every row of the block, and under
        # the Manhattan norm by just as much as it clipped.
        limit = radius + block.error + query.error - (query.clipped if norm == MAGNITUDES else 0.0)
    # Shifting a segment's dot product rounds it down, and so raises the key by less than 1.
    limit = limit * block.per_score + (segments if norm == SQUARES else 1e-3)
    return math.floor(max(min(limit, LARGEST_SCORE), -LARGEST_SCORE - 1.0))


# The rest is for dot products alone.


@inline
def likely_key(block: Any, query: Any, reach: float) -> int:
    """The key of a row that is `reach` from the query, if rounding has moved neither. Proves nothing."""
    key = 0.5 * query.shrink * block.per_score * ((reach * block.per_step) ** 2 - query.code_squares)
    return math.ceil(max(min(key, LARGEST_SCORE), -LARGEST_SCORE - 1.0))


@inline
def squared_floor(block: Any, query: Any, reach: float, below: int) -> float:
    """At most the squared distance of a row whose key is `below` under the `largest_key` for `reach`.

    As the reach shortens, both bounds there fall by at least half the fall in its square. The limit was
    rounded down by less than 1, and must not have been clamped at `LARGEST_SCORE`.
    """
    per_square = 0.5 * query.shrink * block.per_score * block.per_step**2
    return reach * reach * (1.0 / MARGIN) - (below + 1) * (MARGIN / per_square)
