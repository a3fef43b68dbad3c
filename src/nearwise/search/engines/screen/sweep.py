"""Passing a batch of queries over the blocks, and nominating the rows that the screen lets through."""

from typing import Any, NamedTuple

import numpy as np

from nearwise.metrics import SQUARES, Points, Probes, reach
from nearwise.runtime import (
    bits,
    count_bits,
    inline,
    item,
    kernel,
    largest,
    load,
    lowest_bit,
    minimum,
    prefetch_row,
    smallest,
    splat,
    store,
    subtract_saturating,
    to_int,
)
from nearwise.search.engines.screen.backlog import Backlog, has_room, set_aside
from nearwise.search.engines.screen.blocks import LARGEST_SCORE, Blocks, Outlines
from nearwise.search.engines.screen.codes import Coder, read_offsets
from nearwise.search.engines.screen.limits import largest_key, likely_key, round_query, squared_floor
from nearwise.search.engines.screen.recheck import is_out_of_reach
from nearwise.search.engines.screen.tiles import QUERIES, Layout, QueryTile, norm_in, scaled_down, score_rows
from nearwise.search.kernels.batch import Batch, Budget, nominate
from nearwise.search.kernels.panels import NO_LIMIT, WIDTH, box_keys, key_limit, point_keys


class Workspace(NamedTuple):
    coder: Coder
    queries: QueryTile
    rounded_queries: np.ndarray  # one for each place in the tile
    survivors: np.ndarray  # of one query in one block
    runs: np.ndarray  # of `WIDTH` rows with a survivor: the first row, above a bit for each
    limits: np.ndarray  # each query's current `key_limit`
    probes: Probes
    located: Points  # the probes' points
    recheck: Probes
    backlog: Backlog


class Route(NamedTuple):
    """Which blocks a batch visits, and with which of its queries."""

    visits: np.ndarray  # the blocks, in order
    gaps: np.ndarray  # (queries, blocks): the key to each block's box
    homes: np.ndarray  # each query's nearest block
    at_home: bool  # a block is visited by the queries whose home it is, or else by all the others


class _KeyRange(NamedTuple):
    """Keys that part one query's rows of a block."""

    done: int  # rows up to here have been listed already
    likely: int  # those up to here may well be neighbours
    last: int  # those beyond are not to be listed now


class _Limit(NamedTuple):
    """A query's reach, the largest key of a row within it, and the likely key of a row at it."""

    radius: float
    key: int
    likely: int


@kernel
def measure_blocks(
    outlines: Outlines, count: int, probes: Probes, gaps: np.ndarray, to_centres: np.ndarray
) -> None:
    """The key from each query to each block's box, and to its centre."""
    for first in range(0, count, WIDTH):
        lanes = min(WIDTH, count - first)
        for query in range(len(gaps)):
            probe, at = probes.points[query], query * gaps.shape[1] + first
            store(gaps, at, box_keys(probes.norm, outlines, first, lanes, probe, NO_LIMIT))
            store(to_centres, at, point_keys(probes.norm, outlines.centres, first, lanes, probe, NO_LIMIT))


@inline
def _turn_into_keys(layout: Layout, blocks: Blocks, block: Any, shrink: float, scores: np.ndarray) -> Any:
    """Turn a query's scores into keys, in place. Returns the smallest key in each lane."""
    fraction, position = np.uint16(shrink * 65535.0), block.position  # rounded down, like its product
    least = splat(np.int16(LARGEST_SCORE), WIDTH)
    for row in range(0, block.padded, WIDTH):
        keys = load(scores, row, WIDTH)
        if norm_in(layout) == SQUARES:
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
def _gather(blocks: Blocks, block: Any, keys: Any, cuts: _KeyRange, batch: Batch, work: Workspace) -> int:
    """List the rows between the outer cuts, and start to fetch the likely ones."""
    done, likely, cut = cuts
    found = runs = 0
    for first in range(0, block.padded, WIDTH):  # without a branch: no predictor can tell which runs pass
        passed = bits(load(keys, first, WIDTH) <= cut)
        work.runs[np.uint64(runs)] = first << WIDTH | passed
        runs += passed != 0
    for run in range(runs):
        first, passed = item(work.runs, run) >> WIDTH, item(work.runs, run) & ((1 << WIDTH) - 1)
        while passed:
            row = first + lowest_bit(passed)
            passed &= passed - 1
            if row < block.count and item(keys, row) > done:
                if item(keys, row) <= likely:
                    prefetch_row(batch.rows, item(blocks.ids, block.start + row), 3)
                work.survivors[np.uint64(found)] = row
                found += 1
    return found


