"""Sending each query to the vote and the interval that were tried on rows of its kind."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearwise.auto.blend import Answer, Blend
from nearwise.auto.diagnostics.domain import Domain
from nearwise.auto.diagnostics.intervals import Calibration, extrapolation_doubt
from nearwise.auto.selection.scoring import Goal
from nearwise.auto.shrinkage import Shrinkage
from nearwise.auto.task import blocks
from nearwise.auto.views import Queries
from nearwise.evaluation import LATER, LIKE, NEW_GROUPS, UNLIKE, Assessment

COPY = "copy"  # a kind of row that users see as one like the training rows


class Fitted(NamedTuple):
    """What it takes to predict and explain one kind of row."""

    kind: str
    blend: Blend
    shrinkage: Shrinkage
    calibration: Calibration
    domain: Domain
    importances: np.ndarray  # of the columns in use
    beyond: float = 0.0  # for unlike rows, the distance from the nearest row past which this applies


class Router(NamedTuple):
    """Where several of `fits` suit a row, the last of them predicts it.

    The first suits every row. Those for copies and unlike rows refine the one for like rows, and share its
    views. The others, for new groups and later rows, come from the highest score down.
    """

    fits: list[Fitted]
    main: int  # the fit that the model's attributes describe
    goal: Goal
    group_levels: tuple[str, ...]  # without them, every row is taken to be of a new group
    time_columns: dict[str, str]  # the kind of each; without them, every row is taken to be later
    last_time: float
    unlike_share: float = 0.0  # of ordinary rows, that are taken for unlike ones

    def predict(self, queries: Queries, with_shares: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Values or the numbers of classes; and the classes' shares, if they are asked for."""
        count, classes = len(queries.cells), self.fits[0].blend.task.classes
        predicted, shares = (
            np.empty(count),
            np.empty((count, len(classes.weights) if classes and with_shares else 0)),
        )
        for places, _, answer in self.answers(queries):
            predicted[places], shares[places] = answer.predicted, answer.shares[:, : shares.shape[1]]
        return predicted, shares

    def assess(self, queries: Queries, coverage: float) -> Assessment:
        """With classes by number."""
        count, task = len(queries.cells), self.fits[0].blend.task
        (predicted, nearest), (is_far, is_empty) = np.empty((2, count)), np.empty((2, count), np.bool_)
        pairs = np.empty((count, len(task.classes.weights) if task.classes else 2))
        kinds = np.full(count, NEW_GROUPS)  # the longest name sets the width
        for places, fitted, answer in self.answers(queries, with_scatter=True):
            cells = queries.cells[places]
            predicted[places], nearest[places], is_empty[places] = (
                answer.predicted,
                answer.nearest,
                answer.is_empty,
            )
            is_far[places], kinds[places] = (
                fitted.domain.is_far(cells, answer),
                LIKE if fitted.kind == COPY else fitted.kind,
            )
            if task.classes:
                pairs[places] = answer.shares
            else:
                doubt = extrapolation_doubt(fitted.blend, cells, fitted.importances)
                pairs[places] = fitted.calibration.intervals(answer, coverage, task.targets, doubt)
        shares, interval = (pairs, None) if task.classes else (None, pairs)
        return Assessment(predicted, shares, interval, is_far, is_empty, nearest, kinds)

    def answers(
        self, queries: Queries, with_scatter: bool = False
    ) -> Iterator[tuple[np.ndarray, Fitted, Answer]]:
        """The places of some queries, the fit that suits them, and its answer, until all have had one."""
        for block in blocks(len(queries.cells), self.fits[0].blend.task.most_queries):
            some = queries.part(block)
            for places, fitted in self._split(self._by_keys(some)):
                own = some if len(places) == len(some.cells) else some.part(places)
                voted = fitted.blend.answer(own, True, with_scatter)
                closer = (
                    self._split(self._by_distance(voted))
                    if fitted.kind == LIKE
                    else [(np.arange(len(places)), fitted)]
                )
                for among, refined in closer:
                    answer = voted if len(among) == len(places) else voted.part(among)
                    if refined.kind == COPY:
                        answer = refined.blend.answer(own.part(among), True, with_scatter)
                    answer = self.goal.decide(refined.shrinkage.apply(answer, refined.blend.prior))
                    yield block.start + places[among], refined, answer

    def _split(self, numbers: np.ndarray) -> list[tuple[np.ndarray, Fitted]]:
        return [((numbers == at).nonzero()[0], self.fits[at]) for at in np.bincount(numbers).nonzero()[0]]

    def _by_keys(self, queries: Queries) -> np.ndarray:
        numbers = np.zeros(len(queries.cells), np.int64)
        for at, fitted in enumerate(self.fits):
            if fitted.kind in (NEW_GROUPS, LATER):
                suits = queries.is_new_group if fitted.kind == NEW_GROUPS else queries.is_later
                numbers[... if suits is None else suits] = at
        return numbers

    def _by_distance(self, answer: Answer) -> np.ndarray:
        numbers = np.zeros(len(answer.nearest), np.int64)
        for at, fitted in enumerate(self.fits):
            if fitted.kind in (COPY, UNLIKE):
                suits = answer.nearest == 0 if fitted.kind == COPY else answer.nearest > fitted.beyond
                numbers[suits & ~answer.is_empty] = at
        return numbers
