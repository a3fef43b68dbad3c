"""Approximate against exact search: ``python -m benchmarks.approximate [ROWS]``."""

import sys
import time

import numpy as np

import nearwise
from benchmarks.race import best_time

K, QUERIES, COLUMNS, CLUSTERS = 10, 5000, 128, 2000


def embeddings(count):
    """Overlapping clusters whose variance falls away along the axes, as that of learned embeddings does."""
    random = np.random.default_rng(0)
    values = random.standard_normal((count, COLUMNS), np.float32)
    values += random.standard_normal((CLUSTERS, COLUMNS), np.float32)[random.integers(CLUSTERS, size=count)]
    values *= np.arange(1, COLUMNS + 1, dtype=np.float32) ** -0.35
    return values @ np.linalg.qr(random.standard_normal((COLUMNS, COLUMNS), np.float32))[0]


def measure(rows, queries, **settings):
    """The index, seconds to build it, seconds to query it, and the ids."""
    nearwise.Index(rows[:30_000], **settings).query(queries, K)  # compile
    start = time.perf_counter()
    index = nearwise.Index(rows, **settings)
    index.query(queries, K)
    whole = time.perf_counter() - start
    querying, (_, ids) = best_time(lambda: index.query(queries, K))
    return index, whole - querying, querying, ids


if __name__ == "__main__":
    values = embeddings(QUERIES + int(sys.argv[1] if sys.argv[1:] else 1_000_000))
    rows, queries = values[QUERIES:], values[:QUERIES]
    _, exact_building, exact_querying, truth = measure(rows, queries)
    print(f"exact: build {exact_building:.1f} s, {QUERIES / exact_querying:,.0f} queries/s")
    index, building, querying, ids = measure(rows, queries, algorithm="approximate", recall=0.95)
    recall = np.mean([np.isin(found, true).mean() for found, true in zip(ids, truth)])
    pays_after = QUERIES * (building - exact_building) / (exact_querying - querying)
    print(
        f"approximate: build {building:.1f} s, {QUERIES / querying:,.0f} queries/s "
        f"({exact_querying / querying:.1f}x), recall {recall:.3f} (reported {index.recall_[K]:.3f}), "
        f"pays off after {pays_after:,.0f} queries"
    )
