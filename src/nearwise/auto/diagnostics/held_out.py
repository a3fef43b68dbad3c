"""The rows behind a model's estimated score, as users see them."""

from typing import Any, NamedTuple

import numpy as np

from nearwise.evaluation import ClassScores, NumberScores, score_classes, score_numbers

MOST_KEPT_CLASSES = 100  # for their probabilities to be kept


class HeldOut(NamedTuple):
    """Training rows, and the predictions for them from models that had not seen them."""

    positions: np.ndarray
    targets: np.ndarray
    predictions: np.ndarray
    probabilities: np.ndarray | None = None  # (rows, classes)
    classes: np.ndarray | None = None
    positive: Any = None

    @property
    def scores(self) -> ClassScores | NumberScores:
        """Such as `accuracy`, `auc`, `average_precision` and `log_loss`, or `rmse` and `r2`."""
        if self.classes is None:
            return score_numbers(self.targets, self.predictions)
        return score_classes(
            self.targets, self.predictions, self.classes.tolist(), self.probabilities, self.positive
        )
