"""A pytest plugin that points scikit-learn's tests of its neighbours at nearwise.

PYTHONPATH=tests pytest -p support.rebind --pyargs sklearn.neighbors.tests.test_neighbors
"""

import re

import pytest
from sklearn import neighbors

import nearwise
from nearwise.estimators.lookup import KNeighborsLookup

for name in set(nearwise.__all__) & set(neighbors.__all__):
    setattr(neighbors, name, getattr(nearwise, name))

# Tests that read scikit-learn's private attributes.
PRIVATE = {
    "test_auto_algorithm": "reads _fit_method",
    "test_neighbors_minkowski_semimetric_algo_warn": "reads _fit_method",
}

# Cases in which nearwise differs on purpose. docs/scikit-learn-differences.md explains them to users.
DIFFERENT = {
    r"test_k_and_radius_neighbors_duplicates\[.*": "Of three identical rows, the lowest other id is listed.",
    r"test_neighbors_metrics\[.*-float64-(haversine|mahalanobis|minkowski|seuclidean)\]": (
        "Our kd-tree takes these metrics, and feature weights, where scikit-learn's refuses."
    ),
    r"test_predict_sparse_ball_kd_tree\[.*": "Our trees take sparse queries, where scikit-learn's refuse.",
}
MOST_DIFFERENT = 12


def pytest_collection_modifyitems(items):
    different = 0
    for item in items:
        item.module.KNeighborsMixin = KNeighborsLookup  # how the tests tell k from a radius
        if item.originalname in PRIVATE:
            item.add_marker(pytest.mark.skip(reason=PRIVATE[item.originalname]))
        for pattern, reason in DIFFERENT.items():
            if re.fullmatch(pattern, item.name):
                item.add_marker(pytest.mark.xfail(reason=reason, strict=True))
                different += 1
    assert different <= MOST_DIFFERENT
