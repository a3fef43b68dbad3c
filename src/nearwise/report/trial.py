"""Predictions beside the truth: for new rows, or for those that the fit held out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np

from nearwise.report.scores import ClassScores, NumberScores, score_classes, score_numbers

_MOST_SHARES = 10_000_000


@dataclass
class Trial:
    model: Any
    actual: np.ndarray
    predicted: np.ndarray
    rows: Any = None  # the new rows; None for held-out ones
    true_shares: np.ndarray | None = None  # of the vote, that each new row's actual class got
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
        actual = np.asarray(y, None if is_classifier else np.float64)
        count = len(next(iter(X.values()), ()) if isinstance(X, Mapping) else X)
        if actual.shape != (count,):
            raise ValueError(f"y needs one value for each of {count} rows, not shape {actual.shape}.")
        if any(each is None or each != each for each in set(actual.tolist())):
            raise ValueError("y has missing values. Leave out those rows first.")
        if not is_classifier:
            found = model.assess(X, coverage)
            return cls(model, actual, found.prediction, X, interval=found.interval)
        codes = {label: at for at, label in enumerate(model.classes_.tolist())}
        truth = np.array([codes.get(label, -1) for label in actual.tolist()], np.int64)
        predicted, shares, size = np.empty(count, model.classes_.dtype), np.empty(count), rows_at_once(model)
        for start in range(0, count, size):
            some = slice(start, start + size)
            found = model.assess(_rows(X, some))
            predicted[some] = found.prediction
            shares[some] = found.probabilities[np.arange(len(found.prediction)), truth[some]]
        return cls(model, actual, predicted, X, true_shares=shares * (truth >= 0))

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
        row = _rows(self.rows, slice(at, at + 1))
        return self.model.explain(
            {name: cells[0] for name, cells in row.items()} if isinstance(row, dict) else row
        )


def rows_at_once(model: Any) -> int:
    """How many rows to predict in one call, given that each gets a share for every class."""
    return 1 + _MOST_SHARES // len(getattr(model, "classes_", [None]))


def _rows(X: Any, some: slice) -> Any:
    if isinstance(X, Mapping):
        return {name: list(column[some]) for name, column in X.items()}
    return nw.to_native(nw.from_native(X, eager_only=True, pass_through=True)[some], pass_through=True)


def check_model(model: Any) -> None:
    if not hasattr(model, "held_out_"):
        raise ValueError(
            "Reports and plots need a fitted AutoClassifier or AutoRegressor, "
            f"not this {type(model).__name__}."
        )
