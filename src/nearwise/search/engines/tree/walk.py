"""The walk that both trees share: depth first, and at every level the nearest child first."""

from typing import Any, NamedTuple

import numpy as np

from nearwise.metrics import SQUARES, Probes
from nearwise.runtime import (
    bits,
    inline,
    item,
    kernel,
    lane_numbers,
    load,
    lowest_bit,
    maximum,
    reinterpret,
    smallest,
    square_root,
    store,
    to_int,
    where,
)
from nearwise.search.engines.tree.nodes import Nodes
from nearwise.search.kernels.batch import Batch, Budget, nominate_from
from nearwise.search.kernels.collector import is_buffered
from nearwise.search.kernels.panels import NO_LIMIT, WIDTH, box_keys, key_error, key_limit, point_keys

# A key is tagged by writing its lane over its lowest bits. Floats that are not negative sort as
# their bits do, so the smallest tagged key of a vector gives the nearest child and its key at once.
_LANE_BITS = WIDTH - 1
_NO_CHILD = 0x7FFFFFFF  # above every tagged key, infinity's too


class Path(NamedTuple):
    """For each level from the root to the current node."""

    tagged_keys: np.ndarray  # of the children
    marks: np.ndarray  # two numbers: the lowest tagged key not yet used, and the first child


class Source(NamedTuple):
    """Where the scorer reads rows. Leaves that hold them exactly are already in the cache."""

    values: np.ndarray
    is_leaves: bool


@inline
def _ball_keys(nodes: Nodes, norm: int, centre_keys: Any, first: int, columns: int) -> Any:
    """No point of a ball is nearer than its centre, less its radius."""
    to_centres = square_root(centre_keys) if norm == SQUARES else centre_keys
    gaps = maximum(to_centres * (1.0 - key_error(columns)) - load(nodes.radii, first, WIDTH), 0.0)
    return gaps * gaps if norm == SQUARES else gaps


@inline
def _tagged_keys(nodes: Nodes, norm: int, node: int, is_leaf: bool, probe: np.ndarray, limit: Any) -> Any:
    """A tagged key for each child of a node, be they nodes or points."""
    first, count = item(nodes.children, 2 * node), item(nodes.children, 2 * node + 1)
    if is_leaf:
        keys = point_keys(norm, nodes.leaves, first, count, probe, limit)
    elif len(nodes.radii):
        to_centres = point_keys(norm, nodes.lows, first, count, probe, NO_LIMIT)
        keys = _ball_keys(nodes, norm, to_centres, first, len(probe))
    else:
        keys = box_keys(norm, nodes, first, count, probe, limit)
    lanes = lane_numbers(WIDTH)
    return where(lanes < count, reinterpret(keys, np.int32) & ~_LANE_BITS | lanes, _NO_CHILD)


@inline
def _next_tagged_key(tagged_keys: Any, lowest: int) -> int:
    """The smallest tagged key that is `lowest` or more. Those below wrap around to above all the others."""
    return to_int(smallest(reinterpret(tagged_keys - lowest, np.uint32))) + lowest


@inline
def _limits(probes: Probes, batch: Batch, query: int) -> tuple[np.float32, int]:
    """The key, and the tagged key, above which there is no neighbour."""
    limit = key_limit(probes, query, item(batch.collector.bounds, query))
    return limit, reinterpret(limit, np.int32) | _LANE_BITS


@kernel
def walk(
    nodes: Nodes, probes: Probes, batch: Batch, source: Source, path: Path, budget: Budget
) -> tuple[int, int]:
    """Search for the queries that are not done, until the budget is spent.

    Returns how many are then done, and the number of nodes opened.
    """
    root = len(nodes.children) - 1
    opened, measured, is_unsorted = 0, 0, is_buffered(batch.collector)
    for query in range(budget.done, len(probes.points)):
        if opened > budget.screened or measured > budget.measured:
            return query, opened
        probe = probes.points[query]
        limit, last = _limits(probes, batch, query)
        level, node = 0, root
        while level >= 0:
            tagged_keys = _tagged_keys(nodes, probes.norm, node, level == nodes.height, probe, limit)
            first, count = item(nodes.children, 2 * node), item(nodes.children, 2 * node + 1)
            opened += 1
            if level == nodes.height:
                # Nearest first, so that the bound shuts the rest out; but a buffer's bound seldom moves.
                left, nearest = bits(tagged_keys <= last), _next_tagged_key(tagged_keys, 0)
                while left if is_unsorted else nearest <= last:
                    if is_unsorted:
                        lane, left = lowest_bit(left), left & (left - 1)
                    else:
                        lane, nearest = nearest & _LANE_BITS, _next_tagged_key(tagged_keys, nearest + 1)
                    row, columns = to_int(item(nodes.ids, first + lane)), batch.rows.shape[1]
                    at, stride = (first * columns + lane, count) if source.is_leaves else (row * columns, 1)
                    nominate_from(batch, query, row, source.values, at, stride)
                    measured += 1
                    limit, last = _limits(probes, batch, query)
                level -= 1
            else:
                store(path.tagged_keys, level * WIDTH, tagged_keys)
                path.marks[np.uint64(2 * level)], path.marks[np.uint64(2 * level + 1)] = 0, first
            # Go on with the nearest child in reach, at the deepest level that has one.
            while level >= 0:
                nearest = _next_tagged_key(
                    load(path.tagged_keys, level * WIDTH, WIDTH), item(path.marks, 2 * level)
                )
                if nearest <= last:
                    path.marks[np.uint64(2 * level)] = nearest + 1
                    node = item(path.marks, 2 * level + 1) + (nearest & _LANE_BITS)
                    level += 1
                    break
                level -= 1
    return len(probes.points), opened
