"""A second screen, in float32, for wide rows that got through the first.

Among hundreds of columns distances are so alike that bytes let many rows through, and this rules
most of them out in half the time that the scorer would take.
"""

import numpy as np

from nearwise.metrics import SQUARES, Probes, Space, is_clamped
from nearwise.runtime import (
    convert,
    inline,
    item,
    lane_numbers,
    load,
    multiply_add,
    prefetch,
    splat,
    total,
    where,
)
from nearwise.search.kernels.batch import Batch
from nearwise.search.kernels.panels import WIDTH, key_limit

_FEWEST_COLUMNS = 128
_NO_PROBES = Probes(np.empty((0, 0), np.float32), np.empty(0), 1.0, False, SQUARES)


def locate_for_recheck(space: Space, batch: Batch) -> Probes:
    """Probes among the rows as they are stored, or none where a second screen would not serve."""
    rows, _, column_scales = space.points
    is_plain = rows.itemsize <= 4 and (column_scales == 1).all()
    if not is_plain or space.norm != SQUARES or space.columns < _FEWEST_COLUMNS:
        return _NO_PROBES
    probes = space.locate(batch.queries, np.float32)
    return _NO_PROBES if is_clamped(probes) else probes


@inline
def is_out_of_reach(
    probes: Probes, batch: Batch, query: int, row: int, next_query: int, next_row: int
) -> bool:
    """Also starts to fetch the next pair."""
    columns = probes.points.shape[1]
    scale = item(batch.row_scales, row) if len(batch.row_scales) else 1.0
    if not columns or not 1e-30 < scale < 1e30:
        return False
    squares = splat(np.float32(0), WIDTH)
    for step in range(0, columns, WIDTH):
        column = min(step, columns - WIDTH)  # the last step overlaps the one before
        prefetch(batch.rows, next_row * columns + column)
        prefetch(batch.rows, next_row * columns + column + WIDTH // 2)
        prefetch(probes.points, next_query * columns + column)
        prefetch(probes.points, next_query * columns + column + WIDTH // 2)
        values = convert(load(batch.rows, row * columns + column, WIDTH), np.float32)
        differences = values * scale - load(probes.points, query * columns + column, WIDTH)
        if column < step:
            differences = where(lane_numbers(WIDTH) > step - column - 1, differences, 0.0)
        squares = multiply_add(differences, differences, squares)
    return total(squares) > key_limit(probes, query, item(batch.collector.bounds, query))
