"""The score that a model can expect, from rows that it had not seen."""

import math
from typing import NamedTuple

import numpy as np

from nearwise.auto.task import Task, centre_and_spread
from nearwise.evaluation import r_squared


class HeldOut(NamedTuple):
    """Training rows, and the predictions for them from models that had not seen them."""

    positions: np.ndarray
    targets: np.ndarray
    predictions: np.ndarray


class Estimate(NamedTuple):
    """How well held-out rows were predicted."""

    score: float = math.nan
    error: float = math.nan  # its standard error
    baseline: float = math.nan
    beats_baseline: bool = False
    weighted: tuple[float, float] = (math.nan, math.nan)  # the score and the best guess's, by class weight


def estimate(task: Task, rows: np.ndarray, predicted: np.ndarray, guesses: np.ndarray) -> Estimate:
    """Accuracy or R², beside that of the guesses."""
    truth, weights = task.targets[rows], task.row_weights(rows)
    if task.classes is None:
        spread = centre_and_spread(truth)[1]
        # Each row's part in R².
        ours, theirs = (1 - ((each - truth) / spread) ** 2 for each in (predicted, guesses))
        rival = theirs
    else:  # the model is chosen by its weighted errors, so it must beat the class with the most weight
        ours, theirs = (predicted == truth) * 1.0, (guesses == truth) * 1.0
        rival = (truth == np.bincount(truth.astype(np.int64), weights).argmax()) * 1.0
    gains, root = (ours - rival) * weights, math.sqrt(len(rows))
    return Estimate(
        float(ours.mean()) if task.classes else r_squared(truth, predicted),
        float(ours.std(ddof=1) / root),
        float(theirs.mean()) if task.classes else r_squared(truth, guesses),
        bool(gains.mean() > 2 * gains.std() / root),
        (float(np.average(ours, weights=weights)), float(np.average(rival, weights=weights))),
    )
