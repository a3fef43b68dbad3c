"""The one interface of a learned space: rows in, points out, saved as arrays."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from nearwise.runtime import read_only, run_each, split
from nearwise.tables import Column

_BLOCK_VALUES = 1 << 18


class Embedding(ABC):
    """A subclass needs a `kind`, its `axes`, and the three abstract methods.

    Votes, explanations, importances and the model file then work. The other methods have defaults.
    """

    kind: ClassVar[str]  # its name in the model file
    axes: int
    row_cost = 1000.0  # estimated nanoseconds to place a row

    @abstractmethod
    def points(self, cells: np.ndarray) -> np.ndarray:
        """The coordinates of a block of rows. Each row's must be the same to the last bit in any block."""

    @abstractmethod
    def export(self) -> Any:
        """Arrays and plain values, for the model file."""

    @classmethod
    @abstractmethod
    def restore(cls, state: Any) -> Self:
        """The inverse of `export`. The state comes from a file, so check whatever a kernel will index by."""

    @staticmethod
    def of_kind(kind: str) -> type["Embedding"]:
        return {each.kind: each for each in Embedding.__subclasses__()}[kind]

    def place(
        self, cells: np.ndarray, rows: np.ndarray | None = None, threads: int = 1, out: Any = None
    ) -> np.ndarray:
        """The coordinates of some rows, or of all."""
        count = len(cells if rows is None else rows)
        out = np.empty((count, self.axes)) if out is None else out
        limit = float(np.finfo(out.dtype).max) ** 0.45  # so that squares stay finite

        def place_block(block: slice) -> None:
            some = cells[block if rows is None else rows[block]]
            placed = self.points(read_only(np.ascontiguousarray(some, np.float64)))
            out[block, : self.axes] = placed.clip(-limit, limit) if out.dtype == np.float32 else placed

        most = 1 + _BLOCK_VALUES // max(self.axes, cells.shape[1])
        run_each(place_block, split(count, self.row_cost, threads, most=most), threads)
        return out

    def column_gaps(self, origins: np.ndarray, cells: np.ndarray, add_lengths: np.ufunc) -> np.ndarray:
        """How far each column alone puts each row of `cells` from its origin. One origin may serve all."""
        start, gaps = self.place(origins), np.empty(cells.shape)
        for column in range(cells.shape[1]):
            moved = np.array(np.broadcast_to(origins, cells.shape))
            moved[:, column] = cells[:, column]
            gaps[:, column] = add_lengths.reduce(np.abs(self.place(moved) - start), axis=1)
        return gaps

    def spans(self, columns: Sequence[Column], add_lengths: np.ufunc) -> np.ndarray:
        """For each number that moves a row no farther past the training range, how far it does across it."""
        return np.zeros(len(columns))

    def unseen_offsets(self, columns: Sequence[Column], power: float) -> dict[int, float]:
        """For each category, how far out on an axis of its own a level that was never seen must go."""
        return {}

    def scaled(self, cells: np.ndarray, columns: Sequence[Column]) -> dict[str, list[float]] | None:
        """Each number as it was scaled, if each has an axis of its own."""
        return None
