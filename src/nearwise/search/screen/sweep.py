"""Passing a batch of queries over the blocks, and nominating the rows that the screen lets through."""

from typing import Any, NamedTuple

import numpy as np

from nearwise.metrics.scorer import SQUARES
from nearwise.runtime.jit import inline, kernel, to_int
from nearwise.runtime.vectors import (
    bits,
    count_bits,
    item,
    largest,
    load,
    lowest_bit,
    minimum,
    smallest,
    splat,
    store,
    subtract_saturating,
)
from nearwise.search.arrays import prefetch_row
from nearwise.search.batch import Batch, Budget, nominate
from nearwise.search.panels import NO_LIMIT, WIDTH, box_keys, key_limit, point_keys
from nearwise.search.screen.backlog import Backlog, has_room, set_aside
from nearwise.search.screen.blocks import LARGEST_SCORE, Blocks, Outlines
from nearwise.search.screen.codes import Coder, read_offsets
from nearwise.search.screen.limits import largest_key, least_squares, likely_key, seat_query
from nearwise.search.screen.recheck import is_out_of_reach
from nearwise.search.screen.tiles import QUERIES, Layout, Queries, fold_of, scaled_down, score_rows
from nearwise.search.space import Points, Probes, reach


class Workspace(NamedTuple):
    coder: Coder
    queries: Queries
    seats: np.ndarray  # one for each place in the tile
    survivors: np.ndarray  # of one query in one block
    runs: np.ndarray  # of `WIDTH` rows with a survivor: the first row, above a bit for each
    limits: np.ndarray  # each query's current `key_limit`
    recheck: Probes
    backlog: Backlog


class Route(NamedTuple):
    """Which blocks a batch visits, and with which of its queries."""

    visits: np.ndarray  # the blocks, in order
    gaps: np.ndarray  # (queries, blocks): the key to each block's box
    homes: np.ndarray  # each query's nearest block
    at_home: bool  # a block is visited by the queries whose home it is, or else by all the others


@kernel
def measure_blocks(
    outlines: Outlines, count: int, probes: Probes, gaps: np.ndarray, to_centres: np.ndarray
) -> None:
    """The key from each query to each block's box, and to its centre."""
    for first in range(0, count, WIDTH):
        lanes = min(WIDTH, count - first)
        for query in range(len(gaps)):
            probe, at = probes.points[query], query * gaps.shape[1] + first
            store(
                gaps, at, box_keys(probes.fold, outlines.lows, outlines.highs, first, lanes, probe, NO_LIMIT)
            )
            store(to_centres, at, point_keys(probes.fold, outlines.centres, first, lanes, probe, NO_LIMIT))


@inline
def _turn_into_keys(layout: Layout, blocks: Blocks, block: Any, shrink: float, scores: np.ndarray) -> Any:
    """Turn a query's scores into keys, in place. Returns the smallest key in each lane."""
    fraction, position = np.uint16(shrink * 65535.0), block.position  # rounded down, like its product
    least = splat(np.int16(LARGEST_SCORE), WIDTH)
    for row in range(0, block.padded, WIDTH):
        keys = load(scores, row, WIDTH)
        if fold_of(layout) == SQUARES:
            half_squares = load(blocks.half_squares, position + row, WIDTH)
            keys = subtract_saturating(scaled_down(half_squares, fraction), keys)
            store(scores, row, keys)
        least = minimum(least, keys)
    return least


@inline
def _first_cut(keys: np.ndarray, count: int, least: Any, limit: int, k: int) -> int:
    """A key that lets about k rows through. Measuring those first tightens the limit for the rest."""
    if not k or count_bits(bits(least <= limit)) < min(k + 4, WIDTH):
        return limit
    low, high = to_int(smallest(least)), limit
    if k <= WIDTH:
        high = min(high, to_int(largest(least)))
    while low < high:
        cut, passed = (low + high) >> 1, 0
        if 2 * k <= WIDTH:  # each lane's least key is a row, and few lanes hold two of the best k
            passed = count_bits(bits(least <= cut))
        else:
            for row in range(0, count, WIDTH):
                passed += count_bits(bits(load(keys, row, WIDTH) <= cut))
        if passed < k:
            low = cut + 1
        elif passed > k + k // 8:
            high = cut
        else:
            return cut
    return high


