"""The walk that both trees share: depth first, and at every level the nearest child first."""

from typing import Any, NamedTuple

import numpy as np

from nearwise.metrics.scorer import SQUARES
from nearwise.runtime.jit import inline, kernel, to_int
from nearwise.runtime.vectors import (
    bits,
    item,
    lane_numbers,
    load,
    lowest_bit,
    maximum,
    reinterpret,
    smallest,
    square_root,
    store,
    where,
)
from nearwise.search.batch import Batch, Budget, nominate_from
from nearwise.search.collector import has_piles
from nearwise.search.panels import NO_LIMIT, WIDTH, box_keys, key_error, key_limit, point_keys
from nearwise.search.space import Probes
from nearwise.search.tree.nodes import Nodes

# A ticket is a key with its lane in place of its lowest bits. Floats that are not negative sort as
# their bits do, so the smallest ticket of a vector gives the nearest child and its key at once.
_LANE_BITS = WIDTH - 1
_NO_CHILD = 0x7FFFFFFF  # above every ticket, infinity's too


class Path(NamedTuple):
    """For each level from the root to the current node."""

    tickets: np.ndarray  # of the children
    marks: np.ndarray  # two numbers: the lowest ticket not yet used, and the first child


class Source(NamedTuple):
    """Where the scorer reads rows. Leaves that hold them exactly are already in the cache."""

    values: np.ndarray
    is_leaves: bool


@inline
def _ball_keys(nodes: Nodes, fold: int, centre_keys: Any, first: int, columns: int) -> Any:
    """No point of a ball is nearer than its centre, less its radius."""
    to_centres = square_root(centre_keys) if fold == SQUARES else centre_keys
    gaps = maximum(to_centres * (1.0 - key_error(columns)) - load(nodes.radii, first, WIDTH), 0.0)
    return gaps * gaps if fold == SQUARES else gaps


@inline
def _tickets(nodes: Nodes, fold: int, node: int, is_leaf: bool, probe: np.ndarray, limit: Any) -> Any:
    """A ticket for each child of a node, be they nodes or points."""
    first, count = item(nodes.children, 2 * node), item(nodes.children, 2 * node + 1)
    if is_leaf:
        keys = point_keys(fold, nodes.leaves, first, count, probe, limit)
    elif len(nodes.radii):
        to_centres = point_keys(fold, nodes.lows, first, count, probe, NO_LIMIT)
        keys = _ball_keys(nodes, fold, to_centres, first, len(probe))
    else:
        keys = box_keys(fold, nodes.lows, nodes.highs, first, count, probe, limit)
    lanes = lane_numbers(WIDTH)
    return where(lanes < count, reinterpret(keys, np.int32) & ~_LANE_BITS | lanes, _NO_CHILD)


@inline
def _next_ticket(tickets: Any, lowest: int) -> int:
    """The smallest ticket that is `lowest` or more. Those below wrap around to above all the others."""
    return to_int(smallest(reinterpret(tickets - lowest, np.uint32))) + lowest


@inline
def _limits(probes: Probes, batch: Batch, query: int) -> tuple[np.float32, int]:
    """The key, and the ticket, above which there is no neighbour."""
    limit = key_limit(probes, query, item(batch.collector.bounds, query))
    return limit, reinterpret(limit, np.int32) | _LANE_BITS


@kernel
def walk(
    nodes: Nodes, probes: Probes, batch: Batch, source: Source, path: Path, done: int, budget: Budget
) -> tuple[int, int]:
    """Search for the queries after the first `done`, until the budget is spent.

    Returns the new `done`, and the number of nodes opened.
    """
    root = len(nodes.children) - 1
    opened, measured, is_piled = 0, 0, has_piles(batch.collector)
    for query in range(done, len(probes.points)):
        if opened > budget.screened or measured > budget.measured:
            return query, opened
        probe = probes.points[query]
        limit, last = _limits(probes, batch, query)
        level, node = 0, root
        while level >= 0:
            tickets = _tickets(nodes, probes.fold, node, level == nodes.height, probe, limit)
            first, count = item(nodes.children, 2 * node), item(nodes.children, 2 * node + 1)
            opened += 1
            if level == nodes.height:
                # Nearest first, so that the bound shuts the rest out; but a pile's bound seldom moves.
                left, nearest = bits(tickets <= last), _next_ticket(tickets, 0)
                while left if is_piled else nearest <= last:
                    if is_piled:
                        lane, left = lowest_bit(left), left & (left - 1)
                    else:
                        lane, nearest = nearest & _LANE_BITS, _next_ticket(tickets, nearest + 1)
                    row, columns = to_int(item(nodes.ids, first + lane)), batch.rows.shape[1]
                    at, stride = (first * columns + lane, count) if source.is_leaves else (row * columns, 1)
                    nominate_from(batch, query, row, source.values, at, stride)
                    measured += 1
                    limit, last = _limits(probes, batch, query)
                level -= 1
            else:
                store(path.tickets, level * WIDTH, tickets)
                path.marks[np.uint64(2 * level)], path.marks[np.uint64(2 * level + 1)] = 0, first
            # Go on with the nearest child in reach, at the deepest level that has one.
            while level >= 0:
                nearest = _next_ticket(load(path.tickets, level * WIDTH, WIDTH), item(path.marks, 2 * level))
                if nearest <= last:
                    path.marks[np.uint64(2 * level)] = nearest + 1
                    node = item(path.marks, 2 * level + 1) + (nearest & _LANE_BITS)
                    level += 1
                    break
                level -= 1
    return len(probes.points), opened
