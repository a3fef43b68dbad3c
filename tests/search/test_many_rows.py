"""What only shows past a few thousand rows: dealing on threads, slabs, long lists, and room that grows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from nearwise import Index, KNeighborsRegressor
from nearwise.runtime import memory
from nearwise.search import driver
from nearwise.search.engines import sparse as sparse_engine
from support import oracle
from support.contract import assert_engines_agree
from support.hard_data import KINDS


@pytest.mark.parametrize("kind", KINDS)
def test_rows_dealt_on_threads_and_long_lists(kind):
    values = np.asarray(KINDS[kind](np.random.default_rng(2), (40_002, 5)), float)
    metric, algorithms = {"metric": "euclidean"}, ["brute", "kd_tree"]
    assert_engines_agree(values[2:], values[:3], metric, 700, algorithms, n_jobs=3)


@pytest.mark.parametrize("name", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("stripes", [1, 3])
def test_sparse_rows_in_slabs(name, stripes, monkeypatch):
    random = np.random.default_rng(0)
    values = sparse.csr_array(random.integers(1, 4, (520, 30)) * (random.random((520, 30)) < 0.1))
    whole = Index(values[20:], name).query(values[:20], 8)
    monkeypatch.setattr(sparse_engine, "_ROWS_PER_SLAB", 70)
    monkeypatch.setattr(driver, "count_stripes", lambda *_: stripes)
    index = Index(values[20:], name, n_jobs=2)
    assert_array_equal(index.query(values[:20], 8), whole)
    assert len(index._store.snapshot.engines(0, 8, 1)[0]._slabs) == 8
    dense = values.toarray()
    assert_allclose(whole[0], oracle.nearest(dense[20:], dense[:20], 8, metric=name)[0], atol=1e-14)


def test_later_batches_get_more_room_and_the_same_answer(monkeypatch):
    monkeypatch.setattr(driver, "_BATCH_ENTRIES", 600)
    random = np.random.default_rng(0)
    rows, targets = random.integers(3, size=(900, 4)) * 1.0, random.normal(size=900)
    queries = rows[:200] + 0.5
    distances = np.array([oracle.distances(rows, query) for query in queries])

    for listed, row in zip(Index(rows, algorithm="kd_tree").query_radius(queries, 2)[1], distances):
        assert_array_equal(listed, np.argsort(row, kind="stable")[: np.count_nonzero(row <= 2)])
    means = [targets[row == row.min()].mean() for row in distances]
    assert_allclose(KNeighborsRegressor(1, algorithm="kd_tree").fit(rows, targets).predict(queries), means)


@pytest.mark.parametrize("cap", ["0::/\n", "0::/job/step\n", "5:cpu:/\n4:memory:/job/step\n", "ulimit"])
def test_a_result_past_a_cap_on_memory_is_refused(cap, monkeypatch, tmp_path):
    index, queries = Index(np.arange(3000.0)[:, None]), np.zeros((3000, 1))
    if cap != "ulimit":  # a stand-in for the kernel's files, with the limit one group above a job's own
        for top, name in ((tmp_path, "memory.max"), (tmp_path / "memory", "memory.limit_in_bytes")):
            (top / "job/step").mkdir(parents=True)
            for group in ("", "job", "job/step"):
                is_limited = group == ("job" if "job" in cap else "")
                (top / group / name).write_text("50000000\n" if is_limited else "max\n")
        (tmp_path / "cgroup").write_text(cap)
        monkeypatch.setattr(memory, "_MOUNT", tmp_path)
        monkeypatch.setattr(memory, "_MEMBERSHIPS", tmp_path / "cgroup")
    else:
        monkeypatch.setattr(pytest.importorskip("resource"), "getrlimit", lambda _: (50_000_000,) * 2)
    for ask, how_far in ((index.query, 3000), (index.query_radius, np.inf), (index.query_radius, 1e9)):
        with pytest.raises(MemoryError, match="do not fit in memory"):
            ask(queries, how_far)
    assert index.query(queries, 10)[1].shape == (3000, 10)


@pytest.mark.parametrize("name", ["euclidean", "cosine"])
@pytest.mark.parametrize("size", [1e-42, 1e-20, 1, 1e16, 3e37])
def test_the_second_screen_on_wide_float32_rows(name, size):
    """A few rows and queries are of quite another size than the rest."""
    values = np.random.default_rng(0).normal(size=(606, 203))
    values[::3] *= size
    rows = values[6:].astype(np.float32)
    assert_engines_agree(rows, np.vstack([values[:6], rows[:3]]), {"metric": name}, 4, ["brute"])
    assert_engines_agree(rows, values[1:3], {"metric": name}, 450, ["brute"])


@pytest.mark.parametrize("statistic", ["mean", "median"])
def test_twins_bundled_in_several_piles(statistic):
    random = np.random.default_rng(0)
    sets, targets = random.integers(50, size=100_000), random.integers(1000, size=100_000)
    model = KNeighborsRegressor(1, statistic=statistic).fit(sets[:, None], targets)
    expected = [getattr(np, statistic)(targets[sets == each]) for each in range(50)]
    assert_allclose(model.predict(np.arange(50)[:, None]), expected)


@pytest.mark.parametrize("size", [1e-40, 1e-50, 1e-200])
def test_hamming_tells_apart_what_float32_cannot(size):
    rows = np.random.default_rng(0).integers(3, size=(1000, 12)) * size
    assert_engines_agree(rows, rows[:20], {"metric": "hamming"}, 2, ["brute", "kd_tree"])
