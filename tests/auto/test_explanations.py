import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import nearwise as nw
from auto.tables import bands, homes

EIGHT = [(1, 3), (2, 4), (3, 2), (5, 1), (6, 3), (4, 5), (2, 1), (5, 4)], list("AAABBBAB")
HOUSES = {"area": [800, 1500, 2000], "rooms": [2, 3, 4]}, ["affordable", "affordable", "expensive"]
TEXTBOOK = [nw.KNeighborsClassifier, lambda k: nw.AutoClassifier(k, scale="none", plain=True)]


def assert_shares_reproduce(explanation):
    neighbours = explanation.neighbours
    lines = [*neighbours, *explanation.prior]
    assert sum(each.share for each in lines) == pytest.approx(1)
    assert [each.distance for each in neighbours] == sorted(each.distance for each in neighbours)
    if explanation.probabilities is None:
        total = sum(each.share * (each.target + getattr(each, "adjustment", 0)) for each in lines)
        assert total == pytest.approx(explanation.prediction, rel=1e-9)
    for label, probability in (explanation.probabilities or {}).items():
        assert sum(each.share for each in lines if each.target == label) == pytest.approx(probability)


@pytest.mark.parametrize("make", TEXTBOOK)
def test_two_clusters(make):
    rows, labels = [(1, 1), (1, 2), (2, 1), (6, 6), (7, 6), (6, 7)], list("AAABBB")
    for query, k, expected in [((5, 5), 3, "B"), ((2, 2), 3, "A"), ((3, 3), 5, "A")]:
        assert make(k).fit(rows, labels).explain(query).prediction == expected


@pytest.mark.parametrize("make", TEXTBOOK)
def test_four_rows_share_fifth_place(make):
    explanations = [make(k).fit(*EIGHT).explain([3.5, 3]) for k in (1, 3, 5)]
    assert [each.prediction for each in explanations] == ["A"] * 3
    neighbours = explanations[-1].neighbours
    assert [round(each.distance, 2) for each in neighbours] == [1.12, 1.8, 1.8, 2.06] + [2.5] * 4
    assert [each.share for each in neighbours] == pytest.approx([0.2] * 4 + [0.05] * 4)
    assert list(neighbours[0].gaps.values()) == pytest.approx([0.25 / 1.25, 1 / 1.25])


def test_scaling_changes_the_nearest_house():
    def explain(k, scale):
        return nw.AutoClassifier(k, scale=scale, plain=True).fit(*HOUSES).explain({"area": 1400, "rooms": 4})

    unscaled, scaled = explain(1, "none"), explain(1, "minmax")
    assert (unscaled.prediction, round(unscaled.neighbours[0].distance, 2)) == ("affordable", 100.0)
    assert (scaled.prediction, scaled.scaled) == ("expensive", {"area": 0.5, "rooms": 1.0})
    assert (scaled.neighbours[0].near, scaled.neighbours[0].far) == (["rooms"], ["area"])
    assert [round(each.distance, 3) for each in explain(3, "minmax").neighbours] == [0.5, 0.507, 1.118]


def test_a_blend_is_reproduced_by_real_rows(model):
    (training, _), (queries, _) = homes(500), homes(6, seed=1)
    queries.loc[0, "area"], queries.loc[1, "district"] = 5000, "west"
    for at, predicted in enumerate(model.predict(queries)):
        explanation = model.explain(queries.iloc[at])
        assert explanation.prediction == predicted
        assert explanation.row["district"] == queries.district[at]
        assert_shares_reproduce(explanation)
        for each in explanation.neighbours:
            row = training.iloc[each.position]
            assert (each.id, each.target) == (row.home_id, model.training_targets_[each.position])
            assert (each.values["area"], each.values["district"]) == (row.area, row.district)
            assert each.values["listed"] == f"{row.listed:%Y-%m-%d}"
        json.dumps(dataclasses.asdict(explanation), allow_nan=False)


def test_adjustments_stop_at_the_range_of_the_targets():
    X = np.random.default_rng(0).uniform(size=(60, 2))
    y = X.sum(axis=1)
    explanation = nw.AutoRegressor(5, learn="none", adjust=True).fit(X, y).explain([1, 1])
    assert explanation.prediction == y.max()
    assert_shares_reproduce(explanation)


