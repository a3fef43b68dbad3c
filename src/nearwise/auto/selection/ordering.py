"""Orders of the rows, columns and levels that depend on what the table holds, and not on how it was written.

Folds, batches and random codes follow these orders, so a model does not change when rows or columns
are moved, or when columns, levels or classes are spelled another way.
"""

from collections.abc import Iterable

import numpy as np

from nearwise.auto.task import Task
from nearwise.tables import CATEGORY

_SALT = np.uint64(0x9E3779B97F4A7C15)


def arranged(task: Task, seed: int) -> tuple[Task, np.ndarray]:
    """The task with its orders and ranks, and its voters in a random order.

    Names decide only between columns or levels that the table's contents do not tell apart.
    """
    last = len(task.columns)  # the targets count as one more column
    levels = {at: len(column.levels) for at, column in enumerate(task.columns) if column.kind == CATEGORY}
    if task.classes:
        levels[last] = len(task.classes.weights)

    def cells(at: int, meanings: dict[int, np.ndarray]) -> np.ndarray:
        """A column's values, with each level, and last the empty one, replaced by its meaning."""
        values = task.targets if at == last else task.cells[:, at]
        if at not in levels:
            return values
        numbers = np.nan_to_num(values, nan=levels[at]).astype(np.int64)
        return meanings[at][numbers] if at in meanings else numbers

    # Sums owe nothing to order. A level is known at first by its number of rows, and then by their contents.
    counts = {at: np.bincount(cells(at, {})) for at in levels}
    contents = np.zeros(len(task.cells), np.uint64)
    for at in range(last + 1):
        bits = _stirred(_bits(cells(at, counts)))
        contents += _stirred(bits ^ bits.sum())
    contents = _stirred(contents)
    ranks = {at: _ranks(cells(at, {}), count, contents) for at, count in levels.items()}
    keys = [_stirred(_stirred(_bits(cells(at, ranks))) ^ contents).sum() for at in range(last)]
    columns = sorted(range(last), key=lambda at: (keys[at], task.columns[at].name))

    rows, prints = task.voters(), fingerprints(cells(at, ranks) for at in (*columns, last))
    order = np.random.default_rng(seed).permutation(rows[np.argsort(prints[rows])])
    class_ranks = ranks.pop(last)[:-1] if task.classes else None
    return task._replace(column_order=columns, level_ranks=ranks, class_ranks=class_ranks), order


def fingerprints(columns: Iterable[np.ndarray], earlier: np.ndarray | None = None) -> np.ndarray:
    """For each row, 64 bits that depend on its values in these columns, in order, after `earlier` ones."""
    prints = np.zeros(1, np.uint64) if earlier is None else earlier
    for values in columns:
        prints = _stirred(prints ^ _bits(values))
    return prints


def _ranks(numbers: np.ndarray, count: int, contents: np.ndarray) -> np.ndarray:
    """The place of each of `count` levels in the order of their rows' contents. The empty one stays last."""
    sums = np.zeros(count + 1, np.uint64)
    np.add.at(sums, numbers, contents)
    return np.append(np.argsort(np.argsort(sums[:count], kind="stable")), count)


def _bits(values: np.ndarray) -> np.ndarray:
    values = values + 0.0  # one zero
    values[np.isnan(values)] = np.inf  # and one NaN
    bits = values.view(np.uint64)
    return bits ^ (bits >> np.uint64(32))


def _stirred(bits: np.ndarray) -> np.ndarray:
    bits = bits + _SALT
    bits *= _SALT
    bits ^= bits >> np.uint64(29)
    return bits
