"""Cells as coordinates.

Each column moves a row along a curve of straight pieces, and the row lies at the sum of those moves.
Every scaling, one-hot code, learned weight, projection and linear map has that form, so one kernel
applies them all, one file format holds them, and a distance can be traced back to its columns.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.spatial.distance import cdist

from nearwise.auto.embedding.base import Embedding
from nearwise.runtime import kernel
from nearwise.search import LARGEST_VALUE
from nearwise.tables import CATEGORY, Column

# A curve as the kernel sees it.
_LAYOUT = np.dtype(
    [
        ("column", np.int64),
        ("first_knot", np.int64),
        ("knots", np.int64),
        ("first_point", np.int64),
        ("first_axis", np.int64),
        ("axes", np.int64),
        ("is_bounded", np.int64),
        ("period", np.float64),
    ]
)


class Curve(NamedTuple):
    """Where each value of one column leads."""

    column: int
    knots: np.ndarray  # rising values of the cell
    points: np.ndarray  # (knots + 1, axes): where each knot leads, and last where an empty cell does
    is_bounded: bool = True  # if not, the first and last pieces run on beyond the knots
    period: float = 0.0  # if not 0, the cell is taken modulo this
    first_axis: int = 0


class Curves(Embedding):
    """A sum of curves."""

    kind = "curves"

    def __init__(self, curves: Sequence[Curve]) -> None:
        self.curves = list(curves)
        for curve in curves:  # they may come from a file, and the kernel checks no index
            is_shaped = curve.knots.ndim == 1 and len(curve.points) == len(curve.knots) + 1 > 2
            if not is_shaped or curve.points.ndim != 2 or min(curve.column, curve.first_axis) < 0:
                raise ValueError("A curve needs two knots or more, and a point for each and for empty cells.")
        knots, points = np.cumsum([(0, 0), *((each.knots.size, each.points.size) for each in curves)], 0).T
        records = [
            (
                each.column,
                knots[at],
                each.knots.size,
                points[at],
                each.first_axis,
                each.points.shape[1],
                each.is_bounded,
                each.period,
            )
            for at, each in enumerate(curves)
        ]
        self._layout = np.array(records, _LAYOUT)
        self._knots = np.concatenate([curve.knots for curve in curves], dtype=np.float64)
        self._points = np.concatenate([curve.points.ravel() for curve in curves], dtype=np.float64)
        self.axes = int((self._layout["first_axis"] + self._layout["axes"]).max())
        self._columns = int(self._layout["column"].max()) + 1
        self.row_cost = 10.0 * len(curves) + 0.3 * self._layout["axes"].sum()

    def export(self) -> list[dict[str, Any]]:
        return [curve._asdict() for curve in self.curves]

    @classmethod
    def restore(cls, state: list[dict[str, Any]]) -> Self:
        return cls([Curve(**curve) for curve in state])

    @classmethod
    def side_by_side(cls, curves: Sequence[Curve]) -> "Curves":
        """The space in which each curve has axes of its own."""
        firsts = np.cumsum([0, *(curve.points.shape[1] for curve in curves)]).tolist()
        return cls([curve._replace(first_axis=first) for curve, first in zip(curves, firsts)])

    def weighted(self, weights: np.ndarray) -> "Curves":
        """With each axis stretched by its weight, and those of weight zero gone."""
        stretched = []
        for curve in self.curves:
            own = weights[curve.first_axis :][: curve.points.shape[1]]
            if own.any():
                stretched.append(curve._replace(points=(curve.points * own)[:, own != 0]))
        return Curves.side_by_side(stretched)

    def mapped(self, matrix: np.ndarray) -> "Curves":
        """With coordinates multiplied by a matrix."""
        return Curves(
            [
                each._replace(
                    points=each.points @ matrix[each.first_axis :][: each.points.shape[1]], first_axis=0
                )
                for each in self.curves
            ]
        )

    def points(self, cells: np.ndarray) -> np.ndarray:
        if cells.shape[1] < self._columns:
            raise ValueError(f"The curves need {self._columns} columns, not {cells.shape[1]}.")
        placed = np.zeros((len(cells), self.axes))
        _follow(cells, self._layout, self._knots, self._points, placed)
        return placed

    def column_gaps(self, origins: np.ndarray, cells: np.ndarray, add_lengths: np.ufunc) -> np.ndarray:
        """Curves add up, so only those of one column need be followed for it."""
        gaps, both = np.zeros(cells.shape), np.vstack([origins, cells])
        for curve in self.curves:
            start, moved = np.split(_moves(curve, both), [len(origins)])
            gaps[:, curve.column] = add_lengths(
                gaps[:, curve.column], add_lengths.reduce(np.abs(moved - start), axis=1)
            )
        return gaps

    def spans(self, columns: Sequence[Column], add_lengths: np.ufunc) -> np.ndarray:
        spans = np.zeros(len(columns))
        for curve in self.curves:
            if curve.is_bounded and not curve.period and columns[curve.column].kind != CATEGORY:
                span = add_lengths.reduce(np.ptp(curve.points[:-1], axis=0))
                spans[curve.column] = add_lengths(spans[curve.column], span)
        return spans

    def unseen_offsets(self, columns: Sequence[Column], power: float) -> dict[int, float]:
        of_levels = [curve for curve in self.curves if columns[curve.column].kind == CATEGORY]
        return {curve.column: _unseen_offset(curve.points, power) for curve in of_levels}

    def scaled(self, cells: np.ndarray, columns: Sequence[Column]) -> dict[str, list[float]]:
        of_numbers = [curve for curve in self.curves if columns[curve.column].kind != CATEGORY]
        return {columns[curve.column].name: _moves(curve, cells)[:, 0].tolist() for curve in of_numbers}


def _moves(curve: Curve, cells: np.ndarray) -> np.ndarray:
    """How far one curve moves each row, along the curve's own axes."""
    return Curves([curve._replace(column=0, first_axis=0)]).place(cells[:, curve.column, None])


