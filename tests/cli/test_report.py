"""The page and its plots."""

import base64
import os
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import confusion_matrix

import nearwise
from nearwise import report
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


@pytest.mark.slow
@pytest.mark.parametrize("width", [1280, 360])
def test_in_a_browser(awkward_page, width):
    webdriver = pytest.importorskip("selenium.webdriver")
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in ("headless", "disable-gpu", "disable-background-networking", "disable-component-update"):
        options.add_argument(f"--{flag}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.add_experimental_option("mobileEmulation", {"deviceMetrics": {"width": width, "height": 800}})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        browser.get(awkward_page.as_uri())
        browser.find_element("tag name", "summary").click()
        assert browser.title == "Predicting <b>kind"
        assert MARKUP in browser.find_element("tag name", "details").text
        images = browser.execute_script("return [...document.images].map(i => [i.naturalWidth, i.width])")
        assert len(images) >= 5
        assert all(drawn > 0 and shown >= 280 for drawn, shown in images)
        assert browser.execute_script("return document.documentElement.scrollWidth") <= width
        assert browser.execute_script("return performance.getEntriesByType('resource')") == []
        assert browser.get_log("browser") == []
