"""The groups and the times of the training rows: as the user names them, or as their names suggest."""

import numbers
from typing import Any, NamedTuple

import numpy as np

from nearwise.auto.task import Task, centre_and_spread
from nearwise.runtime import quoted
from nearwise.tables import CATEGORY, DATE, NUMBER, Cells, Column, Frame, read_alone, words_in

_ID_WORDS = {"id", "ids", "uid", "uuid"}
_OWNERS = {"subject", "subj", "patient", "participant", "person", "individual", "respondent", "customer"}
_OWNERS |= {"client", "user", "account", "student", "employee", "player", "speaker", "animal", "firm"}
_OWNERS |= {"company", "school", "hospital", "store", "shop", "device", "machine", "session"}
_LABEL_WORDS = {"no", "nr", "num", "number", "code", "name"}
_FEWEST_GROUPS, _FEWEST_TIMES = 8, 4  # to be found
_BIRTH_WORDS = {"birth", "birthday", "birthdate", "born", "dob"}
_CALENDAR = ({"year", "yr"}, {"month", "mnth", "mon"}, {"day"}, {"hour", "hr"})


class Groups(NamedTuple):
    """Which rows belong together."""

    numbers: np.ndarray  # equal within a group, and NaN for a row of none
    is_told: bool
    column: str | None  # None if the values came beside the table
    levels: tuple[str, ...]  # empty if the model does not keep them


class Times(NamedTuple):
    """When each row was."""

    values: np.ndarray  # NaN where unknown
    is_told: bool
    columns: list[str]  # empty if the values came beside the table


def time_of(cells: np.ndarray, places: list[int]) -> np.ndarray:
    """A number that grows with time: one column's, or one made of the year, the month and so on."""
    first, *finer = places
    values = cells[:, first]
    for at in finer:
        values = 100 * values + np.nan_to_num(cells[:, at])
    return values


def read_groups(
    given: Any, frame: Frame, columns: list[Column], id_column: str | None, task: Task
) -> Groups | None:
    """`given` is as for `fit`, and `columns` are all those of the frame."""
    if given is False:
        return None

    def of_column(at: int) -> Groups:
        cells, column = read_alone(frame, at, CATEGORY), columns[at]
        is_kept = not column.left_out or column.name == id_column
        return Groups(cells.values, given is not None, column.name, tuple(cells.labels) * is_kept)

    if given is None:
        named = (of_column(at) for at, column in enumerate(columns) if _is_named_like_an_id(column))
        likely = [each for each in named if _repeats(each.numbers)]
        return max(likely, key=lambda each: (_likeness(each.numbers, task), each.column), default=None)
    if _is_name(given):
        groups = of_column(frame.find(given))
    else:
        values = read_alone(_beside(given, "groups", frame), 0, CATEGORY).values
        # The same groups may stand in the table, and that column must not be learned from.
        in_use = [at for at, column in enumerate(columns) if not column.left_out]
        same = [at for at, cells in zip(in_use, task.cells.T) if _are_grouped_alike(cells, values)]
        same = [at for at in same if columns[at].kind == CATEGORY or _is_named_like_an_id(columns[at])] or [
            at
            for at in same
            if np.array_equal(frame.cells(at).values, _beside(given, "groups", frame).cells(0).values)
        ]
        groups = of_column(same[0]) if same else Groups(values, True, None, ())
    if _count(groups.numbers) < 2:
        raise ValueError("All the rows are of one group, so none can be held out. Name another column.")
    return groups


