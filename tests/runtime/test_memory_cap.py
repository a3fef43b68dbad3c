"""Rows four times the size of a cap on the process's own memory."""

import subprocess
import sys

import numpy as np
import pytest

ROWS, COLUMNS = 2_000_000, 128
# The cap is on what a process may add to the interpreter, its libraries and its compiled code.
PROGRAM = """
import re, resource, numpy as np, nearwise as nw

def work(rows):
    queries, ids = np.array(rows[:300]) + np.float32(0.01), np.arange(300)
    index = nw.Index(rows, n_jobs=2)
    assert index.query(queries[:1])[1] == 0
    assert (index.query(queries)[1][:, 0] == ids).all()
    assert (nw.Index(rows, algorithm="brute", n_jobs=2).query(queries)[1][:, 0] == ids).all()
    del index
    nw.KNeighborsClassifier(1, n_jobs=2).fit(rows, np.arange(len(rows)) % 7).save("model")
    assert (nw.load("model").predict(queries) == ids % 7).all()

rows = np.load("rows.npy", mmap_mode="r")
work(rows[:40_000])
used = 1024 * int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1])
resource.setrlimit(resource.RLIMIT_DATA, (used + rows.nbytes // 4,) * 2)
try:
    np.array(rows[: len(rows) // 2])
    raise SystemExit("the cap does not hold")
except MemoryError:
    work(rows)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's RLIMIT_DATA")
def test_search_save_and_load(tmp_path):
    rows = np.lib.format.open_memmap(tmp_path / "rows.npy", "w+", np.float32, (ROWS, COLUMNS))
    random = np.random.default_rng(0)
    for first in range(0, ROWS, 100_000):
        random.random(dtype=np.float32, out=rows[first : first + 100_000])
    del rows
    try:
        subprocess.run([sys.executable, "-c", PROGRAM], cwd=tmp_path, check=True)
    finally:
        for path in tmp_path.iterdir():
            path.unlink()
