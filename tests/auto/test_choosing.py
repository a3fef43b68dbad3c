import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.preprocessing import minmax_scale, scale
from sklearn.utils.estimator_checks import parametrize_with_checks

import nearwise as nw
from auto.tables import bands, homes
from nearwise.auto.embedding.nca_gradient import LEAST_CHANCE, SOFTENING, gradient


@pytest.mark.parametrize("are_classes", [False, True])
def test_the_gradient_is_that_of_the_loss(are_classes):
    rng = np.random.default_rng(0)
    points, targets = rng.normal(size=(21, 3)), rng.integers(0, 3, 21).astype(float)

    def loss(points):
        votes = np.exp(-np.sqrt(cdist(points[:7], points, "sqeuclidean") + SOFTENING)) * (1 - np.eye(7, 21))
        votes /= votes.sum(axis=1, keepdims=True)
        if are_classes:
            return -np.log((votes * (targets[:7, None] == targets)).sum(axis=1) + LEAST_CHANCE).sum()
        misses = np.abs(votes @ targets - targets[:7])
        return np.where(misses < 0.5, misses**2 / 2, 0.5 * misses).sum()

    nudges = 1e-6 * np.eye(points.size).reshape(-1, *points.shape)
    expected = [(loss(points + nudge) - loss(points - nudge)) / 2e-6 for nudge in nudges]
    gradients, _ = gradient(points.astype(np.float32), targets, are_classes, 7, 0.5)
    assert gradients.ravel() == pytest.approx(expected, abs=0.01 * np.abs(expected).max())


@pytest.mark.parametrize(
    ("settings", "oracle"),
    [
        ({"scale": "none"}, lambda X: X),
        ({"scale": "minmax"}, minmax_scale),
        ({}, scale),
        ({"scale": "quantile"}, lambda X: rankdata(X, axis=0) / len(X) * 12**0.5),
        ({"pca": 2}, lambda X: PCA(2).fit_transform(scale(X))),
    ],
)
def test_pinned_scalings_are_the_textbooks(settings, oracle):
    X = np.random.default_rng(0).lognormal(size=(40, 4)) * [1, 10, 100, 1000]
    placed = nw.AutoRegressor(3, plain=True, **settings).fit(X, X[:, 0]).embed()
    assert cdist(placed, placed) == pytest.approx(cdist(oracle(X), oracle(X)), abs=1e-5)


def test_plain_chooses_k_by_leave_one_out():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 3)) * [1, 5, 50]
    y = X[:, 0] + rng.normal(size=90) > 0
    nearest = np.argsort(cdist(scale(X), scale(X)), axis=1)[:, 1:]
    scores = {}
    for k in range(1, 31):
        yes = y[nearest[:, :k]].mean(axis=1)
        scores[k] = np.mean(np.where(yes == 0.5, y[nearest[:, 0]], yes > 0.5) == y)
    model = nw.AutoClassifier(plain=True).fit(X, y)
    assert model.k_scores_ == pytest.approx(scores)
    assert scores[model.n_neighbors_] == max(scores.values())


@pytest.mark.parametrize(
    "pins",
    [
        {"n_neighbors": 7, "weights": "distance"},
        {"scale": "minmax", "learn": "map", "pca": 2},
        {"metric": "chebyshev", "learn": "weights"},
        {"metric": "cosine"},
    ],
)
def test_pins_hold(pins):
    frame, prices = homes(80)
    model = nw.AutoClassifier(**pins).fit(frame, bands(prices))
    assert all(getattr(choice, name) == value for choice in model.choices_ for name, value in pins.items())
    assert model.estimated_score_ > model.baseline_score_


@pytest.mark.parametrize(
    ("pins", "message"),
    [
        ({"n_neighbors": 5}, "n_neighbors = 5 among 3 rows"),
        ({"scale": "z"}, "scale must be one of"),
        ({"metric": "euclid"}, "Did you mean 'euclidean'"),
        ({"device": "tpu"}, "device must be"),
        ({"pca": 0}, "pca must be"),
        ({"ignore": ["sise"]}, "Did you mean 'size'"),
        ({"class_weight": {"a": 0, "b": 0}}, "weight of zero"),
    ],
)
def test_bad_settings_are_named(pins, message):
    with pytest.raises(ValueError, match=message):
        nw.AutoClassifier(**pins).fit({"size": [1, 2, 3]}, list("aab"))


