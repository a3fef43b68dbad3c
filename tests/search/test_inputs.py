"""What an index accepts, and how it refuses the rest."""

import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nearwise import Index

ROWS = np.array([[0, 0], [3, 4], [1, 1]])


@pytest.mark.parametrize(
    "given",
    [
        ROWS.tolist(),
        np.asfortranarray(ROWS),
        np.repeat(ROWS, 2, axis=1)[:, ::2],
        pd.DataFrame(ROWS),
        *(ROWS.astype(kind) for kind in ["u1", "i1", "i2", "u8", "f2", "f4", ">f8", "g", "O"]),
    ],
)
def test_forms_of_the_same_rows(given):
    distances, ids = Index(given).query(given, 3)
    assert (distances.dtype, ids.dtype) == (np.float64, np.int64)
    assert_array_equal((distances[0], ids[0]), ([0, 2**0.5, 5], [0, 2, 1]))


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([[0, 1], [2, np.nan]], "NaN at row 1, column 1"),
        ([[0, -np.inf]], "infinity at row 0, column 1"),
        ([[1e305]], "beyond 1e.300"),
        ([[2**53 + 1]], "cannot hold exactly"),
        (np.empty((0, 3)), "empty: it has 0 rows"),
        (np.empty((3, 0)), "0 columns"),
        ([1, 2], r"2D array.*\(2,\)"),
        ([["a"]], "real numbers"),
        ([[1j]], "real numbers"),
        ([[None, {}]], "real numbers"),
        (np.ma.masked_equal([[1, 2]], 2), "masked"),
        (np.broadcast_to(0.0, (2, 1_000_001)), "1,000,001 columns"),
        (np.broadcast_to(0.0, (2**31, 1)), "at most 2,147,483,647"),
    ],
)
def test_bad_rows(rows, cause):
    with pytest.raises(ValueError, match=cause):
        Index(rows)


def test_a_bad_value_is_placed_in_a_large_table():
    rows = np.zeros((400_000, 3), np.float32)
    rows[333_333, 2] = np.nan
    with pytest.raises(ValueError, match="row 333333, column 2"):
        Index(rows)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"metric": "Euclidian"}, "Did you mean 'euclidean'"),
        ({"metric": "minkowski", "p": 0}, "p greater than 0"),
        ({"metric_params": {"w": [1]}}, "each of 2 columns"),
        ({"metric_params": {"w": [1, -1]}}, "not negative"),
        ({"metric_params": {"W": [1, 1]}}, "no parameter 'W'"),
        ({"metric": "seuclidean"}, "variances"),
        ({"metric": "seuclidean", "metric_params": {"V": [1, 0]}}, "column 1 is 0"),
        ({"metric": "mahalanobis", "metric_params": {"VI": [[1, 0]]}}, "2 x 2 matrix"),
        ({"algorithm": "octree"}, "Unknown algorithm"),
        ({"algorithm": "approximate", "recall": 95}, "between 0 and 1"),
        ({"algorithm": "approximate", "metric": "manhattan"}, "not 'manhattan'"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_settings(settings, cause):
    with pytest.raises(ValueError, match=cause):
        Index(ROWS, **settings)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda index: index.query([[0, 0]], 5), "k = 5 neighbours among 3 rows"),
        (lambda index: index.query([[0, 0]], 0), "at least 1"),
        (lambda index: index.query([[0, 0]], 1.5), "whole number"),
        (lambda index: index.query([[0, 0, 0]]), "3 columns, but the index has 2"),
        (lambda index: index.query([[0, np.nan]]), "Q contains NaN"),
        (lambda index: index.query_radius([[0, 0]], -1), "not negative"),
        (lambda index: index.query_radius([[0, 0]], np.nan), "must be a number"),
        (lambda index: index.query_radius([[0, 0]], [1, 2]), "one for each query"),
        (lambda index: index.add([[0, np.inf]]), "infinity"),
    ],
)
def test_bad_calls(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(Index(ROWS))


@pytest.mark.parametrize(
    ("module", "settings", "extra"),
    [("faiss", {"algorithm": "approximate"}, "approximate"), ("torch", {"device": "cuda"}, "gpu")],
)
def test_a_missing_extra_gives_its_install_command(module, settings, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf'pip install ".\[{extra}\]"'):
        Index(ROWS, **settings)


def test_no_queries():
    assert Index(ROWS).query(np.empty((0, 2)), 2)[1].shape == (0, 2)
    assert len(Index(ROWS).query_radius(np.empty((0, 2)), 2)[1]) == 0


@pytest.mark.parametrize("algorithm", ["auto", "brute", "kd_tree"])
@pytest.mark.parametrize("size", [1e200, 1e-200])
def test_extreme_magnitudes(algorithm, size):
    distances, ids = Index(ROWS * size, algorithm=algorithm).query([[3 * size, 5 * size]], 2)
    assert ids.tolist() == [[1, 2]]
    assert_allclose(distances, [[size, 20**0.5 * size]], rtol=1e-14)
    with pytest.raises(ValueError, match="out of the range of float64"):
        Index(ROWS * size, "sqeuclidean", algorithm=algorithm).query([[3 * size, 5 * size]], 2)


@pytest.mark.parametrize("algorithm", ["brute", "kd_tree", "ball_tree"])
def test_one_huge_value_among_ordinary_ones(algorithm):
    distances, _ = Index([[0], [1], [2], [1e30]], algorithm=algorithm).query([[0]], 4)
    assert distances.tolist() == [[0, 1, 2, 1e30]]


def test_an_index_owns_its_rows():
    rows = ROWS.astype(float)
    view = rows.view()
    view.flags.writeable = False
    index = Index(view)
    rows[:] = 0
    assert index.query([[3, 4]])[1] == 1


def test_a_read_only_memory_map_is_not_copied(tmp_path):
    np.save(tmp_path / "rows.npy", ROWS.astype(np.float32))
    for mode, is_shared in (("r", True), ("r+", False), ("c", False)):
        mapped = np.load(tmp_path / "rows.npy", mmap_mode=mode)
        assert np.shares_memory(Index(mapped)._store.snapshot.rows, mapped) == is_shared


def test_results_that_cannot_fit_are_refused():
    rows = np.arange(2_000_000.0)[:, None]
    with pytest.raises(MemoryError, match="do not fit in memory"):
        Index(rows).query_radius(rows, np.inf)
    with pytest.raises(MemoryError, match="do not fit in memory"):
        Index(rows).query(rows, len(rows))


@pytest.mark.parametrize("algorithm", ["brute", "kd_tree"])
def test_no_distance_matrix_is_made(algorithm):
    rows = np.random.default_rng(0).normal(size=(50_000, 4))
    Index(rows[:99], algorithm=algorithm).query(rows[:1])  # compiling allocates too
    tracemalloc.start()
    Index(rows, algorithm=algorithm, n_jobs=2).query(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6  # a matrix would take 20e9
