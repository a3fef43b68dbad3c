"""Many shapes and kinds of data, beside the fastest peer: ``python -m benchmarks.sweep``.

Each workload's sizes are drawn around a nominal shape, so a new seed gives shapes that nothing was
tuned to. Timings are of build plus query, with default settings.
"""

import argparse
import functools
import json
import re
import tracemalloc
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

from benchmarks import datasets
from benchmarks.contenders import nearwise
from benchmarks.race import Workload, best_time, race, report, true_distances
from benchmarks.tasks import TASKS


def clustered(random, shape):
    centres = 4 * random.standard_normal((200, shape[1]), np.float32)
    return centres[random.integers(200, size=shape[0])] + random.standard_normal(shape, np.float32)


def one_outlier(random, shape):
    values = random.standard_normal(shape, np.float32)
    values[17] = 1e9
    return values


def tf_idf(random, shape):
    """Documents of about 60 words, whose frequencies follow Zipf's law."""
    words = (shape[1] ** random.random((shape[0], 60))).astype(np.int32) - 1
    starts = np.arange(0, words.size + 1, 60)
    counts = sparse.csr_matrix((np.ones(words.size), words.ravel(), starts), shape)
    counts.sum_duplicates()
    return TfidfTransformer().fit_transform(counts)


KINDS = {
    "normal": lambda random, shape: random.standard_normal(shape, np.float32),
    "float64": lambda random, shape: random.standard_normal(shape),
    "uint8": lambda random, shape: (128 + 8 * clustered(random, shape)).clip(0, 255).astype(np.uint8),
    "clustered": clustered,
    "sorted": lambda random, shape: np.cumsum(random.standard_normal(shape, np.float32), axis=0),
    "heavy-tailed": lambda random, shape: random.standard_t(1.5, shape).astype(np.float32),
    "outlier": one_outlier,
    "flags": lambda random, shape: (random.random(shape) < 0.1).astype(np.float32),
    "duplicates": lambda random, shape: random.standard_normal((300, shape[1]))[
        random.integers(300, size=shape[0])
    ],
    "lattice": lambda random, shape: random.integers(5, size=shape).astype(np.float32),
    "tf-idf": tf_idf,
}

# kind, rows, columns, queries, k, metric, and a task other than the k nearest
SYNTHETIC = [
    ("normal", 100, 4, 32, 5, "euclidean"),
    ("float64", 1000, 30, 1000, 5, "euclidean"),
    ("normal", 10_000, 10, 1, 5, "euclidean"),
    ("normal", 300_000, 1, 300_000, 5, "euclidean"),
    ("float64", 300_000, 2, 300_000, 1, "euclidean"),
    ("normal", 3_000_000, 3, 32, 10, "euclidean"),
    ("normal", 200_000, 3, 3000, 1000, "euclidean"),
    ("float64", 200_000, 5, 50_000, 10, "euclidean"),
    ("normal", 200_000, 8, 20_000, 10, "euclidean"),
    ("normal", 10_000, 16, 20_000, 10, "euclidean"),
    ("normal", 100_000, 32, 2000, 100, "euclidean"),
    ("normal", 100_000, 32, 1000, 1000, "euclidean"),
    ("normal", 500_000, 64, 1, 10, "euclidean"),
    ("normal", 500_000, 64, 32, 10, "euclidean"),
    ("normal", 200_000, 64, 400, 10, "euclidean"),
    ("float64", 100_000, 128, 2000, 10, "euclidean"),
    ("normal", 30_000, 768, 2000, 10, "cosine"),
    ("normal", 10_000, 1536, 2000, 10, "euclidean"),
    ("uint8", 200_000, 128, 2000, 10, "euclidean"),
    ("clustered", 200_000, 32, 5000, 10, "euclidean"),
    ("clustered", 50_000, 384, 2000, 10, "cosine"),
    ("sorted", 200_000, 12, 20_000, 10, "euclidean"),
    ("heavy-tailed", 100_000, 24, 5000, 10, "euclidean"),
    ("outlier", 100_000, 24, 5000, 10, "euclidean"),
    ("flags", 100_000, 40, 3000, 10, "euclidean"),
    ("duplicates", 200_000, 10, 10_000, 10, "euclidean"),
    ("lattice", 100_000, 8, 20_000, 10, "euclidean"),
    ("normal", 100_000, 4, 50_000, 10, "manhattan"),
    ("normal", 50_000, 64, 2000, 10, "manhattan"),
    ("normal", 50_000, 32, 2000, 10, "chebyshev"),
    ("normal", 30_000, 16, 500, 10, "minkowski"),
    ("normal", 50_000, 24, 4000, 10, "sqeuclidean"),
    ("float64", 30_000, 20, 1000, 10, "seuclidean"),
    ("float64", 20_000, 12, 500, 10, "mahalanobis"),
    ("flags", 20_000, 64, 500, 10, "hamming"),
    ("tf-idf", 50_000, 30_000, 500, 10, "cosine"),
    ("normal", 300_000, 3, 50_000, 20, "euclidean", "radius"),
    ("normal", 200_000, 2, 5000, 500, "euclidean", "radius"),
    ("clustered", 100_000, 32, 3000, 50, "euclidean", "radius"),
    ("normal", 300_000, 3, 0, 11, "euclidean", "graph"),
    ("clustered", 30_000, 50, 0, 16, "euclidean", "graph"),
    ("float64", 200_000, 4, 100_000, 5, "euclidean", "vote"),
    ("lattice", 50_000, 6, 30_000, 15, "euclidean", "vote"),
    ("clustered", 60_000, 40, 10_000, 5, "euclidean", "vote"),
]
LARGE = [
    ("normal", 10_000_000, 3, 1_000_000, 10, "euclidean"),
    ("normal", 10_000_000, 32, 1000, 10, "euclidean"),
]


