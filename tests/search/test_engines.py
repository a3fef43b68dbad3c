"""Every engine gives the oracle's answer, and the same bits, on data made to hurt."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from nearwise import Index, KNeighborsClassifier
from nearwise.search import costs, driver, planner
from nearwise.search.engines import seeded
from nearwise.search.engines.flat import Flat
from support import oracle
from support.contract import all_in_order, assert_engines_agree
from support.hard_data import KINDS, metrics, rows_and_queries

ALGORITHMS = ("brute", "kd_tree", "ball_tree")
EUCLIDEAN = {"metric": "euclidean"}
ks = st.sampled_from([1, 2, 5, 17, 40, 200, 3000])


@pytest.mark.parametrize(
    ("dtype", "names"),
    [
        (np.float64, ["euclidean", "cosine", "seuclidean", "sqeuclidean"]),
        (np.float64, ["manhattan", "chebyshev", "minkowski", "hamming"]),
        (np.float32, ["euclidean", "cosine", "seuclidean"]),
        (np.uint8, ["euclidean", "cosine"]),
        pytest.param(np.float32, ["manhattan", "chebyshev", "minkowski", "hamming"], marks=pytest.mark.slow),
        pytest.param(np.uint8, ["manhattan", "chebyshev", "minkowski", "hamming"], marks=pytest.mark.slow),
    ],
)
@given(data=st.data(), k=ks)
def test_engines_agree_with_the_oracle(dtype, names, data, k):
    rows, queries = data.draw(rows_and_queries(dtype))
    metric = data.draw(metrics(rows.shape[1], names))
    assume(metric["metric"] != "sqeuclidean" or 1e-100 < np.abs(queries).max() < 1e100)
    assert_engines_agree(rows, queries, metric, k, ALGORITHMS)


@pytest.mark.parametrize(("name", "columns"), [("haversine", (2,)), ("mahalanobis", (1, 3, 13))])
@given(data=st.data(), k=ks)
def test_metrics_with_derived_points(name, columns, data, k):
    rows, queries = data.draw(rows_and_queries(columns=columns))
    if name == "haversine":  # many rows end up at a pole, or a whole turn away
        rows, queries = (
            each.clip([-np.pi / 2, -2 * np.pi], [np.pi / 2, 2 * np.pi]) for each in (rows, queries)
        )
    assert_engines_agree(rows, queries, data.draw(metrics(rows.shape[1], [name])), k, ALGORITHMS)


@given(data=st.data(), k=ks, stripes=st.sampled_from([1, 3]))
def test_unbuilt_engine_and_stripes(data, k, stripes):
    rows, queries = data.draw(rows_and_queries(data.draw(st.sampled_from([np.float64, np.float32]))))
    names = ["euclidean", "cosine"] + ["manhattan", "chebyshev", "hamming"] * (rows.dtype == np.float64)
    metric = data.draw(metrics(rows.shape[1], names))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(costs, "FLAT_SETUP", -1e30)
        patch.setattr(driver, "count_stripes", lambda *_: stripes)
        assert_engines_agree(rows, queries, metric, k, ["auto", "brute"], n_jobs=2)


@given(data=st.data(), k=ks, stripes=st.sampled_from([1, 3]))
def test_the_flat_engine(data, k, stripes):
    """The planner picks it only for some sizes, so here it is handed over, and seen to run."""
    rows, queries = data.draw(rows_and_queries(data.draw(st.sampled_from([np.float64, np.float32]))))
    metric = data.draw(metrics(rows.shape[1], ["euclidean", "cosine", "manhattan"]))
    distances, ids = all_in_order(rows, queries, metric)
    with (
        pytest.MonkeyPatch.context() as patch,
        mock.patch.object(Flat, "search", autospec=True, side_effect=Flat.search) as search,
    ):
        patch.setattr(
            planner.Planner, "_unbuilt_engine", lambda self, *_: Flat(self._get_space(1), self._members)
        )
        patch.setattr(driver, "count_stripes", lambda *_: stripes)
        found = Index(rows, **metric, n_jobs=2).query(queries, min(k, len(rows)))
    assert search.called
    assert_array_equal(found, (distances[:, :k], ids[:, :k]))


def test_a_small_batch_gets_the_flat_engine():
    rows = np.random.default_rng(0).normal(size=(50_000, 20))
    with mock.patch.object(Flat, "search", autospec=True, side_effect=Flat.search) as search:
        assert_array_equal(Index(rows).query(rows[:16])[1][:, 0], np.arange(16))
    assert search.called


@pytest.mark.parametrize("kind", ["normal", "lattice", "heavy tails"])
@pytest.mark.parametrize("is_misled", [False, True])
def test_a_guess_at_the_kth_distance_changes_nothing(kind, is_misled, monkeypatch):
    if is_misled:  # about half of the guesses are then too low
        monkeypatch.setattr(seeded, "_DEVIATIONS", -0.5)
    values = KINDS[kind](np.random.default_rng(0), (4040, 8)) * 1.0
    rows, queries, labels = values[40:], values[:40], np.arange(4000) % 3
    assert_engines_agree(rows, queries, {"metric": "euclidean"}, 180, ["brute"])
    models = [KNeighborsClassifier(100, algorithm=each).fit(rows, labels) for each in ("brute", "kd_tree")]
    assert_array_equal(*(model.predict_proba(queries) for model in models))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["euclidean", "cosine"])
def test_screen_on_principal_axes(kind, name, monkeypatch):
    monkeypatch.setattr(planner.Planner, "_is_projection_due", lambda *_: True)
    monkeypatch.setattr(planner.projection, "_SAVING_THAT_PAYS", 1e9)  # project however little it helps
    values = np.asarray(KINDS[kind](np.random.default_rng(1), (4212, 100)), float)
    assert_engines_agree(values[12:], values[:18], {"metric": name}, 5, ["brute"])


def test_wide_rows_are_projected_once_the_queries_pay_for_it():
    values = KINDS["low rank"](np.random.default_rng(0), (14_000, 128))
    index = Index(values[:8000], algorithm="brute")
    before = index.query(values[-20:], 3)
    assert index._store.snapshot.engines(0, 3, 1)[0].space.columns == 128
    after = index.query(values, 3)
    assert index._store.snapshot.engines(0, 3, 1)[0].space.columns == 32
    assert_array_equal(after[0][-20:], before[0])
    assert_array_equal(after[1][-20:], before[1])


@pytest.mark.parametrize("name", ["euclidean", "manhattan", "chebyshev", "hamming", "cosine"])
@pytest.mark.parametrize("kind", ["normal", "corners"])
def test_a_hundred_thousand_columns(name, kind):
    values = np.asarray(KINDS[kind](np.random.default_rng(0), (40, 100_000)), float)
    assert_engines_agree(values[2:], values[:3], {"metric": name}, 3, ALGORITHMS)


@pytest.mark.parametrize("name", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("algorithm", ["auto", *ALGORITHMS])
def test_equal_distances_are_ordered_by_id(name, algorithm):
    values = np.random.default_rng(0).integers(5, size=(2050, 4)).astype(float)
    found = Index(values[50:], name, algorithm=algorithm).query(values[:50], 30)
    assert_array_equal(found, oracle.nearest(values[50:], values[:50], 30, metric=name))


@pytest.mark.parametrize("algorithm", ["auto", *ALGORITHMS])
def test_batch_size_and_threads_change_nothing(algorithm):
    values = KINDS["heavy tails"](np.random.default_rng(0), (43_000, 6))
    rows, queries = values[3000:], values[:3000]
    whole = Index(rows, algorithm="kd_tree", n_jobs=1).query(queries, 7)
    index = Index(rows, algorithm=algorithm, n_jobs=5)
    for some in (slice(0, 1), slice(1, 40), slice(None)):
        assert_array_equal(index.query(queries[some], 7), (whole[0][some], whole[1][some]))


@pytest.mark.parametrize(
    ("kind", "columns", "queries", "engine"),
    [
        ("normal", 30, 1, "scan"),
        ("normal", 3, 2000, "kd_tree"),
        ("normal", 30, 2000, "brute"),
        ("low rank", 30, 2000, "kd_tree"),
    ],
)
def test_auto_goes_by_the_data_and_the_batch(kind, columns, queries, engine):
    rows = KINDS[kind](np.random.default_rng(0), (100_000, columns))
    index = Index(rows)
    index.query(rows[:queries], 5)
    assert index.engine == engine


@pytest.mark.parametrize(("columns", "k", "engine"), [(3, 1, "scan"), (3, 30, "kd_tree"), (12, 30, "brute")])
def test_auto_goes_by_k_on_a_small_table(columns, k, engine):
    rows = np.random.default_rng(0).normal(size=(2000, columns))
    index = Index(rows)
    index.query(rows[:500], k)
    assert index.engine == engine


def test_auto_builds_once_single_queries_add_up():
    rows = np.random.default_rng(0).normal(size=(20_000, 3))
    index = Index(rows)
    for row in rows[:100]:
        index.query([row])
    assert index.engine == "kd_tree"


def test_outliers_do_not_multiply_the_blocks():
    rows = np.random.default_rng(0).standard_t(1.5, (60_000, 24))
    index = Index(rows, algorithm="brute")
    index.query(rows[:1])
    blocks = index._store.snapshot.engines(0, 5, 1)[0]._blocks
    assert len(blocks.records) < 60
    listed = [blocks.ids[start : start + count] for start, count in blocks.records[["start", "count"]]]
    assert_array_equal(np.sort(np.concatenate(listed)), np.arange(len(rows)))


@pytest.mark.parametrize(
    "kind",
    ["outliers", "rare flags", "wild scales", "heavy tails", "offset", "far clusters", "duplicates", "huger"],
)
def test_the_screen_does_not_collapse(kind):
    """It counts work and not time, so it cannot be flaky."""
    random = np.random.default_rng(0)
    values = KINDS[kind](random, (30_200, 20)) * 1.0
    if kind == "rare flags":
        values = np.hstack([values / values.std(axis=0), random.normal(size=(len(values), 4))])
    index = Index(values[200:], algorithm="brute", n_jobs=1)
    index.query(values[:200], 5)
    assert index._store.snapshot.engines(0, 5, 1)[0].nominated_per_query < 300
