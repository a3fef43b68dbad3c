"""Sparse rows, and metrics that take the route of tiles."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial import distance
from sklearn.neighbors import VALID_METRICS

from nearwise import Index
from nearwise.metrics.catalogue import DEFINITIONS
from nearwise.search.engines import pairwise
from support import oracle
from support.hard_data import metrics, rows_and_queries, seeds


@given(data=st.data(), random=seeds, k=st.sampled_from([1, 5, 200]), density=st.sampled_from([0.03, 0.3, 1]))
def test_sparse_rows(data, random, k, density):
    dense = data.draw(rows_and_queries(most_rows=200))
    rows, queries = (each * (random.random(each.shape) < density) for each in dense)
    metric = data.draw(metrics(rows.shape[1], ["euclidean", "manhattan", "cosine", "chebyshev", "minkowski"]))
    index, k = Index(sparse.csr_array(rows), **metric), min(k, len(rows))
    distances, ids = index.query(sparse.coo_matrix(queries), k)
    tolerance = {"rtol": 1e-10, "atol": 1e-13 if metric["metric"] == "cosine" else 0}
    for query, found, listed in zip(queries, distances, ids):
        truth = oracle.distances(rows, query, **metric)
        assert_allclose(found, truth[listed], **tolerance)
    assert_array_equal((distances, ids), np.array(index.query(queries, len(rows)))[:, :, :k])


@pytest.mark.parametrize("size", [1e-9, 1e9])
def test_sparse_rows_under_a_large_p(size):
    index = Index(sparse.csr_array([[0, 3 * size], [2 * size, 0]]), "minkowski", p=400)
    assert_array_equal(index.query([[0, 0]], 2), ([[2 * size, 3 * size]], [[1, 0]]))


@pytest.mark.parametrize(("name", "params"), [("hamming", {}), ("mahalanobis", {"V": np.eye(3) + 1})])
def test_sparse_rows_under_other_native_metrics(name, params):
    rows = np.random.default_rng(0).integers(3, size=(30, 3)) * 1.0
    thin, dense = (Index(each, name, metric_params=params) for each in (sparse.csr_array(rows), rows))
    assert_array_equal(thin.query(rows, 5), dense.query(rows, 5))


def test_sparse_rows_are_never_made_dense():
    columns = 20_000_000
    rows = sparse.csr_array((np.arange(1.0, 5001), np.arange(5000) * 4000, np.arange(5001)), (5000, columns))
    distances, ids = Index(rows, "manhattan").query(rows[[7]], 2)
    assert (distances.tolist(), ids.tolist()) == ([[0, 9]], [[7, 0]])


def test_sparse_queries_of_dense_rows():
    rows = np.random.default_rng(0).integers(3, size=(50, 4)) * 1.0
    for metric in ("euclidean", "cosine", "canberra"):
        index = Index(rows, metric)
        assert_array_equal(index.query(sparse.csr_array(rows), 3), index.query(rows, 3))


def test_every_name_of_scikit_learn_is_known():
    assert set().union(*VALID_METRICS.values()) - {"pyfunc"} <= {
        name for each in DEFINITIONS for name in (each.name, *each.aliases)
    }


@pytest.mark.parametrize(
    "name", ["braycurtis", "canberra", "correlation", "dice", "jaccard", "russellrao", "yule"]
)
def test_rare_metrics_across_tiles(name, monkeypatch):
    monkeypatch.setattr(pairwise, "_TILE", 100)
    values = np.random.default_rng(0).integers(3, size=(70, 12))
    values = values != 0 if name in ("dice", "jaccard", "russellrao", "yule") else values
    truth = np.array([[getattr(distance, name)(query, row) for row in values[5:]] for query in values[:5]])
    distances, ids = Index(values[5:], name).query(values[:5], 9)
    assert_allclose(distances, np.sort(truth)[:, :9], atol=1e-14)
    assert_allclose(distances, np.take_along_axis(truth, ids, axis=1), atol=1e-14)


def test_callable_metric_with_parameters():
    index = Index([[0], [4], [9]], lambda a, b, turn: abs(a[0] - b[0]) % turn, metric_params={"turn": 4})
    assert_array_equal(index.query([[8]], 3), ([[0, 0, 1]], [[0, 1, 2]]))


def test_undefined_distances_are_an_error_and_not_padding():
    index = Index([[1, np.nan], [np.nan, 5]], "nan_euclidean")
    assert_array_equal(index.query([[0, np.nan]]), ([[2**0.5]], [[0]]))
    with pytest.raises(ValueError, match="distance to only 1 of the rows"):
        index.query([[0, np.nan]], 2)


@pytest.mark.parametrize("stored", [np.array, sparse.csr_array])
@pytest.mark.parametrize("asked", [np.array, sparse.csr_array])
def test_a_function_sees_queries_in_the_form_of_the_rows(stored, asked):
    def manhattan(query, row):
        assert sparse.issparse(query) == sparse.issparse(row) == (stored is sparse.csr_array)
        return abs(query - row).sum()

    distances, ids = Index(stored([[0, 5], [3, 0]]), manhattan).query(asked([[2, 0]]), 2)
    assert (distances.tolist(), ids.tolist()) == ([[1, 7]], [[1, 0]])
