"""Tracing a blend's prediction back to training rows and columns."""

from typing import Any, NamedTuple

import numpy as np

from nearwise.auto.blend import Answer, Blend
from nearwise.auto.frames import CATEGORY
from nearwise.auto.space import moves
from nearwise.auto.trend import tilts
from nearwise.auto.views import View
from nearwise.estimators.explaining import voters_of
from nearwise.estimators.explanation import gap_sizes
from nearwise.voting.shares import Poll


class Evidence(NamedTuple):
    """The rows that voted on one query, nearest first."""

    rows: np.ndarray
    distances: np.ndarray
    shares: np.ndarray
    adjustments: np.ndarray
    sizes: np.ndarray  # (rows, columns): each column's part in the distance
    typical: np.ndarray  # the same for the average training row


def gather(blend: Blend, query: np.ndarray, own: Any, answer: Answer, sample: np.ndarray) -> Evidence:
    """`query` is one row of cells, and `sample` some training rows drawn at random."""
    task = blend.task
    ballots: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
    for member in blend.members:

        def count(_: int, __: Any, poll: Poll, ___: Any, member: Any = member) -> None:
            places, _distances, weights = voters_of(poll)
            voters = blend.rows[places]
            if task.classes and blend.trend and member.is_adjusted:
                chances = np.average(blend.trend.at(task.cells, voters), axis=0, weights=weights)
                weights = (
                    weights * tilts(blend.trend.at(query)[0], chances)[task.targets[voters].astype(np.int64)]
                )
            weights = weights * task.row_weights(voters)
            shares = member.weight * weights / weights.sum()
            ballots.append((voters, shares, shares * member.is_adjusted))

        blend.views[member.recipe].poll(query, own, [member.rule], count, each_twin=True)
    listed, *parts = map(np.concatenate, zip(*ballots))
    rows, owners = np.unique(listed, return_inverse=True)
    shares, adjusted = (np.bincount(owners, part) for part in parts)
    adjustments = np.zeros(len(rows))
    if blend.trend and not task.classes:
        differences = blend.trend.at(query) - blend.trend.at(task.cells, rows)
        adjustments = answer.restraint * adjusted / shares * differences + 0.0

    # Each view has its own unit of distance. They are brought to the leading view's, and averaged.
    cells = task.cells[np.append(rows, sample)]
    distances, sizes = np.zeros(len(rows)), np.zeros(cells.shape)
    units = {view: view.typical_distance(cells[len(rows) :]) or 1.0 for view in blend.views.values()}
    for recipe, view in blend.views.items():
        weight = sum(member.weight for member in blend.members if member.recipe == recipe)
        distances += (
            weight * (units[blend.leader] / units[view]) * view.distances(query, cells[: len(rows)])[0]
        )
        own_sizes = _column_sizes(view, query, cells)
        sizes += weight * own_sizes / (own_sizes[len(rows) :].sum(axis=1).mean() or 1.0)
    order = np.argsort(distances, kind="stable")
    typical = sizes[len(rows) :].mean(axis=0)
    return Evidence(rows[order], distances[order], shares[order], adjustments[order], sizes[order], typical)


def _column_sizes(view: View, query: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """How far each column alone puts each row from the query, to the metric's power."""
    lengths, both = np.zeros(cells.shape), np.vstack([query, cells])
    fold = {1.0: np.add, 2.0: np.hypot}.get(view.power, np.maximum)
    for curve in view.space.curves:
        moved, column = moves(curve, both), curve.column
        lengths[:, column] = fold(lengths[:, column], fold.reduce(np.abs(moved[1:] - moved[0]), axis=1))
    for column, detour in view.detours.items():
        lengths[:, column] = fold(lengths[:, column], detour * view.strangers(query, column))
    return gap_sizes(lengths, view.power)


def scaled_values(blend: Blend, cells: np.ndarray) -> list[Any]:
    """Each row's scaled numbers, if distances can be worked out from them, and otherwise None."""
    task, recipe = blend.task, blend.members[0].recipe
    if recipe.learn != "none" or recipe.pca or len(blend.views) > 1:
        return [None] * len(cells)
    curves = [curve for curve in blend.leader.space.curves if task.columns[curve.column].kind != CATEGORY]
    scaled = {task.columns[curve.column].name: moves(curve, cells)[:, 0].tolist() for curve in curves}
    return [{name: values[at] for name, values in scaled.items()} for at in range(len(cells))]
