"""Reading a column as a given kind, or saying which cell stands in the way."""

from collections.abc import Collection
from enum import Enum

import numpy as np

from nearwise.runtime import quoted
from nearwise.search import LARGEST_VALUE
from nearwise.tables.cells import BOOLEAN, CATEGORY, DATE, NUMBER, TEXT, Cells
from nearwise.tables.dates import parse_counted_date, parse_date
from nearwise.tables.numbers import parse_number
from nearwise.tables.spelling import LIKELY_POINT, Spelling, is_missing

_NOUNS = {NUMBER: "a number", DATE: "a date", BOOLEAN: "true or false"}
_TRUTHS = dict.fromkeys(["true", "yes", "t", "y", "1", "1.0"], 1.0)
_TRUTHS |= dict.fromkeys(["false", "no", "f", "n", "0", "0.0"], 0.0)


class Fault(Enum):
    """What can be wrong with a cell. The value is the way out in Python; the commands have their own."""

    STRAY = "Correct it or make it empty. To fit on such a column as it is, name it in categorical=."
    TOO_LARGE = "Distances need finite values."
    DECIMAL_MARK = "Convert the column to numbers."
    DATE_ORDER = "Convert the column to dates."


class CellError(ValueError):
    """Cells that cannot be read. `rows` are their positions, and `value` is the first one's."""

    def __init__(self, column: str, rows: np.ndarray, value: object, complaint: str, fault: Fault) -> None:
        super().__init__(column, rows, value, complaint, fault)
        self.column, self.rows, self.value, self.complaint, self.fault = column, rows, value, complaint, fault

    def described(self, place: str) -> str:
        more = f" ({len(self.rows) - 1:,} more in this column)" if len(self.rows) > 1 else ""
        return f"In {place}, column {quoted(self.column)}{more}: {quoted(self.value)} {self.complaint}."

    def __str__(self) -> str:
        return f"{self.described(f'row {self.rows[0]}')} {self.fault.value}"


def convert(cells: Cells, kind: str, name: str, spelling: Spelling) -> Cells:
    """The cells of the column `name` as numbers, dates, booleans or categories."""
    cells = without_missing(cells, spelling.missing)
    if kind == CATEGORY:
        return cells.as_text()._replace(kind=kind)
    if cells.kind != kind and (cells.kind, kind) != (BOOLEAN, NUMBER):
        cells = without_missing(_Words(cells.as_text(), name).read(kind, spelling), spelling.missing)
    if (is_beyond := np.abs(cells.values) > LARGEST_VALUE).any():
        rows = np.flatnonzero(is_beyond)
        raise CellError(name, rows, cells.values[rows[0]], "is infinite or nearly so", Fault.TOO_LARGE)
    return cells._replace(kind=kind)


def without_missing(cells: Cells, words: Collection[str]) -> Cells:
    """With empty cells in place of blank text, and of the user's own `words` for "no value"."""
    if cells.kind in (TEXT, CATEGORY):
        if not words and not any(map(str.isspace, cells.labels)):
            return cells
        is_kept = [not label.isspace() and label.strip().lower() not in words for label in cells.labels]
        return cells.relabelled(
            cells.kind, [label if kept else None for label, kept in zip(cells.labels, is_kept)]
        )
    if not words or cells.kind == BOOLEAN:
        return cells
    values = [(parse_number if cells.kind == NUMBER else parse_date)(word)[0] for word in words]
    return cells._replace(values=np.where(np.isin(cells.values, values), np.nan, cells.values))


class _Words:
    """A column of text. Each distinct word is read once."""

    def __init__(self, cells: Cells, name: str) -> None:
        self._cells, self._words, self._name = cells, cells.labels, name

    def read(self, kind: str, spelling: Spelling) -> Cells:
        if kind == NUMBER:
            values = self._numbers(spelling.decimals.get(self._name, spelling.decimal or LIKELY_POINT))
        elif kind == DATE:
            values = self._dates(spelling.days_first.get(self._name, spelling.day_first))
        else:
            values = np.array([_TRUTHS.get(word.strip().lower(), np.nan) for word in self._words])
        is_stray = np.isnan(values)
        is_stray[is_stray] = [not is_missing(self._words[at]) for at in np.flatnonzero(is_stray).tolist()]
        self._refuse(is_stray, f"is not {_NOUNS[kind]}", Fault.STRAY)
        return self._cells.translated(kind, values)

    def _numbers(self, mark: str | None) -> np.ndarray:
        point, comma = np.array([*map(parse_number, self._words)]).reshape(-1, 2).T
        if mark not in (".", ","):
            is_doubtful = _differ(point, comma)
            if mark == LIKELY_POINT:
                is_doubtful &= np.array(["," in word for word in self._words], np.bool_)
            self._refuse(is_doubtful, "may have three decimals, or be in the thousands", Fault.DECIMAL_MARK)
        preferred, other = (comma, point) if mark == "," else (point, comma)
        return _either(preferred, other)

    def _dates(self, day_first: bool | None) -> np.ndarray:
        readings = np.array([*map(parse_date, self._words)]).reshape(-1, 2)
        for at in np.flatnonzero(np.isnan(readings).all(axis=1)).tolist():
            readings[at] = parse_counted_date(self._words[at].strip())
        preferred, other = readings.T[::-1] if day_first is False else readings.T
        if day_first is None:
            self._refuse(_differ(preferred, other), "can be read in two ways", Fault.DATE_ORDER)
        else:
            complaint = (
                f"cannot have the {'day' if day_first else 'month'} first, as the other dates are taken to"
            )
            self._refuse(np.isnan(preferred) & ~np.isnan(other), complaint, Fault.DATE_ORDER)
        return _either(preferred, other)

    def _refuse(self, is_wrong: np.ndarray, complaint: str, fault: Fault) -> None:
        if is_wrong.any():
            rows = np.flatnonzero(np.isin(self._cells.values, np.flatnonzero(is_wrong)))
            raise CellError(self._name, rows, self._words[int(self._cells.values[rows[0]])], complaint, fault)


def _differ(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Where there are two readings, and they are not the same."""
    return (first < second) | (first > second)


def _either(preferred: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(preferred), other, preferred)
