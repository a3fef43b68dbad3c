"""Telling copies of a row from rows that are equal by chance.

A copy must never be held out from its original. A row that is equal by chance must, since the rows that
come next will find their equals too.
"""

import numpy as np

from nearwise.auto.selection.ordering import fingerprints
from nearwise.auto.task import Task

_FEWEST_SETS, _MOST_TIMES = 20, 5  # to take a whole table as repeated
_LARGEST_SET = 20  # rows, or a hundredth of the table; more are a common case, such as a row of zeros


def find_originals(task: Task, order: np.ndarray) -> np.ndarray:
    """For each row, the row that it is a copy of, or itself. Originals come first in `order`."""
    originals = np.arange(len(task.cells))
    inputs = fingerprints(task.cells[order, at] for at in range(len(task.columns)))
    _, firsts, sets, sizes = np.unique(
        fingerprints([task.targets[order]], inputs),
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    if len(sizes) == len(order):
        return originals
    # A table that was joined to itself has a multiple of each row, however many were equal by chance.
    times = int(np.gcd.reduce(sizes))
    times = times if len(sizes) >= _FEWEST_SETS and times <= _MOST_TIMES else 1
    are_copies = _are_too_many(task, order[firsts], inputs[firsts], sizes // times)

    by_set = np.argsort(sets, kind="stable")
    places = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)  # within each set
    back = np.where(are_copies[sets[by_set]], places, places % times)
    originals[order[by_set]] = order[by_set[np.arange(len(order)) - back]]
    return originals


def _are_too_many(task: Task, rows: np.ndarray, inputs: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Whether each set of equal rows is among sets that are far larger than chance would make them.

    `rows` has one row of each set, and `inputs` its fingerprint without the target.
    """
    count = sizes.sum()

    def alike(values: np.ndarray) -> np.ndarray:
        numbers = np.unique(values, return_inverse=True)[1]
        return np.bincount(numbers, sizes)[numbers]

    # Two guesses at how many equals a row has by chance. One takes the columns as independent. The other
    # goes by the rows with the same inputs and another target, which are no copies.
    log_chance = np.log10(count) + sum(
        np.log10(alike(task.cells[rows, at]) / count) for at in task.column_order
    )
    share = (alike(task.targets[rows]) - sizes + 1) / count
    if_independent = 10.0**log_chance * share
    by_other_targets = (alike(inputs) - sizes) * share / (1 - share).clip(1 / count)

    is_small = sizes <= max(_LARGEST_SET, count / 100)
    strata = (np.floor(log_chance).clip(-3, 1) + 3).astype(np.int64)
    seen, independent, others = (
        np.bincount(strata, each * sizes * is_small) for each in (sizes - 1, if_independent, by_other_targets)
    )
    return is_small & (seen > np.maximum(3 * independent, 10 * others))[strata]
