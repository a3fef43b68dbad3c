"""Choosing k and the weighting by cross-validation, from one search per fold."""

import math
import numbers
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier

from nearwise.estimators.classification import Classifier, KNeighborsClassifier
from nearwise.estimators.parameters import keep_parameters
from nearwise.estimators.regression import KNeighborsRegressor, Regressor
from nearwise.estimators.scoring import score_rules
from nearwise.estimators.supervised import KNeighborsSupervised
from nearwise.runtime import check_count
from nearwise.voting import Rule, check_weighting

_RESULTS = (
    "cv_results_",
    "n_splits_",
    "best_index_",
    "best_score_",
    "best_params_",
    "n_neighbors_",
    "weights_",
)


def default_ks(rows: int) -> list[int]:
    """1 to 10, then odd steps of about a quarter, to past the square root of the number of rows."""
    ks = list(range(1, 11))
    while ks[-1] <= max(30, math.sqrt(rows)):
        ks.append(round(ks[-1] * 1.25) | 1)
    return ks


def _listed(value: Any) -> list[Any]:
    is_single = value is None or isinstance(value, str | numbers.Number) or callable(value)
    return [value] if is_single else list(value)


class _Selecting(KNeighborsSupervised):
    """Is fitted like the plain model, and then votes under the best rule."""

    cv: Any
    scoring: Any
    _plain: Any  # the class that is fitted to each fold

    def _check_n_neighbors(self) -> None:
        if self.n_neighbors is not None:
            for k in _listed(self.n_neighbors) or [self.n_neighbors]:
                check_count(k, "Each of n_neighbors")

    def _check_weights(self) -> None:
        for weights in _listed(self.weights) or [self.weights]:
            check_weighting(weights)

    def _default_k(self) -> int:
        return self.n_neighbors_

    def _rule(self) -> Rule:
        return Rule(self.n_neighbors_, self.weights_, self.ties == "share")

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Score every candidate, and keep all the rows with the best.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (rows, columns)
            The training rows, all numbers. For the "precomputed" metric, a square matrix of distances.
        y : array of shape (rows,) or (rows, outputs)
            Their labels for a classifier, or their values for a regressor.
        sample_weight : array of shape (rows,), float or None, default=None
            Weighs each row both in the votes and in the scores. A row of weight 0 is absent.
        groups : array of shape (rows,) or None, default=None
            Each row's group, for a splitter such as `GroupKFold`. It cannot be used with ``cv=None``.

        Returns
        -------
        self
        """
        for name in _RESULTS:
            self.__dict__.pop(name, None)
        super().fit(X, y, sample_weight)
        try:
            self._select(groups)
        except BaseException:
            del self._store
            raise
        return self

    def _select(self, groups: Any) -> None:
        if self.cv is None and groups is not None:
            raise ValueError("Leave-one-out ignores groups. Pass cv=GroupKFold() or another splitter.")
        if not (self.scoring is None or isinstance(self.scoring, str) or callable(self.scoring)):
            raise ValueError(f"scoring must be one scorer's name, a function or None, not {self.scoring!r}.")
        y, weights, scores = self._given_targets(), self._row_weights, []
        for model, queries, test in self._folds(y, groups):
            rules = self._rules(model._store.snapshot.count - (model is self))
            test_weights = weights[test] if len(weights) else None
            scores.append(score_rules(model, queries, y[test], test_weights, rules, self.scoring))
        if not scores:
            raise ValueError("cv gave no splits.")
        shared = min(map(len, scores))  # the default candidates stop at the size of the smallest fold
        self._report(rules[:shared], np.array([each[:shared] for each in scores]))

    def _folds(self, y: np.ndarray, groups: Any) -> Iterator[tuple[Any, Any, Any]]:
        """A fitted model, its test rows and their positions. One at a time: there may be as many as rows."""
        if self.cv is None:
            yield self, None, slice(None)
            return
        from sklearn.model_selection import check_cv  # slow to import, and only these models need it

        rows, weights = self._training_rows(), self._row_weights
        shared = self._plain().get_params().keys() - {"n_neighbors", "weights"}
        # The classes' numbers give the same folds as their labels, which scikit-learn would sort for seconds.
        strata = self._targets.reshape(y.shape) if isinstance(self.cv, numbers.Integral) else y
        for train, test in check_cv(self.cv, strata, classifier=is_classifier(self)).split(
            rows, strata, groups
        ):
            train_rows, test_rows = rows[train], rows[test]
            if self._is_precomputed:
                train_rows, test_rows = train_rows[:, train], test_rows[:, train]
            model = self._plain(**{name: getattr(self, name) for name in shared})
            yield model.fit(train_rows, y[train], weights[train] if len(weights) else None), test_rows, test

    def _rules(self, available: int) -> list[Rule]:
        """The candidates for a fold with so many rows to learn from."""
        if self.n_neighbors is None:
            ks = [k for k in default_ks(self.n_samples_fit_) if k <= max(available, 1)]
        else:
            ks = [int(k) for k in _listed(self.n_neighbors)]
        if max(ks) > available:
            raise ValueError(
                f"Cannot try n_neighbors = {max(ks)}: of n_samples = {self.n_samples_fit_} rows, "
                f"cross-validation leaves as few as {available} to learn from."
            )
        return [Rule(k, each, self.ties == "share") for k in ks for each in _listed(self.weights)]

    def _report(self, rules: list[Rule], scores: np.ndarray) -> None:
        """`scores` has a row for each split and a column for each rule."""
        if not np.isfinite(scores).all():
            split = np.argwhere(~np.isfinite(scores))[0, 0]
            raise ValueError(
                f"The score is undefined on split {split} of n_samples = {self.n_samples_fit_} rows. "
                "Use fewer folds, cv=None for leave-one-out, or another scoring."
            )
        means = scores.mean(axis=0)
        self.cv_results_ = {
            "params": [{"n_neighbors": rule.k, "weights": rule.weights} for rule in rules],
            "param_n_neighbors": np.array([rule.k for rule in rules]),
            "param_weights": np.fromiter((rule.weights for rule in rules), object),
            **{f"split{split}_test_score": row for split, row in enumerate(scores)},
            "mean_test_score": means,
            "std_test_score": scores.std(axis=0),
            "rank_test_score": (1 + np.searchsorted(np.sort(-means), -means)).astype(np.int32),
        }
        self.n_splits_, self.best_index_ = len(scores), int(means.argmax())
        self.best_score_, self.best_params_ = float(means.max()), self.cv_results_["params"][self.best_index_]
        self.n_neighbors_: int = int(rules[self.best_index_].k)
        self.weights_ = rules[self.best_index_].weights

    def _export(self) -> dict[str, Any]:
        state, results = super()._export(), self.cv_results_
        return {
            **state,
            "candidates": [(each["n_neighbors"], each["weights"]) for each in results["params"]],
            "scores": np.array([results[f"split{split}_test_score"] for split in range(self.n_splits_)]),
        }

    def _refit(self, state: dict[str, Any]) -> None:
        super()._refit(state)
        self._report([Rule(k, weights) for k, weights in state["candidates"]], state["scores"])
        check_count(self.n_neighbors_, "n_neighbors")
        check_weighting(self.weights_)


class KNeighborsClassifierCV(_Selecting, Classifier):
    """A `KNeighborsClassifier` that chooses its k and weighting by cross-validation.

    One search of each fold serves many candidates, and gives the scores that refitting each would. The
    model then predicts from all the rows, with the best candidate.

    Parameters
    ----------
    n_neighbors : int, sequence of int, or None, default=None
        The values of k to try. None is 1 to 10, and then steps of about a quarter until k has passed both 30
        and the square root of the number of rows, as far as the folds allow.
    weights : str, callable or a sequence of them, default=("uniform", "distance")
        The weightings to try. `KNeighborsClassifier` lists the choices.
    cv : int, splitter, iterable of (train, test) positions, or None, default=5
        An int is that many folds, unshuffled, and stratified by class if there is one output.
        None is leave-one-out, scored once over all the rows' predictions.
    scoring : str, callable or None, default=None
        The name of a scikit-learn scorer, or a function of (model, X, y). Higher is better. None is accuracy.
    ties : {"share", "first"}, default="share"
        With "share", all rows as far away as the k-th share the remaining places equally, so the order
        of the rows decides nothing. With "first", only the k rows that `kneighbors` lists vote.
    tie_break : {"label", "nearest"}, default="label"
        A split vote goes to the tied class that is first in `classes_`, or that has the nearest member.
    class_weight : dict, list of dicts, "balanced" or None, default=None
        Multiplies each class's votes. A dict maps labels to weights, and a list has one for each output.
        "balanced" gives each class one over its total weight. Rows of a class of weight 0 are absent.
    algorithm, leaf_size, metric, p, metric_params, n_jobs, device, recall
        As in `KNeighborsClassifier`.

    Attributes
    ----------
    n_neighbors_ : int
        The k of the best candidate. Of several that are level, the earliest is best.
    weights_ : str or callable
        Its weighting.
    best_params_ : dict
        Those two, under "n_neighbors" and "weights".
    best_score_ : float
        Its mean score over the splits.
    best_index_ : int
        Its position in `cv_results_`.
    cv_results_ : dict
        For every candidate: "params", "param_n_neighbors", "param_weights", "split0_test_score" and so on,
        "mean_test_score", "std_test_score" and "rank_test_score".
    n_splits_ : int
        The number of splits, which is 1 for ``cv=None``.
    classes_ : ndarray, or a list of them for several outputs
        The labels, sorted.
    outputs_2d_ : bool
        Whether `y` had more than one column.
    n_samples_fit_, n_features_in_, feature_names_in_, effective_metric_, effective_metric_params_, recall_
        As in `KNeighborsClassifier`.

    References
    ----------
    M. Stone (1974). Cross-validatory choice and assessment of statistical predictions. Journal of the
    Royal Statistical Society, Series B 36(2), 111-147.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [7], [8], [9]], ["a", "a", "a", "b", "b", "b"]
    >>> model = KNeighborsClassifierCV([5, 3], weights="uniform", cv=None).fit(X, y)
    >>> model.n_neighbors_, model.best_score_
    (3, 1.0)
    >>> model.predict([[6]]).tolist()
    ['b']
    """

    _plain = KNeighborsClassifier

    def __init__(
        self,
        n_neighbors: Any = None,
        *,
        weights: Any = ("uniform", "distance"),
        cv: Any = 5,
        scoring: Any = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        ties: str = "share",
        tie_break: str = "label",
        class_weight: Any = None,
        device: str = "cpu",
        recall: float = 0.95,
    ) -> None:
        keep_parameters(locals())


class KNeighborsRegressorCV(_Selecting, Regressor):
    """A `KNeighborsRegressor` that chooses its k and weighting by cross-validation.

    One search of each fold serves many candidates, and gives the scores that refitting each would. The
    model then predicts from all the rows, with the best candidate.

    Parameters
    ----------
    n_neighbors : int, sequence of int, or None, default=None
        The values of k to try. None is 1 to 10, and then steps of about a quarter until k has passed both 30
        and the square root of the number of rows, as far as the folds allow.
    weights : str, callable or a sequence of them, default=("uniform", "distance")
        The weightings to try. `KNeighborsClassifier` lists the choices.
    cv : int, splitter, iterable of (train, test) positions, or None, default=5
        An int is that many folds, unshuffled.
        None is leave-one-out, scored once over all the rows' predictions.
    scoring : str, callable or None, default=None
        The name of a scikit-learn scorer, or a function of (model, X, y). Higher is better. None is R².
    ties : {"share", "first"}, default="share"
        With "share", all rows as far away as the k-th share the remaining places equally, so the order
        of the rows decides nothing. With "first", only the k rows that `kneighbors` lists vote.
    statistic : "mean", "median" or a float from 0 to 1, default="mean"
        What to predict. A float is a quantile: the least target at which the neighbours' weights add up
        to that share, or the midpoint of two targets if the share falls exactly between them.
    algorithm, leaf_size, metric, p, metric_params, n_jobs, device, recall
        As in `KNeighborsRegressor`.

    Attributes
    ----------
    n_neighbors_ : int
        The k of the best candidate. Of several that are level, the earliest is best.
    weights_ : str or callable
        Its weighting.
    best_params_ : dict
        Those two, under "n_neighbors" and "weights".
    best_score_ : float
        Its mean score over the splits.
    best_index_ : int
        Its position in `cv_results_`.
    cv_results_ : dict
        For every candidate: "params", "param_n_neighbors", "param_weights", "split0_test_score" and so on,
        "mean_test_score", "std_test_score" and "rank_test_score".
    n_splits_ : int
        The number of splits, which is 1 for ``cv=None``.
    n_samples_fit_, n_features_in_, feature_names_in_, effective_metric_, effective_metric_params_, recall_
        As in `KNeighborsRegressor`.

    References
    ----------
    M. Stone (1974). Cross-validatory choice and assessment of statistical predictions. Journal of the
    Royal Statistical Society, Series B 36(2), 111-147.

    Examples
    --------
    >>> X, y = [[x] for x in range(20)], list(range(20))
    >>> model = KNeighborsRegressorCV([2, 10], weights="uniform", cv=None).fit(X, y)
    >>> model.best_params_
    {'n_neighbors': 2, 'weights': 'uniform'}
    >>> model.predict([[4.5]])
    array([4.5])
    """

    _plain = KNeighborsRegressor

    def __init__(
        self,
        n_neighbors: Any = None,
        *,
        weights: Any = ("uniform", "distance"),
        cv: Any = 5,
        scoring: Any = None,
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
