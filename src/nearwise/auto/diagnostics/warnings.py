"""The signs that nearest neighbours suit a table badly."""

import numpy as np

from nearwise.auto.diagnostics.domain import Domain
from nearwise.auto.diagnostics.estimates import Scored, estimate, standard_error
from nearwise.auto.embedding.features import make_features
from nearwise.auto.selection.scoring import Goal
from nearwise.auto.task import Task, centre_and_spread

_CLEARLY = 2.5  # standard errors
_FAINT_CONTRAST = 0.7  # the nearest row's distance over a typical row's


def warnings_about(task: Task, order: np.ndarray, scored: Scored, goal: Goal, domain: Domain) -> list[str]:
    """In plain words, the signs that nearest neighbours suit this table badly."""
    if not len(scored.rows):
        said = [f"With only {len(order)} rows there is no telling how well the model predicts."]
    else:
        said = _doubts_of_skill(task, scored, goal)
    is_weak = bool(said)
    if len(task.columns) >= 20 and (domain.contrast > 0.5 or is_weak):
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


def _doubts_of_skill(task: Task, scored: Scored, goal: Goal) -> list[str]:
    truth, predicted, weights = (
        task.targets[scored.rows],
        scored.answer.predicted,
        task.row_weights(scored.rows),
    )
    if task.classes is None:
        spread = centre_and_spread(truth)[1]
        ours, rival = (1 - ((each - truth) / spread) ** 2 for each in (predicted, scored.guesses))
        score, _, baseline = estimate(task, scored, goal)
    else:  # the model is chosen by its weighted errors, so it must beat the class with the most weight
        ours, rival = (
            (each == truth) * 1.0
            for each in (predicted, np.bincount(truth.astype(np.int64), weights).argmax())
        )
        score, baseline = (np.average(each, weights=weights) for each in (ours, rival))
    gains = (ours - rival) * weights
    if gains.mean() > 2 * standard_error(
        gains, scored.rows if task.units is None else task.units[scored.rows]
    ):
        return []
    if task.classes and goal.positive is not None:
        auc = estimate(task, scored, goal._replace(scoring="roc_auc"))
        if auc.score - 0.5 > _CLEARLY * auc.error:
            is_aimed_elsewhere = goal.scoring != "accuracy" or goal.threshold is not None
            return [
                f"The model ranks rows usefully, with an AUC of {auc.score:.2f}, but naming the likeliest "
                "class is hardly more often right than naming the commonest. Go by its probabilities, or "
                "set a threshold."
            ] * (not is_aimed_elsewhere)
    is_weighted = task.classes is not None and bool(np.ptp(task.classes.weights))
    guess = "one class" if is_weighted else "the commonest answer" if task.classes else "the average"
    return [
        f"The model is no better than always guessing {guess}, as far as these rows can show: "
        f"{'with the class weights ' * is_weighted}it scores {score:.3f}, and the guess {baseline:.3f}."
    ]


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
