"""Copies must not flatter the score, and rows that are equal by chance must not be taken for copies."""

import numpy as np
import pytest

import nearwise as nw
from auto.tables import held_share


def noisy(count, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, 4))
    return X, X[:, 0] + rng.normal(size=count)


def few_levels(count, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 3, (count, 4)).astype(float)
    return X, X[:, 0] * X[:, 1] + rng.normal(size=count)


def assert_estimate_holds(model, X, y):
    assert abs(model.estimated_score_ - model.score(X, y)) < 3 * model.estimated_score_error_


@pytest.mark.parametrize("settings", [{}, {"plain": True}])
@pytest.mark.parametrize("copies", [100, 500, 1000])
def test_scores_and_intervals_hold_on_fresh_rows(copies, settings):
    (X, y), rows, fresh = noisy(500, 0), np.arange(500 + copies) % 500, noisy(5000, 1)
    model = nw.AutoRegressor(**settings).fit(X[rows], y[rows])
    assert_estimate_holds(model, *fresh)
    assert model.score(*fresh) > 0.38  # the best is 0.5, and k = 1 gets 0
    assert 0.86 <= held_share(model, *fresh) <= 0.94
    assert model.assess(fresh[0]).is_far.mean() < 0.02


def test_copied_coin_tosses_show_no_skill():
    X, y = noisy(500, 0)[0], np.random.default_rng(1).integers(0, 2, 500)
    model = nw.AutoClassifier().fit(np.tile(X, (2, 1)), np.tile(y, 2))
    assert model.estimated_score_ == pytest.approx(0.5, abs=0.06)
    assert "no better than always guessing" in model.warnings_[0]
    assert np.abs(model.predict_proba(noisy(500, 2)[0]) - 0.5).mean() < 0.08


def test_copies_do_not_teach_a_levels_mean():
    rng = np.random.default_rng(0)
    levels, rows = rng.integers(0, 300, 3600).astype(str), np.arange(1800) % 600
    X, y = noisy(3600, 0)
    model = nw.AutoRegressor(categorical=["shelf"]).fit({"x": X[rows, 0], "shelf": levels[rows]}, y[rows])
    assert_estimate_holds(model, {"x": X[600:, 0], "shelf": levels[600:]}, y[600:])
    assert model.feature_importances_[1] < 0.1


@pytest.mark.parametrize("times", [1, 2])
def test_rows_that_are_equal_by_chance_keep_their_score(times):
    (X, y), (fresh, truth) = few_levels(2000, 0), few_levels(10_000, 1)
    model = nw.AutoClassifier().fit(np.tile(X, (times, 1)), np.tile(y > 1, times))
    assert len(model.held_out_.positions) == 2000
    assert_estimate_holds(model, fresh, truth > 1)


def test_a_query_that_has_a_copy_gets_its_target():
    (X, y), rows = noisy(400, 0), np.arange(600) % 400
    model = nw.AutoClassifier().fit(X[rows], y[rows] > 0)
    assert model.score(X, y > 0) == 1
    assert model.predict_proba(X).min() > 0
    assert {each.position for each in model.explain(X[0]).neighbours} == {0, 400}
