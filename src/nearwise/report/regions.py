"""What a vote of k neighbours predicts at each point of a plane."""

from typing import TYPE_CHECKING, Any

import numpy as np

import nearwise
from nearwise.report.canvas import (
    CLASS_COLOURS,
    FAINT,
    OTHER_COLOUR,
    axes_or_new,
    check_model,
    figure_of,
    literal,
)
from nearwise.report.plots import sample

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_GRID, _MOST_DOTS, _MOST_FOR_AXES, _LARGEST_K = 200, 700, 5000, 300


class Plane:
    """The training rows in two dimensions, and a grid over them.

    A model of two columns of numbers is shown as it is. Any other is flattened on to the two directions
    that best tell its targets apart.
    """

    def __init__(self, model: Any) -> None:
        check_model(model)
        self.model, self.is_classifier = model, hasattr(model, "classes_")
        used = [column for column in model.columns_ if not column.left_out]
        self.is_exact = [column.kind for column in used] == ["number", "number"]
        self.points, self.targets = model.embed(), np.asarray(model.training_targets_)
        if self.is_classifier:
            self.targets = np.searchsorted(model.classes_, self.targets)
        if self.is_exact:
            raw = model.training_rows()
            self.axes = [column.name for column in used]
            self.dots = np.column_stack([raw[name] for name in self.axes]).astype(np.float64)
        else:
            self.axes = ["main direction", "second direction"]
            self.points = self.dots = _flattened(self.points, self._groups())
        self.extent = _extent(self.dots)
        across, up = np.meshgrid(np.linspace(*self.extent[:2], _GRID), np.linspace(*self.extent[2:], _GRID))
        self.grid = np.column_stack([across.ravel(), up.ravel()])
        if self.is_exact:
            unused = {column.name: np.full(len(self.grid), np.nan) for column in model.columns_}
            self.grid = model.embed(unused | dict(zip(self.axes, self.grid.T)))

    def _groups(self) -> np.ndarray:
        """The rows' classes, or the tenth of the targets that each is in."""
        if self.is_classifier:
            return self.targets
        return np.searchsorted(np.quantile(self.targets, np.arange(1, 10) / 10), self.targets)

    def ks(self) -> list[int]:
        """A small k, the chosen one and a large one; fewer if there are few rows."""
        chosen, count = self.model.n_neighbors_, len(self.targets)
        large = max(chosen, min(max(10 * chosen, 100), count // 2 + 1, _LARGEST_K))
        return sorted({1, chosen if chosen > 1 else min(10, large), large})

    def _colours(self) -> np.ndarray:
        """For each class; the rarest share a grey."""
        commonest = np.argsort(-np.bincount(self.targets, minlength=len(self.model.classes_)), kind="stable")
        colours = np.full(len(commonest), OTHER_COLOUR)
        shown = np.sort(commonest[: len(CLASS_COLOURS)])
        colours[shown] = CLASS_COLOURS[: len(shown)]
        return colours

    def legend(self) -> list[tuple[Any, str]]:
        """Labels and their colours."""
        pairs = list(zip(self.model.classes_.tolist(), self._colours().tolist()))
        named = [pair for pair in pairs if pair[1] != OTHER_COLOUR]
        return named + [("(others)", OTHER_COLOUR)] * (len(named) < len(pairs))

    def draw(self, k: int, ax: "Axes | None" = None) -> "Axes":
        from matplotlib.colors import to_rgba_array

        ax = axes_or_new(ax, 3.6, 3.3)
        choice = self.model.choices_[0]
        rule = {"weights": choice.weights, "metric": choice.metric} if self.is_exact else {}
        if self.is_classifier:
            rule["tie_break"] = self.model.tie_break
        voter = nearwise.KNeighborsClassifier if self.is_classifier else nearwise.KNeighborsRegressor
        votes = voter(k, **rule).fit(self.points, self.targets)
        field, dots = votes.predict(self.grid).reshape(_GRID, _GRID), sample(len(self.targets), _MOST_DOTS)
        across, up = self.dots[dots].T
        image: dict[str, Any] = {"extent": self.extent, "origin": "lower", "aspect": "auto"}
        marks: dict[str, Any] = {"s": 13, "edgecolors": "white", "linewidths": 0.35, "rasterized": True}
        if self.is_classifier:
            colours = to_rgba_array(self._colours().tolist())
            ax.imshow(colours[field], alpha=0.27, interpolation="none", **image)
            ax.scatter(across, up, c=colours[self.targets[dots]], **marks)
        else:
            low, high = np.percentile(self.targets, [2, 98])
            shades: dict[str, Any] = {"vmin": low, "vmax": high, "cmap": "viridis"}
            ax.imshow(field, alpha=0.55, interpolation="none", **image, **shades)
            drawn = ax.scatter(across, up, c=self.targets[dots], **marks, **shades)
            bar = figure_of(ax).colorbar(drawn, ax=ax, location="bottom", aspect=35, pad=0.02)
            bar.ax.locator_params(nbins=4)
            bar.ax.tick_params(labelsize=9, labelcolor=FAINT)
            bar.ax.spines[:].set_visible(False)
        ax.set(xlim=self.extent[:2], ylim=self.extent[2:])
        ax.set_xlabel(literal(self.axes[0]), color=FAINT)
        ax.set_ylabel(literal(self.axes[1]), color=FAINT)
        ax.locator_params(nbins=4)
        if not self.is_exact:
            ax.set(xticks=[], yticks=[])
        return ax


def _flattened(points: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """`points` along the two directions that best part the groups: Fisher's discriminants.

    They are sought among a few principal axes, since in many dimensions any groups can be parted.
    """
    from scipy.linalg import eigh
    from sklearn.utils.extmath import randomized_svd

    chosen = sample(len(points), _MOST_FOR_AXES)
    some, groups = points[chosen].astype(np.float64), np.unique(groups[chosen], return_inverse=True)[1]
    centre = some.mean(axis=0)
    axes = randomized_svd(some - centre, int(np.clip(len(some) // 20, 2, 30)), random_state=0)[2].T
    some = (some - centre) @ axes
    means = np.column_stack([np.bincount(groups, each) / np.bincount(groups) for each in some.T])[groups]
    total, between = some.T @ some, means.T @ means
    ridge = 0.05 * (np.trace(total) or 1) / len(total) * np.eye(len(total))
    # Two classes have one discriminant. A little of `total` keeps the second direction well defined.
    directions = axes @ eigh(between + 0.01 * total, total - between + ridge)[1][:, :-3:-1]
    flat = points @ directions - centre @ directions
    return np.pad(
        flat / np.where(flat.std(axis=0) > 0, flat.std(axis=0), 1), [(0, 0), (0, 2 - flat.shape[1])]
    )


def _extent(dots: np.ndarray) -> tuple[float, float, float, float]:
    """Left, right, bottom and top. A few outliers do not get to squeeze the rest into a corner."""
    low, high = np.nanpercentile(dots, [0.5, 99.5] if len(dots) > 200 else [0, 100], axis=0)
    margin = np.where(high > low, 0.08 * (high - low), 1)
    (left, bottom), (right, top) = low - margin, high + margin
    return left, right, bottom, top


def plot_regions(model: Any, k: int | None = None, *, ax: "Axes | None" = None) -> "Figure":
    """Plot what a vote of k neighbours predicts at each point of a plane, under the training rows.

    Unless the model has just two columns of numbers, the rows are flattened on to Fisher's discriminants,
    and the vote is held again there.

    Parameters
    ----------
    model : AutoClassifier or AutoRegressor
        A fitted model.
    k : int, optional
        The number of neighbours. By default, the one that the fit chose.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default a new figure is made, without pyplot.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from nearwise import AutoClassifier
    >>> model = AutoClassifier(plain=True).fit(*load_iris(return_X_y=True))
    >>> plot_regions(model, k=15).axes[0].get_title()
    'k = 15'
    """
    plane = Plane(model)
    k = model.n_neighbors_ if k is None else k
    ax = plane.draw(k, ax)
    ax.set_title(f"k = {k}")
    if plane.is_classifier:
        labels, colours = zip(*plane.legend())
        handles = [ax.scatter([], [], s=20, color=colour) for colour in colours]
        ax.legend(handles, [literal(label) for label in labels], fontsize=8)
    return figure_of(ax)
