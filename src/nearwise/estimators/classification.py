"""Classifiers: the neighbours elect a class."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.exceptions import DataConversionWarning

from nearwise.estimators.parameters import keep_parameters
from nearwise.estimators.supervised import KNeighborsSupervised, RadiusSupervised, Supervised
from nearwise.runtime import appended
from nearwise.voting import NO_WINNER, ClassLabels, ClassVote, Tally, Vote, merge_classes, number_labels


class Classifier(ClassifierMixin, Supervised):
    """A model whose targets are labels. It stores each as its position in `classes_`."""

    class_weight: Any
    tie_break: str

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @property
    def classes_(self) -> Any:
        """The labels in order: an array or, for several outputs, a list of arrays."""
        self._check_fitted()
        return self._labels if self.outputs_2d_ else self._labels[0]

    def _take_targets(self, y: Any, count: int) -> np.ndarray:
        is_encoded = hasattr(y, "iloc") and y.ndim == 1 and y.dtype.kind == "O" and y.dtype != object
        if not is_encoded or len(y) != count:
            return super()._take_targets(y, count)
        # In a column of strings or categories, pandas finds the distinct labels far sooner than it
        # makes a Python object for each row.
        numbers, distinct = y.factorize(use_na_sentinel=False)
        return super()._take_targets(distinct.to_series(), len(distinct)).take(numbers, axis=0)

    def _start_targets(self, y: np.ndarray) -> np.ndarray:
        self.outputs_2d_ = y.ndim == 2 and y.shape[1] > 1
        if y.ndim == 2 and not self.outputs_2d_:
            warnings.warn(
                "A column-vector y was passed when a 1d array was expected: y.ravel() gives that.",
                DataConversionWarning,
                stacklevel=5,
            )
        numbered = [number_labels(column) for column in y.reshape(len(y), -1).T]
        targets = np.stack([numbers for _, numbers in numbered], axis=1, dtype=np.float64)
        self._set_classes([labels for labels, _ in numbered], check_names=True)
        return targets

    def _extend_targets(self, y: np.ndarray) -> None:
        merged = [merge_classes(known, column) for known, column in zip(self._labels, y.T)]
        self._renumber(merged)
        self._targets = appended(self._targets, np.stack([numbers for *_, numbers in merged], axis=1))

    def _renumber(self, merged: list[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> None:
        if any(len(labels) > len(known) for labels, known, _ in merged):
            columns = [
                known[column.astype(np.int64)] for (_, known, _), column in zip(merged, self._targets.T)
            ]
            self._targets, self._derived = np.stack(columns, axis=1, dtype=np.float64), {}
        self._set_classes([labels for labels, *_ in merged], check_names=False)

    def _set_classes(self, labels: list[np.ndarray], check_names: bool) -> None:
        self._classes = ClassLabels.of(labels, self.class_weight, check_names)
        self._derived.pop("votes", None)

    @property
    def _labels(self) -> list[np.ndarray]:
        return self._classes.labels

    def _given_targets(self) -> np.ndarray:
        return self._classes.named(list(self._targets.T.astype(np.int64)))

    def _is_weightless(self, first: int) -> np.ndarray:
        return super()._is_weightless(first) | self._classes.is_weightless(self._targets[first:])

    def _class_totals(self, output: int) -> np.ndarray:
        weights = self._row_weights if len(self._row_weights) else None
        return np.bincount(self._targets[:, output].astype(np.int64), weights, len(self._labels[output]))

    def _vote(self, with_probabilities: bool) -> Vote:
        votes, settings = self._derived.setdefault("votes", {}), (self.tie_break, with_probabilities)
        if settings not in votes:
            votes[settings] = ClassVote.of(self._classes, self._class_totals, *settings)
        return votes[settings]

    def predict(self, X: ArrayLike | None) -> np.ndarray:
        """Predict each query's class: the one with the most weight among its neighbours.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (queries, columns), or None
            The queries. With None they are the training rows, and none is its own neighbour.

        Returns
        -------
        ndarray of shape (queries,), or (queries, outputs) for several outputs
            The labels.
        """
        return self._respond(X)

    def predict_proba(self, X: ArrayLike | None) -> Any:
        """Give each class's share of each query's vote.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (queries, columns), or None
            The queries. With None they are the training rows, and none is its own neighbour.

        Returns
        -------
        ndarray of shape (queries, classes), or a list of them for several outputs
            The columns are in the order of `classes_`.
        """
        return self._respond(X, with_probabilities=True)

    def _refit(self, state: dict[str, Any]) -> None:
        super()._refit(state)
        self._admit(state["classes"])

    def _export(self) -> dict[str, Any]:
        return {**super()._export(), "classes": self._labels}

    def _admit(self, classes: Sequence[Any]) -> None:
        """Make room for classes, one array of them for each output, that no row may have yet."""
        if len(classes) != len(self._labels):
            raise ValueError(f"classes needs one array for each of {len(self._labels)} outputs.")
        with self._store.changing:
            self._renumber(
                [merge_classes(known, np.asarray(more)) for known, more in zip(self._labels, classes)]
            )


class _IncrementalClassifier(Classifier):
    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, classes: Any = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add training rows. The result is that of one `fit` on all the rows so far.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (rows, columns)
            The new rows, whose ids follow those of the rows so far. Precomputed distances cannot be added to.
        y : array of shape (rows,) or (rows, outputs)
            Their labels. New classes may appear in any call.
        classes : array, a list of them for several outputs, or None, default=None
            Labels that `classes_` should hold even though no row has them yet.
        sample_weight : array of shape (rows,), float or None, default=None
            Multiplies each row's vote. A row takes one of the k places whatever its weight, except that a
            row of weight 0 is absent.

        Returns
        -------
        self
        """
        if self.__sklearn_is_fitted__():
            self._add(X, y, sample_weight)
        else:
            self.fit(X, y, sample_weight)
        if classes is not None:
            self._admit(classes if self.outputs_2d_ else [classes])
        return self


