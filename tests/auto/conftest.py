import pytest

import nearwise as nw
from auto.tables import bands, homes


@pytest.fixture(scope="session")
def regressor():
    return nw.AutoRegressor().fit(*homes(500))


@pytest.fixture(scope="session")
def classifier():
    frame, prices = homes(500)
    return nw.AutoClassifier().fit(frame, bands(prices))


@pytest.fixture(params=["classifier", "regressor"])
def model(request):
    return request.getfixturevalue(request.param)
