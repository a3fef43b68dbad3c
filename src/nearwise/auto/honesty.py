"""What a model can say of its own worth: its score, intervals, far rows, importances and warnings."""

import math
from typing import NamedTuple

import numpy as np

from nearwise.auto.blend import Answer, Blend
from nearwise.auto.features import make_features
from nearwise.auto.space import moves
from nearwise.auto.task import Task, blocks, centre_and_spread
from nearwise.auto.views import Queries
from nearwise.tables.cells import CATEGORY

_SHUFFLED_QUERIES = 6000  # in all, to measure importances
_SINGLES, _GROUPS = 32, 16  # columns that are shuffled alone, and groups of the rest
_STEEPENING = 2.0  # a trend may be this many times steeper outside the training range, as a parabola is
_FAINT_CONTRAST = 0.7  # the nearest row's distance over a typical row's


class HeldOut(NamedTuple):
    """Training rows, and the predictions for them from models that had not seen them."""

    positions: np.ndarray
    targets: np.ndarray
    predictions: np.ndarray


class Estimate(NamedTuple):
    """How well held-out rows were predicted."""

    score: float = math.nan
    error: float = math.nan  # its standard error
    baseline: float = math.nan
    beats_baseline: bool = False
    weighted: tuple[float, float] = (math.nan, math.nan)  # the score and the best guess's, by class weight


def estimate(task: Task, rows: np.ndarray, predicted: np.ndarray, guesses: np.ndarray) -> Estimate:
    """Accuracy or R², beside that of the guesses."""
    truth, weights = task.targets[rows], task.row_weights(rows)
    if task.classes is None:
        spread = centre_and_spread(truth)[1]
        ours, theirs = (1 - ((each - truth) / spread) ** 2 for each in (predicted, guesses))
        rival = theirs
    else:  # the model is chosen by its weighted errors, so it must beat the class with the most weight
        ours, theirs = (predicted == truth) * 1.0, (guesses == truth) * 1.0
        rival = (truth == np.bincount(truth.astype(np.int64), weights).argmax()) * 1.0
    gains, root = (ours - rival) * weights, math.sqrt(len(rows))
    return Estimate(
        float(ours.mean()),
        float(ours.std(ddof=1) / root),
        float(theirs.mean()),
        bool(gains.mean() > 2 * gains.std() / root),
        (float(np.average(ours, weights=weights)), float(np.average(rival, weights=weights))),
    )


class Calibration(NamedTuple):
    """Split conformal prediction, with each error measured against the scatter of its neighbours."""

    floor: float  # added to the scatter, since a few neighbours may agree by chance
    ratios: np.ndarray  # of held-out errors to that sum, sorted

    @classmethod
    def of(cls, truth: np.ndarray, answer: Answer) -> "Calibration":
        """From the answers for held-out rows."""
        errors, scatter = np.abs(answer.predicted - truth)[~answer.is_empty], answer.scatter[~answer.is_empty]
        floor = (0.2 * float(scatter.mean()) if len(scatter) else 0.0) or centre_and_spread(truth)[1]
        return cls(floor, np.sort(errors / (scatter + floor)))

    def intervals(
        self, answer: Answer, coverage: float, targets: np.ndarray, doubt: np.ndarray
    ) -> np.ndarray:
        """(rows, 2), wider on each side by the `doubt`. An empty row gets quantiles of the `targets`."""
        rank = math.ceil(coverage * (len(self.ratios) + 1) - 1e-9)
        ratio = self.ratios[max(rank, 1) - 1] if rank <= len(self.ratios) else np.inf
        reach = ratio * (answer.scatter + self.floor) + doubt
        bounds = np.column_stack([answer.predicted - reach, answer.predicted + reach])
        if answer.is_empty.any() and ratio < np.inf:
            prior = answer.predicted[answer.is_empty][0]
            low, high = np.quantile(targets, [(1 - coverage) / 2, (1 + coverage) / 2])
            bounds[answer.is_empty] = min(low, prior), max(high, prior)
        return bounds


def extrapolation_doubt(blend: Blend, cells: np.ndarray, importances: np.ndarray) -> np.ndarray:
    """How far each row's target may have moved outside the training range, where no neighbour can follow.

    Over its range a column moves the target by about the root of its share of the squared error.
    """
    low, high = blend.target_range
    with np.errstate(over="ignore"):
        return _STEEPENING * (high - low) * (blend.overshoots(cells) * np.sqrt(importances)).sum(axis=1)


