"""The kinds of row that may come after a fit, and for each the task and the trials that stand for it."""

from typing import NamedTuple

import numpy as np

from nearwise.auto.dependence.groups import Groups
from nearwise.auto.dependence.splits import (
    FOLDS,
    Rows,
    Trial,
    group_trials,
    number_groups,
    number_periods,
    random_trials,
    time_trials,
)
from nearwise.auto.dependence.times import Times
from nearwise.auto.selection.choices import Plan
from nearwise.auto.task import Task
from nearwise.evaluation import LATER, LIKE, NEW_GROUPS

_MANY_ROWS = 5000  # from which three folds of groups are enough
_LATER_MARGIN = 0.25  # the trials look this far ahead, as a share of the past, or farther


class RowKind(NamedTuple):
    """A kind of row that may come, and how to hold out such rows."""

    name: str
    task: Task
    trials: list[Trial]
    is_found: bool = False  # and not told
    is_recognisable: bool = True  # a query shows whether it is of this kind


def kinds_to_fit(
    task: Task, rows: Rows, plan: Plan, groups: Groups | None, times: Times | None
) -> list[RowKind]:
    """Like rows come first, unless every query must be taken to be of a kind that the user has told of."""
    kinds = [_new_groups(task, rows, plan, groups)] if groups else []
    kinds += [_later(task, rows, times)] if times else []
    for kind in kinds:
        if not (kind.trials or kind.is_found):
            unit = "group" if kind.name == NEW_GROUPS else "time"
            raise ValueError(f"Nearly all the rows are of one {unit}, so too few can be held out.")
    kinds = sorted((kind for kind in kinds if kind.trials), key=lambda kind: kind.is_found)
    if any(not (kind.is_found or kind.is_recognisable) for kind in kinds):
        return kinds
    return [RowKind(LIKE, task, random_trials(task, rows, plan.is_supervised)), *kinds]


def _new_groups(task: Task, rows: Rows, plan: Plan, groups: Groups) -> RowKind:
    # A new group's name says nothing, so its column is hidden. The textbook hides none.
    can_hide = not plan.is_textbook and len(task.columns) > 1
    is_hidden = [can_hide and column.name == groups.column for column in task.columns]
    task = task._replace(
        units=number_groups(groups.numbers, rows.order),
        column_order=[at for at in task.column_order if not is_hidden[at]],
        margins=np.where(is_hidden, np.inf, 0.0),
    )
    trials = group_trials(task, rows, task.units, FOLDS if len(rows.order) < _MANY_ROWS else 3)
    return RowKind(
        NEW_GROUPS, task, trials if len(trials) > 1 else [], not groups.is_told, bool(groups.levels)
    )


def _later(task: Task, rows: Rows, times: Times) -> RowKind:
    periods = number_periods(times.values, rows.order)
    task = task._replace(units=periods, are_units_in_order=True, margins=_LATER_MARGIN)
    return RowKind(LATER, task, time_trials(task, rows, periods), not times.is_told, bool(times.columns))
