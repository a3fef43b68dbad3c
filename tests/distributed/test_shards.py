"""Where the rows are, what travels, and what happens when a worker dies."""

import os
import pickle
import time
import tracemalloc

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import wait
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import nearwise as nw
from nearwise.distributed.partitions import Partitions
from nearwise.distributed.placement import place
from nearwise.distributed.shard import Shard, ids_in
from nearwise.search.driver import Wanted
from nearwise.search.planner import Settings

pytestmark = pytest.mark.slow


def engines(client):
    """For each worker, the rows and the engine of each shard that it holds."""

    def look(dask_worker):
        snapshots = [each.store.snapshot for each in dask_worker.data.values() if isinstance(each, Shard)]
        return [(each.count, each.engine_name, id(each.engines(0, 1, 1)[0])) for each in snapshots]

    return client.run(look)


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@given(
    st.lists(st.tuples(st.integers(0, 40), st.sampled_from(["a", "b", "gone", None])), min_size=1),
    st.fixed_dictionaries({worker: st.integers(1, 3) for worker in "abc"}),
    st.integers(1, 50),
)
def test_every_row_is_placed_once_and_threads_get_equal_shares(partitions, threads, most):
    lengths, holders = zip(*partitions)
    rows = Partitions(da.empty((sum(lengths), 1), chunks=(lengths, 1)), "X")
    rows.holders = holders
    plans = [(plan.home, ids_in(plan.spans).tolist()) for plan in place(rows, threads, most)]
    assert sorted(row for _, ids in plans for row in ids) == list(range(len(rows)))
    assert all(0 < len(ids) <= most and ids == sorted(ids) for _, ids in plans)
    for worker, count in threads.items():
        held = [row for home, ids in plans if home == worker for row in ids]
        assert abs(len(held) - len(rows) * count / sum(threads.values())) < 1
        own = {row for span, holder in zip(rows.spans(), holders) if holder == worker for row in range(*span)}
        assert len(own.intersection(held)) == min(len(own), len(held))


def test_the_workers_alone_hold_the_rows_and_only_while_the_index_lives(client):
    rows = da.random.default_rng(0).normal(size=(1_000_000, 8), chunks=(70_000, 8))
    nw.distributed.Index(rows[:9])  # imports are not to count
    tracemalloc.start()
    index = nw.distributed.Index(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 10
    until(lambda: [len(keys) for keys in client.has_what().values()] == [1, 1])
    assert [[count for count, *_ in held] for held in engines(client).values()] == [[500_000]] * 2
    del index
    until(lambda: not any(client.has_what().values()))


def test_an_engine_is_built_once_and_an_idle_worker_does_not_take_a_copy(client):
    random = np.random.default_rng(0)
    index = nw.distributed.Index(random.normal(size=(4000, 3)))
    queries = da.from_array(random.normal(size=(30_000, 3)))
    wait(index.query(queries, 3))
    before = engines(client)
    assert [[name for _, name, _ in held] for held in before.values()] == [["kd_tree"]] * 2
    busy = client.submit(time.sleep, 2, workers=[next(iter(before))])
    wait([*index.query(queries, 100), busy])
    assert engines(client) == before
    transfers = client.run(lambda dask_worker: list(dask_worker.transfer_incoming_log))
    moved = {key for log in transfers.values() for transfer in log for key in transfer["keys"]}
    assert moved
    assert not moved & {shard.key for shard in index._rows.shards}


@pytest.mark.parametrize("averaged", [False, True])
@pytest.mark.parametrize(
    ("rows", "each_twin"),
    [
        (np.zeros((50_000, 2)), False),
        (np.zeros((1000, 2)), False),
        (np.zeros((5000, 2)), True),
        (np.eye(1000), False),
    ],
    ids=["twins", "too few to be grouped", "listed one by one", "distinct but equally far"],
)
def test_a_mass_of_tied_rows_travels_as_a_few_ballots(rows, each_twin, averaged):
    count, settings = len(rows), Settings("euclidean", 2, None, "auto")
    votes = np.arange(count)[:, None] % 3.0, np.empty(0), np.zeros(count, bool)
    shard = pickle.loads(pickle.dumps(Shard(settings, 1, [(0, count)], rows, votes)))
    wanted = Wanted(5, ties=True, each_twin=each_twin)
    found = shard.candidates(shard.checksum, wanted, averaged, "X", 0, np.zeros((10, rows.shape[1])))
    assert found.voters.copies[found.lists.ids].sum() == 10 * count
    assert len(pickle.dumps(found)) < 4000


@pytest.fixture
def fitted(client):
    """A model on the cluster, queries, and their probabilities as one machine has them."""
    random = da.random.default_rng(0)
    rows, labels = random.integers(9, size=(20_000, 4), chunks=3000), random.integers(3, size=20_000)
    model = nw.distributed.KNeighborsClassifier(shard_size=6000).fit(rows, labels)
    queries = np.random.default_rng(1).integers(9, size=(500, 4))
    return model, queries, nw.KNeighborsClassifier().fit(*dask.compute(rows, labels)).predict_proba(queries)


def test_a_worker_killed_between_queries(client, fitted, kill):
    model, queries, expected = fitted
    before = model.kneighbors(queries)
    victim = next(worker for worker, held in engines(client).items() if held)
    kill(victim)
    until(lambda: victim not in client.nthreads())
    assert_allclose(model.predict_proba(queries), expected, rtol=1e-12)
    assert_array_equal(model.kneighbors(queries), before)


def test_a_worker_killed_in_the_middle_of_its_search(client, kill, tmp_path):
    def slow_once(first, second):
        if first[0] < 0 and not (tmp_path / "killed").exists():
            (tmp_path / str(os.getpid())).touch()
            time.sleep(0.1)
        return np.abs(first - second).sum()

    rows = np.random.default_rng(0).integers(9, size=(600, 2))
    queries, pids = np.vstack([[-1, 4], rows[:20]]), client.run(os.getpid)
    found = nw.distributed.Index(da.from_array(rows, 100), slow_once).query(da.from_array(queries), 5)
    victim = next(iter(pids))
    until((tmp_path / str(pids[victim])).exists)
    kill(victim)
    (tmp_path / "killed").touch()
    assert_array_equal(da.compute(*found), nw.Index(rows, "manhattan").query(queries, 5))
    assert victim not in client.nthreads()


def test_rows_that_changed_before_they_were_read_again_are_refused(client, kill, tmp_path):
    path, rows = tmp_path / "rows.npy", np.arange(20.0).reshape(10, 2)
    np.save(path, rows)
    index = nw.distributed.Index(da.from_delayed(dask.delayed(np.load)(path), rows.shape, float))
    np.save(path, rows[::-1])
    assert index.query([[0, 1]])[1] == [[0]]
    until(lambda: [len(keys) for keys in client.has_what().values()] == [1, 1])
    victim = next(iter(engines(client)))
    kill(victim)
    until(lambda: victim not in client.nthreads())
    with pytest.raises(RuntimeError, match="not the same on being read again"):
        index.query([[0, 1]])
