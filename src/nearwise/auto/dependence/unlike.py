"""Rows much farther from their neighbours than is usual, such as those of a group that no column names.

A trial holds out whole clusters and learns the space again without them. Its rows, in bands of distance,
show how far to trust the vote on such rows. A few ordinary rows are as distant, so the nearer bands are
used only while they cost those little. The farthest hundredth always gets the trial's intervals.
"""

import numpy as np
from scipy.cluster.vq import vq

from nearwise.auto.blend import Blend
from nearwise.auto.dependence.splits import Rows, group_trials, number_groups
from nearwise.auto.diagnostics.domain import nearest_distances
from nearwise.auto.diagnostics.estimates import Estimate, Scored, estimate, standard_error
from nearwise.auto.diagnostics.intervals import Calibration
from nearwise.auto.progress import Progress
from nearwise.auto.routing import Fitted
from nearwise.auto.selection.choices import Plan
from nearwise.auto.selection.trials import learn
from nearwise.auto.shrinkage import Shrinkage
from nearwise.auto.task import Task, centre_and_spread
from nearwise.auto.validation import Validation, joined, score_trial
from nearwise.evaluation import UNLIKE

_FEWEST_ROWS, _MOST_ROWS, _USUAL_ROWS = 100, 12_000, 500
_CLUSTERS, _FOLDS, _EFFORT = 12, 4, 0.4
_MANY_ROWS = 1500  # from which two of the folds are enough
_MOST_CLASSES = 1000  # with more, a cluster takes whole classes with it, and their shares fill the memory
_FEWEST_IN_BAND = 40  # held-out rows
_QUANTILES = (0.9, 0.95, 0.98, 0.99)  # of the usual distances, where bands begin; a last lies past them all
_MOST_LOSS, _MOST_WIDTH = 0.005, 0.06  # that ordinary rows may gain, as shares of what they have
_CLEARLY = 1.5  # standard errors
_COVERAGE = 0.9  # at which widths are compared


def fit_unlike(
    like: Fitted, usual: np.ndarray, validation: Validation, rows: Rows, plan: Plan, is_grouped: bool
) -> tuple[list[Fitted], Estimate]:
    """A fit for each band, nearest first, and their score. `usual` holds distances from the nearest row.

    If the table `is_grouped`, new groups are to be expected, and every band is used whatever it costs.
    """
    task = like.blend.task
    if len(rows.order) < _FEWEST_ROWS or (task.classes and len(task.classes.weights) > _MOST_CLASSES):
        return [], Estimate()
    held, bands, clusters = _hold_out_clusters(like.blend, rows, plan)
    ordinary = validation.raw
    ordinary_bands = np.concatenate([_band_of(each, each) for each in _by_trial(ordinary)])
    allowance, edges, fits, used = _Allowance(like, ordinary), _edges(usual), list[Fitted](), list[Scored]()
    top = len(edges)  # the farthest band that has no fit yet
    for band in range(len(edges), 0, -1):
        farther, is_outer = np.sort(bands[bands >= band]), band >= len(_QUANTILES)
        if len(farther) < _FEWEST_IN_BAND:
            continue  # it joins the next
        # A band alone may hold the rows of just one or two clusters, so it borrows from farther ones.
        farthest = len(edges) if is_outer else max(len(_QUANTILES) - 1, farther[_FEWEST_IN_BAND - 1])
        is_among = (band <= bands) & (bands <= farthest)
        some, affected = (
            held.part(is_among),
            ordinary.part((band <= ordinary_bands) & (ordinary_bands <= top)),
        )

        shrinkage = _shrinkage_for(like, some, clusters) if plan.chooses_k else like.shrinkage
        if not (allowance.spend_loss(affected, shrinkage) or is_grouped):
            shrinkage = like.shrinkage
        if task.classes and shrinkage is like.shrinkage and not is_outer:
            break  # nothing would change for these rows
        some = some._replace(answer=validation.goal.decide(shrinkage.apply(some.answer, some.priors)))
        calibration = Calibration.of(task, some, len(np.unique(clusters[some.rows])) * is_outer)
        if not (allowance.spend_width(affected, calibration) or is_outer or is_grouped):
            break
        fits.append(
            like._replace(kind=UNLIKE, shrinkage=shrinkage, calibration=calibration, beyond=edges[band - 1])
        )
        used.append(some.part(bands[is_among] <= top))
        top = band - 1
    if not fits:
        return [], Estimate()
    return fits[::-1], estimate(task._replace(units=clusters), joined(used), validation.goal)


def _shrinkage_for(like: Fitted, some: Scored, clusters: np.ndarray) -> Shrinkage:
    """Their own, if it gains across clusters. One cluster may be all there is of a rare class."""
    task, clusters = like.blend.task, clusters[some.rows]
    own, outcomes = Shrinkage.of(task, some.rows, some.answer, some.priors), _outcomes(task, some)
    usual, shrunk = (_squared_gaps(task, _forecasts(some, each), outcomes) for each in (like.shrinkage, own))
    is_clear = np.mean(usual - shrunk) > _CLEARLY * standard_error(usual - shrunk, clusters)
    return own if is_clear and len(np.unique(clusters)) > 2 else like.shrinkage


