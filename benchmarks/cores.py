"""How the work would spread over 64 cores, on a machine with fewer: ``python -m benchmarks.cores``.

Blocks are cut for 64 threads but run one after another, and timed. Each stage is then laid out on 64
cores. That ignores memory bandwidth and the GIL, so it shows what the design allows, and no more.
"""

import contextlib
import heapq
import sys
import time
from unittest import mock

import numpy as np

import nearwise
from nearwise.runtime import threads

CORES = 64


def speed_up(job):
    """The projected speed-up of a job, and the share of its time that lies outside blocks."""
    job()  # imports and compiles
    stages = []

    def run_in_turn(work, items, count):
        if count == 1 or len(items) <= 1:
            return [work(item) for item in items]
        results, cores = [], [0.0] * count
        for item in items:
            start = time.perf_counter()
            results.append(work(item))
            heapq.heapreplace(cores, cores[0] + time.perf_counter() - start)
        stages.append((sum(cores), max(cores)))
        return results

    users = [each for each in list(sys.modules.values()) if vars(each).get("run_each") is threads.run_each]
    with contextlib.ExitStack() as patches:
        for module in users:
            patches.enter_context(mock.patch.object(module, "run_each", run_in_turn))
        start = time.perf_counter()
        job()
        whole = time.perf_counter() - start
    in_blocks, laid_out = np.sum(stages, axis=0)
    return whole / (whole - in_blocks + laid_out), 1 - in_blocks / whole


def main():
    random = np.random.default_rng(0)
    for count, columns, asked in (
        (1_000_000, 50, 10_000),
        (4_000_000, 50, 32),
        (4_000_000, 50, 1),
        (1_000_000, 3, 1_000_000),
        (10_000_000, 3, 1_000_000),
    ):
        rows, queries = (random.standard_normal((each, columns), np.float32) for each in (count, asked))
        gain, serial = speed_up(lambda X=rows, Q=queries: nearwise.Index(X, n_jobs=CORES).query(Q, 10))
        print(f"{asked:,} queries in {count:,} x {columns}: {gain:.0f}x, with {serial:.1%} outside blocks")


if __name__ == "__main__":
    main()