class Territory(NamedTuple):
    """Where the training rows lie."""

    reach: float  # a row whose nearest neighbour is beyond this is far
    lows: np.ndarray  # and so is one with a cell outside these, which a bounded curve would hide
    highs: np.ndarray
    contrast: float  # a row's distance from its nearest, over that from a typical one

    @classmethod
    def of(cls, blend: Blend, sample: np.ndarray) -> "Territory":
        """`sample` holds some training rows, drawn at random."""
        task = blend.task
        lows, highs = blend.lows, blend.highs
        margins = np.where([column.kind == CATEGORY for column in task.columns], np.inf, highs - lows)
        if len(sample) < 2:
            return cls(0.0, lows - margins, highs + margins, 0.0)
        nearest = blend.answer(blend.left_out(sample, task.threads)).nearest
        typical = blend.leader.typical_distance(task.cells[sample[:128]])
        reach = max(1.5 * float(np.quantile(nearest, 0.99)), 0.1 * typical)
        return cls(reach, lows - margins, highs + margins, float(np.median(nearest)) / (typical or 1.0))

    def is_far(self, cells: np.ndarray, answer: Answer) -> np.ndarray:
        """Whether each row lies outside."""
        is_outside = ((cells < self.lows) | (cells > self.highs)).any(axis=1)
        return (is_outside | (answer.nearest > self.reach)) & ~answer.is_empty


def column_losses(blend: Blend, rows: np.ndarray, effort: float) -> np.ndarray:
    """For each column, how much the squared error on held-out rows grows when its cells are shuffled."""
    task, groups = blend.task, _groups_to_shuffle(blend, rows)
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
    sizes, some = np.zeros(len(order)), blend.task.cells[rows[:128]]
    for curve in blend.leader.space.curves:
        sizes[curve.column] += np.abs(np.diff(moves(curve, some), axis=0)).sum()
    ranked = order[np.argsort(-sizes[order], kind="stable")]
    return [each.tolist() for each in (*ranked[:_SINGLES, None], *np.array_split(ranked[_SINGLES:], _GROUPS))]


def _squared_errors(blend: Blend, cells: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Of the answers for `cells`, against the targets of `rows`. For classes, less a constant."""
    task = blend.task
    answer, truth = blend.answer(Queries(cells, None, task.threads), with_shares=True), task.targets[rows]
    if task.classes is None:
        return ((answer.predicted - truth) / blend.unit) ** 2
    return (answer.shares**2).sum(axis=1) - 2 * answer.shares[np.arange(len(rows)), truth.astype(np.int64)]


def warnings_about(task: Task, order: np.ndarray, scores: Estimate, territory: Territory) -> list[str]:
    """In plain words, the signs that nearest neighbours suit this table badly."""
    said = []
    guess, (score, baseline) = "the commonest answer" if task.classes else "the average", scores.weighted
    is_weighted = task.classes is not None and bool(np.ptp(task.classes.weights))
    if math.isnan(scores.score):
        said.append(f"With only {len(order)} rows there is no telling how well the model predicts.")
    elif not scores.beats_baseline:
        said.append(
            f"The model is no better than always guessing {'one class' if is_weighted else guess}, as far as "
            f"these rows can show: {'with the class weights ' * is_weighted}it scores {score:.3f}, and the "
            f"guess {baseline:.3f}."
        )
    if len(task.columns) >= 20 and (territory.contrast > 0.5 or not scores.beats_baseline):
        contrast = _plain_contrast(task, order[:1000])
        if contrast > _FAINT_CONTRAST:
            said.append(
                f"Distances have lost their contrast in these {len(task.columns):,} columns: a row's "
                f"nearest neighbour is {contrast:.0%} as far from it as a typical row is. Fewer columns may "
                "do better."
            )
    if len(task.columns) > 1 and len(order) >= 20:
        said.extend(
            f"Column {column.name!r} all but gives the target away. If it is not known at the time of a "
            "prediction, leave it out: the score is then too good to be true."
            for at, column in enumerate(task.columns)
            if _gives_away(task, order[:5000], at)
        )
    return said


def _plain_contrast(task: Task, rows: np.ndarray) -> float:
    points = make_features(task, rows, "standard", for_learning=False).values
    products = points @ points.T
    distances = np.sqrt((products.diagonal()[:, None] + products.diagonal() - 2 * products).clip(0))
    typical = distances.mean()
    np.fill_diagonal(distances, np.inf)
    return float(np.median(distances.min(axis=1)) / (typical or 1.0))


def _gives_away(task: Task, rows: np.ndarray, column: int) -> bool:
    """Whether rows that are next to each other in this column's order nearly always have like targets."""
    targets = task.targets[rows[np.argsort(task.cells[rows, column], kind="stable")]]
    if task.classes is None:
        steps = np.diff(targets) / centre_and_spread(targets)[1]
        return bool(np.ptp(targets) > 0 and np.mean(steps**2) / 2 < 0.02)
    counts = np.unique(targets, return_counts=True)[1]
    unavoidable, by_chance = len(counts) - 1, len(rows) - counts @ counts / len(rows)
    changes = np.count_nonzero(np.diff(targets))
    return bool(by_chance - unavoidable >= 8 and changes - unavoidable < 0.05 * (by_chance - unavoidable))
