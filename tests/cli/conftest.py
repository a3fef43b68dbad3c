import csv
import io
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

from nearwise.cli.app import app


class Result(NamedTuple):
    code: int
    out: str
    err: str

    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))

    def json(self):
        return json.loads(self.out)


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Makes a file in the test's own working folder, and returns its name."""
    monkeypatch.chdir(tmp_path)

    def write(content, name="table.csv"):
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write


@pytest.fixture
def run(write, capfd):
    """Runs a command in this process. It must succeed, unless `fails`."""

    def run(*arguments, fails=False):
        with pytest.raises(SystemExit) as ending:
            app([str(argument) for argument in arguments], prog_name="nearwise")
        result = Result(ending.value.code, *capfd.readouterr())
        assert bool(result.code) == fails, result
        return result

    return run


def make_birds(count, seed):
    """Three kinds of bird that overlap a little, with a column of every type."""
    rng = np.random.default_rng(seed)
    kind = np.arange(count) % 3
    wing = (20 + 4 * kind + rng.normal(0, 1.6, count)).round(1)
    return pl.DataFrame(
        {
            "ring": [f"R{seed}-{at:04}" for at in range(count)],
            "wing": wing,
            "tail": (10 + 3 * (kind == 1) + rng.normal(0, 1.2, count)).round(2),
            "site": rng.choice(["North", "South", "Café"], count),
            "seen": np.datetime64("2024-01-13") + rng.integers(0, 200, count),
            "mass": (50 * wing + rng.normal(0, 40, count)).round(),
            "kind": np.array(["finch", "robin", "wren"])[kind],
        }
    )


@pytest.fixture(scope="session")
def birds(tmp_path_factory):
    """A folder with train.csv, new.csv, and the models kind.nearwise and mass.nearwise."""
    folder = tmp_path_factory.mktemp("birds")
    make_birds(150, 1).write_csv(folder / "train.csv")
    make_birds(60, 2).write_csv(folder / "new.csv")
    for target in ("kind", "mass"):
        model = folder / f"{target}.nearwise"
        app(
            ["fit", str(folder / "train.csv"), "-t", target, "--id", "ring", "-o", str(model)],
            standalone_mode=False,
        )
    return folder
