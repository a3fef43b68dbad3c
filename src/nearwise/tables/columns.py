"""What each column holds, and whether it belongs in the distance."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearwise.tables.categories import Levels, unify
from nearwise.tables.cells import CATEGORY, NUMBER, TEXT, Cells, as_python
from nearwise.tables.conversion import convert
from nearwise.tables.frames import Frame, index_labels
from nearwise.tables.inference import guess_kind
from nearwise.tables.names import words_in
from nearwise.tables.spelling import Spelling

UNSEEN = -1.0  # the code of a level that no training row has

IGNORED = "it was to be ignored"
_AN_ID = "it looks like an id"
_ID_WORDS = {"id", "ids", "uid", "uuid", "rownames", "rowid", "unnamed", "idx"}
_KEY_WORDS = {*_ID_WORDS, "key"}  # a key singles out rows too, but may be a secret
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


class TrainingTable(NamedTuple):
    """A training table."""

    columns: list[Column]
    cells: np.ndarray  # (rows, columns in use), as `Cells` numbers them
    id_column: str | None
    ids: np.ndarray | None
    spelling: Spelling


def read_training(frame: Frame, ignore: Any, id_column: Any, categorical: Any, numeric: Any) -> TrainingTable:
    """Decide what each column is. No decision depends on the targets or on the order of the rows."""
    ignored, as_levels, as_numbers = (_positions(frame, each) for each in (ignore, categorical, numeric))
    id_position = None if id_column is None else frame.find(id_column)
    set_aside = dict.fromkeys(ignored, IGNORED)
    if id_position is not None:
        set_aside[id_position] = "it is the id"
    is_alone = len(frame.names) - len(set_aside) == 1

    in_play = [at for at in range(len(frame.names)) if at not in set_aside]
    texts, kinds = {}, {}
    for at in in_play:
        name, cells = frame.names[at], frame.cells(at)
        is_told = at in as_levels or at in as_numbers
        kinds[name] = (CATEGORY if at in as_levels else NUMBER) if is_told else guess_kind(cells, name).kind
        if cells.labels:
            texts[name] = cells
    spelling = Spelling().settled({name: cells.labels for name, cells in texts.items()}, kinds, {})

    columns, used = [], 0
    table = np.empty((frame.count, len(in_play)))
    for position, name in enumerate(frame.names):
        if position in set_aside:
            columns.append(Column(name, CATEGORY, set_aside[position]))
            continue
        given = texts.pop(name, None) or frame.cells(position)
        if position in as_levels:
            _check_distinct(given, frame, position)
        cells = _read_as(given, kinds[name], name, spelling)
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

    if id_position is None:  # only a name shows that a column is meant to be kept: e-mail addresses are not
        likely = (at for at, each in enumerate(columns) if each.left_out == _AN_ID and not each.missing)
        id_position = next((at for at in likely if _is_named(frame.names[at], _ID_WORDS)), None)
    table = np.ascontiguousarray(table[:, :used])
    if id_position is None:
        return TrainingTable(columns, table, None, index_labels(frame.data), spelling)
    return TrainingTable(columns, table, frame.names[id_position], frame.ids(id_position), spelling)


def read_alone(frame: Frame, position: int, kind: str | None = None) -> Cells:
    """One column, whether or not it is in the distance, as `kind` or as the kind that it seems to be."""
    name, given = frame.names[position], frame.cells(position)
    kind = kind or guess_kind(given, name).kind
    spelling = Spelling().settled({name: given.labels} if given.labels else {}, {name: kind}, {})
    return _read_as(given, kind, name, spelling)


def _read_as(given: Cells, kind: str, name: str, spelling: Spelling) -> Cells:
    cells = convert(given, kind, name, spelling)
    return unify(cells).cells if cells.kind == CATEGORY and given.kind == TEXT else cells


class QueryReader:
    """Reads new rows as the training rows were read."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._kinds = {column.name: column.kind for column in columns}
        self._levels = {column.name: Levels(column.levels) for column in columns if column.kind == CATEGORY}

    def read(self, frame: Frame, saved: Mapping[str, Any]) -> np.ndarray:
        """The cells of the columns in use. `saved` is what is known of the training table's spelling."""
        table, labels, kinds = np.empty((frame.count, len(self._kinds))), {}, {}
        for place, name in enumerate(self._kinds):
            kinds[name], table[:, place], labels[name] = frame.cells(frame.find(name))
        words = {name: each for name, each in labels.items() if each}
        spelling = Spelling().settled(words, self._kinds, saved)
        for place, (name, kind) in enumerate(self._kinds.items()):
            cells = convert(Cells(kinds[name], table[:, place], labels[name]), kind, name, spelling)
            if kind == CATEGORY:
                levels = self._levels[name]
                spelled = (levels.spelled(label, saved.get("keep_case", False)) for label in cells.labels)
                codes = [np.nan if each is None else levels.positions.get(each, UNSEEN) for each in spelled]
                cells = cells.translated(CATEGORY, codes)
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


def _is_named(name: str, endings: set[str]) -> bool:
    """Whether a name starts or ends with one of these words."""
    words = words_in(name)
    return bool(words) and not endings.isdisjoint((words[0], words[-1]))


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
    words, is_named_id = words_in(name or ""), _is_named(name or "", _KEY_WORDS)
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
