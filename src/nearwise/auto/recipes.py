"""The kinds of space that are tried, and how each is made."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from nearwise.auto.features import MOST_ONE_HOT, Features, make_features
from nearwise.auto.learning import Schedule, learn
from nearwise.auto.space import Space
from nearwise.auto.task import Task, centre_and_spread

LEARNING = ("none", "weights", "map", "curves")
NORMS = {"euclidean": 2.0, "manhattan": 1.0, "chebyshev": np.inf}

_FEWEST_TO_LEARN = 40  # rows
_WIDE, _AXES_IF_WIDE, _MAP_AXES = 128, 64, 32
_PIECES = 4
_SKETCH, _WEIGHTS, _MAP = Schedule(40, 0.3, 512, 128), Schedule(60, 0.3), Schedule(150, 0.2)


class Recipe(NamedTuple):
    scale: str
    learn: str
    metric: str
    pca: int | None


_CANDIDATES = (
    Recipe("standard", "curves", "euclidean", None),
    Recipe("standard", "map", "euclidean", None),
    Recipe("quantile", "weights", "manhattan", None),
    Recipe("standard", "none", "euclidean", None),
)


def candidates(task: Task, scale: str, learning: str, metric: str, pca: Any) -> list[Recipe]:
    """The recipes to try. Each setting is pinned, or "auto"."""
    can_learn = len(task.cells) >= _FEWEST_TO_LEARN and metric in ("auto", *NORMS)
    if learning == "auto" and not can_learn:
        learning = "none"
    width = sum(min(max(len(column.levels), 1), MOST_ONE_HOT) for column in task.columns)
    recipes = []
    for recipe in _CANDIDATES:
        if learning in (recipe.learn, "auto") or (learning == "none" and recipe.learn == "weights"):
            is_reduced = (
                width > _WIDE and recipe.learn in ("none", "weights") and metric in ("auto", "euclidean")
            )
            axes = (_AXES_IF_WIDE if is_reduced else None) if pca == "auto" else pca
            recipes.append(
                Recipe(
                    recipe.scale if scale == "auto" else scale,
                    recipe.learn if learning == "auto" else learning,
                    ("euclidean" if axes else recipe.metric) if metric == "auto" else metric,
                    axes,
                )
            )
    return list(dict.fromkeys(recipes))


def make_space(recipe: Recipe, task: Task, rows: np.ndarray, seed: int) -> Space:
    """Scale and learn from `rows`, which are shuffled."""
    pieces = _PIECES if recipe.learn == "curves" and len(task.columns) <= _WIDE else 1
    features = make_features(task, rows, recipe.scale, recipe.learn != "none", pieces)
    space = features.space
    if recipe.learn == "none":
        return space.mapped(_principal_axes(_centred(features), recipe.pca)) if recipe.pca else space

    values, targets, rng = _centred(features), task.targets[features.rows], np.random.default_rng(seed)
    if task.classes is None:
        centre, spread = centre_and_spread(targets)
        targets = (targets - centre) / spread

    def improved(values: np.ndarray, start: np.ndarray, schedule: Schedule) -> np.ndarray:
        result = learn(values, targets, task.classes is not None, start, schedule, rng)
        return result / np.sqrt((result**2).sum() / len(result))

    if recipe.learn == "weights":
        weights = np.abs(improved(values, np.ones(space.axes), _WEIGHTS))
        if recipe.pca:
            return space.mapped(weights[:, None] * _principal_axes(values * weights, recipe.pca))
        return space.weighted(np.where(weights > 0.02 * weights.max(), weights, 0.0))

    # A map starts from the straight axes' principal ones, and with no bends.
    straight = np.flatnonzero(features.parents == np.arange(space.axes))
    weights, paces = np.zeros(space.axes), np.ones(space.axes)
    weights[straight] = 1.0
    if recipe.learn == "curves":  # columns that prove useful on their own start larger and change faster
        weights[straight] = np.abs(improved(values.take(straight, axis=1), weights[straight], _SKETCH))
        paces = np.sqrt(weights[features.parents] ** 2 + 0.05)
    start = np.zeros((space.axes, min(recipe.pca or _MAP_AXES, len(straight))))
    start[straight] = (
        np.eye(len(straight))
        if start.shape[1] == len(straight)
        else _principal_axes(values[:, straight] * weights[straight], start.shape[1])
    )
    values *= paces.astype(np.float32)
    return space.mapped(paces[:, None] * improved(values, start * (weights / paces)[:, None], _MAP))


def _centred(features: Features) -> np.ndarray:
    """In float32, and of a size that it can square."""
    centred = features.values - features.values.mean(axis=0)
    centred /= np.abs(centred).max() or 1.0
    return centred.astype(np.float32)


def _principal_axes(values: np.ndarray, count: int) -> np.ndarray:
    """(axes, `count`), or fewer if there are fewer axes."""
    count, values = min(count, values.shape[1]), values[:8192].astype(np.float64)
    if values.shape[1] <= 1024:
        return np.linalg.eigh(values.T @ values)[1][:, ::-1][:, :count]
    axes = randomized_svd(values, count, n_iter=2, random_state=0)[2].T
    return np.pad(axes, ((0, 0), (0, count - axes.shape[1])))  # there may be fewer rows than axes