def test_learning_finds_a_few_useful_columns_among_many():
    X = np.random.default_rng(0).normal(size=(900, 30))
    y = X[:, 0] * X[:, 1] > 0
    assert nw.AutoClassifier().fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.85
    assert nw.AutoClassifier(plain=True).fit(X[:600], y[:600]).score(X[600:], y[600:]) < 0.7


def test_a_wide_table_is_reduced():
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(120, 2))
    X = hidden @ rng.normal(size=(2, 200)) + rng.normal(size=(120, 200))
    model = nw.AutoRegressor(learn="none", scale="standard").fit(X, hidden[:, 0])
    assert model.embed().shape == (120, 64)
    assert model.estimated_score_ > 0.85


def test_neither_row_order_nor_threads_change_the_model(classifier, regressor):
    (frame, prices), (queries, _) = homes(500), homes(200, seed=1)
    order = np.random.default_rng(0).permutation(500)
    for model, y, field in ((classifier, bands(prices), "probabilities"), (regressor, prices, "interval")):
        again = type(model)(n_jobs=3).fit(frame.iloc[order], y.iloc[order])
        assert (again.choices_, again.estimated_score_) == (model.choices_, model.estimated_score_)
        np.testing.assert_allclose(*(getattr(each.assess(queries), field) for each in (again, model)), 1e-12)


def test_column_order_does_not_change_the_model(classifier, regressor):
    (frame, prices), (queries, _) = homes(500), homes(200, seed=1)
    for model, y in ((classifier, bands(prices)), (regressor, prices)):
        again = type(model)().fit(frame.iloc[:, ::-1], y)
        assert (again.choices_, again.estimated_score_) == (model.choices_, model.estimated_score_)
        np.testing.assert_allclose(again.feature_importances_[::-1], model.feature_importances_)
        respond = "predict_proba" if model is classifier else "predict_interval"
        np.testing.assert_allclose(*(getattr(each, respond)(queries) for each in (again, model)), 1e-12)


@pytest.mark.parametrize("settings", [{}, {"plain": True}])
def test_spelling_does_not_change_the_model(settings):
    frame, prices = homes(300)
    frame["street"] = [f"street {number}" for number in np.arange(300) % 50]  # all equally common
    frame.loc[::7, "district"] = None
    respelled = frame.rename(columns=lambda name: name if name == "home_id" else name[::-1].upper())
    respelled["TEERTS"] = frame.street.str[::-1]
    respelled["TCIRTSID"] = frame.district.replace({"south": "South", "north": "\N{NO-BREAK SPACE}north"})
    for kind, y, renamed in (
        (nw.AutoRegressor, prices, prices),
        (nw.AutoClassifier, bands(prices), bands(prices).replace("middle", "Middle")),
    ):
        one = kind(**settings).fit(frame[:200], y[:200])
        other = kind(**settings).fit(respelled[:200], renamed[:200])
        assert (other.choices_, other.estimated_score_) == (one.choices_, one.estimated_score_)
        np.testing.assert_allclose(other.feature_importances_, one.feature_importances_, atol=1e-12)
        np.testing.assert_allclose(other.assess(respelled).distance, one.assess(frame).distance, 1e-12)
        assert other.score(respelled[200:], renamed[200:]) == one.score(frame[200:], y[200:])


@pytest.mark.parametrize(
    ("settings", "columns"), [({}, 60), ({"plain": True}, 4), ({"plain": True, "pca": 3}, 9)]
)
def test_nor_does_that_of_an_array(settings, columns):
    rng = np.random.default_rng(0)
    X, order = rng.normal(size=(70, columns)), rng.permutation(columns)
    one, other = (nw.AutoRegressor(**settings).fit(each[:50], X[:50, 0]) for each in (X, X[:, order]))
    assert other.estimated_score_ == pytest.approx(one.estimated_score_)
    np.testing.assert_allclose(other.predict(X[50:, order]), one.predict(X[50:]))
    np.testing.assert_allclose(other.feature_importances_, one.feature_importances_[order], atol=1e-12)


def test_very_many_columns_get_their_principal_axes():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 3)) @ rng.normal(size=(3, 1100)) + rng.normal(size=(40, 1100))
    placed = nw.AutoRegressor(3, plain=True, pca=3).fit(X, X[:, 0]).embed()
    expected = PCA(3, svd_solver="full").fit_transform(scale(X))
    assert cdist(placed, placed) == pytest.approx(cdist(expected, expected), abs=1e-3)


