"""`KNeighborsClassifier` and `KNeighborsRegressor` over rows that stay on the workers."""

import functools
import math
import numbers
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from dask.task_spec import Task
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from nearwise.distributed.graph import Graph, current_client
from nearwise.distributed.partitions import Partitions, Span, renumbering
from nearwise.distributed.placement import ShardPlan
from nearwise.distributed.reducers import ClassTotals, Reducer, class_totals, stored_targets
from nearwise.distributed.shard import ids_in
from nearwise.distributed.sharded import ShardedRows
from nearwise.estimators import check_algorithm, check_parameters, checked_weights, keep_parameters
from nearwise.evaluation import sums
from nearwise.runtime import check_count
from nearwise.search import Settings
from nearwise.voting import ClassLabels, ClassVote, Rule, ValueVote, Vote, check_weighting, quantile_of


class _Sharded(BaseEstimator):
    weights: Any
    ties: str
    n_neighbors: int
    metric: Any
    p: float | None
    metric_params: dict[str, Any] | None
    algorithm: str
    n_jobs: int | None
    shard_size: int | None

    __metadata_request__fit = {"sample_weight": False}  # noqa: RUF012 (as in the local classes)

    def __sklearn_is_fitted__(self) -> bool:
        return "_rows" in vars(self)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Read the rows, their targets and their weights onto the current client's workers.

        The three are matched by position, and need not be partitioned alike.

        Parameters
        ----------
        X : Dask array or data frame, or a table in memory, of shape (rows, columns)
            The training rows, all numbers.
        y : Dask collection or array of shape (rows,) or (rows, outputs)
            Their labels for a classifier, or their values for a regressor.
        sample_weight : Dask collection or array of shape (rows,), float or None, default=None
            Multiplies each row's vote. A row of weight 0 is absent.

        Returns
        -------
        self
        """
        for name in ("_rows", "feature_names_in_"):
            self.__dict__.pop(name, None)
        client, settings = current_client(), Settings(self.metric, self.p, self.metric_params, self.algorithm)
        self._check_parameters()
        rows, targets = ShardedRows(client, X, settings, self.n_jobs), _Targets(y, sample_weight)
        check_algorithm(vars(self), rows.resolved_metric, is_sparse=False)
        self._target_shape = targets.inputs[0].shape[1:]
        if len(targets.inputs[0].shape) not in (1, 2):
            raise ValueError(f"y must have one or two dimensions, not the shape {targets.inputs[0].shape}.")
        plans = rows.plans(self.shard_size, targets.inputs)
        stored = functools.partial(stored_targets, self._learn_classes(client, plans, targets))
        rows.build(
            plans, [Task(None, _on_rows, stored, plan.spans, *targets.rows(plan.spans)) for plan in plans]
        )
        if not rows.count:
            raise ValueError("Every row has a weight of zero, so there is nothing to learn from.")

        self._rows = rows
        self.n_samples_fit_, self.n_features_in_ = rows.total, rows.columns
        if rows.names and all(isinstance(name, str) for name in rows.names):
            self.feature_names_in_ = np.array(rows.names, object)
        return self

    def _check_parameters(self) -> None:
        check_parameters(vars(self))
        check_count(self.n_neighbors, "n_neighbors")
        check_weighting(self.weights)

    def _learn_classes(self, client: Any, plans: list[ShardPlan], targets: "_Targets") -> ClassLabels | None:
        return None

    def _vote(self, with_probabilities: bool) -> Vote:
        raise NotImplementedError

    def kneighbors(self, X: Any, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """Find each query's nearest training rows.

        Parameters
        ----------
        X : Dask array or data frame, or a table in memory, of shape (queries, columns)
            The queries. Dask queries give Dask arrays, whose computation starts at once. Others give NumPy's.
        n_neighbors : int or None, default=None
            How many to find for each query. None is the model's own number.
        return_distance : bool, default=True
            With False, only `ids` is returned.

        Returns
        -------
        distances : array of float64, of shape (queries, n_neighbors)
            Nearest first. Equally distant rows are in order of id.
        ids : array of int64, of the same shape
            The neighbours' positions among the training rows, counted through all partitions.
        """
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        self._check_k(k)
        distances, ids = self._rows.nearest(self._rows.queries(X, "X"), int(k))
        return (distances, ids) if return_distance else ids

    def predict(self, X: Any) -> Any:
        """Predict each query's class or value, by a vote of its nearest training rows.

        Parameters
        ----------
        X : Dask array or data frame, or a table in memory, of shape (queries, columns)
            The queries. Dask queries give Dask arrays, whose computation starts at once. Others give NumPy's.

        Returns
        -------
        array of shape (queries,) or (queries, outputs)
            A classifier's labels, or a regressor's values.
        """
        return self._respond(X)[0]

    def _check_k(self, k: int) -> None:
        check_is_fitted(self)
        check_count(k, "n_neighbors")
        if k > self._rows.count:
            raise ValueError(f"Cannot find n_neighbors = {k} among n_samples_fit = {self._rows.count} rows.")

    def _reducer(self, with_probabilities: bool = False) -> Reducer:
        """No shard depends on the parameters of the vote, so `set_params` may change them after `fit`."""
        self._check_k(self.n_neighbors)
        self._check_parameters()
        rule = Rule.nearest(self.n_neighbors, self.weights, self.ties)
        return Reducer(rule, self._vote(with_probabilities), self._rows.metric)

    def _respond(self, X: Any, with_probabilities: bool = False) -> list[Any]:
        reducer = self._reducer(with_probabilities)
        queries = self._rows.queries(X, "X")
        wanted, is_averaged = reducer.rule.wanted(), reducer.vote.is_averaged
        return self._rows.answer(queries, wanted, reducer.respond, reducer.no_response(), is_averaged)

    def _sums(self, add_up: Callable[..., Any], X: Any, y: Any, sample_weight: Any) -> list[Any]:
        """`add_up` of the predictions, targets and weights of each block of queries, worked out in place."""
        reducer, targets = self._reducer(), _Targets(y, sample_weight)
        queries, graph = self._rows.queries(X, "X", targets.inputs), Graph(self._rows.client)
        if not len(queries):
            raise ValueError("There are no rows to score.")
        for each in targets.inputs:
            graph.include(each.source)
        wanted, compare = reducer.rule.wanted(), functools.partial(reducer.compare, add_up)
        for span, answer in self._rows.search(
            graph, queries, wanted, reducer.respond, reducer.vote.is_averaged
        ):
            graph.add("score", _on_rows, compare, [span], answer, *targets.rows([span]))
        parts = self._rows.client.gather(graph.start("score"))
        if not any(part.weight for part in parts):
            raise ValueError("Every row has a weight of zero, so there is nothing to score.")
        return parts


class _Targets:
    """`y`, and `sample_weight` which may also be None or one number."""

    def __init__(self, y: Any, sample_weight: Any) -> None:
        if y is None:
            raise ValueError("The model requires y to be passed, but the target y is None.")
        self.inputs, self._weight = [Partitions(y, "y")], []
        if sample_weight is None or isinstance(sample_weight, numbers.Real):
            checked_weights(sample_weight, 1)
            self._weight = [sample_weight]
        else:
            self.inputs.append(Partitions(sample_weight, "sample_weight"))

    def rows(self, spans: list[Span]) -> list[Any]:
        return [each.rows(spans) for each in self.inputs] + self._weight


def _on_rows(function: Callable[..., Any], spans: list[Span], *arguments: Any) -> Any:
    with renumbering(lambda row: ids_in(spans)[row]):
        return function(*arguments)


class KNeighborsClassifier(ClassifierMixin, _Sharded):
    """`nearwise.KNeighborsClassifier` for more rows than one machine holds, with the same vote.

    The training rows stay on the workers of the current client. The model cannot be saved or added to.

    Parameters
    ----------
    n_neighbors : int, default=5
        The number of neighbours that vote, k.
    weights : str or callable, default="uniform"
        How much a neighbour counts: "uniform", "distance", "inverse_square", "gaussian", "triangular",
        "epanechnikov" or a function of the distances. See `nearwise.KNeighborsClassifier`.
    ties : {"share", "first"}, default="share"
        With "share", all rows as far away as the k-th share the remaining places equally, so the order
        of the rows decides nothing. With "first", only the k rows that `kneighbors` lists vote.
    tie_break : {"label", "nearest"}, default="label"
        A split vote goes to the tied class that is first in `classes_`, or that has the nearest member.
    class_weight : dict, list of dicts, "balanced" or None, default=None
        Multiplies each class's votes. A dict maps labels to weights, and a list has one for each output.
        "balanced" gives each class one over its total weight. Rows of a class of weight 0 are absent.
    algorithm, leaf_size, metric, p, metric_params
        As in `nearwise.KNeighborsClassifier`, except that "approximate" and "precomputed" are refused.
    n_jobs : int or None, default=None
        The threads of each task. None is one: a worker runs a task on each of its own threads.
    shard_size : int or None, default=None
        The most rows in a shard, the part that one task searches. None is as many as make 1 GiB of float64.

    Attributes
    ----------
    classes_ : ndarray, or a list of them for several outputs
        The labels, sorted.
    n_samples_fit_, n_features_in_ : int
        The numbers of training rows and of columns.
    feature_names_in_ : ndarray of str
        The columns' names. It is set only by a data frame whose names are all text.

    Examples
    --------
    With a `dask.distributed.Client` open:

    >>> import dask.array as da
    >>> X = da.arange(100, chunks=25).reshape(-1, 1)
    >>> model = KNeighborsClassifier(3).fit(X, X[:, 0] // 50)
    >>> model.predict([[10], [90]]).tolist()
    [0, 1]
    >>> model.predict_proba(X)[49].compute().round(2).tolist()
    [0.67, 0.33]
    """

    tie_break: str
    class_weight: Any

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
        tie_break: str = "label",
        class_weight: Any = None,
        shard_size: int | None = None,
    ) -> None:
        keep_parameters(locals())

    @property
    def classes_(self) -> Any:
        """The labels in order: an array or, for several outputs, a list of arrays."""
        check_is_fitted(self)
        return self._classes.labels if len(self._classes.labels) > 1 else self._classes.labels[0]

    def _learn_classes(self, client: Any, plans: list[ShardPlan], targets: _Targets) -> ClassLabels:
        graph = Graph(client)
        for plan in plans:
            graph.add(
                "classes", _on_rows, class_totals, plan.spans, *targets.rows(plan.spans), home=plan.home
            )
        outputs = zip(*client.gather(graph.start("classes")))
        labels, self._totals = zip(*(ClassTotals.of(*map(np.concatenate, zip(*parts))) for parts in outputs))
        self._classes = ClassLabels.of(list(labels), self.class_weight)
        return self._classes

    def _vote(self, with_probabilities: bool) -> Vote:
        return ClassVote.of(self._classes, self._totals.__getitem__, self.tie_break, with_probabilities)

    def predict_proba(self, X: Any) -> Any:
        """Give each class's share of each query's vote.

        Parameters
        ----------
        X : Dask array or data frame, or a table in memory, of shape (queries, columns)
            The queries. Dask queries give Dask arrays, whose computation starts at once. Others give NumPy's.

        Returns
        -------
        array of shape (queries, classes), or a list of them for several outputs
            The columns are in the order of `classes_`.
        """
        outputs = self._respond(X, with_probabilities=True)
        return outputs if len(outputs) > 1 else outputs[0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure accuracy, on the workers.

        Parameters
        ----------
        X : Dask array or data frame, or a table in memory, of shape (queries, columns)
            The queries.
        y : Dask collection or array of shape (queries,) or (queries, outputs)
            Their true targets, matched by position.
        sample_weight : Dask collection or array of shape (queries,), float or None, default=None
            How much each query counts.

        Returns
        -------
        float
            The weighted share of queries whose classes are all predicted right.
        """
        return sums.accuracy(self._sums(sums.hits, X, y, sample_weight))


class KNeighborsRegressor(RegressorMixin, _Sharded):
    """`nearwise.KNeighborsRegressor` for more rows than one machine holds, with the same vote.

    The training rows stay on the workers of the current client. The model cannot be saved or added to.

    Parameters
    ----------
    n_neighbors : int, default=5
        The number of neighbours that vote, k.
    weights : str or callable, default="uniform"
        How much a neighbour counts: "uniform", "distance", "inverse_square", "gaussian", "triangular",
        "epanechnikov" or a function of the distances. See `nearwise.KNeighborsClassifier`.
    ties : {"share", "first"}, default="share"
        With "share", all rows as far away as the k-th share the remaining places equally, so the order
        of the rows decides nothing. With "first", only the k rows that `kneighbors` lists vote.
    statistic : "mean", "median" or a float from 0 to 1, default="mean"
        What to predict. A float is a quantile: the least target at which the neighbours' weights add up
        to that share, or the midpoint of two targets if the share falls exactly between them.
    algorithm, leaf_size, metric, p, metric_params
        As in `nearwise.KNeighborsRegressor`, except that "approximate" and "precomputed" are refused.
    n_jobs : int or None, default=None
        The threads of each task. None is one: a worker runs a task on each of its own threads.
    shard_size : int or None, default=None
        The most rows in a shard, the part that one task searches. None is as many as make 1 GiB of float64.

    Attributes
    ----------
    n_samples_fit_, n_features_in_ : int
        The numbers of training rows and of columns.
    feature_names_in_ : ndarray of str
        The columns' names. It is set only by a data frame whose names are all text.

    Examples
    --------
    With a `dask.distributed.Client` open:

    >>> import dask.array as da
    >>> X = da.arange(100, chunks=25).reshape(-1, 1)
    >>> model = KNeighborsRegressor(2).fit(X, 10 * X[:, 0])
    >>> model.predict([[4.5]])
    array([45.])
    """

    statistic: Any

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
        shard_size: int | None = None,
    ) -> None:
        keep_parameters(locals())

    def _vote(self, with_probabilities: bool) -> Vote:
        return ValueVote(math.prod(self._target_shape), quantile_of(self.statistic), not self._target_shape)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure R², on the workers.

        Parameters
        ----------
        X : Dask array or data frame, or a table in memory, of shape (queries, columns)
            The queries.
        y : Dask collection or array of shape (queries,) or (queries, outputs)
            Their true targets, matched by position.
        sample_weight : Dask collection or array of shape (queries,), float or None, default=None
            How much each query counts.

        Returns
        -------
        float
            The mean over the outputs. 1 is perfect, and 0 is as good as predicting the mean of `y`.
        """
        return sums.r2(self._sums(sums.squares, X, y, sample_weight))
