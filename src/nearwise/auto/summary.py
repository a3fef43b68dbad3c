"""A fitted model in words."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from nearwise.runtime.text import printable

_WIDEST_NAME = 60  # a longer one is shown whole, but does not widen the other lines


def summarise(model: Any) -> str:
    """From the model's public attributes."""
    measure, guess = ("accuracy", "commonest answer") if is_classifier(model) else ("R²", "average")
    width = min(max(len(column.name) for column in model.columns_), _WIDEST_NAME)
    lines = [
        f"{type(model).__name__} on {model.n_samples_fit_:,} rows",
        "Columns:",
        *(f"  {column.name:{width}}  {column}" for column in model.columns_),
        *filter(None, [ids_kept(model)]),
        "Chosen:",
        *(f"  {choice.weight:4.0%}  {choice}" for choice in model.choices_),
    ]
    if len(model.held_out_.positions):
        lines.append(
            f"Estimated {measure}: {model.estimated_score_:.3f} ± {model.estimated_score_error_:.3f} "
            f"(always guessing the {guess}: {model.baseline_score_:.3f})"
        )
        lines += filter(None, [balanced_estimate(model)])
    return "\n".join(map(printable, [*lines, *(f"Warning: {each}" for each in model.warnings_)]))


def ids_kept(model: Any) -> str:
    """Says what a model holds of its rows beyond the columns in use, if anything."""
    if model.id_column_ is not None:
        return f"The values of {model.id_column_!r} are kept in the model, to name rows."
    is_labelled = not np.array_equal(model.training_ids_, np.arange(model.n_samples_fit_))
    return "The frame's index is kept in the model, to name rows." if is_labelled else ""


def balanced_estimate(model: Any) -> str:
    """With class weights, plain accuracy is not what the model aims at."""
    _, targets, predictions = model.held_out_
    if getattr(model, "class_weight", None) is None or not len(targets):
        return ""
    classes = np.unique(targets, return_inverse=True)[1]
    recalls = np.bincount(classes, targets == predictions) / np.bincount(classes)
    return (
        f"If each class counts the same, it is right for {recalls.mean():.1%}, "
        f"against {1 / len(recalls):.1%} for always guessing one class."
    )
