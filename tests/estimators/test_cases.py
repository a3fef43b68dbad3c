"""Small inputs whose answers are known from textbooks, or that other libraries get wrong."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from nearwise import (
    Index,
    KNeighborsClassifier,
    KNeighborsClassifierCV,
    KNeighborsRegressor,
    NearestNeighbors,
)
from nearwise.runtime.arrays import read_only
from nearwise.search.driver import Wanted, search, terms_of

ALGORITHMS = ["auto", "brute", "kd_tree", "ball_tree"]


@pytest.mark.parametrize(("query", "k", "label"), [((5, 5), 3, "B"), ((2, 2), 3, "A"), ((3, 3), 5, "A")])
def test_two_clusters(query, k, label):
    rows = [(1, 1), (1, 2), (2, 1), (6, 6), (7, 6), (6, 7)]
    assert KNeighborsClassifier(k).fit(rows, list("AAABBB")).predict([query]) == label


def test_four_rows_share_fifth_place():
    rows, labels = [(1, 3), (2, 4), (3, 2), (5, 1), (6, 3), (4, 5), (2, 1), (5, 4)], list("AAABBBAB")
    for k in (1, 3, 5):
        model = KNeighborsClassifier(k).fit(rows, labels)
        assert model.predict([(3.5, 3)]) == "A"
    assert_allclose(
        model.kneighbors([(3.5, 3)], 8)[0], [[1.12, 1.80, 1.80, 2.06, 2.5, 2.5, 2.5, 2.5]], atol=0.005
    )
    assert_allclose(model.predict_proba([(3.5, 3)]), [[0.5, 0.5]])


def test_scaling_changes_the_answer():
    rows, labels, query = (
        [(800, 2), (1500, 3), (2000, 4)],
        ["affordable", "affordable", "expensive"],
        [(1400, 4)],
    )
    plain = KNeighborsClassifier(1).fit(rows, labels)
    assert plain.predict(query) == "affordable"
    assert_allclose(plain.kneighbors(query)[0], 100.00, atol=0.005)
    scaled = make_pipeline(MinMaxScaler(), KNeighborsClassifier(1)).fit(rows, labels)
    assert scaled.predict(query) == "expensive"
    assert_allclose(
        scaled[-1].kneighbors(scaled[0].transform(query), 3)[0], [[0.500, 0.507, 1.118]], atol=0.0005
    )


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_timestamps(algorithm):
    index = Index(1.7e9 + np.array([[0], [3], [10]]), algorithm=algorithm)
    assert_array_equal(index.query([[1.7e9 + 9]]), ([[1]], [[2]]))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_shifted_column_changes_nothing(algorithm):
    values = np.random.default_rng(0).normal(size=(2500, 16))
    shifted = values + np.eye(16)[3] * 1.7e9
    plain, moved = (
        Index(each[:2000], algorithm=algorithm).query(each[2000:], 5)[1] for each in (values, shifted)
    )
    assert_array_equal(plain, moved)


def test_identical_rows_share_the_vote():
    model = KNeighborsClassifier(5).fit(np.ones((100, 2)), np.arange(100) >= 10)
    assert_allclose(model.predict_proba([[1, 1]]), [[0.1, 0.9]])
    assert model.set_params(ties="first").predict_proba([[1, 1]]).tolist() == [[1, 0]]
    assert KNeighborsRegressor(5).fit(np.zeros((1500, 1)), np.arange(1500) >= 750).predict([[0]]) == 0.5


def test_identical_rows_cost_one_row_of_work():
    model = KNeighborsRegressor(5).fit(np.ones((20_000, 3)), np.arange(20_000))
    assert_allclose(model.predict(np.zeros((20_000, 3))), 9999.5)
    assert model._store.snapshot.twins.copies[0] == 20_000


@pytest.mark.parametrize("algorithm", ["brute", "kd_tree"])
@pytest.mark.parametrize(("k", "sets"), [(100, 1), (5, 1), (101, 3), (300, 3), (301, 5)])
def test_a_vote_looks_no_farther_than_its_k_rows(algorithm, k, sets):
    rows = np.repeat(np.arange(21.0), 100)[:, None]
    snapshot, sizes = NearestNeighbors(algorithm=algorithm).fit(rows)._store.snapshot, []
    wanted = Wanted(k, ties=True, each_twin=False)
    search(snapshot, read_only(np.array([[10.0]])), wanted, lambda _, found: sizes.extend(found.sizes), 1)
    assert sizes == [sets]


def test_a_large_k_over_few_distinct_rows_takes_no_more_room_than_those():
    snapshot = NearestNeighbors().fit(np.arange(9000.0)[:, None] % 9)._store.snapshot
    terms = terms_of(snapshot, Wanted(5000, ties=True, each_twin=False))
    assert len(terms.collector(terms.room, np.empty(1)).entries.ids) == 9


@pytest.mark.parametrize("count", [500, 2000], ids=["single", "grouped"])
def test_a_vote_is_refused_if_twins_are_out_of_range(count):
    rows = np.tile([1e300, -1e300], (count, 1))
    rows[0] = 0
    model = KNeighborsRegressor(metric="mahalanobis", metric_params={"VI": 1e20 * (np.eye(2) + 1)})
    with pytest.raises(ValueError, match="out of the range"):
        model.fit(rows, np.arange(count)).predict([[0.0, 0.0]])


@pytest.mark.parametrize("name", ["cat", "zebra"])
def test_a_split_vote_can_go_to_the_nearest(name):
    model = KNeighborsClassifier(2, tie_break="nearest").fit([[1], [9]], [name, "dog"])
    assert model.predict([[0]]) == name
    assert model.set_params(tie_break="label").predict([[0]]) == min(name, "dog")


def test_row_and_class_weights():
    rows, labels = [[0], [1], [2]], [0, 1, 1]
    assert_allclose(
        KNeighborsClassifier(3).fit(rows, labels, [5, 1, 1]).predict_proba([[0]]), [[5 / 7, 2 / 7]]
    )
    assert_allclose(
        KNeighborsClassifier(3, class_weight="balanced").fit(rows, labels).predict_proba([[0]]), 0.5
    )


def test_rows_with_nothing_in_common_do_not_vote():
    model = KNeighborsRegressor(2, metric="nan_euclidean", weights="distance")
    assert model.fit([[1, np.nan], [np.nan, 5]], [10, 20]).predict([[0, np.nan]]) == 10


def test_too_few_rows():
    rows, labels = [[0], [1], [2]], [0, 1, 1]
    with pytest.raises(ValueError, match=r"n_neighbors = 5 among n_samples_fit = 3"):
        KNeighborsClassifier(5).fit(rows, labels).predict(rows)
    with pytest.raises(ValueError, match=r"n_neighbors = 5: of n_samples = 3"):
        KNeighborsClassifierCV([1, 5], cv=None).fit(rows, labels)
    assert np.isfinite(KNeighborsClassifierCV(cv=None).fit(rows, labels).cv_results_["mean_test_score"]).all()


def test_median():
    assert KNeighborsRegressor(3, statistic="median").fit([[0], [1], [2]], [1, 2, 1000]).predict([[0]]) == 2


def test_a_large_p():
    model = KNeighborsClassifier(1, p=1000).fit([[0, 30], [20, 20]], ["far", "near"])
    assert model.predict([[0, 0]]) == "near"


def test_leave_one_out_on_a_grid_equals_refits():
    random = np.random.default_rng(0)
    rows, labels = random.integers(3, size=(200, 2)), random.integers(2, size=200)
    refits = [
        KNeighborsClassifier(3).fit(np.delete(rows, i, 0), np.delete(labels, i)).predict(rows[[i]])[0]
        for i in range(200)
    ]
    assert_array_equal(KNeighborsClassifier(3).fit(rows, labels).predict(None), refits)


def test_rounding_and_column_order_do_not_decide():
    rows = np.array([[0.1, 0.2, 0.3], [0.3, 0.2, 0.1]])
    model = KNeighborsClassifier(1, p=1).fit(rows, [0, 1])
    assert np.ptp(model.kneighbors([[0, 0, 0]], 2)[0]) > 0
    assert model.predict_proba([[0, 0, 0]]).tolist() == [[0.5, 0.5]]
