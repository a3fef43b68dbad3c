"""Splitting parts into shells, so that a few outliers do not coarsen the codes of all the rest."""

import numpy as np

from nearwise.runtime.jit import kernel
from nearwise.runtime.threads import run_blocks
from nearwise.search.panels import WIDTH
from nearwise.search.screen.codes import Coder, find_centre, new_coder, read_offsets, smallest_step
from nearwise.search.screen.tiles import Layout
from nearwise.search.space import Points

# In multiples of the average distance from a part's centre: a part with a row beyond the first loses
# its rows beyond the second to a part of their own.
_OUTLYING, _OUTER = 3.0, 2.0


def peel(layout: Layout, points: Points, ids: np.ndarray, starts: np.ndarray, threads: int) -> np.ndarray:
    """Reorder `ids` within each part, and return the starts of the shells."""
    columns, largest = len(points.column_scales), np.diff(starts).max()
    is_start = np.zeros(len(ids) + 1, np.bool_)
    is_start[starts] = True

    def peel_parts(parts: slice) -> None:
        coder, span = new_coder(layout, columns), (starts[parts.start], starts[parts.stop])
        _peel(layout, points, ids, is_start, span, coder, np.empty_like(coder.offsets), np.empty(largest))

    run_blocks(peel_parts, len(starts) - 1, (10.0 + 0.5 * columns) * largest, threads)
    return np.flatnonzero(is_start)


@kernel
def _peel(
    layout: Layout,
    points: Points,
    ids: np.ndarray,
    is_start: np.ndarray,
    span: tuple[int, int],
    coder: Coder,
    centre: np.ndarray,
    radii: np.ndarray,
) -> None:
    start, end = span
    while start < end:
        stop = start + 1
        while not is_start[stop]:
            stop += 1
        count = stop - start
        find_centre(points, ids, start, count, centre)
        summed = farthest = 0.0
        for position in range(start, stop):
            read_offsets(points, ids, position, centre, coder.offsets)
            radius = radii[position - start] = smallest_step(layout, coder.offsets)[0]
            summed, farthest = summed + radius, max(farthest, radius)
        if farthest * count <= _OUTLYING * summed or count <= WIDTH:
            start = stop
            continue
        inner = start
        for position in range(start, stop):
            if radii[position - start] * count <= _OUTER * summed:
                ids[inner], ids[position] = ids[position], ids[inner]
                inner += 1
        is_start[inner] = True
