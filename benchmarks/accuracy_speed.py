"""How long the automatic models take to fit and predict, and in how much memory, beside a forest.

python -m benchmarks.accuracy_speed ROWS classes|values [--forest]
"""

import argparse
import resource
import time

import numpy as np
from sklearn import ensemble

import nearwise as nw

COLUMNS, QUERIES = 20, 100_000


def table(count, is_classification, seed):
    """Normal columns, of which half bear on the target: some by curves, some in pairs."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((count, COLUMNS))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + np.abs(X[:, 3]) + 0.3 * X[:, 4:10].sum(axis=1)
    y += 0.5 * rng.standard_normal(count)
    return X, np.digitize(y, [0, 1.5]) if is_classification else y


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024  # as Linux counts it


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int)
    parser.add_argument("job", choices=["classes", "values"])
    parser.add_argument("--forest", action="store_true", help="also time scikit-learn's default forest")
    options = parser.parse_args()
    is_classification = options.job == "classes"
    job = "Classifier" if is_classification else "Regressor"
    models = [getattr(nw, f"Auto{job}")(progress=False)]
    models[0].fit(*table(3000, is_classification, 0))  # loads or compiles the kernels
    models += [getattr(ensemble, f"RandomForest{job}")(n_jobs=-1, random_state=0)] * options.forest

    X, y = table(options.rows, is_classification, 1)
    queries, truth = table(min(QUERIES, 10**10 // options.rows), is_classification, 2)
    for model in models:
        before, start = peak_bytes(), time.perf_counter()
        model.fit(X, y)
        fitted, growth = time.perf_counter(), peak_bytes() - before
        score = model.score(queries, truth)
        print(
            f"{type(model).__name__}, {len(X):,} x {COLUMNS}: fit {fitted - start:.2f} s, peak memory "
            f"+{growth / 1e6:.0f} MB ({growth / X.nbytes:.1f} tables), "
            f"{len(queries) / (time.perf_counter() - fitted):,.0f} predictions a second, score {score:.3f}"
        )


if __name__ == "__main__":
    main()
