"""A model on every worker."""

import itertools
import os
import time

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import nearwise as nw
from nearwise.distributed.broadcast import map_in_order

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("client")]


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"size": random.normal(size=200), "site": random.choice(["n", "s"], 200)})
    frame["mass"] = 3 * frame["size"] + (frame.site == "n")
    return frame.assign(kind=np.where(frame.mass > 0, "large", "small")).set_index(np.arange(200) * 2)


def test_arrays_with_empty_and_unknown_chunks():
    rows = np.random.default_rng(0).normal(size=(300, 3))
    model = nw.KNeighborsClassifier().fit(rows, np.where(rows[:, 0] > 0, "up", "down"))
    queries = da.from_array(rows, ((0, 100, 0, 200), 2))
    for method in ("predict", "predict_proba"):
        expected = getattr(model, method)(rows)
        assert_array_equal(nw.distributed.predict(model, queries, method).compute(), expected, strict=True)
        some = nw.distributed.predict(model, queries[queries[:, 1] > 0], method)
        assert_array_equal(some.compute(), expected[rows[:, 1] > 0])


def test_automatic_models_on_parquet(table, tmp_path):
    dd.from_pandas(table, npartitions=5).to_parquet(tmp_path / "in")
    frame, columns = dd.read_parquet(tmp_path / "in"), ["size", "site"]
    frame, kept = frame.query("index > 100"), table[table.index > 100]
    kinds = nw.AutoClassifier().fit(table[columns], table.kind)
    frame.assign(guess=nw.distributed.predict(kinds, frame[columns])).to_parquet(tmp_path / "out")
    assert pd.read_parquet(tmp_path / "out").guess.tolist() == kinds.predict(kept).tolist()
    shares = nw.distributed.predict(kinds, frame, "predict_proba").compute()
    pd.testing.assert_frame_equal(shares, pd.DataFrame(kinds.predict_proba(kept), kept.index, kinds.classes_))
    masses = nw.AutoRegressor().fit(table[columns], table.mass)
    intervals = nw.distributed.predict(masses, frame, "predict_interval", coverage=0.5).compute()
    assert_array_equal(intervals, masses.predict_interval(kept, coverage=0.5))


def watched(log):
    """A model that notes each process that it arrives in."""

    class Watched(nw.KNeighborsRegressor):
        def __setstate__(self, state):
            super().__setstate__(state)
            with open(log, "a") as file:
                print(os.getpid(), file=file)

        def predict(self, X):
            time.sleep(0.1)
            return super().predict(X)

    return Watched(1).fit([[0], [1]], [0, 10])


def test_the_model_goes_once_to_each_worker(client, tmp_path):
    predicted = nw.distributed.predict(watched(tmp_path / "log"), da.ones((40, 1), chunks=1))
    assert predicted.sum().compute() == 400
    assert sorted(map(int, (tmp_path / "log").read_text().split())) == sorted(client.run(os.getpid).values())


def test_a_stream_that_pauses_sends_the_model_once_too(client, tmp_path):
    def batches():
        for number in range(12):
            if number == 6:
                time.sleep(0.5)
                client.amm.run_once()  # which drops spare copies
            yield [[number % 2]]

    results = map_in_order(client, watched(tmp_path / "log").predict, batches())
    assert np.concatenate(list(results)).tolist() == [0, 10] * 6
    assert sorted(map(int, (tmp_path / "log").read_text().split())) == sorted(client.run(os.getpid).values())


def test_an_endless_stream_is_read_little_ahead_and_outlives_a_worker(client, kill):
    read = itertools.count()
    results = map_in_order(client, lambda number: time.sleep(0.03 * (number % 3)) or -number, read)
    assert list(itertools.islice(results, 10)) == [-number for number in range(10)]
    kill(next(iter(client.nthreads())))
    assert list(itertools.islice(results, 20)) == [-number for number in range(10, 30)]
    assert next(read) <= 30 + 4
