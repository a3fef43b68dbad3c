"""Predictions against the oracle's vote, on data full of ties."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import nearwise as nw
from nearwise.voting.weights import WEIGHTINGS
from support import oracle
from support.hard_data import KINDS, seeds


def by_rank(distances):
    return np.ones_like(distances) / np.arange(1, distances.shape[1] + 1)


@st.composite
def elections(draw):
    """Rows, labels, weights, queries (None for leave-one-out) and a model's settings."""
    random, count = draw(seeds), draw(st.sampled_from([30, 300, 1300]))
    kind = draw(st.sampled_from(["normal", "lattice", "duplicates", "identical", "rare flags"]))
    values = KINDS[kind](random, (count + 4, draw(st.sampled_from([1, 2, 9])))) * 1.0
    row_weights = (
        random.choice([0, 0.1, 1, 7], count, p=[0.1, 0.3, 0.3, 0.3]) if draw(st.booleans()) else None
    )
    settings = {
        "n_neighbors": draw(st.sampled_from([1, 2, 6, 15] if count < 300 else [1, 2, 6, 15, 200])),
        "weights": draw(st.sampled_from([*WEIGHTINGS, by_rank])),
        "ties": draw(st.sampled_from(["share", "share", "first"])),
        "algorithm": draw(st.sampled_from(["auto", "brute", "kd_tree"])),
    }
    queries = values[count:] if draw(st.booleans()) else None
    return values[:count], random.integers(4, size=count), row_weights, queries, settings


def expected_shares(rows, row_weights, queries, settings, labels=None):
    """For the first four queries. With `labels`, the classes are balanced."""
    for number in range(4):
        weights = np.ones(len(rows)) if row_weights is None else row_weights.copy()
        if queries is None:
            weights[number] = 0
        if labels is not None:
            weights /= np.maximum(np.bincount(labels, weights), 1e-99)[labels]
        to_rows = oracle.distances(rows, (rows if queries is None else queries)[number])
        rule = {key: settings[key] for key in ("weights", "ties", "radius") if key in settings}
        yield to_rows, oracle.shares(to_rows, weights, settings.get("n_neighbors"), **rule)


@given(elections(), st.sampled_from([None, "balanced"]), st.sampled_from(["label", "nearest"]))
def test_classes(election, class_weight, tie_break):
    rows, labels, row_weights, queries, settings = election
    model = nw.KNeighborsClassifier(class_weight=class_weight, tie_break=tie_break, **settings)
    probabilities, winners = (
        model.fit(rows, labels, row_weights).predict_proba(queries),
        model.predict(queries),
    )
    expected = expected_shares(rows, row_weights, queries, settings, labels if class_weight else None)
    for (to_rows, shares), found, winner in zip(expected, probabilities, winners):
        totals = oracle.totals(shares, labels)
        assert_allclose(found, [totals[label] for label in model.classes_], atol=1e-10)
        level = [row for row in shares if totals[labels[row]] > max(totals.values()) * (1 - 1e-9)]
        assert winner == min((to_rows[row] * (tie_break == "nearest"), labels[row]) for row in level)[1]
    if tie_break == "label":
        assert_array_equal(winners, model.classes_[probabilities.argmax(axis=1)])


@given(elections(), st.sampled_from(["mean", "median", 0.1, 0.75, 1.0]))
def test_values(election, statistic):
    rows, labels, row_weights, queries, settings = election
    targets = labels * 1.7 + np.arange(len(rows)) % 5
    found = (
        nw.KNeighborsRegressor(statistic=statistic, **settings)
        .fit(rows, targets, row_weights)
        .predict(queries)
    )
    for (_, shares), value in zip(expected_shares(rows, row_weights, queries, settings), found):
        if statistic == "mean":
            assert_allclose(value, sum(share * targets[row] for row, share in shares.items()), atol=1e-10)
        else:
            assert_allclose(
                value, oracle.quantile(shares, targets, 0.5 if statistic == "median" else statistic)
            )


@pytest.mark.filterwarnings("ignore:Outlier label")
@given(elections(), st.sampled_from([0.0, 1.0, 3.3]), st.sampled_from(WEIGHTINGS))
def test_radius(election, radius, weights):
    rows, labels, row_weights, queries, _ = election
    settings = {"radius": radius, "weights": weights}
    model = nw.RadiusNeighborsClassifier(outlier_label=-1, **settings).fit(rows, labels, row_weights)
    expected = expected_shares(rows, row_weights, queries, settings)
    for (_, shares), found, winner in zip(expected, model.predict_proba(queries), model.predict(queries)):
        totals = oracle.totals(shares, labels)
        assert_allclose(found, [totals[label] for label in model.classes_], atol=1e-10)
        assert (winner == -1) == (not shares)


