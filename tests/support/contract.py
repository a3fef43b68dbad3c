"""What every exact engine must do."""

from unittest import mock

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from nearwise import Index
from support import oracle


def all_in_order(rows, queries, metric):
    """Every row in order, from the scorer alone and checked against the oracle."""
    index = Index(rows, **metric)
    distances, ids = index.query(queries, len(rows))
    assert index.engine == "scan"
    # The oracle's cosine, and its haversine near the antipode, lose digits that nearwise keeps.
    tolerance = {"cosine": 1e-13, "haversine": 1e-7}.get(metric["metric"], 0)
    for query, found, listed in zip(queries, distances, ids):
        assert_allclose(found, oracle.distances(rows, query, **metric)[listed], rtol=1e-10, atol=tolerance)
        assert_array_equal(np.lexsort((listed, found)), np.arange(len(rows)))
        assert_array_equal(np.sort(listed), np.arange(len(rows)))
    return distances, ids


def assert_engines_agree(rows, queries, metric, k, algorithms, **settings):
    """Each algorithm gives the start of the full list, bit for bit, by count and by radius."""
    distances, ids = all_in_order(rows, queries, metric)
    k = min(k, len(rows))
    for algorithm in algorithms:
        index = Index(rows, algorithm=algorithm, **metric, **settings)
        with mock.patch(
            "nearwise.search.engines.screen.engine._BLOCK_ROWS", (256, 8192)
        ):  # several, from few rows
            found, listed = index.query(queries, k)
        assert_array_equal(listed, ids[:, :k], algorithm)
        assert_array_equal(found, distances[:, :k], algorithm)
        radii = distances[:, k - 1]
        for query, (found, listed) in enumerate(zip(*index.query_radius(queries, radii))):
            is_within = distances[query] <= radii[query]
            assert_array_equal(listed, ids[query, is_within], algorithm)
            assert_array_equal(found, distances[query, is_within], algorithm)
