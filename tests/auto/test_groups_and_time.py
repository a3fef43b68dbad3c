"""What a model says of new groups and of later rows must hold on such rows."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nearwise as nw
from auto.tables import held_share, homes, sales, visits
from auto.test_explanations import assert_shares_reproduce

TRAINING, NEW = visits(80), visits(400, seed=1, first=1000, each=2)


@pytest.fixture(scope="module", params=[None, "patient_id"], ids=["found", "told"])
def by_patient(request):
    return nw.AutoRegressor().fit(*TRAINING, groups=request.param)


def known_patients():
    frame, outcomes = TRAINING
    doses = np.random.default_rng(2).normal(size=len(frame))
    return frame.assign(dose=doses), outcomes - frame.dose + doses


def test_new_groups_get_a_true_score_and_interval(by_patient):
    assert by_patient.group_column_ == "patient_id"
    assert by_patient.estimated_score_ == by_patient.estimates_["new_groups"] < 0.4
    assert by_patient.estimated_score_ == pytest.approx(by_patient.score(*NEW), abs=0.15)
    assert by_patient.score(*NEW) > 0.1  # the dose explains 0.2, and the nearest patient would give -0.6
    assert held_share(by_patient, *NEW) > 0.83
    assert set(by_patient.assess(NEW[0]).kind) == {"new_groups"}
    assert "on rows of a new 'patient_id'" in by_patient.summary()
    assert "Rows like the training rows can expect R² 0.9" in by_patient.summary()


def test_known_groups_keep_their_accuracy_and_tight_intervals(by_patient):
    frame, outcomes = known_patients()
    assert by_patient.score(frame, outcomes) > 0.95
    widths = [np.median(np.diff(by_patient.predict_interval(each))) for each in (frame, NEW[0])]
    assert widths[0] < 0.25 * widths[1]


def test_a_row_gets_one_answer_whatever_its_batch_or_the_models_travels(by_patient, tmp_path):
    far = TRAINING[0][:3].assign(height=30.0)
    queries = pd.concat([NEW[0][:3], known_patients()[0][:3], far])
    together = by_patient.assess(queries)
    assert set(together.kind) == {"new_groups", "like", "unlike"}
    for at in range(len(queries)):
        np.testing.assert_equal(by_patient.assess(queries[at : at + 1]).interval[0], together.interval[at])
        explanation = by_patient.explain(queries.iloc[at])
        assert explanation.prediction == together.prediction[at]
        assert_shares_reproduce(explanation)
    by_patient.save(tmp_path / "model")
    for copy in (nw.load(tmp_path / "model"), pickle.loads(pickle.dumps(by_patient))):
        np.testing.assert_equal(copy.assess(queries), together)
        assert copy.summary() == by_patient.summary()
        assert copy.explain_mistakes() == by_patient.explain_mistakes()


def test_the_order_and_spelling_of_groups_change_nothing():
    frame, outcomes = visits(30)
    rows = np.random.default_rng(0).permutation(len(frame))
    moved = frame.iloc[rows, ::-1].assign(patient_id=lambda each: each.patient_id.str[::-1])
    models = [nw.AutoRegressor().fit(*each) for each in ((frame, outcomes), (moved, outcomes[rows]))]
    assert models[0].estimates_ == pytest.approx(models[1].estimates_)
    np.testing.assert_allclose(*(model.predict(NEW[0]) for model in models))


def test_a_label_of_each_patients_own_is_not_predicted_with_confidence():
    frame = TRAINING[0]
    labels = np.random.default_rng(0).integers(0, 2, 80).repeat(8)
    model = nw.AutoClassifier().fit(frame, labels)
    assert model.estimates_["like"] > 0.97
    assert model.estimated_score_ == pytest.approx(0.5, abs=0.15)
    assert np.abs(model.predict_proba(NEW[0]) - 0.5).mean() < 0.15
    assert "no better than always guessing" in model.warnings_[0]
    assert model.baseline_score_ == np.bincount(labels).max() / 640


def test_groups_that_nothing_names_still_get_wide_intervals():
    model = nw.AutoRegressor().fit(TRAINING[0].drop(columns="patient_id"), TRAINING[1])
    assert held_share(model, *NEW) > 0.75
    assert np.mean(model.assess(NEW[0]).kind == "unlike") > 0.6
    assert "Rows unlike the training rows can expect" in model.summary()


@pytest.mark.parametrize(
    ("name", "is_found"),
    [("PatientID", True), ("customer no", True), ("userid", True), ("Subject", True), ("patient_age", False)],
)
def test_a_group_column_is_known_by_its_name(name, is_found):
    frame, outcomes = visits(12)
    frame[name] = frame.pop("patient_id").str[1:].astype(int)
    assert nw.AutoRegressor(plain=True).fit(frame, outcomes).group_column_ == (name if is_found else None)


def test_false_looks_for_nothing():
    frame = TRAINING[0].assign(day=pd.date_range("2020-01-01", periods=640))
    model = nw.AutoRegressor(plain=True).fit(frame, TRAINING[1], groups=False, time=False)
    assert (model.group_column_, model.time_columns_) == (None, [])
    assert set(model.estimates_) <= {"like", "unlike"}


def test_where_the_kinds_agree_nothing_more_is_said():
    model = nw.AutoRegressor().fit(*homes(500))
    assert model.time_columns_ == ["listed"]
    assert model.estimates_["later"] == pytest.approx(model.estimates_["like"], abs=0.01)
    assert "later" not in model.summary()


def test_values_beside_the_table_are_matched_to_their_column():
    frame, outcomes = visits(30)
    by_name, by_values = (
        nw.AutoRegressor().fit(pl.from_pandas(frame), outcomes, groups=each)
        for each in ("patient_id", frame.patient_id.tolist())
    )
    assert by_values.estimates_ == by_name.estimates_
    assert by_values.feature_importances_[-1] == 0


@pytest.mark.parametrize("settings", [{"ignore": ["patient_id"]}, {"id_column": "patient_id"}])
@pytest.mark.parametrize("groups", [None, "patient_id"])
def test_a_group_column_outside_the_distance_still_counts(settings, groups):
    model = nw.AutoRegressor(**settings).fit(*TRAINING, groups=groups)
    assert model.estimated_score_ < 0.4
    assert held_share(model, *NEW) > 0.83
    assert (b"P17" in pickle.dumps(model)) == ("id_column" in settings)


def test_groups_pass_through_pipelines_and_metadata_routing():
    X, y, groups = TRAINING[0].drop(columns="patient_id"), TRAINING[1], TRAINING[0].patient_id
    pipeline = make_pipeline(StandardScaler(), nw.AutoRegressor())
    assert list(pipeline.fit(X, y, autoregressor__groups=groups)[-1].estimates_) == ["new_groups"]
    assert held_share(pipeline[-1], pipeline[0].transform(NEW[0][X.columns]), NEW[1]) > 0.83
    with sklearn.config_context(enable_metadata_routing=True):
        given = {"groups": groups, "time": np.arange(len(y)) % 8}
        results = cross_validate(pipeline, X, y, cv=GroupKFold(2), params=given, return_estimator=True)
    assert [set(each[-1].estimates_) for each in results["estimator"]] == [{"new_groups", "later"}] * 2


@pytest.mark.parametrize("time", [None, "day"])
def test_later_rows_get_intervals_that_hold(time):
    held = []
    for seed in range(5):
        frame, sold = sales(600, seed)
        model = nw.AutoRegressor().fit(frame[:500], sold[:500], time=time)
        assert model.estimated_score_ == model.estimates_["later"] < model.estimates_["like"] - 0.1
        assert model.assess(frame[498:502]).kind.tolist()[2:] == ["later"] * 2
        assert "later" not in model.assess(frame[:500]).kind
        held.append(held_share(model, frame[500:], sold[500:]))
    assert np.mean(held) > 0.83


@pytest.mark.parametrize("time", [None, ["YEAR", "month", "Day"]])
@pytest.mark.parametrize(("days", "month"), [(480, "%m"), (480, "%b"), (300, "%m"), (300, "%B")])
def test_a_year_a_month_and_a_day_make_a_time(days, month, time):
    frame, sold = sales(500)
    dates = frame.pop("day").dt
    frame = frame.assign(
        Day=dates.day, YEAR=dates.year, month=dates.month if month == "%m" else dates.strftime(month)
    )
    model = nw.AutoRegressor(plain=True).fit(frame[:days], sold[:days], time=time)
    assert model.time_columns_ == ["YEAR", "month", "Day"]
    assert (model.assess(frame).kind == "later").tolist() == [False] * days + [True] * (500 - days)


@pytest.mark.parametrize("period", ["M", "Q"])
def test_a_year_and_a_part_of_it_make_a_time(period):
    frame, sold = sales(900)
    frame["period"] = frame.pop("day").dt.to_period(period).astype(str)
    model = nw.AutoRegressor(plain=True).fit(frame[:731], sold[:731])
    assert (model.assess(frame).kind == "later").tolist() == [False] * 731 + [True] * 169


def test_ids_too_long_for_floats_stay_apart():
    frame, outcomes = visits(20)
    frame["patient_id"] = 10**18 + 1000 * frame.patient_id.str[1:].astype(int)
    model = nw.AutoRegressor(plain=True).fit(frame, outcomes)
    queries = frame[:2].assign(patient_id=[10**18, 10**18 + 1])
    assert (model.assess(queries).kind == "new_groups").tolist() == [False, True]
    beside = nw.AutoRegressor(plain=True).fit(frame[["dose"]], outcomes, groups=2**62 + np.arange(160) // 8)
    assert list(beside.estimates_) == ["new_groups"]


def test_new_groups_are_named_whichever_kind_scores_highest():
    model = nw.AutoRegressor(plain=True).fit(*visits(20))
    model.estimates_ = {"like": 0.9, "later": 0.91, "new_groups": 0.0}
    model.estimate_errors_ = dict.fromkeys(model.estimates_, 0.01)
    assert "on rows of a new 'patient_id'" in model.summary()
    assert "later" not in model.summary()


def test_a_few_groups_bring_a_warning():
    assert "With only 3 groups" in nw.AutoRegressor().fit(*visits(3), groups="patient_id").warnings_[-1]


def test_a_date_of_birth_is_no_time():
    frame, sold = sales(60)
    assert nw.AutoRegressor(plain=True).fit(frame.rename(columns={"day": "born"}), sold).time_columns_ == []


@pytest.mark.parametrize(
    ("told", "message"),
    [
        ({"groups": "patient"}, "no column 'patient'.*patient_id"),
        ({"groups": [1, 2]}, "one value for each of the 640 rows"),
        ({"groups": True}, "a column's name"),
        ({"groups": [7] * 640}, "one group"),
        ({"groups": [7] * 639 + [8]}, "Nearly all the rows"),
        ({"groups": [None] * 640}, "empty in every row"),
        ({"time": "patient_id"}, "dates or numbers"),
        ({"time": np.zeros(640)}, "one time"),
    ],
)
def test_groups_or_times_of_no_use_are_refused(told, message):
    with pytest.raises(ValueError, match=message):
        nw.AutoRegressor().fit(*TRAINING, **told)


def test_drift_counts_kinds_and_names_columns(by_patient):
    assert by_patient.drift(known_patients()[0])[1:3] == ([], [])
    drift = by_patient.drift(NEW[0].assign(dose=np.nan))
    assert (drift.kinds, drift.gone_empty) == ({"new_groups": 800}, ["dose"])
    assert f"For 800 of 800 rows, expect R² {by_patient.estimated_score_:.3f}" in str(drift)
    assert "dose" in by_patient.drift(NEW[0].assign(dose=NEW[0].dose + 2)).drifted
    assert by_patient.drift(visits(20, seed=3, first=500)[0]).drifted == []


def test_drift_speaks_of_unlike_rows_only_if_they_are_more_than_usual():
    rng = np.random.default_rng(0)
    X, fresh = rng.normal(size=(2, 1000, 3))
    model = nw.AutoRegressor().fit(X, X[:, 0] + rng.normal(size=1000))
    assert model.drift(fresh).sentences == []
    assert "the score on rows unlike the training rows" in model.drift(3 * fresh).sentences[0]
