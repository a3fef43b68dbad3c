"""When each row was: as the user tells it, or as a date, or a year, a month and a day, suggest."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from nearwise.auto.dependence.keys import beside, check_varies, count_distinct, is_name
from nearwise.runtime import quoted
from nearwise.tables import (
    CATEGORY,
    DATE,
    IGNORED,
    MONTHS,
    NUMBER,
    Cells,
    Column,
    Frame,
    QueryReader,
    read_alone,
    words_in,
)

_FEWEST_TIMES, _MOST_EMPTY = 4, 0.2  # to be found
_BIRTH_WORDS = {"birth", "birthday", "birthdate", "born", "dob"}
_WHOLE_NAMES = {"date", "timestamp", "quarter", "month", "period"}  # the last three only as in 2024-03
_CALENDAR = ({"year", "yr"}, {"month", "mnth", "mon"}, {"day"}, {"hour", "hr"})
_PERIOD = re.compile(r"(\d{4})[-/ ]?[qmw]?(\d\d?)")  # 2024-03, 2024Q1, 2024-W09


class Times(NamedTuple):
    """When each row was."""

    values: np.ndarray  # NaN where unknown
    is_told: bool
    columns: dict[str, str]  # the kind of each, coarsest first; empty if the values came beside the table


class TimeReader:
    """Tells the rows that are later than the `last` training row."""

    def __init__(self, columns: dict[str, str], last: float) -> None:
        self._last = last
        self._readers = {
            name: None if kind == CATEGORY else QueryReader([Column(name, kind)])
            for name, kind in columns.items()
        }

    def are_later(self, frame: Frame, saved: Mapping[str, Any]) -> np.ndarray:
        """A row that gives no time is later. `saved` is as for `QueryReader.read`."""
        if not self._readers.keys() <= set(frame.names):
            return np.ones(frame.count, np.bool_)
        parts = [
            reader.read(frame, saved)[:, 0] if reader else _in_order(frame.cells(frame.find(name)))
            for name, reader in self._readers.items()
        ]
        return ~(_joined(parts) <= self._last)


def read_times(given: Any, frame: Frame, columns: list[Column]) -> Times | None:
    """`given` is as for `fit`, and `columns` are all those of the frame."""
    if given is False:
        return None
    if given is None:
        likely = (_of_columns(frame, places, False) for places in _calendars(frame, columns))
        found = [
            each
            for each in likely
            if count_distinct(each.values) >= _FEWEST_TIMES and np.isnan(each.values).mean() < _MOST_EMPTY
        ]
        return max(found, key=lambda each: (count_distinct(each.values), list(each.columns)), default=None)
    names = [given] if is_name(given) else given
    if (
        isinstance(names, list | tuple)
        and 0 < len(names) <= len(_CALENDAR)
        and (is_name(given) or all(each in frame.names for each in names))
    ):
        times = _of_columns(frame, [*map(frame.find, names)], True)
    else:
        values = _of_columns(beside(given, "time", frame), [0], True).values
        ranks = np.unique(values, return_inverse=True)[1]
        # If the times stand in the table too, a query shows whether it is later.
        in_table = (
            _of_columns(frame, [at], True)
            for at, each in enumerate(columns)
            if each.kind in (NUMBER, DATE) and not each.left_out
        )
        same = (
            each for each in in_table if np.array_equal(np.unique(each.values, return_inverse=True)[1], ranks)
        )
        times = next(same, Times(values, True, {}))
    check_varies(times.values, "time")
    return times


def _of_columns(frame: Frame, places: list[int], is_told: bool) -> Times:
    read = {frame.names[at]: read_alone(frame, at) for at in places}
    parts = [*map(_in_order, read.values())]
    for (name, cells), part in zip(read.items(), parts):
        if is_told and len(odd := cells.raw()[np.isnan(part) & ~np.isnan(cells.values)]):
            raise ValueError(f"The time must be dates or numbers, and {quoted(name)} has {quoted(odd[0])}.")
    return Times(_joined(parts), is_told, {name: cells.kind for name, cells in read.items()})


def _in_order(cells: Cells) -> np.ndarray:
    """Numbers and dates as they are, and words if they name a month, or a year and a part of it."""

    def number(label: str) -> float:
        label = label.strip().casefold()
        if period := _PERIOD.fullmatch(label):
            return 100 * int(period[1]) + int(period[2])
        return MONTHS.get(label, np.nan)

    return cells.translated(NUMBER, [*map(number, cells.labels)]).values if cells.labels else cells.values


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    values = parts[0]
    for finer in parts[1:]:
        values = 100 * values + np.nan_to_num(finer)
    return values


def _calendars(frame: Frame, columns: list[Column]) -> list[list[int]]:
    """The place of each date, and those of a year with as many of its month, day and hour as there are."""
    words = {at: words_in(column.name) for at, column in enumerate(columns) if column.left_out != IGNORED}
    named = {each[0]: at for at, each in words.items() if len(each) == 1}
    found = [[at] for at in words if columns[at].kind == DATE and _BIRTH_WORDS.isdisjoint(words[at])]
    found += [
        [named[name]]
        for name in _WHOLE_NAMES & named.keys()
        if np.fmin.reduce(_in_order(read_alone(frame, named[name]))) > 1000
    ]
    parts: list[int] = []
    for names in _CALENDAR:
        if not (places := [named[name] for name in sorted(names) if name in named]):
            break
        parts.append(places[0])
    return found + [parts] * bool(parts)
