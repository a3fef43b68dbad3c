"""Choosing k gives the scores of real refits."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import get_scorer, mean_squared_error, pairwise_distances, r2_score
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    ShuffleSplit,
    cross_val_predict,
)

import nearwise as nw
from nearwise.estimators import scoring
from nearwise.evaluation import sums

GRID = {"n_neighbors": [1, 4, 9], "weights": ["uniform", "distance", "gaussian"]}
RANDOM = np.random.default_rng(0)
ROWS = RANDOM.integers(4, size=(90, 3)) * 1.0
LABELS = np.array(["x", "y", "z"])[(ROWS[:, 0] + RANDOM.integers(2, size=90)).astype(int) // 2]
VALUES = ROWS @ [1, 2, 3] + RANDOM.normal(size=90)
CLASSIFIERS = nw.KNeighborsClassifierCV, nw.KNeighborsClassifier, LABELS
REGRESSORS = nw.KNeighborsRegressorCV, nw.KNeighborsRegressor, VALUES


def searching_scorer(model, X, y):
    return -model.kneighbors(X)[0].mean() + np.mean(model.predict(X[::2]) == y[::2])


@pytest.mark.parametrize(
    ("family", "cv", "score", "settings"),
    [
        (CLASSIFIERS, 3, None, {}),
        (CLASSIFIERS, 3, "f1_macro", {"class_weight": "balanced", "tie_break": "nearest"}),
        (CLASSIFIERS, 3, "neg_log_loss", {"ties": "first"}),
        (CLASSIFIERS, 3, "roc_auc_ovr", {"p": 1}),
        (CLASSIFIERS, 3, searching_scorer, {}),
        (CLASSIFIERS, GroupKFold(3), None, {}),
        (CLASSIFIERS, 3, None, {"metric": "precomputed"}),
        (REGRESSORS, 3, None, {}),
        ((*REGRESSORS[:2], np.c_[VALUES, np.ones(90)]), 3, None, {}),
        (REGRESSORS, ShuffleSplit(2, random_state=0), "neg_mean_squared_error", {}),
        (REGRESSORS, KFold(3), "neg_median_absolute_error", {"statistic": "median"}),
    ],
)
def test_scores_equal_those_of_a_grid_search(family, cv, score, settings, monkeypatch):
    monkeypatch.setattr(scoring, "_HELD_VALUES", 200)  # so that candidates take several searches
    selecting, plain, y = family
    rows = pairwise_distances(ROWS) if settings.get("metric") == "precomputed" else ROWS
    groups = np.arange(90) % 7 if isinstance(cv, GroupKFold) else None
    ours = selecting(cv=cv, scoring=score, **GRID, **settings).fit(rows, y, groups=groups)
    refits = GridSearchCV(plain(**settings), GRID, cv=cv, scoring=score).fit(rows, y, groups=groups)
    assert ours.cv_results_["params"] == refits.cv_results_["params"]
    for key in ("split1_test_score", "mean_test_score", "std_test_score"):
        assert_allclose(ours.cv_results_[key], refits.cv_results_[key], atol=1e-12)
    assert {"n_neighbors": ours.n_neighbors_, "weights": ours.weights_} == refits.best_params_
    assert_allclose(ours.best_score_, refits.best_score_)
    assert_array_equal(ours.predict(rows), refits.predict(rows))


@pytest.mark.parametrize(
    ("family", "score", "settings"),
    [
        (CLASSIFIERS, "accuracy", {}),
        (CLASSIFIERS, "balanced_accuracy", {"class_weight": "balanced"}),
        (REGRESSORS, "r2", {}),
    ],
)
def test_leave_one_out_equals_refits(family, score, settings):
    selecting, plain, y = family
    ours = selecting([2, 7], weights="distance", cv=None, scoring=score, **settings).fit(ROWS, y)
    for parameters, found in zip(ours.cv_results_["params"], ours.cv_results_["mean_test_score"]):
        predicted = cross_val_predict(plain(**parameters, **settings), ROWS, y, cv=LeaveOneOut())
        assert_allclose(found, get_scorer(score)._score_func(y, predicted))


@pytest.mark.parametrize("family", [CLASSIFIERS, REGRESSORS])
def test_row_weights_weigh_votes_and_scores(family):
    selecting, plain, y = family
    weights, (train, test) = np.arange(90) % 3, np.split(np.arange(90), [60])
    ours = selecting([5], weights="uniform", cv=[(train, test)]).fit(sparse.csr_array(ROWS), y, weights)
    refit = plain(5).fit(ROWS[train], y[train], weights[train])
    assert_allclose(ours.best_score_, refit.score(ROWS[test], y[test], weights[test]))


def test_default_candidates_pass_the_square_root():
    rows = RANDOM.normal(size=(2500, 2))
    model = nw.KNeighborsRegressorCV(cv=2).fit(rows, RANDOM.normal(size=2500))
    assert model.n_neighbors_ > 50  # pure noise is best averaged away


def test_default_candidates_stop_at_the_smallest_fold():
    splits = [(np.arange(size), np.arange(80, 90)) for size in (60, 7, 30)]
    model = nw.KNeighborsRegressorCV(weights="uniform", cv=splits).fit(ROWS, VALUES)
    refits = GridSearchCV(nw.KNeighborsRegressor(), {"n_neighbors": range(1, 8)}, cv=splits).fit(ROWS, VALUES)
    assert_allclose(model.cv_results_["mean_test_score"], refits.cv_results_["mean_test_score"])


def test_splits_are_drawn_one_at_a_time():
    """All those of `LeaveOneOut` together take memory in the square of the rows."""
    events = []

    class Noting(KFold):
        def split(self, *data):
            for split in super().split(*data):
                events.append("drawn")
                yield split

    nw.KNeighborsRegressorCV(
        1, weights="uniform", cv=Noting(2), scoring=lambda *_: events.append("scored") or 0
    ).fit(ROWS, VALUES)
    assert events == ["drawn", "scored"] * 2


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"scoring": ["r2", "max_error"]}, "one scorer"),
        ({"scoring": "r3"}, "not a valid scoring"),
        ({"cv": []}, "no splits"),
        ({"cv": [(np.arange(90), np.arange(0))]}, "no rows to test"),
        ({"cv": 91}, "number of splits"),
        ({"n_neighbors": [5, 80]}, "as few as 72"),
    ],
)
def test_what_cannot_be_scored_is_named(settings, cause):
    with pytest.raises(ValueError, match=cause):
        nw.KNeighborsRegressorCV(**settings).fit(ROWS, VALUES)


@pytest.mark.parametrize("family", [CLASSIFIERS, REGRESSORS])
def test_many_threads_predict_from_one_model(family):
    selecting, _, y = family
    model, expected = selecting().fit(ROWS, y), selecting().fit(ROWS, y).predict(ROWS)
    with ThreadPoolExecutor(8) as pool:
        assert_array_equal(np.concatenate(list(pool.map(model.predict, np.split(ROWS, 30)))), expected)


def test_sums_in_parts_give_scikit_learns_scores():
    truth = np.c_[VALUES + 1e9, np.full(90, 0.1)]
    predicted, weights = truth + np.c_[ROWS[:, 0], np.zeros(90)], (np.arange(90) > 9) * ROWS[:, 1]
    parts = [sums.squares(predicted[some], truth[some], weights[some]) for some in np.split(np.arange(90), 9)]
    assert_allclose(sums.r2(parts), (1 + r2_score(truth[:, 0], predicted[:, 0], sample_weight=weights)) / 2)
    assert_allclose(
        sums.mean_squared_error(parts), mean_squared_error(truth, predicted, sample_weight=weights)
    )


def test_an_undefined_score_is_an_error():
    with pytest.raises(ValueError, match="score is undefined"):
        nw.KNeighborsRegressorCV(cv=LeaveOneOut()).fit(ROWS[:6], VALUES[:6])


ODD_TARGETS = [
    [0, 1, 2],
    [7],
    ["a", "b", ""],
    [True, False],
    [0.5, np.nan],
    [1e300, -1e300],
    [None, "a"],
    [1, "a"],
]


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
@example(CLASSIFIERS[0], 12, [0, 1, 2], 2, [1], 0)
@example(REGRESSORS[0], 12, [0, 1, 2], None, [1], 0)
@given(
    st.sampled_from([CLASSIFIERS[0], REGRESSORS[0]]),
    st.sampled_from([1, 2, 3, 12]),
    st.sampled_from(ODD_TARGETS),
    st.sampled_from([None, 2, 5]),
    st.sampled_from([[1], [0, 0, 1], [1e-300, 1e300]]),
    st.integers(0, 2**32),
)
def test_odd_data_gives_a_score_or_a_value_error(selecting, count, targets, cv, weights, seed):
    random = np.random.default_rng(seed)
    rows, y = (
        random.choice([0, 1, 1e-200, 1e200], (count, 2)),
        random.choice(pd.Series(targets).to_numpy(), count),
    )
    model, is_sound = (
        selecting(cv=cv),
        count == 12 and targets in ([0, 1, 2], [7], [True, False]) and weights == [1],
    )
    try:
        model.fit(rows, y, random.choice(weights, count))
    except ValueError:
        assert not is_sound or (cv == 5 and np.unique(y, return_counts=True)[1].max() < 5)
        assert not model.__sklearn_is_fitted__()
    else:
        assert np.isfinite(model.best_score_)
        assert not pd.isna(model.predict(rows)).any()
