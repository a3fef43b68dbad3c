"""nearwise inside other people's programs: threads, processes, signals and the compile cache."""

import gc
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import nearwise as nw
from nearwise.runtime.cores import count_threads
from nearwise.runtime.threads import run_each, split, steps
from nearwise.search.engines.screen import engine as screen_engine
from nearwise.search.engines.tree import engine as tree_engine
from nearwise.search.kernels import partition
from support.state import global_state

ROWS = np.random.default_rng(0).normal(size=(30_000, 3))


@pytest.mark.parametrize("kind", [nw.KNeighborsRegressor, nw.KNeighborsClassifier])
def test_many_threads_query_while_rows_are_added(kind):
    targets = -np.arange(len(ROWS))  # each new class renumbers all the others
    model = kind(1).fit(ROWS[:20_000], targets[:20_000])

    def grow():
        for start in range(20_000, 30_000, 50):
            model.partial_fit(ROWS[start : start + 50], targets[start : start + 50])

    def query(start):
        assert_array_equal(model.predict(ROWS[start : start + 100]), targets[start : start + 100])

    with ThreadPoolExecutor(8) as pool:
        growing = pool.submit(grow)
        list(pool.map(query, range(0, 20_000, 100)))
        growing.result()
    query(29_900)


def _query_into(index, results):
    results.put(index.query(ROWS[:5000])[1].ravel())


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_use_after_a_fork():
    index, context = nw.Index(ROWS, n_jobs=3), multiprocessing.get_context("fork")
    index.query(ROWS)  # starts threads, which the child will not have
    results = context.Queue()
    child = context.Process(target=_query_into, args=(index, results))
    child.start()
    assert_array_equal(results.get(timeout=120), np.arange(5000))
    child.join()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize(
    "paused", ["nearwise.search.planner.Planner._build", "nearwise.search.store.RowStore._checked"]
)
def test_a_fork_while_another_thread_builds_or_adds(paused, monkeypatch):
    model = nw.KNeighborsRegressor(1, algorithm="kd_tree").fit(ROWS, np.arange(len(ROWS)))
    inside, forked, context = threading.Event(), threading.Event(), multiprocessing.get_context("fork")

    def pause(*_):
        monkeypatch.undo()
        inside.set()
        forked.wait(120)
        raise ZeroDivisionError

    monkeypatch.setattr(paused, pause)
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(lambda: model.partial_fit(ROWS[:1], [0]).predict(ROWS))
        assert inside.wait(120)
        results = context.Queue()
        child = context.Process(target=lambda: results.put(model.predict(ROWS[5:9])), daemon=True)
        child.start()
        forked.set()
        assert_array_equal(results.get(timeout=120), [5, 6, 7, 8])
        assert isinstance(job.exception(), ZeroDivisionError)