@inline
def _set_aside_unlikely(
    blocks: Blocks, block: Any, place: int, limit: _Limit, count: int, work: Workspace
) -> int:
    """Move the unlikely ones among `count` survivors to the backlog. Returns how many are left."""
    rounded, keys, left = work.rounded_queries[place], work.queries.scores[place], 0
    for at in work.survivors[:count]:
        if item(keys, at) <= limit.likely:
            work.survivors[np.uint64(left)] = at
            left += 1
        else:
            floor = squared_floor(block, rounded, limit.radius, limit.key - item(keys, at))
            set_aside(work.backlog, rounded.query, to_int(item(blocks.ids, block.start + at)), floor)
    return left


@inline
def _nominate_survivors(
    layout: Layout, blocks: Blocks, block: Any, place: int, batch: Batch, work: Workspace
) -> int:
    """Nominate the rows that one query's scores cannot rule out. Returns how many."""
    rounded, keys, probes = work.rounded_queries[place], work.queries.scores[place], work.probes
    query, segments, bounds = rounded.query, len(work.coder.sums), batch.collector.bounds
    least = _turn_into_keys(layout, blocks, block, rounded.shrink, keys)
    bound = bounds[query]
    limit = largest_key(layout, block, rounded, reach(probes, query, bound), segments)
    if smallest(least) > limit:
        return 0
    nominated, done = 0, -LARGEST_SCORE - 2
    cut = _first_cut(keys, block.padded, least, limit, batch.collector.k)
    while done < limit:
        radius = reach(probes, query, bound)
        can_wait = (
            norm_in(layout) == SQUARES and limit < LARGEST_SCORE and has_room(work.backlog, block.count)
        )
        likely = likely_key(block, rounded, radius) if can_wait else limit
        survivors = _gather(blocks, block, keys, _KeyRange(done, likely, cut), batch, work)
        if can_wait:
            survivors = _set_aside_unlikely(
                blocks, block, place, _Limit(radius, limit, likely), survivors, work
            )
        for survivor in range(survivors):
            at, following = (
                item(work.survivors, survivor),
                item(work.survivors, min(survivor + 1, survivors - 1)),
            )
            if item(keys, at) <= limit:
                nominated += 1
                row, next_row = item(blocks.ids, block.start + at), item(blocks.ids, block.start + following)
                if is_out_of_reach(work.recheck, batch, query, row, query, next_row):
                    continue
                nominate(batch, query, to_int(row))
                if bounds[query] < bound:
                    bound = bounds[query]
                    limit = largest_key(layout, block, rounded, reach(probes, query, bound), segments)
        done, cut = cut, limit
    work.limits[query] = key_limit(probes, query, bound)
    return nominated


@kernel
def sweep(
    layout: Layout, blocks: Blocks, route: Route, budget: Budget, batch: Batch, work: Workspace
) -> tuple[int, int, int]:
    """Go on along the route, past the pairs of a block and a query that are done, until the budget is spent.

    Returns how many are then done, and how many pairs of a query and a row were scored, and nominated.
    """
    (visits, gaps, homes, at_home), done, probes = route, budget.done, work.probes
    scored = nominated = 0
    count = len(homes)
    for query in range(count):
        work.limits[query] = key_limit(probes, query, batch.collector.bounds[query])
    for visit in range(done // count, len(visits)):
        index = visits[visit]
        block, centre = blocks.records[index], blocks.centres[index]
        filled = 0
        for query in range(max(done - visit * count, 0), count):
            if (homes[query] == index) == at_home and gaps[query, np.uint64(index)] <= work.limits[query]:
                rounded = work.rounded_queries[filled]
                rounded.query, rounded.squares = (
                    query,
                    read_offsets(work.located, query, centre, work.coder.offsets),
                )
                round_query(layout, block, work.coder, rounded, filled, work.queries)
                filled += 1
            if filled == QUERIES or (filled and query == count - 1):
                score_rows(layout, blocks.codes, block.position, block.padded, block.shift, work.queries)
                scored += filled * block.padded
                for place in range(filled):
                    nominated += _nominate_survivors(layout, blocks, block, place, batch, work)
                filled = 0
                if scored > budget.screened or nominated > budget.measured:
                    return visit * count + query + 1, scored, nominated
    return len(visits) * count, scored, nominated
