"""Peak working memory of a build and a query, beyond the stored rows and the result.

``python -m benchmarks.memory``
"""

import tracemalloc

import numpy as np

import nearwise

# rows, columns, queries, algorithm
SHAPES = [
    (1_000_000, 50, 2000, "brute"),
    (1_000_000, 50, 10, "kd_tree"),
    (60_000, 784, 1000, "brute"),
    (1_000_000, 3, 1_000_000, "auto"),
    (10_000_000, 3, 1_000_000, "auto"),
]

if __name__ == "__main__":
    for count, columns, asked, algorithm in SHAPES:
        rows = np.random.default_rng(0).standard_normal((count, columns), np.float32)
        nearwise.Index(rows[:5000], algorithm=algorithm).query(rows[:1000])  # compile
        tracemalloc.start()  # kernels allocate nothing, so NumPy's arrays are all there is
        distances, ids = nearwise.Index(rows, algorithm=algorithm).query(rows[:asked], 10)
        working = tracemalloc.get_traced_memory()[1] - rows.nbytes - distances.nbytes - ids.nbytes
        tracemalloc.stop()
        print(f"{count:,} x {columns}, {algorithm}: {working / 1e6:.0f} MB (rows: {rows.nbytes / 1e6:.0f})")
