"""The kinds of row that may come after a fit, and what each can expect, in words."""

import math
from typing import Any

from nearwise.runtime import listed, quoted

LIKE, NEW_GROUPS, LATER, UNLIKE = "like", "new_groups", "later", "unlike"

# scikit-learn's names for scores, and the words for them. Higher is better in all.
SCORE_WORDS = {
    "r2": "R²",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "f1": "F1",
    "roc_auc": "AUC",
    "average_precision": "average precision",
    "neg_log_loss": "negative log loss",
}
_LARGE_GAP, _SMALL_GAP = 0.1, 0.005


def scores_differ(kind: str, gap: float, errors: tuple[float, float]) -> bool:
    """Whether a kind's score is lower than another's by a `gap` that users should hear of.

    Few groups or periods leave much noise, so a large gap counts even within it. Rows unlike the training
    rows are harder on any table, so theirs must be both large and clear.
    """
    is_clear, is_large = gap > max(2 * math.hypot(*errors), _SMALL_GAP), gap > _LARGE_GAP
    return is_clear and is_large if kind == UNLIKE else is_clear or is_large


def rows_of_kind(model: Any, kind: str) -> str:
    """Such as "rows of a new 'patient_id'"."""
    if kind == NEW_GROUPS:
        return f"rows of a new {quoted(model.group_column_) if model.group_column_ else 'group'}"
    if kind == LATER:
        names = listed([*map(quoted, model.time_columns_)])
        return f"rows of a later {names}" if len(model.time_columns_) == 1 else "later rows"
    return f"rows {kind} the training rows"


def stated_score(model: Any, score: float, error: float | None = None) -> str:
    """Such as "83.1% (give or take 1.2 points)"."""
    if model.scoring_.endswith("accuracy"):
        return f"{score:.1%}" + ("" if error is None else f" (give or take {100 * error:.1f} points)")
    return f"{score:z.3f}" + ("" if error is None else f" (give or take {error:.3f})")


def expectation(model: Any, kind: str) -> str:
    """Such as "R² 0.712 (give or take 0.020)"."""
    score = stated_score(model, model.estimates_[kind], model.estimate_errors_[kind])
    return f"{SCORE_WORDS[model.scoring_]} {score}"


def lowest_kind(estimates: dict[str, float]) -> str:
    """That of `estimated_score_`."""
    return min((kind for kind in estimates if kind != UNLIKE), key=estimates.__getitem__)


def kinds_that_differ(model: Any) -> list[str]:
    """From the highest score down. There is only the one of `estimated_score_` if they agree within noise."""
    scores, errors, lowest = model.estimates_, model.estimate_errors_, lowest_kind(model.estimates_)
    highest = LIKE if LIKE in scores else max(scores, key=scores.__getitem__)
    lower = [
        kind
        for kind in scores
        if scores_differ(kind, scores[highest] - scores[kind], (errors[highest], errors[kind]))
    ]
    return sorted(
        {lowest, *([highest, *lower] if set(lower) - {UNLIKE} else lower)},
        key=lambda kind: (-scores[kind], kind),
    )


def other_expectations(model: Any) -> str:
    """A sentence for each kind of row whose score is not that of `estimated_score_`."""
    others = (kind for kind in kinds_that_differ(model) if kind != lowest_kind(model.estimates_))
    return " ".join(
        f"R{rows_of_kind(model, kind)[1:]} can expect {expectation(model, kind)}." for kind in others
    )


def rows_behind_estimate(model: Any) -> str:
    """The rows that `estimated_score_` is true of. It is empty if that goes for like rows too."""
    kind = lowest_kind(model.estimates_)
    is_plain = kind == LIKE or (LIKE in model.estimates_ and LIKE not in kinds_that_differ(model))
    return "" if is_plain else rows_of_kind(model, kind)
