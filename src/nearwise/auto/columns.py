"""What each column holds, and whether it belongs in the distance."""

import contextlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearwise.auto.frames import CATEGORY, DATE, NUMBER, Cells, Frame, as_ids, converted
from nearwise.estimators.explanation import as_python
from nearwise.search.rows import LARGEST_VALUE

UNSEEN = -1.0  # the code of a level that no training row has

_AN_ID = "it looks like an id"
_ID_WORDS = {"id", "ids", "uid", "uuid", "key", "rownames", "rowid", "unnamed", "idx"}
_COUNTER_WORDS = {"index", "no", "nr", "num", "number", "row", "code", "serial"}
_MEASURE_WORDS = {"x", "t", "time", "year", "month", "week", "day", "date", "hour", "minute", "second"}
_MEASURE_WORDS |= {"age", "step", "period", "epoch", "rank", "size", "count", "timestamp"}


@dataclass(frozen=True)
class Column:
    """How a column was read. `left_out` is None, or the reason why it is no part of the distance."""

    name: str
    kind: str
    left_out: str | None = None
    missing: int = 0
    levels: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.left_out:
            return f"left out: {self.left_out}"
        levels = f", {len(self.levels):,} level{'s' * (len(self.levels) > 1)}" if self.levels else ""
        return self.kind + levels + (f", {self.missing:,} empty" if self.missing else "")

    def raw(self, values: np.ndarray) -> np.ndarray:
        """Numbered cells of this column, as a user would know them."""
        return Cells(self.kind, values, self.levels).raw()


class Reading(NamedTuple):
    """A training table."""

    columns: list[Column]
    cells: np.ndarray  # (rows, columns in use), as `Cells` numbers them
    id_column: str | None
    ids: np.ndarray | None


def read_training(frame: Frame, ignore: Any, id_column: Any, categorical: Any, numeric: Any) -> Reading:
    """Decide what each column is. No decision depends on the targets or on the order of the rows."""
    ignored, as_levels, as_numbers = (_positions(frame, each) for each in (ignore, categorical, numeric))
    id_position = None if id_column is None else frame.find(id_column)
    set_aside = dict.fromkeys(ignored, "it was to be ignored")
    if id_position is not None:
        set_aside[id_position] = "it is the id"
    is_alone = len(frame.names) - len(set_aside) == 1

    columns, used = [], 0
    table = np.empty((frame.count, len(frame.names) - len(set_aside)))
    for position, name in enumerate(frame.names):
        if position in set_aside:
            columns.append(Column(name, CATEGORY, set_aside[position]))
            continue
        cells = frame.cells(position)
        if position in as_levels:
            _check_distinct(cells, frame, position)
        if position in as_levels or position in as_numbers:
            cells = converted(cells, CATEGORY if position in as_levels else NUMBER, name)
        elif cells.kind == CATEGORY:
            with contextlib.suppress(ValueError):
                cells = converted(cells, DATE, name)
        _check_range(cells, name)
        filled = np.sort(cells.values[~np.isnan(cells.values)])
        reason = _why_useless(filled, frame.count)
        if not (reason or is_alone or position in as_levels or position in as_numbers):
            reason = _why_misleading(cells, filled, name if frame.is_named else None)
        levels = () if reason else tuple(cells.labels)
        columns.append(Column(name, cells.kind, reason, frame.count - len(filled), levels))
        if not reason:
            table[:, used], used = cells.values, used + 1
    if not used:
        reasons = "; ".join(f"{column.name}: {column.left_out}" for column in columns[:10])
        raise ValueError(f"No column can tell the {frame.count} sample(s) apart. {reasons}.")

    if id_position is None:
        likely = (at for at, each in enumerate(columns) if each.left_out == _AN_ID and not each.missing)
        id_position = next(likely, None)
    table = np.ascontiguousarray(table[:, :used])
    if id_position is not None:
        return Reading(columns, table, frame.names[id_position], frame.ids(id_position))
    index = None if frame.index is None else frame.index.to_numpy()
    is_positional = index is None or (index.dtype.kind == "i" and (index == np.arange(len(index))).all())
    return Reading(columns, table, None, None if index is None or is_positional else as_ids(index))


