"""Whether a model beats guessing, in words. A gain counts only if it is twice its standard error."""

import math
from typing import NamedTuple

import numpy as np

from nearwise.evaluation.kinds import LIKE, lowest_kind
from nearwise.evaluation.predictions import Predictions
from nearwise.evaluation.scores import ClassScores, NumberScores
from nearwise.evaluation.words import amount, percent, value
from nearwise.runtime import counted, quoted

_RARE = 0.2  # of the rows; below it, accuracy says little about the positive class
_USEFUL_AUC = 0.6
_MOST_SEEN = 0.9  # of the rows may be training rows


class Verdict(NamedTuple):
    """Sentences, the most important first."""

    headlines: list[str]
    details: list[str]


def judge(predictions: Predictions) -> Verdict:
    if not len(predictions.actual):
        return Verdict(
            ["There are too few rows to judge this model."], ["Try it on new rows whose answers are known."]
        )
    scores, margin = predictions.scores, 2 * _error_inflation(predictions)
    if isinstance(scores, ClassScores):
        verdict = _of_classes(scores, getattr(predictions.model, "threshold_", None), margin)
    else:
        verdict = _of_numbers(scores, predictions.actual, predictions.predicted, margin)
    if predictions.is_seen is not None and predictions.is_seen.mean() > _MOST_SEEN:
        return verdict._replace(headlines=["These are training rows, so they cannot judge the model."])
    return verdict


def _error_inflation(predictions: Predictions) -> float:
    """How many times larger standard errors are than independent rows would make them.

    Held-out rows of one group or period rise and fall together. The model's own error allows for that.
    """
    model, actual, predicted = predictions.model, predictions.actual, predictions.predicted
    if predictions.row_numbers is not None or not model.estimates_ or lowest_kind(model.estimates_) == LIKE:
        return 1.0
    error = model.estimated_score_error_
    if model.scoring_ == "accuracy":
        parts = actual == predicted
    elif model.scoring_ == "r2":
        parts = (actual - predicted) ** 2 / (actual.var() or 1.0)
    else:  # the score is no mean over rows, so the model's own comparison decides
        return 1.0 if model.estimated_score_ - model.baseline_score_ > 2 * error else math.inf
    return max(1.0, error * math.sqrt(len(parts)) / (float(parts.std()) or math.inf))


def _advantage(losses: np.ndarray, guessing: np.ndarray, margin: float) -> str | None:
    """How much better than guessing the model is, from each row's loss under both.

    None unless it is better by more than `margin` standard errors.
    """
    gains = guessing - losses
    if not gains.mean() > margin * float(gains.std()) / math.sqrt(len(gains)):
        return None
    removed = gains.mean() / guessing.mean()
    degree = "far" if removed > 0.75 else "clearly" if removed > 0.25 else "a little"
    return f"The model is {degree} better than guessing."


_NO_ADVANTAGE = "The model is not clearly better than guessing."


def _of_numbers(scores: NumberScores, actual: np.ndarray, predicted: np.ndarray, margin: float) -> Verdict:
    misses = (
        f"It typically misses by {amount(scores.median_error)}, "
        f"and nine in ten predictions are within {amount(scores.error_90)}."
    )
    return Verdict(
        [
            misses,
            _advantage((actual - predicted) ** 2, (actual - actual.mean()) ** 2, margin) or _NO_ADVANTAGE,
        ],
        [
            f"It misses by {amount(scores.mae)} on average. "
            f"Always guessing the mean would miss by {amount(scores.baseline_mae)}."
        ],
    )


def _of_classes(scores: ClassScores, threshold: float | None, margin: float) -> Verdict:
    advantage = _advantage(
        (scores.actual != scores.predicted) * 1.0, (scores.actual != scores.commonest(1)[0]) * 1.0, margin
    )
    headlines = [advantage or _NO_ADVANTAGE]
    details = [
        f"It is right for {percent(scores.accuracy)} of rows. "
        f"Always guessing the commonest class would be right for {percent(scores.baseline)}."
    ]
    ranks = scores.auc - 0.5 > margin * scores.auc_noise
    if ranks and not advantage:
        degree = "usefully" if scores.auc >= _USEFUL_AUC else "a little better than chance"
        headlines = [f"It ranks rows {degree}, though its accuracy is not clearly better than guessing."]
    if (positive := scores.positive) is None:
        return Verdict(headlines, details)

    label, share = quoted(value(positive.label)), positive.rows / len(scores.actual)
    if ranks and not math.isnan(scores.lift):
        details.insert(
            1 if advantage else 0,
            f"Of the tenth of rows that it ranks highest, {percent(scores.lift * share)} are {label}, "
            f"against {percent(share)} of all rows: a lift of {scores.lift:.1f}.",
        )
    if positive.rows:
        counts = (
            f"It finds {positive.found:,} of {counted(positive.rows, 'row')} of {label}, "
            f"misses {positive.missed:,}, and raises {counted(positive.false_alarms, 'false alarm')}."
        )
        (headlines if share < _RARE else details).insert(0, counts)
    if threshold is not None:
        details.append(f"Its threshold for predicting {label} is a probability of {100 * threshold:.3g}%.")
    if ranks and share < _RARE and positive.missed > positive.found:
        details.append("A lower threshold would find more, and raise more false alarms.")
    return Verdict(headlines, details)
