"""Rules that hold for the project as a whole."""

import ast
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import nearwise
from support.docstrings import assert_examples_hold, undocumented_members

SOURCE = Path(nearwise.__file__).parent
# Each imports only from those before it.
LAYERS = ["runtime", "metrics", "storage", "search", "voting", "tables", "tables.io", "evaluation"]
LAYERS += ["estimators", "auto", "distributed", "report", "cli"]
EXTRAS = ("dask", "faiss", "torch")


def nodes_of(path):
    return list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))


def layer_of(module):
    """The innermost layer that a module is in, or None for `nearwise` itself."""
    return max(
        (each for each in LAYERS if f"{module}.".startswith(f"nearwise.{each}.")), key=len, default=None
    )


def names_taken(path):
    """Each module of nearwise that a file imports from, with the name that it takes."""
    for node in nodes_of(path):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("nearwise"):
            yield from ((node.module, each.name) for each in node.names)
        elif isinstance(node, ast.Import):
            ours = [(each.name, each.asname) for each in node.names if each.name.startswith("nearwise")]
            assert ours in ([], [("nearwise", None)]), (
                f"{path} imports nearwise in a way that is not followed"
            )
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "nearwise":
            yield "nearwise", node.attr


def test_each_package_takes_only_the_exports_of_those_before_it():
    crossings = 0
    for path in SOURCE.glob("*/**/*.py"):
        own = layer_of(".".join(path.relative_to(SOURCE.parent).with_suffix("").parts))
        for module, name in names_taken(path):
            if module == "nearwise" and name != "__version__":
                module, name = (
                    (f"nearwise.{name}", None)
                    if name in LAYERS
                    else (f"nearwise.{nearwise._HOMES[name]}", name)
                )
            if (other := layer_of(module)) not in (own, None):
                crossings += 1
                assert LAYERS.index(other) < LAYERS.index(own), f"{path} imports {module}"
                assert module == f"nearwise.{other}", f"{path} reaches into {module}"
                exported = {
                    each for _, each in names_taken(SOURCE.joinpath(*other.split("."), "__init__.py"))
                }
                assert name is None or name in exported, f"{module} does not export {name}"
    assert crossings > 100


def test_no_two_classes_share_a_name():
    paths = [
        path
        for path in SOURCE.rglob("*.py")
        if path.parent.name != "distributed" or path.stem not in ("index", "estimators")
    ]
    names = Counter(
        node.name.lstrip("_") for path in paths for node in nodes_of(path) if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []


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
    assert_examples_hold(getattr(nearwise, name))


@pytest.mark.parametrize("name", nearwise.__all__)
def test_public_methods_and_properties_have_docstrings(name):
    assert undocumented_members(getattr(nearwise, name)) == []
