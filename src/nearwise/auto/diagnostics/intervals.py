"""Prediction intervals, by split conformal prediction (Papadopoulos and others, 2002)."""

import math
from typing import NamedTuple

import numpy as np

from nearwise.auto.blend import Answer, Blend
from nearwise.auto.task import centre_and_spread

_STEEPENING = 2.0  # a trend may be this many times steeper outside the training range, as a parabola is


class Calibration(NamedTuple):
    """Split conformal prediction, with each error measured against the scatter of its neighbours."""

    floor: float  # added to the scatter, since a few neighbours may agree by chance
    ratios: np.ndarray  # of held-out errors to that sum, sorted

    @classmethod
    def of(cls, truth: np.ndarray, answer: Answer) -> "Calibration":
        """From the answers for held-out rows."""
        errors, scatter = np.abs(answer.predicted - truth)[~answer.is_empty], answer.scatter[~answer.is_empty]
        floor = (0.2 * float(scatter.mean()) if len(scatter) else 0.0) or centre_and_spread(truth)[1]
        return cls(floor, np.sort(errors / (scatter + floor)))

    def intervals(
        self, answer: Answer, coverage: float, targets: np.ndarray, doubt: np.ndarray
    ) -> np.ndarray:
        """(rows, 2), wider on each side by the `doubt`. An empty row gets quantiles of the `targets`."""
        rank = math.ceil(coverage * (len(self.ratios) + 1) - 1e-9)
        ratio = self.ratios[max(rank, 1) - 1] if rank <= len(self.ratios) else np.inf
        reach = ratio * (answer.scatter + self.floor) + doubt
        bounds = np.column_stack([answer.predicted - reach, answer.predicted + reach])
        if answer.is_empty.any() and ratio < np.inf:
            prior = answer.predicted[answer.is_empty][0]
            low, high = np.quantile(targets, [(1 - coverage) / 2, (1 + coverage) / 2])
            bounds[answer.is_empty] = min(low, prior), max(high, prior)
        return bounds


def extrapolation_doubt(blend: Blend, cells: np.ndarray, importances: np.ndarray) -> np.ndarray:
    """How far each row's target may have moved outside the training range, where no neighbour can follow.

    Over its range a column moves the target by about the root of its share of the squared error.
    """
    low, high = blend.target_range
    with np.errstate(over="ignore"):
        return _STEEPENING * (high - low) * (blend.overshoots(cells) * np.sqrt(importances)).sum(axis=1)
