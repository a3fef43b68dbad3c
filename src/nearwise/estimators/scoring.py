"""Scoring many voting rules on one fold, with any of scikit-learn's scorers."""

import copy
import functools
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from nearwise.evaluation import sums
from nearwise.voting import Rule

_HELD_VALUES = 1 << 25  # of predictions; more candidates than fit take another search

# scikit-learn's own functions spend longer checking their input than all the votes take.
_QUICK: dict[str, tuple[Any, Any]] = {
    "accuracy": (sums.hits, sums.accuracy),
    "r2": (sums.squares, sums.r2),
    "neg_mean_squared_error": (sums.squares, lambda parts: -sums.mean_squared_error(parts)),
}


class _Responses:
    """One fold's predictions under each rule, computed for many rules at a time when first asked for."""

    def __init__(self, model: Any, queries: Any, rows: int, rules: list[Rule]) -> None:
        self.model, self.queries, self.rules, self._rows = model, queries, rules, rows
        self._held: dict[str, dict[int, Any]] = {"predict": {}, "predict_proba": {}}

    def get(self, method: str, rule: int) -> Any:
        if rule not in self._held[method]:
            model = self.model
            width = sum(map(len, model._labels)) if method == "predict_proba" else model._targets.shape[1]
            some = self.rules[rule : rule + 1 + _HELD_VALUES // (self._rows * width)]
            self._held[method].clear()
            self._held[method].update(
                enumerate(model._responses(self.queries, some, method == "predict_proba"), rule)
            )
        return self._held[method][rule]


class _Candidate:
    """For a scorer: the fold's model under one rule, with its answers for `test_rows` looked up."""

    def __init__(self, responses: _Responses, rule: int, test_rows: Any) -> None:
        self._responses, self._rule, self._test_rows = responses, rule, test_rows
        k, weights, *_ = responses.rules[rule]
        self._model = copy.copy(responses.model).set_params(n_neighbors=k, weights=weights)
        self._model.n_neighbors_, self._model.weights_ = k, weights  # which a CV model goes by

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._model, name)
        if name not in ("predict", "predict_proba"):
            return member

        @functools.wraps(member)  # scorers tell probabilities from labels by the name
        def respond(X: Any) -> Any:
            return self._responses.get(name, self._rule) if X is self._test_rows else member(X)

        return respond

    def score(self, *arguments: Any, **options: Any) -> float:
        return type(self._model).score(self, *arguments, **options)


def score_rules(
    model: Any, queries: Any, truth: np.ndarray, weights: Any, rules: list[Rule], scoring: Any
) -> list[float]:
    """The score of `model` on `queries` under each rule. With `queries` None, leaving each row out."""
    if not len(truth):
        raise ValueError("cv gave a split with no rows to test on.")
    responses = _Responses(model, queries, len(truth), rules)
    name = ("accuracy" if is_classifier(model) else "r2") if scoring is None else scoring
    if isinstance(name, str) and name in _QUICK:
        (add_up, finish), count = _QUICK[name], len(truth)
        truth, weights = truth.reshape(count, -1), np.ones(count) if weights is None else weights
        predictions = (responses.get("predict", rule).reshape(count, -1) for rule in range(len(rules)))
        scores = [finish([add_up(each, truth, weights)]) for each in predictions]
        return [np.nan] * len(rules) if name == "r2" and count < 2 else scores
    from sklearn.metrics import get_scorer  # slow to import

    scorer, test_rows = get_scorer(name), model._training_rows() if queries is None else queries
    extra = {} if weights is None else {"sample_weight": weights}
    return [
        scorer(_Candidate(responses, rule, test_rows), test_rows, truth, **extra)
        for rule in range(len(rules))
    ]
