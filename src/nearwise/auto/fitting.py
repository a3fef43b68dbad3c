"""A fit from end to end: planning, choosing, and then checking what was chosen."""

from typing import Any, NamedTuple

import numpy as np

from nearwise.auto.blend import Blend
from nearwise.auto.diagnostics.domain import Domain
from nearwise.auto.diagnostics.estimates import Estimate, HeldOut, estimate
from nearwise.auto.diagnostics.intervals import Calibration
from nearwise.auto.diagnostics.warnings import warnings_about
from nearwise.auto.progress import Progress
from nearwise.auto.selection.choices import make_plan
from nearwise.auto.selection.ordering import arranged
from nearwise.auto.selection.trials import select
from nearwise.auto.task import Task


class Fitted(NamedTuple):
    """What a model needs in order to predict and explain."""

    blend: Blend
    calibration: Calibration
    domain: Domain
    sample: np.ndarray  # the positions of some typical rows


class Findings(NamedTuple):
    """What a fit has to tell the user."""

    scores: Estimate
    held_out: HeldOut  # with classes by number
    k_scores: dict[int, float]
    importances: np.ndarray  # of the columns in use
    warnings: list[str]


def fit_task(task: Task, pins: dict[str, Any], progress: Progress) -> tuple[Fitted, Findings]:
    """Fit under the checked settings `pins`."""
    task, order = arranged(task, pins["random_state"])
    plan = make_plan(task, len(order), pins)
    # Textbook distances keep every digit. Learned ones have none to lose, and float32 is faster.
    if pins["scale"] != "none" and any(recipe.learn != "none" for recipe in plan.recipes):
        task = task._replace(dtype=np.float32)
    blend, k_scores, scored, answer, guesses, losses = select(
        task, order, plan, pins["random_state"], progress
    )

    progress.begin("Checking the fit", 1.0)
    predicted, scores, calibration = np.empty(0), Estimate(), Calibration(1.0, np.empty(0))
    if answer is not None:
        predicted, scores = answer.predicted, estimate(task, scored, answer.predicted, guesses)
        calibration = calibration if task.classes else Calibration.of(task.targets[scored], answer)
    domain = Domain.of(blend, order[:1000])
    warnings = warnings_about(task, order, scores, domain)
    losses = losses.clip(0) if losses.max() > 0 else np.ones(len(losses))
    held_out = HeldOut(scored, task.targets[scored], predicted)
    progress.step()
    return (
        Fitted(blend, calibration, domain, order[:128].copy()),
        Findings(scores, held_out, k_scores, losses / losses.sum(), warnings),
    )