@given(elections(), seeds)
def test_row_order_decides_nothing(election, random):
    rows, labels, _, _, settings = election
    order, queries = random.permutation(len(rows)), rows[:20] + 0.5
    for kind, method in ((nw.KNeighborsClassifier, "predict_proba"), (nw.KNeighborsRegressor, "predict")):
        models = [kind(**settings | {"ties": "share"}).fit(rows[each], labels[each]) for each in (order, ...)]
        assert_allclose(*(getattr(model, method)(queries) for model in models), rtol=1e-13)
        if kind is nw.KNeighborsClassifier:
            assert_array_equal(*(model.predict(queries) for model in models))


@given(elections(), st.lists(st.integers(20, 1299), max_size=3))
def test_partial_fit_equals_one_fit(election, cuts):
    rows, labels, row_weights, queries, settings = election
    labels = np.where(np.arange(len(rows)) < 20, 2, labels)  # other classes turn up later
    for kind, method in ((nw.KNeighborsClassifier, "predict_proba"), (nw.KNeighborsRegressor, "predict")):
        grown = kind(**settings)
        for part in filter(len, np.split(np.arange(len(rows)), sorted(cuts))):
            weights = None if row_weights is None else row_weights[part]
            grown.partial_fit(rows[part], labels[part], sample_weight=weights)
            if part[-1] > 250:
                grown.predict(rows[:3])
        whole = kind(**settings).fit(rows, labels, row_weights)
        assert_allclose(getattr(grown, method)(queries), getattr(whole, method)(queries), atol=1e-12)
        assert_array_equal(grown.kneighbors(queries), whole.kneighbors(queries))


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["b", "a"]),
        np.array(["b", "a"], object),
        np.array([b"b", b"a"]),
        np.array([True, False]),
        np.array([2**62 + 1, 2**62]),
        np.array([3.0, -1.0]),
        np.array(["2020-01-02", "2020-01-01"], "datetime64[D]"),
        pd.Series(["b", "a"], dtype="category"),
        pd.Series(["b", "a"], dtype="string"),
    ],
)
def test_any_label_type(labels, tmp_path):
    nw.KNeighborsClassifier(1).fit([[0], [1]], labels).save(tmp_path / "model")
    predicted = nw.load(tmp_path / "model").predict([[0], [1]])
    assert_array_equal(predicted, np.asarray(labels), strict=True)


def test_as_many_classes_as_rows():
    rows = np.arange(50_000.0)[:, None]
    assert_array_equal(nw.KNeighborsClassifier(1).fit(rows, rows[:, 0]).predict(rows + 0.1), rows[:, 0])


def test_a_class_of_weight_zero_is_absent():
    model = nw.KNeighborsClassifier(1, class_weight={"a": 0}).fit([[0], [5], [9]], ["a", "b", "c"])
    assert model.predict([[0]]) == "b"
    assert model.kneighbors()[1].ravel().tolist() == [1, 2, 1]


def test_a_refused_partial_fit_changes_nothing():
    model = nw.KNeighborsClassifier(1).fit([[0], [5]], ["a", "b"])
    for rows, labels, cause in [
        ([[np.nan]], ["c"], "NaN"),
        ([[1]], [3], "cannot be ordered"),
        ([[1]], ["a", "b"], "1 and 2"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.partial_fit(rows, labels)
    assert (model.n_samples_fit_, model.classes_.tolist()) == (2, ["a", "b"])


@pytest.mark.parametrize(
    ("settings", "arguments", "cause"),
    [
        ({"weights": "cosine"}, {}, "weights must be"),
        ({"ties": "last"}, {}, "ties must be"),
        ({"n_neighbors": 0}, {}, "at least 1"),
        ({"class_weight": {"A": 2}}, {}, "'A', which is not in y"),
        ({}, {"sample_weight": [1, -1]}, "negative"),
        ({}, {"sample_weight": [0, 0]}, "weight of zero"),
        ({}, {"y": [0.5, 1]}, "continuous"),
        ({}, {"y": [np.nan, 1]}, "NaN"),
        ({}, {"y": ["a", None]}, "NoneType and str"),
        ({}, {"X": [[0], [np.inf]]}, "infinity at row 1"),
    ],
)
def test_bad_fits(settings, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        nw.KNeighborsClassifier(**settings).fit(**{"X": [[0], [1]], "y": ["a", "b"], **arguments})


@pytest.mark.parametrize("labels", [[pd.Timestamp(1), pd.Timestamp(2)], ["caf\udce9", "tea"]])
def test_labels_that_are_python_objects_stay_as_they_are(labels):
    y = pd.Series(labels, dtype=object)
    model = nw.KNeighborsClassifier(1).fit([[0], [1]], y).partial_fit([[2], [3]], y)
    assert model.classes_.dtype == object
    assert model.predict([[0], [3]]).tolist() == labels
