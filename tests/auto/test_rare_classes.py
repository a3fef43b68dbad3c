"""Probabilities, thresholds and scores where one class is rare."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import nearwise as nw
from auto.test_explanations import assert_shares_reproduce
from nearwise.evaluation.ranking import ranking_scores


def faults(count, seed, strength=0.8):
    """Rows, their labels, and the true chance of a fault."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, 4))
    chances = 1 / (1 + np.exp(3.2 - strength * X[:, 0]))
    return X, np.where(rng.random(count) < chances, "fault", "sound"), chances


(X, Y, _), (FRESH, TRUTH, CHANCES) = faults(4000, 0), faults(20_000, 1)


@pytest.fixture(scope="module")
def model():
    return nw.AutoClassifier().fit(X, Y)


def test_probabilities_are_calibrated_and_never_zero(model):
    shares = model.predict_proba(FRESH)
    assert shares.min() > 0
    prior = np.tile(np.unique(Y, return_counts=True)[1] / len(Y), (len(TRUTH), 1))
    assert metrics.log_loss(TRUTH, shares) < 0.96 * metrics.log_loss(TRUTH, prior)
    for fifth in np.array_split(np.argsort(shares[:, 0]), 5):
        assert shares[fifth, 0].mean() == pytest.approx(CHANCES[fifth].mean(), abs=0.02)


def test_k_passes_45_on_a_weak_signal(model):
    assert max(choice.n_neighbors for choice in model.choices_) >= 120


def test_a_class_far_from_the_row_has_only_the_priors_share():
    labels = np.arange(300) % 3
    points = np.random.default_rng(0).normal(size=(300, 2)) + 30 * labels[:, None]
    explanation = nw.AutoClassifier().fit(points, labels).explain([0, 0])
    assert {each.target for each in explanation.neighbours} == {0}
    assert 0 < explanation.probabilities[2] == pytest.approx(explanation.prior[2].share)
    assert "the prior" in str(explanation)
    assert_shares_reproduce(explanation)


def test_the_textbooks_vote_is_left_as_it_is():
    shares = nw.AutoClassifier(5, plain=True).fit(X, Y).predict_proba(FRESH[:500])
    np.testing.assert_allclose(shares * 5, np.round(shares * 5), atol=1e-9)


def test_a_model_that_ranks_well_is_not_called_useless(model):
    assert model.positive_ == "fault"
    assert model.warnings_[0].startswith("The model ranks rows usefully")
    assert model.held_out_.scores.auc == pytest.approx(
        metrics.roc_auc_score(TRUTH == "fault", CHANCES), abs=0.06
    )


def test_the_threshold_decides_predictions_estimates_and_explanations(tmp_path):
    nw.AutoClassifier(threshold=0.08).fit(X, Y).save(tmp_path / "model")
    model = nw.load(tmp_path / "model")
    is_fault = model.predict_proba(FRESH)[:, 0] >= 0.08
    np.testing.assert_array_equal(model.predict(FRESH) == "fault", is_fault)
    assert model.explain(FRESH[is_fault.argmax()]).prediction == "fault"
    assert model.estimated_score_ == pytest.approx(model.score(FRESH, TRUTH), abs=0.04)


@pytest.mark.parametrize(
    "scoring", ["roc_auc", "average_precision", "neg_log_loss", "f1", "balanced_accuracy"]
)
def test_the_estimate_is_of_the_scoring(scoring):
    model = nw.AutoClassifier(scoring=scoring).fit(X, Y == "fault")
    expected = metrics.get_scorer(scoring)(model, FRESH, TRUTH == "fault")
    assert model.score(FRESH, TRUTH == "fault") == pytest.approx(expected)
    assert abs(model.estimated_score_ - expected) < 3 * model.estimated_score_error_
    assert expected > model.baseline_score_
    assert (model.threshold_ is not None) == (scoring in ("f1", "balanced_accuracy"))


def test_the_worst_mistakes_are_the_worst_and_add_up(model):
    held = model.held_out_
    true_shares = held.probabilities[np.arange(len(held.targets)), (held.targets == "sound") * 1]
    mistakes = model.explain_mistakes()
    assert [true_shares[at] for at, _ in mistakes] == sorted(true_shares)[:5]
    for at, explanation in mistakes:
        assert list(explanation.probabilities.values()) == pytest.approx(held.probabilities[at])
        assert held.positions[at] not in [each.position for each in explanation.neighbours]
        assert_shares_reproduce(explanation)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"positive": "Fault"}, "the classes are 'fault'"),
        ({"threshold": 30}, "between 0 and 1"),
        ({"scoring": "auc"}, "roc_auc"),
    ],
)
def test_settings_of_no_use_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        nw.AutoClassifier(**settings).fit(X, Y)


def test_a_threshold_among_three_classes_needs_a_positive_one():
    with pytest.raises(ValueError, match="Name it with `positive`"):
        nw.AutoClassifier(threshold=0.3).fit(X[:60], np.arange(60) % 3)


def test_intervals_for_counts_are_never_negative():
    counts = np.random.default_rng(0).poisson(np.exp(X[:1000, 0] - 1))
    assert nw.AutoRegressor().fit(X[:1000], counts).predict_interval(3 * FRESH[:2000]).min() == 0


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), max_size=30))
def test_ranking_scores_match_scikit_learns(pairs):
    is_true, shares = map(np.array, zip((True, 2), (False, 3), *pairs))
    expected = metrics.roc_auc_score(is_true, shares), metrics.average_precision_score(is_true, shares)
    assert ranking_scores(is_true, shares / 5) == pytest.approx(expected)
