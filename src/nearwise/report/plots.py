"""Plots of an automatic model's scores. Each returns a Matplotlib figure, and draws on `ax` if given one."""

from typing import TYPE_CHECKING, Any

import numpy as np

from nearwise.evaluation import ClassScores, Predictions
from nearwise.report.canvas import BLUE, FAINT, INK, RED, RULE, axes_or_new, check_model, figure_of, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_CLASSES, MOST_COLUMNS, MOST_POINTS = 12, 12, 3000
_ROUND_KS = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000)


def plot_k_scores(model: Any, *, ax: "Axes | None" = None) -> "Figure":
    """Plot the score for each k that the fit tried, and mark the chosen one.

    These scores guided the choice, so they can run high.

    Parameters
    ----------
    model : AutoClassifier or AutoRegressor
        A fitted model.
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
    >>> plot_k_scores(model).axes[0].get_xlabel()
    'k, the number of neighbours'
    """
    check_model(model)
    ax = axes_or_new(ax)
    ks, chosen = sorted(model.k_scores_), model.n_neighbors_
    ax.plot(ks, [model.k_scores_[k] for k in ks], color=BLUE, marker="o", markersize=3.5)
    ax.axvline(chosen, color=RED, linewidth=1, linestyle="--")
    ax.annotate(
        f"chosen: {chosen}", (chosen, 1.02), xycoords=("data", "axes fraction"), color=RED, ha="center"
    )
    ax.set_xscale("log")
    span = [*ks, chosen]
    ticks = [k for k in _ROUND_KS if min(span) <= k <= max(span)] or [chosen]
    ax.set_xticks(ticks, map(str, ticks))
    ax.minorticks_off()
    ax.grid(axis="y", color=RULE, linewidth=0.5)
    ax.locator_params(axis="y", nbins=5)
    is_classifier = hasattr(model, "classes_")
    if is_classifier:
        ax.yaxis.set_major_formatter(lambda score, _: f"{100 * score:g}%")
    ax.set(xlabel="k, the number of neighbours", ylabel="accuracy" if is_classifier else "R²")
    return figure_of(ax)


def plot_confusion(model: Any, X: Any = None, y: Any = None, *, ax: "Axes | None" = None) -> "Figure":
    """Plot how many rows of each class are predicted as each class. Past 12 classes, the rarest are pooled.

    Parameters
    ----------
    model : AutoClassifier
        A fitted model.
    X, y : a table and its true targets, optional
        The rows to score. Without them, the rows that the fit held out are scored.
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
    >>> plot_confusion(model).axes[0].get_xlabel()
    'predicted'
    """
    check_model(model)
    scores = Predictions.of(model, X, y).scores
    if not isinstance(scores, ClassScores):
        raise ValueError("A confusion matrix needs a classifier. For a regressor there is plot_predictions.")
    return draw_confusion(scores, ax)


def draw_confusion(scores: ClassScores, ax: "Axes | None" = None) -> "Figure":
    from matplotlib.colors import to_rgb

    labels, counts = scores.confusion(MOST_CLASSES)
    size, names = len(labels), [literal(label, 16) for label in labels]
    is_crowded = size * max(map(len, names)) > 30
    ax = axes_or_new(ax, height=3.3 + 0.6 * is_crowded + 0.4 * (size > 6))
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    strength = np.where(counts, 0.12 + 0.88 * shares, 0)
    hues = np.where(np.eye(size, dtype=bool)[..., None], to_rgb(BLUE), to_rgb(RED))
    ax.pcolormesh(0.97 + (hues - 0.97) * strength[..., None], edgecolors="white", linewidth=1.5)
    points = min(12, 350 / size / max(3, len(str(counts.max()))))
    for (row, column), count in np.ndenumerate(counts):
        if count or size <= 6:
            colour = "white" if strength[row, column] > 0.65 else INK if count else FAINT
            ax.text(
                column + 0.5, row + 0.5, str(count), ha="center", va="center", color=colour, fontsize=points
            )
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    ax.set_xticks(np.arange(size) + 0.5, names, **slant)
    ax.set_yticks(np.arange(size) + 0.5, names)
    ax.set(xlabel="predicted", ylabel="actual", ylim=(size, 0))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return figure_of(ax)


