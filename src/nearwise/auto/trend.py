"""Allowing for how a neighbour differs from the query, as a valuer does with comparable houses.

An additive model of the target is fitted once. A neighbour's value is then adjusted by the model's value
at the query less its value at the neighbour. A class's votes are tilted by the model's chance of it at
the query over its mean chance among the neighbours. What the model misses, the neighbours supply.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, special

from nearwise.auto.embedding.curves import Curves
from nearwise.auto.embedding.features import Features, make_features
from nearwise.auto.task import Task, centre_and_spread
from nearwise.runtime import checkpoint

MOST_TILTED = 6  # classes; each costs a pass over every vote

_PENALTIES = np.logspace(-2, 3, 11)
_PENALTIES_BY_FOLD = np.logspace(-2, 5, 15)  # many rows of few groups tell little
_LOGISTIC_PENALTY = 3.0
_LEAST_CHANCE = 0.03  # added to both sides of a tilt, which would be wild between tiny chances
_MOST_BENDS, _MOST_ROWS = 400, 20_000


class Trend(NamedTuple):
    """A sum with a term for each column."""

    space: Curves  # of one axis for values, or one for each class
    offset: Any
    ceiling: float | None = None  # if given, the sum is a logarithm, and is capped at this

    def at(self, cells: np.ndarray, rows: np.ndarray | None = None, threads: int = 1) -> np.ndarray:
        """Each row's value, or its chance of each class."""
        sums = self.space.place(cells, rows, threads) + self.offset
        if self.space.axes > 1:
            return special.softmax(sums, axis=1)
        return sums[:, 0] if self.ceiling is None else np.exp(np.minimum(sums[:, 0], self.ceiling))


def tilts(at_query: np.ndarray, among_neighbours: np.ndarray) -> np.ndarray:
    """What each class's votes are multiplied by, given the trend's chances."""
    return (at_query + _LEAST_CHANCE) / (among_neighbours + _LEAST_CHANCE)


def tilted(shares: np.ndarray, at_query: np.ndarray, among_neighbours: np.ndarray) -> np.ndarray:
    """The classes' shares after the tilt."""
    votes = shares * tilts(at_query, among_neighbours)
    return votes / votes.sum(axis=1, keepdims=True)


def fit_trend(task: Task, rows: np.ndarray) -> Trend:
    """The trend among `rows`, which are shuffled."""
    pieces = int(np.clip(_MOST_BENDS // len(task.columns), 1, 12 if task.classes else 8))
    features = make_features(task, rows[:_MOST_ROWS], "standard", for_learning=True, pieces=pieces)
    targets = task.targets[features.rows]
    if task.classes:
        return _logistic(features, targets, task.class_ranks)
    return _ridge(features, targets, None if task.units is None else task.folds(features.rows))


def _logistic(features: Features, labels: np.ndarray, ranks: np.ndarray) -> Trend:
    """The classes are taken by rank, so that their names have no say in the rounding."""
    means, classes = features.values.mean(axis=0), len(ranks)
    values = np.vstack([(features.values - means).T, np.ones(len(labels))], dtype=np.float32)
    truth = labels == np.argsort(ranks)[:, None]
    # The intercepts go almost free. Axes are sized so that the loss curves alike along all of them.
    penalties = np.append(np.full(len(means), _LOGISTIC_PENALTY), 0.01)
    units = (0.1 * np.einsum("ij,ij->i", values, values) + penalties) ** -0.5

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        checkpoint()
        slopes = flat.reshape(classes, -1) * units
        logs = special.log_softmax(slopes.astype(np.float32) @ values, axis=0)
        gradient = (np.exp(logs) - truth) @ values.T + penalties * slopes
        return (penalties * slopes**2).sum() / 2 - (logs * truth).sum(dtype=float), (gradient * units).ravel()

    options = {"maxiter": 60, "ftol": 1e-5}
    best = optimize.minimize(
        loss, np.zeros(classes * len(values)), jac=True, method="L-BFGS-B", options=options
    )
    slopes = (best.x.reshape(classes, -1) * units)[ranks].T
    return Trend(features.space.mapped(slopes[:-1]), slopes[-1] - means @ slopes[:-1])


def _ridge(features: Features, targets: np.ndarray, folds: np.ndarray | None) -> Trend:
    """On the target or on its logarithm, whichever errs less when each row, or each fold, is left out."""
    means = features.values.mean(axis=0)
    values = features.values - means
    if values.shape[1] <= len(values):
        powers, axes = np.linalg.eigh(values.T @ values)
    else:
        _, singular, axes = np.linalg.svd(values, full_matrices=False)
        powers, axes = singular**2, axes.T
    is_by_fold = folds is not None and folds.any()
    penalties = _PENALTIES_BY_FOLD if is_by_fold else _PENALTIES
    turned, shrinkage = values @ axes, 1 / (powers.clip(0)[:, None] + penalties)
    leverages = turned**2 @ shrinkage + 1 / len(values)

    fits = []
    size = centre_and_spread(targets)[1]
    for is_logarithm in (False, True) if targets.min() > 0 else (False,):
        aims = np.log(targets) if is_logarithm else targets
        centre, spread = centre_and_spread(aims)
        slopes = (turned.T @ ((aims - centre) / spread))[:, None] * shrinkage * spread
        if folds is not None and is_by_fold:
            left_out = centre + spread * _from_other_folds(turned, (aims - centre) / spread, folds)
        else:
            left_out = aims[:, None] - ((aims - centre)[:, None] - turned @ slopes) / (1 - leverages).clip(
                1e-6
            )
        ceiling = float(aims.max()) if is_logarithm else None
        predicted = left_out if ceiling is None else np.exp(np.minimum(left_out, ceiling))
        errors = (((predicted - targets[:, None]) / size) ** 2).mean(axis=0)
        best = axes @ slopes[:, errors.argmin()]
        fits.append(
            (errors.min(), Trend(features.space.mapped(best[:, None]), centre - means @ best, ceiling))
        )
    return min(fits, key=lambda fit: fit[0])[1]


def _from_other_folds(values: np.ndarray, aims: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """(rows, penalties): each row's prediction by a ridge regression on the other folds."""
    predicted = np.empty((len(aims), len(_PENALTIES_BY_FOLD)))
    for fold in np.unique(folds):
        rest = folds != fold
        centred, mean = values - values[rest].mean(axis=0), aims[rest].mean()
        known = centred[rest]
        powers, axes = np.linalg.eigh(known.T @ known)
        slopes = ((aims[rest] - mean) @ known @ axes)[:, None] / (
            powers.clip(0)[:, None] + _PENALTIES_BY_FOLD
        )
        predicted[~rest] = mean + centred[~rest] @ (axes @ slopes)
    return predicted
