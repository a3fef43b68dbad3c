"""What a race is about: the k nearest, a radius, the graph of the rows, or a vote.

A task is given a workload and the true distances from its first queries. It returns nearwise and its
peers as contenders, and a function that counts the wrong answers to those queries.
"""

import importlib

import numpy as np
import pandas as pd

import nearwise
from benchmarks.contenders import CORES, OURS, PEERS, Contender

_CLASSES = np.array([f"class {number}" for number in range(10)])


def nearest(work, truth):
    def count_wrong(ids):
        ids = np.asarray(ids[: len(truth)], np.int64).reshape(-1, work.k)
        found = np.sort(np.take_along_axis(truth[: len(ids)], ids, axis=1))
        best = np.sort(np.partition(truth[: len(ids)], work.k - 1)[:, : work.k])
        return int((~np.isclose(found, best, rtol=1e-9, atol=1e-12)).any(axis=1).sum())

    return OURS, PEERS, count_wrong


def graph(work, truth):
    """The queries are the rows, and k counts each row itself. The peers list ids and make no matrix."""

    def build(rows, k, metric):
        def query(_):
            ids = nearwise.kneighbors_graph(rows, k - 1, metric=metric).indices.reshape(-1, k - 1)
            return np.column_stack([np.arange(len(truth)), ids[: len(truth)]])

        return query

    return OURS._replace(build=build), *nearest(work, truth)[1:]


def radius(work, truth):
    """Euclidean, with a radius that holds k rows for a typical query."""
    reach = float(np.median(np.partition(truth, work.k)[:, work.k])) * (1 + 1e-7)

    def ours(rows, *_):
        index = nearwise.Index(rows)
        return lambda queries: index.query_radius(queries, reach)[1]

    def scikit_learn(rows, *_):
        from sklearn.neighbors import NearestNeighbors

        model = NearestNeighbors(radius=reach, n_jobs=CORES).fit(rows)
        return lambda queries: model.radius_neighbors(queries)[1]

    def scipy(rows, *_):
        from scipy.spatial import KDTree

        tree = KDTree(rows)
        return lambda queries: tree.query_ball_point(queries, reach, workers=CORES, return_sorted=False)

    def faiss(rows, *_):
        index = importlib.import_module("faiss").IndexFlatL2(rows.shape[1])
        index.add(rows)

        def query(queries):
            starts, _, ids = index.range_search(queries, reach**2)
            return np.split(ids, starts[1 : len(truth) + 1].astype(int))[:-1]

        return query

    def nanoflann(rows, *_):
        tree = importlib.import_module("pynanoflann").KDTree(radius=reach)
        tree.fit(rows)
        return lambda queries: tree.radius_neighbors(queries, n_jobs=CORES)[1]

    def count_wrong(lists):
        return sum(set(ids) != set(np.flatnonzero(true <= reach)) for ids, true in zip(lists, truth))

    peers = [
        Contender("nanoflann", "pynanoflann", nanoflann, most_columns=127),
        Contender("faiss", "faiss", faiss),
        Contender("SciPy", "scipy", scipy, most_columns=127),
        Contender("scikit-learn", "sklearn", scikit_learn),
    ]
    return OURS._replace(build=ours), peers, count_wrong


def vote(work, truth):
    """`fit` and `predict_proba` on data frames with string labels, ties shared.

    Libraries that only search get arrays and numbered labels, and NumPy counts their votes.
    """
    numbers = np.random.default_rng(0).integers(len(_CLASSES), size=len(work.rows))
    labels = pd.Series(_CLASSES[numbers])
    rows, queries = (pd.DataFrame(each).add_prefix("column ") for each in (work.rows, work.queries))

    def classifier(module, **options):
        def build(_, k, metric):
            kind = importlib.import_module(module).KNeighborsClassifier
            model = kind(k, metric=metric, n_jobs=CORES, **options).fit(rows, labels)
            return lambda some: model.predict_proba(queries[: len(some)])

        return build

    def shares(ids):
        ballots = numbers[ids] + len(_CLASSES) * np.arange(len(ids))[:, None]
        return np.bincount(ballots.ravel(), minlength=len(ids) * len(_CLASSES)).reshape(len(ids), -1) / work.k

    def searcher(peer):
        def build(*arguments):
            query = peer.build(*arguments)
            return lambda some: shares(query(some))

        return peer._replace(build=build)

    order = np.argpartition(truth, [work.k - 1, work.k])[:, : work.k + 1]
    last, beyond = np.take_along_axis(truth, order[:, -2:], axis=1).T
    is_untied = beyond > last * (1 + 1e-8)  # with a tie, libraries have a right to differ

    def count_wrong(probabilities):
        triples = zip(probabilities, shares(order[:, :-1]), is_untied)
        return sum(bool(counts) and not np.allclose(found, true) for found, true, counts in triples)

    peers = [
        Contender("intelex brute", "sklearnex", classifier("sklearnex.neighbors", algorithm="brute")),
        *(searcher(peer) for peer in PEERS if "sklearn" not in peer.module),
        Contender("intelex", "sklearnex", classifier("sklearnex.neighbors")),
        Contender("scikit-learn", "sklearn", classifier("sklearn.neighbors")),
    ]
    return OURS._replace(build=classifier("nearwise")), peers, count_wrong


TASKS = {task.__name__: task for task in (nearest, graph, radius, vote)}
