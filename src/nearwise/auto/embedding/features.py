"""The axes that learning starts from: scaled numbers, their bends, and codes for categories and dates."""

from typing import Any, NamedTuple

import numpy as np

from nearwise.auto.embedding.curves import Curve, Curves
from nearwise.auto.task import Task, centre_and_spread
from nearwise.runtime import checkpoint
from nearwise.tables import CATEGORY, DATE

SCALES = ("none", "minmax", "standard", "quantile")

MOST_ONE_HOT = 32  # levels; more share the axes of a random code
_CODE_AXES = 16
_MOST_MEANS = 8  # classes whose rates describe a level
_PRIOR_ROWS = 10.0  # a level's mean target is pulled towards the overall one by this many rows
_QUANTILES = 64
_WIDEST_Z = 5.0
_BEND = 0.7  # the size of a bend, which sets how readily learning uses it
_PERIODS = (365.2425, 7.0, 1.0)  # in days
_MISMATCH = 2**0.5  # the distance between two one-hot codes
_SAMPLE_VALUES, _SAMPLE_ROWS = 1 << 22, 50_000


class Features(NamedTuple):
    """Axes, and some rows along them."""

    space: Curves
    parents: np.ndarray  # for a bend, the axis of the number that it bends; for other axes, their own
    rows: np.ndarray  # a sample
    values: np.ndarray  # its coordinates


