"""How well predictions match the truth."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearwise.evaluation import sums


class ClassFigures(NamedTuple):
    label: Any
    rows: int
    precision: float  # NaN where there is nothing to divide by
    recall: float
    f1: float


@dataclass
class ClassScores:
    accuracy: float
    balanced_accuracy: float
    baseline: float  # the accuracy of always naming these rows' commonest class
    classes: list[ClassFigures]
    actual: np.ndarray  # for each row, a position in `classes`
    predicted: np.ndarray

    def commonest(self, most: int) -> np.ndarray:
        """Positions in `classes`, in order."""
        return np.sort(np.argsort([-each.rows for each in self.classes], kind="stable")[:most])

    def confusion(self, most: int) -> tuple[list[str], np.ndarray]:
        """Labels, and counts with a row for each actual class. Past `most` classes, the rarest are pooled."""
        shown = self.commonest(most if len(self.classes) <= most else most - 1)
        labels = [str(self.classes[at].label) for at in shown]
        if len(shown) < len(self.classes):
            labels.append(f"({len(self.classes) - len(shown)} others)")
        places = np.full(len(self.classes), len(shown))
        places[shown] = np.arange(len(shown))
        cells = places[self.actual] * len(labels) + places[self.predicted]
        return labels, np.bincount(cells, minlength=len(labels) ** 2).reshape(len(labels), -1)


@dataclass
class NumberScores:
    rmse: float
    mae: float
    r2: float  # NaN if the truth is constant
    baseline_rmse: float  # of always guessing these rows' mean
    coverage: float | None
    interval_width: float | None  # the mean


def r_squared(actual: np.ndarray, predicted: np.ndarray) -> float:
    """Of one output, in a unit in which no square can overflow."""
    unit = np.abs(actual).max() or 1.0
    return sums.r2([sums.squares(predicted[:, None] / unit, actual[:, None] / unit, np.ones(len(actual)))])


def score_classes(actual: np.ndarray, predicted: np.ndarray, known: Sequence[Any]) -> ClassScores:
    """Classes come in the order of `known`, and then any that only `actual` has."""
    codes = {label: at for at, label in enumerate(known)}
    truth, guess = (
        np.fromiter((codes.setdefault(label, len(codes)) for label in each.tolist()), np.int64, len(each))
        for each in (actual, predicted)
    )
    rows, named, right = (
        np.bincount(each, minlength=len(codes)) for each in (truth, guess, truth[truth == guess])
    )
    with np.errstate(invalid="ignore"):
        figures = (rows, right / named, right / rows, 2 * right / (rows + named))
    classes = [ClassFigures(*line) for line in zip(codes, *(each.tolist() for each in figures))]
    balanced = float(np.nanmean(figures[2]))
    return ClassScores(right.sum() / len(truth), balanced, rows.max() / len(truth), classes, truth, guess)


def score_numbers(
    actual: np.ndarray, predicted: np.ndarray, interval: np.ndarray | None = None
) -> NumberScores:
    errors, spread = predicted - actual, float(np.std(actual))
    rmse = math.sqrt(np.mean(errors**2))
    coverage = width = None
    if interval is not None:
        coverage = float(np.mean((interval[:, 0] <= actual) & (actual <= interval[:, 1])))
        width = float(np.mean(interval[:, 1] - interval[:, 0]))
    r2 = r_squared(actual, predicted) if np.ptp(actual) else math.nan
    return NumberScores(rmse, float(np.mean(np.abs(errors))), r2, spread, coverage, width)
