"""Trying every member of a plan on held-out rows, and choosing a blend of them."""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nearwise.auto.blend import Member, outputs_of
from nearwise.auto.embedding.base import Embedding
from nearwise.auto.embedding.recipes import Recipe
from nearwise.auto.selection.choices import Plan
from nearwise.auto.task import Task, blocks, centre_and_spread
from nearwise.auto.trend import Trend, tilted
from nearwise.auto.views import Queries, View, Votes
from nearwise.evaluation import r_squared

_ERROR_AXES = 32  # errors in more classes than this are projected onto as many random axes
_PARTS = 8  # a blend's weights are multiples of one over this, at the finest
_WORTH_A_PART, _WORTH_A_VIEW = 0.999, 0.998  # of the loss
_SHORTLIST = 6  # members with the least squared error, among which another score decides


class Learned(NamedTuple):
    """What was learned from one set of rows."""

    spaces: dict[Recipe, Embedding]
    trend: Trend | None


class Errors(NamedTuple):
    """How some members did on some rows."""

    members: list[Member]
    rows: np.ndarray
    misses: np.ndarray  # (members, rows, axes): prediction less truth
    are_right: np.ndarray  # (members, rows), for classes

    @classmethod
    def pooled(cls, parts: Sequence["Errors"]) -> "Errors":
        """Those of the same members on all these rows."""
        members, rows, misses, are_right = zip(*parts)
        return cls(members[0], np.concatenate(rows), np.concatenate(misses, 1), np.concatenate(are_right, 1))

    def beside(self, more: "Errors") -> "Errors":
        """With those of more members on the same rows."""
        misses, are_right = (np.concatenate(each) for each in zip(self[2:], more[2:]))
        return Errors(self.members + more.members, self.rows, misses, are_right)


def try_members(task: Task, voting: np.ndarray, choosing: np.ndarray, plan: Plan, learned: Learned) -> Errors:
    """Predict the choosing rows with every member, from one search in each space. None votes on itself."""
    outputs, truths = (outputs_of(task, rows, learned.trend) for rows in (voting, choosing))
    places = np.searchsorted(voting, choosing).clip(max=len(voting) - 1)
    queries = Queries(
        task.cells[choosing], places if voting[places[0]] == choosing[0] else None, task.threads
    )
    count = len(choosing)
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
        if len(voting) > 1:
            view = View(task, voting, outputs, learned.spaces[recipe], recipe.metric)
            for block in blocks(count, task.most_queries):
                view.votes(queries.part(block), plan.rules, partial(receive, at, np.arange(count)[block]))
            del view  # before the next is built
    members = [Member(*each) for each in itertools.product(plan.recipes, plan.rules, plan.adjustments)]
    return Errors(members, choosing, misses.reshape(-1, *misses.shape[3:]), are_right.reshape(-1, count))


def _class_codes(count: int) -> np.ndarray:
    """A point for each class, such that squared distances give the Brier score, or nearly."""
    if count == 2:
        return np.array([[0.0], [2**0.5]])
    if count <= _ERROR_AXES:
        return np.eye(count)
    return np.random.default_rng(0).choice([-1.0, 1.0], (count, _ERROR_AXES)) / _ERROR_AXES**0.5


def choose(task: Task, plan: Plan, errors: Errors) -> tuple[list[Member], float]:
    """Add, again and again, the member that most lowers the squared error of the mean.

    Returns the members, heaviest first, and that error.
    """
    members, weights = errors.members, task.row_weights(errors.rows)
    misses = (errors.misses * np.sqrt(weights / weights.max(), dtype=np.float32)[:, None]).reshape(
        len(members), -1
    )
    alone = np.einsum("ij,ij->i", misses, misses).astype(np.float64)
    alone[[member.rule.k in plan.charted for member in members]] = np.inf
    if plan.by_accuracy and task.classes and not plan.goal.is_of_probabilities:
        right = np.where(np.isinf(alone), -1, errors.are_right @ weights)
        alone[right < right.max() * (1 - 1e-9)] = np.inf

    picks: list[int] = []
    total, best, least, error = np.zeros(misses.shape[1], np.float32), [0], np.inf, np.inf
    for parts in range(1, 1 + (_PARTS if plan.most_views else 1)):
        squares = (total @ total + 2 * (misses @ total) + alone) / parts**2
        losses, in_use = squares.copy(), {members[pick].recipe for pick in picks}
        is_new = np.array([member.recipe not in in_use for member in members])
        if picks:  # another view is another search at every prediction
            losses[is_new] = np.inf if len(in_use) == plan.most_views else losses[is_new] / _WORTH_A_VIEW
        if plan.goal.is_of_probabilities:
            losses = _by_the_goal(task, plan, errors, picks, losses)
        picks.append(int(losses.argmin()))
        total += misses[picks[-1]]
        if losses.min() < least * _WORTH_A_PART:
            best, least, error = picks.copy(), losses.min(), squares[picks[-1]]
    chosen = [members[pick]._replace(weight=best.count(pick) / len(best)) for pick in dict.fromkeys(best)]
    weight_of = {
        recipe: sum(each.weight for each in chosen if each.recipe == recipe) for recipe in plan.recipes
    }
    return sorted(chosen, key=lambda member: (-member.weight, -weight_of[member.recipe])), float(error)


def _by_the_goal(task: Task, plan: Plan, errors: Errors, picks: list[int], losses: np.ndarray) -> np.ndarray:
    """For the few members with the least `losses`, how far short of 1 the score falls with each added."""
    truth, codes = (
        task.targets[errors.rows].astype(np.int64),
        _class_codes(len(task.class_ranks))[task.class_ranks],
    )
    shortfalls = np.full(len(losses), np.inf)
    for pick in np.argsort(losses, kind="stable")[: min(_SHORTLIST, np.isfinite(losses).sum())]:
        means = errors.misses[[*picks, pick]].mean(axis=0, dtype=np.float64) + codes[truth]
        by_rank = np.hstack([1 - means / 2**0.5, means / 2**0.5]) if len(codes) == 2 else means
        shares = by_rank[:, task.class_ranks].round(6).clip(1 / len(truth))  # as shrinkage will raise them
        shortfalls[pick] = 1 - plan.goal.score(truth, shares.argmax(axis=1), shares)
    return shortfalls


def _with_each_k(errors: Errors, member: Member) -> list[int]:
    """The places of the members that differ from one in k alone, from the least k up."""
    alike = (
        at
        for at, each in enumerate(errors.members)
        if each._replace(rule=each.rule._replace(k=member.rule.k), weight=member.weight) == member
    )
    return sorted(alike, key=lambda at: errors.members[at].rule.k)


def last_gain(task: Task, errors: Errors, member: Member) -> float:
    """The share of a member's squared error that the step to the largest k saved."""
    misses = errors.misses[_with_each_k(errors, member)[-2:]].astype(np.float64)
    losses = (misses**2).sum(axis=2) @ task.row_weights(errors.rows)
    return float(1 - losses[-1] / losses[0]) if losses[0] else 0.0


def scores_by_k(task: Task, errors: Errors, leader: Member) -> dict[int, float]:
    """The accuracy or R² of the leading member with each k."""
    truth = task.targets[errors.rows] / centre_and_spread(task.targets)[1]  # in the unit of the misses
    return {
        errors.members[at].rule.k: float(
            errors.are_right[at].mean() if task.classes else r_squared(truth, truth + errors.misses[at, :, 0])
        )
        for at in _with_each_k(errors, leader)
    }
