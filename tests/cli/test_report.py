"""The page and its plots."""

import base64
import doctest
import html
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve
from sklearn.metrics import average_precision_score, confusion_matrix

import nearwise
from nearwise import report
from nearwise.evaluation import words
from nearwise.evaluation.predictions import Predictions
from nearwise.evaluation.verdict import judge
from nearwise.report.mistakes import worst_mistakes
from nearwise.report.regions import Plane

MARKUP = "<img src=x onerror=document.title=1>"
AWKWARD = [MARKUP, r"$\frac$", "_東京\x1b"]


def texts_in_plots(page):
    images = [base64.b64decode(data) for data in re.findall(r"base64,([^\"]+)", page)]
    return [[each.text for each in ElementTree.fromstring(image).iterfind(".//{*}text")] for image in images]


@pytest.fixture
def awkward_page(run, birds):
    frame = pd.read_csv(birds / "train.csv").rename(columns={"wing": "</table><script>", "kind": "<b>kind"})
    frame["<b>kind"] = frame["<b>kind"].map(dict(zip(["finch", "robin", "wren"], AWKWARD)))
    frame.to_csv("<i>.csv", index=False)
    run("fit", "<i>.csv", "-t", "last", "--plain", "--k", 7, "--report", "report.html")
    return Path("report.html").resolve()


def test_the_page_is_whole_and_users_text_stays_text(awkward_page):
    page = awkward_page.read_text("utf-8")
    for heading in (
        "better than guessing",
        "Confusion matrix",
        "Which columns",
        "k = 7, as chosen",
        "was predicted as",
    ):
        assert heading in page
    assert not re.search("<script|<img src=x|<b>kind|<i>.csv|\x1b|https?:", page)
    assert "&lt;img src=x" in page
    assert {r"$\frac$", r"_東京\x1b"} <= set(texts_in_plots(page)[0])


def test_a_report_on_new_rows_leads_with_the_worst_miss(run, birds):
    frame = pd.read_csv(birds / "new.csv")
    frame.loc[2, "mass"], frame.loc[9, "mass"] = None, 9999
    frame.to_csv("new.csv", index=False)
    facts = run("evaluate", birds / "mass.nearwise", "new.csv", "--report", "out.html", "--json").json()
    page = Path("out.html").read_text("utf-8")
    assert f"<b>{facts['r2']:.3f}</b>" in page
    assert re.search("<h3>(.*?), but", page)[1] == "<b>Row 10</b> is <b>9,999</b>"


def test_evaluate_predicts_each_row_once_for_the_scores_and_the_report(run, birds, monkeypatch):
    assessed, assess = [], nearwise.AutoClassifier.assess
    monkeypatch.setattr(
        nearwise.AutoClassifier,
        "assess",
        lambda model, X, *rest: assessed.append(len(X)) or assess(model, X, *rest),
    )
    run("evaluate", birds / "kind.nearwise", birds / "new.csv", "--report", "out.html")
    assert assessed == [60]


def test_the_verdict_is_not_fooled(birds):
    frame = pd.read_csv(birds / "train.csv")
    noise = np.random.default_rng(0).permutation(frame["kind"])
    model = nearwise.AutoClassifier(1, plain=True).fit(frame[["wing", "tail"]], noise)
    assert "not clearly better than guessing" in report.render_report(model)
    assert "cannot judge the model" in report.render_report(model, frame, noise)


def test_three_rows_and_one_column_are_enough_for_a_page(run, write):
    run("fit", write("x,c\n1.5,a\n2.5,a\n9.5,b\n"), "-t", "c", "--plain", "--k", 1, "--report", "out.html")
    assert "too few rows" in Path("out.html").read_text("utf-8")


def test_plots_show_the_model_s_figures(birds):
    frame = pd.read_csv(birds / "new.csv")
    kind, mass = (nearwise.load(birds / f"{name}.nearwise") for name in ("kind", "mass"))
    counts = [
        int(text.get_text()) for text in report.plot_confusion(kind, frame, frame["kind"]).axes[0].texts
    ]
    assert counts == confusion_matrix(frame["kind"], kind.predict(frame)).ravel().tolist()
    dots = report.plot_predictions(mass, frame, frame["mass"]).axes[0].collections[0].get_offsets()
    assert sorted(map(tuple, dots)) == sorted(zip(frame["mass"], mass.predict(frame)))
    assert dict(report.plot_k_scores(kind).axes[0].lines[0].get_xydata()) == kind.k_scores_
    figure = Figure()
    assert report.plot_importances(kind, ax=figure.subplots()) is figure
    assert figure.axes[0].patches[0].get_width() == kind.feature_importances_.max()
    with pytest.raises(ValueError, match="needs a classifier"):
        report.plot_confusion(mass)
    with pytest.raises(ValueError, match="fitted AutoClassifier"):
        report.plot_k_scores(nearwise.KNeighborsClassifier())


