"""From a table as it was typed to the frame and the target that a model is fitted to."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from nearwise.cli.columns.categories import unify
from nearwise.cli.columns.convert import convert, learn_spelling
from nearwise.cli.columns.dates import are_counted_dates
from nearwise.cli.columns.inference import Guess, guess_kind, guess_task, whole_labels
from nearwise.cli.columns.spelling import Spelling, as_text, blanked, is_missing
from nearwise.cli.errors import Problem, listed, quoted
from nearwise.cli.options import Fit
from nearwise.cli.tables.names import find_column, match_names
from nearwise.cli.tables.table import Batch, Table
from nearwise.cli.tables.values import narrowed


@dataclass
class Roles:
    """The columns that options have named."""

    target: str
    id: str | None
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
            *map(find_all, (request.ignore, request.categorical, request.numeric)),
        )
        if roles.target in (roles.id, *roles.ignore):
            raise Problem(f"{quoted(roles.target)} is the target, so it can be neither ignored nor the id.")
        if both := set(roles.categorical) & set(roles.numeric):
            raise Problem(f"{quoted(min(both))} cannot be both --categorical and --numeric.")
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
        raise Problem(f"{table.name} has a header but no rows.")
    if whole.cells.width == 1:
        raise Problem(f"{table.name} has no column but the target. If it should have, pass --separator.")

    target = stated.without_missing(whole.cells.get_column(roles.target))
    target_kind = _target_kind(whole, target, roles, request.task)
    has_target = (
        ~is_missing(as_text(target)) if target_kind == "number" else as_text(target).fill_null("") != ""
    )
    batch = whole.where(has_target)
    if batch.cells.is_empty():
        raise Problem(f"The target {quoted(roles.target)} is empty in every row.")

    kinds, remarks = {roles.target: target_kind}, {}
    for name in batch.cells.columns:
        if name != roles.target:
            kinds[name], remarks[name] = _input_kind(batch, name, roles, stated)
    spelling = learn_spelling(stated, batch.cells, kinds, table.separator, {})

    def read(name: str, kind: str) -> pl.Series:
        if kind not in ("category", "as typed"):
            values = convert(batch, name, kind, spelling, " Or take the column as it is, with --categorical.")
            return narrowed(values) if kind == "number" else values
        text = as_text(spelling.without_missing(batch.cells.get_column(name)))
        if kind == "category":
            text, replaced = unify(blanked(text, text == ""), request.case)
            if replaced:
                pairs = listed([f"{quoted(old)} as {quoted(new)}" for old, new in replaced.items()], 3)
                remarks[name] = "; ".join(filter(None, [remarks.get(name), f"read {pairs}"]))
        return text

    task, reason = "classification", "holds labels"
    if target_kind == "number":
        targets = read(roles.target, "number")
        task, reason = guess_task(targets)
    if request.task or roles.target in roles.numeric:
        task, reason = request.task or "regression", ""
    if task == "classification":
        labels = read(roles.target, "category")
        targets = whole_labels(_one_spelling_each(labels) if target_kind == "number" else labels)

    source = {
        "columns": whole.cells.columns,
        "has_header": table.has_header,
        "rows": None if batch is whole else batch.rows,
        "missing": sorted(spelling.missing),
        "keep_case": request.case == "keep",
        "decimal": _agreed(spelling.decimals.values()),
        "day_first": _agreed(spelling.days_first.values()),
    }
    frame = pl.DataFrame([read(name, kind) for name, kind in kinds.items() if name != roles.target])
    dropped = whole.rows[~has_target.to_numpy() & ~whole.is_empty()]
    remarks = {name: remark for name, remark in remarks.items() if remark}
    return Training(roles, frame, targets, task, reason, dropped, source, remarks)


def _input_kind(batch: Batch, name: str, roles: Roles, stated: Spelling) -> Guess:
    if name in (roles.id, *roles.ignore):
        return Guess("as typed")
    if name in roles.categorical or name in roles.numeric:
        return Guess("number" if name in roles.numeric else "category")
    column = stated.without_missing(batch.cells.get_column(name))
    guess = guess_kind(batch, column)
    if guess.kind == "number" and are_counted_dates(column):
        return Guess("date", "from numbers, unless you pass --numeric")
    return guess


def _target_kind(whole: Batch, target: pl.Series, roles: Roles, task: str | None) -> str:
    if roles.target in roles.categorical and task == "regression":
        raise Problem("A --categorical target cannot be used for regression.")
    if roles.target in roles.categorical:
        return "category"
    if task == "regression" or roles.target in roles.numeric:
        return "number"
    if guess_kind(whole, target).kind != "number":
        return "category"
    # Among classes, a word is one more class, and only the words for "no value" are dropped.
    words = as_text(target).filter(~is_missing(as_text(target))).cast(pl.Float64, strict=False).has_nulls()
    return "category" if task == "classification" and words else "number"


def _one_spelling_each(labels: pl.Series) -> pl.Series:
    """Where a column has both 1 and 1.0, they are one class."""
    bare = labels.str.replace(r"[.,]0+$", "")
    return labels if bare.n_unique() == labels.n_unique() else bare


def _agreed(choices: Any) -> Any:
    distinct = set(choices) - {"point"}
    return distinct.pop() if len(distinct) == 1 else None
