"""Neighbourhood components analysis: stretching or mapping axes until near rows have like targets.

Each step draws a batch of rows, and lets the others vote on some of them with weights that fall as
exp(-distance). The error of that vote has a gradient, which Adam follows. A step's cost does not
depend on the size of the table.
"""

from typing import NamedTuple

import numpy as np

_FIRST_SPREAD = 9.0  # the rows' distance from their centre at the start: votes are neither flat nor lone
_LEAST_CHANCE = 0.05  # bounds the pull of a row whose class gets no votes


class Schedule(NamedTuple):
    steps: int
    rate: float
    voters: int = 1536
    queries: int = 96


def learn(
    values: np.ndarray,
    targets: np.ndarray,
    are_classes: bool,
    start: np.ndarray,
    schedule: Schedule,
    rng: np.random.Generator,
) -> np.ndarray:
    """Improve on `start`: a weight for each axis of the centred float32 `values`, or a matrix."""
    is_matrix = start.ndim == 2
    apply = np.matmul if is_matrix else np.multiply
    targets = targets.astype(np.float32)
    spread = np.sqrt(apply(values[:4096], start).var(axis=0).sum())
    if not spread:
        return start
    current = (start * (_FIRST_SPREAD / spread)).astype(np.float32)
    stride = schedule.rate * float(np.sqrt(np.mean(current**2)))
    momentum, power = np.zeros_like(current), np.zeros_like(current)
    for step in range(1, schedule.steps + 1):
        batch = rng.choice(len(values), min(schedule.voters, len(values)), replace=False)
        rows = values.take(batch, axis=0)
        pulls = gradient(apply(rows, current), targets[batch], are_classes, schedule.queries)
        slope = rows.T @ pulls if is_matrix else np.einsum("ij,ij->j", rows, pulls)
        # Each axis has a pace of its own, but not wholly, or useless ones would wander as fast as any.
        squares = slope * slope
        own = squares.mean(axis=1, keepdims=True) if is_matrix else squares
        momentum += 0.1 * (slope - momentum)
        power += 0.01 * (0.8 * own + 0.2 * squares.mean() - power)
        pace = stride * (1 - step / (schedule.steps + 1)) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        current -= pace * momentum / (np.sqrt(power) + 1e-12)
    return current.astype(np.float64)


def gradient(points: np.ndarray, targets: np.ndarray, are_classes: bool, queries: int) -> np.ndarray:
    """The gradient, by the points, of the loss of the votes on the first `queries` of them.

    The loss is half the squared error or, for classes, minus the logarithm of the true class's share.
    """
    asked, truth = points[:queries], targets[:queries, None]
    lengths = np.einsum("ij,ij->i", points, points)
    distances = (-2 * asked) @ points.T
    distances += lengths
    distances += lengths[:queries, None] + 0.01  # rounds off the kink at zero
    np.sqrt(np.maximum(distances, 0.01, out=distances), out=distances)
    np.fill_diagonal(distances, 1e9)
    votes = distances.min(axis=1, keepdims=True) - distances
    np.exp(np.maximum(votes, -30, out=votes), out=votes)  # smaller ones would be slow, as denormal numbers
    totals = votes.sum(axis=1, keepdims=True)

    if are_classes:
        ballots = (truth == targets).astype(points.dtype)
        outcome = np.einsum("ij,ij->i", votes, ballots)[:, None] / totals
        blame = -1 / (outcome + _LEAST_CHANCE)
    else:
        ballots, outcome = targets, (votes @ targets)[:, None] / totals
        blame = outcome - truth
    springs = outcome - ballots
    springs *= blame / totals
    springs *= votes
    springs /= distances
    pulls = springs.sum(axis=0)[:, None] * points - springs.T @ asked
    pulls[:queries] += springs.sum(axis=1)[:, None] * asked - springs @ points
    return pulls