def test_regions_of_two_columns_are_the_model_s_own(birds):
    frame = pd.read_csv(birds / "train.csv")
    model = nearwise.AutoRegressor(5, plain=True).fit(frame[["wing", "tail"]], frame["mass"])
    image = report.plot_regions(model).axes[0].images[0]
    left, right, bottom, top = image.get_extent()
    corners = pd.DataFrame({"wing": [left, right], "tail": [top, bottom]})
    assert image.get_array()[[-1, 0], [0, -1]].tolist() == pytest.approx(model.predict(corners))
    assert Plane(model).ks() == [1, 5, 76]


def headlines(page):
    return [html.unescape(each) for each in re.findall("<h2>(.*?)</h2>", page)]


def rare_table(count, seed, strength):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, 3))
    return X, np.where(strength * X[:, 0] + rng.normal(size=count) > 1.6 * np.hypot(strength, 1), "yes", "no")


def test_with_a_rare_class_the_page_leads_with_finds_misses_and_false_alarms():
    model, (X, y) = nearwise.AutoClassifier(9, plain=True).fit(*rare_table(900, 0, 4)), rare_table(900, 1, 4)
    (_, alarms), (missed, found) = confusion_matrix(y, model.predict(X))
    assert min(alarms, missed, found) > 1
    page = report.render_report(model, X, y)
    assert headlines(page)[0] == (
        f"It finds {found} of {found + missed} rows of 'yes', "
        f"misses {missed}, and raises {alarms} false alarms."
    )
    assert re.search("Balanced accuracy</dt>.*?<small>against 50.0%", page)
    assert "Can the probabilities be trusted?" in headlines(page)
    assert all(line in html.unescape(page) for line in words.estimate(model).splitlines())


@pytest.mark.parametrize(
    ("strength", "expected"), [(0.6, "It ranks rows usefully"), (0, "not clearly better")]
)
def test_the_verdict_judges_ranking(strength, expected):
    model = nearwise.AutoClassifier(100, plain=True).fit(*rare_table(2000, 0, strength))
    page = report.render_report(model, *rare_table(2000, 1, strength))
    assert expected in headlines(page)[1]
    assert ("a lift of" in page) == ("It ranks rows" in page) == bool(strength)


def test_a_regression_page_leads_with_the_typical_miss(birds):
    frame, model = pd.read_csv(birds / "new.csv"), nearwise.load(birds / "mass.nearwise")
    misses = np.sort(np.abs(model.predict(frame) - frame["mass"]))
    assert headlines(report.render_report(model, frame, frame["mass"]))[0] == (
        f"It typically misses by {np.median(misses):.2f}, "
        f"and nine in ten predictions are within {misses[53]:.2f}."
    )


def shares_of(mistake):
    """Each line of a mistake's vote, by heading, with its share as a number."""
    lines = [dict(zip(mistake.table.headings, line)) for line in mistake.table.lines[1:]]
    return [(line, float(line["share"].removesuffix("%")) / 100) for line in lines]


@pytest.mark.parametrize("is_held_out", [False, True])
@pytest.mark.parametrize("settings", [{"n_neighbors": 60, "weights": "distance", "plain": True}, {}])
def test_the_mistakes_are_the_worst_and_their_votes_add_up(settings, is_held_out):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 2))
    y = np.digitize(X[:, 0] + rng.normal(size=1200), [-1, 0, 1])
    model = nearwise.AutoClassifier(**settings).fit(X[600:], y[600:])
    if is_held_out:
        held = model.held_out_
        y, probabilities, places = held.targets, held.probabilities, held.positions.tolist()
        mistakes = worst_mistakes(Predictions.of(model))
    else:
        y, probabilities, places = y[:600], model.predict_proba(X[:600]), range(600)
        mistakes = worst_mistakes(Predictions.of(model, X[:600], y))
    rows = [places.index(int(each.name.removeprefix("Row ")) - 1) for each in mistakes]
    assert probabilities[rows, y[rows]] == pytest.approx(np.sort(probabilities[np.arange(len(y)), y])[:5])
    for row, mistake in zip(rows, mistakes):
        assert sum(share for _, share in shares_of(mistake)) == pytest.approx(1, abs=0.006)
        assert settings or any(line["row"] == "all training rows" for line, _ in shares_of(mistake))
        for label in (mistake.predicted, mistake.actual):
            votes = sum(share for line, share in shares_of(mistake) if line["target"] == label)
            assert votes == pytest.approx(probabilities[row, int(label)], abs=0.004)
            assert f"{probabilities[row, int(label)]:.1%} to {label}" in mistake.detail