class _Allowance:
    """What ordinary rows may lose by being taken for unlike ones."""

    def __init__(self, like: Fitted, ordinary: Scored) -> None:
        self._task, self._like = like.blend.task, like
        self._loss = _MOST_LOSS * self._change(ordinary, _outcomes(self._task, ordinary))
        self._width = _MOST_WIDTH * self._width_of(ordinary, like.calibration)

    def spend_loss(self, affected: Scored, shrinkage: Shrinkage) -> bool:
        """Whether enough is left. Their usual answers are right on average, so a change costs its square."""
        cost = self._change(affected, _forecasts(affected, shrinkage)) if len(affected.rows) else 0.0
        is_within = cost <= self._loss
        self._loss -= cost * is_within
        return is_within

    def spend_width(self, affected: Scored, calibration: Calibration) -> bool:
        """Whether enough was left."""
        self._width -= self._width_of(affected, calibration) - self._width_of(
            affected, self._like.calibration
        )
        return self._width >= 0

    def _change(self, some: Scored, others: np.ndarray) -> float:
        return float(_squared_gaps(self._task, _forecasts(some, self._like.shrinkage), others).sum())

    def _width_of(self, some: Scored, calibration: Calibration) -> float:
        return 0.0 if self._task.classes else float(calibration.reaches(some.answer, _COVERAGE).sum())


def _forecasts(some: Scored, shrinkage: Shrinkage) -> np.ndarray:
    """(rows, classes) of probabilities, or (rows, 1) of values."""
    answer = shrinkage.apply(some.answer, some.priors)
    return answer.shares if answer.shares.shape[1] else answer.predicted[:, None]


def _outcomes(task: Task, some: Scored) -> np.ndarray:
    """The forecasts that would have been exactly right."""
    truth = task.targets[some.rows, None]
    return truth == np.arange(len(task.classes.weights)) if task.classes else truth


def _squared_gaps(task: Task, forecasts: np.ndarray, others: np.ndarray) -> np.ndarray:
    return (((forecasts - others) / (1.0 if task.classes else centre_and_spread(task.targets)[1])) ** 2).sum(
        axis=1
    )


def _hold_out_clusters(blend: Blend, rows: Rows, plan: Plan) -> tuple[Scored, np.ndarray, np.ndarray]:
    """The held-out rows, the band of each, and every row's cluster. The leading space stands for all."""
    task, rows = blend.task._replace(effort=_EFFORT), rows._replace(order=rows.order[:_MOST_ROWS])
    clusters = np.zeros(len(task.cells))
    clusters[rows.order] = _k_means(blend.leader.place(task.cells[rows.order]).astype(np.float64))
    clusters = number_groups(clusters, rows.order)
    trials = group_trials(task, rows, clusters, _FOLDS)[: _FOLDS if len(rows.order) < _MANY_ROWS else 2]

    members = [member for member in blend.members if member.recipe == blend.members[0].recipe]
    members = [
        member._replace(weight=member.weight / sum(each.weight for each in members)) for member in members
    ]
    own_plan = plan._replace(recipes=[members[0].recipe])
    parts, bands = [], [np.empty(0, np.int64)]
    for at, learned in enumerate(
        learn(task, [trial.learning for trial in trials], own_plan, Progress(False))
    ):
        trial = trials[at]
        without = Blend(task, trial.voting, members, *learned)
        parts.append(score_trial(without, trial, at))
        bands.append(
            _band_of(
                parts[-1].answer.nearest,
                nearest_distances(without, trial.learning, trial.learning[:_USUAL_ROWS]),
            )
        )
    return joined(parts), np.concatenate(bands), clusters


def _k_means(points: np.ndarray) -> np.ndarray:
    """A few of Lloyd's steps from the first points, which are shuffled. The clusters need only be compact."""
    centres = points[:_CLUSTERS]
    for _ in range(5):
        numbers = np.unique(vq(points, centres, check_finite=False)[0], return_inverse=True)[1]
        centres = (
            np.column_stack([np.bincount(numbers, axis) for axis in points.T]) / np.bincount(numbers)[:, None]
        )
    return numbers


def _edges(usual: np.ndarray) -> list[float]:
    edges = np.quantile(usual, _QUANTILES).tolist()
    return [*edges, 1.5 * edges[-1]]


def _band_of(nearest: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """0 for an ordinary distance."""
    return np.searchsorted(_edges(usual), nearest)


def _by_trial(scored: Scored) -> list[np.ndarray]:
    """Each trial has its own space, and so its own unit of distance."""
    return [scored.answer.nearest[scored.trials == at] for at in np.unique(scored.trials)]
