"""The automatic and the cross-validating models inside other people's programs."""

import multiprocessing
import os
import pickle
import signal
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
import threadpoolctl
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError

import nearwise as nw
from auto.tables import homes
from nearwise.auto.embedding import nca
from nearwise.runtime import threads
from nearwise.voting.voters import Voters
from support.state import global_state

QUERIES, _ = homes(200, seed=1)
ROWS = np.random.default_rng(0).normal(size=(300, 3))
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
forks_with_threads = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def numpys_blas_threads():
    return {each["num_threads"] for each in threadpoolctl.threadpool_info() if "numpy" in each["filepath"]}


def fit_and_predict(count):
    return nw.AutoRegressor(n_jobs=2).fit(*homes(count)).predict(QUERIES)


def test_many_threads_predict_from_one_model(model):
    expected, fresh = (
        model.assess(QUERIES).prediction,
        pickle.loads(pickle.dumps(model)),
    )  # it has built nothing

    def predict(first):
        assert_array_equal(fresh.predict(QUERIES[first : first + 10]), expected[first : first + 10])
        assert fresh.explain(QUERIES[first : first + 1]).prediction == expected[first]

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(predict, range(0, 200, 10)))


@needs_fork
@forks_with_threads
def test_fitting_and_predicting_after_a_fork(regressor):
    expected = fit_and_predict(500)  # starts threads, which the child will not have
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(fit_and_predict, (500,)).get(120), expected)
    assert_array_equal(expected, regressor.predict(QUERIES))


@pytest.mark.slow
def test_fitting_and_predicting_under_spawn(regressor):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        refitted = pool.apply(nw.AutoRegressor().fit, homes(500))
        assert_array_equal(pool.apply(refitted.predict, (QUERIES,)), regressor.predict(QUERIES))


@pytest.mark.parametrize("kind", [nw.AutoRegressor, nw.KNeighborsRegressorCV])
def test_threads_are_counted_where_the_model_is_used(kind, monkeypatch):
    used, vote = [], Voters.poll
    monkeypatch.setattr(Voters, "poll", lambda *each, **named: (used.append(each[5]), vote(*each, **named)))

    def threads(work, *arguments, in_worker=False):
        used.clear()
        if in_worker:
            joblib.Parallel(2, backend="threading")([joblib.delayed(work)(*arguments)])
        else:
            work(*arguments)
        return set(used)

    monkeypatch.setattr("nearwise.auto.task._FEW_ROWS", 0)  # or so small a fit would keep to one thread
    model, table = kind(), (ROWS[:50], ROWS[:50, 0])
    assert threads(model.fit, *table, in_worker=True) == {1}
    assert threads(model.predict, ROWS) == threads(model.fit, *table) == {joblib.cpu_count()}
    assert threads(model.predict, ROWS, in_worker=True) == {1}
    assert threads(model.set_params(n_jobs=5).predict, ROWS) == {5}


class Paused:
    """A fit on a thread of its own, which waits part of the way through."""

    def __init__(self, pool):
        has_begun, self._may_end, self.blas_threads = threading.Event(), threading.Event(), set()

        def wait(*_):
            has_begun.set()
            assert self._may_end.wait(120)
            self.blas_threads |= numpys_blas_threads()

        self._fit = pool.submit(nw.AutoRegressor(progress=wait).fit, ROWS[:50], ROWS[:50, 0])
        assert has_begun.wait(120)

    def finish(self):
        self._may_end.set()
        self._fit.result()


@pytest.mark.skipif(numpys_blas_threads() <= {1}, reason="BLAS has one thread anyway")
def test_fits_that_overlap_leave_no_global_state_changed():
    before = global_state()
    with ThreadPoolExecutor(2) as pool:
        first, second = Paused(pool), Paused(pool)
        first.finish()
        second.finish()
    assert global_state() == before
    assert first.blas_threads == second.blas_threads == {1}  # or the second's model would depend on the first


@needs_fork
@forks_with_threads
def test_a_fork_during_a_fit_does_not_inherit_its_limit():
    before = numpys_blas_threads()
    with ThreadPoolExecutor(1) as threads:
        paused = Paused(threads)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            inherited = pool.apply_async(numpys_blas_threads).get(120)
        paused.finish()
    assert inherited == before


@pytest.mark.parametrize("kind", [nw.AutoClassifier, nw.AutoRegressor])
def test_the_warning_filters_are_never_edited(kind, monkeypatch):
    """`catch_warnings` swaps them for the whole process, and two threads can leave the wrong ones behind."""
    wide = np.random.default_rng(0).normal(size=(40, 1100))

    def use():
        model = kind().fit(ROWS[:50], ROWS[:50, 0] > 0)
        model.assess(ROWS), model.explain(ROWS[0])
        kind(1, plain=True, pca=2).fit(wide, wide[:, 0] > 0)

    use()  # the compiler does edit them
    with monkeypatch.context() as patch:
        patch.setattr(warnings.catch_warnings, "__enter__", lambda _: pytest.fail("edited"))
        use()


def test_ctrl_c_stops_every_thread_and_keeps_the_earlier_model(monkeypatch):
    model = nw.AutoRegressor(n_jobs=2).fit(ROWS[:50], ROWS[:50, 0])
    before, expected = dict(vars(model)), model.predict(ROWS)
    both_learning, steps, gradient = threading.Barrier(2), [], nca.gradient

    def interrupting(*arguments):
        steps.append(1)
        both_learning.wait(120)
        if threading.current_thread() is threading.main_thread():
            signal.raise_signal(signal.SIGINT)
        assert threads._job.failed.wait(120)
        return gradient(*arguments)

    monkeypatch.setattr(nca, "gradient", interrupting)
    with pytest.raises(KeyboardInterrupt):
        model.fit(*homes(500))
    assert len(steps) == 2  # of the fifty in each thread's job
    assert all(value is before[name] for name, value in vars(model).items())
    assert_array_equal(model.predict(ROWS), expected)


@pytest.mark.parametrize("kind", [nw.AutoClassifier, nw.KNeighborsClassifierCV])
def test_ctrl_c_in_a_first_fit_or_a_prediction(kind, monkeypatch):
    def interrupted(work, *arguments):
        with monkeypatch.context() as patch:
            patch.setattr(Voters, "poll", lambda *_: signal.raise_signal(signal.SIGINT))
            with pytest.raises(KeyboardInterrupt):
                work(*arguments)

    model, table = kind(), (ROWS[:50], ROWS[:50, 0] > 0)
    interrupted(model.fit, *table)
    with pytest.raises(NotFittedError):
        model.predict(ROWS)
    interrupted(model.fit(*table).predict, ROWS)
    assert_array_equal(model.predict(ROWS), kind().fit(*table).predict(ROWS))


def test_an_interrupted_cross_validation_keeps_no_earlier_result(monkeypatch):
    model = nw.KNeighborsRegressorCV().fit(ROWS, ROWS[:, 0])
    monkeypatch.setattr(Voters, "poll", lambda *_: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        model.fit(ROWS[:50], ROWS[:50, 1])
    assert not any(hasattr(model, name) for name in ("best_score_", "cv_results_", "n_neighbors_"))
