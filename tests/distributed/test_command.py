"""`nearwise predict --scheduler`, on a cluster that is started as docs/dask.md starts it."""

import socket
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from distributed import Client

import nearwise as nw
from nearwise.tables.io.table import CHUNK_CELLS

pytestmark = pytest.mark.slow
WORKERS, THREADS = 2, 1
COLUMNS = [f"x{number}" for number in range(10)]


@pytest.fixture
def predict(tmp_path):
    """Runs the command on a table of several chunks, whose last row has `last` as its first cell."""
    random = np.random.default_rng(0)
    table = pl.DataFrame(random.integers(9, size=(CHUNK_CELLS * 3 // 10, 10)), COLUMNS)
    labels = np.where(table["x0"][:200] > 4, "high", "low")
    nw.AutoClassifier(plain=True).fit(table[:200], labels).save(tmp_path / "model.nearwise")

    def predict(*options, last="1"):
        (tmp_path / "new.csv").write_text(table.write_csv() + last + ",1" * 9 + "\n")
        command = [sys.executable, "-m", "nearwise", "predict", "model.nearwise", "new.csv", *options]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)

    return predict


def test_the_output_is_that_of_one_machine_and_both_workers_make_it(address, predict):
    with Client(address) as client:
        before = client.run(lambda dask_worker: dask_worker.state.executed_count)
        spread, local = predict("--probabilities", "--scheduler", address), predict("--probabilities")
        after = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert (spread.returncode, spread.stdout.count("\n")) == (0, CHUNK_CELLS * 3 // 10 + 2), spread.stderr
    assert spread.stdout.splitlines() == local.stdout.splitlines()
    assert [after[worker] - before[worker] >= 2 for worker in before] == [True, True]


def test_a_bad_cell_is_named_as_on_one_machine(address, predict):
    ended = predict("--scheduler", address, last="many")
    assert ended.returncode == 1
    assert f"Error: In row {CHUNK_CELLS * 3 // 10 + 1}" in ended.stderr
    assert "Traceback" not in ended.stderr


def test_no_scheduler(predict):
    with socket.socket() as reserved:  # ours, and nothing listens on it
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        ended = predict("--scheduler", address)
    assert (ended.returncode, ended.stdout) == (1, "")
    assert f"Error: No Dask scheduler answers at {address}." in ended.stderr
    assert "looks like tcp://HOST:8786" in predict("--scheduler", "").stderr
