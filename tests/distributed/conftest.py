"""Real worker processes, which listen on the loopback address alone."""

import importlib.util
import os
import signal
from pathlib import Path

import pytest

HERE = Path(__file__).parent
LOOPBACK = "127.0.0.1"

if not importlib.util.find_spec("distributed") or not importlib.util.find_spec("dask"):
    collect_ignore = [path.name for path in HERE.glob("test_*.py") if path.name != "test_extra.py"]


@pytest.fixture(scope="package")
def cluster():
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host=LOOPBACK,
        dashboard_address=f"{LOOPBACK}:0",
        scheduler_kwargs={"dashboard": False},
    ) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    from distributed import Client

    with Client(cluster) as client:
        client.wait_for_workers(2, timeout=60)
        yield client


@pytest.fixture
def kill(client):
    """Kills one of the cluster's workers without warning. Its nanny starts an empty one in its place."""
    pids = client.run(os.getpid)

    def kill(worker):
        os.kill(pids[worker], signal.SIGKILL)

    return kill
