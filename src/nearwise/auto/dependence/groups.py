"""Which rows belong together: as the user tells it, or as a column's name suggests."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from nearwise.auto.dependence.keys import beside, check_varies, count_distinct, is_name
from nearwise.auto.task import Task, centre_and_spread
from nearwise.tables import (
    CATEGORY,
    DATE,
    NUMBER,
    Column,
    Frame,
    QueryReader,
    is_null,
    label_of,
    read_alone,
    words_in,
)

_ID_WORDS = {"id", "ids", "uid", "uuid"}
_OWNERS = {"subject", "subj", "patient", "participant", "person", "individual", "respondent", "customer"}
_OWNERS |= {"client", "user", "account", "student", "employee", "player", "speaker", "animal", "firm"}
_OWNERS |= {"company", "school", "hospital", "store", "shop", "device", "machine", "session"}
_LABEL_WORDS = {"no", "nr", "num", "number", "code", "name"}
_FEWEST_GROUPS = 8  # to be found


class Groups(NamedTuple):
    """Which rows belong together."""

    numbers: np.ndarray  # equal within a group, and NaN for a row of none
    is_told: bool
    column: str | None  # None if the values came beside the table
    levels: tuple[str, ...]  # empty if the model does not keep them


class GroupReader:
    """Tells the rows of new groups from those of the training rows' groups."""

    def __init__(self, column: str, levels: tuple[str, ...]) -> None:
        self._column, self._reader = column, QueryReader([Column(column, CATEGORY, levels=levels)])

    def are_new(self, frame: Frame, saved: Mapping[str, Any]) -> np.ndarray:
        """A row that names no group is of a new one. `saved` is as for `QueryReader.read`."""
        if self._column not in frame.names:
            return np.ones(frame.count, np.bool_)
        return ~(self._reader.read(_exact(frame, frame.find(self._column)), saved)[:, 0] >= 0)


def read_groups(
    given: Any, frame: Frame, columns: list[Column], id_column: str | None, task: Task
) -> Groups | None:
    """`given` is as for `fit`, and `columns` are all those of the frame."""
    if given is False:
        return None

    def of_column(at: int) -> Groups:
        column, own = columns[at], _exact(frame, at)
        cells = read_alone(own, own.find(column.name), CATEGORY)
        is_kept = not column.left_out or column.name == id_column
        return Groups(cells.values, given is not None, column.name, tuple(cells.labels) * is_kept)

    if given is None:
        named = (of_column(at) for at, column in enumerate(columns) if _is_named_like_an_id(column))
        likely = [each for each in named if _repeats(each.numbers)]
        return max(likely, key=lambda each: (_likeness(each.numbers, task), each.column), default=None)
    if is_name(given):
        groups = of_column(frame.find(given))
    else:
        own = beside(given, "groups", frame)
        values = read_alone(_exact(own, 0), 0, CATEGORY).values
        # The groups may stand in the table too. A measure that is constant within each is another matter.
        in_use = (at for at, column in enumerate(columns) if not column.left_out)
        same = (
            of_column(at)
            for at, cells in zip(in_use, task.cells.T)
            if _are_grouped_alike(cells, values)
            and (
                columns[at].kind == CATEGORY
                or _is_named_like_an_id(columns[at])
                or np.array_equal(cells, own.cells(0).values)
            )
        )
        groups = next(same, Groups(values, True, None, ()))
    check_varies(groups.numbers, "group")
    return groups


def _exact(frame: Frame, at: int) -> Frame:
    """`frame` or, if a column has integers that float64 would merge, that column as text."""
    cells = frame.cells(at)
    if cells.kind != NUMBER or not (np.abs(cells.values) >= 2**53).any():
        return frame
    return Frame({frame.names[at]: [None if is_null(each) else label_of(each) for each in frame.objects(at)]})


def _are_grouped_alike(ours: np.ndarray, theirs: np.ndarray) -> bool:
    if count_distinct(ours) != count_distinct(theirs):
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
    return bool(_FEWEST_GROUPS <= count_distinct(values) <= 0.95 * np.count_nonzero(~np.isnan(values)))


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