@inline
def _gather(
    blocks: Blocks, block: Any, keys: Any, done: int, cut: int, likely: int, batch: Batch, space: Workspace
) -> int:
    """List the rows whose keys are above `done` and at most `cut`. Start to fetch those up to `likely`."""
    found = runs = 0
    for first in range(0, block.padded, WIDTH):  # without a branch: no predictor can tell which runs pass
        passed = bits(load(keys, first, WIDTH) <= cut)
        space.runs[np.uint64(runs)] = first << WIDTH | passed
        runs += passed != 0
    for run in range(runs):
        first, passed = item(space.runs, run) >> WIDTH, item(space.runs, run) & ((1 << WIDTH) - 1)
        while passed:
            row = first + lowest_bit(passed)
            passed &= passed - 1
            if row < block.count and item(keys, row) > done:
                if item(keys, row) <= likely:
                    prefetch_row(batch.rows, item(blocks.ids, block.start + row), 3)
                space.survivors[np.uint64(found)] = row
                found += 1
    return found


@inline
def _set_aside_unlikely(
    blocks: Blocks,
    block: Any,
    place: int,
    radius: float,
    likely: int,
    limit: int,
    count: int,
    space: Workspace,
) -> int:
    """Move the survivors with keys above `likely` to the backlog. Returns how many are left."""
    seat, keys, left = space.seats[place], space.queries.scores[place], 0
    for at in space.survivors[:count]:
        if item(keys, at) <= likely:
            space.survivors[np.uint64(left)] = at
            left += 1
        else:
            floor = least_squares(block, seat, radius, limit - item(keys, at))
            set_aside(space.backlog, seat.query, to_int(item(blocks.ids, block.start + at)), floor)
    return left


@inline
def _nominate_survivors(
    layout: Layout, blocks: Blocks, block: Any, place: int, probes: Probes, batch: Batch, space: Workspace
) -> int:
    """Nominate the rows that one query's scores cannot rule out. Returns how many."""
    seat, keys = space.seats[place], space.queries.scores[place]
    query, segments, bounds = seat.query, len(space.coder.sums), batch.collector.bounds
    least = _turn_into_keys(layout, blocks, block, seat.shrink, keys)
    bound = bounds[query]
    limit = largest_key(layout, block, seat, reach(probes, query, bound), segments)
    if smallest(least) > limit:
        return 0
    nominated, done = 0, -LARGEST_SCORE - 2
    cut = _first_cut(keys, block.padded, least, limit, batch.collector.k)
    while done < limit:
        radius = reach(probes, query, bound)
        can_wait = (
            fold_of(layout) == SQUARES and limit < LARGEST_SCORE and has_room(space.backlog, block.count)
        )
        likely = likely_key(block, seat, radius) if can_wait else limit
        survivors = _gather(blocks, block, keys, done, cut, likely, batch, space)
        if can_wait:
            survivors = _set_aside_unlikely(blocks, block, place, radius, likely, limit, survivors, space)
        for survivor in range(survivors):
            at, following = (
                item(space.survivors, survivor),
                item(space.survivors, min(survivor + 1, survivors - 1)),
            )
            if item(keys, at) <= limit:
                nominated += 1
                row, next_row = item(blocks.ids, block.start + at), item(blocks.ids, block.start + following)
                if is_out_of_reach(space.recheck, batch, query, row, query, next_row):
                    continue
                nominate(batch, query, to_int(row))
                if bounds[query] < bound:
                    bound = bounds[query]
                    limit = largest_key(layout, block, seat, reach(probes, query, bound), segments)
        done, cut = cut, limit
    space.limits[query] = key_limit(probes, query, bound)
    return nominated


@kernel
def sweep(
    layout: Layout,
    blocks: Blocks,
    route: Route,
    done: int,
    budget: Budget,
    probes: Probes,
    located: Points,
    batch: Batch,
    space: Workspace,
) -> tuple[int, int, int]:
    """Go on along the route, past the first `done` pairs of a block and a query, until the budget is spent.

    Returns the new `done`, and how many pairs of a query and a row were scored, and nominated.
    """
    visits, gaps, homes, at_home = route
    scored = nominated = 0
    count = len(homes)
    for query in range(count):
        space.limits[query] = key_limit(probes, query, batch.collector.bounds[query])
    for visit in range(done // count, len(visits)):
        index = visits[visit]
        block, centre = blocks.records[index], blocks.centres[index]
        seated = 0
        for query in range(max(done - visit * count, 0), count):
            if (homes[query] == index) == at_home and gaps[query, np.uint64(index)] <= space.limits[query]:
                squares = read_offsets(located, query, centre, space.coder.offsets)
                space.seats[seated].query = query
                seat_query(layout, block, space.coder, squares, space.seats[seated], seated, space.queries)
                seated += 1
            if seated == QUERIES or (seated and query == count - 1):
                score_rows(layout, blocks.codes, block.position, block.padded, block.shift, space.queries)
                scored += seated * block.padded
                for place in range(seated):
                    nominated += _nominate_survivors(layout, blocks, block, place, probes, batch, space)
                seated = 0
                if scored > budget.screened or nominated > budget.measured:
                    return visit * count + query + 1, scored, nominated
    return len(visits) * count, scored, nominated