def _unseen_offset(points: np.ndarray, power: float) -> float:
    """How far out an unseen level must go so that no level is nearer to it than to any other level."""
    levels, unseen = points[1:], points[:1]
    from_unseen = cdist(unseen, levels, "minkowski", p=power)[0]
    if len(levels) <= 512:
        farthest = cdist(levels, levels, "minkowski", p=power).max(axis=1)
    else:
        farthest = from_unseen + from_unseen.max()  # the triangle inequality
    if power == np.inf:
        return float(farthest.max())
    return float((farthest**power - from_unseen**power).clip(0).max() ** (1 / power))


@kernel
def _follow(
    cells: np.ndarray, layout: np.ndarray, knots: np.ndarray, points: np.ndarray, placed: np.ndarray
) -> None:
    for row in range(len(cells)):
        for at in range(len(layout)):
            curve = layout[at]
            first, axes, value = curve.first_knot, curve.axes, cells[row, curve.column]
            if np.isnan(value):
                low, step, along = first + curve.knots, 0, 0.0
            else:
                if curve.period:
                    value -= curve.period * np.floor(value / curve.period)
                low, step, pieces = first, axes, curve.knots - 1
                while pieces > 1:
                    half = pieces >> 1
                    low += half * (knots[np.uint64(low + half)] <= value)
                    pieces -= half
                along = (value - knots[low]) / (knots[low + 1] - knots[low])
                beyond = 0.0 if curve.is_bounded else LARGEST_VALUE
                along = min(max(along, -beyond), 1.0 + beyond)
            start = curve.first_point + (low - first) * axes
            near, far, into = np.uint64(start), np.uint64(start + step), np.uint64(curve.first_axis)
            for axis in range(np.uint64(axes)):
                placed[row, into + axis] += (1.0 - along) * points[near + axis] + along * points[far + axis]
