"""Installed as a user would, away from the checkout. The dependencies are those of the tests."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]

pytestmark = pytest.mark.slow


@pytest.fixture
def site(tmp_path, monkeypatch):
    """The folder to install into. The test works in another."""
    monkeypatch.chdir(tmp_path)
    rows = [f"{at % 2 * 10 + at / 100},{'ab'[at % 2]}\n" for at in range(40)]
    Path("train.csv").write_text("size,kind\n" + "".join(rows))
    Path("new.csv").write_text("size\n11\n1\n")
    return tmp_path / "site"


def install(source, site):
    subprocess.run([*PIP, "install", "--no-deps", "--no-compile", "--target", site, source], check=True)


def run_main_job(site, **settings):
    """Fits, reports and predicts, and returns the messages of the fit."""
    inherited = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
    settings = inherited | {"PYTHONPATH": str(site)} | settings

    def run(*command):
        done = subprocess.run(command, env=settings, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    assert run(sys.executable, "-c", "import nearwise; print(nearwise.__file__)").stdout.startswith(str(site))
    fitted = run(site / "bin/nearwise", "fit", "train.csv", "-t", "kind", "--plain", "--report", "out.html")
    assert "better than guessing" in Path("out.html").read_text("utf-8")
    predicted = run(site / "bin/nearwise", "predict", "train.nearwise", "new.csv").stdout
    assert [line.split(",")[1] for line in predicted.splitlines()] == ["prediction", "b", "a"]
    return fitted.stderr


def test_from_a_wheel_with_nowhere_to_write(site):
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", "dist", ROOT], check=True)
    install(*Path("dist").glob("*.whl"), site)
    # Files in the way of the folders stop even the superuser.
    for package in site.rglob("__init__.py"):
        package.with_name("__pycache__").touch()
    assert "set NUMBA_CACHE_DIR" in run_main_job(site, HOME=os.path.abspath("train.csv"))
    assert not list(Path().rglob("*.nbc"))


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a clone")
def test_from_a_git_url(site):
    install(f"git+{ROOT.as_uri()}", site)
    assert "kept for next time" in run_main_job(site)
    assert list(site.rglob("*.nbc"))
