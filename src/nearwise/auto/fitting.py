"""A fit from end to end: for each kind of row that may come, choosing a vote and finding how well it does."""

from typing import Any, NamedTuple

import numpy as np

from nearwise.auto.dependence.copies import find_originals
from nearwise.auto.dependence.groups import Groups
from nearwise.auto.dependence.keys import count_distinct
from nearwise.auto.dependence.kinds import RowKind, kinds_to_fit
from nearwise.auto.dependence.splits import Rows, Trial
from nearwise.auto.dependence.times import Times
from nearwise.auto.dependence.unlike import fit_unlike
from nearwise.auto.diagnostics.domain import Domain, nearest_distances
from nearwise.auto.diagnostics.estimates import Estimate
from nearwise.auto.diagnostics.warnings import warnings_about
from nearwise.auto.progress import Progress
from nearwise.auto.routing import COPY, Fitted, Router
from nearwise.auto.selection.choices import Plan, make_plan
from nearwise.auto.selection.ordering import arranged
from nearwise.auto.selection.scoring import Goal
from nearwise.auto.selection.trials import Selection
from nearwise.auto.shrinkage import Shrinkage
from nearwise.auto.task import Task
from nearwise.auto.validation import Validation, score_trial, validate
from nearwise.evaluation import LATER, LIKE, NEW_GROUPS, UNLIKE, lowest_kind, scores_differ

_USUAL_ROWS = 1000  # whose distances from their nearest are measured
_FEW_GROUPS = 8  # fewer bring a warning
_FOUND_EFFORT = 0.5  # for a kind that was found, and not told
_MANY_COPIES = 0.01  # of the rows
_STAGES = {
    LIKE: ("Learning distances", "Choosing and scoring", "Learning from all the rows"),
    NEW_GROUPS: ("Learning for new groups", "Scoring on new groups", "Learning from all the groups"),
    LATER: ("Learning for later rows", "Scoring on later rows", "Learning from all the periods"),
}


class Findings(NamedTuple):
    """What a fit has to tell the user."""

    estimates: dict[str, Estimate]
    lowest: Validation  # of the kind with the lowest score
    k_scores: dict[int, float]
    warnings: list[str]


def fit_task(
    task: Task,
    groups: Groups | None,
    times: Times | None,
    pins: dict[str, Any],
    goal: Goal,
    progress: Progress,
) -> tuple[Router, Findings]:
    """Fit under the checked settings `pins`."""
    task, order = arranged(task, pins["random_state"])
    originals = find_originals(task, order)
    rows, plan = Rows(order[originals[order] == order], originals), make_plan(task, len(order), pins, goal)
    # Textbook distances keep every digit. Learned ones have none to lose, and float32 is faster.
    if pins["scale"] != "none" and any(recipe.learn != "none" for recipe in plan.recipes):
        task = task._replace(dtype=np.float32)
    kinds = kinds_to_fit(task, rows, plan, groups, times)
    fits, validations, k_scores, distances = _fit_kinds(kinds, rows, plan, progress)

    progress.begin("Checking the fit", 1.0)
    estimates = {name: each.estimate for name, each in validations.items()}
    ordered = sorted(fits.values(), key=lambda fitted: (fitted.kind != LIKE, -estimates[fitted.kind].score))
    unlike_share = 0.0
    if LIKE in fits:
        usual = distances[LIKE]
        # If groups matter and no query can show its own, only its distance can.
        like, new = estimates[LIKE], estimates.get(NEW_GROUPS, estimates[LIKE])
        is_grouped = NEW_GROUPS not in fits and scores_differ(
            NEW_GROUPS, like.score - new.score, (like.error, new.error)
        )
        bands, unlike = fit_unlike(fits[LIKE], usual, validations[LIKE], rows, plan, is_grouped)
        ordered[1:1] = [*bands, *_fit_copies(fits[LIKE], usual, rows, plan)]
        if bands:
            estimates[UNLIKE], unlike_share = unlike, float(np.mean(usual > bands[0].beyond))
    told = [kind.name for kind in kinds if not kind.is_found and kind.name != LIKE]
    main = min(told, key=lambda name: estimates[name].score, default=LIKE)
    lowest = lowest_kind({name: each.score for name, each in estimates.items()})
    lowest_task = next(kind.task for kind in kinds if kind.name == lowest)
    warnings = warnings_about(lowest_task, rows.order, validations[lowest].scored, goal, fits[main].domain)
    if groups and NEW_GROUPS in estimates and (count := count_distinct(groups.numbers)) < _FEW_GROUPS:
        warnings.append(
            f"With only {count} groups, the score and the intervals for new ones are rough guesses."
        )
    router = Router(
        ordered,
        [fitted.kind for fitted in ordered].index(main),
        validations[main].goal,
        groups.levels if groups and NEW_GROUPS in fits else (),
        times.columns if times and LATER in fits else {},
        float(np.nanmax(times.values)) if times else 0.0,
        unlike_share,
    )
    progress.step()
    return router, Findings(estimates, validations[lowest], k_scores[main], warnings)


