"""Draws the manual's diagrams into docs/images: ``python scripts/draw_pictures.py``."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from sklearn.datasets import load_digits

import nearwise as nw

IMAGES = Path(__file__).parents[1] / "docs" / "images"
BLUE, ORANGE, GREY, INK = "#0072b2", "#d55e00", "#a0a0a0", "#222222"


def screen() -> Figure:
    """One block in two columns, on a grid so coarse that the rounding shows."""
    rows = np.random.default_rng(4).uniform((-6.4, -5.4), (6.4, 5.4), (45, 2))
    query, reach = np.array([0.35, -0.3]), 2.6
    codes, query_code = rows.round(), query.round()
    slack = np.linalg.norm(rows - codes, axis=1).max() + np.linalg.norm(query - query_code)
    survives = np.linalg.norm(codes - query_code, axis=1) <= reach + slack
    is_near = np.linalg.norm(rows - query, axis=1) <= reach
    assert survives[is_near].all()

    figure = Figure(figsize=(10.5, 3.7), layout="constrained")
    rounding, testing, measuring = panels = figure.subplots(1, 3)
    for ax in panels:
        ax.set(xlim=(-6.8, 6.8), ylim=(-5.8, 5.8), aspect="equal", xticks=[], yticks=[])
    for ax in (rounding, testing):
        ax.vlines(range(-6, 7), -6, 6, "#e6e6e6", lw=0.7, zorder=0)
        ax.hlines(range(-5, 6), -7, 7, "#e6e6e6", lw=0.7, zorder=0)

    rounding.set(
        title="1. Round to bytes", xlabel="No row moves by more than e.\nThe query (star) moves by f."
    )
    for point, code in zip([*rows, query], [*codes, query_code]):
        rounding.plot(*zip(point, code), color=INK, lw=0.8)
    rounding.scatter(*rows.T, 12, INK)
    rounding.scatter(*codes.T, 22, GREY, marker="s")
    rounding.scatter(*query.T, 130, INK, marker="*")

    testing.set(title="2. Test in integers", xlabel="Grey rows are out.\nOrange rows might be within r.")
    testing.scatter(*codes.T, 22, np.where(survives, ORANGE, GREY), marker="s")
    _ring(testing, query_code, reach + slack, "r + e + f", ORANGE)

    measuring.set(
        title="3. Measure in float64", xlabel="Only the survivors are measured.\nBlue rows are within r."
    )
    measuring.scatter(*rows[survives].T, 22, np.where(is_near[survives], BLUE, ORANGE))
    _ring(measuring, query, reach, "r", BLUE)
    return figure


def _ring(ax: Axes, centre: np.ndarray, radius: float, label: str, colour: str) -> None:
    ax.add_patch(Circle(tuple(centre), radius, facecolor=(colour, 0.08), edgecolor=colour))
    ax.scatter(*centre, 130, INK, marker="*")
    ax.annotate("", centre + np.array([radius, 0]), centre, arrowprops={"arrowstyle": "->", "shrinkB": 0})
    ax.text(centre[0] + radius / 2, centre[1] + 0.25, label, ha="center")


def intervals() -> Figure:
    """The northern homes of docs/intervals.md."""
    rng = np.random.default_rng(0)
    area, district = rng.uniform(30, 200, 600), rng.choice(["north", "south"], 600)
    prices = area * (np.where(district == "north", 3, 2) + rng.normal(0, 0.25, 600))
    model = nw.AutoRegressor().fit({"area": area[:400], "district": district[:400]}, prices[:400])
    areas = np.linspace(30, 235, 200)
    result = model.assess({"area": areas, "district": ["north"] * len(areas)})

    figure = Figure(figsize=(6.5, 3.3), layout="constrained")
    ax, shown = figure.subplots(), np.flatnonzero(district[:400] == "north")
    ax.scatter(area[shown], prices[shown], 8, GREY, label="Training rows")
    ax.plot(areas, result.prediction, color=BLUE, label="Prediction")
    ax.fill_between(areas, *result.interval.T, color=BLUE, alpha=0.15, lw=0, label="90% interval")
    ax.set(xlabel="Area of a home in the north", ylabel="Price")
    ax.legend(frameon=False, loc="upper left")
    return figure


def choosing_k() -> Figure:
    """The first example of docs/choosing.md."""
    ks, weightings = range(1, 31), {"uniform": ORANGE, "distance": BLUE}
    model = nw.KNeighborsClassifierCV(ks, weights=tuple(weightings), cv=5).fit(*load_digits(return_X_y=True))
    results = model.cv_results_

    figure = Figure(figsize=(6.5, 3.0), layout="constrained")
    ax = figure.subplots()
    for weights, colour in weightings.items():
        scores = results["mean_test_score"][[each["weights"] == weights for each in results["params"]]]
        ax.plot(ks, 100 * scores, ".-", color=colour, label=f'weights="{weights}"')
    ax.set(xlabel="k", ylabel="Cross-validated accuracy, %")
    ax.legend(frameon=False)
    return figure


if __name__ == "__main__":
    for draw in (screen, intervals, choosing_k):
        draw().savefig(IMAGES / f"{draw.__name__.replace('_', '-')}.png", dpi=100)
