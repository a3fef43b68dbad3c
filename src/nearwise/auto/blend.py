"""A weighted mean of a few votes, each with its own space, k and weighting."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from nearwise.auto.frames import CATEGORY
from nearwise.auto.recipes import Recipe
from nearwise.auto.space import Space
from nearwise.auto.task import Task, centre_and_spread
from nearwise.auto.trend import Trend, tilted
from nearwise.auto.views import Tally, View
from nearwise.search.driver import TIE_TOLERANCE
from nearwise.voting.electorate import Rule

# The neighbourhood whose scatter sets an interval's width. It is the same whatever k is chosen, so that
# widths calibrated on one blend hold for another.
_SCATTER_RULE = Rule(20, "triangular")


class Member(NamedTuple):
    recipe: Recipe
    rule: Rule
    is_adjusted: bool
    weight: float = 1.0


class Answer(NamedTuple):
    predicted: np.ndarray  # values, or the numbers of classes
    shares: np.ndarray  # (queries, classes); empty for regression
    scatter: np.ndarray  # of the neighbours' targets, for regression
    restraint: np.ndarray  # the part of the adjustment that keeps the value within the training range
    nearest: np.ndarray  # the distance of the nearest row, in the leading view
    is_empty: np.ndarray


def outputs_of(task: Task, rows: np.ndarray, trend: Trend | None) -> np.ndarray:
    """What each row votes for: its class and the trend's chances, or its value and what the trend leaves."""
    targets = task.targets[rows]
    if task.classes is not None:
        return np.column_stack([targets, *([trend.at(task.cells, rows, task.threads)] if trend else [])])
    return np.column_stack([targets, targets - (trend.at(task.cells, rows, task.threads) if trend else 0)])


class Blend:
    """`rows` are the voters. The first member's view is the leading one."""

    def __init__(
        self,
        task: Task,
        rows: np.ndarray,
        members: Sequence[Member],
        spaces: Mapping[Recipe, Space],
        trend: Trend | None,
    ) -> None:
        if task.classes and not any(member.is_adjusted for member in members):
            trend = None  # for regression it still narrows the scatter
        self.task, self.rows, self.members, self.trend = task, rows, list(members), trend
        self.spaces = {member.recipe: spaces[member.recipe] for member in members}
        outputs = outputs_of(task, rows, trend)
        if task.classes is None:
            self._range = outputs[:, 0].min(), outputs[:, 0].max()
            self._centres, spreads = np.transpose([centre_and_spread(output) for output in outputs.T])
            self.prior, self.unit = self._centres[0], spreads[0]
            outputs = np.hstack([outputs, ((outputs - self._centres) / self.unit) ** 2])
        else:
            counts = np.bincount(outputs[:, 0].astype(np.int64), minlength=len(task.classes.weights))
            self.prior = counts * task.classes.weights / (counts @ task.classes.weights)
        self.views = {
            recipe: View(task, rows, outputs, space, recipe.metric) for recipe, space in self.spaces.items()
        }
        self.leader = self.views[members[0].recipe]

    def __reduce__(self) -> tuple[Any, ...]:
        return Blend, (self.task, self.rows, self.members, self.spaces, self.trend)

    def own_places(self, rows: np.ndarray) -> np.ndarray:
        """Where each of some training rows is among the voters, which are sorted, or else -1."""
        places = np.searchsorted(self.rows, rows).clip(max=len(self.rows) - 1)
        return np.where(self.rows[places] == rows, places, -1)

    def answer(self, cells: np.ndarray, own: np.ndarray | None = None, with_scatter: bool = False) -> Answer:
        """Predict, with one search in each view. `own` gives each query a voter to leave out."""
        count, classes = len(cells), self.task.classes
        # Shares of classes; or the mean target, and adjusted members' mean residual less their mean target.
        sums = np.zeros((count, 2 if classes is None else len(classes.weights)))
        nearest, winners, moments = np.empty(count), np.empty(count, np.int64), np.zeros((count, 4))

        trend = self.trend.at(cells, threads=self.task.threads) if self.trend else np.zeros(count)
        width = len(classes.weights) if classes else 1

        def add_votes(view: View, members: list[Member]) -> None:
            def receive(rule: int, positions: Any, tally: Tally) -> None:
                if rule == len(members):
                    moments[positions] = tally.means
                    return
                member = members[rule]
                if classes is not None and member.is_adjusted:
                    sums[positions] += member.weight * tilted(tally.shares, trend[positions], tally.means)
                elif classes is not None:
                    sums[positions] += member.weight * tally.shares
                else:
                    sums[positions, 0] += member.weight * tally.means[:, 0]
                    if member.is_adjusted:
                        sums[positions, 1] += member.weight * (tally.means[:, 1] - tally.means[:, 0])
                if member is self.members[0]:
                    nearest[positions], winners[positions] = tally.nearest, tally.winners

            rules = [member.rule for member in members]
            rules += [_SCATTER_RULE] * (with_scatter and classes is None and view is self.leader)
            view.tally(
                cells, own, rules, receive, [*(1 + width * member.is_adjusted for member in members), 4]
            )

        for recipe, view in self.views.items():
            add_votes(view, [member for member in self.members if member.recipe == recipe])

        is_empty, nothing = self._is_empty(cells), np.empty(0)
        if classes is not None:
            sums[is_empty] = self.prior
            is_tied = sums >= sums.max(axis=1, keepdims=True) * (1 - TIE_TOLERANCE)
            is_settled = is_tied[np.arange(count), winners] & ~is_empty & classes.nearest_wins
            predicted = np.where(is_settled, winners, is_tied.argmax(axis=1))
            return Answer(predicted, sums, nothing, nothing, nearest, is_empty)

        means, adjustments = sums.T
        adjustments = adjustments + trend * sum(member.weight * member.is_adjusted for member in self.members)
        predicted = np.where(is_empty, self.prior, (means + adjustments).clip(*self._range))
        is_clipped = (predicted != means + adjustments) & (adjustments != 0)
        restraint = np.divide(predicted - means, adjustments, out=np.ones(count), where=is_clipped)
        variances = (
            moments[:, 2:] - ((moments[:, :2] - self._centres) / self.unit) ** 2 if with_scatter else 0
        )
        scatter = self.unit * np.sqrt(np.min(variances, axis=1).clip(0)) if with_scatter else nothing
        return Answer(predicted, nothing, scatter, restraint, nearest, is_empty)

    def _is_empty(self, cells: np.ndarray) -> np.ndarray:
        first, *others = self.task.columns
        if not others and first.kind == CATEGORY and first.missing:  # then it is a level like any other
            return np.zeros(len(cells), np.bool_)
        return np.isnan(cells).all(axis=1)
