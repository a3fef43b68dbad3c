"""Saving and loading: whole models come back, and anything else is a ValueError."""

import json
import os
import random
import resource
import signal
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import RepeatedKFold

import nearwise as nw
from nearwise.runtime.arrays import is_mapped
from nearwise.storage import file

ROWS = np.random.default_rng(0).normal(size=(40, 3))
FRAME = pd.DataFrame(ROWS, columns=["a", "b", "é"])
LABELS = np.where(ROWS[:, 0] > 0, "high", "low")
WEIGHTS = np.arange(40) % 4
SAVED = Path(__file__).parent / "saved"


def answers(model, queries):
    methods = ("predict", "predict_proba", "kneighbors", "kneighbors_graph", "radius_neighbors_graph")
    results = [
        getattr(model, name)(each) for name in methods if hasattr(model, name) for each in (queries, None)
    ]
    return [result.toarray() if sparse.issparse(result) else result for result in results]


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (nw.KNeighborsClassifier(3, class_weight={"low": 2.5}, p=np.inf), (FRAME, LABELS, WEIGHTS)),
        (nw.KNeighborsClassifier(metric_params={"w": [1, 0, 2]}), (ROWS, np.c_[LABELS, LABELS[::-1]])),
        (
            nw.KNeighborsRegressor(weights="gaussian", statistic=0.3),
            (sparse.csr_matrix(ROWS), ROWS[:, :2], WEIGHTS),
        ),
        (nw.KNeighborsRegressor(metric="precomputed"), (np.abs(ROWS @ ROWS.T), ROWS[:, 0], WEIGHTS)),
        (nw.RadiusNeighborsClassifier(outlier_label="low"), (ROWS.astype("f4"), LABELS)),
        (
            nw.RadiusNeighborsRegressor(9, metric="mahalanobis", metric_params={"V": np.eye(3)}),
            (ROWS, ROWS[:, 0]),
        ),
        (nw.NearestNeighbors(metric="canberra"), (FRAME,)),
        (nw.KNeighborsTransformer(), (ROWS,)),
        (nw.RadiusNeighborsTransformer(), (ROWS,)),
        (
            nw.KNeighborsClassifierCV(range(1, 9, 2), cv=RepeatedKFold(n_splits=2, n_repeats=2)),
            (FRAME, LABELS),
        ),
        (nw.KNeighborsRegressorCV(cv=None, scoring="neg_mean_absolute_error"), (ROWS, ROWS[:, 0])),
    ],
)
def test_estimators_come_back_whole(model, data, tmp_path):
    model.fit(*data).save(tmp_path / "model")
    loaded = nw.load(tmp_path / "model")
    assert (type(loaded), repr(loaded)) == (type(model), repr(model))
    np.testing.assert_equal(answers(loaded, data[0]), answers(model, data[0]))
    for name in (name for name in vars(model) if name.endswith("_") and name[0] != "_"):
        np.testing.assert_equal(getattr(loaded, name), getattr(model, name))


def test_an_index_keeps_its_ids(tmp_path):
    index = nw.Index(ROWS, "minkowski", p=3, algorithm="ball_tree")
    index.remove([0, 39])
    index.save(tmp_path / "index")
    loaded = nw.load(tmp_path / "index")
    assert_array_equal(loaded.query(ROWS, 4), index.query(ROWS, 4))
    assert loaded.add(ROWS[:1]).tolist() == [40]


def test_announced_classes_are_kept(tmp_path):
    nw.KNeighborsClassifier(1).partial_fit([[0]], [5], classes=[3, 5]).save(tmp_path / "model")
    assert nw.load(tmp_path / "model").predict_proba([[0]]).tolist() == [[0, 1]]


def test_every_model_is_written_in_the_newest_format(tmp_path):
    nw.KNeighborsClassifier().fit(FRAME, LABELS).save(tmp_path / "model")
    with safetensors.safe_open(tmp_path / "model", "numpy") as saved:
        assert saved.metadata()["version"] == str(file.VERSION)
        assert "model" not in saved.metadata()


@pytest.mark.slow
def test_more_text_than_safetensors_takes_in_a_header(tmp_path):
    labels = np.array(['"' * 13_000_000 + end for end in "ab"], object)  # each quote is escaped twice
    nw.KNeighborsClassifier(1).fit([[0], [1]], labels).save(tmp_path / "model")
    assert nw.load(tmp_path / "model").classes_.tolist() == labels.tolist()


@pytest.mark.parametrize("version", [1, 2])
def test_an_index_of_each_version_still_opens(version):
    index = nw.load(SAVED / f"index-v{version}.nearwise")  # rows 0, 5 and 9, with the first removed
    assert_array_equal(index.query([[1]], 2), ([[4, 8]], [[1, 2]]))


