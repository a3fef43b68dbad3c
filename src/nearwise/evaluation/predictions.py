"""Predictions beside the truth: for new rows, or for those that the fit held out."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import narwhals.stable.v2 as narwhals
import numpy as np

from nearwise.evaluation.probabilities import KeptProbabilities, ProbabilityCollector
from nearwise.evaluation.scores import ClassScores, NumberScores, class_codes, score_classes, score_numbers

_MOST_SHARES = 10_000_000
_MISTAKES = 5


class Assessment(NamedTuple):
    """All that a model can say of some rows.

    `probabilities` or `interval` is None. A model that is not automatic has neither flags nor a distance.
    """

    prediction: np.ndarray
    probabilities: np.ndarray | None
    interval: np.ndarray | None
    is_far: Any = None
    is_empty: Any = None
    distance: Any = None
    kind: Any = None  # "like", "new_groups", "later" or "unlike"


def assess(model: Any, X: Any, coverage: float = 0.9) -> Assessment:
    """From a classifier or regressor of any kind."""
    if hasattr(model, "assess"):
        return model.assess(X, coverage)
    prediction = model.predict(X)
    if prediction.ndim > 1:
        raise ValueError("The model predicts several columns at once, which only Python can ask of it.")
    return Assessment(prediction, model.predict_proba(X) if hasattr(model, "classes_") else None, None)


@dataclass
class Predictions:
    """Made once, for the scores, the warnings and the report. Each array has an entry for each row."""

    model: Any
    actual: np.ndarray
    predicted: np.ndarray
    probabilities: KeptProbabilities | None = None
    interval: np.ndarray | None = None
    is_seen: np.ndarray | None = None  # whether a new row equals a training row
    row_numbers: np.ndarray | None = None  # None for held-out rows
    rows: Any = None  # the new rows, if they are to be explained

    @classmethod
    def of(
        cls, model: Any, X: Any = None, y: Any = None, coverage: float = 0.9, row_numbers: Any = None
    ) -> Self:
        """With neither `X` nor `y`, for the rows that an automatic model's fit held out."""
        if (X is None) != (y is None):
            raise ValueError("Pass both X and y, or neither, for the rows that the fit held out.")
        if X is None:
            held = model.held_out_
            actual = np.asarray(held.targets)
            kept = _kept(model, held.probabilities, actual)
            return cls(model, actual, np.asarray(held.predictions), kept)
        is_classifier = hasattr(model, "classes_")
        actual = np.asarray(y, None if is_classifier else np.float64)
        count = len(next(iter(X.values()), ()) if isinstance(X, Mapping) else X)
        if actual.shape != (count,):
            raise ValueError(f"y needs one value for each of {count} rows, not shape {actual.shape}.")
        if any(each is None or each != each for each in set(actual.tolist())):
            raise ValueError("y has missing values. Leave out those rows first.")
        numbers = np.arange(1, count + 1) if row_numbers is None else np.asarray(row_numbers)
        size = rows_at_once(model)
        blocks = [slice(first, first + size) for first in range(0, max(count, 1), size)]
        parts = (
            cls._of_block(model, _rows(X, some), actual[some], coverage, numbers[some]) for some in blocks
        )
        return dataclasses.replace(cls.joined(parts), rows=X)

    @classmethod
    def _of_block(cls, model: Any, X: Any, actual: np.ndarray, coverage: float, numbers: np.ndarray) -> Self:
        found = assess(model, X, coverage)
        kept = _kept(model, found.probabilities, actual, numbers)
        is_seen = model.is_training_row(X) if hasattr(model, "is_training_row") else None
        return cls(model, actual, found.prediction, kept, found.interval, is_seen, numbers)

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        """One or more parts end to end, without `rows`. Pass a generator, to bound the memory."""
        collector, pieces = ProbabilityCollector(), []
        for part in parts:
            if part.probabilities is not None:
                collector.add(part.probabilities)
            pieces.append((part.actual, part.predicted, part.interval, part.is_seen, part.row_numbers))
        arrays: list[Any] = [None if each[0] is None else np.concatenate(each) for each in zip(*pieces)]
        actual, predicted, interval, is_seen, numbers = arrays
        return cls(part.model, actual, predicted, collector.joined(), interval, is_seen, numbers)

    @functools.cached_property
    def scores(self) -> ClassScores | NumberScores:
        return self._scores(slice(None), self.probabilities)

    def scores_among(self, among: Any) -> ClassScores | NumberScores:
        """Of some of the rows, and without the scores of probabilities."""
        return self._scores(among, None)

    def _scores(self, among: Any, probabilities: KeptProbabilities | None) -> ClassScores | NumberScores:
        actual, predicted = self.actual[among], self.predicted[among]
        if not len(actual):
            raise ValueError("The model has too few rows to have held any out. Pass X and y.")
        if hasattr(self.model, "classes_"):
            positive = getattr(self.model, "positive_", None)
            return score_classes(actual, predicted, self.model.classes_.tolist(), probabilities, positive)
        return score_numbers(actual, predicted, None if self.interval is None else self.interval[among])

    def explain_mistakes(self) -> list[tuple[int, Any]]:
        """The positions and explanations of the worst few predictions, worst first.

        They are the largest misses, or the wrong rows whose actual class got the least probability.
        """
        if self.rows is None:
            return self.model.explain_mistakes()
        wrong = np.flatnonzero(self.actual != self.predicted)
        if self.probabilities is None:
            order = np.argsort(-np.abs(self.actual - self.predicted)[wrong], kind="stable")
        else:
            order = np.lexsort((-self.probabilities.highest[wrong], self.probabilities.of_actual[wrong]))
        return [(at, self._explain(at)) for at in wrong[order[:_MISTAKES]].tolist()]

    def _explain(self, at: int) -> Any:
        row = _rows(self.rows, slice(at, at + 1))
        return self.model.explain(
            {name: cells[0] for name, cells in row.items()} if isinstance(row, dict) else row
        )


def rows_at_once(model: Any) -> int:
    """How many rows to predict in one call, given that each gets a share for every class."""
    return 1 + _MOST_SHARES // len(getattr(model, "classes_", [None]))


def _kept(
    model: Any, probabilities: np.ndarray | None, actual: np.ndarray, numbers: np.ndarray | None = None
) -> KeptProbabilities | None:
    if probabilities is None:
        return None
    _, (codes,) = class_codes(model.classes_.tolist(), actual)
    return KeptProbabilities.of(np.asarray(probabilities), codes, numbers)


def _rows(X: Any, some: slice) -> Any:
    if isinstance(X, Mapping):
        return {name: list(column[some]) for name, column in X.items()}
    return narwhals.to_native(
        narwhals.from_native(X, eager_only=True, pass_through=True)[some], pass_through=True
    )
