"""Limits on threads and disk that the process is under, and libraries that are not as expected."""

import errno
import multiprocessing
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import nearwise as nw
from nearwise.runtime.cores import count_threads

needs_cores = pytest.mark.skipif(joblib.cpu_count() == 1, reason="there is one thread anyway")
THREADS = """
import threading, numpy as np, nearwise as nw, threadpoolctl
rows = np.random.default_rng(0).normal(size=(30_000, 3))
with threadpoolctl.threadpool_limits({limit}):
    nw.Index(rows).query(rows)
print(threading.active_count())
"""


def run(program, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    return subprocess.run(
        [sys.executable, "-c", program], env=inherited | variables, capture_output=True, text=True
    )


@needs_cores
@pytest.mark.parametrize(
    ("variables", "limit", "is_limited"),
    [
        ({"OMP_NUM_THREADS": "1"}, None, True),
        ({"NUMBA_NUM_THREADS": "1"}, None, True),
        ({}, 1, True),
        ({"OPENBLAS_NUM_THREADS": "1"}, None, False),
    ],
)
def test_a_limit_on_threads_is_heeded(variables, limit, is_limited):
    assert (int(run(THREADS.format(limit=limit), **variables).stdout) == 1) == is_limited


@needs_cores
@pytest.mark.parametrize("limit", [1, 2])
def test_a_fit_heeds_its_callers_limit_and_not_its_own_on_blas(limit):
    seen = set()
    with threadpool_limits(limit):
        model = nw.AutoRegressor(plain=True, progress=lambda *_: seen.add(count_threads(None)))
        model.fit(np.arange(9.0)[:, None], np.arange(9))
        assert count_threads(-1) == joblib.cpu_count()
    assert seen == {limit}


@needs_cores
def test_one_thread_in_a_pool_of_processes():
    context = multiprocessing.get_context("spawn")
    with context.Pool(1) as pool, ProcessPoolExecutor(1, context) as executor:
        assert pool.apply(count_threads, (None,)) == executor.submit(count_threads, None).result() == 1


@pytest.mark.parametrize(
    ("before", "variables", "cause"),
    [
        ("from numba.core import caching; del caching.FunctionCache", {}, "no attribute 'FunctionCache'"),
        ("", {"NUMBA_DISABLE_JIT": "1"}, "NUMBA_DISABLE_JIT"),
    ],
)
def test_a_numba_that_cannot_serve_is_named_as_the_cause(before, variables, cause):
    last = run(f"{before}\nfrom nearwise import KNeighborsClassifier", **variables).stderr.splitlines()[-1]
    assert last.startswith("ImportError")
    assert cause in last


@pytest.mark.skipif(not hasattr(os, "posix_fallocate"), reason="needs a way to claim space")
def test_a_full_temporary_folder_is_named(tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    np.save(tmp_path / "rows.npy", np.zeros((300_000, 8), np.int64))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(os, "posix_fallocate", fail)
    with pytest.raises(OSError, match=f"TMPDIR.*{tmp_path}"):
        nw.Index(np.load(tmp_path / "rows.npy", mmap_mode="r"))
