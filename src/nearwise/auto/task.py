"""The training rows, and an order of them that owes nothing to the order in which they came."""

from typing import NamedTuple

import numpy as np

from nearwise.auto.columns import Column
from nearwise.voting.counts import Classes


class Task(NamedTuple):
    cells: np.ndarray
    columns: list[Column]  # those in use
    targets: np.ndarray  # float64: values, or the numbers of classes
    classes: Classes | None  # None for regression
    dtype: type  # of coordinates
    threads: int
    device: str

    def row_weights(self, rows: np.ndarray) -> np.ndarray:
        if self.classes is None:
            return np.ones(len(rows))
        return self.classes.weights[self.targets[rows].astype(np.int64)]

    def voters(self) -> np.ndarray:
        """The rows whose class has a weight."""
        return np.flatnonzero(self.row_weights(np.arange(len(self.targets))))


def fingerprints(cells: np.ndarray, columns: list[Column], *more: np.ndarray) -> np.ndarray:
    """For each row, 64 bits that depend on its cells and `more` values, and not on the columns' order."""
    prints, by_name = np.zeros(len(cells), np.uint64), np.argsort([column.name for column in columns])
    for first in range(0, len(prints), 8192):
        rows = slice(first, first + 8192)
        block, values = prints[rows], np.vstack([cells[rows].T[by_name], *(each[rows] for each in more)])
        for bits in np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64):  # one NaN, one zero
            block ^= bits ^ (bits >> np.uint64(32))
            block *= np.uint64(0x9E3779B97F4A7C15)
            block ^= block >> np.uint64(29)
    return prints


def shuffled(task: Task, rows: np.ndarray, seed: int) -> np.ndarray:
    """The rows in a random order that depends on their values and the seed alone."""
    by_value = rows[np.argsort(fingerprints(task.cells, task.columns, task.targets)[rows])]
    return np.random.default_rng(seed).permutation(by_value)


def centre_and_spread(values: np.ndarray) -> tuple[float, float]:
    """The mean, and the standard deviation or else 1, without overflow."""
    size = float(np.abs(values).max()) or 1.0
    shrunk = np.sort(values) / size
    return float(shrunk.mean()) * size, float(shrunk.std()) * size or 1.0
