"""A fitted model in words."""

from typing import Any

from sklearn.base import is_classifier

from nearwise.evaluation import balanced_estimate, ids_kept
from nearwise.runtime import printable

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
