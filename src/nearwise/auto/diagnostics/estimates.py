"""The score that a model can expect, from rows that it had not seen."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nearwise.auto.blend import Answer
from nearwise.auto.selection.scoring import Goal
from nearwise.auto.task import Task, centre_and_spread
from nearwise.evaluation import r_squared

_JACKKNIFE_PARTS = 20
_FEWEST_GROUPS = 4  # in a fold, for its own mean to stand for that of some new groups


class Scored(NamedTuple):
    """Held-out rows, and the answers for them from models that had not seen them."""

    rows: np.ndarray
    trials: np.ndarray  # the number of the one that held each out
    answer: Answer
    guesses: np.ndarray  # for each, the commonest class, or the mean among the voters
    class_shares: np.ndarray | None  # of the training rows

    @property
    def priors(self) -> np.ndarray:
        """For each row, what its vote may be shrunk towards."""
        shares = self.class_shares
        return self.guesses if shares is None else np.broadcast_to(shares, (len(self.rows), len(shares)))

    def part(self, some: Any) -> "Scored":
        """Some of the rows."""
        return Scored(
            self.rows[some], self.trials[some], self.answer.part(some), self.guesses[some], self.class_shares
        )


class Estimate(NamedTuple):
    """How well held-out rows were predicted."""

    score: float = math.nan
    error: float = math.nan  # its standard error
    baseline: float = math.nan  # the score of the guesses


def estimate(task: Task, scored: Scored, goal: Goal) -> Estimate:
    """Rows of one group or period err together, so the error is then that of so many groups or periods."""
    truth, predicted, shares = task.targets[scored.rows], scored.answer.predicted, scored.answer.shares
    units = np.arange(len(truth)) if task.units is None else task.units[scored.rows]
    if task.classes is None:
        return _r_squared(task, scored, units)
    if goal.scoring == "accuracy":
        are_right = predicted == truth
        return Estimate(
            float(are_right.mean()),
            standard_error(are_right * 1.0, units),
            float(np.mean(scored.guesses == truth)),
        )
    return Estimate(
        goal.score(truth, predicted, shares),
        _jackknife(lambda some: goal.score(truth[some], predicted[some], shares[some]), units),
        goal.score(truth, scored.guesses, scored.priors),
    )


def standard_error(values: np.ndarray, units: np.ndarray) -> float:
    """Of the mean of `values`, where those of one unit may err together."""
    numbers = np.unique(units, return_inverse=True)[1]
    numbers = numbers if numbers.any() else np.arange(len(values))
    totals = np.bincount(numbers, values - values.mean())
    return math.sqrt(totals @ totals * len(totals) / max(len(totals) - 1, 1)) / len(values)


def _r_squared(task: Task, scored: Scored, units: np.ndarray) -> Estimate:
    """The rows that come next are judged against their own mean, so each trial's new groups or period are."""
    truth, predicted, guesses = task.targets[scored.rows], scored.answer.predicted, scored.guesses
    trials = np.unique(scored.trials, return_inverse=True)[1]
    if task.units is not None and (
        task.are_units_in_order or len(np.unique(units)) >= _FEWEST_GROUPS * (trials.max() + 1)
    ):
        means = np.array([centre_and_spread(truth[trials == at])[0] for at in range(trials.max() + 1)])[
            trials
        ]
        if np.any(truth != means):
            truth, predicted, guesses = truth - means, predicted - means, guesses - means
    score, (centre, spread) = r_squared(truth, predicted), centre_and_spread(truth)
    parts = ((predicted - truth) / spread) ** 2
    if task.units is not None:  # with few units, the variance of the truth is in doubt too
        parts -= (1 - score) * ((truth - centre) / spread) ** 2
    return Estimate(score, standard_error(parts, units), r_squared(truth, guesses))


def _jackknife(score: Callable[[np.ndarray], float], units: np.ndarray) -> float:
    numbers = np.unique(units, return_inverse=True)[1]
    parts = (numbers if numbers.any() else np.arange(len(units))) % _JACKKNIFE_PARTS
    scores = [score(parts != part) for part in np.unique(parts)] if parts.any() else [math.nan]
    return float(np.std(scores) * math.sqrt(len(scores) - 1))
