"""Approximate against exact search: ``python -m benchmarks.approximate [CASE ...]``.

Each search has a process of its own and one thread. Times are CPU times, and memory is read from Linux.
"""

import multiprocessing
import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import nearwise
from benchmarks.datasets import DATA

K, LATER, CLUSTERS = 10, 2000, 2000


def normal(rows, columns, queries):
    values = np.random.default_rng(0).standard_normal((rows + queries, columns), np.float32)
    return values[:rows], values[rows:]


def clustered(rows, columns, queries):
    """Overlapping clusters whose variance falls away along the axes, as that of learned embeddings does."""
    random, count = np.random.default_rng(0), rows + queries
    values = random.standard_normal((count, columns), np.float32)
    values += random.standard_normal((CLUSTERS, columns), np.float32)[random.integers(CLUSTERS, size=count)]
    values *= np.arange(1, columns + 1, dtype=np.float32) ** -0.35
    values = values @ np.linalg.qr(random.standard_normal((columns, columns), np.float32))[0]
    return values[:rows], values[rows:]


def sentences(queries):
    """Some of those from `benchmarks.embeddings`, at unit length."""
    values = np.random.default_rng(0).permutation(np.load(DATA / "sentences.npz")["X"])[:36_000]
    values /= np.linalg.norm(values, axis=1, keepdims=True)
    return values[:-queries], values[-queries:]


# The rows and queries, and how many queries come at once. The last LATER queries are timed apart.
CASES = {
    "few": (partial(normal, 200_000, 384, 2048 + LATER), sys.maxsize),
    "wide": (partial(clustered, 200_000, 384, 150_000 + LATER), sys.maxsize),
    "million": (partial(clustered, 1_000_000, 128, 200_000 + LATER), sys.maxsize),
    "sentences": (partial(sentences, 8000 + LATER), sys.maxsize),
    "singly": (partial(sentences, 8000 + LATER), 1),
}


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def timed(index, queries, step):
    start = time.process_time()
    ids = [index.query(queries[first : first + step], K)[1] for first in range(0, len(queries), step)]
    return time.process_time() - start, np.concatenate(ids)


def measure(case, algorithm):
    """Seconds for the first queries and the later ones, the later ids, `recall_`, and the peak memory."""
    make, step = CASES[case]
    rows, queries = make()
    warm = nearwise.Index(rows[:30_000], algorithm=algorithm, n_jobs=1)  # compiles, and loads faiss
    timed(warm, queries[:1], 1), timed(warm, queries[:4000], 4000)
    index = nearwise.Index(rows, algorithm=algorithm, n_jobs=1)
    Path("/proc/self/clear_refs").write_text("5")  # resets this process's peak
    before = megabytes("VmRSS")
    first, _ = timed(index, queries[:-LATER], step)
    later, ids = timed(index, queries[-LATER:], step)
    return first, later, ids, index.recall_.get(K), megabytes("VmHWM") - before


if __name__ == "__main__":
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for case in sys.argv[1:] or CASES:
            exact_first, exact_later, truth, _, exact_memory = pool.submit(measure, case, "auto").result()
            first, later, ids, reported, memory = pool.submit(measure, case, "approximate").result()
            recall = (ids[:, :, None] == truth[:, None]).any(axis=1).mean()
            print(
                f"{case}: first queries {first:.1f} s (exact {exact_first:.1f}), "
                f"then {LATER / later:,.0f} a second (exact {LATER / exact_later:,.0f}), "
                f"recall {recall:.3f} (reported {reported:.3f}), {memory:.0f} MB (exact {exact_memory:.0f})",
                flush=True,
            )
