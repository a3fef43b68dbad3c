"""Timing nearwise and its peers on one workload, and checking their answers."""

import time
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances

from benchmarks.contenders import is_installed, metric_options
from benchmarks.tasks import TASKS

CHECKED_QUERIES = 32
_SETTLE = 0.12  # seconds: the last library's worker threads spin for a while before they sleep


class Workload(NamedTuple):
    rows: object
    queries: object
    k: int
    metric: str = "euclidean"
    task: str = "nearest"


class Lap(NamedTuple):
    name: str
    seconds: float
    projected: bool  # from a part of the queries, because the whole would have lost by far
    wrong: int  # of the checked queries


def best_time(job, budget=0.3):
    """The best of at least two runs, and of more while they fit the budget, with the last result."""
    times = []
    time.sleep(_SETTLE)
    while len(times) < 2 or (sum(times) < budget and len(times) < 15):
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return min(times), result


def true_distances(work):
    queries = work.queries[:CHECKED_QUERIES]
    if work.metric == "haversine" or sparse.issparse(work.rows):
        return pairwise_distances(queries.astype(float), work.rows.astype(float), metric=work.metric)
    metric = "cityblock" if work.metric == "manhattan" else work.metric
    options = metric_options(metric, queries.shape[1])
    options = options.get("metric_params", options)
    parts = np.array_split(work.rows, 1 + len(work.rows) // 50_000)
    return np.hstack([cdist(queries, part, metric, **options) for part in parts])


def _lap(contender, work, count_wrong, to_beat):
    def timed(job, *arguments):
        start = time.perf_counter()
        return job(*arguments), time.perf_counter() - start

    if contender.module != "nearwise":
        # Grow the batch until it shows the peer to be hopeless, or has become the whole job.
        count = work.queries.shape[0]
        size = min(count, 16)
        query, building = timed(contender.build, work.rows, work.k, work.metric)
        while size == min(count, 16) or size < count / 4:
            ids, querying = timed(query, work.queries[:size])
            whole = building + querying * count / size
            if building > 3 * to_beat > 0.1 or (whole > 3 * to_beat and querying > max(0.2, to_beat / 2)):
                return Lap(contender.name, whole, True, count_wrong(ids))
            size = size * 4 + 1
        del query
    seconds, ids = best_time(lambda: contender.build(work.rows, work.k, work.metric)(work.queries))
    return Lap(contender.name, seconds, False, count_wrong(ids))


def race(work):
    """Our lap, and the peers' laps from the fastest down. Each lap is a build and a query."""
    us, peers, count_wrong = TASKS[work.task](work, true_distances(work))
    us.build(work.rows, work.k, work.metric)(work.queries)  # compile
    laps = []
    # The likely winners go first, which lets the hopeless be cut short.
    for peer in sorted(peers, key=lambda peer: (work.rows.shape[1] < 12) != (peer.module == "pykdtree")):
        takes_rows = peer.module == "sklearn" or not sparse.issparse(work.rows)
        takes_metric = peer.metrics is None or work.metric in peer.metrics
        (rows, columns), queries = work.rows.shape, work.queries.shape[0]
        takes_size = columns <= peer.most_columns and rows * queries <= peer.most_pairs
        if is_installed(peer) and takes_rows and takes_metric and takes_size:
            laps.append(_lap(peer, work, count_wrong, min((lap.seconds for lap in laps), default=np.inf)))
    ours = _lap(us, work, count_wrong, np.inf)
    if ours.wrong:
        raise AssertionError(f"nearwise got {ours.wrong} of the checked queries wrong")
    return ours, sorted(laps, key=lambda lap: lap.seconds)


def report(name, ours, laps):
    ratio = laps[0].seconds / ours.seconds
    print(f"{name}: nearwise {ours.seconds:.4g} s, {ratio:.1f}x {laps[0].name}")
    notes = [
        f"{lap.name} {'~' * lap.projected}{lap.seconds:.3g}" + (f" ({lap.wrong} wrong)" if lap.wrong else "")
        for lap in laps
    ]
    print("    " + ", ".join(notes), flush=True)
