"""Rules that hold for the project as a whole."""

import ast
import doctest
import re
import subprocess
import sys
from pathlib import Path

import pytest

import nearwise

ROOT = Path(__file__).parents[1]
SOURCE = Path(nearwise.__file__).parent
LAYERS = [
    "runtime",
    "metrics",
    "storage",
    "search",
    "voting",
    "tables",
    "estimators",
    "auto",
    "distributed",
    "report",
    "cli",
]
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md")])
EXTRAS = ("dask", "faiss", "torch")


def test_each_layer_imports_only_from_those_below():
    for path in SOURCE.glob("*/**/*.py"):
        layer = LAYERS.index(path.relative_to(SOURCE).parts[0])
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("nearwise."):
                assert LAYERS.index(node.module.split(".")[1]) <= layer, f"{path} imports {node.module}"


def test_importing_is_lazy_and_loads_no_extra():
    program = f"""
import sys, nearwise
assert "numpy" not in sys.modules
nearwise.Index
assert "sklearn" not in sys.modules
from nearwise import *
assert not set({EXTRAS}) & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("name", nearwise.__all__)
def test_public_names_have_docstrings_whose_examples_hold(name):
    public = getattr(nearwise, name)
    assert public.__doc__
    for example in doctest.DocTestFinder().find(public, globs={name: public}):
        assert not doctest.DocTestRunner().run(example).failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_in_the_docs_run(page, tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    if blocks:
        subprocess.run([sys.executable, "-c", "\n".join(blocks)], cwd=tmp_path, check=True)