def _fit_kinds(
    kinds: list[RowKind], rows: Rows, plan: Plan, progress: Progress
) -> tuple[dict[str, Fitted], dict[str, Validation], dict[str, dict[int, float]], dict[str, np.ndarray]]:
    """By the name of each kind: its fit if it can have one, its validation, its score with each k, and the
    usual distances from the nearest row.
    """
    fits: dict[str, Fitted] = {}
    validations: dict[str, Validation] = {}
    k_scores, distances = {}, {}
    for at, kind in enumerate(kinds):
        task, own, first = kind.task, plan, kinds[0].name
        if kind.is_found:  # nobody asked for it, so it gets less time
            task, own = task._replace(effort=_FOUND_EFFORT), plan.lesser(fits[first].blend.members)
        learning, scoring, finishing = _STAGES[kind.name]
        ends = 0.05 + 0.9 * (at + np.array([0.5, 0.8, 1])) / len(kinds)
        progress.begin(learning, ends[0], len(kind.trials) * len(own.recipes))
        selection = Selection(task, rows, kind.trials, own, progress)
        progress.begin(scoring, ends[1], len(kind.trials))
        validations[kind.name] = found = validate(selection, progress)
        progress.begin(finishing, ends[2])
        if kind.is_found and not kind.is_recognisable:  # no query could be sent to it
            progress.step()
            continue
        blend, k_scores[kind.name] = selection.final(progress)
        voters = sample = rows.order
        if kind.name != LIKE:  # what is usual for such rows is their distance from those of other units
            voters, sample = kind.trials[-1].learning, kind.trials[-1].scoring
        distances[kind.name] = nearest_distances(blend, voters, sample[:_USUAL_ROWS])
        domain = Domain.of(blend, distances[kind.name], rows.order)
        fits[kind.name] = Fitted(
            kind.name, blend, found.shrinkage, found.calibration, domain, found.importances
        )
    return fits, validations, k_scores, distances


def _fit_copies(like: Fitted, usual: np.ndarray, rows: Rows, plan: Plan) -> list[Fitted]:
    """Where a row's equal is nearly always its copy, a query's equal knows its target, and takes the vote."""
    task, voters = like.blend.task, like.blend.rows
    share = 1 - len(rows.order) / len(voters)
    if not (plan.chooses_k and share >= _MANY_COPIES and len(usual) and share >= 10 * np.mean(usual == 0)):
        return []
    blend = like.blend.revoted(like.blend.members[0].alone())
    sample = rows.order[: 5 * _USUAL_ROWS]
    scored = score_trial(blend, Trial(sample, sample, sample, voters), 0)
    scored = scored.part(scored.answer.nearest == 0)
    if len(scored.rows) < 20:
        return []
    shrinkage = Shrinkage.of(task, scored.rows, scored.answer, scored.priors) if task.classes else Shrinkage()
    # That the copies agree says nothing of how precisely the target is known, so the intervals stay.
    return [like._replace(kind=COPY, blend=blend, shrinkage=shrinkage)]