@pytest.mark.parametrize("is_held_out", [False, True])
@pytest.mark.parametrize("adjust", [False, True])
def test_a_missed_number_is_the_mean_of_its_table(adjust, is_held_out):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    y = 5 * X[:, 0] + rng.normal(size=300)
    model = nearwise.AutoRegressor(20, plain=True, adjust=adjust).fit(X[:200], y[:200])
    mistakes = worst_mistakes(
        Predictions.of(model) if is_held_out else Predictions.of(model, X[200:], y[200:])
    )
    assert len(mistakes) == 5
    for mistake in mistakes:
        mean = sum(
            share * float(line["adjusted" if adjust else "target"]) for line, share in shares_of(mistake)
        )
        assert mean == pytest.approx(float(mistake.predicted), abs=0.02)


def test_the_page_follows_the_model_s_positive_class_and_threshold():
    model = nearwise.AutoClassifier(15, plain=True, positive="no", threshold=0.7).fit(*rare_table(600, 0, 2))
    held, page = model.held_out_, html.unescape(report.render_report(model))
    is_positive = held.targets == "no"
    assert (
        f"It finds {(held.predictions[is_positive] == 'no').sum()} of {is_positive.sum()} rows of 'no'"
        in page
    )
    assert "threshold for predicting 'no' is a probability of 70%" in page
    assert f"<b>{average_precision_score(is_positive, held.probabilities[:, 0]):.3f}</b>" in page


def test_the_page_says_which_kind_of_row_it_scored():
    rng = np.random.default_rng(0)
    patients = np.repeat(np.arange(60), 8)
    frame = pd.DataFrame(rng.normal(size=(60, 3))[patients] + rng.normal(0, 0.05, (480, 3)), columns=[*"abc"])
    frame["patient"] = patients
    model = nearwise.AutoRegressor().fit(frame, rng.normal(size=60)[patients], groups="patient")
    page = html.unescape(report.render_report(model))
    assert "rows of a new 'patient', each held out" in page
    assert words.estimate(model) in page
    assert "not clearly better than guessing" in page


def test_luck_on_a_few_groups_is_not_taken_for_skill():
    patients, claims = np.repeat(np.arange(30), 30), 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(30, 3))[patients] + rng.normal(0, 0.02, (900, 3))
        y = rng.permutation(30)[patients] % 2
        model = nearwise.AutoClassifier(3, plain=True).fit(X, y, groups=patients)
        claims += judge(Predictions.of(model)).headlines != ["The model is not clearly better than guessing."]
    assert claims <= 1


def test_the_bars_are_shares_of_a_total(birds):
    model = nearwise.load(birds / "mass.nearwise")
    assert sum(bar.get_width() for bar in report.plot_importances(model).axes[0].patches) == pytest.approx(1)
    page = report.render_report(model)
    assert "share of the total" in page
    assert "No column stood out" not in page
    model.feature_importances_ = np.full(len(model.columns_), 1 / len(model.columns_))
    assert "No column stood out" in report.render_report(model)


def test_the_calibration_plot_shows_the_bins(birds):
    model, (X, y) = nearwise.AutoClassifier(7, plain=True).fit(*rare_table(900, 0, 2)), rare_table(900, 1, 2)
    observed, said = calibration_curve(y == "yes", model.predict_proba(X)[:, 1], n_bins=10)
    dots = report.plot_calibration(model, X, y).axes[0].collections[0].get_offsets()
    np.testing.assert_allclose(dots, np.column_stack([said, observed]))
    with pytest.raises(ValueError, match="needs a classifier"):
        report.plot_calibration(nearwise.load(birds / "mass.nearwise"))


@pytest.mark.parametrize("name", report.__all__)
def test_docstrings_name_the_parameters_and_their_examples_hold(name):
    public = getattr(report, name)
    assert "Parameters" in public.__doc__
    for example in doctest.DocTestFinder().find(public, globs={name: public}):
        assert not doctest.DocTestRunner().run(example).failed
