"""A pytest plugin that points scikit-learn's tests of its neighbours at nearwise.

    PYTHONPATH=tests pytest -p support.rebind --pyargs sklearn.neighbors.tests.test_neighbors
"""

import re

import pytest
from sklearn import neighbors

import nearwise

for name in set(nearwise.__all__) & set(neighbors.__all__):
    setattr(neighbors, name, getattr(nearwise, name))

# Tests that read scikit-learn's private attributes, or subclass its private classes.
PRIVATE = {}

# Cases in which nearwise differs on purpose. docs/scikit-learn.md explains them to users.
DIFFERENT = {}
MOST_DIFFERENT = 12


def pytest_collection_modifyitems(items):
    different = 0
    for item in items:
        if item.originalname in PRIVATE:
            item.add_marker(pytest.mark.skip(reason=PRIVATE[item.originalname]))
        for pattern, reason in DIFFERENT.items():
            if re.fullmatch(pattern, item.name):
                item.add_marker(pytest.mark.xfail(reason=reason, strict=True))
                different += 1
    assert different <= MOST_DIFFERENT
