"""Screening wide rows on their principal axes alone.

Projecting onto orthonormal axes brings no two points farther apart, so a screen of the projected
points is still a screen. It pays when a few axes hold most of the distance between neighbours.
"""

import math
from typing import Any

import numpy as np

from nearwise.metrics import MARGIN, SQUARES, Points, Probes, Space, coordinate, plain_points
from nearwise.runtime import allocate, item, kernel, load, multiply_add, run_blocks, splat, store
from nearwise.search.engines.screen.engine import pair_cost
from nearwise.search.engines.screen.tiles import best_layout

FEWEST_COLUMNS, MOST_COLUMNS = 96, 8192
_LANES, _ROWS = 16, 6  # of the tile that multiplies points by axes
_MOST_AXES = 256
_SAMPLE, _HELD_OUT = 1536, 96
_SAVING_THAT_PAYS = 0.8  # of the time, since projecting has its own cost
_RANKS = np.array([1, 16])  # in the sample, of rows whose distances stand for a late and an early bound


def project_if_useful(space: Space, members: np.ndarray, k: int, threads: int) -> Space | None:
    """`space` on as many of its principal axes as make a search for k neighbours cheapest, if any do."""
    most = min(space.columns // 2, _MOST_AXES) // _LANES * _LANES
    sample = space.sample(members[:: max(1, len(members) // _SAMPLE)][:_SAMPLE])
    centre = np.median(sample[:: len(sample) // 15], axis=0)
    sample -= centre
    lengths = np.sqrt(np.einsum("ij,ij->i", sample, sample))
    # Outliers get no more say in the axes than typical rows.
    sample = (sample / np.maximum(lengths, np.median(lengths) + 1e-300)[:, None]).astype(np.float32)
    held_out, sample = (
        sample[:: len(sample) // _HELD_OUT],
        np.delete(sample, np.s_[:: len(sample) // _HELD_OUT], 0),
    )

    # One step of subspace iteration from rows of the sample, then the axes of what it spans.
    basis = np.linalg.qr(sample.T @ (sample @ sample[:most].T))[0]
    spanned = sample @ basis
    axes = basis @ np.linalg.eigh(spanned.T @ spanned)[1][:, ::-1]

    # Fewer axes are quicker to screen, but let more rows through for each that belongs.
    bounds = np.partition(_squared_distances(held_out, sample), _RANKS - 1)[:, _RANKS - 1].T[:, :, None]
    held_out, sample = held_out @ axes, sample @ axes
    costs, kept = {0: _cost(space, len(members), space.columns, k)}, np.float32(0)
    for first in range(0, most, 2 * _LANES):
        count = min(first + 2 * _LANES, most)
        kept = kept + _squared_distances(held_out[:, first:count], sample[:, first:count])
        surplus = np.mean(np.count_nonzero(kept <= bounds, axis=(1, 2)) / _RANKS) / len(held_out)
        costs[count] = _cost(space, len(members), count, k * surplus) / _SAVING_THAT_PAYS
    count = min(costs, key=costs.__getitem__)
    return _Projection(space, centre, axes[:, :count], threads) if count else None


def _squared_distances(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return (left * left).sum(axis=1)[:, None] + (right * right).sum(axis=1) - 2 * left @ right.T


def _cost(space: Space, rows: int, axes: int, survivors: float) -> float:
    """Estimated nanoseconds for a query. While the bound settles, it lets several times as many through."""
    measuring = 40.0 + 0.1 * space.columns * space.points.values.itemsize
    return rows * pair_cost(best_layout(SQUARES), axes) + min(8 * survivors, rows) * measuring


class _Projection(Space):
    def __init__(self, source: Space, centre: np.ndarray, axes: np.ndarray, threads: int) -> None:
        self._source, self._centre = source, centre
        columns, count = axes.shape
        self._axes = np.ascontiguousarray(axes.reshape(columns, -1, _LANES).transpose(1, 0, 2))
        # In float32, each projected coordinate is off by at most `columns` roundings of the offset's
        # length, and the axes are orthonormal only up to `skew`.
        exact = axes.astype(np.float64)
        skew = math.sqrt(1 + np.linalg.norm(exact.T @ exact - np.eye(count)))
        self._error = skew * math.sqrt(count) * (columns + 2) * 2.0**-24 * 1.01
        super().__init__(
            plain_points(self._project(source.points, self._axes, threads)), SQUARES, skew + self._error
        )

    @property
    def source(self) -> Space:
        return self._source

    def _project(self, points: Points, axes: np.ndarray, threads: int) -> np.ndarray:
        groups, columns, _ = axes.shape
        projected = allocate((len(points.values), groups * _LANES), np.float32, like=points.values)

        def multiply(block: slice) -> None:
            offsets = np.zeros((8 * _ROWS, columns), np.float32)
            _multiply(points, block.start, self._centre, axes, offsets, projected[block])

        run_blocks(multiply, len(projected), axes.size / 40, threads)
        return projected

    def query_points(self, queries: np.ndarray, scales: np.ndarray) -> Points:
        return plain_points(self._project(self._source.query_points(queries, scales), self._axes[:1], 1))

    def locate(self, queries: np.ndarray, precision: Any) -> Probes:
        wide = self._source.locate(queries, np.float64)
        probes = super().locate(self._project(plain_points(wide.points), self._axes, 1), precision)
        # A row in reach is no farther from the centre than the query is, plus the reach. The last
        # term covers products that underflow.
        from_centre = np.linalg.norm(wide.points - self._centre, axis=1)
        moved = (2 * self._error * from_centre + 2.0**-100) * self._zoom * MARGIN
        slack = probes.slack + wide.slack * probes.stretch + moved
        return Probes(probes.points, slack, wide.stretch * probes.stretch, wide.rooted, SQUARES)


@kernel
def _multiply(
    points: Points, first: int, centre: np.ndarray, axes: np.ndarray, offsets: np.ndarray, out: np.ndarray
) -> None:
    """``out = (points[first:] - centre) @ axes``, six rows by sixteen axes at a time."""
    groups, columns, _ = axes.shape
    for start in range(0, len(out), len(offsets)):
        count = min(len(offsets), len(out) - start)
        for row in range(count):
            for column in range(columns):
                offsets[row, column] = coordinate(points, first + start + row, column) - centre[column]
        for group in range(groups):
            for row in range(0, count, _ROWS):
                a = b = c = d = e = f = splat(np.float32(0), _LANES)
                for column in range(columns):
                    along, at = (
                        load(axes, (group * columns + column) * _LANES, _LANES),
                        row * columns + column,
                    )
                    a = multiply_add(along, item(offsets, at), a)
                    b = multiply_add(along, item(offsets, at + columns), b)
                    c = multiply_add(along, item(offsets, at + 2 * columns), c)
                    d = multiply_add(along, item(offsets, at + 3 * columns), d)
                    e = multiply_add(along, item(offsets, at + 4 * columns), e)
                    f = multiply_add(along, item(offsets, at + 5 * columns), f)
                sums = (a, b, c, d, e, f)
                for done in range(min(_ROWS, count - row)):
                    store(out, ((start + row + done) * groups + group) * _LANES, sums[done])
