"""Whose votes made a prediction: the training rows, and the prior."""

from typing import Any, NamedTuple

import numpy as np

from nearwise.auto.blend import Answer, Blend, Member
from nearwise.auto.selection.scoring import Goal
from nearwise.auto.shrinkage import Shrinkage
from nearwise.auto.task import Task
from nearwise.auto.trend import tilts
from nearwise.auto.views import Queries

_WORST = 5


class Evidence(NamedTuple):
    """For one query. Classes go by number."""

    predicted: float
    probabilities: np.ndarray  # empty in regression
    rows: np.ndarray
    shares: np.ndarray
    adjustments: np.ndarray
    prior_targets: np.ndarray
    prior_shares: np.ndarray


def evidence_for(query: Queries, blend: Blend, shrinkage: Shrinkage, prior: Any, goal: Goal) -> Evidence:
    """`prior` is as for `Shrinkage.apply`."""
    task, raw = blend.task, blend.answer(query, with_shares=True)
    answer = goal.decide(shrinkage.apply(raw, prior))
    weight = 1.0 if raw.is_empty[0] else shrinkage.weight
    rows, shares, adjustments = (each[: len(each) * (weight < 1)] for each in _voters(blend, query, raw))
    shares, targets, prior_shares = (1 - weight) * shares, np.array([prior]), np.array([weight])
    if task.classes:  # the power scales all that a class has by one factor
        mixed = (1 - weight) * raw.shares[0] + weight * prior
        factors = np.divide(answer.shares[0], mixed, out=np.zeros(len(mixed)), where=mixed > 0)
        shares = shares * factors[task.targets[rows].astype(np.int64)]
        targets, prior_shares = np.arange(len(prior)), weight * prior * factors
    has_share = prior_shares > 0
    return Evidence(
        float(answer.predicted[0]),
        answer.shares[0],
        rows,
        shares,
        adjustments,
        targets[has_share],
        prior_shares[has_share],
    )


def worst_answers(task: Task, rows: np.ndarray, answer: Answer) -> list[int]:
    """Places among `rows` of the few largest misses, or of the mistakes that gave the truth the least."""
    truth = task.targets[rows]
    wrong = np.flatnonzero(truth != answer.predicted)
    merits = (
        answer.shares[wrong, truth[wrong].astype(np.int64)]
        if task.classes
        else -np.abs(truth - answer.predicted)[wrong]
    )
    return wrong[np.argsort(merits, kind="stable")[:_WORST]].tolist()


def _voters(blend: Blend, query: Queries, answer: Answer) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows that any member let vote, with their shares of the whole and the trend's adjustments."""
    ballots = [_ballots(blend, member, query) for member in blend.members]
    listed, *parts = map(np.concatenate, zip(*ballots))
    rows, owners = np.unique(listed, return_inverse=True)
    shares, adjusted = (np.bincount(owners, part) for part in parts)
    if not blend.trend or blend.task.classes:
        return rows, shares, np.zeros(len(rows))
    differences = blend.trend.at(query.cells) - blend.trend.at(blend.task.cells, rows)
    return rows, shares, answer.restraint * adjusted / shares * differences + 0.0


def _ballots(blend: Blend, member: Member, query: Queries) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One member's voters, their shares of the blend, and how much of each share is adjusted."""
    task, (voters, weights) = blend.task, blend.views[member.recipe].behind(query, member.rule)
    if task.classes and blend.trend and member.is_adjusted:
        chances = np.average(blend.trend.at(task.cells, voters), axis=0, weights=weights)
        weights = (
            weights * tilts(blend.trend.at(query.cells)[0], chances)[task.targets[voters].astype(np.int64)]
        )
    weights = weights * task.row_weights(voters)
    shares = member.weight * weights / weights.sum()
    return voters, shares, shares * member.is_adjusted
