"""Neighbourhood components analysis: stretching or mapping axes until near rows have like targets.

Each step draws a batch of rows, and lets the others vote on some of them with weights that fall as
exp(-distance). The error of that vote has a gradient, which Adam follows. A step's cost does not
depend on the size of the table.
"""

from typing import Any, NamedTuple

import numpy as np

from nearwise.auto.embedding.nca_gradient import gradient
from nearwise.runtime import checkpoint

_FIRST_SPREAD = 12.0  # the rows' distance from their centre at the start: votes are neither flat nor lone
_LARGEST_MISS = 2.0  # in mean misses; bounds the gradient from a row whose target is far out
_QUERIES = 192


class Examples(NamedTuple):
    """The rows to learn from."""

    values: np.ndarray  # float32, centred
    targets: np.ndarray
    are_classes: bool
    rng: np.random.Generator
    units: np.ndarray | None  # rows of one group or period do not vote on each other
    are_units_in_order: bool  # nor then do later rows on earlier ones


class Schedule(NamedTuple):
    """How long and how fast to learn."""

    steps: int
    voters: int
    gain_rate: float  # for the logarithms of the gains
    map_rate: float  # for the matrix, relative to its first size


class _Adam:
    """Each axis has a pace of its own, but not wholly, or useless ones would wander as fast as any."""

    def __init__(self, rate: float, steps: int) -> None:
        self._rate, self._steps, self._step = rate, steps, 0
        self._momentum: Any = 0.0
        self._power: Any = 0.0

    def move(self, slope: np.ndarray) -> np.ndarray:
        """What to subtract, given a slope with a row for each axis."""
        self._step += 1
        squares = np.einsum("ij,ij->i", slope, slope)[:, None] / slope.shape[1]
        self._momentum += 0.1 * (slope - self._momentum)
        self._power += 0.01 * (0.8 * squares + 0.2 / len(squares) * squares.sum() - self._power)
        unbiased = (1 - 0.99**self._step) ** 0.5 / (1 - 0.9**self._step)
        pace = self._rate * (1 - self._step / (self._steps + 1)) * unbiased
        return self._momentum * (pace / (np.sqrt(self._power) + 1e-12))


def learn(examples: Examples, start: np.ndarray | None, groups: np.ndarray, schedule: Schedule) -> np.ndarray:
    """A matrix that improves on `start` or, without one, a column of weights.

    The axes in each of `groups` also share a gain, which changes by factors. So a column that matters
    thirty times more than the others gets there in a few steps, and a useless one fades as fast.
    """
    values, targets, are_classes, rng, units, are_units_in_order = examples
    base = np.ones((values.shape[1], 1), np.float32) if start is None else start.astype(np.float32)

    def place(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
        return rows * matrix.T if start is None else rows @ matrix

    spread = float(np.sqrt(place(values[:4096], base).var(axis=0).sum()))
    if spread < 1e-12:
        return base.astype(np.float64)
    base *= _FIRST_SPREAD / spread
    gains, targets = np.ones((len(base), 1), np.float32), targets.astype(np.float32)
    gain_steps = _Adam(schedule.gain_rate, schedule.steps)
    map_steps = _Adam(schedule.map_rate * float(np.sqrt(np.mean(base**2))), schedule.steps)
    voters = min(schedule.voters, len(values))
    queries, miss = min(_QUERIES, voters), 1.0
    for _ in range(schedule.steps):
        checkpoint()
        batch = rng.choice(len(values), voters, replace=False)
        is_barred = None
        if units is not None:
            batch, is_barred = _barred(batch, units, are_units_in_order, queries)
        rows, matrix = values.take(batch, axis=0), base * gains
        gradients, miss = gradient(
            place(rows, matrix), targets[batch], are_classes, queries, _LARGEST_MISS * miss, is_barred
        )
        slope = np.einsum("ij,ij->j", rows, gradients)[:, None] if start is None else rows.T @ gradients
        if start is not None:
            base -= map_steps.move(slope * gains)
        by_group = np.bincount(groups, np.einsum("ij,ij->i", slope, matrix), len(gains))
        gains *= np.exp(-gain_steps.move(by_group[:, None]))[groups]
    return (base * gains).astype(np.float64)


def _barred(
    batch: np.ndarray, units: np.ndarray, are_in_order: bool, queries: int
) -> tuple[np.ndarray, np.ndarray]:
    """The batch, and (queries, batch): which of its rows may not vote on each of the first."""
    if are_in_order:  # the earliest rows have no voters, so they come last
        batch = batch[np.argsort(units[batch] == units[batch].min(), kind="stable")]
    own = units[batch].astype(np.int32)
    is_barred = own[:queries, None] <= own if are_in_order else own[:queries, None] == own
    return batch, is_barred & ~is_barred.all(axis=1, keepdims=True)