def test_class_weights_are_in_the_shares():
    frame, prices = homes(60)
    model = nw.AutoClassifier(35, plain=True, class_weight={"low": 3, "high": 0}).fit(frame, bands(prices))
    explanation = model.explain(frame[:1])
    assert_shares_reproduce(explanation)
    assert {each.target for each in explanation.neighbours} == {"low", "middle"}


def test_a_training_row_is_left_out_of_its_own_vote(model):
    explanation = model.explain_training_row(7)
    assert 7 not in [each.position for each in explanation.neighbours]
    assert_shares_reproduce(explanation)


def test_a_pandas_index_names_the_rows():
    frame = pd.DataFrame({"size": [1.0, 2.0, 9.0]}, index=["ant", "bee", "cow"])
    assert nw.AutoRegressor(1).fit(frame, [1, 2, 3]).explain({"size": 8}).neighbours[0].id == "cow"


def test_text_stays_text_in_a_terminal_and_in_a_notebook():
    frame = {"<b>\x1b[2J": ["<script>", "\x1b[31m", "<script>"]}
    model = nw.AutoClassifier(3).fit(frame, ["<i>", "b\x07", "<i>"])
    explanation = model.explain(["<img>\x1b"])
    for text in (str(explanation), model.summary()):
        assert "<b>\\x1b[2J" in text
        assert text.replace("\n", "").isprintable()
    page = explanation._repr_html_()
    assert "&lt;script&gt;" in page
    assert not any(tag in page for tag in ("<script>", "<b>", "<i>", "<img>"))


@pytest.mark.parametrize(
    "plain",
    [
        nw.KNeighborsClassifier(7, weights="distance", class_weight="balanced"),
        nw.KNeighborsClassifier(4, ties="first", metric="cosine"),
        nw.KNeighborsRegressor(6, weights="gaussian", p=1),
        nw.KNeighborsRegressorCV(range(1, 6)),
        nw.RadiusNeighborsRegressor(2.0),
    ],
    ids=repr,
)
def test_plain_estimators_explain_too(plain):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(1, 5, (80, 3)).astype(float), columns=list("abc"))
    y, weights = rng.integers(0, 3, 80), rng.integers(0, 3, 80)
    explanation = plain.fit(frame, y, sample_weight=weights).explain(frame.iloc[3] + 0.25)
    assert explanation.prediction == plain.predict(frame[3:4] + 0.25)[0]
    assert_shares_reproduce(explanation)
    for each in explanation.neighbours:
        assert (each.values, each.target) == (frame.iloc[each.id].to_dict(), y[each.id])
        assert weights[each.id]


def test_a_sparse_explanation_lists_only_columns_with_values():
    rows = sparse.csr_array(([1.0, 2.0, 9.0], ([0, 1, 2], [5, 7, 900])), (3, 1000))
    explanation = nw.KNeighborsRegressor(2).fit(rows, [1, 2, 3]).explain(rows[[0]])
    assert explanation.neighbours[1].gaps == pytest.approx({"x5": 0.2, "x7": 0.8})


def test_an_empty_radius_says_so():
    model = nw.RadiusNeighborsClassifier(1, outlier_label="most_frequent").fit([[0], [1], [2]], list("aab"))
    assert "No training row lies within the radius" in str(model.explain([9]))


def test_explain_takes_one_row(model):
    with pytest.raises(ValueError, match="one row, not 2"):
        model.explain(homes(2)[0])


@pytest.mark.parametrize("kind", [nw.KNeighborsClassifier, nw.KNeighborsRegressor])
def test_a_plain_model_names_rows_by_the_frames_index(kind, tmp_path):
    model = kind(1).fit(pd.DataFrame({"x": [0, 10]}, ["ann", "bob"]), [0, 1])
    model.partial_fit(pd.DataFrame({"x": [20]}), [1]).partial_fit(pd.DataFrame({"x": [30]}, [77]), [0])
    model.save(tmp_path / "model")
    for each in (model, nw.load(tmp_path / "model")):
        nearest = [each.explain(pd.DataFrame({"x": [x]})).neighbours[0] for x in (0, 10, 20, 30)]
        assert [(one.id, one.position) for one in nearest] == [("ann", 0), ("bob", 1), (2, 2), (77, 3)]
