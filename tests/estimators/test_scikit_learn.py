"""Life among scikit-learn's tools, and its own tests of its neighbours run against ours."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster, datasets, manifold, neighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import nearwise as nw

ROWS = datasets.make_blobs(120, 3, centers=[[0, 0, 0], [3, 0, 0]], random_state=0)[0]
NAMES = [name for name in nw.__all__ if "Neighbors" in name]
# Rows of weight zero leave some of the checks' queries without a neighbour.
SETTINGS = {"RadiusNeighborsClassifier": {"outlier_label": "most_frequent"}}


def expected_failures(estimator):
    name = type(estimator).__name__
    if name in ("KNeighborsClassifier", "KNeighborsRegressor"):
        reason = "A weight multiplies a row's vote, while a repeated row takes more of the k places."
        return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}
    if name in ("KNeighborsClassifierCV", "RadiusNeighborsClassifier"):
        return {
            "check_class_weight_classifiers": "No weight elects a class that has no row among the neighbours."
        }
    return {}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [getattr(nw, name)(**SETTINGS.get(name, {})) for name in NAMES],
    expected_failed_checks=expected_failures,
)
def test_estimator_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", [name for name in NAMES if not name.endswith("CV")])
def test_parameters_and_attributes_are_a_superset(name):
    ours, theirs = getattr(nw, name)(), getattr(neighbors, name)()
    assert ours.get_params().items() >= theirs.get_params().items()
    for model in (ours, theirs):
        model.fit(pd.DataFrame(ROWS, columns=list("abc")), ROWS[:, 0] > 1)
    assert {each for each in dir(theirs) if not each.startswith("_")} <= set(dir(ours))
    for attribute in (each for each in vars(theirs) if each.endswith("_") and not each.startswith("_")):
        assert_array_equal(getattr(ours, attribute), getattr(theirs, attribute))
    assert ours.__sklearn_tags__() == theirs.__sklearn_tags__()


@pytest.mark.parametrize(
    ("transformer", "consumer"),
    [
        (
            lambda m: m.RadiusNeighborsTransformer(radius=0.9),
            lambda: cluster.DBSCAN(0.9, metric="precomputed"),
        ),
        (
            lambda m: m.KNeighborsTransformer(n_neighbors=8),
            lambda: manifold.Isomap(n_neighbors=8, metric="precomputed", eigen_solver="dense"),
        ),
        (
            lambda m: m.KNeighborsTransformer(n_neighbors=8),
            lambda: neighbors.LocalOutlierFactor(8, metric="precomputed"),
        ),
        (
            lambda m: m.KNeighborsTransformer(n_neighbors=20),
            lambda: manifold.TSNE(
                perplexity=5, metric="precomputed", init="random", random_state=0, max_iter=250
            ),
        ),
    ],
)
def test_transformers_feed_scikit_learn(transformer, consumer):
    pipelines = [make_pipeline(transformer(module), consumer()) for module in (nw, neighbors)]
    method = "fit_predict" if hasattr(pipelines[0], "fit_predict") else "fit_transform"
    assert_allclose(*(getattr(pipeline, method)(ROWS) for pipeline in pipelines), atol=1e-6)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_are_checked_by_name(frame):
    model = nw.KNeighborsClassifier(1).fit(frame({"a": [0, 1], "b": [0.0, 5.0]}), ["low", "high"])
    assert model.predict(frame({"a": [1], "b": [4.0]})) == "high"
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame({"b": [4.0], "a": [1]}))
    with pytest.warns(UserWarning, match="feature names"):
        model.predict(np.ones((1, 2)))


@pytest.mark.slow
def test_scikit_learns_own_neighbours_suite(tmp_path):
    paths = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    command = [
        "-m",
        "pytest",
        "-q",
        "-p",
        "support.rebind",
        "--pyargs",
        "sklearn.neighbors.tests.test_neighbors",
    ]
    done = subprocess.run(
        [sys.executable, *command],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": paths},
        capture_output=True,
        text=True,
    )
    print(done.stdout[-4000:])
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "kind", [nw.KNeighborsClassifier, nw.RadiusNeighborsRegressor, nw.KNeighborsRegressorCV]
)
def test_weights_are_routed_only_on_request(kind):
    X, y, weights = np.arange(20.0)[:, None], np.arange(20) % 2, 1.0 + 9 * (np.arange(20) % 2)
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=True)
        unweighted = make_pipeline(scaler, kind()).fit(X, y, sample_weight=weights).predict(X)
        asking = kind().set_fit_request(sample_weight=True)
        weighted = make_pipeline(scaler, asking).fit(X, y, sample_weight=weights).predict(X)
    assert_allclose(unweighted, kind().fit(scaler.transform(X), y).predict(scaler.transform(X)))
    assert weighted.mean() > unweighted.mean()


@pytest.mark.parametrize(
    "kind", [nw.KNeighborsClassifier, nw.KNeighborsRegressorCV, nw.AutoClassifier, nw.AutoRegressor]
)
def test_a_round_trip_through_skops(kind):
    X, y = datasets.load_iris(return_X_y=True, as_frame=True)
    X = X.assign(site=["north", "south"] * 75) if kind.__name__.startswith("Auto") else X
    model = kind().fit(X[::2], y[::2])
    expected, packed = model.predict(X), skops.io.dumps(model)
    assert_array_equal(skops.io.loads(packed, skops.io.get_untrusted_types(data=packed)).predict(X), expected)
