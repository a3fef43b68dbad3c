"""Metrics on bits, amounts and places get the values as they are."""

import numpy as np
import pytest

import nearwise as nw
from support import oracle


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("settings", [{}, {"plain": True}])
@pytest.mark.parametrize("metric", ["jaccard", "dice", "hamming", "braycurtis"])
def test_bits_are_not_scaled(metric, settings):
    rng = np.random.default_rng(0)
    y = np.arange(800) % 4
    bits = (rng.random((4, 100)) < 0.3)[y] ^ (rng.random((800, 100)) < 0.05)
    model = nw.AutoClassifier(metric=metric, **settings).fit(bits[:600], y[:600])
    assert model.score(bits[600:], y[600:]) == 1
    np.testing.assert_array_equal(model.embed(bits[600:]), bits[600:])


@pytest.mark.filterwarnings("error")
def test_an_empty_cell_or_a_new_level_sets_no_bit():
    table = {"flag": [0, 1, 1, 1], "colour": ["red", "red", "blue", "blue"]}
    model = nw.AutoClassifier(1, metric="jaccard").fit(table, [0, 0, 1, 1])
    assert model.embed({"flag": [None], "colour": ["green"]}).tolist() == [[0, 0, 0]]


@pytest.mark.parametrize("settings", [{"scale": "standard"}, {"learn": "map"}, {"pca": 1}])
@pytest.mark.parametrize("metric", ["jaccard", "haversine"])
def test_a_setting_that_would_spoil_the_values_is_refused(metric, settings):
    with pytest.raises(ValueError, match="takes the values as they are"):
        nw.AutoClassifier(metric=metric, **settings).fit(np.eye(2), [0, 1])


@pytest.mark.parametrize("settings", [{}, {"plain": True}])
@pytest.mark.parametrize(
    "spell",
    [
        lambda places: places,
        np.radians,
        lambda places: places[:, ::-1],
        lambda places: {"Long": np.radians(places[:, 1]), "pickup_lat": np.radians(places[:, 0])},
    ],
    ids=["degrees", "radians", "longitude first", "named"],
)
def test_places_are_measured_along_great_circles(spell, settings):
    places = np.random.default_rng(0).uniform([-80, -180], [80, 180], (500, 2))
    model = nw.AutoRegressor(1, metric="haversine", **settings).fit(spell(places[200:]), np.arange(300))
    rows, queries = np.radians(places[200:]), np.radians(places[:200])
    nearest = [oracle.distances(rows, query, "haversine").argmin() for query in queries]
    assert model.predict(spell(places[:200])).tolist() == nearest


@pytest.mark.parametrize(("X", "message"), [(np.eye(3), "two columns"), (np.eye(2) * 500, "no latitude")])
def test_columns_that_are_no_place_are_refused(X, message):
    with pytest.raises(ValueError, match=message):
        nw.AutoRegressor(metric="haversine").fit(X, X[0])