class KNeighborsClassifier(KNeighborsSupervised, _IncrementalClassifier):
    """Classifies each row by a vote of its nearest training rows.

    Parameters
    ----------
    n_neighbors : int, default=5
        The number of neighbours that vote, k.
    weights : str or callable, default="uniform"
        How much a neighbour at distance d counts. With D the distance of the k-th, u is d / D * k / (k + 1).

        - "uniform": 1.
        - "distance": 1 / d. "inverse_square": 1 / d². Under both, exact matches take the whole vote.
        - "gaussian": exp(-4.5 u²). "triangular": 1 - u. "epanechnikov": 1 - u².
        - A function from an array of distances to weights of the same shape. It may be called from
          several threads, and with any part of the queries.
    ties : {"share", "first"}, default="share"
        With "share", all rows as far away as the k-th share the remaining places equally, so the order
        of the rows decides nothing. With "first", only the k rows that `kneighbors` lists vote.
    tie_break : {"label", "nearest"}, default="label"
        A split vote goes to the tied class that is first in `classes_`, or that has the nearest member.
    class_weight : dict, list of dicts, "balanced" or None, default=None
        Multiplies each class's votes. A dict maps labels to weights, and a list has one for each output.
        "balanced" gives each class one over its total weight. Rows of a class of weight 0 are absent.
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
    classes_ : ndarray, or a list of them for several outputs
        The labels, sorted.
    outputs_2d_ : bool
        Whether `y` had more than one column.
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
    KNeighborsClassifierCV : Chooses `n_neighbors` and `weights`.
    AutoClassifier : Takes a raw table, and also scales its columns.

    References
    ----------
    T. Cover and P. Hart (1967). Nearest neighbor pattern classification. IEEE Transactions on
    Information Theory 13(1), 21-27.

    S. A. Dudani (1976). The distance-weighted k-nearest-neighbor rule. IEEE Transactions on Systems,
    Man, and Cybernetics SMC-6(4), 325-327.

    Examples
    --------
    >>> model = KNeighborsClassifier(3).fit([[0], [1], [2], [9]], ["a", "a", "b", "b"])
    >>> model.predict([[0.5]]).tolist()
    ['a']
    >>> model.predict_proba([[0.5]]).round(2).tolist()
    [[0.67, 0.33]]
    >>> [neighbour.position for neighbour in model.explain([0.5]).neighbours]
    [0, 1, 2]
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
        tie_break: str = "label",
        class_weight: Any = None,
        device: str = "cpu",
        recall: float = 0.95,
    ) -> None:
        keep_parameters(locals())


class RadiusNeighborsClassifier(RadiusSupervised, _IncrementalClassifier):
    """Classifies each row by a vote of the training rows within a radius.

    Parameters
    ----------
    radius : float, default=1.0
        Rows at this distance or less are neighbours.
    weights : str or callable, default="uniform"
        How much a neighbour counts: "uniform", "distance", "inverse_square", "gaussian", "triangular",
        "epanechnikov" or a function of the distances. `KNeighborsClassifier` gives the formulas.
        A function is given an array that holds an array of distances for each query.
    outlier_label : a label, a list with one for each output, "most_frequent" or None, default=None
        The class of a query that has no neighbour. With None, such a query raises ValueError. A label
        that is not in `classes_` brings a warning, and probabilities that are all 0.
    tie_break : {"label", "nearest"}, default="label"
        A split vote goes to the tied class that is first in `classes_`, or that has the nearest member.
    class_weight : dict, list of dicts, "balanced" or None, default=None
        Multiplies each class's votes. A dict maps labels to weights, and a list has one for each output.
        "balanced" gives each class one over its total weight. Rows of a class of weight 0 are absent.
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
    classes_ : ndarray, or a list of them for several outputs
        The labels, sorted.
    outputs_2d_ : bool
        Whether `y` had more than one column.
    outlier_label_ : list or None
        For each output, the class of a query that has no neighbour.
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
    >>> model = RadiusNeighborsClassifier(1.5, outlier_label="most_frequent")
    >>> model.fit([[0], [1], [9]], ["a", "a", "b"]).predict([[8], [50]]).tolist()
    ['b', 'a']
    """

    outlier_label: Any

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: Any = "minkowski",
        outlier_label: Any = None,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        tie_break: str = "label",
        class_weight: Any = None,
        device: str = "cpu",
    ) -> None:
        keep_parameters(locals())

    def _set_classes(self, labels: list[np.ndarray], check_names: bool) -> None:
        super()._set_classes(labels, check_names)
        if self.outlier_label is not None and not self._is_outlier_most_frequent():
            for known, label in zip(labels, self._given_outlier_labels()):
                if np.ndim(label) or np.append(known, label).dtype != known.dtype:
                    raise TypeError(f"outlier_label must be one label of the type of {known}, not {label!r}.")

    def _is_outlier_most_frequent(self) -> bool:
        return isinstance(self.outlier_label, str) and self.outlier_label == "most_frequent"

    def _given_outlier_labels(self) -> Any:
        is_listed = isinstance(self.outlier_label, list | tuple | np.ndarray)
        labels = self.outlier_label if is_listed else [self.outlier_label] * len(self._labels)
        if len(labels) != len(self._labels):
            raise ValueError(f"outlier_label needs one label for each of {len(self._labels)} outputs.")
        return labels

    @property
    def outlier_label_(self) -> Any:
        """For each output, the class of a row that has no neighbour; or None."""
        self._check_fitted()
        if self._is_outlier_most_frequent():
            return [labels[self._class_totals(output).argmax()] for output, labels in enumerate(self._labels)]
        return None if self.outlier_label is None else self._given_outlier_labels()

    def _response(self, vote: Vote, tally: Tally) -> Any:
        response, queries = vote.response(tally), tally.undecided()
        if len(queries) and self.outlier_label is None:
            raise ValueError(
                f"No neighbors found for test samples {queries}. "
                "Widen the radius, or give their class as outlier_label."
            )
        for output, label in enumerate(self.outlier_label_ if len(queries) else ()):
            if not (is_label := self._labels[output] == label).any():
                warnings.warn(
                    f"Outlier label {label} is not in training classes, so its rows have probabilities of 0.",
                    stacklevel=5,
                )
            if len(tally.probabilities[output]):
                tally.probabilities[output][queries] = is_label
            else:
                response.reshape(len(response), -1)[tally.outcomes[output] == NO_WINNER, output] = label
        return response