def test_estimators_of_version_1_still_open():
    model = nw.load(SAVED / "classifier-v1.nearwise")  # x = 0, 1, 2; y = a, b, b; weights 5, 1, 1
    assert_allclose(model.predict_proba(pd.DataFrame({"x": [0]})), [[5 / 7, 2 / 7]])
    chosen = nw.load(SAVED / "regressor-cv-v1.nearwise")  # y = x = 0 to 9
    assert (chosen.n_neighbors_, chosen.predict([[3.4]])) == (2, 3.5)


@pytest.mark.parametrize("settings", [{"weights": np.exp}, {"metric": lambda a, b: 0.0}])
def test_a_callable_is_refused_and_the_old_file_stays(settings, tmp_path):
    (tmp_path / "model").write_text("old")
    with pytest.raises(ValueError, match="holds the callable"):
        nw.KNeighborsClassifier(**settings).fit(ROWS, LABELS).save(tmp_path / "model")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "model").write_text("old")
    index, limits = nw.Index(np.zeros((900, 900))), resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN  # so the write fails, as on a full disk
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        with pytest.raises(OSError, match="Cannot write"):
            index.save(tmp_path / "model")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_saving_keeps_a_files_permissions(tmp_path):
    for mode in (0o600, 0o664):
        (tmp_path / "model").touch()
        os.chmod(tmp_path / "model", mode)
        nw.Index(ROWS).save(tmp_path / "model")
        assert (tmp_path / "model").stat().st_mode & 0o777 == mode


def test_every_truncation_and_changed_byte_is_noticed(tmp_path):
    whole, path = (SAVED / "classifier-v1.nearwise").read_bytes(), tmp_path / "damaged"
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match=r"truncated|altered"):
                nw.load(path)


def test_a_newer_file_says_so(tmp_path):
    safetensors.numpy.save_file({}, tmp_path / "index", {"format": "nearwise", "version": "99"})
    with pytest.raises(ValueError, match="version 99, from a newer nearwise"):
        nw.load(tmp_path / "index")


def _scrambled(form, chance):
    if chance.random() < 0.02:
        return chance.choice(
            [None, -1, 10**30, 2.5, "x", [], {"array": "0"}, {"range": [0, 10**18, 1]}, {"float": "nan"}]
        )
    if isinstance(form, dict):
        return {key: _scrambled(value, chance) for key, value in form.items()}
    return [_scrambled(item, chance) for item in form] if isinstance(form, list) else form


@pytest.mark.parametrize("name", ["index", "classifier", "regressor-cv"])
def test_nonsense_under_a_valid_checksum_is_refused_or_harmless(name, tmp_path):
    with safetensors.safe_open(SAVED / f"{name}-v1.nearwise", "numpy") as saved:
        metadata = saved.metadata()
    arrays, chance, refused = safetensors.numpy.load_file(SAVED / f"{name}-v1.nearwise"), random.Random(0), 0
    for _ in range(300):
        description = json.dumps(_scrambled(json.loads(metadata["model"]), chance))
        forged = metadata | {"model": description, "sha256": file._checksum(description, arrays)}
        safetensors.numpy.save_file(arrays, tmp_path / "forged", forged)
        try:
            model = nw.load(tmp_path / "forged")
            model.query([[1]]) if name == "index" else model.predict(
                pd.DataFrame({"x": [1]}) if name == "classifier" else [[1]]
            )
        except ValueError:
            refused += 1
    assert 50 < refused < 300


@pytest.mark.skipif(not os.path.exists("/proc/self/maps"), reason="needs to see what is mapped")
def test_a_mapped_model_is_saved_to_its_own_path_on_windows(tmp_path, monkeypatch):
    """A stand-in for Windows, which refuses to replace a file that is mapped."""

    def replace(source, target):
        if str(target) in Path("/proc/self/maps").read_text():
            raise PermissionError(target)
        os.replace(source, target)

    nw.Index(np.eye(50)).save(path := tmp_path / "index")
    monkeypatch.setattr(file, "_LARGEST_READ", 1000)
    monkeypatch.setattr(Path, "replace", replace)
    with monkeypatch.context() as patch:
        patch.setattr("sys.platform", "win32")
        index = nw.load(path)
    assert is_mapped(index._store.snapshot.rows)
    index.save(path)
    assert nw.load(path).query(np.eye(50)[7:8])[1] == 7


def test_saving_mapped_rows_makes_no_copy(tmp_path):
    np.save(tmp_path / "rows.npy", np.random.default_rng(0).normal(size=(50_000, 32)))
    index = nw.Index(np.load(tmp_path / "rows.npy", mmap_mode="r"))
    tracemalloc.start()
    try:
        index.save(tmp_path / "index")
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()
    # Earlier releases of safetensors do make one.
    assert '"safetensors>=0.8"' in (Path(__file__).parents[2] / "pyproject.toml").read_text()
