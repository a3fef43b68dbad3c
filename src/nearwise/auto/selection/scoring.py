"""What a classifier is to be good at, and how it goes from probabilities to a class."""

import numbers
from typing import Any, NamedTuple

import numpy as np

from nearwise.auto.blend import Answer
from nearwise.evaluation import SCORE_WORDS, ranking_scores
from nearwise.runtime import check_choice, did_you_mean, listed

MOST_SCORED_CLASSES = 32
_OF_PROBABILITIES = ("roc_auc", "average_precision", "neg_log_loss")
_THRESHOLDS = 50  # that are tried


class Goal(NamedTuple):
    """The default is that of regression."""

    scoring: str = "r2"
    positive: int | None = None  # a class's number
    threshold: float | None = None

    @classmethod
    def of(cls, scoring: Any, positive: Any, threshold: Any, labels: list[Any], counts: np.ndarray) -> "Goal":
        """From a classifier's parameters, its classes, and their numbers of rows."""
        scoring = {None: "accuracy", "log_loss": "neg_log_loss"}.get(scoring, scoring)
        check_choice(scoring, "scoring", tuple(SCORE_WORDS)[1:])
        if scoring != "accuracy" and not 2 <= len(labels) <= MOST_SCORED_CLASSES:
            raise ValueError(f"scoring={scoring!r} needs from 2 to {MOST_SCORED_CLASSES} classes.")
        if positive is not None and positive not in labels:
            hint = did_you_mean(str(positive), [*map(str, labels)])
            raise ValueError(
                f"positive is {positive!r}, and the classes are {listed([*map(repr, labels)])}.{hint}"
            )
        rarer = int(counts[1] <= counts[0]) if len(labels) == 2 else None
        number = rarer if positive is None else labels.index(positive)
        if threshold is not None:
            if not (isinstance(threshold, numbers.Real) and 0 < float(threshold) < 1):
                raise ValueError(f"threshold must be between 0 and 1, such as 0.3, not {threshold!r}.")
            if number is None or len(labels) < 2:
                raise ValueError("A threshold is for one class among others. Name it with `positive`.")
        return cls(scoring, number, None if threshold is None else float(threshold))

    @property
    def is_of_probabilities(self) -> bool:
        """Whether the score looks at the probabilities, and not at the predicted classes."""
        return self.scoring in _OF_PROBABILITIES

    def decide(self, answer: Answer) -> Answer:
        """With a threshold, the positive class if its share reaches that, and else the likeliest other."""
        if self.threshold is None:
            return answer
        others = answer.shares.copy()
        others[:, self.positive] = -1
        otherwise = np.where(answer.predicted == self.positive, others.argmax(axis=1), answer.predicted)
        is_positive = answer.shares[:, self.positive] >= self.threshold
        return answer._replace(predicted=np.where(is_positive, self.positive or 0, otherwise))

    def tuned(self, truth: np.ndarray, answer: Answer) -> "Goal":
        """With the threshold that scores best on held-out rows, if the score calls for one."""
        if self.scoring not in ("f1", "balanced_accuracy") or self.threshold or self.positive is None:
            return self
        own = answer.shares[truth == self.positive, self.positive]
        tried = np.unique(
            np.quantile(np.append(own, 0.5), np.linspace(0, 1, _THRESHOLDS)).round(4).clip(1e-4, 0.9999)
        )
        goals = [self._replace(threshold=threshold) for threshold in tried.tolist()]
        return max(goals, key=lambda goal: goal.score(truth, goal.decide(answer).predicted, answer.shares))

    def score(self, truth: np.ndarray, predicted: np.ndarray, shares: np.ndarray) -> float:
        """Of classes, by number. Without a positive class, each counts against the rest, and the same."""
        truth = truth.astype(np.int64)
        if self.scoring == "accuracy":
            return float(np.mean(truth == predicted))
        if self.scoring == "neg_log_loss":
            return float(np.log(shares[np.arange(len(truth)), truth].clip(1e-15)).mean())
        is_macro = self.positive is None or self.scoring == "balanced_accuracy"
        classes = np.unique(truth) if is_macro else [self.positive]
        return float(np.mean([self._of_class(truth == at, predicted == at, shares[:, at]) for at in classes]))

    def _of_class(self, is_true: np.ndarray, is_named: np.ndarray, shares: np.ndarray) -> float:
        found = np.count_nonzero(is_true & is_named)
        if self.scoring == "balanced_accuracy":
            return found / is_true.sum()
        if self.scoring == "f1":
            return 2 * found / max(is_true.sum() + is_named.sum(), 1)
        if is_true.all() or not is_true.any():  # there is nothing to rank
            return 0.5 if self.scoring == "roc_auc" else float(is_true[0])
        return ranking_scores(is_true, shares)[self.scoring == "average_precision"]
