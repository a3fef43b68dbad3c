"""Predictions beside the truth: for new rows, or for those that the fit held out."""

from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np

from nearwise.report.scores import ClassScores, NumberScores, score_classes, score_numbers


@dataclass
class Trial:
    model: Any
    actual: np.ndarray
    predicted: np.ndarray
    rows: Any = None  # the new rows; None for held-out ones
    probabilities: np.ndarray | None = None
    interval: np.ndarray | None = None

    @classmethod
    def of(cls, model: Any, X: Any = None, y: Any = None, coverage: float = 0.9) -> "Trial":
        check_model(model)
        if (X is None) != (y is None):
            raise ValueError("Pass both X and y, or neither, for the rows that the fit held out.")
        if X is None:
            held = model.held_out_
            return cls(model, np.asarray(held.targets), np.asarray(held.predictions))
        is_classifier = hasattr(model, "classes_")
        found = model.assess(X) if is_classifier else model.assess(X, coverage=coverage)
        actual = np.asarray(y, None if is_classifier else np.float64)
        if actual.shape != found.prediction.shape:
            raise ValueError(
                f"y needs one value for each of {len(found.prediction)} rows, not shape {actual.shape}."
            )
        if any(each is None or each != each for each in set(actual.tolist())):
            raise ValueError("y has missing values. Leave out those rows first.")
        return cls(model, actual, found.prediction, X, found.probabilities, found.interval)

    def scores(self, among: Any = slice(None)) -> ClassScores | NumberScores:
        actual, predicted = self.actual[among], self.predicted[among]
        if not len(actual):
            raise ValueError("The model has too few rows to have held any out. Pass X and y.")
        if hasattr(self.model, "classes_"):
            return score_classes(actual, predicted, self.model.classes_.tolist())
        return score_numbers(actual, predicted, None if self.interval is None else self.interval[among])

    def explain(self, at: int) -> Any:
        if self.rows is None:
            return self.model.explain_training_row(int(self.model.held_out_.positions[at]))
        frame = nw.from_native(self.rows, eager_only=True, pass_through=True)
        return self.model.explain(nw.to_native(frame[at : at + 1], pass_through=True))


def check_model(model: Any) -> None:
    if not hasattr(model, "held_out_"):
        raise ValueError(
            "Reports and plots need a fitted AutoClassifier or AutoRegressor, "
            f"not this {type(model).__name__}."
        )
