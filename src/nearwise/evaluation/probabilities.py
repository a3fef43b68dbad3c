"""How good a classifier's probabilities are: at ranking rows, and as probabilities."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from nearwise.evaluation.ranking import ranking_scores

MOST_RANKED_CLASSES = 100  # each takes a sort of the rows
LEAST_PROBABILITY = float(np.finfo(np.float64).eps)  # what log loss makes of 0, as in scikit-learn
_MOST_SAMPLED = 5_000_000  # probabilities
_BINS = 10
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


class RankingSample(NamedTuple):
    """Rows with the probability of every class, which AUC and average precision need."""

    row_numbers: np.ndarray
    actual: np.ndarray  # a column of `probabilities`, or -1 for a class that the model lacks
    probabilities: np.ndarray

    def thinned(self) -> Self:
        """With at most `_MOST_SAMPLED` probabilities. Two classes take little room, and keep every row."""
        rows, classes = self.probabilities.shape
        if classes <= 2 or rows * classes <= _MOST_SAMPLED:
            return self
        # These keys spread the sample evenly, and choose the same rows however the table was cut up.
        kept = np.argsort(self.row_numbers * _GOLDEN_RATIO % 1, kind="stable")[: _MOST_SAMPLED // classes]
        return type(self)(*(each[kept] for each in self))


class KeptProbabilities(NamedTuple):
    """What the scores need of a matrix of probabilities, in room that does not grow with rows x classes."""

    of_actual: np.ndarray  # for each row, the probability of its actual class
    highest: np.ndarray
    is_highest_right: np.ndarray
    sample: RankingSample | None  # None if there are too many classes to rank by

    @classmethod
    def of(cls, probabilities: np.ndarray, actual: np.ndarray, row_numbers: np.ndarray | None = None) -> Self:
        """`actual` has each row's column of `probabilities`, or a larger number if there is none."""
        rows, classes = np.arange(len(actual)), probabilities.shape[1]
        actual, likeliest = np.where(actual < classes, actual, -1), probabilities.argmax(axis=1)
        sample = RankingSample(rows + 1 if row_numbers is None else row_numbers, actual, probabilities)
        return cls(
            probabilities[rows, actual] * (actual >= 0),
            probabilities[rows, likeliest],
            likeliest == actual,
            sample.thinned() if classes <= MOST_RANKED_CLASSES else None,
        )


class ProbabilityCollector:
    """Joins the `KeptProbabilities` of a table's parts, thinning the sample as they come."""

    def __init__(self) -> None:
        self._parts: list[tuple[np.ndarray, ...]] = []
        self._samples: list[RankingSample] = []

    def add(self, part: KeptProbabilities) -> None:
        self._parts.append(part[:3])
        if part.sample is not None:
            self._samples.append(part.sample)
            if part.sample.probabilities.shape[1] > 2:
                self._samples = [self._sample()]

    def _sample(self) -> RankingSample:
        return RankingSample(*_end_to_end(self._samples)).thinned()

    def joined(self) -> KeptProbabilities | None:
        if not self._parts:
            return None
        of_actual, highest, is_right = _end_to_end(self._parts)
        return KeptProbabilities(of_actual, highest, is_right, self._sample() if self._samples else None)


def _end_to_end(records: Iterable[tuple[np.ndarray, ...]]) -> list[np.ndarray]:
    return [np.concatenate(arrays) for arrays in zip(*records)]


class CalibrationBin(NamedTuple):
    """The rows whose probability is from `lower` up to `upper`."""

    lower: float
    upper: float
    rows: int
    probability: float  # their mean
    observed: float  # the share of them for which it came true


