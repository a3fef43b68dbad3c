"""The kinds of space that are tried, and how each is made."""

from typing import Any, NamedTuple

import numpy as np

from nearwise.auto.embedding.base import Embedding
from nearwise.auto.embedding.curves import Curves
from nearwise.auto.embedding.features import MOST_ONE_HOT, Features, make_features
from nearwise.auto.embedding.nca import Examples, Schedule, learn
from nearwise.auto.embedding.unscaled import bit_space, place_space
from nearwise.auto.task import Task, centre_and_spread
from nearwise.auto.trend import Trend
from nearwise.metrics import definition_of
from nearwise.runtime import checkpoint

LEARNING = ("none", "weights", "map", "curves")
NORMS = {"euclidean": 2.0, "manhattan": 1.0, "chebyshev": np.inf}

_FEWEST_TO_LEARN = 40  # rows
_WIDE, _AXES_IF_WIDE = 128, 64
_MAP_AXES, _MAP_AXES_IF_WIDE = 24, 32
_NEGLIGIBLE = 0.01  # of the largest weight or spread


class Recipe(NamedTuple):
    """How to make a space, and the distance in it."""

    scale: str
    learn: str
    metric: str
    pca: int | None


_CANDIDATES = (
    Recipe("standard", "curves", "euclidean", None),
    Recipe("quantile", "curves", "euclidean", None),
    Recipe("standard", "weights", "manhattan", None),
    Recipe("standard", "none", "euclidean", None),
)


def candidates(task: Task, scale: str, learning: str, metric: str, pca: Any) -> list[Recipe]:
    """The recipes to try. Each setting is pinned, or "auto"."""
    can_learn = len(task.cells) >= _FEWEST_TO_LEARN and metric in ("auto", *NORMS)
    if learning == "auto" and not can_learn:
        learning = "none"
    width = sum(min(max(len(column.levels), 1), MOST_ONE_HOT) for column in task.columns)
    recipes = []
    for usual in _CANDIDATES:
        recipe = usual._replace(
            scale=usual.scale if scale == "auto" else scale,
            learn=usual.learn if learning == "auto" else learning,
        )
        is_mapped = recipe.learn in ("map", "curves")
        is_reduced = width > _WIDE and not is_mapped and metric in ("auto", "euclidean")
        axes = (_AXES_IF_WIDE if is_reduced else None) if pca == "auto" else pca
        # Manhattan distance is of use only along axes that mean something on their own.
        fitting = "euclidean" if is_mapped or axes else usual.metric
        recipes.append(recipe._replace(metric=fitting if metric == "auto" else metric, pca=axes))
    return list(dict.fromkeys(recipes))


def make_space(recipe: Recipe, task: Task, rows: np.ndarray, trend: Trend | None, seed: int) -> Embedding:
    """Scale and learn from `rows`, which are shuffled."""
    if definition_of(recipe.metric).values == "angles":
        return place_space(task)
    # A blend gains most from views that differ, so the map of quantiles is the bolder: it has more bends,
    # takes longer strides, and attends to what the trend misses.
    is_bold = recipe.scale == "quantile"
    pieces = (8 if is_bold else 4) if recipe.learn == "curves" and len(task.columns) <= _WIDE else 1
    features = make_features(task, rows, recipe.scale, recipe.learn != "none", pieces)
    if recipe.learn == "none" and recipe.pca:
        return features.space.mapped(_principal_axes(_centred(features), recipe.pca))
    if recipe.learn == "none":  # these axes mean something to a user, so they go in the table's order
        space = Curves.side_by_side(sorted(features.space.curves, key=lambda curve: curve.column))
        return bit_space(task, space) if definition_of(recipe.metric).values == "bits" else space

    targets = task.targets[features.rows]
    if task.classes is None:
        if trend and is_bold:
            targets = targets - 0.7 * trend.at(task.cells, features.rows)
        centre, spread = centre_and_spread(targets)
        targets = (targets - centre) / spread
    rng = np.random.default_rng([seed, is_bold])
    units = None if task.units is None else task.units[features.rows]
    examples = Examples(
        _centred(features), targets, task.classes is not None, rng, units, task.are_units_in_order
    )
    steps, voters = (
        max(50, int(3 * task.effort * len(targets) ** 0.5)),
        min(max(len(targets) // 12, 768), 2048),
    )
    if recipe.learn == "weights":
        return _weighted(features, examples, Schedule(max(30, steps // 3), voters, 0.15, 0.0), recipe.pca)
    return _mapped(features, examples, Schedule(steps, voters, 0.1, 0.2 if is_bold else 0.08), recipe.pca)


def _weighted(features: Features, examples: Examples, schedule: Schedule, pca: int | None) -> Curves:
    space = features.space
    weights = learn(examples, None, np.arange(space.axes), schedule)[:, 0]
    weights /= weights.max()
    if pca:
        return space.mapped(weights[:, None] * _principal_axes(examples.values * weights, pca))
    return space.weighted(np.where(weights > _NEGLIGIBLE, weights, 0.0))


def _mapped(features: Features, examples: Examples, schedule: Schedule, pca: int | None) -> Curves:
    # A map starts as the straight axes, or their principal ones, and faint further axes for bends to use.
    space, values = features.space, examples.values
    straight = np.flatnonzero(features.parents == np.arange(space.axes))
    most = pca or (_MAP_AXES if len(straight) < _WIDE // 2 else _MAP_AXES_IF_WIDE)
    start = 0.05 * examples.rng.standard_normal((space.axes, min(most, space.axes, 2 * len(straight))))
    start[:, : len(straight)] = 0.0
    start[straight, : len(straight)] = (
        np.eye(len(straight)) if len(straight) <= most else _principal_axes(values[:, straight], most)
    )
    matrix = learn(examples, start, features.parents, schedule)
    # Turning to the principal axes changes no distance, and shows which are too short to be worth searching.
    placed = values[:8192] @ matrix.astype(np.float32)
    axes = _principal_axes(placed, matrix.shape[1])
    spreads = (placed @ axes).std(axis=0)
    matrix = matrix @ axes[:, spreads >= _NEGLIGIBLE * spreads[0]]
    return space.mapped(matrix / np.linalg.norm(matrix, 2))


def _centred(features: Features) -> np.ndarray:
    """In float32, and of a size that it can square. This spends the features' own values."""
    values = features.values
    values -= values.mean(axis=0)
    values /= max(values.max(), -values.min()) or 1.0
    return values.astype(np.float32)


def _principal_axes(values: np.ndarray, count: int) -> np.ndarray:
    """(axes, `count`), or fewer if there are fewer axes."""
    count, values = min(count, values.shape[1]), values[:8192].astype(np.float64)
    if values.shape[1] <= 1024:
        return np.linalg.eigh(values.T @ values)[1][:, ::-1][:, :count]
    # Subspace iteration. scikit-learn's edits the process's warning filters, which is not safe on threads.
    basis = np.random.default_rng(0).standard_normal((len(values), min(count + 10, len(values))))
    for _ in range(3):
        checkpoint()
        basis = np.linalg.qr(values @ (values.T @ basis))[0]
    axes = np.linalg.svd(basis.T @ values, full_matrices=False)[2][:count].T
    return np.pad(axes, ((0, 0), (0, count - axes.shape[1])))  # there may be fewer rows than axes
