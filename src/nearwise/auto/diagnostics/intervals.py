"""Prediction intervals, by split conformal prediction (Papadopoulos and others, 2002)."""

import math
from typing import NamedTuple

import numpy as np

from nearwise.auto.blend import Answer, Blend
from nearwise.auto.diagnostics.estimates import Scored
from nearwise.auto.task import Task, centre_and_spread

_FEWEST_TO_BOUND = 30  # rows, to take a target that has not been negative for one that cannot be
_STEEPENING = 2.0  # a trend may be this many times steeper outside the training range, as a parabola is


class Calibration(NamedTuple):
    """Split conformal prediction, with each error measured against the scatter of its neighbours."""

    floor: float  # added to the scatter, since a few neighbours may agree by chance
    ratios: np.ndarray  # of held-out errors to that sum, sorted
    units: int = 0  # the groups or periods that those errors come from, if rows depend on each other
    is_never_negative: bool = False  # within the training range
    is_count: bool = False  # and so never negative anywhere

    @classmethod
    def of(cls, task: Task, scored: Scored, units: int = 0) -> "Calibration":
        """From the answers for held-out rows."""
        if task.classes or not len(scored.rows):
            return cls(1.0, np.empty(0))
        truth, answer = task.targets[scored.rows], scored.answer
        errors, scatter = np.abs(answer.predicted - truth)[~answer.is_empty], answer.scatter[~answer.is_empty]
        # Neighbours of one group or period agree with each other, and that says little of another.
        sizes = errors if units else 0.2 * scatter
        floor = (float(sizes.mean()) if len(sizes) else 0.0) or centre_and_spread(truth)[1]
        is_never_negative = bool(len(task.targets) >= _FEWEST_TO_BOUND and task.targets.min() >= 0)
        is_count = is_never_negative and not (task.targets % 1).any()
        return cls(floor, np.sort(errors / (scatter + floor)), units, is_never_negative, is_count)

    def reaches(self, answer: Answer, coverage: float) -> np.ndarray:
        """How far each row's interval goes on each side of its prediction."""
        count = len(self.ratios)
        if coverage * (count + 1) - 1e-9 > count:
            return np.full(len(answer.predicted), np.inf)
        if self.units:  # the next group or period is one more among so many
            coverage = min(coverage * (1 + 1 / self.units), 1 - (1 - coverage) / 3)
        rank = math.ceil(coverage * (count + 1) - 1e-9)
        return self.ratios[min(max(rank, 1), count) - 1] * (answer.scatter + self.floor)

    def intervals(
        self, answer: Answer, coverage: float, targets: np.ndarray, doubt: np.ndarray
    ) -> np.ndarray:
        """(rows, 2), wider on each side by the `doubt`. An empty row gets quantiles of the `targets`."""
        reach = self.reaches(answer, coverage) + doubt
        bounds = np.column_stack([answer.predicted - reach, answer.predicted + reach])
        if answer.is_empty.any() and np.isfinite(reach[answer.is_empty][0]):
            prior = answer.predicted[answer.is_empty][0]
            low, high = np.quantile(targets, [(1 - coverage) / 2, (1 + coverage) / 2])
            bounds[answer.is_empty] = min(low, prior), max(high, prior)
        if self.is_never_negative:
            bounds[:, 0] = np.maximum(bounds[:, 0], 0.0 if self.is_count else 0.0 - doubt)
        return bounds


def extrapolation_doubt(blend: Blend, cells: np.ndarray, importances: np.ndarray) -> np.ndarray:
    """How far each row's target may have moved outside the training range, where no neighbour can follow.

    Over its range a column moves the target by about the root of its share of the squared error.
    """
    low, high = blend.target_range
    with np.errstate(over="ignore"):
        return _STEEPENING * (high - low) * (blend.overshoots(cells) * np.sqrt(importances)).sum(axis=1)
