"""Figures and findings in words, the same for the page and the terminal."""

import math
from typing import Any

import numpy as np

from nearwise.evaluation.kinds import (
    expectation,
    lowest_kind,
    other_expectations,
    rows_behind_estimate,
    stated_score,
)
from nearwise.evaluation.predictions import Predictions
from nearwise.evaluation.probabilities import LEAST_PROBABILITY, MOST_RANKED_CLASSES, CalibrationBin
from nearwise.evaluation.scores import ClassFigures, ClassScores, NumberScores
from nearwise.runtime import counted, quoted
from nearwise.tables import SOURCE

CLASS_HEADINGS = ("class", "rows", "precision", "recall", "F1")
CALIBRATION_HEADINGS = ("probability", "rows", "mean", "came true")


def percent(share: float, decimals: int = 1) -> str:
    return "-" if math.isnan(share) else f"{share:.{decimals}%}"


def figure(number: float) -> str:
    """Three significant digits, and no fewer than two decimals: 0.507, 1.12, 100.00."""
    if math.isnan(number):
        return "-"
    if number and not 1e-4 <= abs(number) < 1e15:
        return f"{number:.3g}"
    decimals = 2 - math.floor(math.log10(abs(number))) if number else 2
    return f"{number + 0.0:.{max(decimals, 2)}f}"


def amount(number: Any) -> str:
    """As `figure`, but a large number is rounded for reading: 15,150."""
    return f"{number:,.0f}" if 1000 <= abs(number) < 1e15 else figure(number)


def value(cell: Any) -> str:
    """A cell of a table, or a label."""
    if cell is None or cell != cell:
        return "(empty)"
    return f"{cell:.10g}" if isinstance(cell, float) else str(cell).removesuffix("T00:00:00")


def choice_line(choice: Any) -> str:
    return (
        str(choice)
        if math.isclose(choice.weight, 1)
        else f"{percent(choice.weight, 0)} of the vote: {choice}"
    )


def estimate(model: Any) -> str:
    """What an automatic model expects of each kind of row."""
    if math.isnan(model.estimated_score_):
        return "There are too few rows to estimate a score."
    lowest, guess = expectation(model, lowest_kind(model.estimates_)), "the mean"
    if hasattr(model, "classes_"):
        guess = "the commonest class" if model.scoring_ != "neg_log_loss" else "the classes' shares"
    rows = rows_behind_estimate(model) or "rows that no choice has seen"
    first = (
        f"{lowest[0].upper()}{lowest[1:]} on {rows}, "
        f"against {stated_score(model, model.baseline_score_)} for always guessing {guess}."
    )
    return " ".join(filter(None, [first, balanced_estimate(model), other_expectations(model)]))


def figures(scores: ClassScores | NumberScores, coverage: float) -> list[tuple[str, str, str]]:
    """A name, a figure and what it means, for each overall score."""
    if isinstance(scores, ClassScores):
        return _label_figures(scores) + _probability_figures(scores)
    lines = [
        ("Typical miss", amount(scores.median_error), "or less, for half of the rows"),
        ("Nine in ten", amount(scores.error_90), "or less, for 90% of the rows"),
        ("MAE", amount(scores.mae), "is the average miss"),
        (
            "RMSE",
            amount(scores.rmse),
            f"counts large misses more; {amount(scores.baseline_rmse)} by always guessing the mean",
        ),
        (
            "R²",
            "-" if math.isnan(scores.r2) else f"{scores.r2:z.3f}",
            "where 1 is perfect and 0 is guessing the mean",
        ),
    ]
    if scores.coverage is not None:
        width = amount(scores.interval_width)
        meaning = f"of true values lie in the {coverage * 100:g}% intervals, {width} wide on average"
        lines.append(("Interval coverage", percent(scores.coverage), meaning))
    return lines


def _label_figures(scores: ClassScores) -> list[tuple[str, str, str]]:
    return [
        (
            "Accuracy",
            percent(scores.accuracy),
            f"against {percent(scores.baseline)} by always guessing the commonest class",
        ),
        (
            "Balanced accuracy",
            percent(scores.balanced_accuracy),
            f"against {percent(scores.baseline_balanced_accuracy)}, if each class counts the same",
        ),
    ]


