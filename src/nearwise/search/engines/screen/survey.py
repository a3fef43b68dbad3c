"""Finding the centre, box and step of each part of the rows.

A part with outliers is split into shells, so that a few far rows do not coarsen the codes of the rest.
Each query is rounded anew for each part, so small parts are pooled.
"""

from typing import NamedTuple

import numpy as np

from nearwise.metrics import LANES, Points, coordinates, fetch_ahead, padded
from nearwise.runtime import inline, item, kernel, load, maximum, minimum, run_blocks, scratch, splat, store
from nearwise.search.engines.screen.codes import DRIFT, read_offsets, smallest_step
from nearwise.search.engines.screen.tiles import Layout
from nearwise.search.kernels.panels import WIDTH
from nearwise.search.kernels.partition import partition

# In multiples of the average distance from a part's centre: a part with a row beyond the first loses
# its rows beyond the second to a part of their own.
_OUTLYING, _OUTER = 3.0, 2.0
_MOST_POOLINGS = 8
_SMALL = 4  # times fewer rows than the largest part


class Survey(NamedTuple):
    """One entry for each part."""

    starts: np.ndarray
    stops: np.ndarray
    centres: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    steps: np.ndarray  # the smallest at which all its rows fit the layout


def survey(
    layout: Layout, points: Points, members: np.ndarray, largest: int, threads: int
) -> tuple[np.ndarray, Survey]:
    """Cut `members` into parts of at most `largest` rows. Returns the ids that their spans refer to."""
    ids, edges, _ = partition(points, members, largest, threads)
    starts, stops, rounds, poolings = edges[:-1], edges[1:], [], 0
    while len(starts):
        is_small = stops - starts < largest // _SMALL
        if is_small.sum() > 1 and poolings < _MOST_POOLINGS:
            ids, edges = _pooled(ids, starts[is_small], stops[is_small], largest)
            poolings += 1
            starts, stops = np.append(starts[~is_small], edges[:-1]), np.append(stops[~is_small], edges[1:])
        parts, middles = _survey_once(layout, points, ids, starts, stops, threads)
        is_split = middles < stops
        rounds.append([field[~is_split] for field in parts])
        starts, stops = (
            np.append(starts[is_split], middles[is_split]),
            np.append(middles[is_split], stops[is_split]),
        )
    parts = Survey(*map(np.concatenate, zip(*rounds)))
    # The kernel found the corners as float32 offsets, which may even have underflowed: round them outwards.
    below, above = (DRIFT * np.abs(each, dtype=float) + 2.0**-149 for each in (parts.lows, parts.highs))
    return ids, parts._replace(
        lows=np.nextafter(parts.centres + (parts.lows - below), -np.inf),
        highs=np.nextafter(parts.centres + (parts.highs + above), np.inf),
    )


def _pooled(
    ids: np.ndarray, starts: np.ndarray, stops: np.ndarray, largest: int
) -> tuple[np.ndarray, np.ndarray]:
    """`ids` with these spans once more at its end, and the edges of even parts there."""
    pool = np.concatenate([ids[start:stop] for start, stop in sorted(zip(starts, stops))])
    parts = -(-len(pool) // largest)
    return np.append(ids, pool), len(ids) + np.arange(parts + 1) * len(pool) // parts


def _survey_once(
    layout: Layout, points: Points, ids: np.ndarray, starts: np.ndarray, stops: np.ndarray, threads: int
) -> tuple[Survey, np.ndarray]:
    shape, sizes = (len(starts), padded(len(points.column_scales))), stops - starts
    corners = np.full(shape, np.inf, np.float32), np.full(shape, -np.inf, np.float32)
    parts, middles = Survey(starts, stops, np.empty(shape), *corners, np.empty(len(starts))), stops.copy()

    def work(some: slice) -> None:
        offsets, radii = scratch(shape[1], np.float32), np.empty(sizes[some].max())
        _survey(layout, points, ids, Survey(*(field[some] for field in parts)), middles[some], offsets, radii)

    run_blocks(work, len(starts), (8.0 + 0.5 * shape[1]) * sizes.mean(), threads)
    return parts, middles


@inline
def _find_centre(points: Points, ids: np.ndarray, start: int, stop: int, centre: np.ndarray) -> None:
    """The mean of a sample."""
    sample = range(start, stop, 1 + (stop - start) // 128)
    for column in range(0, len(centre), LANES):
        sums = splat(0.0, LANES)
        for position in sample:
            sums += coordinates(points, item(ids, position), column)
        store(centre, column, sums * (1.0 / len(sample)))


@kernel
def _survey(
    layout: Layout,
    points: Points,
    ids: np.ndarray,
    parts: Survey,
    middles: np.ndarray,
    offsets: np.ndarray,
    radii: np.ndarray,
) -> None:
    """For a part with outliers, moves those to its end and writes to `middles` where they begin."""
    for part in range(len(middles)):
        start, stop = parts.starts[part], parts.stops[part]
        centre, low, high = parts.centres[part], parts.lows[part], parts.highs[part]
        _find_centre(points, ids, start, stop, centre)
        summed = farthest = 0.0
        for position in range(start, stop):
            fetch_ahead(points, ids, position)
            read_offsets(points, item(ids, position), centre, offsets)
            for column in range(0, len(offsets), LANES):
                values = load(offsets, column, LANES)
                # Adding zero keeps LLVM from making these masked stores, which AMD's CPUs take ages over.
                store(low, column, minimum(load(low, column, LANES), values) + 0.0)
                store(high, column, maximum(load(high, column, LANES), values) + 0.0)
            radius = radii[np.uint64(position - start)] = smallest_step(layout, offsets)
            summed, farthest = summed + radius, maximum(farthest, radius)
        parts.steps[part], average = farthest, summed / (stop - start)
        if farthest > _OUTLYING * average and stop - start > WIDTH:
            inner = start
            for position in range(start, stop):
                if radii[position - start] <= _OUTER * average:
                    ids[inner], ids[position] = ids[position], ids[inner]
                    inner += 1
            middles[part] = inner