def read_queries(frame: Frame, columns: Sequence[Column]) -> np.ndarray:
    """The cells of these columns, numbered as they were in training."""
    table = np.empty((frame.count, len(columns)))
    for place, column in enumerate(columns):
        cells = converted(frame.cells(frame.find(column.name)), column.kind, column.name)
        _check_range(cells, column.name)
        if column.kind == CATEGORY:
            codes = {level: code for code, level in enumerate(column.levels)}
            cells = cells.translated(CATEGORY, [codes.get(label, UNSEEN) for label in cells.labels])
        table[:, place] = cells.values
    return table


def unseen_values(frame: Frame, columns: Sequence[Column], cells: np.ndarray) -> dict[str, Any]:
    """The levels that no training row has, in a frame of one row that was read as `cells`."""
    return {
        column.name: as_python(frame.cells(frame.find(column.name)).raw())[0]
        for column, cell in zip(columns, cells)
        if column.kind == CATEGORY and cell == UNSEEN
    }


def _positions(frame: Frame, names: Any) -> set[int]:
    is_listed = isinstance(names, Iterable) and not isinstance(names, str)
    return {frame.find(name) for name in (names if is_listed else [] if names is None else [names])}


def _check_range(cells: Cells, name: str) -> None:
    is_beyond = np.abs(cells.values) > LARGEST_VALUE
    if is_beyond.any():
        row = is_beyond.argmax()
        raise ValueError(
            f"Column {name!r} has {cells.values[row]} at row {row}. Distances need finite values."
        )


def _check_distinct(cells: Cells, frame: Frame, position: int) -> None:
    """Levels that are numbers pass through float64, which must not merge them."""
    is_rounded = np.abs(cells.values) >= 2**53
    if cells.kind == NUMBER and is_rounded.any():
        exact = frame.objects(position)
        if len({exact[row] for row in np.flatnonzero(is_rounded)}) > len(np.unique(cells.values[is_rounded])):
            raise ValueError(
                f"Column {frame.names[position]!r} has integers too long to tell apart as numbers. "
                "Convert it to text."
            )


def _why_useless(filled: np.ndarray, count: int) -> str | None:
    if not len(filled):
        return "every cell is empty"
    return "it has the same value in every row" if filled[0] == filled[-1] and len(filled) == count else None


def _why_misleading(cells: Cells, filled: np.ndarray, name: str | None) -> str | None:
    """Whether the column singles out or describes rows, where others measure them. `filled` is sorted."""
    if len(filled) == 1 and len(cells.values) >= 20:
        return "only one cell is filled"
    distinct = 1 + int(np.count_nonzero(np.diff(filled)))
    # "PassengerId", "passenger_id" and "Passenger ID" all end with the word "id".
    words = [word.casefold() for word in re.findall(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+", name or "")]
    is_named_id = bool(words) and not _ID_WORDS.isdisjoint((words[0], words[-1]))
    if cells.kind == CATEGORY and len(filled) >= 5:
        length = np.mean(
            [len(label.split(maxsplit=10_000)) for label in cells.labels[:: 1 + distinct // 1000]]
        )
        if length >= 3 and len(filled) >= 20 and distinct > 0.5 * len(filled):
            return "it looks like free text"
        return _AN_ID if distinct > (0.5 if is_named_id else 0.9) * len(filled) else None
    if cells.kind == CATEGORY:
        return _AN_ID if is_named_id and distinct == len(cells.values) else None
    if cells.kind != NUMBER or name is None or distinct <= 0.5 * len(cells.values) or (filled % 1).any():
        return None
    if is_named_id:
        return _AN_ID
    # A counter: no number twice, and few skipped, as after a split into training and test rows.
    is_counter = distinct == len(filled) and filled[-1] - filled[0] < 2 * distinct
    fewest = 50 if _COUNTER_WORDS.isdisjoint(words) else 5
    return _AN_ID if is_counter and distinct >= fewest and _MEASURE_WORDS.isdisjoint(words) else None
