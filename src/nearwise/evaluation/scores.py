"""How well predictions match the truth."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearwise.evaluation import sums
from nearwise.evaluation.probabilities import KeptProbabilities, ProbabilityScores, score_probabilities


class ClassFigures(NamedTuple):
    label: Any
    rows: int
    precision: float  # NaN where there is nothing to divide by
    recall: float
    f1: float


class PositiveCounts(NamedTuple):
    """How the class of interest fares."""

    label: Any
    rows: int
    found: int
    missed: int
    false_alarms: int


@dataclass
class ClassScores(ProbabilityScores):
    """The scores of the predicted labels, and those of the probabilities, which it inherits."""

    accuracy: float
    balanced_accuracy: float
    baseline: float  # the accuracy of always naming these rows' commonest class
    baseline_balanced_accuracy: float  # of always naming any one of their classes
    positive: PositiveCounts | None
    ranked_class: Any  # the label that ranking and calibration are of; None unless the model has two classes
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
    baseline_mae: float
    median_error: float  # the typical miss
    error_90: float  # the miss that nine rows in ten stay within


def r_squared(actual: np.ndarray, predicted: np.ndarray) -> float:
    """Of one output, in a unit in which no square can overflow."""
    unit = np.abs(actual).max() or 1.0
    return sums.r2([sums.squares(predicted[:, None] / unit, actual[:, None] / unit, np.ones(len(actual)))])


def class_codes(known: Sequence[Any], *labels: np.ndarray) -> tuple[dict[Any, int], list[np.ndarray]]:
    """A number for each label, those of `known` first; and each array in those numbers."""
    codes = {label: at for at, label in enumerate(known)}
    return codes, [
        np.fromiter((codes.setdefault(label, len(codes)) for label in each.tolist()), np.int64, len(each))
        for each in labels
    ]


def score_classes(
    actual: np.ndarray,
    predicted: np.ndarray,
    known: Sequence[Any],
    probabilities: np.ndarray | KeptProbabilities | None = None,
    positive: Any = None,
) -> ClassScores:
    """Classes come in the order of `known`, and then any that only `actual` has.

    `probabilities` has a column for each of `known`. `positive` is the label of interest. If it is None and
    two classes are known, it is the one that is rarer in `actual`.
    """
    codes, (truth, guess) = class_codes(known, actual, predicted)
    rows, named, right = (
        np.bincount(each, minlength=len(codes)) for each in (truth, guess, truth[truth == guess])
    )
    with np.errstate(invalid="ignore"):
        figures = (rows, right / named, right / rows, 2 * right / (rows + named))
    classes = [ClassFigures(*line) for line in zip(codes, *(each.tolist() for each in figures))]
    column, counts = None, None
    if positive is not None or len(known) == 2:
        column = int(rows[1] <= rows[0]) if positive is None else codes[positive]
        total, found, alarms = (int(each[column]) for each in (rows, right, named))
        counts = PositiveCounts(classes[column].label, total, found, total - found, alarms - found)
    if isinstance(probabilities, np.ndarray):
        probabilities = KeptProbabilities.of(probabilities, truth)
    ranked, of_probabilities = column if len(known) == 2 else None, ProbabilityScores()
    if probabilities is not None:
        of_probabilities = score_probabilities(probabilities, rows, ranked)
    return ClassScores(
        accuracy=float(right.sum() / len(truth)),
        balanced_accuracy=float(np.nanmean(figures[2])),
        baseline=float(rows.max() / len(truth)),
        baseline_balanced_accuracy=1 / int(np.count_nonzero(rows)),
        positive=counts,
        ranked_class=None if ranked is None else classes[ranked].label,
        classes=classes,
        actual=truth,
        predicted=guess,
        **vars(of_probabilities),
    )


def score_numbers(
    actual: np.ndarray, predicted: np.ndarray, interval: np.ndarray | None = None
) -> NumberScores:
    errors = np.abs(predicted - actual)
    coverage = width = None
    if interval is not None:
        coverage = float(np.mean((interval[:, 0] <= actual) & (actual <= interval[:, 1])))
        width = float(np.mean(interval[:, 1] - interval[:, 0]))
    return NumberScores(
        rmse=math.sqrt(np.mean(errors**2)),
        mae=float(errors.mean()),
        r2=r_squared(actual, predicted) if np.ptp(actual) else math.nan,
        baseline_rmse=float(np.std(actual)),
        coverage=coverage,
        interval_width=width,
        baseline_mae=float(np.abs(actual - actual.mean()).mean()),
        median_error=float(np.median(errors)),
        error_90=float(np.quantile(errors, 0.9, method="inverted_cdf")),
    )
