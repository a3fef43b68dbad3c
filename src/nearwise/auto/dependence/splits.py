"""Dealing the rows into trials, in such a way that the held-out rows are like one kind of row to come.

Every split is of the originals. A copy votes if its original does, and does nothing else.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from nearwise.auto.task import Task

FOLDS, LARGEST_FOLD = 5, 5000  # the latter in rows
_ENOUGH_SCORED = 2000  # rows
_MOST_HELD = 1200  # rows of one trial's groups or period
_MOST_SHARES = 1 << 22  # of the scoring rows of one trial in all the classes
_PERIODS, _CUTS, _HORIZON = 10, (4, 6, 8), 2  # in tenths of the rows


class Rows(NamedTuple):
    """The rows that have a vote."""

    order: np.ndarray  # the originals, shuffled
    originals: np.ndarray  # for each row of the task, the row that it is a copy of, or itself

    def with_copies(self, some: np.ndarray) -> np.ndarray:
        """Some originals and their copies, sorted."""
        is_among = np.zeros(len(self.originals), np.bool_)
        is_among[some] = True
        return np.flatnonzero(is_among[self.originals])


class Trial(NamedTuple):
    """Positions of rows. Nothing that is learned or chosen for a trial has seen its `scoring` rows."""

    learning: np.ndarray
    choosing: np.ndarray  # if these are the scoring rows, they choose for the other trials
    scoring: np.ndarray
    voting: np.ndarray  # sorted


def random_trials(task: Task, rows: Rows, is_supervised: bool) -> list[Trial]:
    """Of five folds, three are learned from, one chooses and one scores. A small table rotates them."""
    order = rows.order
    if len(order) < FOLDS:
        return []
    # Each class is dealt evenly.
    classes = task.class_ranks[task.targets[order].astype(np.int64)] if task.classes else np.zeros(len(order))
    folds = np.empty(len(order), np.int8)
    folds[np.argsort(classes, kind="stable")] = np.arange(len(order)) % FOLDS
    trials = []
    for turn in range(min(FOLDS, -(-_ENOUGH_SCORED * FOLDS // len(order)))):
        scoring = np.flatnonzero(folds == turn)[: _most_scored(task)]
        choosing = np.flatnonzero(folds == (turn + 1) % FOLDS)[:LARGEST_FOLD]
        rest = np.delete(order, scoring)
        if is_supervised:
            learning = np.delete(order, np.append(scoring, choosing))
            trials.append(Trial(learning, order[choosing], order[scoring], rows.with_copies(rest)))
        else:
            trials.append(Trial(rest, rest[:LARGEST_FOLD], order[scoring], rows.with_copies(rest)))
    return trials


def number_groups(values: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Each row's group, numbered from the largest down, and otherwise at random. A NaN is a group of one."""
    _, firsts, numbers, sizes = np.unique(
        values[order], return_index=True, return_inverse=True, return_counts=True, equal_nan=False
    )
    groups = np.zeros(len(values), np.int64)
    groups[order] = np.argsort(np.lexsort((firsts, -sizes)))[numbers]
    return groups


def group_trials(task: Task, rows: Rows, groups: np.ndarray, folds: int) -> list[Trial]:
    """Each holds out whole groups."""
    dealt = groups[rows.order] % folds
    return _held_out(task, rows, ((dealt != fold, dealt == fold) for fold in range(folds)))


def number_periods(times: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Each row's tenth of the table, in order of time. Equal times share one, and unknown ones come first."""
    times = np.nan_to_num(times, nan=-np.inf)
    known = np.sort(times[order])
    return np.searchsorted(known, times).clip(max=len(known) - 1) * _PERIODS // len(known)


def time_trials(task: Task, rows: Rows, periods: np.ndarray) -> list[Trial]:
    """Each learns from the past, and holds out the fifth of the rows that came next."""
    periods = periods[rows.order]
    present = np.unique(periods)
    cuts = np.unique(present[np.searchsorted(present, _CUTS).clip(max=len(present) - 1)]).tolist()
    ends = [*cuts[1:], _PERIODS]
    trials = _held_out(
        task,
        rows,
        (
            (periods < cut, (cut <= periods) & (periods < min(end, cut + _HORIZON)))
            for cut, end in zip(cuts, ends)
        ),
    )
    if len(trials) == 1 and len(held := trials[0].scoring) > 1:  # there is no other trial to choose for it
        return [trials[0]._replace(choosing=held[::2], scoring=held[1::2])]
    return trials


def _held_out(task: Task, rows: Rows, sides: Iterable[tuple[np.ndarray, np.ndarray]]) -> list[Trial]:
    trials = []
    for is_learned, is_held in sides:
        learning, held = (
            rows.order[is_learned],
            rows.order[is_held][: min(_MOST_HELD, _most_scored(task))],
        )
        if len(learning) > 1 and len(held):
            trials.append(Trial(learning, held, held, rows.with_copies(learning)))
    return trials


def _most_scored(task: Task) -> int:
    return min(LARGEST_FOLD, _MOST_SHARES // (len(task.classes.weights) if task.classes else 1))
