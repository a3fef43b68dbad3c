"""Timing nearwise and its peers on one workload, and checking their answers."""

import time
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances

from benchmarks.contenders import OURS, PEERS, is_installed

CHECKED_QUERIES = 32
_SETTLE = 0.12  # seconds: the last library's worker threads spin for a while before they sleep


class Workload(NamedTuple):
    rows: object
    queries: object
    k: int
    metric: str = "euclidean"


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


def _true_distances(work):
    queries = work.queries[:CHECKED_QUERIES]
    if work.metric == "haversine" or sparse.issparse(work.rows):
        return pairwise_distances(queries.astype(float), work.rows.astype(float), metric=work.metric)
    metric = "cityblock" if work.metric == "manhattan" else work.metric
    return np.hstack(
        [cdist(queries, work.rows[at : at + 50_000], metric) for at in range(0, len(work.rows), 50_000)]
    )


def _lap(contender, work, truth, to_beat):
    def timed(job, *arguments):
        start = time.perf_counter()
        return job(*arguments), time.perf_counter() - start

    def count_wrong(ids):
        ids = np.asarray(ids, np.int64).reshape(-1, work.k)[: len(truth)]
        found = np.sort(np.take_along_axis(truth[: len(ids)], ids, axis=1))
        best = np.sort(np.partition(truth[: len(ids)], work.k - 1)[:, : work.k])
        return int((~np.isclose(found, best, rtol=1e-9, atol=1e-12)).any(axis=1).sum())

    if contender is not OURS:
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


def race(work, peers=PEERS):
    """Our lap, and the peers' laps from the fastest down. Each lap is a build and a query."""
    truth = _true_distances(work)
    OURS.build(work.rows, work.k, work.metric)(work.queries)  # compile
    laps = []
    # The likely winners go first, which lets the hopeless be cut short.
    for peer in sorted(peers, key=lambda peer: (work.rows.shape[1] < 12) != (peer.module == "pykdtree")):
        takes_rows = peer.module == "sklearn" or not sparse.issparse(work.rows)
        takes_metric = peer.metrics is None or work.metric in peer.metrics
        if is_installed(peer) and takes_rows and takes_metric and work.rows.shape[1] <= peer.most_columns:
            laps.append(_lap(peer, work, truth, min((lap.seconds for lap in laps), default=np.inf)))
    ours = _lap(OURS, work, truth, np.inf)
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
    return ratio
