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
    """A model whose targets are numbers."""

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
        """Predict each query's value: the weighted `statistic` of its neighbours' targets.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (queries, columns), or None
            The queries. With None they are the training rows, and none is its own neighbour.

        Returns
        -------
        ndarray of float64
            Of shape (queries,) if `y` had one dimension, and otherwise (queries, outputs).
        """
        return self._respond(X)


def _as_numbers(y: np.ndarray) -> np.ndarray:
    values = y.astype(np.float64, order="C")
    return values if np.isfinite(values).all() else check_array(values, input_name="y")  # which raises


class _IncrementalRegressor(Regressor):
    def partial_fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Add training rows. The result is that of one `fit` on all the rows so far.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (rows, columns)
            The new rows, whose ids follow those of the rows so far. Precomputed distances cannot be added to.
        y : array of shape (rows,) or (rows, outputs)
            Their values.
        sample_weight : array of shape (rows,), float or None, default=None
            Multiplies each row's vote. A row takes one of the k places whatever its weight, except that a
            row of weight 0 is absent.

        Returns
        -------
        self
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, sample_weight)
        self._add(X, y, sample_weight)
        return self


class KNeighborsRegressor(KNeighborsSupervised, _IncrementalRegressor):
    """Predicts the mean, or a quantile, of the targets of each row's nearest training rows.

    Parameters
    ----------
    n_neighbors : int, default=5
        The number of neighbours that vote, k.
    weights : str or callable, default="uniform"
        How much a neighbour counts: "uniform", "distance", "inverse_square", "gaussian", "triangular",
        "epanechnikov" or a function of the distances. `KNeighborsClassifier` gives the formulas.
    ties : {"share", "first"}, default="share"
        With "share", all rows as far away as the k-th share the remaining places equally, so the order
        of the rows decides nothing. With "first", only the k rows that `kneighbors` lists vote.
    statistic : "mean", "median" or a float from 0 to 1, default="mean"
        What to predict. A float is a quantile: the least target at which the neighbours' weights add up
        to that share, or the midpoint of two targets if the share falls exactly between them.
    algorithm : {"auto", "brute", "kd_tree", "ball_tree", "approximate"}, default="auto"
        How to search. All but "approximate" give the same answers. See `nearwise.Index`.
    leaf_size : int, default=30
        Has no effect. It is there for code written for scikit-learn.
    metric : str or callable, default="minkowski"
        The distance, which is Euclidean unless you change this or `p`. `nearwise.Index` lists the choices.
    p : float, default=2
        The power of the Minkowski metric: 1 is Manhattan distance, and 2 is Euclidean.
    metric_params : dict or None, default=None
        The metric's own parameters, such as ``{"w": column_weights}``.
    n_jobs : int or None, default=None
        The number of threads. None is as many as the process may use.
    device : "cpu", "cuda" or "cuda:N", default="cpu"
        Where to search. See `nearwise.Index`.
    recall : float, default=0.95
        For "approximate": the share of the true neighbours to find.

    Attributes
    ----------
    n_samples_fit_, n_features_in_ : int
        The numbers of training rows and of columns.
    feature_names_in_ : ndarray of str
        The columns' names. It is set only by a data frame whose names are all text.
    effective_metric_ : str or callable
        `metric`, except that an unweighted "minkowski" with a `p` of 1, 2 or infinity goes by its own name.
    effective_metric_params_ : dict
        The parameters of that metric.
    recall_ : dict
        For "approximate": the measured recall, by k.

    See Also
    --------
    KNeighborsRegressorCV : Chooses `n_neighbors` and `weights`.
    AutoRegressor : Takes a raw table, and also scales its columns.

    References
    ----------
    C. J. Stone (1977). Consistent nonparametric regression. The Annals of Statistics 5(4), 595-620.

    Examples
    --------
    >>> X, y = [[0], [1], [2]], [1, 2, 999]
    >>> KNeighborsRegressor(3).fit(X, y).predict([[1]])
    array([334.])
    >>> KNeighborsRegressor(3, statistic="median").fit(X, y).predict([[1]])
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

    A query with no neighbour gets NaN, with a warning.

    Parameters
    ----------
    radius : float, default=1.0
        Rows at this distance or less are neighbours.
    weights : str or callable, default="uniform"
        How much a neighbour counts: "uniform", "distance", "inverse_square", "gaussian", "triangular",
        "epanechnikov" or a function of the distances. `KNeighborsClassifier` gives the formulas.
        A function is given an array that holds an array of distances for each query.
    statistic : "mean", "median" or a float from 0 to 1, default="mean"
        What to predict. A float is a quantile: the least target at which the neighbours' weights add up
        to that share, or the midpoint of two targets if the share falls exactly between them.
    algorithm : {"auto", "brute", "kd_tree", "ball_tree", "approximate"}, default="auto"
        How to search. A search within a radius is exact with any of them. See `nearwise.Index`.
    leaf_size : int, default=30
        Has no effect. It is there for code written for scikit-learn.
    metric : str or callable, default="minkowski"
        The distance, which is Euclidean unless you change this or `p`. `nearwise.Index` lists the choices.
    p : float, default=2
        The power of the Minkowski metric: 1 is Manhattan distance, and 2 is Euclidean.
    metric_params : dict or None, default=None
        The metric's own parameters, such as ``{"w": column_weights}``.
    n_jobs : int or None, default=None
        The number of threads. None is as many as the process may use.
    device : "cpu", "cuda" or "cuda:N", default="cpu"
        Where to search. See `nearwise.Index`.

    Attributes
    ----------
    n_samples_fit_, n_features_in_ : int
        The numbers of training rows and of columns.
    feature_names_in_ : ndarray of str
        The columns' names. It is set only by a data frame whose names are all text.
    effective_metric_ : str or callable
        `metric`, except that an unweighted "minkowski" with a `p` of 1, 2 or infinity goes by its own name.
    effective_metric_params_ : dict
        The parameters of that metric.

    Examples
    --------
    >>> model = RadiusNeighborsRegressor(1.5).fit([[0], [1], [9]], [10, 20, 90])
    >>> model.predict([[0.5], [8]])
    array([15., 90.])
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