def _probability_figures(scores: ClassScores) -> list[tuple[str, str, str]]:
    """Those that are known."""
    lines = []
    if not math.isnan(scores.auc):
        precision, baseline = scores.average_precision, scores.baseline_average_precision
        lines += [
            ("AUC", f"{scores.auc:.3f}", "against 0.500 by ranking rows at random"),
            ("Average precision", f"{precision:.3f}", f"against {baseline:.3f} by ranking rows at random"),
        ]
    if not math.isnan(scores.log_loss):
        meaning = f"against {scores.baseline_log_loss:.3f} by giving all rows the same odds; lower is better"
        lines += [
            ("Log loss", f"{scores.log_loss:.3f}", meaning),
            ("Calibration error", percent(scores.calibration_error), "is how far off probabilities are"),
        ]
    return lines


def figure_notes(scores: ClassScores | NumberScores) -> list[str]:
    """What a reader must know to make sense of `figures`."""
    if not isinstance(scores, ClassScores) or math.isnan(scores.log_loss):
        return []
    notes, ranking = [], "AUC and average precision"
    if math.isnan(scores.auc):
        notes.append(f"{ranking} need rows of two classes, and at most {MOST_RANKED_CLASSES} classes.")
    elif scores.ranked_class is not None:
        notes.append(f"{ranking} are those of {quoted(value(scores.ranked_class))}.")
    else:
        sampled = f", from {scores.ranked_rows:,} of the rows" * (scores.ranked_rows < len(scores.actual))
        notes.append(f"{ranking} are means over the classes, each against the rest{sampled}.")
    if scores.zero_probability_rows:
        notes.append(
            f"In {counted(scores.zero_probability_rows, 'row')} the actual class got a probability of 0. "
            f"The log loss of such a row is infinite, and is counted as {-math.log(LEAST_PROBABILITY):.0f}."
        )
    return notes


def calibration_subject(scores: ClassScores) -> str:
    """Whose probabilities the calibration is of."""
    return "each row's likeliest class" if scores.ranked_class is None else quoted(value(scores.ranked_class))


def calibration_figures(each: CalibrationBin) -> tuple[str, ...]:
    span = f"{100 * each.lower:.0f} to {percent(each.upper, 0)}"
    return span, f"{each.rows:,}", percent(each.probability), percent(each.observed)


def class_figures(each: ClassFigures) -> tuple[str, ...]:
    return (
        value(each.label),
        f"{each.rows:,}",
        percent(each.precision),
        percent(each.recall),
        percent(each.f1),
    )


def overlap(predictions: Predictions) -> list[str]:
    """A warning, if some of the rows are training rows."""
    is_seen = predictions.is_seen
    if is_seen is None or not is_seen.any():
        return []
    if is_seen.all():
        return [
            "These are the training rows, and each is its own nearest neighbour, "
            f"so the scores flatter the model. Trust its own estimate. {estimate(predictions.model)}"
        ]
    seen, total, (name, score, _) = (
        is_seen.sum(),
        len(is_seen),
        figures(predictions.scores_among(~is_seen), 0)[0],
    )
    return [
        f"{seen:,} of these {total:,} rows {'is' if seen == 1 else 'are'} also among the training rows, "
        f"which can flatter the model. {name} on the other {total - seen:,} is {score}."
    ]


def row_number(model: Any, position: int) -> int:
    """A training row's number in its table, from 1, counting the rows that `nearwise fit` dropped."""
    numbers = getattr(model, "metadata_", {}).get(SOURCE, {}).get("rows")
    return position + 1 if numbers is None else int(numbers[position])


def id_heading(model: Any) -> str:
    return getattr(model, "id_column_", None) or "row"


def row_name(model: Any, neighbour: Any) -> str:
    return (
        value(neighbour.id)
        if getattr(model, "id_column_", None)
        else str(row_number(model, neighbour.position))
    )


def ids_kept(model: Any) -> str:
    """Says what a model holds of its rows beyond the columns in use, if anything."""
    if model.id_column_ is not None:
        return f"The values of {model.id_column_!r} are kept in the model, to name rows."
    is_labelled = not np.array_equal(model.training_ids_, np.arange(model.n_samples_fit_))
    return "The frame's index is kept in the model, to name rows." if is_labelled else ""


def balanced_estimate(model: Any) -> str:
    """With class weights, plain accuracy is not what the model aims at."""
    targets, predictions = model.held_out_.targets, model.held_out_.predictions
    if getattr(model, "class_weight", None) is None or not len(targets):
        return ""
    classes = np.unique(targets, return_inverse=True)[1]
    recalls = np.bincount(classes, targets == predictions) / np.bincount(classes)
    return (
        f"If each class counts the same, it is right for {recalls.mean():.1%}, "
        f"against {1 / len(recalls):.1%} for always guessing one class."
    )
