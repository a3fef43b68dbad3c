"""Correcting a vote that is too sure or too timid, by what held-out rows showed."""

from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, special

from nearwise.auto.blend import Answer
from nearwise.auto.task import Task, centre_and_spread
from nearwise.search import TIE_TOLERANCE

_POWERS = (0.4, 3.0)
_MOST_SHARES = 1 << 16  # that are fitted to


class Shrinkage(NamedTuple):
    """The prior gets `weight` of the vote. Classes' shares are then raised to `power`, and made to add up."""

    weight: float = 0.0
    power: float = 1.0

    @classmethod
    def of(cls, task: Task, rows: np.ndarray, answer: Answer, prior: np.ndarray) -> "Shrinkage":
        """That with the least log loss or squared error on held-out rows. `prior` has an entry for each."""
        if task.classes:
            weight, power = _least_log_loss(task, rows, answer.shares, prior[0])
        else:
            unit = centre_and_spread(task.targets)[1]
            ours, truth = (answer.predicted - prior) / unit, (task.targets[rows] - prior) / unit
            weight, power = float(np.clip(1 - ours @ truth / (ours @ ours or 1.0), 0, 0.99)), 1.0
        return cls(*(float(f"{each:.3g}") for each in (weight, power)))  # rounding errors have no say then

    def apply(self, answer: Answer, prior: Any) -> Answer:
        """`prior` holds the classes' shares of the training rows, or else the mean target."""
        if self == Shrinkage():
            return answer
        if not answer.shares.shape[1]:
            return answer._replace(predicted=answer.predicted + self.weight * (prior - answer.predicted))
        shares = (answer.shares + self.weight * (prior - answer.shares)) ** self.power
        shares /= shares.sum(axis=1, keepdims=True)
        shares[answer.is_empty] = answer.shares[answer.is_empty]
        stands = shares[np.arange(len(shares)), answer.predicted] >= shares.max(axis=1) * (1 - TIE_TOLERANCE)
        return answer._replace(
            predicted=np.where(stands, answer.predicted, shares.argmax(axis=1)), shares=shares
        )


def _least_log_loss(
    task: Task, rows: np.ndarray, shares: np.ndarray, prior: np.ndarray
) -> tuple[float, float]:
    step = 1 + len(rows) // max(_MOST_SHARES // len(prior), 200)
    rows, classes = rows[::step], np.argsort(task.class_ranks)
    classes = classes[prior[classes] > 0]
    shares, prior = shares[::step, classes].T, prior[classes, None]
    weights = task.row_weights(rows) / task.row_weights(rows).mean()
    truth = (task.targets[rows] == classes[:, None]) * weights

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        weight, power = np.exp(point)
        mixed = shares + weight * (prior - shares)
        logs = np.log(mixed)
        fitted = special.log_softmax(power * logs, axis=0)
        slopes = power * (np.exp(fitted) * weights - truth)
        # As if one more row had had no vote for its class, and a few had wanted a power of 1.
        penalty = 2 * point[1] ** 2 - point[0]
        gradient = [
            weight * (slopes * (prior - shares) / mixed).sum() - 1,
            (slopes * logs).sum() + 4 * point[1],
        ]
        return penalty - (fitted * truth).sum(), np.array(gradient)

    bounds = np.log([(1e-6, 0.99), _POWERS])
    weight, power = np.exp(optimize.minimize(loss, [-3.0, 0.0], jac=True, method="L-BFGS-B", bounds=bounds).x)
    return weight, power
