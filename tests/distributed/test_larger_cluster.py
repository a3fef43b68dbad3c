"""Three workers of two threads each, under a scheduler that shares no process with the client."""

from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client
from numpy.testing import assert_allclose, assert_array_equal

import nearwise as nw

pytestmark = pytest.mark.slow
WORKERS, THREADS = 3, 2
RANDOM = np.random.default_rng(0)
ROWS, QUERIES = RANDOM.integers(9, size=(12_000, 3)), RANDOM.integers(9, size=(600, 3))
TARGETS = RANDOM.normal(size=12_000)


@pytest.fixture
def client(address):
    with Client(address) as client:
        yield client


def test_threads_on_both_sides_get_one_machines_answers(client):
    spread = nw.distributed.KNeighborsRegressor(7).fit(da.from_array(ROWS, 700), TARGETS)
    local, settings = (
        nw.KNeighborsRegressor(7).fit(ROWS, TARGETS),
        dask.config.get("distributed.admin").copy(),
    )
    holders = [workers[0] for workers in client.who_has(spread._rows.shards).values()]
    assert sorted(holders) == sorted([*client.nthreads()] * 2)

    def ask(queries):
        assert_array_equal(spread.kneighbors(queries), local.kneighbors(queries))
        assert_allclose(spread.predict(queries), local.predict(queries), atol=1e-12)
        assert_array_equal(nw.distributed.predict(local, da.from_array(queries, 20)), local.predict(queries))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(ask, np.split(QUERIES, 6)))
    assert dask.config.get("distributed.admin") == settings


def test_the_scheduler_will_not_let_a_shard_be_stolen(client):
    """This rests on a set that Dask does not document."""

    def are_stealable(dask_scheduler):
        rate = dask_scheduler.extensions["stealing"].steal_time_ratio
        return {
            rate(task) != (None, None) for key, task in dask_scheduler.tasks.items() if "-shard-" in key[0]
        }

    _kept = nw.distributed.Index(ROWS)  # its tasks have no inputs, so they would be the first to go
    assert client.run_on_scheduler(are_stealable) == {False}
