"""Permutation importances (Breiman, 2001)."""

import numpy as np

from nearwise.auto.blend import Blend
from nearwise.auto.task import blocks
from nearwise.auto.views import Queries

_SHUFFLED_QUERIES = 6000  # in all
_USUAL_K = 45  # a larger one makes each query dearer, and its answer steadier
_SINGLES, _GROUPS = 32, 16  # columns that are shuffled alone, and groups of the rest


def column_losses(blend: Blend, rows: np.ndarray, effort: float) -> np.ndarray:
    """For each column, how much the squared error on held-out rows grows when its cells are shuffled."""
    task, groups = blend.task, _groups_to_shuffle(blend, rows)
    effort *= np.clip(_USUAL_K / max(member.rule.k for member in blend.members), 0.3, 1)
    rows = rows[: min(1 + int(effort * _SHUFFLED_QUERIES / len(groups)), task.most_queries)]
    trials, totals = [[], *groups], list[float]()
    for some in blocks(len(trials), task.most_queries // len(rows)):
        cells = np.tile(task.cells[rows], (len(trials[some]), 1, 1))
        for copy, group in zip(cells, trials[some]):
            copy[:, group] = np.roll(copy[:, group], 1, axis=0)  # the rows are in random order
        errors = _squared_errors(blend, cells.reshape(-1, cells.shape[2]), np.tile(rows, len(cells)))
        totals.extend((errors.reshape(len(cells), -1) * task.row_weights(rows)).sum(axis=1))
    losses = np.zeros(len(task.columns))
    for group, total in zip(groups, totals[1:]):
        losses[group] = (total - totals[0]) / len(group)
    return losses


def _groups_to_shuffle(blend: Blend, rows: np.ndarray) -> list[list[int]]:
    """Each column alone or, in a wide table, only those that move rows farthest."""
    order = np.array(blend.task.column_order)
    if len(order) <= _SINGLES + _GROUPS:
        return order[:, None].tolist()
    some = blend.task.cells[rows[:128]]
    sizes = blend.leader.space.column_gaps(some[:-1], some[1:], np.add).sum(axis=0)
    ranked = order[np.argsort(-sizes[order], kind="stable")]
    return [each.tolist() for each in (*ranked[:_SINGLES, None], *np.array_split(ranked[_SINGLES:], _GROUPS))]


def _squared_errors(blend: Blend, cells: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Of the answers for `cells`, against the targets of `rows`. For classes, less a constant."""
    task = blend.task
    answer, truth = blend.answer(Queries(cells, None, task.threads), with_shares=True), task.targets[rows]
    if task.classes is None:
        return ((answer.predicted - truth) / blend.unit) ** 2
    return (answer.shares**2).sum(axis=1) - 2 * answer.shares[np.arange(len(rows)), truth.astype(np.int64)]
