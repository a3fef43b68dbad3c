"""Two one-thread Dask workers against one process with two threads.

    python -m benchmarks.cluster [--rows N] [--columns N] [--queries N] [--data normal|clustered]

Both sides start from the same rows in memory, and end with distances and ids in the caller's memory.
The first query includes the build of the engines.
"""

import argparse
import time

import dask.array as da
import numpy as np
import psutil
from distributed import Client, LocalCluster, wait

import nearwise as nw

K, WORKERS, CHUNK_ROWS, REPEATS = 10, 2, 250_000, 3


def make(kind, count, columns, seed):
    random = da.random.default_rng(seed)
    rows = random.standard_normal((count, columns), dtype=np.float32, chunks=(CHUNK_ROWS, columns))
    if kind == "normal":
        return rows
    centres = np.random.default_rng(0).normal(0, 3, (1000, columns)).astype(np.float32)
    owners = random.integers(len(centres), size=count, chunks=CHUNK_ROWS)
    return rows + owners.map_blocks(centres.__getitem__, new_axis=1, chunks=rows.chunks, meta=centres[:0])


def timed(job, *arguments):
    start = time.perf_counter()
    return job(*arguments), time.perf_counter() - start


def resident():
    return psutil.Process().memory_info().rss


def received(dask_worker):
    return sum(transfer["total"] for transfer in dask_worker.transfer_incoming_log)


def compare(client, rows, queries):
    for build in (nw.Index, nw.distributed.Index):  # compile, and load the kernels
        build(rows[:100_000].compute() if build is nw.Index else rows[:100_000]).query(queries[:2000], K)
    idle = sum(client.run(resident).values())
    in_memory, on_workers = rows.compute(), rows.persist()
    wait(on_workers)
    local, local_build = timed(lambda: nw.Index(in_memory, n_jobs=WORKERS))
    spread, spread_build = timed(nw.distributed.Index, on_workers)
    del on_workers

    # The sides take turns, so that both meet the same moods of the machine.
    laps = []
    for _ in range(1 + REPEATS):
        before = sum(client.run(received).values())
        expected, local_time = timed(local.query, queries, K)
        found, spread_time = timed(spread.query, queries, K)
        np.testing.assert_array_equal(found, expected)
        laps.append((local_time, spread_time))
    traffic = sum(client.run(received).values()) - before

    print(f"{'':24}{'one process':>12}{'workers':>12}{'share of speed':>16}")
    for name, (one, many) in {
        "build and first query": (local_build + laps[0][0], spread_build + laps[0][1]),
        "later query (median)": np.median(laps[1:], axis=0),
    }.items():
        print(f"{name:24}{one:10.2f} s{many:10.2f} s{one / many:16.0%}")
    one_query = min(timed(spread.query, queries[:1], K)[1] for _ in range(5))
    held = sum(client.run(resident).values()) - idle
    print(f"Sharding took {spread_build:.2f} s, and a single query takes {1000 * one_query:.0f} ms.")
    print(f"The workers grew by {held / len(rows):.0f} bytes a row; a row has {rows.nbytes // len(rows)}.")
    print(f"They sent each other {traffic / len(queries):.0f} bytes a query, as Dask counts them.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=4_000_000)
    parser.add_argument("--columns", type=int, default=50)
    parser.add_argument("--queries", type=int, default=10_000)
    parser.add_argument("--data", choices=["normal", "clustered"], default="normal")
    options = parser.parse_args()
    with (
        LocalCluster(
            n_workers=WORKERS,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
        Client(cluster) as client,
    ):
        rows = make(options.data, options.rows, options.columns, 1)
        compare(client, rows, make(options.data, options.queries, options.columns, 2).compute())


if __name__ == "__main__":
    main()
