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
        """The class of each row of `X`. With `X` None, of each training row, leaving it out of its vote."""
        return self._respond(X)

    def predict_proba(self, X: ArrayLike | None) -> Any:
        """Each class's share of the vote, in the order of `classes_`; a list of these for several outputs."""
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
        """Add rows. The result is that of one `fit` on all the rows so far.

        New classes may appear at any time. `classes` lists any that `classes_` should hold already.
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
    n_neighbors : int
    weights : str or callable
        "uniform", "distance", "inverse_square", "gaussian", "triangular" or "epanechnikov", or a
        function from an array of distances to an array of weights.
    algorithm, leaf_size, p, metric, metric_params, n_jobs
        As in scikit-learn. `algorithm` affects speed alone, and `leaf_size` has no effect.
    ties : {"share", "first"}
        With "share", all rows as far away as the k-th share the remaining places equally.
        With "first", the k rows that `kneighbors` lists vote.
    tie_break : {"label", "nearest"}
        A split vote goes to the first of `classes_`, or to the tied class with the nearest member.
    class_weight : dict, "balanced" or None
        Multiplies the votes of each class.
    device, recall
        As for `Index`.

    Examples
    --------
    >>> model = KNeighborsClassifier(3).fit([[0], [1], [2], [9]], ["a", "a", "b", "b"])
    >>> model.predict([[0.5]]).tolist()
    ['a']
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
    radius : float
    outlier_label : a label, one for each output, "most_frequent" or None
        The class of a row that has no neighbour. With None, such a row is an error.

    The others are those of `KNeighborsClassifier`.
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
