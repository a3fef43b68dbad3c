"""Cells as coordinates.

Each column moves a row along a curve of straight pieces, and the row lies at the sum of those moves.
Every scaling, one-hot code, learned weight, projection and linear map has that form, so one kernel
applies them all, one file format holds them, and a distance can be traced back to its columns.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nearwise.runtime.jit import kernel
from nearwise.runtime.threads import run_each, split
from nearwise.search.arrays import read_only
from nearwise.search.rows import LARGEST_VALUE

_BLOCK_VALUES = 1 << 18


class Curve(NamedTuple):
    """Where each value of one column leads."""

    column: int
    knots: np.ndarray  # rising values of the cell
    points: np.ndarray  # (knots + 1, axes): where each knot leads, and last where an empty cell does
    is_bounded: bool = True  # if not, the first and last pieces run on beyond the knots
    period: float = 0.0  # if not 0, the cell is taken modulo this
    first_axis: int = 0


class Space:
    """A sum of curves."""

    def __init__(self, curves: Sequence[Curve]) -> None:
        self.curves = list(curves)
        for curve in curves:  # they may come from a file, and the kernel checks no index
            is_shaped = curve.knots.ndim == 1 and len(curve.points) == len(curve.knots) + 1 > 2
            if not is_shaped or curve.points.ndim != 2 or min(curve.column, curve.first_axis) < 0:
                raise ValueError("A curve needs two knots or more, and a point for each and for empty cells.")
        knots, points = np.cumsum([(0, 0), *((each.knots.size, each.points.size) for each in curves)], 0).T
        self._layout = np.array(
            [
                (each.column, knots[at], knots[at + 1], points[at], each.first_axis, each.points.shape[1])
                for at, each in enumerate(curves)
            ],
            np.int64,
        )
        self._reaches = np.array([(curve.is_bounded, curve.period) for curve in curves], np.float64)
        self._knots = np.concatenate([curve.knots for curve in curves], dtype=np.float64)
        self._points = np.concatenate([curve.points.ravel() for curve in curves], dtype=np.float64)
        self.axes = int((self._layout[:, 4] + self._layout[:, 5]).max())
        self._columns = int(self._layout[:, 0].max()) + 1

    @classmethod
    def side_by_side(cls, curves: Sequence[Curve]) -> "Space":
        """The space in which each curve has axes of its own."""
        firsts = np.cumsum([0, *(curve.points.shape[1] for curve in curves)]).tolist()
        return cls([curve._replace(first_axis=first) for curve, first in zip(curves, firsts)])

    def weighted(self, weights: np.ndarray) -> "Space":
        """With each axis stretched by its weight, and those of weight zero gone."""
        stretched = []
        for curve in self.curves:
            own = weights[curve.first_axis :][: curve.points.shape[1]]
            if own.any():
                stretched.append(curve._replace(points=(curve.points * own)[:, own != 0]))
        return Space.side_by_side(stretched)

    def mapped(self, matrix: np.ndarray) -> "Space":
        """With coordinates multiplied by a matrix."""
        return Space(
            [
                each._replace(
                    points=each.points @ matrix[each.first_axis :][: each.points.shape[1]], first_axis=0
                )
                for each in self.curves
            ]
        )

    def place(
        self, cells: np.ndarray, rows: np.ndarray | None = None, threads: int = 1, out: Any = None
    ) -> np.ndarray:
        """The coordinates of some rows, or of all. Each row's are the same to the last bit in any batch."""
        if cells.shape[1] < self._columns:
            raise ValueError(f"The curves need {self._columns} columns, not {cells.shape[1]}.")
        count = len(cells if rows is None else rows)
        out = np.empty((count, self.axes)) if out is None else out
        limit = float(np.finfo(out.dtype).max) ** 0.45  # so that squares stay finite

        def place_block(block: slice) -> None:
            some = read_only(np.ascontiguousarray(cells[block if rows is None else rows[block]], np.float64))
            placed = np.zeros((len(some), self.axes))
            _follow(some, self._layout, self._reaches, self._knots, self._points, placed)
            out[block, : self.axes] = placed.clip(-limit, limit) if out.dtype == np.float32 else placed

        cost = 10.0 * len(self.curves) + 0.3 * self._layout[:, 5].sum()
        most = 1 + _BLOCK_VALUES // max(self.axes, cells.shape[1])
        run_each(place_block, split(count, cost, threads, most=most), threads)
        return out


def moves(curve: Curve, cells: np.ndarray) -> np.ndarray:
    """How far one curve moves each row, along the curve's own axes."""
    return Space([curve._replace(column=0, first_axis=0)]).place(cells[:, curve.column, None])


@kernel
def _follow(
    cells: np.ndarray,
    layout: np.ndarray,
    reaches: np.ndarray,
    knots: np.ndarray,
    points: np.ndarray,
    placed: np.ndarray,
) -> None:
    for row in range(len(cells)):
        for curve in range(len(layout)):
            first, stop, axes = layout[curve, 1], layout[curve, 2], layout[curve, 5]
            value = cells[row, layout[curve, 0]]
            if np.isnan(value):
                low, step, along = stop, 0, 0.0
            else:
                if reaches[curve, 1]:
                    value -= reaches[curve, 1] * np.floor(value / reaches[curve, 1])
                low, step, pieces = first, axes, stop - first - 1
                while pieces > 1:
                    half = pieces >> 1
                    low += half * (knots[np.uint64(low + half)] <= value)
                    pieces -= half
                along = (value - knots[low]) / (knots[low + 1] - knots[low])
                beyond = 0.0 if reaches[curve, 0] else LARGEST_VALUE
                along = min(max(along, -beyond), 1.0 + beyond)
            start = layout[curve, 3] + (low - first) * axes
            near, far, into = np.uint64(start), np.uint64(start + step), np.uint64(layout[curve, 4])
            for axis in range(np.uint64(axes)):
                placed[row, into + axis] += (1.0 - along) * points[near + axis] + along * points[far + axis]
