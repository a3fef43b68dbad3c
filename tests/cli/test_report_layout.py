"""The page in a real browser: nothing is cut off on a phone, on a desk or on paper."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest

import nearwise
from nearwise import report

pytestmark = pytest.mark.slow

MARKUP = '"><img src=x onerror=document.title=1>'
A4_LESS_MARGINS = 718  # CSS pixels
VIEWS = {"phone": (375, "screen"), "desk": (1280, "screen"), "print": (A4_LESS_MARGINS, "print")}

# Text that leaves its cell, its section or the window, is hidden, or is a number on two lines.
CLIPPED_TEXT = r"""
const faults = [], width = document.documentElement.clientWidth;
const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
while (walker.nextNode()) {
  const node = walker.currentNode, text = node.data.trim(), parent = node.parentElement;
  if (!text || parent.closest("thead")?.checkVisibility() === false) continue;
  const range = document.createRange();
  range.selectNodeContents(node);
  const lines = [...range.getClientRects()];
  if (!parent.checkVisibility() || !lines.length) faults.push("hidden: " + text);
  if (lines.length > 1 && /^[-\d.,%]+$/.test(text) && /\d/.test(text)) faults.push("broken: " + text);
  for (let box = parent; box; box = box.parentElement) {
    const {left, right} = box.getBoundingClientRect();
    if (lines.some(line => line.left < Math.max(left, 0) - 1 || line.right > Math.min(right, width) + 1)) {
      faults.push("cut off: " + text);
      break;
    }
  }
}
return faults;
"""
# The browser draws the plots' text in its own fonts, so only it can tell whether that fits.
CLIPPED_LABELS = """
const faults = [], holder = document.body.appendChild(document.createElement("div"));
for (const image of document.images) {
  const bytes = Uint8Array.from(atob(image.src.split(",")[1]), each => each.charCodeAt(0));
  holder.innerHTML = new TextDecoder().decode(bytes);
  const edge = holder.querySelector("svg").getBoundingClientRect();
  for (const text of holder.querySelectorAll("text")) {
    const box = text.getBoundingClientRect();
    const over = [edge.left - box.left, box.right - edge.right, edge.top - box.top, box.bottom - edge.bottom];
    if (Math.max(...over) > 2) faults.push(text.textContent);
  }
}
holder.remove();
return faults;
"""


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """Reports with long names and wide numbers."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("pages")
    names = [f"{word}_measured_at_the_time_of_the_first_visit" for word in ("income", "debt", "WEALTH")]
    frame = pd.DataFrame(rng.normal(size=(400, 3)) * [1e9, 1e-7, -1e14], columns=names)
    frame["東京都の世帯あたりの年間の平均の収入と支出の差額について"] = rng.normal(size=400)
    frame["district"] = rng.choice(["Llanfairpwllgwyngyllgogerychwyrndrobwllllantysiliogogogoch", "Ely"], 400)
    signal = frame[names[0]] / 1e9 + frame.iloc[:, 3] + rng.normal(0, 0.7, 400)
    frame["customer_id"] = [f"{rng.integers(2**62):x}-{at:016}" for at in range(400)]
    labels = np.array(["kept_the_subscription_for_another_whole_year", MARKUP, "W" * 30])
    targets = {
        "rare": (nearwise.AutoClassifier(7, plain=True), labels[(signal > 1.8) * 1]),
        "three": (nearwise.AutoClassifier(7, plain=True), labels[np.digitize(signal, [-1, 1])]),
        "amount": (nearwise.AutoRegressor(9, plain=True, adjust=True), signal * 1e12),
    }
    for name, (model, values) in targets.items():
        y = pd.Series(np.asarray(values), name="<b>what_became_of_the_customer_within_a_year_of_signing")
        model.set_params(id_column="customer_id").fit(frame[:300], y[:300])
        report.write_report(model, folder / f"{name}.html", frame[300:], y[300:], source="long_" * 20)
    return folder


@pytest.fixture(scope="module")
def browser():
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
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


def show(browser, path, view):
    width, media = VIEWS[view]
    screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": view == "phone"}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": media})
    browser.get(path.as_uri())
    # On a screen the reader can open what is folded. On paper it must show although it is closed.
    browser.execute_script("document.querySelector('details').open = arguments[0]", media == "screen")


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("page", ["rare", "three", "amount"])
def test_nothing_is_cut_off(browser, pages, page, view):
    show(browser, pages / f"{page}.html", view)
    assert len(browser.find_elements("css selector", ".mistake")) == 5
    assert browser.execute_script(CLIPPED_TEXT) == []
    assert browser.execute_script("return document.documentElement.scrollWidth") <= VIEWS[view][0]


@pytest.mark.parametrize("page", ["rare", "three", "amount"])
def test_labels_stay_within_their_plots(browser, pages, page):
    show(browser, pages / f"{page}.html", "desk")
    assert browser.execute_script(CLIPPED_LABELS) == []


def test_clipped_text_would_be_noticed(browser, pages):
    show(browser, pages / "amount.html", "phone")
    browser.execute_script("for (const table of document.querySelectorAll('table')) table.className = ''")
    assert any(fault.startswith("cut off") for fault in browser.execute_script(CLIPPED_TEXT))


def test_print_keeps_the_recall_table(browser, pages):
    show(browser, pages / "rare.html", "print")
    table = browser.find_element("xpath", "//table[.//th[text()='recall']]")
    assert MARKUP in table.text
    assert table.text.count("%") == 6


@pytest.mark.parametrize("view", ["phone", "desk"])
def test_the_page_draws_its_plots_and_fetches_and_runs_nothing(browser, pages, view):
    browser.get_log("browser")  # reading empties it
    show(browser, pages / "three.html", view)
    assert browser.title.startswith("Predicting <b>what")
    images = browser.execute_script("return [...document.images].map(i => [i.naturalWidth, i.width])")
    assert len(images) >= 5
    assert all(drawn > 0 and shown >= 280 for drawn, shown in images)
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.get_log("browser") == []
