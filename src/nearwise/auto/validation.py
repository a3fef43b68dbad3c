"""What the trials of one kind of row show: a score, corrections, importances and the worst mistakes."""

from typing import NamedTuple

import numpy as np

from nearwise.auto.blend import Answer, Blend
from nearwise.auto.dependence.splits import Trial
from nearwise.auto.diagnostics.estimates import Estimate, Scored, estimate
from nearwise.auto.diagnostics.evidence import Evidence, evidence_for, worst_answers
from nearwise.auto.diagnostics.importances import column_losses
from nearwise.auto.diagnostics.intervals import Calibration
from nearwise.auto.progress import Progress
from nearwise.auto.selection.scoring import Goal
from nearwise.auto.selection.trials import Selection
from nearwise.auto.shrinkage import Shrinkage
from nearwise.auto.task import prior_of
from nearwise.auto.views import Queries


class Validation(NamedTuple):
    """Of one kind of row."""

    raw: Scored  # as the blends voted
    scored: Scored  # with corrections that were fitted to other rows
    shrinkage: Shrinkage
    goal: Goal  # with its threshold
    estimate: Estimate
    calibration: Calibration
    importances: np.ndarray  # of the columns in use
    mistakes: list[tuple[int, Evidence]]  # with their places in `scored`, worst first


def validate(selection: Selection, progress: Progress) -> Validation:
    """It takes a step of `progress` for each trial."""
    task, trials, plan = selection.task, selection.trials, selection.plan
    # A value's vote is chosen for the least error on rows like the training rows, and needs no more there.
    is_shrunk = not plan.is_textbook if task.classes else plan.chooses_k and task.units is not None
    parts, losses = [], np.zeros(len(task.columns))
    for at, trial in enumerate(trials):
        parts.append(score_trial(selection.blend(at), trial, at))
        losses += column_losses(selection.blend(at), trial.scoring, task.effort / len(trials))
        progress.step()
    if losses.max() <= 0:
        losses[list(task.column_order)] = 1
    raw, importances = joined(parts), losses.clip(0) / losses.clip(0).sum()
    if not trials:
        shrinkage = Shrinkage(is_shrunk / (len(task.cells) + 2))
        return Validation(
            raw, raw, shrinkage, plan.goal, Estimate(), Calibration.of(task, raw), importances, []
        )

    def corrections(some: Scored) -> tuple[Shrinkage, Goal]:
        shrinkage = Shrinkage.of(task, some.rows, some.answer, some.priors) if is_shrunk else Shrinkage()
        return shrinkage, plan.goal.tuned(task.targets[some.rows], shrinkage.apply(some.answer, some.priors))

    # Each fold is corrected as the others suggest. A lone trial is cut in two for that.
    halves = 2 * np.arange(len(raw.rows)) // len(raw.rows)
    folds = raw.trials if len(trials) > 1 else halves
    by_fold = [
        corrections(raw.part(folds != fold) if folds.any() else raw) for fold in range(folds.max() + 1)
    ]
    answers = []
    for fold, (shrinkage, goal) in enumerate(by_fold):
        own = raw.part(folds == fold)
        answers.append(goal.decide(shrinkage.apply(own.answer, own.priors)))
    scored = raw._replace(answer=Answer.joined(answers))

    worst, evidence = worst_answers(task, scored.rows, scored.answer), {}
    for at in sorted(worst, reverse=True):  # trial by trial, from the one whose blend is at hand
        (shrinkage, goal), query = (
            by_fold[folds[at]],
            Queries(task.cells[scored.rows[[at]]], None, task.threads),
        )
        evidence[at] = evidence_for(query, selection.blend(raw.trials[at]), shrinkage, raw.priors[at], goal)
    units = 0 if task.units is None else len(np.unique(task.units[raw.rows]))
    return Validation(
        raw,
        scored,
        *corrections(raw),
        estimate(task, scored, plan.goal),
        Calibration.of(task, scored, units),
        importances,
        [(at, evidence[at]) for at in worst],
    )


def score_trial(blend: Blend, trial: Trial, number: int) -> Scored:
    """The blend's answers for the trial's scoring rows."""
    task, count = blend.task, len(trial.scoring)
    answer = blend.answer(blend.left_out(trial.scoring, task.threads), with_shares=True, with_scatter=True)
    # The voters may lack a class, whose probability must not be 0 for that, so the shares are of all rows.
    shares = prior_of(task.classes, task.targets) if task.classes else None
    guess = float(np.bincount(task.targets.astype(np.int64)).argmax()) if task.classes else blend.prior
    return Scored(trial.scoring, np.full(count, number), answer, np.full(count, guess), shares)


def joined(parts: list[Scored]) -> Scored:
    """The rows of several trials, end to end."""
    if not parts:
        nothing = np.empty(0, np.int64)
        return Scored(nothing, nothing, Answer(*np.empty((6, 0))), nothing, None)
    rows, trials, answers, guesses, shares = zip(*parts)
    return Scored(
        np.concatenate(rows),
        np.concatenate(trials),
        Answer.joined(answers),
        np.concatenate(guesses),
        shares[0],
    )
