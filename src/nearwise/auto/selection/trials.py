"""Choosing a blend, and scoring the way that it was chosen.

A trial deals the rows into five folds. Three scale the columns and learn the spaces, a fourth chooses
among them, and the fifth, which none of that has seen, scores the choice. A small table gets up to
five trials, with the folds in rotation. The model that is kept is chosen on every trial's fourth fold
together, and then learned again from all the rows.
"""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nearwise.auto.blend import Answer, Blend, Member, outputs_of
from nearwise.auto.diagnostics.importances import column_losses
from nearwise.auto.embedding.base import Embedding
from nearwise.auto.embedding.recipes import Recipe, make_space
from nearwise.auto.progress import Progress
from nearwise.auto.task import Task, blocks, centre_and_spread
from nearwise.auto.trend import Trend, fit_trend, tilted
from nearwise.auto.views import Queries, View, Votes
from nearwise.evaluation import r_squared
from nearwise.runtime import one_blas_thread, run_each
from nearwise.voting import Rule

_FOLDS = 5
_ENOUGH_SCORED, _LARGEST_FOLD = 2000, 5000  # rows
_ERROR_AXES = 32  # errors in more classes than this are projected onto as many random axes
_PARTS = 8  # a blend's weights are multiples of one over this, at the finest
_WORTH_A_PART, _WORTH_A_VIEW = 0.999, 0.998  # of the loss


class Plan(NamedTuple):
    """What there is to choose from."""

    recipes: list[Recipe]
    rules: list[Rule]
    adjustments: tuple[bool, ...]
    most_views: int  # 0 for one member alone
    by_accuracy: bool  # and not by the squared error of the probabilities
    charted: list[int]  # values of k to score beside those of the rules

    def members(self) -> list[Member]:
        """Every vote that may be chosen."""
        return [Member(*each) for each in itertools.product(self.recipes, self.rules, self.adjustments)]


class Trial(NamedTuple):
    learning: np.ndarray
    choosing: np.ndarray
    scoring: np.ndarray
    voting: np.ndarray  # all but the scoring rows, sorted


class _Learned(NamedTuple):
    spaces: dict[Recipe, Embedding]
    trend: Trend | None


class _Errors(NamedTuple):
    """How each member of a plan did on some rows."""

    rows: np.ndarray
    misses: np.ndarray  # (members, rows, axes): prediction less truth
    are_right: np.ndarray  # (members, rows), for classes


class Selection(NamedTuple):
    """The blend to keep, and how the way of choosing it did."""

    blend: Blend
    k_scores: dict[int, float]
    scored: np.ndarray  # positions of rows
    answer: Answer | None  # for those rows, from blends that never saw them
    guesses: np.ndarray  # for those rows, without a look at their cells
    losses: np.ndarray  # for each column in use, how much worse those answers are with it shuffled


def select(task: Task, order: np.ndarray, plan: Plan, seed: int, progress: Progress) -> Selection:
    """Hold the trials, and choose. `order` holds the rows, shuffled."""
    is_supervised = any(plan.adjustments) or any(recipe.learn != "none" for recipe in plan.recipes)
    trials = _make_trials(task, order, is_supervised)
    progress.begin("Learning distances", 0.45, len(trials) * len(plan.recipes))
    learned = _learn(task, [trial.learning for trial in trials], plan, seed, progress)

    progress.begin("Choosing and scoring", 0.8, len(trials) * (len(plan.recipes) + 1))
    errors, answers, guesses, losses = [], [], [], np.zeros(len(task.columns))
    for trial, each in zip(trials, learned):
        errors.append(_try_members(task, trial, plan, each, progress))
        blend = Blend(task, trial.voting, _choose(task, plan, errors[-1]), *each)
        answers.append(
            blend.answer(Queries(task.cells[trial.scoring], None, task.threads), with_scatter=True)
        )
        guesses.append(np.full(len(trial.scoring), _guess(task, trial.voting)))
        losses += column_losses(blend, trial.scoring, 1 / len(trials))
        del blend  # before the next is built: each holds all the rows several times over
        progress.step()

    voting, silent = np.sort(order), Progress(False)
    if is_supervised and trials:
        pooled = _Errors(*(np.concatenate(parts, axis=min(at, 1)) for at, parts in enumerate(zip(*errors))))
        members = _choose(task, plan, pooled)
        chosen = plan._replace(recipes=list(dict.fromkeys(member.recipe for member in members)))
        progress.begin("Learning from all the rows", 0.95, len(chosen.recipes))
        (final,) = _learn(task, [order], chosen, seed, progress)
    else:  # no target has shaped a space, so every row can choose, left out of its own vote
        progress.begin("Choosing from all the rows", 0.95, len(plan.recipes))
        (final,) = _learn(task, [order], plan, seed, silent)
        pooled = _try_members(
            task, Trial(order, order[:_LARGEST_FOLD], order[:0], voting), plan, final, progress
        )
        members = _choose(task, plan, pooled)
    return Selection(
        Blend(task, voting, members, *final),
        _scores_by_k(task, plan, pooled, members[0]),
        np.concatenate([order[:0], *(trial.scoring for trial in trials)]),
        Answer.joined(answers) if trials else None,
        np.concatenate([[], *guesses]),
        losses,
    )


