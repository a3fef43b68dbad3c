"""The scores of probabilities against scikit-learn's, in Python and from `nearwise evaluate`."""

import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import nearwise
from nearwise.evaluation import predictions, probabilities, words
from nearwise.evaluation.predictions import Predictions
from nearwise.evaluation.scores import score_classes, score_numbers


def drawn(rows, classes, seed=0):
    """Classes that are drawn from their probabilities, which are therefore calibrated."""
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet(np.arange(1, classes + 1) / classes, rows)
    return (shares.cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1), shares


class Echo:
    """A classifier whose rows are their own probabilities."""

    def __init__(self, classes):
        self.classes_ = np.arange(classes)

    def predict(self, X):
        return X.argmax(axis=1)

    def predict_proba(self, X):
        return X


@pytest.mark.parametrize(("positive", "column"), [(None, 0), (0, 0), (1, 1)])
def test_two_classes_are_scored_for_the_positive_or_the_rarer(positive, column):
    actual, shares = drawn(2000, 2)
    scores = score_classes(actual, shares.argmax(axis=1), [0, 1], shares, positive)
    is_positive, prior = actual == column, np.bincount(actual) / 2000
    assert scores.auc == pytest.approx(metrics.roc_auc_score(is_positive, shares[:, column]))
    assert scores.average_precision == pytest.approx(
        metrics.average_precision_score(is_positive, shares[:, column])
    )
    assert scores.baseline_average_precision == prior[column]
    assert scores.log_loss == pytest.approx(metrics.log_loss(actual, shares))
    assert scores.baseline_log_loss == pytest.approx(metrics.log_loss(actual, np.tile(prior, (2000, 1))))
    assert scores.lift == pytest.approx(
        is_positive[np.argsort(-shares[:, column])[:200]].mean() / prior[column]
    )
    (_, alarms), (missed, found) = metrics.confusion_matrix(is_positive, shares.argmax(axis=1) == column)
    assert scores.positive == (column, found + missed, found, missed, alarms)


def test_more_classes_are_scored_each_against_the_rest():
    actual, shares = drawn(2000, 4)
    scores = score_classes(actual, shares.argmax(axis=1), range(4), shares)
    assert scores.auc == pytest.approx(metrics.roc_auc_score(actual, shares, multi_class="ovr"))
    assert scores.average_precision == pytest.approx(metrics.average_precision_score(actual, shares))
    assert scores.log_loss == pytest.approx(metrics.log_loss(actual, shares))
    assert scores.baseline_average_precision == scores.baseline_balanced_accuracy == pytest.approx(0.25)
    assert scores.positive is None


@pytest.mark.parametrize("classes", [2, 5])
def test_overconfidence_shows_in_the_calibration_error(classes):
    actual, shares = drawn(20_000, classes)
    bold = shares**4 / (shares**4).sum(axis=1, keepdims=True)
    right, wrong = (
        score_classes(actual, each.argmax(axis=1), range(classes), each) for each in (shares, bold)
    )
    assert right.calibration_error < 0.015 < 0.1 < wrong.calibration_error
    assert sum(each.rows for each in right.calibration) == 20_000


def test_one_probability_for_all_rows_has_no_lift_in_any_order():
    actual = np.array([1] * 10 + [0] * 90)
    scores = score_classes(actual, 0 * actual, [0, 1], np.tile([0.7, 0.3], (100, 1)))
    assert [scores.auc, scores.lift, scores.calibration_error] == pytest.approx([0.5, 1, 0.2])


def test_a_probability_of_zero_is_counted_and_told():
    actual, shares = np.array([0, 1, 1]), np.array([[1.0, 0], [1, 0], [0.5, 0.5]])
    scores = score_classes(actual, 0 * actual, [0, 1], shares)
    assert scores.log_loss == pytest.approx(metrics.log_loss(actual, shares))
    assert "In 1 row the actual class got a probability of 0" in words.figure_notes(scores)[-1]
    assert score_classes(np.array([0, 1, 7]), 0 * actual, [0, 1], shares).zero_probability_rows == 2


