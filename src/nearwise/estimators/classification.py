"""Classifiers: the neighbours elect a class."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.exceptions import DataConversionWarning

from nearwise.estimators.base import check_choice, keep_parameters
from nearwise.estimators.labels import merge_classes, number_labels
from nearwise.estimators.supervised import KNeighborsVote, RadiusVote, Supervised
from nearwise.search.arrays import appended, put_rows
from nearwise.voting.ballots import Ballots, new_box
from nearwise.voting.counts import NO_WINNER, Classes, elect
from nearwise.voting.electorate import Count
from nearwise.voting.rules import Rule
from nearwise.voting.shares import Poll
from nearwise.voting.single import SingleVote


class Classifier(ClassifierMixin, Supervised):
    class_weight: Any
    tie_break: str

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice(self.tie_break, "tie_break", ("label", "nearest"))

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
        given = self.class_weight
        each = given if isinstance(given, list) else [given] * len(labels)
        if len(each) != len(labels):
            raise ValueError(
                f"class_weight needs one dict for each of {len(labels)} outputs, not {len(each)}."
            )
        self._class_weights = [weigh_classes(*pair, check_names) for pair in zip(each, labels)]
        self._labels = labels
        self._derived.pop("classes", None)

    def _given_targets(self) -> np.ndarray:
        return self._named(self._targets.astype(np.int64))

    def _named(self, numbers: np.ndarray, classes: list[np.ndarray] | None = None) -> np.ndarray:
        """Labels for class numbers. Give the `classes` that they refer to if more may have come since."""
        named = [labels[column] for labels, column in zip(classes or self._labels, numbers.T)]
        return np.stack(named, axis=1) if self.outputs_2d_ else named[0]

    def _is_weightless(self, first: int) -> np.ndarray:
        is_weightless = super()._is_weightless(first)
        for weights, numbers in zip(self._class_weights, self._targets[first:].T):
            if weights is not None and not weights.all():
                is_weightless |= weights[numbers.astype(np.int64)] == 0
        return is_weightless

    def _class_totals(self, output: int) -> np.ndarray:
        weights = self._row_weights if len(self._row_weights) else None
        return np.bincount(self._targets[:, output].astype(np.int64), weights, len(self._labels[output]))

    def _classes_in_vote(self) -> list[Classes]:
        classes, nearest_wins = self._derived.get("classes"), self.tie_break == "nearest"
        if classes is None or classes[0].nearest_wins != nearest_wins:
            classes = []
            for output, weights in enumerate(self._class_weights):
                totals = self._class_totals(output) if weights is None else weights
                balanced = np.divide(1.0, totals, out=np.zeros(len(totals)), where=totals > 0)
                classes.append(
                    Classes(balanced if weights is None else weights, weights is None, nearest_wins)
                )
            self._derived["classes"] = classes
        return classes

    def _responses(self, X: Any, rules: Sequence[Rule], method: str) -> list[Any]:
        """What `predict` or `predict_proba` returns under each rule, from one search."""
        with_probabilities = method == "predict_proba"
        labels: list[np.ndarray] = []
        results: list[list[np.ndarray]] = []  # for each rule and output: probabilities, or winners' numbers
        undecided: list[np.ndarray] = []

        def make_count(queries: int) -> Count:
            outputs = self._classes_in_vote()
            labels.extend(self._labels)
            for _ in rules:
                results.append(
                    [
                        np.empty((queries, len(each.weights)))
                        if with_probabilities
                        else np.empty(queries, np.int32)
                        for each in outputs
                    ]
                )

            def count(rule: int, positions: Any, poll: Poll, all_ballots: list[Ballots]) -> None:
                for ballots, classes, result in zip(all_ballots, outputs, results[rule]):
                    winners, totals = np.empty(len(poll.voters), np.int32), np.empty(len(classes.weights))
                    probabilities = np.zeros((len(winners) * with_probabilities, len(totals)))
                    if not elect(
                        poll, ballots, classes, new_box(poll, ballots), totals, winners, probabilities
                    ):
                        undecided.append(np.arange(queries)[positions][winners == NO_WINNER])
                    put_rows(result, positions, probabilities if with_probabilities else winners)

            return count

        self._vote(X, rules, make_count)
        if undecided:
            self._settle_undecided(np.unique(np.concatenate(undecided)), results[0])
        if with_probabilities:
            return [outputs if self.outputs_2d_ else outputs[0] for outputs in results]
        return [self._named(np.array(outputs).T, labels) for outputs in results]

    def _respond(self, X: Any, method: str) -> Any:
        def count(vote: SingleVote, classes: Classes, labels: np.ndarray) -> np.ndarray | None:
            winners, totals = np.empty(1, np.int32), np.empty(len(classes.weights))
            probabilities = np.zeros((int(method == "predict_proba"), len(totals)))
            if not elect(vote.poll, vote.ballots, classes, vote.box, totals, winners, probabilities):
                return None
            return probabilities if len(probabilities) else labels.take(winners)

        self._check_fitted()
        rule = self._rule()
        response = self._vote_on_one(X, rule, lambda: (self._classes_in_vote()[0], self._labels[0]), count)
        return self._responses(X, [rule], method)[0] if response is None else response

    def _settle_undecided(self, queries: np.ndarray, results: list[np.ndarray]) -> None:
        """Deal with queries for which no class got a vote."""
        raise NotImplementedError

    def predict(self, X: ArrayLike | None) -> np.ndarray:
        """The class of each row of `X`. With `X` None, of each training row, leaving it out of its vote."""
        return self._respond(X, "predict")

    def predict_proba(self, X: ArrayLike | None) -> Any:
        """Each class's share of the vote, in the order of `classes_`; a list of these for several outputs."""
        return self._respond(X, "predict_proba")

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


