"""A fitted model in words."""

from typing import Any

from nearwise.evaluation import (
    SCORE_WORDS,
    balanced_estimate,
    ids_kept,
    other_expectations,
    rows_behind_estimate,
)
from nearwise.runtime import printable

_WIDEST_NAME = 60  # a longer one is shown whole, but does not widen the other lines


def summarise(model: Any) -> str:
    """From the model's public attributes."""
    guess = {"r2": "average", "neg_log_loss": "classes' shares"}.get(model.scoring_, "commonest answer")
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
        where = f" on {rows}" if (rows := rows_behind_estimate(model)) else ""
        lines.append(
            f"Estimated {SCORE_WORDS[model.scoring_]}{where}: {model.estimated_score_:.3f} ± "
            f"{model.estimated_score_error_:.3f} (always guessing the {guess}: {model.baseline_score_:.3f})"
        )
        lines += filter(None, [balanced_estimate(model), other_expectations(model)])
    return "\n".join(map(printable, [*lines, *(f"Warning: {each}" for each in model.warnings_)]))
