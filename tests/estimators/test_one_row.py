"""One row at a time takes a shorter way, to the same answer."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from nearwise import KNeighborsClassifier, KNeighborsRegressor
from nearwise.voting.weights import WEIGHTINGS
from support.hard_data import rows_and_queries, seeds

ROWS = np.random.default_rng(0).normal(size=(300, 3))
LABELS = np.array(list("abc"))[np.arange(300) % 3]


def one_by_one(method, queries):
    return np.concatenate([method(query[None]) for query in queries])


@given(
    data=rows_and_queries(columns=(1, 3, 13)),
    random=seeds,
    k=st.sampled_from([1, 5, 120]),
    settings=st.fixed_dictionaries(
        {
            "weights": st.sampled_from(WEIGHTINGS),
            "ties": st.sampled_from(["share", "first"]),
            "metric": st.sampled_from(["euclidean", "cosine"]),
            "algorithm": st.sampled_from(["auto", "brute", "kd_tree"]),
        }
    ),
)
def test_each_row_gets_what_it_gets_in_a_batch(data, random, k, settings):
    (rows, queries), k = data, min(k, len(data[0]))
    targets, weights = random.integers(3, size=len(rows)), random.uniform(1, 2, len(rows))
    classifier = KNeighborsClassifier(k, **settings).fit(rows, targets, weights)
    regressor = KNeighborsRegressor(k, **settings).fit(rows, targets[:, None], weights)
    for method in (classifier.predict, classifier.predict_proba, regressor.predict):
        assert_array_equal(one_by_one(method, queries), method(queries), strict=True)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(
    "laid_out", [np.asfortranarray, lambda rows: rows[:, ::-1], lambda rows: rows.astype(">f8"), np.float32]
)
def test_any_layout_of_the_row(metric, laid_out):
    model, queries = (
        KNeighborsRegressor(metric=metric).fit(ROWS, ROWS[:, 0]),
        laid_out(ROWS[:20] * [1, 2, 30]),
    )
    assert_array_equal(model.predict(queries), one_by_one(model.predict, queries))


def test_the_shorter_way_is_taken(monkeypatch):
    model = KNeighborsClassifier().fit(ROWS, LABELS)
    whole = model.predict(ROWS)
    monkeypatch.delattr("nearwise.voting.voters.Voters.poll")
    assert_array_equal(one_by_one(model.predict, ROWS), whole)


@pytest.mark.parametrize("form", [np.ndarray.tolist, np.asarray, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("dtype", [float, int])
def test_lists_frames_and_integers_take_it_too(form, dtype, monkeypatch):
    def given_as(rows):
        return form(dict(zip("abc", rows.T))) if isinstance(form, type) else form(rows)

    rows = (ROWS * 100).astype(dtype)
    model = KNeighborsRegressor().fit(given_as(rows), ROWS[:, 0])
    whole = model.predict(given_as(rows[:20]))
    monkeypatch.delattr("nearwise.voting.voters.Voters.poll")
    assert_array_equal(one_by_one(lambda row: model.predict(given_as(row)), rows[:20]), whole)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_the_names_of_a_rows_columns_are_still_checked(frame):
    named = KNeighborsClassifier().fit(frame(dict(zip("abc", ROWS.T))), LABELS)
    row = frame({"a": [0.0], "b": [1], "c": [2.0]})
    named.predict(row)
    with pytest.raises(ValueError, match="same order"):
        named.predict(row[["b", "a", "c"]])
    with pytest.raises(ValueError, match="NaN"):
        named.predict(frame({"a": [0.0], "b": [None], "c": [2.0]}))
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        named.predict([[0.0, 1, 2]])
    with pytest.warns(UserWarning, match="fitted without feature names"):
        KNeighborsClassifier().fit(ROWS, LABELS).predict(row)


def test_an_integer_that_would_be_rounded_is_refused():
    model = KNeighborsClassifier().fit(ROWS, LABELS)
    one_by_one(model.predict, ROWS[:3])
    with pytest.raises(ValueError, match="cannot hold exactly"):
        model.predict([[0, 2**53 + 1, 0]])


def test_changes_to_the_model_show_at_once():
    model = KNeighborsClassifier(1).fit(ROWS, LABELS)
    one_by_one(model.predict, ROWS[:3])
    model.partial_fit([[9.0, 9, 9]], ["A"])
    assert one_by_one(model.predict, np.full((3, 3), 8.0)).tolist() == ["A"] * 3
    for change in ({"n_neighbors": 7}, {"weights": "distance"}, {"tie_break": "nearest"}):
        model.set_params(**change)
        assert_array_equal(one_by_one(model.predict_proba, ROWS + 0.1), model.predict_proba(ROWS + 0.1))
    with pytest.raises(ValueError, match="Cannot find n_neighbors = 400"):
        model.set_params(n_neighbors=400).predict(ROWS[:1])


@pytest.mark.parametrize(("value", "named"), [(np.nan, "NaN"), (-np.inf, "infinity"), (1e301, "beyond")])
def test_a_bad_value_is_refused(value, named):
    model = KNeighborsClassifier().fit(ROWS, LABELS)
    one_by_one(model.predict, ROWS[:3])
    with pytest.raises(ValueError, match=named):
        model.predict(np.array([[0, value, 0]]))


def test_threads_do_not_mix_their_rows_up():
    model = KNeighborsRegressor().fit(ROWS, ROWS[:, 0])
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: one_by_one(model.predict, ROWS), range(8)))
    assert_array_equal(answers, [model.predict(ROWS)] * 8)
