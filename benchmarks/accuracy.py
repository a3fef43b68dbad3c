"""The automatic models' error beside a forest's, gradient boosting's and grid-searched kNN's.

NEARWISE_DATA=folder python -m benchmarks.accuracy tuning|unseen|TABLE... [--splits 3] [--cache FOLDER]
"""

import argparse
import warnings

import joblib
import numpy as np
from sklearn import ensemble, neighbors
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import nearwise as nw
from benchmarks.accuracy_tables import TUNING, UNSEEN, split

TABLES = TUNING | UNSEEN
PEERS = ("forest", "boosting", "grid")


def peer(name, is_classification):
    """One of scikit-learn's models with default settings, after medians, z-scores and one-hot columns."""
    job = "Classifier" if is_classification else "Regressor"
    model = {
        "forest": getattr(ensemble, f"RandomForest{job}")(random_state=0),
        "boosting": getattr(ensemble, f"HistGradientBoosting{job}")(random_state=0),
        "grid": GridSearchCV(
            getattr(neighbors, f"KNeighbors{job}")(algorithm="brute"),
            {"n_neighbors": [1, 3, 5, 7, 9, 11, 15, 21, 31]},
        ),
    }[name]
    columns = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    return make_pipeline(columns, model)


def measure(contender, table, seed, most_rows):
    """One model's figures on one split."""
    is_classification = TABLES[table][0]
    X, y, test_X, test_y = split(table, seed, most_rows)
    if contender == "nearwise":
        model = (nw.AutoClassifier if is_classification else nw.AutoRegressor)(progress=False).fit(X, y)
    else:
        with warnings.catch_warnings(action="ignore"):
            model = peer(contender, is_classification).fit(X, y)
    predicted, figures = model.predict(test_X), {}
    if is_classification:
        figures["error"] = np.mean(predicted != test_y)
        misses = model.predict_proba(test_X) - (test_y[:, None] == model.classes_)
        figures["brier"] = np.mean(np.sum(misses**2, axis=1))
    else:
        figures["error"] = np.sqrt(np.mean((predicted - test_y) ** 2))
    if contender == "nearwise":
        figures["optimism"] = model.estimated_score_ - model.score(test_X, test_y)
        if not is_classification:
            low, high = model.predict_interval(test_X, coverage=0.9).T
            figures["coverage"] = np.mean((low <= test_y) & (test_y <= high))
    return figures


def compare(table, splits, most_rows, measure_peer):
    """Prints a row of the table, and returns its ratios to the forest."""
    runs = {
        contender: [
            (measure_peer if contender in PEERS else measure)(contender, table, seed, most_rows)
            for seed in range(splits)
        ]
        for contender in ("nearwise", *PEERS)
    }

    def each(contender, figure):
        return np.array([run.get(figure, np.nan) for run in runs[contender]])

    forest = each("forest", "error").mean()
    ratios = [each(contender, "error").mean() / forest for contender in ("nearwise", "boosting", "grid")]
    ratios.append(each("nearwise", "brier").mean() / each("forest", "brier").mean())
    gaps = (each("nearwise", "error") - each("grid", "error")) / forest
    cells = [
        table,
        f"{forest:,.0f}" if forest >= 1000 else f"{forest:.3g}",
        *(f"{ratio:.2f}" for ratio in ratios[:3]),
        f"{gaps.mean():+.2f} ± {gaps.std(ddof=splits > 1):.2f}",
        f"{ratios[3]:.2f}",
        f"{100 * each('nearwise', 'coverage').mean():.1f}",
        f"{each('nearwise', 'optimism').mean():+.3f}",
    ]
    print("|", " | ".join(cell.replace("nan", "") for cell in cells), "|", flush=True)
    return ratios


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=["tuning", "unseen", *TABLES])
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--rows", type=int, default=8000, help="the most rows taken from a table")
    parser.add_argument("--cache", help="a folder that keeps the peers' figures between runs")
    options = parser.parse_args()
    groups = {"tuning": TUNING, "unseen": UNSEEN}
    measure_peer = joblib.Memory(options.cache, verbose=0).cache(measure)
    print(
        "| Table | Forest's error | nearwise | Boosting | Grid kNN | nearwise less grid | Brier "
        "| Covered, % | Estimate less test |\n" + "|---" * 9 + "|"
    )
    ratios = [
        compare(table, options.splits, options.rows, measure_peer)
        for name in options.tables
        for table in groups.get(name, [name])
    ]
    ours, boosting, grid, brier = np.exp(np.ma.masked_invalid(np.log(ratios)).mean(axis=0)).filled(np.nan)
    print(f"| Geometric mean | | {ours:.3f} | {boosting:.3f} | {grid:.3f} | | {brier:.3f} | | |")


if __name__ == "__main__":
    main()
