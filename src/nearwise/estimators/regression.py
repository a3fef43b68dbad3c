"""Regressors: the mean, or a quantile, of the neighbours' targets."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import check_array

from nearwise.estimators.parameters import keep_parameters
from nearwise.estimators.supervised import KNeighborsSupervised, RadiusSupervised, Supervised
from nearwise.runtime import appended
from nearwise.voting import Tally, ValueVote, Vote, quantile_of


class Regressor(RegressorMixin, Supervised):
    statistic: Any

    def _start_targets(self, y: np.ndarray) -> np.ndarray:
        self._is_flat = y.ndim == 1
        return _as_numbers(y.reshape(len(y), -1))

    def _extend_targets(self, y: np.ndarray) -> None:
        self._targets = appended(self._targets, _as_numbers(y))

    def _given_targets(self) -> np.ndarray:
        return self._targets[:, 0] if self._is_flat else self._targets

    def _vote(self, with_probabilities: bool) -> Vote:
        return ValueVote(self._targets.shape[1], quantile_of(self.statistic), self._is_flat)

    def predict(self, X: ArrayLike | None) -> np.ndarray:
        """The value of each row of `X`. With `X` None, of each training row, leaving it out of its vote."""
        return self._respond(X)


def _as_numbers(y: np.ndarray) -> np.ndarray:
    values = y.astype(np.float64, order="C")
    return values if np.isfinite(values).all() else check_array(values, input_name="y")  # which raises


class _IncrementalRegressor(Regressor):
    def partial_fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Add rows. The result is that of one `fit` on all the rows so far."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, sample_weight)
        self._add(X, y, sample_weight)
        return self


class KNeighborsRegressor(KNeighborsSupervised, _IncrementalRegressor):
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


class RadiusNeighborsRegressor(RadiusSupervised, _IncrementalRegressor):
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

    def _response(self, vote: Vote, tally: Tally) -> Any:
        if len(tally.undecided()):
            message = "One or more samples have no neighbors within specified radius; predicting NaN."
            warnings.warn(message, stacklevel=5)
        return vote.response(tally)
