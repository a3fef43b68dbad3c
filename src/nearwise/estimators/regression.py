"""Regressors: the mean, or a quantile, of the neighbours' targets."""

import numbers
import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import check_array

from nearwise.estimators.base import keep_parameters
from nearwise.estimators.supervised import KNeighborsVote, RadiusVote, Supervised
from nearwise.search.arrays import appended
from nearwise.voting.ballots import Ballots, new_box
from nearwise.voting.counts import summarise
from nearwise.voting.electorate import Count
from nearwise.voting.rules import Rule
from nearwise.voting.shares import Poll
from nearwise.voting.single import SingleVote


class Regressor(RegressorMixin, Supervised):
    statistic: Any

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._quantile()

    def _quantile(self) -> float:
        """NaN stands for the mean."""
        if isinstance(self.statistic, str) and self.statistic in ("mean", "median"):
            return np.nan if self.statistic == "mean" else 0.5
        if not isinstance(self.statistic, numbers.Real) or not 0 <= float(self.statistic) <= 1:
            raise ValueError(
                f"statistic must be 'mean', 'median' or a quantile from 0 to 1, not {self.statistic!r}."
            )
        return float(self.statistic)

    def _is_averaged(self) -> bool:
        return self.statistic == "mean"

    def _start_targets(self, y: np.ndarray) -> np.ndarray:
        self._is_flat = y.ndim == 1
        return _as_numbers(y.reshape(len(y), -1))

    def _extend_targets(self, y: np.ndarray) -> None:
        self._targets = appended(self._targets, _as_numbers(y))

    def _given_targets(self) -> np.ndarray:
        return self._targets[:, 0] if self._is_flat else self._targets

    def _responses(self, X: Any, rules: Sequence[Rule], method: str = "predict") -> list[np.ndarray]:
        """What `predict` returns under each rule, from one search."""
        results: list[np.ndarray] = []
        undecided: list[np.ndarray] = []
        quantile = self._quantile()

        def make_count(queries: int) -> Count:
            results.extend(np.empty((queries, self._targets.shape[1])) for _ in rules)

            def count(rule: int, positions: Any, poll: Poll, all_ballots: list[Ballots]) -> None:
                values = np.empty(len(poll.voters))
                for ballots in all_ballots:
                    if not summarise(poll, ballots, quantile, new_box(poll, ballots), values):
                        undecided.append(np.arange(queries)[positions][~np.isfinite(values)])
                    results[rule][positions, ballots.output] = values

            return count

        self._vote(X, rules, make_count)
        if undecided:
            self._settle_undecided(np.unique(np.concatenate(undecided)))
        return [result[:, 0] if self._is_flat else result for result in results]

    def _settle_undecided(self, queries: np.ndarray) -> None:
        """Deal with queries that got no votes."""
        raise NotImplementedError

    def predict(self, X: ArrayLike | None) -> np.ndarray:
        """The value of each row of `X`. With `X` None, of each training row, leaving it out of its vote."""

        def count(vote: SingleVote, quantile: float) -> np.ndarray | None:
            value = np.empty(1)
            if not summarise(vote.poll, vote.ballots, quantile, vote.box, value):
                return None
            return value if self._is_flat else value[:, None]

        self._check_fitted()
        rule = self._rule()
        response = self._vote_on_one(X, rule, lambda: (self._quantile(),), count)
        return self._responses(X, [rule])[0] if response is None else response


def _as_numbers(y: np.ndarray) -> np.ndarray:
    values = y.astype(np.float64, order="C")
    return values if np.isfinite(values).all() else check_array(values, input_name="y")  # which raises


class _Growing(Regressor):
    def partial_fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Add rows. The result is that of one `fit` on all the rows so far."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, sample_weight)
        self._add(X, y, sample_weight)
        return self


class NearestRegressor(KNeighborsVote, Regressor):
    def _settle_undecided(self, queries: np.ndarray) -> None:
        self._refuse_undecided(queries)


class KNeighborsRegressor(NearestRegressor, _Growing):
    """Predicts the mean, or a quantile, of the targets of each row's nearest training rows.

    Parameters
    ----------
    statistic : "mean", "median" or a float from 0 to 1
        A quantile is the least target at which the neighbours' weights reach that share, or the
        midpoint of two where it falls just between them.

    The others are those of `KNeighborsClassifier`.

    Examples
    --------
    >>> model = KNeighborsRegressor(3, statistic="median").fit([[0], [1], [2]], [1, 2, 1000])
    >>> model.predict([[1]])
    array([2.])
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        ties: str = "share",
        statistic: str | float = "mean",
        device: str = "cpu",
        recall: float = 0.95,
    ) -> None:
        keep_parameters(locals())


class RadiusNeighborsRegressor(RadiusVote, _Growing):
    """Predicts the mean, or a quantile, of the targets of the training rows within a radius.

    A row with no neighbour gets NaN, with a warning. The parameters other than `radius` are those
    of `KNeighborsRegressor`.
    """

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        statistic: str | float = "mean",
        device: str = "cpu",
    ) -> None:
        keep_parameters(locals())

    def _settle_undecided(self, queries: np.ndarray) -> None:
        warnings.warn(
            "One or more samples have no neighbors within specified radius; predicting NaN.", stacklevel=4
        )
