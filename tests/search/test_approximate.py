"""The approximate engine reaches the recall on the caller's queries, and is used only where it is faster."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import nearwise as nw
from nearwise.search.engines.approximate import tuning
from support import oracle
from support.hard_data import KINDS

faiss = pytest.importorskip("faiss")
pytestmark = pytest.mark.slow

RANDOM = np.random.default_rng(0)
CENTRES = RANDOM.normal(size=(100, 25))
GROUPS = RANDOM.integers(50, size=34_000)
VALUES = CENTRES[GROUPS] + RANDOM.normal(size=(34_000, 25))
ROWS, FIRST, QUERIES = VALUES[4000:], VALUES[2000:4000], VALUES[:2000]
STRANGERS = 1.5 * CENTRES[RANDOM.integers(50, 100, size=4000)] + RANDOM.normal(size=(4000, 25))
NEAR_COPIES = np.repeat(RANDOM.normal(size=(24_000, 32)), 2, axis=0) + 0.01 * RANDOM.normal(size=(48_000, 32))
FRESH = RANDOM.normal(size=(4000, 32))


@pytest.fixture
def always_pays(monkeypatch):
    """Exact search is the faster on so few rows. With this, the index is built once there is a sample."""
    monkeypatch.setattr(tuning, "_PAYBACK", 0.0)
    monkeypatch.setattr(tuning, "_LEAST_GAIN", 0.0)


@pytest.fixture
def work(monkeypatch):
    """The number of points in each call that faiss gets to place, code or search."""
    calls = {"assign": [], "add_with_ids": [], "search": []}

    def count(owner, name):
        method = getattr(owner, name)

        def counted(self, points, *others, **options):
            calls[name].append(len(points))
            return method(self, points, *others, **options)

        monkeypatch.setattr(owner, name, counted)

    count(faiss.IndexFlatL2, "assign")
    count(faiss.IndexIVFPQFastScan, "add_with_ids")
    count(faiss.IndexIVFPQFastScan, "search")
    return calls


def recall_of(ids, truth):
    return (ids[:, :, None] == truth[:, None]).any(axis=1).mean()


def assert_recall_holds(index, rows, queries, k, metric="euclidean"):
    reached = recall_of(index.query(queries, k)[1], nw.Index(rows, metric).query(queries, k)[1])
    assert reached > 0.94
    assert index.recall_[k] < reached + 0.02


def tuned(k, **settings):
    index = nw.Index(ROWS, algorithm="approximate", **settings)
    index.query(FIRST, k)
    assert index.engine == "approximate"
    return index


# Recall


@pytest.mark.parametrize(("metric", "recall", "offset"), [("euclidean", 0.95, 1e9), ("cosine", 0.8, 0)])
def test_recall_on_fresh_queries(always_pays, metric, recall, offset):
    rows, queries = ROWS + offset, QUERIES + offset
    index = nw.Index(rows, metric, algorithm="approximate", recall=recall)
    index.query(FIRST + offset, 10)
    distances, ids = index.query(queries, 10)
    reached = recall_of(ids, nw.Index(rows, metric).query(queries, 10)[1])
    assert index.engine == "approximate"
    assert recall <= reached < 1 - (1 - recall) / 4
    assert -0.02 < reached - index.recall_[10] < 0.04
    for query, found, listed in zip(queries[:20], distances, ids):
        assert_allclose(found, oracle.distances(rows[listed], query, metric), rtol=1e-10)
    assert (np.diff(distances) >= 0).all()


def test_near_copies_with_the_default_settings():
    assert_recall_holds(nw.Index(NEAR_COPIES, algorithm="approximate"), NEAR_COPIES, FRESH, 1)


def test_near_copies_after_the_rows_themselves_were_the_queries(always_pays):
    index = nw.Index(NEAR_COPIES, algorithm="approximate")
    for queries in (NEAR_COPIES[::20], FRESH[:2000], FRESH[2000:]):
        assert_recall_holds(index, NEAR_COPIES, queries, 1)
    assert index.engine == "approximate"


@pytest.mark.parametrize("k", [1, 10])
def test_a_later_batch_from_new_clusters(always_pays, k):
    index = tuned(k)
    mixed = np.vstack([QUERIES[:800], STRANGERS[:200]])
    for queries in (mixed, STRANGERS[:300], STRANGERS[300:2300], STRANGERS[2300:]):
        assert_recall_holds(index, ROWS, queries, k)
    assert index.engine == "approximate"


def test_an_audit_finds_harder_queries_that_are_no_farther_from_the_rows(always_pays):
    """The first queries lie on rows, but for a few that are very far away."""
    index = nw.Index(NEAR_COPIES, algorithm="approximate")
    index.query(np.vstack([NEAR_COPIES[::24], 3 * FRESH[:20]]), 1)
    assert index.engine == "approximate"
    assert_recall_holds(index, NEAR_COPIES, FRESH[1000:1500], 1)


def test_one_query_at_a_time_and_then_from_new_clusters(always_pays):
    index = nw.Index(ROWS, algorithm="approximate")
    for queries in (VALUES[:2500], STRANGERS):
        ids = np.vstack([index.query(query[None], 10)[1] for query in queries])
        assert recall_of(ids, nw.Index(ROWS).query(queries, 10)[1]) > 0.95
        assert index.engine == "approximate"


def test_the_reported_recall_is_not_of_the_queries_that_set_the_effort(always_pays, monkeypatch):
    tuned_on, probes, recalls = set(), tuning.Tuner._probes, tuning.Tuner._recalls

    def note(self, request, truth, share):
        tuned_on.update(map(bytes, truth.queries))
        return probes(self, request, truth, share)

    def overfitted(self, request, engine, truth):
        return np.maximum(
            recalls(self, request, engine, truth), [bytes(q) in tuned_on for q in truth.queries]
        )

    monkeypatch.setattr(tuning.Tuner, "_probes", note)
    monkeypatch.setattr(tuning.Tuner, "_recalls", overfitted)
    index = nw.Index(NEAR_COPIES, algorithm="approximate")
    assert_recall_holds(index, NEAR_COPIES, FRESH, 1)
    assert tuned_on
    assert index.engine != "approximate"


def test_an_estimator(always_pays):
    model = nw.KNeighborsClassifier(algorithm="approximate", recall=0.9).fit(ROWS, GROUPS[4000:])
    exact = nw.KNeighborsClassifier().fit(ROWS, GROUPS[4000:])
    assert np.mean(model.predict(QUERIES) == exact.predict(QUERIES)) > 0.95
    assert 0.9 <= model.recall_[5] < 0.97
    assert sum(model.predict(query[None]) == exact.predict(query[None]) for query in QUERIES[:50]) > 45


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_row_that_leaves_itself_out_gets_no_credit_for_finding_itself(always_pays, metric):
    model = nw.NearestNeighbors(n_neighbors=1, metric=metric, algorithm="approximate", recall=0.8).fit(ROWS)
    exact = nw.NearestNeighbors(n_neighbors=1, metric=metric).fit(ROWS)
    reached = recall_of(model.kneighbors()[1], exact.kneighbors()[1])
    assert 0.8 <= reached < 1
    assert model.recall_[2] < reached + 0.03


@pytest.mark.parametrize("kind", KINDS)
def test_hard_rows_reach_the_recall(always_pays, work, kind):
    rows = KINDS[kind](np.random.default_rng(0), (21_000, 5)) * 1.0
    found, exact = (nw.Index(rows, algorithm=each).query(rows[::5], 6)[0] for each in ("approximate", "auto"))
    assert (found >= exact).all()
    assert np.mean(found <= exact[:, -1:]) > 0.94
    assert work["search"] or len(np.unique(rows, axis=0)) < 20_000


# Work


def test_nothing_is_built_for_queries_that_would_not_pay_for_it(work):
    values = np.random.default_rng(0).standard_normal((32_048, 384), np.float32)
    rows, queries = values[2048:], values[:2048]
    index = nw.Index(rows, algorithm="approximate")
    assert_array_equal(index.query(queries, 10), nw.Index(rows).query(queries, 10))
    assert not any(work.values())
    assert index.recall_ == {10: 1.0}


def test_rows_are_not_coded_if_too_many_clusters_must_be_read_and_tuning_backs_off(work, monkeypatch):
    values = np.random.default_rng(0).standard_normal((32_000, 128), np.float32)
    index, attempts, tune = nw.Index(values[2000:], algorithm="approximate"), [], tuning.Tuner._tune
    monkeypatch.setattr(tuning.Tuner, "_tune", lambda *given: attempts.append(1) or tune(*given))
    monkeypatch.setattr(tuning, "_PAYBACK", 0.1)
    monkeypatch.setattr(tuning.Request, "load", property(lambda request: 2.0 * request.size))
    for _ in range(24):
        index.query(values[:2000], 10)
    assert work["assign"]
    assert not work["add_with_ids"]
    assert 1 <= len(attempts) <= 8


def test_enough_queries_pay_for_a_build_with_the_default_settings(work):
    random = np.random.default_rng(0)
    values = 0.7 * random.standard_normal((2000, 192), np.float32)[random.integers(2000, size=110_000)]
    values += 0.5 * random.standard_normal(values.shape, np.float32)
    index = nw.Index(values[10_000:], algorithm="approximate", n_jobs=1)
    for query in values[:1000]:
        index.query(query[None], 5)
    assert not any(work.values())
    for query in values[1000:10_000]:
        index.query(query[None], 5)
        if work["search"]:
            break
    assert work["search"]


def test_few_queries_are_audited(always_pays, work):
    index = tuned(10)
    work["search"].clear()
    for query in QUERIES[:640]:
        index.query(query[None], 10)
    assert 640 < sum(work["search"]) < 640 * 1.1


def test_a_batch_is_searched_exactly_if_that_is_faster_though_the_index_is_built(
    always_pays, work, monkeypatch
):
    index = tuned(10)
    monkeypatch.setattr(tuning, "_LEAST_GAIN", 1.0)
    work["search"].clear()
    index.query(QUERIES[:1], 10)
    assert not work["search"]
    assert index.engine != "approximate"
    assert index.recall_ == {10: 1.0}


def test_faiss_gets_blocks_of_bounded_size_and_makes_one_table_for_a_query(always_pays, work):
    random = np.random.default_rng(0)
    values = (random.normal(size=(24_000, 8)) @ random.normal(size=(8, 512))).astype(np.float32)
    index = nw.Index(values[4000:], algorithm="approximate", n_jobs=1)
    index.query(values[:4000], 10)
    assert index.engine == "approximate"
    assert (
        max(size for sizes in work.values() for size in sizes) * 512 * 80 < 50e6
    )  # a table takes 40 bytes for a column
    assert not index._store.snapshot._planner._tuner.clusters._codes.by_residual


def test_few_rows_are_searched_exactly(always_pays):
    index = nw.Index(ROWS[:500], algorithm="approximate")
    assert_array_equal(index.query(QUERIES, 3), nw.Index(ROWS[:500]).query(QUERIES, 3))
    assert index.recall_ == {3: 1.0}


@pytest.mark.parametrize("distinct", [1, 7])
def test_fewer_distinct_rows_than_clusters(always_pays, distinct):
    rows = ROWS[np.arange(len(ROWS)) % distinct]
    found, exact = (nw.Index(rows, algorithm=each).query(QUERIES, 3)[0] for each in ("approximate", "auto"))
    assert_array_equal(found, exact)


# Changes, processes and threads


def test_changes_radii_and_saving(always_pays, tmp_path):
    index, exact = tuned(5), nw.Index(ROWS)
    np.testing.assert_equal(*(list(each.query_radius(QUERIES[:9], 5)[1]) for each in (index, exact)))
    gone = exact.query(QUERIES[:1], 3000)[1][0]  # all that faiss would nominate
    for each in (index, exact):
        each.remove(gone)
    assert_array_equal(index.query(QUERIES[:1], 5), exact.query(QUERIES[:1], 5))
    assert (
        index.query(QUERIES[:1], 5)[1][0, 0] != index.add(QUERIES[:1]) == index.query(QUERIES[:1], 5)[1][0, 0]
    )
    assert not np.isin(index.query(ROWS[-100:], 5)[1], gone).any()
    assert index.engine == "approximate"
    index.save(tmp_path / "index")
    loaded = nw.load(tmp_path / "index")
    assert loaded.query(QUERIES, 5)[0][0, 0] == 0
    assert loaded.engine == "approximate"


def test_a_few_added_rows_do_not_discard_the_index(always_pays, work):
    index = tuned(5)
    index.add(STRANGERS[:500])
    for _ in range(2):
        index.query(QUERIES, 5)
    assert sum(work["add_with_ids"]) == len(ROWS)


def test_sparse_queries(always_pays):
    index = nw.Index(ROWS, "cosine", algorithm="approximate")
    assert_recall_holds(index, ROWS, sparse.csr_array(QUERIES), 5, "cosine")
    assert index.engine == "approximate"


def search(threads=2):
    return tuned(5, n_jobs=threads).query(QUERIES[:50], 5)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_building_again_after_a_fork(always_pays):
    expected = search()  # starts OpenMP's threads, which the child will not have
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(search).get(120), expected)


def test_many_threads_query_one_index_and_no_thread_count_changes(always_pays, work):
    def thread_counts():
        return {each["filepath"]: each["num_threads"] for each in threadpoolctl.threadpool_info()}

    before, index = thread_counts(), nw.Index(ROWS, algorithm="approximate", n_jobs=1)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda some: index.query(some, 5)[1], np.split(VALUES[:4000], 1000)))
    assert 0.95 < recall_of(np.vstack(found)[2400:], nw.Index(ROWS).query(VALUES[2400:4000], 5)[1]) < 1
    assert sum(work["add_with_ids"]) == len(ROWS)
    assert_array_equal(search(threads=1), search(threads=2))
    assert thread_counts().items() >= before.items()


@pytest.mark.parametrize(
    ("owner", "step"), [("IndexFlatL2", "assign"), ("IndexIVFPQFastScan", "add_with_ids")]
)
def test_ctrl_c_in_a_build_leaves_the_index_usable(always_pays, monkeypatch, owner, step):
    index, calls = nw.Index(ROWS, algorithm="approximate", n_jobs=2), []

    def interrupt(*_):
        calls.append(1)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    with monkeypatch.context() as patch:
        patch.setattr(getattr(faiss, owner), step, interrupt)
        with pytest.raises(KeyboardInterrupt):
            index.query(FIRST, 5)
    assert len(calls) == 1
    assert_recall_holds(index, ROWS, QUERIES, 5)
    assert index.engine == "approximate"
