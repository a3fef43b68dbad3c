"""Real worker processes, which listen on the loopback address alone."""

import contextlib
import importlib.util
import json
import os
import signal
import subprocess
import sys
import time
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


@contextlib.contextmanager
def running(command, folder):
    process = subprocess.Popen([sys.executable, "-m", *command.split()], cwd=folder)
    try:
        yield
    finally:
        process.terminate()
        process.wait(60)


@pytest.fixture(scope="module")
def address(request, tmp_path_factory):
    """Of a scheduler in a process of its own, with the module's `WORKERS` of `THREADS` each."""
    from distributed import Client

    workers, threads = request.module.WORKERS, request.module.THREADS
    folder = tmp_path_factory.mktemp("cluster")
    file, private = (
        folder / "scheduler.json",
        "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0",
    )
    with running(f"dask scheduler {private} --port 0 --scheduler-file {file.name}", folder):
        deadline = time.monotonic() + 120
        while not (file.exists() and file.read_text().endswith("}")):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        address = json.loads(file.read_text())["address"]
        with running(f"dask worker {address} {private} --nworkers {workers} --nthreads {threads}", folder):
            with Client(address) as client:
                client.wait_for_workers(workers, timeout=120)
            yield address
