"""What turns the shards' candidates into predictions, and the shards' targets into what a vote needs."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nearwise.distributed.candidates import Candidates, Union
from nearwise.estimators import checked_weights
from nearwise.runtime import RowError
from nearwise.voting import (
    NO_WEIGHTS,
    Ballots,
    ClassLabels,
    ClassVote,
    Listed,
    Rule,
    Tally,
    Vote,
    Voters,
    merge_classes,
    number_labels,
)


def checked_targets(y: np.ndarray, weights: Any, are_classes: bool) -> tuple[np.ndarray, np.ndarray]:
    """One part of `y`, with a column for each output, and its weights."""
    y = y if are_classes or pd.isna(y).any() else y.astype(np.float64)
    for name, values in (("y", y), ("sample_weight", weights)):
        if np.ndim(values):
            is_bad = ~np.isfinite(values) if values.dtype.kind == "f" else pd.isna(values)
            if is_bad.any():
                raise RowError(f"Input {name} is missing or infinite at row ", is_bad.nonzero()[0][0], ".")
    return y.reshape(len(y), -1), checked_weights(weights, len(y))


class ClassTotals(NamedTuple):
    """The classes of one output among some rows, and the weight that each has there."""

    labels: np.ndarray
    totals: np.ndarray

    @classmethod
    def of(cls, labels: np.ndarray, weights: np.ndarray) -> "ClassTotals":
        classes, numbers = number_labels(labels)
        return cls(classes, np.bincount(numbers, weights if len(weights) else None))


def class_totals(y: np.ndarray, weights: Any) -> list[ClassTotals]:
    """For each output of one shard."""
    y, weights = checked_targets(y, weights, are_classes=True)
    return [ClassTotals.of(labels, weights) for labels in y.T]


def stored_targets(classes: ClassLabels | None, y: np.ndarray, weights: Any) -> tuple[np.ndarray, ...]:
    """One shard's targets as float64, its weights, and which of its rows are absent."""
    y, weights = checked_targets(y, weights, classes is not None)
    is_absent = weights == 0 if len(weights) else np.zeros(len(y), np.bool_)
    if classes is None:
        return y, weights, is_absent
    numbers = [merge_classes(known, column)[2] for known, column in zip(classes.labels, y.T)]
    targets = np.stack(numbers, axis=1, dtype=np.float64)
    return targets, weights, is_absent | classes.is_weightless(targets)


class Reducer(NamedTuple):
    """Holds the vote on a block of queries, among the candidates of every shard."""

    rule: Rule
    vote: Vote
    metric: Any

    def respond(self, parts: Sequence[Candidates]) -> list[np.ndarray]:
        union = Union(parts, self.metric)
        assert union.voters is not None
        _, copies, bundles = union.voters
        no_targets = np.empty((0, len(bundles)))  # every ballot is in a bundle
        listed = Listed(
            copies, [Ballots(no_targets, at, NO_WEIGHTS, each) for at, each in enumerate(bundles)]
        )
        voters = Voters(union, listed, listed, self.vote.is_averaged)
        (tally,) = voters.tally(union.queries, None, [self.rule], self.vote, 1)
        tally.refuse_undecided()
        return self._arrays(tally)

    def no_response(self) -> list[np.ndarray]:
        """What `respond` would give for no queries."""
        return self._arrays(self.vote.new_tally(0))

    def _arrays(self, tally: Tally) -> list[np.ndarray]:
        response = self.vote.response(tally)
        return response if isinstance(response, list) else [response]

    def compare(self, add_up: Callable[..., Any], response: list[np.ndarray], y: Any, weights: Any) -> Any:
        """`add_up` of some queries' predictions, targets and weights."""
        y, weights = checked_targets(y, weights, isinstance(self.vote, ClassVote))
        predicted = response[0].reshape(len(y), -1)
        if predicted.shape != y.shape:
            raise ValueError(
                f"y has {y.shape[1]} outputs, but the model was fitted with {predicted.shape[1]}."
            )
        return add_up(predicted, y, weights if len(weights) else np.ones(len(y)))
