"""Building a tree's nodes and their bounds."""

import math
from typing import Any, NamedTuple

import numpy as np

from nearwise.metrics import CEILING, SQUARES, Space, plain_points
from nearwise.runtime import kernel, lane_numbers, largest, run_blocks, where
from nearwise.search.kernels.panels import (
    NO_LIMIT,
    WIDTH,
    Panels,
    join_panels,
    key_error,
    make_panels,
    point_keys,
)
from nearwise.search.kernels.partition import partition


class Nodes(NamedTuple):
    """A tree whose leaves are all equally deep. Nodes are numbered level by level, the root last."""

    children: np.ndarray  # (first, count): of positions in `ids` for a leaf, otherwise of nodes
    height: int  # steps from the root to a leaf
    ids: np.ndarray
    leaves: np.ndarray  # panels of points
    holds_rows: bool  # those points are the rows, value for value
    lows: np.ndarray  # panels of the nodes' boxes; in a ball tree, both hold the centres
    highs: np.ndarray
    radii: np.ndarray  # float32; empty in a kd-tree


def build_nodes(space: Space, members: np.ndarray, balls: bool, threads: int) -> Nodes:
    ids, leaf_starts, depths = partition(space.points, members, WIDTH, threads)
    stored = space.points.values.dtype
    precision = np.result_type(stored, np.float32)
    leaves = make_panels(space.points, ids, leaf_starts, stored if space.holds_rows else precision, threads)

    def as_panels(corners: np.ndarray, starts: np.ndarray) -> Panels:
        everyone = np.arange(len(corners), dtype=np.int32)
        return make_panels(plain_points(corners), everyone, starts, precision, threads)

    # Climb a level at a time. `spans` says where each node of the level starts among the leaves.
    lows, highs = [leaves.lows.astype(precision, copy=False)], [leaves.highs.astype(precision, copy=False)]
    spans, corners = [np.arange(len(leaf_starts))], []
    sibling_starts: list[np.ndarray] = []
    numbered = 0
    while not sibling_starts or len(lows[-1]) > 1:
        starts = np.empty(len(depths) + 2, np.int64)
        starts = starts[: _group_siblings(depths, starts, np.empty(256, np.int64))]
        sibling_starts.append(numbered + starts[:-1])
        numbered += len(lows[-1])
        low, high = as_panels(lows[-1], starts), as_panels(highs[-1], starts)
        corners.append((low.values, high.values))
        lows.append(low.lows)
        highs.append(high.highs)
        spans.append(spans[-1][starts])
        depths = depths[starts[1:-1] - 1]
    node_starts = np.concatenate([*sibling_starts, [numbered]])
    children = np.concatenate([np.stack([at[:-1], np.diff(at)], axis=1) for at in (leaf_starts, node_starts)])

    holds_rows = bool(space.holds_rows and lows[-1].min() > -CEILING and highs[-1].max() < CEILING)
    height = len(sibling_starts)
    shape = children, height, ids, leaves.values, holds_rows
    if not balls:
        low_panels, high_panels = map(join_panels, zip(*corners))
        return Nodes(*shape, low_panels, high_panels, np.empty(0, np.float32))

    centres = (np.concatenate(lows[:-1]) + np.concatenate(highs[:-1])) / 2
    radii = np.zeros(numbered + WIDTH, np.float32)
    leaf_spans = np.concatenate([np.stack([span[:-1], span[1:]], axis=1) for span in spans[:-1]])
    run_blocks(
        lambda block: _enclose(
            space.norm, leaves.values, leaf_starts, leaf_spans[block], centres[block], radii[block]
        ),
        numbered,
        height * (20.0 + 2 * space.columns),
        threads,
    )
    centres = as_panels(centres, node_starts).values
    return Nodes(*shape, centres, centres, radii)


@kernel
def _group_siblings(depths: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> int:
    """Group a level's nodes into the largest whole subtrees that fit a panel, given the cuts between them.

    Writes where each group starts, and the end of the last. Returns how many entries that is.
    """
    start, stop = 0, len(depths) + 1
    starts[0] = 0
    written, waiting = 1, 0
    while True:
        if stop - start > WIDTH:
            earliest = start
            for cut in range(start, stop - 1):
                earliest = cut if depths[cut] < depths[earliest] else earliest
            stops[waiting] = stop
            waiting += 1
            stop = earliest + 1
            continue
        starts[written] = stop
        written += 1
        if not waiting:
            return written
        waiting -= 1
        start, stop = stop, stops[waiting]


@kernel
def _enclose(
    norm: int, leaves: np.ndarray, leaf_starts: np.ndarray, spans: np.ndarray, centres: Any, radii: np.ndarray
) -> None:
    """The distance from each centre to the farthest point in its span of leaves, rounded up."""
    for node in range(len(centres)):
        farthest = np.float32(0)
        for leaf in range(spans[node, 0], spans[node, 1]):
            first, count = leaf_starts[leaf], leaf_starts[leaf + 1] - leaf_starts[leaf]
            keys = point_keys(norm, leaves, first, count, centres[node], NO_LIMIT)
            farthest = max(farthest, largest(where(lane_numbers(WIDTH) < count, keys, 0)))
        # The last term is more than squares can have lost to underflow.
        radius = math.sqrt(farthest) if norm == SQUARES else farthest
        radii[node] = radius * (1.0 + key_error(centres.shape[1])) + 2.0**-60
