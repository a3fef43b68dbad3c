import numpy as np
import pytest

import nearwise as nw
from auto.tables import bands, homes
from nearwise.auto.selection import ordering


def test_random_labels_read_as_chance():
    rng = np.random.default_rng(0)
    X = {f"n{at}": rng.normal(size=400) for at in range(60)} | {"shop": rng.integers(0, 150, 400).astype(str)}
    model = nw.AutoClassifier().fit(X, rng.permutation(400) % 2)
    assert abs(model.estimated_score_ - 0.5) < 0.06
    assert "no better than always guessing the commonest answer" in model.warnings_[0]
    assert "lost their contrast" in model.warnings_[1]


def test_a_scored_rows_target_has_no_part_in_its_prediction(monkeypatch):
    # Hold the deal of the folds still, and change the targets of the first fold.
    def arranged(task, seed):
        return ordering.arranged(task._replace(targets=0 * task.targets), seed)[0]._replace(
            targets=task.targets
        ), task.voters()

    monkeypatch.setattr("nearwise.auto.fitting.arranged", arranged)
    monkeypatch.setattr("nearwise.auto.dependence.splits._ENOUGH_SCORED", 1)
    frame, prices = homes(150)
    before = nw.AutoRegressor().fit(frame, prices).held_out_
    prices[before.positions] = prices[before.positions].to_numpy()[::-1]
    after = nw.AutoRegressor().fit(frame, prices).held_out_
    assert (after.targets != before.targets).any()
    np.testing.assert_array_equal(after.predictions, before.predictions)


def test_the_estimate_is_near_the_score_on_new_rows(classifier, regressor):
    frame, prices = homes(2000, seed=1)
    for model, truth in ((classifier, bands(prices)), (regressor, prices)):
        assert model.score(frame, truth) == pytest.approx(model.estimated_score_, abs=0.03)
        assert model.estimated_score_ > 0.9 > 0.5 > model.baseline_score_
        assert model.warnings_ == []


def test_the_kept_model_has_every_row(model):
    assert not model.assess(homes(500)[0]).distance.any()


def test_intervals_cover_and_follow_the_noise(regressor):
    frame, prices = homes(3000, seed=1)
    for coverage, leeway in ((0.5, 0.08), (0.9, 0.04)):
        low, high = regressor.predict_interval(frame, coverage).T
        assert np.mean((low <= prices) & (prices <= high)) == pytest.approx(coverage, abs=leeway)
    assert (high - low)[frame.area > 160].mean() > 1.5 * (high - low)[frame.area < 70].mean()


def test_too_few_rows_give_no_finite_interval():
    model = nw.AutoRegressor().fit(np.arange(8.0)[:, None], np.arange(8.0))
    assert model.predict_interval([[3]], 0.9).tolist() == [[-np.inf, np.inf]]
    assert np.isfinite(model.predict_interval([[3]], 0.8)).all()
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.predict_interval([[3]], 90)


def test_far_rows_are_flagged(model):
    frame, _ = homes(500, seed=1)
    assert model.assess(frame).is_far.mean() < 0.02
    assert model.assess(frame.assign(area=1e6)).is_far.all()


def test_a_row_between_clusters_is_far():
    X = np.random.default_rng(0).normal(size=(100, 2)) + np.repeat([0, 50], 50)[:, None]
    model = nw.AutoClassifier(plain=True).fit(X, X[:, 0] > 25)
    assert model.assess([[25, 25], [0, 0]]).is_far.tolist() == [True, False]


def test_a_column_that_gives_the_target_away_is_named():
    frame, prices = homes(100)
    for model, y, leak in [
        (nw.AutoRegressor(plain=True), prices, -np.log(prices)),
        (nw.AutoClassifier(plain=True), bands(prices), bands(prices).str.upper()),
    ]:
        (warning,) = model.fit(frame.assign(receipt=leak), y).warnings_
        assert "'receipt' all but gives the target away" in warning


def test_importances_find_the_columns_that_matter(model):
    importances = dict(zip(model.feature_names_in_, model.feature_importances_))
    assert sum(importances.values()) == pytest.approx(1)
    assert min(importances["area"], importances["district"]) > 0.3
    assert importances["home_id"] == 0


@pytest.mark.parametrize("settings", [{}, {"scale": "quantile"}, {"plain": True}])
@pytest.mark.parametrize("outside", [19, -4])
def test_a_row_outside_the_training_range_admits_its_doubt(settings, outside):
    x = np.linspace(0, 10, 300)
    model = nw.AutoRegressor(**settings).fit({"x": x}, 3 * x)
    found = model.assess({"x": [outside, 5.01]})
    assert found.is_far.tolist() == [True, False]
    assert found.distance[0] > 100 * found.distance[1] > 0
    assert found.interval[0, 0] < 3 * outside < found.interval[0, 1]
    assert np.ptp(found.interval[1]) < 1
    assert model.explain({"x": outside}).neighbours[0].distance == pytest.approx(found.distance[0], rel=0.3)


def test_leaving_the_range_of_a_useless_column_costs_little():
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(0, 10, (2, 600))
    model = nw.AutoRegressor().fit({"x": x, "noise": noise}, 3 * x)
    useless, useful = np.ptp(model.predict_interval({"x": [5, 15], "noise": [15, 5]}), axis=1)
    assert useless < useful / 10


def test_class_weights_leave_the_score_and_the_baseline_of_one_kind():
    rng = np.random.default_rng(0)
    y = np.arange(1000) < 60
    model = nw.AutoClassifier(class_weight="balanced").fit({"x": rng.normal(3 * y)}, y)
    assert model.baseline_score_ == pytest.approx(0.94)
    assert "against 50.0% for always guessing one class" in model.summary()
    assert model.warnings_ == []
    (warning,) = model.fit({"x": rng.normal(size=1000)}, y).warnings_
    assert "with the class weights it scores 0." in warning
    assert "the guess 0.500" in warning
