"""Choosing k beside scikit-learn's grid search: ``python -m benchmarks.choosing_k``."""

import time

import numpy as np
from sklearn import datasets as synthetic
from sklearn import neighbors
from sklearn.model_selection import GridSearchCV

import nearwise
from benchmarks import datasets
from benchmarks.race import best_time

GRID = {"n_neighbors": range(1, 31), "weights": ("uniform", "distance")}
ROWS = 16_000


def scaled(name):
    X, y, test, _ = datasets.labelled(name)
    return datasets.z_scores(X, test)[0][:ROWS], y[:ROWS]


TABLES = {
    "letter": ("Classifier", lambda: datasets.labelled("letter")[:2]),
    "magic": ("Classifier", lambda: scaled("magic")),
    "friedman": ("Regressor", lambda: synthetic.make_friedman1(ROWS, 20, random_state=0)),
}


def compare(name, task, X, y):
    seconds, ours = best_time(lambda: getattr(nearwise, f"KNeighbors{task}CV")(**GRID).fit(X, y), budget=3)
    start = time.perf_counter()
    theirs = GridSearchCV(getattr(neighbors, f"KNeighbors{task}")(), GRID).fit(X, y)
    peer = time.perf_counter() - start
    # Scores differ only where scikit-learn cuts a tie at the k-th distance by row order.
    gap = np.abs(ours.cv_results_["mean_test_score"] - theirs.cv_results_["mean_test_score"]).max()
    print(
        f"{name} {X.shape}: nearwise {seconds:.3f} s, GridSearchCV {peer:.1f} s, {peer / seconds:.0f}x; "
        f"scores within {gap:.1e}",
        flush=True,
    )


if __name__ == "__main__":
    for name, (task, table) in TABLES.items():
        try:
            compare(name, task, *table())
        except FileNotFoundError as error:
            print(f"{name}: skipped, {error.filename} is missing")
