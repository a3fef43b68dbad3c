"""Choosing a blend, and scoring the way that it was chosen.

In each trial, spaces are learned on some rows, a blend is chosen on others, and rows that none of that has
seen are predicted. The blend that is kept is chosen on every trial's choosing rows together, and its spaces
are learned again from all the rows.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from nearwise.auto.blend import Blend, Member
from nearwise.auto.dependence.splits import LARGEST_FOLD, Rows, Trial
from nearwise.auto.embedding.base import Embedding
from nearwise.auto.embedding.recipes import Recipe, make_space
from nearwise.auto.progress import Progress
from nearwise.auto.selection.choices import Plan
from nearwise.auto.selection.members import Errors, Learned, choose, last_gain, scores_by_k, try_members
from nearwise.auto.task import Task
from nearwise.auto.trend import Trend, fit_trend
from nearwise.runtime import one_blas_thread, run_each

_WORTH_A_LARGER_K = 0.999  # of the loss; a search slows with k
_PROMISING = 0.002  # a share of the loss; each step in k gains less than the one before
_FEW_COPIES = 0.1  # of the rows


class Selection:
    """Learns and chooses for each of `trials`. It takes a step of `progress` for each trial and recipe."""

    def __init__(self, task: Task, rows: Rows, trials: list[Trial], plan: Plan, progress: Progress) -> None:
        self.task, self.rows, self.trials, self.plan = task, rows, trials, plan
        self._learned = learn(task, [trial.learning for trial in trials], plan, progress)
        self._errors = self._try(trials, self._learned)
        self._last: dict[int, Blend] = {}

    def blend(self, at: int) -> Blend:
        """That of one trial. Only the last is kept, since each holds all the rows several times over."""
        if at not in self._last:
            self._last.clear()
            trial, others = self.trials[at], self._errors[:at] + self._errors[at + 1 :]
            errors = Errors.pooled(others) if trial.choosing is trial.scoring and others else self._errors[at]
            members, _ = choose(self.task, self.plan, errors)
            self._last[at] = Blend(self.task, trial.voting, members, *self._learned[at])
        return self._last[at]

    def final(self, progress: Progress) -> tuple[Blend, dict[int, float]]:
        """The blend of all the rows, and its leading member's score with each k. It takes one step."""
        self._last.clear()
        task, order, plan = self.task, self.rows.order, self.plan
        voting, silent = self.rows.with_copies(order), Progress(False)
        # The textbook scales by every row, be it a copy or not.
        sample = order if plan.is_supervised else np.append(order, np.setdiff1d(voting, order))
        is_left_out_alone = (
            not plan.is_supervised and task.units is None and len(order) >= (1 - _FEW_COPIES) * len(voting)
        )
        if self.trials and not is_left_out_alone:
            errors = Errors.pooled(self._errors)
            members, _ = choose(task, plan, errors)
            (learned,) = learn(task, [sample], plan._replace(recipes=_recipes_of(members)), silent)
        else:  # no target has shaped a space, so every row can choose, left out of its own vote
            (learned,) = learn(task, [sample], plan, silent)
            (errors,) = self._try([Trial(order, order[:LARGEST_FOLD], order[:0], voting)], [learned])
            members, _ = choose(task, plan, errors)
        progress.step()
        return Blend(task, voting, members, *learned), scores_by_k(task, errors, members[0])

    def _try(self, trials: list[Trial], learned: list[Learned]) -> list[Errors]:
        """The errors of the plan's members, and of ones with ever larger k for as long as those gain."""
        task, plan, originals = self.task, self.plan, self.rows.originals
        voters = [
            trial.voting[
                (originals[trial.voting] == trial.voting) | ~np.isin(originals[trial.voting], trial.choosing)
            ]
            for trial in trials
        ]

        def errors_of(plan: Plan) -> list[Errors]:
            return [
                try_members(task, voting, trial.choosing, plan, each)
                for voting, trial, each in zip(voters, trials, learned)
            ]

        errors = errors_of(plan)
        if not (trials and plan.larger_ks):
            return errors
        pooled, largest = Errors.pooled(errors), max(rule.k for rule in plan.rules)
        members, loss = choose(task, plan, pooled)
        for ks in plan.larger_ks:
            widest = next((member for member in members if member.rule.k == largest), None)
            ks = [k for k in ks if k <= min(map(len, voters)) / 2]
            if not (ks and widest and last_gain(task, pooled, widest) > _PROMISING):
                break
            rules = [widest.rule._replace(k=k) for k in ks]
            more = errors_of(plan._replace(recipes=[widest.recipe], rules=rules))
            wider = [old.beside(new) for old, new in zip(errors, more)]
            pooled = Errors.pooled(wider)
            members, lower = choose(task, plan, pooled)
            if lower >= loss * _WORTH_A_LARGER_K:
                break
            errors, loss, largest = wider, lower, ks[-1]
        return errors


def _recipes_of(members: Sequence[Member]) -> list[Recipe]:
    return list(dict.fromkeys(member.recipe for member in members))


def learn(task: Task, samples: Sequence[np.ndarray], plan: Plan, progress: Progress) -> list[Learned]:
    """The plan's spaces and trend, from each of `samples`."""

    @one_blas_thread()
    def find_trend(rows: np.ndarray) -> Trend | None:
        return fit_trend(task, rows) if any(plan.adjustments) else None

    @one_blas_thread()
    def make(job: tuple[Recipe, int]) -> Embedding:
        recipe, at = job
        space = make_space(recipe, task, samples[at], trends[at], plan.seed)
        progress.step()
        return space

    trends = run_each(find_trend, samples, task.threads)
    jobs = list(itertools.product(plan.recipes, range(len(samples))))
    spaces = dict(zip(jobs, run_each(make, jobs, task.threads)))
    return [
        Learned({each: spaces[each, at] for each in plan.recipes}, trend) for at, trend in enumerate(trends)
    ]
