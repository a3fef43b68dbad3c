"""The signs that nearest neighbours suit a table badly."""

import math

import numpy as np

from nearwise.auto.diagnostics.domain import Domain
from nearwise.auto.diagnostics.estimates import Estimate
from nearwise.auto.embedding.features import make_features
from nearwise.auto.task import Task, centre_and_spread

_FAINT_CONTRAST = 0.7  # the nearest row's distance over a typical row's


def warnings_about(task: Task, order: np.ndarray, scores: Estimate, domain: Domain) -> list[str]:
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
    if len(task.columns) >= 20 and (domain.contrast > 0.5 or not scores.beats_baseline):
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
