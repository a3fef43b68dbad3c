"""Scoring many voting rules on one fold, with any of scikit-learn's scorers."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer

from nearwise.voting.electorate import Rule

_HELD_VALUES = 1 << 25  # of predictions; more candidates than fit take another search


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
            self._held[method].update(enumerate(model._responses(self.queries, some, method), rule))
        return self._held[method][rule]


def _candidate(responses: _Responses, rule: int, test_rows: Any) -> Any:
    """The fold's model under one rule, with its answers for `test_rows` looked up and not searched for."""
    model, (k, weights, *_) = responses.model, responses.rules[rule]
    candidate = object.__new__(type(model))
    vars(candidate).update(vars(model), n_neighbors=k, weights=weights, n_neighbors_=k, weights_=weights)

    def look_up(method: str) -> None:
        def respond(X: Any) -> Any:
            return (
                responses.get(method, rule) if X is test_rows else getattr(type(model), method)(candidate, X)
            )

        respond.__name__ = method  # scorers tell probabilities from labels by it
        setattr(candidate, method, respond)

    for method in ("predict", "predict_proba") if is_classifier(model) else ("predict",):
        look_up(method)
    return candidate


def score_rules(
    model: Any, queries: Any, truth: np.ndarray, weights: Any, rules: list[Rule], scoring: Any
) -> list[float]:
    """The score of `model` on `queries` under each rule. With `queries` None, leaving each row out."""
    responses = _Responses(model, queries, len(truth), rules)
    name = ("accuracy" if is_classifier(model) else "r2") if scoring is None else scoring
    # scikit-learn's own functions spend longer checking their input than all the votes take.
    if isinstance(name, str) and name in _QUICK:
        quick = _QUICK[name](truth.reshape(len(truth), -1), weights)
        return [quick(responses.get("predict", rule).reshape(len(truth), -1)) for rule in range(len(rules))]
    scorer, test_rows = get_scorer(name), model._training_rows() if queries is None else queries
    extra = {} if weights is None else {"sample_weight": weights}
    return [
        scorer(_candidate(responses, rule, test_rows), test_rows, truth, **extra)
        for rule in range(len(rules))
    ]


def _mean(values: np.ndarray, weights: Any) -> Any:
    """Down the rows. NaN if they all weigh nothing."""
    with np.errstate(invalid="ignore"):
        return values.mean(axis=0) if weights is None else weights @ values / weights.sum()


def _accuracy(truth: np.ndarray, weights: Any) -> Any:
    return lambda predicted: _mean((predicted == truth).all(axis=1), weights)


def _r2(truth: np.ndarray, weights: Any) -> Any:
    variances = _mean((truth - _mean(truth, weights)) ** 2, weights)

    def score(predicted: np.ndarray) -> float:
        errors = _mean((predicted - truth) ** 2, weights)
        # For a constant target, scikit-learn gives 1 to a perfect prediction and 0 to any other.
        unexplained = np.divide(errors, variances, out=np.sign(errors), where=variances != 0)
        return 1 - unexplained.mean() if len(truth) > 1 else np.nan

    return score


def _negated_squared_error(truth: np.ndarray, weights: Any) -> Any:
    return lambda predicted: -_mean((predicted - truth) ** 2, weights).mean()


_QUICK = {"accuracy": _accuracy, "r2": _r2, "neg_mean_squared_error": _negated_squared_error}