def plot_calibration(model: Any, X: Any = None, y: Any = None, *, ax: "Axes | None" = None) -> "Figure":
    """Plot a classifier's probabilities against how often they came true: a reliability diagram.

    With two classes they are those of the positive class, and with more those of each row's likeliest class.
    Each dot is a bin of rows, a tenth wide. Larger dots have more rows.

    Parameters
    ----------
    model : AutoClassifier
        A fitted model.
    X, y : a table and its true targets, optional
        The rows to score. Without them, the rows that the fit held out are scored.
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
    >>> plot_calibration(model, *load_iris(return_X_y=True)).axes[0].get_ylabel()
    'came true'
    """
    check_model(model)
    scores = Predictions.of(model, X, y).scores
    if not isinstance(scores, ClassScores):
        raise ValueError("Calibration needs a classifier. For a regressor there is plot_predictions.")
    if not scores.calibration:
        raise ValueError("The model kept no probabilities for its held-out rows. Pass X and y.")
    return draw_calibration(scores, ax)


def draw_calibration(scores: ClassScores, ax: "Axes | None" = None) -> "Figure":
    ax = axes_or_new(ax)
    _, _, rows, said, observed = np.array(scores.calibration).T
    ax.plot([0, 1], [0, 1], color=RED, linewidth=1, linestyle="--")
    ax.scatter(said, observed, s=10 + 150 * np.sqrt(rows / rows.sum()), color=BLUE, linewidths=0, zorder=3)
    ax.set(xlabel="mean probability", ylabel="came true", xlim=(-0.05, 1.05), ylim=(-0.05, 1.05))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter("{x:.0%}")
    return figure_of(ax)


def plot_predictions(model: Any, X: Any = None, y: Any = None, *, ax: "Axes | None" = None) -> "Figure":
    """Plot a regressor's predictions against the truth, for up to 3,000 rows.

    Parameters
    ----------
    model : AutoRegressor
        A fitted model.
    X, y : a table and its true targets, optional
        The rows to score. Without them, the rows that the fit held out are scored.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default a new figure is made, without pyplot.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from nearwise import AutoRegressor
    >>> model = AutoRegressor(plain=True).fit(*load_diabetes(return_X_y=True))
    >>> plot_predictions(model).axes[0].get_xlabel()
    'actual value'
    """
    if hasattr(model, "classes_"):
        raise ValueError(
            "Predicted against actual needs a regressor. For a classifier there is plot_confusion."
        )
    check_model(model)
    return draw_predictions(Predictions.of(model, X, y), ax)


def draw_predictions(predictions: Predictions, ax: "Axes | None" = None) -> "Figure":
    ax = axes_or_new(ax, height=3.6)
    shown = sample(len(predictions.actual), MOST_POINTS)
    actual, predicted = predictions.actual[shown], predictions.predicted[shown]
    alpha = 0.6 if len(shown) < 500 else 0.25
    ax.scatter(actual, predicted, s=12, color=BLUE, alpha=alpha, linewidths=0, rasterized=True)
    if len(shown):
        ends = [min(actual.min(), predicted.min()), max(actual.max(), predicted.max())]
        ax.plot(ends, ends, color=RED, linewidth=1, linestyle="--")
    name = literal(predictions.model.target_name_ or "value")
    ax.set(xlabel=f"actual {name}", ylabel=f"predicted {name}")
    ax.locator_params(nbins=5)
    return figure_of(ax)


def plot_importances(model: Any, *, ax: "Axes | None" = None) -> "Figure":
    """Plot the 12 largest of `feature_importances_` as bars.

    Shuffling a column adds error. A bar is that column's share of what all the columns add, one at a time.

    Parameters
    ----------
    model : AutoClassifier or AutoRegressor
        A fitted model.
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
    >>> len(plot_importances(model).axes[0].patches)
    4
    """
    check_model(model)
    used = [pair for pair in zip(model.columns_, model.feature_importances_) if not pair[0].left_out]
    columns, shares = zip(*sorted(used, key=lambda pair: -pair[1])[:MOST_COLUMNS])
    names = [literal(column.name, lines=2) for column in columns]
    ax = axes_or_new(ax, height=0.5 + (0.42 if any("\n" in name for name in names) else 0.3) * len(columns))
    bars = ax.barh(range(len(columns)), shares, height=0.62, color=BLUE)
    ax.bar_label(bars, [f"{share:.0%}" for share in shares], padding=4, color=FAINT)
    ax.set_yticks(range(len(columns)), names)
    ax.set(xticks=[], xlim=(0, 1.18 * max(shares) or 1), ylim=(len(columns) - 0.5, -0.5))
    ax.spines["bottom"].set_visible(False)
    ax.tick_params(length=0, labelcolor=INK)
    return figure_of(ax)


def sample(count: int, most: int) -> np.ndarray:
    """Up to `most` positions in a fixed random order, so that no class is always drawn on top."""
    return np.random.default_rng(0).permutation(count)[:most]
