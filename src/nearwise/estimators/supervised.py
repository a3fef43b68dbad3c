"""What classifiers and regressors share: rows with targets and weights, and holding a vote."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils import check_array

from nearwise.estimators.base import NeighborsBase
from nearwise.estimators.explaining import Names, RowLabels, describe_vote, one_row_table
from nearwise.estimators.lookup import KNeighborsLookup, RadiusLookup
from nearwise.estimators.parameters import checked_weights
from nearwise.evaluation import Explanation
from nearwise.runtime import appended
from nearwise.search import checked_radius, off_device
from nearwise.voting import Rule, Tally, ValueVote, Vote, Voters, check_weighting


class Supervised(NeighborsBase):
    """Targets are kept by id as float64, with one column for each output."""

    weights: Any

    # scikit-learn's classes take no weights, so under metadata routing these get them only on request.
    __metadata_request__fit = __metadata_request__partial_fit = {"sample_weight": False}  # noqa: RUF012

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._check_weights()

    def _check_weights(self) -> None:
        check_weighting(self.weights)

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Keep a copy of the rows and their targets, in place of any earlier ones.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (rows, columns)
            The training rows, all numbers. For the "precomputed" metric, a square matrix of distances.
        y : array of shape (rows,) or (rows, outputs)
            Their labels for a classifier, or their values for a regressor.
        sample_weight : array of shape (rows,), float or None, default=None
            Multiplies each row's vote. A row takes one of the k places whatever its weight, except that a
            row of weight 0 is absent.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight)

    def _fit(self, X: Any, y: Any, sample_weight: Any, is_saved: bool = False) -> Self:
        self._fit_rows(X, is_saved)
        try:
            self._row_labels = RowLabels([])
            self._row_labels.add(X, 0)
            rows = self._store.snapshot.rows
            self._derived: dict[str, Any] = {}  # what votes work out from the fitted state, and reuse
            self._targets = self._take_targets(y, rows.shape[0])
            self._row_weights = checked_weights(sample_weight, rows.shape[0])
            self._drop_weightless(rows, 0)
        except BaseException:
            del self._store
            raise
        return self

    def explain(self, row: ArrayLike) -> Explanation:
        """Show the neighbours behind the prediction for one row.

        Parameters
        ----------
        row : sequence of numbers, pandas Series, or table of one row
            The query.

        Returns
        -------
        Explanation
            Print it to read it. It has the `prediction`, the `probabilities` if there is one output of
            classes, and the `neighbours`, nearest first. Each of those has its `position` among the training
            rows, its `target`, its `distance` and its `share` of the vote.
        """
        self._check_fitted()
        table, rule = one_row_table(row), self._rule()
        _, query, _, threads = self._queries(table, rule.k)
        with self._store.changing:
            voters, targets, vote = self._voters(threads), self._targets, self._vote(with_probabilities=False)
        if targets.shape[1] > 1 and getattr(self, "class_weight", None) is not None:
            raise ValueError(
                "With class weights, each output has shares of its own. Explain a model of one output."
            )
        prediction, probabilities = self._respond(table).tolist()[0], None
        if is_classifier(self) and targets.shape[1] == 1:
            probabilities = dict(zip(self.classes_.tolist(), self._respond(table, True)[0].tolist()))
        names = Names(getattr(self, "feature_names_in_", None), self._row_labels)
        values, neighbours = describe_vote(
            voters, vote, voters.behind(query, None, rule, threads), query, targets, names
        )
        notes = ["No training row lies within the radius."] * (not neighbours)
        if isinstance(vote, ValueVote) and not vote.is_averaged:
            notes.insert(0, f"The prediction is the quantile at {vote.quantile:g} of the weighted targets.")
        return Explanation(prediction, probabilities, values, neighbours, notes=notes)

    def _add(self, X: Any, y: Any, sample_weight: Any) -> None:
        table = self._table(X, reset=False)
        count = table.shape[0]
        y, weights = self._checked_targets(y, count), checked_weights(sample_weight, count)
        outputs = 1 if y.ndim == 1 else y.shape[1]
        if outputs != self._targets.shape[1]:
            raise ValueError(
                f"y has {outputs} outputs, but the model was fitted with {self._targets.shape[1]}."
            )
        with self._store.all_or_nothing():
            first, before = self.n_samples_fit_, dict(vars(self))
            try:
                # Targets come first: spare ones do no harm to a process that is forked just now.
                self._extend_targets(y.reshape(count, outputs))
                if len(weights) or len(self._row_weights):
                    earlier = self._row_weights if len(self._row_weights) else np.ones(first)
                    self._row_weights = appended(earlier, weights if len(weights) else np.ones(count))
                self._add_rows(table)
                self._drop_weightless(table, first)
                self._row_labels.add(X, first)
            except BaseException:  # bad input or Ctrl-C: none of the rows are added
                self.__dict__.update(before, _derived={})
                raise

    def _checked_targets(self, y: Any, count: int) -> np.ndarray:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        y = off_device(y)
        if sparse.issparse(y):
            raise TypeError("y must be dense: convert it with y.toarray().")
        if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biuU"):
            y = check_array(y, ensure_2d=False, dtype=None, input_name="y")
        if len(y) != count:
            raise ValueError(f"X and y have inconsistent numbers of samples: {count} and {len(y)}.")
        return y

    def _take_targets(self, y: Any, count: int) -> np.ndarray:
        return self._start_targets(self._checked_targets(y, count))

    def _start_targets(self, y: np.ndarray) -> np.ndarray:
        """Learn what the targets are, and return them in their stored form."""
        raise NotImplementedError

    def _extend_targets(self, y: np.ndarray) -> None:
        raise NotImplementedError

    def _given_targets(self) -> np.ndarray:
        """The targets as the user gave them."""
        raise NotImplementedError

    def _is_weightless(self, first: int) -> np.ndarray:
        """For each row from id `first` on, whether its vote counts for nothing."""
        if len(self._row_weights):
            return self._row_weights[first:] == 0
        return np.zeros(len(self._targets) - first, np.bool_)

    def _drop_weightless(self, rows: Any, first: int) -> None:
        weightless = np.flatnonzero(self._is_weightless(first))
        if len(weightless) == len(self._targets):
            raise ValueError("Every row has a weight of zero, so there is nothing to learn from.")
        if len(weightless):
            self._make_absent(first + weightless, rows[weightless])

    def _rule(self) -> Rule:
        raise NotImplementedError

    def _vote(self, with_probabilities: bool) -> Vote:
        """What counts the ballots on the present targets."""
        raise NotImplementedError

    def _response(self, vote: Vote, tally: Tally) -> Any:
        """What a method returns. Subclasses may have an answer for queries that got no votes."""
        tally.refuse_undecided()
        return vote.response(tally)

    def _responses(self, X: Any, rules: Sequence[Rule], with_probabilities: bool = False) -> list[Any]:
        """What `predict` or `predict_proba` returns under each rule, from one search."""
        _, queries, own_ids, threads = self._queries(X, max(rule.k for rule in rules))
        with self._store.changing:  # rows, targets and classes of one moment
            voters, vote = self._voters(threads), self._vote(with_probabilities)
        own_rows = None if own_ids is None else voters.snapshot.positions_of(own_ids)
        return [self._response(vote, each) for each in voters.tally(queries, own_rows, rules, vote, threads)]

    def _respond(self, X: Any, with_probabilities: bool = False) -> Any:
        self._check_fitted()
        rule = self._rule()
        if (row := self._plain_row(X)) is not None:
            with self._store.changing:
                voters, vote = self._derived.get("voters"), self._vote(with_probabilities)
                is_ready = self._is_current(voters, vote)
            if voters and is_ready and (tally := voters.tally_one(row, rule, vote)):
                return vote.response(tally)
        return self._responses(X, [rule], with_probabilities)[0]

    def _voters(self, threads: int) -> Voters:
        known, vote = self._derived.get("voters"), self._vote(with_probabilities=False)
        if not self._is_current(known, vote):
            self._derived["voters"] = Voters.of(
                self._store.snapshot, self._targets, self._row_weights, vote.is_averaged, known, threads
            )
        return self._derived["voters"]

    def _is_current(self, voters: Voters | None, vote: Vote) -> bool:
        return (
            voters is not None
            and voters.snapshot is self._store.snapshot
            and voters.is_averaged == vote.is_averaged
        )

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "_derived" in state:
            state["_derived"] = {}
        return state

    def _export(self) -> dict[str, Any]:
        self._check_fitted()
        with self._store.changing:
            state = super()._export()
            weights = self._row_weights if len(self._row_weights) else None
            return {
                **state,
                "targets": self._given_targets(),
                "sample_weight": weights,
                "row_labels": self._row_labels.parts,
            }

    def _refit(self, state: dict[str, Any]) -> None:
        self._fit(state["rows"], state["targets"], state["sample_weight"], is_saved=True)
        self._row_labels = RowLabels(state.get("row_labels", []))


class KNeighborsSupervised(KNeighborsLookup, Supervised):
    """The k nearest rows vote."""

    ties: str

    def _rule(self) -> Rule:
        return Rule.nearest(self.n_neighbors, self.weights, self.ties)


class RadiusSupervised(RadiusLookup, Supervised):
    """The rows within a radius vote."""

    def _rule(self) -> Rule:
        return Rule(0, self.weights, radius=checked_radius(self.radius, -1))
