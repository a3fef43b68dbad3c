import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import nearwise as nw

pytestmark = pytest.mark.slow
ROWS = np.arange(200.0).reshape(100, 2)


def spoiled(array, place, value):
    array = array.copy()
    array[place] = value
    return da.from_array(array, 30)


def frame_of(rows):
    return dd.from_pandas(pd.DataFrame(np.asarray(rows), columns=["a", "b"]), npartitions=4)


def test_no_client():
    with pytest.raises(RuntimeError, match="needs a Dask client"):
        nw.distributed.Index(ROWS)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (spoiled(ROWS, (77, 1), np.nan), {}, "X contains NaN at row 77, column 1"),
        (frame_of(spoiled(ROWS, (93, 0), np.inf)), {"shard_size": 9}, "infinity at row 93, column 0"),
        (frame_of(spoiled(ROWS, (61, 1), np.nan)).astype("Int64"), {}, "NaN at row 61, column 1"),
        (frame_of(ROWS).assign(name="x"), {}, "column 'name' is of type"),
        (frame_of(ROWS).query("a < 0"), {}, "X is empty"),
        (da.from_array(ROWS[:, 0]), {}, "must be a 2D array"),
        (ROWS, {"metric": "euclidian"}, "Did you mean 'euclidean'"),
        (ROWS, {"metric": "precomputed"}, "cannot be sharded"),
        (ROWS, {"algorithm": "approximate"}, "searched exactly"),
        (ROWS, {"shard_size": 0}, "shard_size must be a whole number"),
    ],
)
def test_bad_rows(client, rows, options, message):
    with pytest.raises(ValueError, match=message):
        nw.distributed.Index(rows, **options)


def test_bad_queries(client):
    index = nw.distributed.Index(frame_of(ROWS))
    many = np.ones((9000, 2))
    for queries, k, message in [
        (spoiled(many, (8765, 1), np.nan).rechunk(4000), 100, "Q contains NaN at row 8765, column 1"),
        (frame_of(spoiled(ROWS, (88, 0), np.nan)), 1, "Q contains NaN at row 88, column 0"),
        (da.ones((5, 3)), 1, "Q has 3 columns, but the index has 2"),
        (frame_of(ROWS).rename(columns={"a": "c"}), 1, "column 'c' where the training rows have 'a'"),
        (ROWS, 101, "k = 101 neighbours among 100 rows"),
        (ROWS, 0, "k must be a whole number"),
    ]:
        with pytest.raises(ValueError, match=message):
            da.compute(index.query(queries, k))
    with pytest.raises(ValueError, match="one radius for all"):
        index.query_radius(ROWS[:2], [1, 2])
    assert index.query(ROWS[3:4])[1] == [[3]]


@pytest.mark.parametrize("name", ["KNeighborsClassifier", "KNeighborsRegressor"])
def test_bad_targets_leave_the_model_unfitted(client, name):
    model, ones = getattr(nw.distributed, name)().fit(ROWS, ROWS[:, 0]), np.ones(100)
    for y, weights, message in [
        (spoiled(ones, 83, np.nan), None, "y is missing or infinite at row 83"),
        (pd.Series([*[1] * 71, None, *[2] * 28], dtype=object), None, "y is missing or infinite at row 71"),
        (ones, spoiled(ones, 64, -1), "cannot be negative, as it is at row 64"),
        (ones, 0, "Every row has a weight of zero"),
        (da.ones(99), None, "inconsistent numbers of samples: 100 and 99"),
        (None, None, "requires y"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(da.from_array(ROWS, 40), y, weights)
        with pytest.raises(NotFittedError):
            model.predict(ROWS)
    with pytest.raises(ValueError, match="n_neighbors = 5 among n_samples_fit = 3"):
        model.fit(ROWS, ones, np.arange(100) < 3).predict(ROWS)
    with pytest.raises(ValueError, match="weights must be"):
        model.set_params(weights="near").fit(ROWS, ones)


def test_a_bad_row_among_a_local_models_queries(client):
    model = nw.KNeighborsRegressor().fit(ROWS, ROWS[:, 0])
    with pytest.raises(ValueError, match="NaN at row 77, column 1"):
        nw.distributed.predict(model, spoiled(ROWS, (77, 1), np.nan)).compute()
    with pytest.raises(ValueError, match="NaN at row 60, column 1"):
        nw.distributed.predict(model, spoiled(ROWS, (60, 1), np.nan)).compute()
    with pytest.raises(ValueError, match="3 features"):
        nw.distributed.predict(model, da.ones((9, 3)))
    with pytest.raises(TypeError, match="one array"):
        nw.distributed.predict(model, da.ones((9, 2)), "kneighbors")
    with pytest.raises(NotFittedError):
        nw.distributed.predict(nw.KNeighborsRegressor(), da.ones((9, 2)))
    model.fit(frame_of(ROWS).compute(), ROWS[:, 0])
    with pytest.raises(ValueError, match="NaN at row 2 of partition 3, column 1"):
        nw.distributed.predict(model, frame_of(spoiled(ROWS, (77, 1), np.nan))).compute()


def test_columns_are_matched_by_name(client):
    index = nw.distributed.Index(frame_of(ROWS))
    for queries in (frame_of(ROWS)[["b", "a"]], frame_of(ROWS).compute()[["b", "a"]]):
        distances, ids = map(np.asarray, index.query(queries))
        assert (distances.max(), ids.ravel().tolist()) == (0, list(range(100)))


def test_degrees_are_refused(client):
    with pytest.raises(ValueError, match="latitude of 48 at row 70, which is probably in degrees"):
        nw.distributed.Index(spoiled(ROWS / 200, (70, 0), 48), "haversine")
