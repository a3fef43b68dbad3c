"""Where a vote is counted: `ClassVote` for classes, and `ValueVote` for values.

They serve batches, single rows, the automatic models and Dask alike. Their kernels are in `counts`.
"""

import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from nearwise.runtime import RowError, check_choice
from nearwise.voting.ballots import BallotBox, Ballots, new_box
from nearwise.voting.counts import NO_WINNER, Classes, elect, summarise
from nearwise.voting.labels import ClassLabels
from nearwise.voting.shares import Poll


class Tally(NamedTuple):
    """The result of the votes on some queries, with an array for each output."""

    outcomes: list[np.ndarray]  # class numbers or values. A query with no votes has `NO_WINNER` or NaN
    probabilities: list[np.ndarray]  # (queries, classes), if they were asked for

    def undecided(self) -> np.ndarray:
        """The positions of the queries that got no votes."""
        each = [one == NO_WINNER if one.dtype.kind == "i" else ~np.isfinite(one) for one in self.outcomes]
        return np.flatnonzero(np.any(each, axis=0))

    def refuse_undecided(self) -> None:
        if len(queries := self.undecided()):
            raise RowError(
                "All neighbors of some sample is getting zero weights. Please modify 'weights' to avoid this "
                "case if you are using a user-defined function. See query ",
                queries[0],
                ", whose votes add up to nothing or overflow.",
            )


class Vote(ABC):
    is_averaged = False  # whether identical rows may cast one ballot, for the mean of their targets

    @abstractmethod
    def new_tally(self, queries: int) -> Tally:
        """Room for a result."""

    @abstractmethod
    def count_into(
        self, tally: Tally, poll: Poll, ballots: Sequence[Ballots], box: BallotBox | None = None
    ) -> bool:
        """Count a poll's `ballots` on each output. False if a query got no votes. `box` may be reused."""

    @abstractmethod
    def response(self, tally: Tally) -> Any:
        """The tally as scikit-learn's `predict` or `predict_proba` gives it."""

    def count(self, poll: Poll, ballots: Sequence[Ballots]) -> Tally:
        self.count_into(tally := self.new_tally(len(poll.voters)), poll, ballots)
        return tally


class ClassVote(Vote):
    """The class with the most weight wins."""

    def __init__(
        self, outputs: Sequence[Classes], with_probabilities: bool, labels: ClassLabels | None = None
    ) -> None:
        self.outputs, self.with_probabilities, self.labels = outputs, with_probabilities, labels

    @classmethod
    def of(
        cls,
        labels: ClassLabels,
        totals: Callable[[int], np.ndarray],
        tie_break: str,
        with_probabilities: bool,
    ) -> Self:
        """`totals` gives the weight of each class's rows on one output, which "balanced" needs."""
        outputs = []
        for output, weights in enumerate(labels.weights):
            is_balanced = weights is None
            if weights is None:
                weights = np.divide(1.0, (sums := totals(output)), out=np.zeros(len(sums)), where=sums > 0)
            outputs.append(Classes(weights, is_balanced, nearest_wins(tie_break)))
        return cls(outputs, with_probabilities, labels)

    def new_tally(self, queries: int) -> Tally:
        return Tally(
            [np.empty(queries, np.int32) for _ in self.outputs],
            [np.zeros((queries * self.with_probabilities, len(each.weights))) for each in self.outputs],
        )

    def count_into(
        self, tally: Tally, poll: Poll, ballots: Sequence[Ballots], box: BallotBox | None = None
    ) -> bool:
        is_decided = True
        for each, classes, winners, probabilities in zip(ballots, self.outputs, *tally):
            totals = np.empty(len(classes.weights))
            is_decided &= elect(
                poll, each, classes, box or new_box(poll, each), totals, winners, probabilities
            )
        return is_decided

    def response(self, tally: Tally) -> Any:
        if self.with_probabilities:
            return tally.probabilities if len(self.outputs) > 1 else tally.probabilities[0]
        return self.labels.named(tally.outcomes) if self.labels else tally.outcomes[0]


class ValueVote(Vote):
    """The weighted mean or, unless `quantile` is NaN, a weighted quantile."""

    def __init__(self, outputs: int, quantile: float = np.nan, is_flat: bool = False) -> None:
        self.outputs, self.quantile, self.is_flat = outputs, quantile, is_flat
        self.is_averaged = quantile != quantile

    def new_tally(self, queries: int) -> Tally:
        return Tally([np.empty(queries) for _ in range(self.outputs)], [])

    def count_into(
        self, tally: Tally, poll: Poll, ballots: Sequence[Ballots], box: BallotBox | None = None
    ) -> bool:
        is_decided = True
        for each, values in zip(ballots, tally.outcomes):
            is_decided &= summarise(poll, each, self.quantile, box or new_box(poll, each), values)
        return is_decided

    def response(self, tally: Tally) -> np.ndarray:
        return tally.outcomes[0] if self.is_flat else np.stack(tally.outcomes, axis=1)


def nearest_wins(tie_break: Any) -> bool:
    """`Classes.nearest_wins`, from a user's setting."""
    check_choice(tie_break, "tie_break", ("label", "nearest"))
    return tie_break == "nearest"


def quantile_of(statistic: Any) -> float:
    """`ValueVote.quantile`, from a user's setting."""
    if isinstance(statistic, str) and statistic in ("mean", "median"):
        return np.nan if statistic == "mean" else 0.5
    if not isinstance(statistic, numbers.Real) or not 0 <= float(statistic) <= 1:
        raise ValueError(f"statistic must be 'mean', 'median' or a quantile from 0 to 1, not {statistic!r}.")
    return float(statistic)