def test_working_in_blocks_changes_nothing(monkeypatch):
    (frame, prices), (queries, _) = homes(60), homes(50, seed=1)
    for model, y in ((nw.AutoClassifier(), bands(prices)), (nw.AutoRegressor(), prices)):
        whole = clone(model).fit(frame, y).assess(queries)
        with monkeypatch.context() as patch:
            patch.setattr("nearwise.auto.task._HELD_VALUES", 16 * 7)
            np.testing.assert_equal(model.fit(frame, y).assess(queries), whole)


def test_the_batch_does_not_change_an_answer(model):
    queries, _ = homes(300, seed=1)
    together = model.assess(queries)
    for at in range(0, 300, 30):
        for alone, whole in zip(model.assess(queries[at : at + 1]), together):
            np.testing.assert_array_equal(alone, None if whole is None else whole[at : at + 1])
    assert len(model.assess(queries[:0]).prediction) == 0


@pytest.mark.parametrize("count", [2, 3, 5, 6, 11, 40])
@pytest.mark.parametrize("settings", [{}, {"learn": "curves", "adjust": True}])
def test_tiny_tables_fit(count, settings):
    X = np.linspace(0, 1, count)[:, None]
    labels = np.where(np.arange(count) < count / 2, "low", "high")
    assert nw.AutoClassifier(**settings).fit(X, labels).predict([[0]]) == "low"
    model = nw.AutoRegressor(**settings).fit(X, X[:, 0])
    assert model.predict([[0]]) < 0.3
    assert np.isnan(model.estimated_score_) == (count < 5)


def test_one_class_and_one_value_are_predicted():
    X = np.random.default_rng(0).normal(size=(50, 2))
    assert nw.AutoClassifier().fit(X, ["only"] * 50).predict_proba(X[:1]) == pytest.approx(1)
    assert nw.AutoRegressor().fit(X, np.full(50, 7.0)).predict(X[:1] + 1) == 7


def test_class_weights_find_more_of_a_rare_class():
    rng = np.random.default_rng(0)
    y = (np.arange(1400) % 12 == 0).astype(int)
    X = rng.normal(size=(1400, 2)) + y[:, None]
    y[0] = 2  # a class of one row
    recalls = [
        nw.AutoClassifier(class_weight=weight).fit(X[:400], y[:400]).predict(X[400:][y[400:] == 1]).mean()
        for weight in (None, {1: 11})
    ]
    assert recalls[1] > recalls[0] + 0.25


def test_a_split_vote_goes_to_the_nearer_row():
    for name in ("cat", "zebra"):
        assert nw.AutoClassifier(2, plain=True).fit([[1], [9]], [name, "dog"]).predict([[0]]) == name
    model = nw.AutoClassifier(2, plain=True, tie_break="label").fit([[1], [9]], ["zebra", "dog"])
    assert model.predict([[0]]) == "dog"


def test_progress_rises_to_one(capsys):
    fractions = []
    nw.AutoRegressor(progress=lambda stage, fraction: fractions.append(fraction)).fit(*homes(60))
    assert fractions == sorted(fractions)
    assert (fractions[0], fractions[-1]) == (0, 1)
    assert len(set(fractions)) > 10
    assert capsys.readouterr() == ("", "")


def test_a_long_fit_shows_a_line_and_clears_it(capsys, monkeypatch):
    monkeypatch.setattr("nearwise.auto.progress._PATIENCE", 0)
    nw.AutoRegressor(plain=True, progress=True).fit(*homes(20))
    shown = capsys.readouterr().err
    assert "100% Checking the fit" in shown
    assert shown.endswith(" \r")


@pytest.mark.slow
def test_the_gpu_engine_gives_the_same_model(monkeypatch, regressor):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        monkeypatch.setattr("nearwise.search.engines.gpu.open_device", lambda _: torch.device("cpu"))
    queries, _ = homes(300, seed=1)
    model = nw.AutoRegressor(device="cuda").fit(*homes(500))
    np.testing.assert_array_equal(model.predict(queries), regressor.predict(queries))


@pytest.mark.slow
@parametrize_with_checks([nw.AutoClassifier(), nw.AutoRegressor()])
def test_scikit_learns_contract(estimator, check):
    check(estimator)