def _guess(task: Task, rows: np.ndarray) -> float:
    """The commonest class, or the mean."""
    targets = task.targets[rows]
    return float(
        np.bincount(targets.astype(np.int64)).argmax() if task.classes else centre_and_spread(targets)[0]
    )


def _make_trials(task: Task, order: np.ndarray, is_supervised: bool) -> list[Trial]:
    if len(order) < _FOLDS:
        return []
    # Each class is dealt evenly.
    classes = task.class_ranks[task.targets[order].astype(np.int64)] if task.classes else np.zeros(len(order))
    folds = np.empty(len(order), np.int8)
    folds[np.argsort(classes, kind="stable")] = np.arange(len(order)) % _FOLDS
    trials = []
    for turn in range(min(_FOLDS, -(-_ENOUGH_SCORED * _FOLDS // len(order)))):
        scoring, choosing = (np.flatnonzero(folds == (turn + at) % _FOLDS)[:_LARGEST_FOLD] for at in (0, 1))
        rest = np.delete(order, scoring)
        if is_supervised:
            learning = np.delete(order, np.append(scoring, choosing))
            trials.append(Trial(learning, order[choosing], order[scoring], np.sort(rest)))
        else:
            trials.append(Trial(rest, rest[:_LARGEST_FOLD], order[scoring], np.sort(rest)))
    return trials


def _learn(
    task: Task, samples: Sequence[np.ndarray], plan: Plan, seed: int, progress: Progress
) -> list[_Learned]:
    @one_blas_thread()
    def find_trend(rows: np.ndarray) -> Trend | None:
        return fit_trend(task, rows) if any(plan.adjustments) else None

    @one_blas_thread()
    def make(job: tuple[Recipe, int]) -> Embedding:
        recipe, at = job
        space = make_space(recipe, task, samples[at], trends[at], seed)
        progress.step()
        return space

    trends = run_each(find_trend, samples, task.threads)
    jobs = list(itertools.product(plan.recipes, range(len(samples))))
    spaces = dict(zip(jobs, run_each(make, jobs, task.threads)))
    return [
        _Learned({each: spaces[each, at] for each in plan.recipes}, trend) for at, trend in enumerate(trends)
    ]


def _try_members(task: Task, trial: Trial, plan: Plan, learned: _Learned, progress: Progress) -> _Errors:
    """Predict the choosing rows with every member, from one search in each space."""
    outputs = outputs_of(task, trial.voting, learned.trend)
    queries = Queries(task.cells[trial.choosing], np.searchsorted(trial.voting, trial.choosing), task.threads)
    truths, count = outputs[queries.own], len(trial.choosing)
    if task.classes is None:
        codes, unit = np.empty((0, 0)), centre_and_spread(task.targets)[1]  # scales all errors alike
    else:
        codes, labels = _class_codes(len(task.class_ranks))[task.class_ranks], truths[:, 0].astype(np.int64)
    shape = len(plan.recipes), len(plan.rules), len(plan.adjustments), count
    misses, are_right = np.zeros((*shape, codes.shape[1] or 1), np.float32), np.zeros(shape, np.bool_)

    def receive(recipe: int, block: np.ndarray, rule: int, among_block: Any, votes: Votes) -> None:
        positions = block[among_block]
        for place, is_adjusted in enumerate(plan.adjustments):
            entries = recipe, rule, place, positions
            if task.classes is None:  # the second output is what the trend leaves
                misses[*entries, 0] = (votes.means - truths[positions])[:, int(is_adjusted)] / unit
                continue
            shares, winners = votes.shares, votes.winners
            if is_adjusted:
                shares = tilted(shares, truths[positions, 1:], votes.means)
                winners = shares.argmax(axis=1)
            misses[entries] = shares @ codes - codes[labels[positions]]
            are_right[entries] = winners == labels[positions]

    for at, recipe in enumerate(plan.recipes):
        if len(trial.voting) > 1:
            view = View(task, trial.voting, outputs, learned.spaces[recipe], recipe.metric)
            for block in blocks(count, task.most_queries):
                view.votes(queries.part(block), plan.rules, partial(receive, at, np.arange(count)[block]))
            del view  # before the next is built
        progress.step()
    return _Errors(trial.choosing, misses.reshape(-1, *misses.shape[3:]), are_right.reshape(-1, count))


def _class_codes(count: int) -> np.ndarray:
    """A point for each class, such that squared distances give the Brier score, or nearly."""
    if count == 2:
        return np.array([[0.0], [2**0.5]])
    if count <= _ERROR_AXES:
        return np.eye(count)
    return np.random.default_rng(0).choice([-1.0, 1.0], (count, _ERROR_AXES)) / _ERROR_AXES**0.5


def _choose(task: Task, plan: Plan, errors: _Errors) -> list[Member]:
    """Add, again and again, the member that most lowers the squared error of the mean. Heaviest first."""
    members, weights = plan.members(), task.row_weights(errors.rows)
    misses = (errors.misses * np.sqrt(weights / weights.max(), dtype=np.float32)[:, None]).reshape(
        len(members), -1
    )
    alone = np.einsum("ij,ij->i", misses, misses).astype(np.float64)
    alone[[member.rule.k in plan.charted for member in members]] = np.inf
    if plan.by_accuracy and task.classes:
        right = np.where(np.isinf(alone), -1, errors.are_right @ weights)
        alone[right < right.max() * (1 - 1e-9)] = np.inf

    picks: list[int] = []
    total, best, least = np.zeros(misses.shape[1], np.float32), [0], np.inf
    for parts in range(1, 1 + (_PARTS if plan.most_views else 1)):
        losses = (total @ total + 2 * (misses @ total) + alone) / parts**2
        in_use = {members[pick].recipe for pick in picks}
        is_new = np.array([member.recipe not in in_use for member in members])
        if picks:  # another view is another search at every prediction
            losses[is_new] = np.inf if len(in_use) == plan.most_views else losses[is_new] / _WORTH_A_VIEW
        picks.append(int(losses.argmin()))
        total += misses[picks[-1]]
        if losses.min() < least * _WORTH_A_PART:
            best, least = picks.copy(), losses.min()
    chosen = [members[pick]._replace(weight=best.count(pick) / len(best)) for pick in dict.fromkeys(best)]
    weight_of = {
        recipe: sum(each.weight for each in chosen if each.recipe == recipe) for recipe in plan.recipes
    }
    return sorted(chosen, key=lambda member: (-member.weight, -weight_of[member.recipe]))


def _scores_by_k(task: Task, plan: Plan, errors: _Errors, leader: Member) -> dict[int, float]:
    """The accuracy or R² of the leading member with each k."""
    truth = task.targets[errors.rows]
    unit = centre_and_spread(task.targets)[1]  # of the misses
    scores = {
        member.rule.k: float(
            are_right.mean() if task.classes else r_squared(truth / unit, truth / unit + misses[:, 0])
        )
        for member, misses, are_right in zip(plan.members(), errors.misses, errors.are_right)
        if member._replace(rule=member.rule._replace(k=leader.rule.k), weight=leader.weight) == leader
    }
    return dict(sorted(scores.items()))
