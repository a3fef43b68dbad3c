"""The training rows, and what is to be learned from them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from nearwise.runtime import count_threads
from nearwise.tables import Column
from nearwise.voting import Classes

_HELD_VALUES = 1 << 23  # cells of queries, or their shares of classes, that are worked on at once
_FEW_ROWS, _FEW_COLUMNS = 500, 200  # below both, steps are so short that threads only queue for the GIL


class Task(NamedTuple):
    """What there is to learn from, and on what."""

    cells: np.ndarray
    columns: list[Column]  # those in use
    targets: np.ndarray  # float64: values, or the numbers of classes
    classes: Classes | None  # None for regression
    n_jobs: int | None
    device: str
    dtype: type = np.float64  # of coordinates
    # Set by `ordering.arranged`, for learning alone.
    column_order: Sequence[int] = ()
    level_ranks: Any = None  # for each category's place among the columns, the rank of each level
    class_ranks: Any = None
    # For learning what holds of new groups or later rows: each row's group, or its period.
    units: Any = None
    are_units_in_order: bool = False
    effort: float = 1.0  # scales the steps of learning
    # For each column, how far a query may lie outside its range as a matter of course, in widths of it.
    margins: Any = 0.0

    @property
    def threads(self) -> int:
        """Counted at each use, since a model may be sent to a worker or to another machine."""
        threads = count_threads(self.n_jobs)
        return 1 if len(self.cells) < _FEW_ROWS and len(self.columns) < _FEW_COLUMNS else threads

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

    def folds(self, rows: np.ndarray) -> np.ndarray:
        """A fold from 0 to 4 for each of some shuffled rows. Rows of one unit share theirs."""
        if self.units is None:
            return np.arange(len(rows)) % 5
        return np.unique(self.units[rows], return_inverse=True)[1] % 5

    def voters(self) -> np.ndarray:
        """The rows whose class has a weight."""
        return np.flatnonzero(self.row_weights(np.arange(len(self.targets))))


def blocks(count: int, size: int) -> Iterator[slice]:
    """``range(count)`` in slices of `size`. There is always one, if only an empty one."""
    return (slice(first, first + size) for first in range(0, max(count, 1), size))


def prior_of(classes: Classes, labels: np.ndarray) -> np.ndarray:
    """Each class's weighted share of some rows."""
    counts = np.bincount(labels.astype(np.int64), minlength=len(classes.weights))
    return counts * classes.weights / (counts @ classes.weights)


def centre_and_spread(values: np.ndarray) -> tuple[float, float]:
    """The mean, and the standard deviation or else 1, without overflow."""
    size = float(np.abs(values).max()) or 1.0
    shrunk = np.sort(values) / size
    return float(shrunk.mean()) * size, float(shrunk.std()) * size or 1.0