def test_what_cannot_be_known_is_nan():
    actual, shares = drawn(50, 2)
    scores = score_classes(actual, actual, [0, 1])
    assert np.isnan([scores.auc, scores.average_precision, scores.log_loss, scores.calibration_error]).all()
    assert [name for name, *_ in words.figures(scores, 0.9)] == ["Accuracy", "Balanced accuracy"]
    scores = score_classes(0 * actual, actual, [0, 1], shares)
    assert math.isnan(scores.auc)
    assert scores.log_loss > scores.baseline_log_loss == 0
    assert "need rows of two classes" in words.figure_notes(scores)[0]


def test_the_sample_for_ranking_is_even_however_the_rows_are_cut(monkeypatch):
    actual, shares = drawn(6000, 3)
    order = np.argsort(actual)
    whole = Predictions.of(Echo(3), shares[order], actual[order]).scores
    monkeypatch.setattr(probabilities, "_MOST_SAMPLED", 4500)
    found = []
    for most in (900, 10**6):
        monkeypatch.setattr(predictions, "_MOST_SHARES", most)
        found.append(Predictions.of(Echo(3), shares[order], actual[order]).scores)
    assert found[0].auc == found[1].auc == pytest.approx(whole.auc, abs=0.02)
    assert (found[0].log_loss, found[0].calibration) == (whole.log_loss, whole.calibration)
    assert "from 1,500 of the rows" in words.figure_notes(found[0])[0]


@pytest.mark.parametrize("classes", [100, 400])
def test_memory_does_not_grow_with_rows_times_classes(monkeypatch, classes):
    monkeypatch.setattr(probabilities, "_MOST_SAMPLED", 20_000)
    actual, shares = drawn(200, classes)
    tracemalloc.start()
    try:
        joined = Predictions.joined(Predictions.of(Echo(classes), shares.copy(), actual) for _ in range(100))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 100 * shares.nbytes / 4
    assert joined.scores.log_loss == pytest.approx(metrics.log_loss(actual, shares, labels=range(classes)))
    assert math.isnan(joined.scores.auc) == (classes > 100)


def test_the_typical_miss_and_nine_in_ten():
    scores = score_numbers(np.zeros(10), np.array([1, -2, 3, 4, 5, 6, 7, 8, -9, 1000.0]))
    assert (scores.median_error, scores.error_90) == (5.5, 9)


def test_evaluate_scores_a_plain_model_s_probabilities(run):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(800, 2)), columns=["a", "b"])
    frame["sick"] = np.where(frame["a"] + rng.normal(size=800) > 1.6, "ill", "well")
    model = nearwise.KNeighborsClassifier(7).fit(frame[["a", "b"]][:400], frame["sick"][:400])
    model.save("model")
    frame[400:].to_parquet("new.parquet")
    is_ill, said = frame["sick"][400:] == "ill", model.predict_proba(frame[["a", "b"]][400:])[:, 0]
    facts = run("evaluate", "model", "new.parquet", "-t", "sick", "--json").json()
    oracles = (metrics.roc_auc_score, metrics.average_precision_score, metrics.log_loss)
    assert [facts["auc"], facts["average_precision"], facts["log_loss"]] == pytest.approx(
        [each(is_ill, said) for each in oracles]
    )
    assert facts["zero_probability_rows"] == (said == ~is_ill).sum() > 0
    assert (facts["positive"]["label"], facts["baseline_average_precision"]) == ("ill", is_ill.mean())
    assert sum(each["rows"] for each in facts["calibration"]) == 400
    out = run("evaluate", "model", "new.parquet", "-t", "sick").out
    assert f"Verdict\n  It finds {facts['positive']['found']} of {is_ill.sum()} rows of 'ill'" in out
    assert f"{facts['log_loss']:.3f}  against {facts['baseline_log_loss']:.3f}" in out
    assert "Calibration of 'ill'" in out
