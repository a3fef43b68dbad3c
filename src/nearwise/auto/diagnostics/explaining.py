"""Tracing a blend's prediction back to training rows and columns."""

from typing import Any, NamedTuple

import numpy as np

from nearwise.auto.blend import Answer, Blend, Member
from nearwise.auto.fitting import Fitted
from nearwise.auto.trend import tilts
from nearwise.auto.views import Queries, View
from nearwise.evaluation import Background, Explanation, Neighbour, gap_sizes, reasons
from nearwise.search import TIE_TOLERANCE
from nearwise.tables import Column, as_python


class _Shares(NamedTuple):
    rows: np.ndarray
    shares: np.ndarray
    adjustments: np.ndarray


def explain(
    fitted: Fitted,
    query: Queries,
    labels: np.ndarray | None,
    ids: np.ndarray | None,
    unseen: dict[str, Any],
    background: Background,
) -> Explanation:
    """`query` is one row, and `unseen` its values that no training row has. `labels` names the classes."""
    blend, task = fitted.blend, fitted.blend.task

    def named(targets: np.ndarray) -> list[Any]:
        return (targets if labels is None else labels[targets.astype(np.int64)]).tolist()

    answer = blend.answer(query, with_shares=True)
    (prediction,), row = named(answer.predicted), _records(task.columns, query.cells)[0] | unseen
    probabilities = None if labels is None else dict(zip(labels.tolist(), answer.shares[0].tolist()))
    if answer.is_empty[0]:
        note = "Every cell is empty, so this is the prediction for the training rows as a whole."
        return Explanation(prediction, probabilities, row, [], notes=[note], background=background)

    rows, shares, adjustments = _voters(blend, query, answer)
    cells, names = task.cells[rows], [column.name for column in task.columns]
    distances, sizes, typical = _measure(blend, query.cells, cells, task.cells[fitted.sample])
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
            *reasons(names, sizes[at], typical),
            float(adjustments[at]),
            scaled_rows[at],
        )
        for at in np.argsort(distances, kind="stable")
    ]
    notes = [f"No training row has {value!r} in column {name!r}." for name, value in unseen.items()]
    return Explanation(
        prediction, probabilities, row, neighbours, scaled, notes + _notes(fitted, query, answer), background
    )


def _notes(fitted: Fitted, query: Queries, answer: Answer) -> list[str]:
    notes, classes = [], fitted.blend.task.classes
    if fitted.domain.is_far(query.cells, answer)[0]:
        notes.append("This row lies far from all the training rows, so its neighbours say little about it.")
    if classes and fitted.blend.trend:
        notes.append("The shares allow for the trend: a class gains if it is likelier here than nearby.")
    if classes and np.count_nonzero(answer.shares >= answer.shares.max() * (1 - TIE_TOLERANCE)) > 1:
        winner = "the class with the nearest member" if classes.nearest_wins else "the first class in order"
        notes.append(f"The vote is split, and goes to {winner}.")
    return notes


def _records(columns: list[Column], cells: np.ndarray) -> list[dict[str, Any]]:
    values = [as_python(column.raw(cells[:, at])) for at, column in enumerate(columns)]
    return [{column.name: value for column, value in zip(columns, row)} for row in zip(*values)]


def _voters(blend: Blend, query: Queries, answer: Answer) -> _Shares:
    """The rows that any member let vote, with their shares of the whole and the trend's adjustments."""
    ballots = [_ballots(blend, member, query) for member in blend.members]
    listed, *parts = map(np.concatenate, zip(*ballots))
    rows, owners = np.unique(listed, return_inverse=True)
    shares, adjusted = (np.bincount(owners, part) for part in parts)
    if not blend.trend or blend.task.classes:
        return _Shares(rows, shares, np.zeros(len(rows)))
    differences = blend.trend.at(query.cells) - blend.trend.at(blend.task.cells, rows)
    return _Shares(rows, shares, answer.restraint * adjusted / shares * differences + 0.0)


def _ballots(blend: Blend, member: Member, query: Queries) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One member's voters, their shares of the blend, and how much of each share is adjusted."""
    task, (voters, weights) = blend.task, blend.views[member.recipe].behind(query, member.rule)
    if task.classes and blend.trend and member.is_adjusted:
        chances = np.average(blend.trend.at(task.cells, voters), axis=0, weights=weights)
        weights = (
            weights * tilts(blend.trend.at(query.cells)[0], chances)[task.targets[voters].astype(np.int64)]
        )
    weights = weights * task.row_weights(voters)
    shares = member.weight * weights / weights.sum()
    return voters, shares, shares * member.is_adjusted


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
