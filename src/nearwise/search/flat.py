"""The engine for batches too small to pay for a build: each row is screened against 32 queries at once."""

import numpy as np

from nearwise.runtime.jit import kernel, to_int
from nearwise.runtime.vectors import bits, item, load, lowest_bit
from nearwise.search.batch import WHOLE, Batch, Engine, Stripe, nominate
from nearwise.search.panels import WIDTH, key_limit, make_panels, point_keys
from nearwise.search.space import Points, Probes, Space, coordinate, plain_points


def flat_cost(rows: np.ndarray) -> float:
    """Estimated nanoseconds for one row and one panel of queries."""
    return 8.0 + rows.shape[1] * (2.2 if rows.itemsize == 8 else 1.2)


class Flat(Engine):
    name = "scan"
    fewest_queries, most_queries = WIDTH, 8 * WIDTH
    can_stripe = True

    def __init__(self, space: Space, members: np.ndarray) -> None:
        self._space, self._members = space, members

    def cost(self, k: int) -> float:
        return len(self._members) * flat_cost(self._space.points.values) / WIDTH + 200.0 * k

    def search(self, batch: Batch, stripe: Stripe = WHOLE) -> None:
        points, count = self._space.points, len(batch.queries)
        precision = np.result_type(points.values.dtype, np.float32)
        probes = self._space.locate(batch.queries, precision)
        starts = np.append(np.arange(0, count, WIDTH), count)
        panels = make_panels(
            plain_points(probes.points), np.arange(count, dtype=np.int32), starts, precision, 1
        )
        limits = np.full(count + WIDTH, -1, np.float32)  # no key passes in the lanes past the last query
        point = np.empty(self._space.columns, precision)
        _screen(points, stripe.of(self._members), panels.values, probes, batch, point, limits)


@kernel
def _screen(
    points: Points,
    members: np.ndarray,
    panels: np.ndarray,
    probes: Probes,
    batch: Batch,
    point: np.ndarray,
    limits: np.ndarray,
) -> None:
    count, bounds = len(probes.points), batch.collector.bounds
    for query in range(count):
        limits[query] = key_limit(probes, query, bounds[query])
    for member in range(len(members)):
        row = to_int(item(members, member))
        for column in range(len(point)):
            point[column] = coordinate(points, row, column)
        for first in range(0, count, WIDTH):
            keys = point_keys(probes.fold, panels, first, min(WIDTH, count - first), point)
            passed = bits(keys <= load(limits, first, WIDTH))
            while passed:
                query = first + lowest_bit(passed)
                passed &= passed - 1
                nominate(batch, query, row)
                limits[query] = key_limit(probes, query, bounds[query])