def make_features(task: Task, rows: np.ndarray, scale: str, for_learning: bool, pieces: int = 1) -> Features:
    """Axes fitted to `rows`, which are shuffled. A number may bend to make up to `pieces` straight pieces.

    For learning, extremes are reined in, dates get their cycles, and a category of many levels gets
    their mean targets. Otherwise the scaling is the textbook's.
    """
    curves: list[Curve] = []
    parents: list[int] = []
    out_of_fold_means = []
    in_order = np.sort(rows)

    def add(curve: Curve, bends: int = 0) -> None:
        first, axes = len(parents), curve.points.shape[1]
        parents.extend([*range(first, first + axes - bends), *[first] * bends])
        curves.append(curve)

    for at in task.column_order:
        checkpoint()
        column = task.columns[at]
        if column.kind == CATEGORY:
            count = len(column.levels) + bool(column.missing)
            is_averaged = for_learning and count > MOST_ONE_HOT
            codes = _level_codes(count) * (0.3 if is_averaged else 1.0)
            if for_learning or count > MOST_ONE_HOT:  # the textbook's axes stay in the levels' own order
                codes = codes[task.level_ranks[at][:count]]
            if is_averaged:
                levels = np.nan_to_num(task.cells[rows, at], nan=count - 1).astype(np.int64)
                means, out_of_fold = _level_means(task, rows, levels, count)
                out_of_fold_means.append((len(parents), out_of_fold))
                codes = np.hstack([means, codes])
            add(_category_curve(at, codes, bool(column.missing)))
            continue
        values = np.sort(task.cells[in_order, at])
        filled = values[: np.searchsorted(values, np.nan)]
        if not len(filled):
            filled = np.zeros(1)
        add(*_number_curve(at, filled, len(filled) < len(values), scale, for_learning, pieces))
        if column.kind == DATE and for_learning:
            for period in _PERIODS:
                if filled[-1] - filled[0] > 1.5 * period and np.ptp(filled % period) > 0:
                    add(_cycle_curve(at, period))

    space = Curves.side_by_side(curves)
    sample = rows[: min(_SAMPLE_ROWS, max(256, _SAMPLE_VALUES // space.axes))]
    values = space.place(task.cells, sample)
    for first, out_of_fold in out_of_fold_means:
        values[:, first : first + out_of_fold.shape[1]] = out_of_fold[: len(sample)]
    return Features(space, np.array(parents), sample, values)


def _number_curve(
    column: int, filled: np.ndarray, has_gaps: bool, scale: str, for_learning: bool, pieces: int
) -> tuple[Curve, int]:
    """The curve of a column whose sorted values are `filled`, and how many of its last axes are bends."""
    low, high = filled[0], filled[-1]
    is_bounded = for_learning or scale == "quantile"
    if low == high:
        knots, heights = np.array([0.0, 1.0]), np.zeros(2)
    elif scale == "none":
        knots = heights = np.array([low, high] if for_learning else [0.0, 1.0])
    elif scale == "minmax":
        knots, heights = np.array([low, high]), np.array([0.0, 1.0])
    elif for_learning and filled[np.searchsorted(filled, low, "right")] == high:  # a flag, however rare
        knots, heights = np.array([low, high]), np.array([0.0, _MISMATCH])
    elif scale == "quantile":
        knots = _quantiles(filled, _QUANTILES)
        ranks = (np.searchsorted(filled, knots) + np.searchsorted(filled, knots, "right")) / 2
        heights = ranks / len(filled) * 12**0.5  # for a variance of 1
    else:
        mean, spread = centre_and_spread(filled)
        reach = _WIDEST_Z * spread if for_learning else np.inf
        knots = np.array([max(low, mean - reach), min(high, mean + reach)])
        knots = knots if knots[0] < knots[1] else np.array([low, high])
        heights = (knots - mean) / spread

    axes = [heights]
    corners = _quantiles(filled, pieces)
    if pieces > 1 and len(corners) <= 1 + pieces // 2:  # most rows have one value, so share out the others
        corners = np.union1d(corners, _quantiles(np.unique(filled), pieces // 2))
    if len(corners) > 2:
        straight, knots = knots, np.union1d(knots, corners)
        axes = [_interpolate(knots, straight, heights)]
        typical = filled[:: 1 + len(filled) // 500]
        line = _interpolate(typical, knots, axes[0])
        centre, size = centre_and_spread(line)
        # A ramp across each piece, less what the straight line already says of it.
        slopes = (_ramps(typical, corners) * ((line - centre) / size)).mean(axis=1, keepdims=True)
        axes.extend(_BEND * (_ramps(knots, corners) - slopes * (axes[0] - centre) / size))

    points = np.column_stack(axes)
    median = (filled[(len(filled) - 1) // 2] + filled[len(filled) // 2]) / 2
    is_raw = scale == "none" and not for_learning and low < high
    points = np.vstack([points, [median] if is_raw else _interpolate(median, knots, points)])
    if has_gaps:
        points = np.insert(points, 1, np.arange(len(points)) == len(knots), axis=1)
    return Curve(column, knots, points, is_bounded), len(axes) - 1


def _ramps(values: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """(pieces, values): how far across each piece each value is, from 0 to 1."""
    starts, ends = corners[:-1, None], corners[1:, None]
    return (values.clip(starts, ends) - starts) / (ends - starts)


def _interpolate(values: Any, knots: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """As `np.interp`, whose slopes overflow between knots that are very close."""
    values = np.clip(values, knots[0], knots[-1])
    low = np.searchsorted(knots[1:-1], values, "right")
    along = (values - knots[low]) / (knots[low + 1] - knots[low])
    return (1 - along) * heights[low] + along * heights[low + 1]


def _quantiles(ordered: np.ndarray, pieces: int) -> np.ndarray:
    return np.unique(ordered[np.linspace(0, len(ordered) - 1, pieces + 1).round().astype(np.int64)])


def _cycle_curve(column: int, period: float) -> Curve:
    """A circle, so that December lies beside January."""
    turns = np.linspace(0, 1, 29)
    circle = np.column_stack([np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)])
    return Curve(column, turns * period, np.vstack([circle, [0, 0]]) / _MISMATCH, period=period)


def _level_codes(count: int) -> np.ndarray:
    """Points that are all equally far apart or, if that would take too many axes, nearly so."""
    if count <= MOST_ONE_HOT:
        return np.eye(count)
    codes = np.random.default_rng(0).standard_normal((count, _CODE_AXES))
    return codes / np.linalg.norm(codes, axis=1, keepdims=True)


def _category_curve(column: int, codes: np.ndarray, is_last_empty: bool) -> Curve:
    """An unseen level lies amid the others. `View` then moves it away from them all."""
    unseen = codes.mean(axis=0)
    points = np.vstack([unseen, codes] if is_last_empty else [unseen, codes, unseen])
    return Curve(column, np.arange(-1.0, len(points) - 2), points)


def _level_means(
    task: Task, rows: np.ndarray, levels: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each level's mean targets; and each row's level's, from other rows alone.

    Learning is given the latter. It would otherwise trust a rare level for knowing the row's own target.
    """
    targets = task.targets[rows]
    if task.classes is None:
        outputs = targets[:, None]
    else:
        commonest = np.lexsort(
            (task.class_ranks, -np.bincount(targets.astype(np.int64), minlength=len(task.class_ranks)))
        )
        outputs = (targets[:, None] == commonest[: min(_MOST_MEANS, max(1, len(commonest) - 1))]) * 1.0
    centres, spreads = np.transpose([centre_and_spread(output) for output in outputs.T])
    outputs = (outputs - centres) / spreads

    def means(among: np.ndarray) -> np.ndarray:
        totals = np.column_stack([np.bincount(levels[among], output[among], count) for output in outputs.T])
        return totals / (np.bincount(levels[among], minlength=count)[:, None] + _PRIOR_ROWS)

    folds, out_of_fold = task.folds(rows), np.empty_like(outputs)
    for fold in range(5):
        out_of_fold[folds == fold] = means(folds != fold)[levels[folds == fold]]
    return means(folds >= 0), out_of_fold