def read_times(given: Any, frame: Frame, task: Task) -> Times | None:
    """`given` is as for `fit`."""
    if given is False:
        return None
    if given is None:
        likely = [
            Times(time_of(task.cells, places), False, [task.columns[at].name for at in places])
            for places in _calendars(task)
        ]
        likely = [
            each
            for each in likely
            if _count(each.values) >= _FEWEST_TIMES and np.isnan(each.values).mean() < 0.2
        ]
        return max(likely, key=lambda each: (_count(each.values), each.columns), default=None)
    source, at = (frame, frame.find(given)) if _is_name(given) else (_beside(given, "time", frame), 0)
    cells: Cells = read_alone(source, at)
    if cells.kind not in (NUMBER, DATE):
        raise ValueError(
            f"The time must be dates or numbers, and {quoted(source.names[at])} holds other things."
        )
    if _count(cells.values) < 2:
        raise ValueError("All the rows are of one time, so no later ones can be held out.")
    if source is frame:
        return Times(cells.values, True, [frame.names[at]])
    ranks = np.unique(cells.values, return_inverse=True)[1]
    same = [
        column.name
        for column, values in zip(task.columns, task.cells.T)
        if column.kind != CATEGORY and np.array_equal(np.unique(values, return_inverse=True)[1], ranks)
    ]
    return Times(cells.values, True, same[:1])


def _is_name(given: Any) -> bool:
    return isinstance(given, str | numbers.Integral) and not isinstance(given, bool)


def _beside(values: Any, name: str, frame: Frame) -> Frame:
    if np.ndim(values) != 1 or len(values) != frame.count:
        raise ValueError(
            f"{name} must be a column's name, one value for each of the {frame.count:,} rows, None or False."
        )
    return Frame({name: values})


def _count(values: np.ndarray) -> int:
    return len(np.unique(values[~np.isnan(values)]))


def _are_grouped_alike(ours: np.ndarray, theirs: np.ndarray) -> bool:
    if _count(ours) != _count(theirs):
        return False
    first, second = (np.unique(each, return_inverse=True)[1] for each in (ours, theirs))
    return bool(len(np.unique(first * len(first) + second)) == first.max() + 1)


def _is_named_like_an_id(column: Column) -> bool:
    """As 'patient_id', 'PatientID', 'subject' and 'customer no' are, and 'customer_age' is not."""
    words = words_in(column.name)
    if not words or column.kind == DATE:
        return False
    is_owner = words[0].removesuffix("id") in _OWNERS or words[0] in _OWNERS
    return not _ID_WORDS.isdisjoint((words[0], words[-1])) or (
        is_owner and _LABEL_WORDS.issuperset(words[1:])
    )


def _repeats(values: np.ndarray) -> bool:
    return bool(_FEWEST_GROUPS <= _count(values) <= 0.95 * np.count_nonzero(~np.isnan(values)))


def _likeness(values: np.ndarray, task: Task) -> float:
    """The share of the targets' variance that the groups account for, beyond what any so many would."""
    groups = np.unique(values, return_inverse=True, equal_nan=False)[1]
    sizes, freedom = np.bincount(groups), len(groups) - groups.max() - 1
    if task.classes is None:
        centre, spread = centre_and_spread(task.targets)
        explained = (np.bincount(groups, (task.targets - centre) / spread) ** 2 / sizes).sum() / len(groups)
        return round(1 - (1 - explained) * len(groups) / freedom, 6)
    pairs, counts = np.unique(np.column_stack([groups, task.targets]), axis=0, return_counts=True)
    return round(1 - (len(groups) - (counts**2 / sizes[pairs[:, 0].astype(np.int64)]).sum()) / freedom, 6)


def _calendars(task: Task) -> list[list[int]]:
    """The places of each date, and of a year with as many of its month, day and hour as there are."""
    words = [set(words_in(column.name)) for column in task.columns]
    found = [
        [at]
        for at, column in enumerate(task.columns)
        if (column.kind == DATE and _BIRTH_WORDS.isdisjoint(words[at]))
        or (column.kind == NUMBER and words[at] in ({"date"}, {"timestamp"}))
    ]
    parts: list[int] = []
    for names in _CALENDAR:
        places = [
            at
            for at, column in enumerate(task.columns)
            if column.kind == NUMBER and len(words[at]) == 1 and words[at] <= names
        ]
        if len(places) != 1:
            break
        parts += places
    return found + [parts] * bool(parts)
