"""Allowing for how a neighbour differs from the query, as a valuer does with comparable houses.

An additive model of the target is fitted once. A neighbour's target is then adjusted by the model's
value at the query less its value at the neighbour. What the model misses, the neighbours supply.
"""

from typing import NamedTuple

import numpy as np

from nearwise.auto.features import make_features
from nearwise.auto.space import Space
from nearwise.auto.task import Task, centre_and_spread

_PENALTIES = np.logspace(-2, 3, 11)
_MOST_BENDS, _MOST_ROWS = 400, 20_000


class Trend(NamedTuple):
    space: Space  # of one axis
    offset: float
    ceiling: float | None  # if given, the sum is a logarithm, and is capped at this

    def at(self, cells: np.ndarray, rows: np.ndarray | None = None, threads: int = 1) -> np.ndarray:
        sums = self.space.place(cells, rows, threads)[:, 0] + self.offset
        return sums if self.ceiling is None else np.exp(np.minimum(sums, self.ceiling))


def fit_trend(task: Task, rows: np.ndarray) -> Trend:
    """Ridge regression on the target or on its logarithm, whichever errs less when each row is left out."""
    pieces = int(np.clip(_MOST_BENDS // len(task.columns), 1, 8))
    features = make_features(task, rows[:_MOST_ROWS], "standard", for_learning=True, pieces=pieces)
    targets, means = task.targets[features.rows], features.values.mean(axis=0)
    values = features.values - means
    if values.shape[1] <= len(values):
        powers, axes = np.linalg.eigh(values.T @ values)
    else:
        _, singular, axes = np.linalg.svd(values, full_matrices=False)
        powers, axes = singular**2, axes.T
    turned, shrinkage = values @ axes, 1 / (powers.clip(0)[:, None] + _PENALTIES)
    leverages = turned**2 @ shrinkage + 1 / len(values)

    fits = []
    size = centre_and_spread(targets)[1]
    for is_logarithm in (False, True) if targets.min() > 0 else (False,):
        aims = np.log(targets) if is_logarithm else targets
        centre, spread = centre_and_spread(aims)
        slopes = (turned.T @ ((aims - centre) / spread))[:, None] * shrinkage * spread
        left_out = aims[:, None] - ((aims - centre)[:, None] - turned @ slopes) / (1 - leverages).clip(1e-6)
        ceiling = float(aims.max()) if is_logarithm else None
        predicted = left_out if ceiling is None else np.exp(np.minimum(left_out, ceiling))
        errors = (((predicted - targets[:, None]) / size) ** 2).mean(axis=0)
        best = axes @ slopes[:, errors.argmin()]
        fits.append(
            (errors.min(), Trend(features.space.mapped(best[:, None]), centre - means @ best, ceiling))
        )
    return min(fits, key=lambda fit: fit[0])[1]