def synthetic(seed, kind, rows, columns, queries, k, metric, task="nearest", scale=1):
    random = np.random.default_rng([seed, rows, columns, queries, k])
    rows, columns, queries = (
        round(size * random.uniform(0.75, 1.3)) if size > least else size
        for size, least in ((rows, 0), (columns, 5), (queries, 32))
    )
    rows *= scale
    values = KINDS[kind](random, (rows + queries, columns))
    order = random.permutation(rows + queries)
    stored = values[np.sort(order[:rows])]
    return Workload(stored, stored if task == "graph" else values[order[rows:]], k, metric, task)


def real(name, metric="euclidean", queries=None, task="nearest"):
    train, _, test, _ = datasets.fashion_mnist() if name == "fashion" else datasets.labelled(name)
    if name == "magic":
        train, test = datasets.z_scores(train, test)
    if metric == "haversine":
        train, test = np.radians(train), np.radians(test)
    return Workload(train, test[:queries], 10, metric, task)


def workloads(seed, large):
    for shape in SYNTHETIC + LARGE * large:
        yield " ".join(map(str, shape)), functools.partial(synthetic, seed, *shape)
    for name in ("optdigits", "letter", "magic", "shuttle", "covertype_subset", "geonames"):
        yield name, functools.partial(real, name)
    yield "geonames haversine", functools.partial(real, "geonames", "haversine")
    yield "fashion manhattan", functools.partial(real, "fashion", "manhattan", 1000)
    yield "fashion", functools.partial(real, "fashion", "euclidean", 3000)
    yield "sentences", functools.partial(real, "sentences", "cosine", 5000)
    for name in ("letter", "shuttle", "covertype_subset"):
        yield f"{name} vote", functools.partial(real, name, task="vote")


def describe(name, work):
    rows, columns = work.rows.shape
    batch = f"{work.queries.shape[0]:,} queries, k={work.k}, {work.metric}"
    batch += f", {work.task}" * (work.task != "nearest")
    return f"{name.split()[0]}, {rows:,} x {columns}, {batch}"


def compare_engines(name, work):
    if work.task != "nearest" or sparse.issparse(work.rows):
        return
    algorithms = ["auto", "brute"] + ["kd_tree"] * (work.rows.shape[1] <= 256)
    times = dict.fromkeys(algorithms, np.inf)
    for algorithm in algorithms * 3:  # in turns, so that a slow spell of the machine hits them all
        if not 3 * min(times.values()) < times[algorithm] < np.inf:
            job = functools.partial(nearwise, work.rows, work.k, work.metric, algorithm)
            times[algorithm] = min(times[algorithm], best_time(lambda job=job: job()(work.queries), 0.1)[0])
    listed = ", ".join(f"{algorithm} {seconds:.3g}" for algorithm, seconds in times.items())
    print(f"{name}: auto takes {times['auto'] / min(times.values()):.2f}x the best ({listed})", flush=True)


def time_and_memory(work):
    """Our seconds, and our peak in bytes with the rows and the result."""
    us = TASKS[work.task](work, true_distances(work))[0]
    tracemalloc.start()  # kernels allocate nothing, so NumPy's arrays are all there is
    us.build(work.rows, work.k, work.metric)(work.queries)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return best_time(lambda: us.build(work.rows, work.k, work.metric)(work.queries), 0.1)[0], peak


def check_growth(name, make):
    time_and_memory(work := make())  # compile
    (usual, held), (tenfold, peak) = time_and_memory(work), time_and_memory(make(scale=10))
    growth = f"{tenfold / usual:.1f}x the time, {peak / held:.1f}x the memory ({peak / 1e6:.0f} MB)"
    print(f"{describe(name, work)}: ten times the rows take {growth}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run the workloads whose names match")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--large", action="store_true", help="add 10,000,000 rows")
    parser.add_argument("--save", type=Path, help="add the results to this file, for benchmarks.chart")
    parser.add_argument("--engines", action="store_true", help="compare our engines with each other")
    parser.add_argument("--growth", action="store_true", help="compare with ten times the rows")
    options = parser.parse_args()
    for name, make in workloads(options.seed, options.large):
        if not re.search(options.pattern, name):
            continue
        if options.growth:
            if make.func is synthetic:
                check_growth(name, make)
            continue
        try:
            work = make()
        except FileNotFoundError as error:
            print(f"{name}: skipped, {error.filename} is missing")
            continue
        if options.engines:
            compare_engines(describe(name, work), work)
            continue
        ours, laps = race(work)
        report(describe(name, work), ours, laps)
        if options.save:
            with options.save.open("a") as file:
                print(json.dumps([describe(name, work), ours, laps]), file=file)


if __name__ == "__main__":
    main()
