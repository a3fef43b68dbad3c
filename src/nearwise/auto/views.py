"""Training rows placed in one space, where they can be searched and can vote."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from nearwise.auto.recipes import NORMS
from nearwise.auto.space import Space
from nearwise.auto.task import Task
from nearwise.metrics.pairwise import BOOLEAN_NAMES
from nearwise.search.index import Index
from nearwise.search.settings import Settings
from nearwise.search.store import RowStore
from nearwise.tables.cells import CATEGORY
from nearwise.tables.columns import UNSEEN
from nearwise.voting.ballots import Ballots, new_box
from nearwise.voting.counts import elect, summarise
from nearwise.voting.electorate import Count, Electorate
from nearwise.voting.rules import NO_WEIGHTS, Rule
from nearwise.voting.shares import Poll


class Queries(NamedTuple):
    """Rows to predict."""

    cells: np.ndarray
    own: np.ndarray | None = None  # for each, the place of a voter to leave out, or -1
    threads: int = 1

    def part(self, block: slice) -> "Queries":
        """Some of the rows."""
        return self._replace(cells=self.cells[block], own=None if self.own is None else self.own[block])


class Tally(NamedTuple):
    """The votes on some queries under one rule."""

    shares: np.ndarray  # (queries, classes)
    winners: np.ndarray
    means: np.ndarray  # (queries, outputs that are no class)
    nearest: np.ndarray  # the distance of the nearest row


class View:
    """`rows` are the positions of the voters in the task, and `targets` holds their outputs."""

    def __init__(self, task: Task, rows: np.ndarray, targets: np.ndarray, space: Space, metric: str) -> None:
        self.task, self.rows, self.space, self.metric = task, rows, space, metric
        self.power = NORMS.get(metric, 2.0)
        self.fold = {1.0: np.add, 2.0: np.hypot}.get(self.power, np.maximum)  # joins lengths along axes
        self.detours = {
            curve.column: _detour(curve.points, self.power)
            for curve in space.curves
            if task.columns[curve.column].kind == CATEGORY and metric not in BOOLEAN_NAMES
        }
        self._spans = np.zeros(len(task.columns))  # of the curves that stop at the ends of the training range
        for curve in space.curves:
            if curve.is_bounded and not curve.period and task.columns[curve.column].kind != CATEGORY:
                span = self.fold.reduce(np.ptp(curve.points[:-1], axis=0))
                self._spans[curve.column] = self.fold(self._spans[curve.column], span)
        device = (
            "cpu" if metric == "manhattan" else task.device
        )  # a blend may hold it, and no GPU searches by it
        settings = Settings(metric, 2, None, "auto", device)
        placed = self._place(task.cells, rows, task.threads)
        self._store = RowStore(placed, settings, task.threads, next_id=len(rows), is_saved=True)
        self._electorate = Electorate(
            self._store.snapshot, targets, NO_WEIGHTS, task.classes is None, threads=task.threads
        )

    def _place(self, cells: np.ndarray, rows: np.ndarray | None, threads: int) -> np.ndarray:
        shape = len(cells if rows is None else rows), self.space.axes + bool(self.detours)
        return self.space.place(cells, rows, threads, np.zeros(shape, self.task.dtype))

    def strangers(self, cells: np.ndarray, column: int) -> np.ndarray:
        """Whether each row has a level that no training row has."""
        is_new = cells[:, column] == UNSEEN
        return is_new if self.task.columns[column].missing else is_new | np.isnan(cells[:, column])

    def place(self, cells: np.ndarray, threads: int = 1) -> np.ndarray:
        """Coordinates. Unseen levels lead out along a last axis, on which every training row is at 0."""
        placed = self._place(cells, None, threads)
        if self.detours:
            lengths = [self.strangers(cells, column) * length for column, length in self.detours.items()]
            placed[:, -1] = self.fold.reduce(lengths)
        return placed

    def lengths_outside(self, overshoots: np.ndarray) -> np.ndarray:
        """How much farther each column would take a row if its curve ran on, given `Blend.overshoots`.

        That is as far from every training row, so it is left out of the search and the vote.
        """
        return overshoots * self._spans

    def distances(self, queries: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """From each of a few rows of cells to each of a few others."""
        index = Index(self.place(cells), self.metric, n_jobs=1)
        found, places = index.query(self.place(queries), len(cells))
        return np.take_along_axis(found, np.argsort(places, axis=1), axis=1)

    def typical_distance(self, cells: np.ndarray) -> float:
        """The mean distance between two of a few rows."""
        return float(self.distances(cells, cells).sum()) / max(1, len(cells) * (len(cells) - 1))

    def poll(self, queries: Queries, rules: Sequence[Rule], count: Count, each_twin: bool) -> None:
        """Search once, and count under each rule."""
        cells, own, threads = queries
        most = len(self.rows) - (own is not None)
        rules = [rule._replace(k=min(rule.k, most)) for rule in rules]
        _, placed = self._store.prepare(self.place(cells, threads), "X", 1, threads)
        self._electorate.vote(placed, own, rules, count, threads, each_twin)

    def tally(
        self,
        queries: Queries,
        rules: Sequence[Rule],
        receive: Callable[[int, Any, Tally], None],
        outputs: Sequence[int] | None = None,
    ) -> None:
        """Hand `receive` a rule's index, some queries' positions and their votes, from any thread.

        `outputs` says how many of the voters' outputs each rule needs, if not all.
        """
        classes = self.task.classes

        def count(rule: int, positions: Any, poll: Poll, ballots: list[Ballots]) -> None:
            polled, found = len(poll.voters), poll.found
            ballots = ballots[: None if outputs is None else outputs[rule]]
            winners = np.empty(polled, np.int32)
            shares = np.zeros((polled, len(classes.weights) if classes else 0))
            if classes:
                labels, totals = ballots.pop(0), np.zeros(len(classes.weights))
                elect(poll, labels, classes, new_box(poll, labels), totals, winners, shares)
            means = np.empty((len(ballots), polled))
            for each, results in zip(ballots, means):
                summarise(poll, each, np.nan, new_box(poll, each), results)
            nearest = found.distances[found.starts + (poll.copies[found.starts] == 0)]
            receive(rule, positions, Tally(shares, winners, means.T, nearest))

        self.poll(queries, rules, count, each_twin=False)


def _detour(points: np.ndarray, power: float) -> float:
    """How far out an unseen level must go so that no level is nearer to it than to any other level."""
    levels, unseen = points[1:], points[:1]
    from_unseen = cdist(unseen, levels, "minkowski", p=power)[0]
    if len(levels) <= 512:
        farthest = cdist(levels, levels, "minkowski", p=power).max(axis=1)
    else:
        farthest = from_unseen + from_unseen.max()  # the triangle inequality
    if power == np.inf:
        return float(farthest.max())
    return float((farthest**power - from_unseen**power).clip(0).max() ** (1 / power))
