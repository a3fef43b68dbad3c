"""What classifiers and regressors share: rows with targets and weights, and holding a vote."""

import numbers
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeGuard

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_array

from nearwise.estimators.base import NeighborsBase, check_choice, check_count
from nearwise.estimators.explaining import RowLabels, explain_vote
from nearwise.estimators.explanation import Explanation
from nearwise.estimators.lookup import KNeighborsLookup, RadiusLookup
from nearwise.search.arrays import appended
from nearwise.search.lists import checked_radius
from nearwise.search.rows import off_device
from nearwise.search.single import QUICK
from nearwise.voting.electorate import Count, Electorate
from nearwise.voting.rules import NO_WEIGHTS, Rule
from nearwise.voting.single import SingleVote
from nearwise.voting.weights import check_weighting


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
        """Keep a copy of the rows `X` and their targets `y`.

        A row's weight multiplies its vote. A row of weight zero is absent: it takes no place among the k.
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
        """The neighbours behind the prediction for one row, with their distances and shares of the vote."""
        return explain_vote(self, row)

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

    def _is_averaged(self) -> bool:
        """Whether a vote needs only the mean of identical rows' targets."""
        return False

    def _vote(
        self, X: Any, rules: Sequence[Rule], make_count: Callable[[int], Count], each_twin: bool = False
    ) -> None:
        """Hold a vote for each query under each rule. `make_count` is told how many queries there are."""
        _, queries, own_ids, threads = self._queries(X, max(rule.k for rule in rules))
        with self._store.changing:  # rows, targets and classes of one moment
            snapshot, electorate = self._store.snapshot, self._derived.get("electorate")
            if not self._is_current(electorate):
                electorate = Electorate(
                    snapshot, self._targets, self._row_weights, self._is_averaged(), electorate, threads
                )
                self._derived["electorate"] = electorate
            count = make_count(queries.shape[0])
        own_rows = None if own_ids is None else snapshot.positions_of(own_ids)
        electorate.vote(queries, own_rows, rules, count, threads, each_twin)

    def _vote_on_one(self, X: Any, rule: Rule, terms: Callable[[], Any], count: Callable[..., Any]) -> Any:
        """``count(vote, *terms())`` if `X` is one plain row and `_vote` has paved the way; or None."""
        if not rule.k or callable(rule.weights) or (row := self._plain_row(X)) is None:
            return None
        with self._store.changing:
            electorate, counting = self._derived.get("electorate"), terms()
            if not self._is_current(electorate) or self._targets.shape[1] > 1:
                return None
            if rule.k > electorate.snapshot.count or not electorate.snapshot.is_quicker_than(QUICK, rule.k):
                return None
            vote = electorate.idle.pop() if electorate.idle else None
        if vote is None or vote.rule != rule:
            vote = SingleVote(electorate, rule)
        response = count(vote, *counting) if vote.hold(row) else None
        electorate.idle.append(vote)
        return response

    def _is_current(self, electorate: Electorate | None) -> TypeGuard[Electorate]:
        return (
            electorate is not None
            and electorate.snapshot is self._store.snapshot
            and electorate.averaged == self._is_averaged()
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


def checked_weights(sample_weight: Any, count: int) -> np.ndarray:
    if sample_weight is None:
        return NO_WEIGHTS
    if isinstance(sample_weight, numbers.Real):
        sample_weight = np.full(count, sample_weight)
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, copy=True, input_name="sample_weight"
    )
    if weights.shape != (count,):
        raise ValueError(
            f"sample_weight needs one value for each of {count} rows, not shape {weights.shape}."
        )
    if (weights < 0).any():
        raise ValueError(f"sample_weight cannot be negative, as it is at row {np.argmax(weights < 0)}.")
    return weights


class KNeighborsVote(KNeighborsLookup, Supervised):
    """The k nearest rows vote."""

    ties: str

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice(self.ties, "ties", ("share", "first"))

    def _rule(self) -> Rule:
        if type(self.n_neighbors) is not int or self.n_neighbors < 1:
            check_count(self.n_neighbors, "n_neighbors")
        return Rule(int(self.n_neighbors), self.weights, self.ties == "share")

    def _refuse_undecided(self, queries: np.ndarray) -> None:
        raise ValueError(
            f"All neighbors of some sample is getting zero weights. Please modify 'weights' to avoid this "
            f"case if you are using a user-defined function. See query {queries[0]}, whose votes add up to "
            "nothing or overflow."
        )


class RadiusVote(RadiusLookup, Supervised):
    """The rows within a radius vote."""

    def _rule(self) -> Rule:
        return Rule(0, self.weights, radius=checked_radius(self.radius, -1))