@dataclass(kw_only=True)
class ProbabilityScores:
    """Each figure is NaN if it is unknown. Baselines are those of giving every row the classes' shares.

    With two classes, ranking and calibration are of the positive class. With more, ranking is the mean over
    the classes, each against the rest, and calibration is of each row's likeliest class.
    """

    auc: float = math.nan
    auc_noise: float = math.nan  # the standard error of the AUC of a random order
    average_precision: float = math.nan
    baseline_average_precision: float = math.nan
    lift: float = math.nan  # how many times commoner the positive class is in the top tenth; two classes only
    ranked_rows: int = 0  # how many rows the figures above are from
    log_loss: float = math.nan
    baseline_log_loss: float = math.nan
    zero_probability_rows: int = 0  # those whose actual class got a probability of 0
    calibration_error: float = math.nan  # the mean gap in `calibration`, weighted by rows
    calibration: list[CalibrationBin] = field(default_factory=list)  # the bins that have rows


def score_probabilities(
    kept: KeptProbabilities, counts: np.ndarray, positive: int | None
) -> ProbabilityScores:
    """`counts` has the rows of each class. `positive` is one of just two classes, or else None."""
    shares = counts[counts > 0] / counts.sum()
    if positive is None or kept.sample is None:
        bins = _calibration(kept.highest, kept.is_highest_right)
    else:
        bins = _calibration(kept.sample.probabilities[:, positive], kept.sample.actual == positive)
    scores = ProbabilityScores() if kept.sample is None else _ranking(kept.sample, positive)
    # scikit-learn's log_loss would need the whole matrix.
    scores.log_loss = 0.0 - float(np.log(kept.of_actual.clip(LEAST_PROBABILITY, 1)).mean())
    scores.baseline_log_loss = 0.0 - float(shares @ np.log(shares))
    scores.zero_probability_rows = int((kept.of_actual == 0).sum())
    scores.calibration = bins
    gaps = sum(each.rows * abs(each.probability - each.observed) for each in bins)
    scores.calibration_error = gaps / len(kept.highest)
    return scores


def _ranking(sample: RankingSample, positive: int | None) -> ProbabilityScores:
    rows, classes = sample.probabilities.shape
    figures = []
    for column in range(classes) if positive is None else [positive]:
        is_member, probabilities = sample.actual == column, sample.probabilities[:, column]
        if 0 < (members := int(is_member.sum())) < rows:
            auc, precision = ranking_scores(is_member, probabilities)
            figures.append(
                (
                    auc,
                    math.sqrt((rows + 1) / (12 * members * (rows - members))),  # Mann and Whitney, 1947
                    precision,
                    members / rows,
                    math.nan if positive is None else _lift(is_member, probabilities),
                )
            )
    if not figures:
        return ProbabilityScores()
    auc, noise, precision, share, lift = np.mean(figures, axis=0).tolist()
    return ProbabilityScores(
        auc=auc,
        auc_noise=noise,
        average_precision=precision,
        baseline_average_precision=share,
        lift=lift,
        ranked_rows=rows,
    )


def _lift(is_member: np.ndarray, probabilities: np.ndarray) -> float:
    """Rows that tie at the edge of the top tenth share its last places, so that their order cannot matter."""
    places = math.ceil(len(is_member) / 10)
    edge = np.partition(probabilities, -places)[-places]
    is_above = probabilities > edge
    found = is_member[is_above].sum() + (places - is_above.sum()) * is_member[probabilities == edge].mean()
    return float(found / places / is_member.mean())


def _calibration(probabilities: np.ndarray, came_true: np.ndarray) -> list[CalibrationBin]:
    """scikit-learn's calibration_curve does not say how many rows each bin has."""
    bins = (probabilities * _BINS + 1e-9).astype(np.int64).clip(0, _BINS - 1)  # 3 votes of 10 may sum to less
    rows, said, observed = (np.bincount(bins, each).tolist() for each in (None, probabilities, came_true))
    return [
        CalibrationBin(at / _BINS, (at + 1) / _BINS, count, said[at] / count, observed[at] / count)
        for at, count in enumerate(rows)
        if count
    ]
