"""The longest that Ctrl-C would wait in large jobs: ``python -m benchmarks.interrupts``.

A timer signals every 10 ms, and Python handles it just where it would handle Ctrl-C.
"""

import re
import signal
import sys
import time
import traceback

import numpy as np

import nearwise as nw
from benchmarks.sweep import KINDS


def longest_wait(job):
    """Seconds, and the line on which they ended."""
    waits, last = [], time.perf_counter()

    def note(_, frame):
        nonlocal last
        place = traceback.extract_stack(frame, 1)[0]
        waits.append((time.perf_counter() - last, f"{place.filename.split('/')[-1]}:{place.lineno}"))
        last = time.perf_counter()

    signal.signal(signal.SIGALRM, note)
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    job()
    signal.setitimer(signal.ITIMER_REAL, 0)
    return max(waits)


def search(queries, k=10, **settings):
    return lambda rows: nw.Index(rows, **settings).query(rows[:queries], k)


def radius(rows):
    nw.NearestNeighbors(radius=0.1).fit(rows).radius_neighbors_graph(rows[:20_000])


def classify(rows):
    labels = np.array(["ant", "bee", "fly"])[np.arange(len(rows)) % 3]
    nw.KNeighborsClassifier().fit(rows, labels).predict(rows[:10_000])


def regress(rows):
    nw.KNeighborsRegressor().fit(rows, np.sin(np.arange(len(rows)))).predict(rows[:10_000])


JOBS = {
    "kd-tree": ("normal", 10_000_000, 3, search(1_000_000)),
    "ball tree": ("normal", 5_000_000, 8, search(2000, algorithm="ball_tree")),
    "a tree that cannot prune": ("normal", 1_000_000, 64, search(100, algorithm="kd_tree")),
    "brute force": ("normal", 4_000_000, 128, search(1000)),
    "wide": ("clustered", 200_000, 1536, search(1000, metric="cosine")),
    "k = 100,000": ("normal", 1_000_000, 16, search(100, 100_000)),
    "Minkowski": ("normal", 1_000_000, 64, search(100, metric="minkowski", p=3)),
    "wide Minkowski": ("normal", 8000, 300, search(1000, metric="minkowski", p=3)),
    "wide Minkowski on a tree": (
        "normal",
        8000,
        300,
        search(500, metric="minkowski", p=3, algorithm="kd_tree"),
    ),
    "haversine": ("normal", 10_000_000, 2, lambda rows: search(100_000, metric="haversine")(rows / 5)),
    "Canberra": ("normal", 2_000_000, 32, search(50, metric="canberra")),
    "sparse": ("tf-idf", 2_000_000, 30_000, search(200, metric="cosine")),
    "radius": ("normal", 1_000_000, 2, radius),
    "string labels": ("duplicates", 10_000_000, 4, classify),
    "regression on duplicates": ("duplicates", 10_000_000, 4, regress),
}


def main(pattern=""):
    for name, (kind, count, columns, job) in JOBS.items():
        if re.search(pattern, name):
            rows = KINDS[kind](np.random.default_rng(0), (count, columns))
            job(rows[:100_000])  # compile
            seconds, place = longest_wait(lambda job=job, rows=rows: job(rows))
            print(f"{name}, {count:,} x {columns}: {seconds:.2f} s, at {place}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
