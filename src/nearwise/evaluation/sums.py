"""Accuracy and R² from sums over rows, which can be taken in parts and on different machines.

Targets and predictions have a column for each output. A score is NaN if no row has any weight.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Hits(NamedTuple):
    """The weight of some rows, and of those whose every output is right."""

    weight: float
    right: float


class Squares(NamedTuple):
    """The weight of some rows and, for each output, their mean and weighted sums of squares."""

    weight: float
    mean: np.ndarray
    spread: np.ndarray  # of the targets about their mean
    error: np.ndarray  # of the predictions about the targets


def hits(predicted: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> Hits:
    """One part of `accuracy`."""
    return Hits(weights.sum(), (weights * (predicted == truth).all(axis=1)).sum())


def squares(predicted: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> Squares:
    """One part of `r2` or `mean_squared_error`."""
    mean = _mean(truth, weights)
    spread, error = (np.einsum("i,ij->j", weights, np.square(truth - each)) for each in (mean, predicted))
    return Squares(weights.sum(), mean, spread, error)


def accuracy(parts: Sequence[Hits]) -> float:
    """The share of the weight that is predicted right."""
    weight, right = np.sum(parts, axis=0).tolist()
    return right / weight if weight else np.nan


def r2(parts: Sequence[Squares]) -> float:
    """The mean over outputs. As in scikit-learn, a constant target scores 1 if it is met and 0 if not."""
    weights, means, spreads, errors = map(np.array, zip(*parts))
    spread = spreads.sum(axis=0) + weights @ (means - _mean(means, weights)) ** 2
    error = errors.sum(axis=0)
    unexplained = np.divide(error, spread, out=np.sign(error), where=spread != 0)
    return float(1 - unexplained.mean()) if weights.any() else np.nan


def mean_squared_error(parts: Sequence[Squares]) -> float:
    """The mean over outputs."""
    weight = sum(part.weight for part in parts)
    return float(sum(part.error.mean() for part in parts) / weight) if weight else np.nan


def _mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Taken about one of the rows, so that a constant's is exact."""
    origin = values[weights.argmax()]
    return origin + np.einsum("i,ij->j", weights, values - origin) / (weights.sum() or 1.0)
