import dask
import numpy as np
import pytest
from distributed import Client, LocalCluster

import nearwise as nw
from nearwise.search import index

pytestmark = pytest.mark.slow


def test_a_cluster_with_no_workers_yet_starts_one():
    private = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with LocalCluster(n_workers=0, threads_per_worker=1, **private) as cluster, Client(cluster):
        cluster.adapt(minimum=0, maximum=1, interval="200ms")
        assert nw.distributed.Index(np.arange(50.0)[:, None]).query([[7.2]])[1] == 7


def test_one_thread_under_the_threaded_scheduler():
    task = dask.delayed(index.count_threads)(None)
    assert task.compute(scheduler="threads") == 1
    assert task.compute(scheduler="synchronous") == index.count_threads(None)
