"""Input that cannot be what was meant is not taken at its word."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

import nearwise as nw
from nearwise.metrics.resolve import Metric

PARIS, SINGAPORE = [48.86, 2.35], [1.35, 103.8]
BITS = np.array([[1, 0, 1], [0, 1, 1]])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_an_index_matches_columns_by_name(frame, tmp_path):
    built = nw.Index(frame({"x": [0.0, 9.0], "y": [9.0, 0.0]}))
    built.save(tmp_path / "index")
    for index in (built, nw.load(tmp_path / "index"), pickle.loads(pickle.dumps(built))):
        swapped = frame({"y": [9.0], "x": [0.0]})
        assert index.query(swapped)[1] == index.query_radius(swapped, 1)[1][0] == 0
        assert index.add(frame({"y": [1.0], "x": [2.0]})) == index.query([[2, 1]])[1]
        assert index.query([[2, 1]])[0] == 0
        with pytest.raises(ValueError, match="column 'z' where the training rows have 'y'"):
            index.query(frame({"x": [0.0], "z": [9.0]}))


def test_columns_that_are_named_by_numbers_are_matched_too(tmp_path):
    rows = pd.DataFrame({2023: [0.0, 9.0], 2024: [9.0, 0.0]})
    nw.KNeighborsClassifier(1).fit(rows, ["a", "b"]).save(tmp_path / "model")
    assert nw.load(tmp_path / "model").predict(rows[[2024, 2023]]).tolist() == ["a", "b"]
    assert nw.Index(rows).query(rows[[2024, 2023]])[1].ravel().tolist() == [0, 1]
    assert nw.Index(rows).query(pd.DataFrame(rows.to_numpy()))[1].ravel().tolist() == [0, 1]


@pytest.mark.parametrize(
    ("place", "fault"), [(PARIS, "latitude of 48.86"), (SINGAPORE, "longitude of 103.8")]
)
def test_degrees_are_refused_at_every_entry(place, fault):
    radians, degrees = np.radians([PARIS, SINGAPORE]), np.array([[0, 0], place])
    index = nw.Index(radians, "haversine")
    model = nw.KNeighborsRegressor(1, metric="haversine").fit(radians, [1, 2])
    model.predict(radians[:1])  # one row at a time takes another route from here on
    for call in (
        lambda rows: nw.Index(rows, "haversine"),
        index.query,
        index.add,
        lambda rows: index.query_radius(sparse.csr_array(rows), 1),
        lambda rows: model.predict(rows[1:]),
        lambda rows: model.partial_fit(rows, [1, 2]),
        nw.NearestNeighbors(metric="haversine").fit,
        lambda rows: nw.kneighbors_graph(rows, 1, metric="haversine"),
    ):
        with pytest.raises(ValueError, match=f"{fault} at row ., which is probably in degrees"):
            call(degrees)


def test_the_poles_are_in_range_in_single_precision():
    poles = np.radians([[90, 360], [-90, -180]]).astype(np.float32)
    assert nw.Index(poles, "haversine").query(poles, 2)[0][:, 1] == pytest.approx(np.pi)


def test_a_model_that_was_saved_in_degrees_still_opens(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Metric, "check", lambda *_: None)
        nw.Index([PARIS], "haversine").save(tmp_path / "index")
        nw.KNeighborsRegressor(1, metric="haversine").fit([PARIS], [1]).save(tmp_path / "model")
    assert len(nw.load(tmp_path / "index")) == nw.load(tmp_path / "model").n_samples_fit_ == 1


@pytest.mark.parametrize("wrong", [3 * BITS, (BITS - 0.5) * 2, sparse.csr_array(3 * BITS)])
def test_a_metric_on_bits_warns_of_other_values(wrong):
    with warnings.catch_warnings(action="error"):
        index = nw.Index(BITS, "jaccard")
        index.query(BITS.astype(bool))
    for call in (index.query, nw.NearestNeighbors(metric="dice").fit):
        with pytest.warns(DataConversionWarning, match="values other than 0 and 1"):
            call(wrong)


@pytest.mark.parametrize("dtype", ["Int8", "Float64", "int8[pyarrow]", object])
def test_an_empty_cell_of_pandas_is_nan(dtype):
    rows = pd.DataFrame({"a": pd.Series([1, pd.NA, 9], dtype=dtype), "b": [0.0, 5.0, 0.0]})
    distances, ids = nw.Index(rows, "nan_euclidean").query(rows[1:2], 3)
    assert (ids.tolist(), distances[0, 1]) == ([[1, 0, 2]], pytest.approx(50**0.5))
    with pytest.raises(ValueError, match="NaN at row 1, column 0"):
        nw.Index(rows)
