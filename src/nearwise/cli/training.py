"""From a table as it was typed to the frame and the target that a model is fitted to."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from nearwise.cli.columns import as_series, as_text, guess_column, read_column, settle_spelling
from nearwise.cli.options import Fit
from nearwise.runtime import listed, quoted
from nearwise.tables import (
    CATEGORY,
    DATE,
    FEW_VALUES,
    MISSING_WORDS,
    NUMBER,
    Guess,
    Spelling,
    match_names,
    unify,
)
from nearwise.tables.io import Chunk, InputError, Table, find_column, narrowed

_AS_TYPED = "as typed"  # the kind of a column that the model will not read


@dataclass
class Roles:
    """The columns that options have named."""

    target: str
    id: str | None
    group: str | None
    time: str | None
    ignore: list[str]
    categorical: list[str]
    numeric: list[str]

    @classmethod
    def named_in(cls, request: Fit, columns: list[str], has_header: bool) -> "Roles":
        def find(reference: str) -> str:
            return find_column(reference, columns, has_header)

        def find_all(lists: list[str] | None) -> list[str]:
            parts = ([text] if match_names([text], columns) else text.split(",") for text in lists or ())
            return list(dict.fromkeys(find(reference.strip()) for part in parts for reference in part))

        roles = cls(
            find(request.target),
            request.id and find(request.id),
            request.group and find(request.group),
            request.time and find(request.time),
            *map(find_all, (request.ignore, request.categorical, request.numeric)),
        )
        if roles.target in (roles.id, *roles.ignore):
            raise InputError(
                f"{quoted(roles.target)} is the target, so it can be neither ignored nor the id."
            )
        if roles.target in (roles.group, roles.time):
            raise InputError(
                f"{quoted(roles.target)} is the target, so it can be neither the group nor the time."
            )
        if both := set(roles.categorical) & set(roles.numeric):
            raise InputError(f"{quoted(min(both))} cannot be both --categorical and --numeric.")
        return roles


@dataclass
class Training:
    roles: Roles
    frame: pl.DataFrame
    targets: pl.Series
    task: str
    reason: str  # for the task
    dropped: np.ndarray  # the numbers of the rows that have no target
    source: dict[str, Any]  # saved with the model; docs/command-line.md lists the keys
    remarks: dict[str, str] = field(default_factory=dict)  # on how a column was read


def read_training(table: Table, request: Fit, stated: Spelling) -> Training:
    whole = table.whole()
    roles = Roles.named_in(request, whole.cells.columns, table.has_header)
    if whole.cells.is_empty():
        raise InputError(f"{table.name} has a header but no rows.")
    if whole.cells.width == 1:
        raise InputError(f"{table.name} has no column but the target. If it should have, pass --separator.")

    target_kind = _target_kind(whole, roles, request.task, stated)
    has_target = _is_filled(
        whole.cells.get_column(roles.target), stated, MISSING_WORDS if target_kind == NUMBER else [""]
    )
    chunk = whole.where(has_target)
    if chunk.cells.is_empty():
        raise InputError(f"The target {quoted(roles.target)} is empty in every row.")

    kinds, remarks = {roles.target: target_kind}, {}
    for name in chunk.cells.columns:
        if name != roles.target:
            kinds[name], remarks[name] = _input_kind(chunk, name, roles, stated)
    spelling = settle_spelling(stated, chunk.cells, kinds, {}, table.separator)

    def read(name: str, kind: str) -> pl.Series:
        if kind == _AS_TYPED:
            return as_text(chunk.cells.get_column(name))
        cells = read_column(chunk, name, kind, spelling, " Or take the column as it is, with --categorical.")
        if kind == CATEGORY and chunk.cells.schema[name] not in (pl.Categorical, pl.Enum):
            cells, replaced, codes = unify(cells, request.case)
            if codes:
                raise InputError(
                    f"Column {quoted(name)} has both {' and '.join(map(quoted, codes[0]))}. "
                    "Pass --case keep if they are different things, or --case ignore if they are the same."
                )
            if replaced:
                pairs = listed([f"{quoted(old)} as {quoted(new)}" for old, new in replaced.items()], 3)
                remarks[name] = "; ".join(filter(None, [remarks.get(name), f"read {pairs}"]))
        return narrowed(as_series(cells, name)) if kind == NUMBER else as_series(cells, name)

    task, reason = "classification", "holds labels"
    if target_kind == NUMBER:
        targets = read(roles.target, NUMBER)
        task, reason = _guess_task(targets)
    if request.task or roles.target in roles.numeric:
        task, reason = request.task or "regression", ""
    if task == "classification":
        labels = read(roles.target, CATEGORY)
        targets = _whole_labels(_one_spelling_each(labels) if target_kind == NUMBER else labels)

    source = {
        "columns": whole.cells.columns,
        "has_header": table.has_header,
        "rows": None if chunk is whole else chunk.rows,
        "keep_case": request.case == "keep",
        **spelling.to_save(),
    }
    inputs = (read(name, kind) for name, kind in kinds.items() if name != roles.target)
    # The model takes a categorical type as it is, where it would read text once more.
    frame = pl.DataFrame(
        [each.cast(pl.Categorical) if kinds[each.name] == CATEGORY else each for each in inputs]
    )
    dropped = whole.rows[~has_target.to_numpy() & ~whole.is_empty()]
    remarks = {name: remark for name, remark in remarks.items() if remark}
    return Training(roles, frame, targets, task, reason, dropped, source, remarks)


def _input_kind(chunk: Chunk, name: str, roles: Roles, stated: Spelling) -> Guess:
    if name in (roles.id, *roles.ignore) and name != roles.time:
        return Guess(_AS_TYPED)
    if name in roles.categorical or name in roles.numeric:
        return Guess(NUMBER if name in roles.numeric else CATEGORY)
    guess = guess_column(chunk, name, stated)
    return (
        Guess(DATE, f"{guess.remark}, unless you pass --numeric")
        if guess.kind == DATE and guess.remark
        else guess
    )


def _is_filled(column: pl.Series, stated: Spelling, missing: Collection[str]) -> pl.Series:
    words = as_text(column).str.strip_chars().str.to_lowercase()
    return ~words.is_in([*missing, *stated.missing]).fill_null(True)


def _target_kind(whole: Chunk, roles: Roles, task: str | None, stated: Spelling) -> str:
    if roles.target in roles.categorical and task == "regression":
        raise InputError("A --categorical target cannot be used for regression.")
    if roles.target in roles.categorical:
        return CATEGORY
    if task == "regression" or roles.target in roles.numeric:
        return NUMBER
    guess, target = guess_column(whole, roles.target, stated), whole.cells.get_column(roles.target)
    if guess.kind != NUMBER and not (guess.kind == DATE and guess.remark):  # a target's numbers are no dates
        return CATEGORY
    # Among classes, a word is one more class, and only the words for "no value" are dropped.
    filled = as_text(target).filter(_is_filled(target, stated, MISSING_WORDS))
    words = filled.cast(pl.Float64, strict=False).has_nulls()
    return CATEGORY if task == "classification" and words else NUMBER


def _one_spelling_each(labels: pl.Series) -> pl.Series:
    """Where a column has both 1 and 1.0, they are one class."""
    bare = labels.str.replace(r"[.,]0+$", "")
    return labels if bare.n_unique() == labels.n_unique() else bare


def _guess_task(values: pl.Series) -> tuple[str, str]:
    """Classification or regression for a target of numbers, and why."""
    distinct = values.n_unique()
    if distinct <= 2:
        return "classification", f"has only {distinct} values"
    if not (values == values.floor()).all():
        return "regression", "holds numbers with decimals"
    if distinct <= min(FEW_VALUES, len(values) / 2):
        return "classification", f"holds only {distinct} different whole numbers"
    return "regression", f"holds {distinct:,} different numbers"


def _whole_labels(text: pl.Series) -> pl.Series:
    """Labels as integers if that changes no spelling, so that 10 sorts after 9; otherwise as text."""
    whole = text.cast(pl.Int64, strict=False)
    return whole if whole.cast(pl.String).equals(text) else text
