"""The approximate engine reaches the recall asked for, and its distances are exact."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl
from numpy.testing import assert_allclose, assert_array_equal

import nearwise as nw
from support import oracle
from support.hard_data import KINDS

faiss = pytest.importorskip("faiss")
pytestmark = pytest.mark.slow

RANDOM = np.random.default_rng(0)
GROUPS = RANDOM.integers(50, size=31_000)
VALUES = RANDOM.normal(size=(50, 25))[GROUPS] + RANDOM.normal(size=(31_000, 25))
ROWS, QUERIES = VALUES[1000:], VALUES[:1000]


@pytest.mark.parametrize(("metric", "recall", "offset"), [("euclidean", 0.95, 1e9), ("cosine", 0.8, 0)])
def test_recall_on_fresh_queries(metric, recall, offset):
    rows, queries = ROWS + offset, QUERIES + offset
    index = nw.Index(rows, metric, algorithm="approximate", recall=recall)
    distances, ids = index.query(queries, 10)
    truth = nw.Index(rows, metric).query(queries, 10)[1]
    reached = np.mean([np.isin(found, true).mean() for found, true in zip(ids, truth)])
    assert index.engine == "approximate"
    assert abs(reached - recall) < 0.02
    assert abs(reached - index.recall_[10]) < 0.02
    for query, found, listed in zip(queries[:20], distances, ids):
        assert_allclose(found, oracle.distances(rows[listed], query, metric), rtol=1e-10)
    assert (np.diff(distances) >= 0).all()


def test_changes_radii_and_saving(tmp_path):
    index, exact = nw.Index(ROWS, algorithm="approximate"), nw.Index(ROWS)
    np.testing.assert_equal(*(list(each.query_radius(QUERIES[:9], 5)[1]) for each in (index, exact)))
    gone = exact.query(QUERIES[:1], 3000)[1][0]  # all that faiss would nominate
    for each in (index, exact):
        each.remove(gone)
    assert_array_equal(index.query(QUERIES[:1], 5), exact.query(QUERIES[:1], 5))
    assert index.query(QUERIES[:1], 1)[1] != index.add(QUERIES[:1]) == index.query(QUERIES[:1], 1)[1]
    index.save(tmp_path / "index")
    assert nw.load(tmp_path / "index").query(QUERIES[:1], 1)[0] == 0


def test_an_estimator():
    model = nw.KNeighborsClassifier(algorithm="approximate", recall=0.9).fit(ROWS, GROUPS[1000:])
    exact = nw.KNeighborsClassifier().fit(ROWS, GROUPS[1000:])
    assert np.mean(model.predict(QUERIES) == exact.predict(QUERIES)) > 0.95
    assert 0.9 <= model.recall_[5] < 0.93


def test_few_rows_are_searched_exactly():
    index = nw.Index(ROWS[:500], algorithm="approximate")
    assert_array_equal(index.query(QUERIES, 3), nw.Index(ROWS[:500]).query(QUERIES, 3))


def search(threads=2):
    return nw.Index(ROWS, algorithm="approximate", n_jobs=threads).query(QUERIES[:50], 5)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_building_again_after_a_fork():
    expected = search()  # starts OpenMP's threads, which the child will not have
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(search).get(120), expected)


def test_many_threads_query_one_index_and_no_thread_count_changes():
    def thread_counts():
        return {each["filepath"]: each["num_threads"] for each in threadpoolctl.threadpool_info()}

    before, expected = thread_counts(), search(threads=1)
    assert thread_counts().items() >= before.items()
    index = nw.Index(ROWS, algorithm="approximate", n_jobs=1)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda some: index.query(some, 5), np.split(QUERIES[:50], 25)))
    assert_array_equal(np.concatenate(found, axis=1), expected)


def test_ctrl_c_in_a_build_leaves_the_index_usable(monkeypatch):
    index, assigned = nw.Index(ROWS, algorithm="approximate", n_jobs=2), []

    def interrupt(*_):
        assigned.append(1)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    with monkeypatch.context() as patch:
        patch.setattr(faiss.Index, "assign", interrupt)
        with pytest.raises(KeyboardInterrupt):
            index.query(QUERIES[:50], 5)
    assert len(assigned) == 1
    assert_array_equal(index.query(QUERIES[:50], 5), search())


@pytest.mark.parametrize("distinct", [1, 7])
def test_fewer_distinct_rows_than_clusters(distinct):
    rows = ROWS[np.arange(len(ROWS)) % distinct]
    found, exact = (nw.Index(rows, algorithm=each).query(rows[:9], 3)[0] for each in ("approximate", "auto"))
    assert_array_equal(found, exact)


@pytest.mark.parametrize("kind", KINDS)
def test_hard_rows_reach_the_recall(kind):
    rows = KINDS[kind](np.random.default_rng(0), (21_000, 5)) * 1.0
    found, exact = (
        nw.Index(rows, algorithm=each).query(rows[:500], 6)[0] for each in ("approximate", "auto")
    )
    assert (found >= exact).all()
    assert np.mean(found <= exact[:, -1:]) > 0.92