def weigh_classes(given: Any, labels: np.ndarray, check_names: bool) -> np.ndarray | None:
    """The weight of each class, or None for "balanced"."""
    if isinstance(given, str) and given == "balanced":
        return None
    if given is None:
        return np.ones(len(labels))
    if not isinstance(given, dict):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, not {given!r}.")
    unknown, unlisted = set(given) - set(labels.tolist()), set(labels.tolist()) - set(given)
    if check_names and unknown and unlisted:  # a fold may lack a class, but this looks like a misspelling
        raise ValueError(
            f"class_weight names {unknown.pop()!r}, which is not in y, and omits {unlisted.pop()!r}."
        )
    weights = np.array([given.get(label, 1.0) for label in labels.tolist()], np.float64)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("Class weights must be finite and not negative.")
    return weights


class _Growing(Classifier):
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


class NearestClassifier(KNeighborsVote, Classifier):
    def _settle_undecided(self, queries: np.ndarray, results: list[np.ndarray]) -> None:
        self._refuse_undecided(queries)


class KNeighborsClassifier(NearestClassifier, _Growing):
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


class RadiusNeighborsClassifier(RadiusVote, _Growing):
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

    def _settle_undecided(self, queries: np.ndarray, results: list[np.ndarray]) -> None:
        if self.outlier_label is None:
            raise ValueError(
                f"No neighbors found for test samples {queries}. "
                "Widen the radius, or give their class as outlier_label."
            )
        for labels, label, result in zip(self._labels, self.outlier_label_, results):
            if not (labels == label).any():
                warnings.warn(
                    f"Outlier label {label} is not in training classes, so its rows have probabilities of 0.",
                    stacklevel=5,
                )
            if result.ndim == 2:
                result[queries] = labels == label

    def _named(self, numbers: np.ndarray, classes: list[np.ndarray] | None = None) -> np.ndarray:
        named = super()._named(numbers, classes)
        if (numbers == NO_WINNER).any():
            for column, winners, label in zip(named.reshape(numbers.shape).T, numbers.T, self.outlier_label_):
                column[winners == NO_WINNER] = label
        return named
