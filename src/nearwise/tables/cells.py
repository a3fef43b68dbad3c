"""One column of a table, as float64."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

NUMBER, BOOLEAN, DATE, CATEGORY = "number", "boolean", "date", "category"
TEXT = "text"  # held like a category, until it is known what the words stand for

MICROSECONDS_A_DAY = 86_400e6


class Cells(NamedTuple):
    """A date counts days from 1970, a category is a position in `labels`, and NaN is empty."""

    kind: str
    values: np.ndarray
    labels: Sequence[str] = ()

    def raw(self) -> np.ndarray:
        """The values as a user would know them."""
        if self.kind == NUMBER:
            return self.values
        if self.kind == DATE:
            return np.round(self.values * MICROSECONDS_A_DAY).astype("datetime64[us]")
        labels = (False, True) if self.kind == BOOLEAN else self.labels
        return np.array([*labels, None], object)[self._positions()]

    def counts(self) -> np.ndarray:
        """How many cells have each label."""
        return np.bincount(self._positions() + 1, minlength=len(self.labels) + 1)[1:]

    def translated(self, kind: str, meanings: Any, labels: Sequence[str] = ()) -> "Cells":
        """With each label replaced by its meaning, a number."""
        return Cells(kind, np.append(meanings, np.nan)[self._positions()], labels)

    def relabelled(self, kind: str, labels: Sequence[str | None]) -> "Cells":
        """With each label replaced by another, or by None for an empty cell."""
        distinct = sorted({label for label in labels if label is not None})
        positions: dict[str | None, int] = {label: at for at, label in enumerate(distinct)}
        return self.translated(kind, [positions.get(label, np.nan) for label in labels], distinct)

    def as_text(self) -> "Cells":
        """With a label for each distinct value."""
        if self.kind in (TEXT, CATEGORY):
            return self
        distinct, positions = np.unique(self.values, return_inverse=True)
        values = self._replace(values=distinct).raw().tolist()
        labels = [None if is_null(value) else label_of(value) for value in values]
        return Cells(TEXT, positions * 1.0).relabelled(TEXT, labels)

    def _positions(self) -> np.ndarray:
        return np.where(np.isnan(self.values), -1, self.values).astype(np.int64)


def is_null(value: Any) -> bool:
    """Whether a cell is empty, as any of the frame libraries spells that."""
    if isinstance(value, str):
        return not value
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def label_of(value: Any) -> str:
    """1 and 1.0 are one level, since a column of integers turns to floats when a cell is empty."""
    return str(int(value)) if isinstance(value, float | np.floating) and value.is_integer() else str(value)


def as_python(values: np.ndarray) -> list[Any]:
    """With None for an empty cell, and ISO text for a date."""
    if values.dtype.kind == "M":
        return [None if text == "NaT" else text for text in np.datetime_as_string(values, "auto").tolist()]
    return [None if value != value else value for value in values.tolist()]
