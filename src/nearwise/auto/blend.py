"""A weighted mean of a few votes, each with its own space, k and weighting."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from nearwise.auto.embedding.base import Embedding
from nearwise.auto.embedding.recipes import Recipe
from nearwise.auto.task import Task, blocks, centre_and_spread, prior_of
from nearwise.auto.trend import Trend, tilted
from nearwise.auto.views import Queries, View, Votes
from nearwise.search import TIE_TOLERANCE
from nearwise.tables import CATEGORY
from nearwise.voting import Classes, Rule

# The neighbourhood whose scatter sets an interval's width. It is the same whatever k is chosen, so that
# widths calibrated on one blend hold for another.
_SCATTER_RULE = Rule(20, "triangular")
_FARTHEST = 1e6  # widths of a range, outside it


class Member(NamedTuple):
    """One vote, and its weight in a blend."""

    recipe: Recipe
    rule: Rule
    is_adjusted: bool
    weight: float = 1.0

    def alone(self) -> "Member":
        """In the same space, a vote of the nearest row and of those as near."""
        return Member(self.recipe, Rule(1, "uniform"), False)


class Answer(NamedTuple):
    """What a blend says of some queries."""

    predicted: np.ndarray  # values, or the numbers of classes
    shares: np.ndarray  # (queries, classes), if they were asked for
    scatter: np.ndarray  # of the neighbours' targets, for regression
    restraint: np.ndarray  # the part of the adjustment that keeps the value within the training range
    nearest: np.ndarray  # the distance of the nearest row, in the leading view
    is_empty: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Answer"]) -> "Answer":
        """The answers to several batches, end to end."""
        return cls(*map(np.concatenate, zip(*parts)))

    def part(self, some: Any) -> "Answer":
        """The answers to some of the queries."""
        return Answer(*(each[some] if len(each) else each for each in self))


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
        spaces: Mapping[Recipe, Embedding],
        trend: Trend | None,
    ) -> None:
        if task.classes and not any(member.is_adjusted for member in members):
            trend = None  # for regression it still narrows the scatter
        if trend is None and any(member.is_adjusted for member in members):
            raise ValueError("An adjusted vote needs a trend.")
        self.task, self.rows, self.members, self.trend = task, rows, list(members), trend
        self.spaces = {member.recipe: spaces[member.recipe] for member in members}
        lows, highs = np.fmin.reduce(task.cells), np.fmax.reduce(task.cells)
        with np.errstate(invalid="ignore"):
            margins = np.nan_to_num(task.margins * (highs - lows), posinf=np.inf)
        self.lows, self.highs = lows - margins, highs + margins
        outputs = outputs_of(task, rows, trend)
        if task.classes is None:
            self.target_range = outputs[:, 0].min(), outputs[:, 0].max()
            self._centres, spreads = np.transpose([centre_and_spread(output) for output in outputs.T])
            self.prior: Any
            self.prior, self.unit = self._centres[0], spreads[0]
            # The mean squares give the scatter.
            outputs = np.hstack([outputs, ((outputs - self._centres) / self.unit) ** 2])
        else:
            self.prior = prior_of(task.classes, outputs[:, 0])
        self.views = {
            recipe: View(task, rows, outputs, space, recipe.metric) for recipe, space in self.spaces.items()
        }
        self.leader = self.views[members[0].recipe]

    def __getstate__(self) -> tuple[Any, ...]:
        return self.task, self.rows, self.members, list(self.spaces.items()), self.trend

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        task, rows, members, spaces, trend = state
        Blend.__init__(self, task, rows, members, dict(spaces), trend)

    def revoted(self, member: Member) -> "Blend":
        """One vote in place of this blend's, in a view that the two then share."""
        blend, recipe = object.__new__(Blend), member.recipe
        vars(blend).update(vars(self), members=[member], trend=None if self.task.classes else self.trend)
        blend.spaces, blend.views, blend.leader = (
            {recipe: self.spaces[recipe]},
            {recipe: self.views[recipe]},
            self.views[recipe],
        )
        return blend

    def left_out(self, rows: np.ndarray, threads: int = 1) -> Queries:
        """Training rows as queries, each left out of its own vote."""
        places = np.searchsorted(self.rows, rows).clip(max=len(self.rows) - 1)  # the voters are sorted
        own = np.where(self.rows[places] == rows, places, -1)
        return Queries(self.task.cells[rows], own if own.max(initial=-1) >= 0 else None, threads)

    def overshoots(self, cells: np.ndarray) -> np.ndarray:
        """How far each number or date lies outside the training range, in widths of that range."""
        is_measured = np.array([column.kind != CATEGORY for column in self.task.columns]) & (
            self.lows < self.highs
        )
        beyond = np.fmax(np.abs(cells - cells.clip(self.lows, self.highs)), 0)
        with np.errstate(over="ignore"):
            return (beyond / np.where(is_measured, self.highs - self.lows, np.inf)).clip(max=_FARTHEST)

    def answer(self, queries: Queries, with_shares: bool = False, with_scatter: bool = False) -> Answer:
        """Predict, with one search in each view for each block of queries."""
        count, classes = len(queries.cells), self.task.classes
        shares = np.empty((count, len(classes.weights) if classes and with_shares else 0))
        parts = []
        for block in blocks(count, self.task.most_queries):
            some = queries.part(block)
            part = self._elect(some, classes) if classes else self._average(some, with_scatter)
            shares[block] = part.shares[:, : shares.shape[1]]
            outside = np.flatnonzero(((some.cells < self.lows) | (some.cells > self.highs)).any(axis=1))
            lengths = self.leader.lengths_outside(self.overshoots(some.cells[outside]))
            part.nearest[outside] = self.leader.add_lengths(
                part.nearest[outside], self.leader.add_lengths.reduce(lengths, axis=1)
            )
            parts.append(part._replace(shares=np.empty(0)))
        return Answer.joined(parts)._replace(shares=shares)

    def _elect(self, queries: Queries, classes: Classes) -> Answer:
        count, trend = len(queries.cells), self._trend_at(queries)
        shares, nearest = np.zeros((count, len(classes.weights))), np.empty(count)
        winners = np.empty(count, np.int64)

        def add(member: Member, positions: Any, votes: Votes) -> None:
            own = tilted(votes.shares, trend[positions], votes.means) if member.is_adjusted else votes.shares
            shares[positions] += member.weight * own
            if member is self.members[0]:
                nearest[positions], winners[positions] = votes.nearest, votes.winners

        self._tally(queries, self.members, add, lambda member: 1 + len(classes.weights) * member.is_adjusted)
        is_empty = self._is_empty(queries.cells)
        shares[is_empty] = self.prior
        is_tied = shares >= shares.max(axis=1, keepdims=True) * (1 - TIE_TOLERANCE)
        is_settled = is_tied[np.arange(count), winners] & ~is_empty & classes.nearest_wins
        predicted = np.where(is_settled, winners, is_tied.argmax(axis=1))
        return Answer(predicted, shares, np.empty(0), np.empty(0), nearest, is_empty)

    def _average(self, queries: Queries, with_scatter: bool) -> Answer:
        count = len(queries.cells)
        (means, adjustments, nearest), scatter = np.zeros((3, count)), np.empty(count * with_scatter)
        scatterer = self.members[0]._replace(rule=_SCATTER_RULE)

        def add(member: Member, positions: Any, votes: Votes) -> None:
            if member is scatterer:  # the lesser of the scatters of the targets and of what the trend leaves
                variances = votes.means[:, 2:] - ((votes.means[:, :2] - self._centres) / self.unit) ** 2
                scatter[positions] = self.unit * np.sqrt(variances.min(axis=1).clip(0))
                return
            means[positions] += member.weight * votes.means[:, 0]
            if member.is_adjusted:
                adjustments[positions] += member.weight * (votes.means[:, 1] - votes.means[:, 0])
            if member is self.members[0]:
                nearest[positions] = votes.nearest

        members = [*self.members, scatterer] if with_scatter else self.members
        self._tally(
            queries, members, add, lambda member: 4 if member is scatterer else 1 + member.is_adjusted
        )
        adjustments += self._trend_at(queries) * sum(each.weight * each.is_adjusted for each in self.members)
        is_empty = self._is_empty(queries.cells)
        predicted = np.where(is_empty, self.prior, (means + adjustments).clip(*self.target_range))
        is_clipped = (predicted != means + adjustments) & (adjustments != 0)
        restraint = np.divide(predicted - means, adjustments, out=np.ones(count), where=is_clipped)
        return Answer(predicted, np.empty((count, 0)), scatter, restraint, nearest, is_empty)

    def _tally(
        self,
        queries: Queries,
        members: Sequence[Member],
        receive: Callable[[Member, Any, Votes], None],
        outputs: Callable[[Member], int],
    ) -> None:
        """Hand `receive` each member's votes, on as many of the voters' outputs as it needs."""
        for recipe, view in self.views.items():
            own = [member for member in members if member.recipe == recipe]

            def deliver(rule: int, positions: Any, votes: Votes, own: list[Member] = own) -> None:
                receive(own[rule], positions, votes)

            view.votes(queries, [member.rule for member in own], deliver, [*map(outputs, own)])

    def _trend_at(self, queries: Queries) -> Any:
        return self.trend.at(queries.cells, threads=queries.threads) if self.trend else 0.0

    def _is_empty(self, cells: np.ndarray) -> np.ndarray:
        first, *others = self.task.columns
        if not others and first.kind == CATEGORY and first.missing:  # then it is a level like any other
            return np.zeros(len(cells), np.bool_)
        return np.isnan(cells).all(axis=1)
