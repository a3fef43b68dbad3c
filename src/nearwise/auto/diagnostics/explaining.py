"""Tracing a blend's prediction back to training rows and columns."""

from typing import Any, NamedTuple

import numpy as np

from nearwise.auto.blend import Answer, Blend
from nearwise.auto.diagnostics.evidence import Evidence
from nearwise.auto.routing import COPY, Fitted
from nearwise.auto.selection.choices import Choice
from nearwise.auto.selection.scoring import Goal
from nearwise.auto.views import Queries, View
from nearwise.evaluation import (
    LATER,
    NEW_GROUPS,
    Background,
    Explanation,
    Neighbour,
    PriorShare,
    gap_sizes,
    reasons,
)
from nearwise.search import TIE_TOLERANCE
from nearwise.tables import Column, as_python

_KIND_NOTES = {
    NEW_GROUPS: "This row is of a new group, so the vote is the one that did best on new groups.",
    LATER: "This row is later than the training rows, so the vote is the one that did best on later rows.",
    COPY: "This row equals a training row, and in this table equal rows have the same target.",
}


class Wording(NamedTuple):
    """What users call things."""

    labels: np.ndarray | None  # of the classes
    ids: np.ndarray | None
    target: str | None
    id_column: str | None
    columns: list[str]  # all of the table's


def explain(
    fitted: Fitted,
    query: Queries,
    evidence: Evidence,
    names: Wording,
    unseen: dict[str, Any],
    notes: list[str],
) -> Explanation:
    """`query` is one row, and `unseen` its values that no training row has. `fitted` gives the distances."""
    blend, task, labels, ids = fitted.blend, fitted.blend.task, names.labels, names.ids

    def named(targets: np.ndarray) -> list[Any]:
        return (targets if labels is None else labels[targets.astype(np.int64)]).tolist()

    in_use = [column.name for column in task.columns]
    importances = dict.fromkeys(names.columns, 0.0) | dict(zip(in_use, fitted.importances.tolist()))
    background = Background(names.target, names.id_column, [*map(Choice.of, blend.members)], importances)
    (prediction,), row = (
        named(np.array([evidence.predicted])),
        _records(task.columns, query.cells)[0] | unseen,
    )
    probabilities = None if labels is None else dict(zip(labels.tolist(), evidence.probabilities.tolist()))
    prior = [*map(PriorShare, named(evidence.prior_targets), evidence.prior_shares.tolist())]
    if not len(evidence.rows):
        note = "Every cell is empty, so this is the prediction for the training rows as a whole."
        return Explanation(prediction, probabilities, row, [], None, [note], prior, background)

    rows, shares, adjustments = evidence.rows, evidence.shares, evidence.adjustments
    cells = task.cells[rows]
    distances, sizes, typical = _measure(blend, query.cells, cells, task.cells[fitted.domain.sample])
    scaled, *scaled_rows = _scaled_values(blend, np.vstack([query.cells, cells]))
    own_ids, targets = as_python(rows if ids is None else ids[rows]), named(task.targets[rows])
    values = _records(task.columns, cells)
    neighbours = [
        Neighbour(
            int(rows[at]),
            own_ids[at],
            values[at],
            targets[at],
            float(distances[at]),
            float(shares[at]),
            *reasons(in_use, sizes[at], typical),
            float(adjustments[at]),
            scaled_rows[at],
        )
        for at in np.argsort(distances, kind="stable")
    ]
    notes = [
        *(f"No training row has {value!r} in column {name!r}." for name, value in unseen.items()),
        *notes,
    ]
    return Explanation(prediction, probabilities, row, neighbours, scaled, notes, prior, background)


def notes_on(fitted: Fitted, query: Queries, answer: Answer, goal: Goal) -> list[str]:
    """What a reader needs to know of how the vote was held."""
    notes, classes, shares = [], fitted.blend.task.classes, answer.shares[0]
    if fitted.domain.is_far(query.cells, answer)[0]:
        notes.append("This row lies far from all the training rows, so its neighbours say little about it.")
    if fitted.kind in _KIND_NOTES:
        notes.append(_KIND_NOTES[fitted.kind])
    if classes and fitted.blend.trend:
        notes.append("The shares allow for the trend: a class gains if it is likelier here than nearby.")
    if goal.threshold is not None:
        notes.append(f"The positive class is predicted if its probability is at least {goal.threshold:g}.")
    elif classes and np.count_nonzero(shares >= shares.max() * (1 - TIE_TOLERANCE)) > 1:
        winner = "the class with the nearest member" if classes.nearest_wins else "the first class in order"
        notes.append(f"The vote is split, and goes to {winner}.")
    return notes


def _records(columns: list[Column], cells: np.ndarray) -> list[dict[str, Any]]:
    values = [as_python(column.raw(cells[:, at])) for at, column in enumerate(columns)]
    return [{column.name: value for column, value in zip(columns, row)} for row in zip(*values)]


def _measure(
    blend: Blend, query: np.ndarray, cells: np.ndarray, sample: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's distance, each column's part in it, and the mean of those parts over a random `sample`.

    Each view has its own unit of distance. They are brought to the leading view's, and averaged.
    """
    count, both = len(cells), np.vstack([cells, sample])
    distances, sizes = np.zeros(count), np.zeros(both.shape)
    units = {view: view.typical_distance(sample) or 1.0 for view in blend.views.values()}
    for recipe, view in blend.views.items():
        weight = sum(member.weight for member in blend.members if member.recipe == recipe)
        outside = view.lengths_outside(blend.overshoots(query)[0])
        own = view.add_lengths(view.distances(query, cells)[0], view.add_lengths.reduce(outside))
        distances += weight * (units[blend.leader] / units[view]) * own
        own_sizes = _column_sizes(view, query, both, outside)
        sizes += weight * own_sizes / (own_sizes[count:].sum(axis=1).mean() or 1.0)
    return distances, sizes[:count], sizes[count:].mean(axis=0)


def _column_sizes(view: View, query: np.ndarray, cells: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """How far each column alone puts each row from the query, to the metric's power."""
    add_lengths = view.add_lengths
    lengths = view.space.column_gaps(query, cells, add_lengths)
    for column, offset in view.unseen_offsets.items():
        lengths[:, column] = add_lengths(lengths[:, column], offset * view.is_unseen(query, column))
    return gap_sizes(add_lengths(lengths, outside), view.power)


def _scaled_values(blend: Blend, cells: np.ndarray) -> list[Any]:
    """Each row's scaled numbers, if distances can be worked out from them, and otherwise None."""
    task, recipe = blend.task, blend.members[0].recipe
    is_plain = recipe.learn == "none" and not recipe.pca and len(blend.views) == 1
    if (scaled := blend.leader.space.scaled(cells, task.columns) if is_plain else None) is None:
        return [None] * len(cells)
    return [{name: values[at] for name, values in scaled.items()} for at in range(len(cells))]
