"""The local estimators without their rows: they count the votes of the candidates that shards send."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from nearwise.distributed.candidates import Candidates, Union
from nearwise.estimators.classification import KNeighborsClassifier
from nearwise.estimators.labels import merge_classes, number_labels
from nearwise.estimators.regression import KNeighborsRegressor
from nearwise.estimators.supervised import KNeighborsVote, checked_weights
from nearwise.search.driver import Found, Wanted, search
from nearwise.voting.ballots import Ballots
from nearwise.voting.electorate import Count
from nearwise.voting.rules import NO_WEIGHTS, Rule
from nearwise.voting.shares import open_poll


class Census(NamedTuple):
    """The classes of one output among some rows, and the weight that each has there."""

    labels: np.ndarray
    totals: np.ndarray


class Teller(KNeighborsVote):
    """Its `predict` takes, in place of `X`, the candidates of each shard."""

    def prepare(self, shape: tuple[int, ...], columns: int) -> None:
        """Check the parameters, given the shape of `y` and the columns of `X`."""
        if len(shape) not in (1, 2):
            raise ValueError(f"y must have one or two dimensions, not the shape {shape}.")
        self._fit_rows(np.zeros((1, columns)))  # a stand-in, which no vote searches
        self._targets, self._derived = np.empty((0, shape[1] if len(shape) == 2 else 1)), {}
        self._is_flat = len(shape) == 1

    def census(self, y: np.ndarray, weights: Any) -> list[Census]:
        """Check one shard's targets, and say what `learn` must know of them."""
        self._checked(y, weights)
        return []

    def learn(self, censuses: Sequence[list[Census]]) -> None:
        """Take note of what all shards have."""

    def votes(self, y: np.ndarray, weights: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One shard's targets in their stored form, its weights, and which of its rows are absent."""
        own = copy.copy(self)
        y, own._row_weights = self._checked(y, weights)
        own._targets = own._stored(y)
        return own._targets, own._row_weights, own._is_weightless(0)

    def _stored(self, y: np.ndarray) -> np.ndarray:
        return y.astype(np.float64)

    def _checked(self, y: np.ndarray, weights: Any) -> tuple[np.ndarray, np.ndarray]:
        for name, values in (("y", y), ("sample_weight", weights)):
            if np.ndim(values):
                is_bad = ~np.isfinite(values) if values.dtype.kind == "f" else pd.isna(values)
                if is_bad.any():
                    raise ValueError(f"Input {name} is missing or infinite at row {is_bad.nonzero()[0][0]}.")
        return self._checked_targets(y, len(y)).reshape(len(y), -1), checked_weights(weights, len(y))

    def under(self, parameters: dict[str, Any]) -> Self:
        """A copy with other parameters of the vote."""
        teller = copy.copy(self).set_params(**parameters)
        teller._check_parameters()
        return teller

    @property
    def is_averaged(self) -> bool:
        """Whether shards may send the mean target of rows that vote as one."""
        return self._is_averaged()

    def compare(self, add_up: Callable[..., Any], response: list[np.ndarray], y: Any, weights: Any) -> Any:
        """`add_up` of some queries' predictions, targets and weights."""
        y, weights = self._checked(y, weights)
        predicted = response[0].reshape(len(y), -1)
        if predicted.shape != y.shape:
            raise ValueError(
                f"y has {y.shape[1]} outputs, but the model was fitted with {predicted.shape[1]}."
            )
        return add_up(predicted, y, weights if len(weights) else np.ones(len(y)))

    def wanted(self) -> Wanted:
        """What each shard must find."""
        return self._rule().wanted()

    def respond(self, method: str, parts: Sequence[Candidates]) -> list[np.ndarray]:
        """The arrays that `method` gives for a block of queries."""
        response = getattr(self, method)(parts)
        return response if isinstance(response, list) else [response]

    def no_response(self, method: str) -> list[np.ndarray]:
        """What `respond` would give for no queries."""
        return [self._targets[:, 0] if self._is_flat else self._targets]

    def _vote(
        self, X: Any, rules: Sequence[Rule], make_count: Callable[[int], Count], each_twin: bool = False
    ) -> None:
        (rule,), union = rules, Union(X, self._store.snapshot.metric.name)
        assert union.voters is not None
        _, copies, bundles = union.voters
        ballots = [Ballots(self._targets, output, NO_WEIGHTS, each) for output, each in enumerate(bundles)]
        count = make_count(union.queries.shape[0])

        def deliver(positions: Any, found: Found) -> None:
            poll = open_poll(found, copies)
            rule.share(poll)
            count(0, positions, poll, ballots)

        search(union, union.queries, self.wanted(), deliver, 1)


class ValueTeller(Teller, KNeighborsRegressor):
    """For regression."""

    def _checked(self, y: np.ndarray, weights: Any) -> tuple[np.ndarray, np.ndarray]:
        return super()._checked(y if pd.isna(y).any() else y.astype(np.float64), weights)


class ClassTeller(Teller, KNeighborsClassifier):
    """For classes, which it learns from the shards' censuses."""

    def census(self, y: np.ndarray, weights: Any) -> list[Census]:
        y, weights = self._checked(y, weights)
        return [
            Census(labels, np.bincount(numbers, weights if len(weights) else None))
            for labels, numbers in map(number_labels, y.T)
        ]

    def learn(self, censuses: Sequence[list[Census]]) -> None:
        classes, self._totals = [], []
        for output in zip(*censuses):
            labels, numbers = number_labels(np.concatenate([census.labels for census in output]))
            classes.append(labels)
            self._totals.append(np.bincount(numbers, np.concatenate([census.totals for census in output])))
        self.outputs_2d_ = len(classes) > 1
        self._set_classes(classes, check_names=True)

    def _class_totals(self, output: int) -> np.ndarray:
        return self._totals[output]

    def _stored(self, y: np.ndarray) -> np.ndarray:
        numbers = [merge_classes(known, column)[2] for known, column in zip(self._labels, y.T)]
        return np.stack(numbers, axis=1, dtype=np.float64)

    def no_response(self, method: str) -> list[np.ndarray]:
        if method == "predict_proba":
            return [np.empty((0, len(labels))) for labels in self._labels]
        return [self._named(self._targets.astype(np.int64))]
