"""The training rows, and orders of the rows and columns that owe nothing to those in which they came."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nearwise.auto.columns import Column
from nearwise.runtime.threads import count_threads
from nearwise.voting.counts import Classes

_HELD_VALUES = 1 << 23  # cells of queries, or their shares of classes, that are worked on at once
_HASHED_VALUES = 1 << 18


class Task(NamedTuple):
    """What there is to learn from, and on what."""

    cells: np.ndarray
    columns: list[Column]  # those in use
    targets: np.ndarray  # float64: values, or the numbers of classes
    classes: Classes | None  # None for regression
    n_jobs: int | None
    device: str
    dtype: type = np.float64  # of coordinates
    column_order: Sequence[int] = ()  # in which learning takes the columns

    @property
    def threads(self) -> int:
        """Counted at each use, since a model may be sent to a worker or to another machine."""
        return count_threads(self.n_jobs)

    @property
    def most_queries(self) -> int:
        """How many rows to predict at once."""
        return 1 + _HELD_VALUES // max(
            16, len(self.columns), len(self.classes.weights) if self.classes else 0
        )

    def row_weights(self, rows: np.ndarray) -> np.ndarray:
        """The weight of each row's class."""
        if self.classes is None:
            return np.ones(len(rows))
        return self.classes.weights[self.targets[rows].astype(np.int64)]

    def voters(self) -> np.ndarray:
        """The rows whose class has a weight."""
        return np.flatnonzero(self.row_weights(np.arange(len(self.targets))))


def blocks(count: int, size: int) -> Iterator[slice]:
    """``range(count)`` in slices of `size`. There is always one, if only an empty one."""
    return (slice(first, first + size) for first in range(0, max(count, 1), size))


def _bits(values: np.ndarray) -> np.ndarray:
    bits = np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)  # one NaN, one zero
    return bits ^ (bits >> np.uint64(32))


def _stirred(bits: np.ndarray) -> np.ndarray:
    bits = bits * np.uint64(0x9E3779B97F4A7C15)
    return bits ^ (bits >> np.uint64(29))


def order_of_columns(task: Task) -> list[int]:
    """An order that depends on the values that each column holds or, where those are alike, on its name."""
    sums = np.zeros(len(task.columns), np.uint64)
    for rows in blocks(len(task.cells), 1 + _HASHED_VALUES // len(sums)):
        sums += _stirred(_stirred(_bits(task.cells[rows]))).sum(axis=0)
    return sorted(range(len(sums)), key=lambda at: (sums[at], task.columns[at].name))


def fingerprints(cells: np.ndarray, columns: Sequence[int], *more: np.ndarray) -> np.ndarray:
    """For each row, 64 bits that depend on its cells in `columns`, in that order, and on `more` values."""
    prints = np.zeros(len(cells), np.uint64)
    for rows in blocks(len(cells), max(1024, _HASHED_VALUES // len(columns))):
        for values in (*(cells[rows, column] for column in columns), *(each[rows] for each in more)):
            prints[rows] = _stirred(prints[rows] ^ _bits(values))
    return prints


def shuffled(task: Task, rows: np.ndarray, seed: int) -> np.ndarray:
    """The rows in a random order that depends on their values and the seed alone."""
    by_value = rows[np.argsort(fingerprints(task.cells, task.column_order, task.targets)[rows])]
    return np.random.default_rng(seed).permutation(by_value)


def centre_and_spread(values: np.ndarray) -> tuple[float, float]:
    """The mean, and the standard deviation or else 1, without overflow."""
    size = float(np.abs(values).max()) or 1.0
    shrunk = np.sort(values) / size
    return float(shrunk.mean()) * size, float(shrunk.std()) * size or 1.0