@pytest.mark.parametrize("step", ["_add_rows", "_drop_weightless"])
def test_ctrl_c_while_adding_adds_nothing(step, monkeypatch):
    model = nw.KNeighborsClassifier(1).fit([[0], [1]], ["b", "c"])
    with monkeypatch.context() as patch:
        patch.setattr(type(model), step, lambda *_: signal.raise_signal(signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            model.partial_fit([[5]], ["a"], sample_weight=[2])
    assert (model.classes_.tolist(), model.predict([[5]]).tolist()) == (["b", "c"], ["c"])
    assert model.partial_fit([[7]], ["d"]).predict([[0], [5]]).tolist() == ["b", "d"]


def test_use_under_spawn():
    index = nw.Index(ROWS)
    expected = index.query(ROWS[:5000], 2)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert_array_equal(pool.apply(index.query, (ROWS[:5000], 2)), expected)


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_one_thread_inside_a_joblib_worker(backend):
    inside = joblib.Parallel(2, backend=backend)(joblib.delayed(count_threads)(each) for each in (None, 3))
    assert inside == [1, 3]
    assert count_threads(None) == count_threads(-1) == joblib.cpu_count()


def test_no_global_state_changes():
    kind, before = nw.KNeighborsClassifierCV, global_state()
    kind().fit(ROWS[:3000], ROWS[:3000, 0] > 0).predict(ROWS)
    assert global_state() == before


@pytest.mark.parametrize("interrupted", [(partition, "_cut_up"), (tree_engine, "walk")])
def test_ctrl_c_stops_the_work_and_leaves_the_model_usable(interrupted, monkeypatch):
    index, kernel, calls = nw.Index(ROWS, algorithm="kd_tree", n_jobs=2), getattr(*interrupted), []

    def interrupting(*arguments):
        if not calls:
            signal.raise_signal(signal.SIGINT)
        calls.append(1)
        return kernel(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(*interrupted, interrupting)
        with pytest.raises(KeyboardInterrupt):
            index.query(np.tile(ROWS, (20, 1)))
    assert len(calls) < 10  # of about forty blocks
    assert_array_equal(index.query(ROWS)[1].ravel(), np.arange(len(ROWS)))


def test_a_search_leaves_no_cycle_that_holds_the_rows():
    gc.collect()
    gc.disable()
    try:
        model = nw.KNeighborsClassifier(algorithm="kd_tree").fit(ROWS, ROWS[:, 0] > 0)
        model.predict(ROWS)  # compiling does leave cycles
        model.fit(ROWS, ROWS[:, 0] > 0).predict(ROWS)
        snapshot = weakref.ref(model._store.snapshot)
        del model
        assert snapshot() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("failing", [0, 1])
def test_an_error_on_one_thread_cuts_a_long_block_short_on_another(failing):
    both_running, taken = threading.Barrier(2), []

    def work(item):
        both_running.wait(10)
        if item == failing:
            raise ZeroDivisionError
        for step in steps(1000, 1e12):
            taken.append(step)
            time.sleep(0.01)

    with pytest.raises(ZeroDivisionError):
        run_each(work, [0, 1], 2)
    assert len(taken) < 1000
    assert len(list(steps(3, 1e12))) == 3


def test_ctrl_c_while_waiting_for_a_helper_ends_its_block(monkeypatch):
    both_running, ended, taken = threading.Barrier(2), threading.Event(), []

    def work(_):
        both_running.wait(60)
        if threading.current_thread().name.startswith("nearwise"):
            try:
                for step in steps(1000, 1e12):
                    taken.append(step)
                    time.sleep(0.01)
            finally:
                ended.set()

    monkeypatch.setattr(Future, "exception", lambda _: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        run_each(work, range(2), 2)
    assert ended.wait(60)
    assert len(taken) < 1000


def test_an_error_in_a_helper_thread_reaches_the_caller():
    both_running = threading.Barrier(2)

    def work(_):
        both_running.wait(60)
        if threading.current_thread().name.startswith("nearwise"):
            raise KeyError("from a helper")

    with pytest.raises(KeyError, match="from a helper"):
        run_each(work, range(2), 2)


@pytest.mark.parametrize("count", [1, 7, 64, 100_000])
def test_blocks_cover_the_work_and_fill_64_threads(count):
    blocks = split(count, 1e6, 64, fewest=384)
    assert [index for block in blocks for index in range(block.start, block.stop)] == list(range(count))
    assert len(blocks) >= min(count, 64)


PROGRAM = """
import nearwise
from nearwise.search.engines.scan import _scan
print(nearwise.Index([[0.0]], "manhattan").query([[3.0]])[0].item(), len(_scan.stats.cache_hits))
"""


def start(folder, program=PROGRAM, **environment):
    """Run a program on the copy of the package in `folder`."""
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment = {**inherited, "PYTHONPATH": str(folder), **environment}
    return subprocess.Popen(
        [sys.executable, "-c", program], env=environment, stdout=subprocess.PIPE, text=True
    )


@pytest.fixture
def package(tmp_path):
    return shutil.copytree(
        Path(nw.__file__).parent, tmp_path / "nearwise", ignore=shutil.ignore_patterns("__pycache__")
    )


@pytest.mark.slow
def test_the_cache_is_shared_and_never_stale(package):
    at_once = [start(package.parent) for _ in range(3)]
    assert [process.communicate()[0].split()[0] for process in at_once] == ["3.0"] * 3
    assert start(package.parent).communicate()[0] == "3.0 1\n"
    norms = package / "metrics" / "norms.py"  # inlined into the kernel, but not the file that defines it
    norms.write_text(
        norms.read_text().replace("return magnitude(difference)", "return magnitude(difference) * 2")
    )
    assert start(package.parent).communicate()[0] == "6.0 0\n"
    assert len(list(package.rglob("*_scan.*.nbc"))) == 1


@pytest.mark.slow
def test_with_nowhere_to_write(package):
    # Files in the way of the folders stop even the superuser.
    for folder in [package, *(path for path in package.rglob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()
    nowhere = str(package / "py.typed")
    assert start(package.parent, HOME=nowhere, XDG_CACHE_HOME=nowhere).communicate()[0] == "3.0 0\n"


@pytest.mark.slow
def test_a_damaged_kernel_is_compiled_again(package):
    assert start(package.parent).communicate()[0] == "3.0 0\n"
    for path in package.rglob("*_scan.*.nbc"):
        code = path.read_bytes()
        path.write_bytes(code[:1000] + bytes(4096) + code[5096:])
    assert [start(package.parent).communicate()[0] for _ in range(2)] == ["3.0 0\n", "3.0 1\n"]


CONSTANTS = """
import nearwise as nw
print(nw.KNeighborsRegressor(1).fit([[1.0], [1.5]], [0, 10]).predict([[0.0]])[0])
"""


@pytest.mark.slow
def test_an_edit_to_a_constant_reaches_the_kernels(package):
    assert start(package.parent, CONSTANTS).communicate()[0] == "0.0\n"
    (home,) = (path for path in package.rglob("*.py") if "\nTIE_TOLERANCE = " in path.read_text())
    home.write_text(home.read_text().replace("TIE_TOLERANCE = 1e-9", "TIE_TOLERANCE = 0.6"))
    assert start(package.parent, CONSTANTS).communicate()[0] == "5.0\n"


@pytest.mark.parametrize(
    ("algorithm", "kernel"), [("brute", (screen_engine, "sweep")), ("kd_tree", (tree_engine, "walk"))]
)
def test_a_kernel_returns_often_when_measuring_is_the_work(algorithm, kernel, monkeypatch):
    """The norm that Minkowski's borrows rules out almost nothing here, and a distance takes microseconds."""
    rows, compiled, calls = np.random.default_rng(0).normal(size=(2000, 300)), getattr(*kernel), []
    monkeypatch.setattr(*kernel, lambda *arguments: calls.append(1) or compiled(*arguments))
    found = nw.Index(rows, "minkowski", 3, algorithm, n_jobs=1).query(rows[:120], 3)[1]
    assert_array_equal(found[:, 0], np.arange(120))
    assert 120 * len(rows) / len(calls) < 30_000  # pairs in a call
