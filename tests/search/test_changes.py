"""Adding and removing rows gives what a fresh build would."""

import functools
import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from nearwise import Index, KNeighborsClassifier, KNeighborsRegressor
from nearwise.runtime.arrays import appended
from nearwise.search import planner
from support.hard_data import KINDS, seeds


@given(
    random=seeds,
    kind=st.sampled_from(["normal", "lattice", "duplicates"]),
    metric=st.sampled_from(["euclidean", "cosine", "canberra"]),
    algorithm=st.sampled_from(["auto", "brute", "kd_tree", "ball_tree"]),
    steps=st.lists(
        st.tuples(st.sampled_from(["add", "remove", "pickle"]), st.sampled_from([1, 30, 900])), max_size=6
    ),
)
def test_any_history_equals_a_fresh_build(random, kind, metric, algorithm, steps):
    pool = KINDS[kind](random, (7000, 3)) * 1.0
    index, ids, given_out = Index(pool[:1200], metric, algorithm=algorithm), np.arange(1200), 1200
    for step, count in steps:
        if step == "add":
            new = index.add(pool[given_out : given_out + count])
            assert_array_equal(new, np.arange(given_out, given_out + count))
            ids, given_out = np.append(ids, new), given_out + count
        elif step == "remove":
            gone = random.permutation(ids)[: min(count, len(ids) - 8)]
            index.remove(gone)
            ids = np.setdiff1d(ids, gone)
        else:
            index = pickle.loads(pickle.dumps(index))
        queries = pool[-count:]
        distances, positions = Index(pool[ids], metric).query(queries, 8)
        assert len(index) == len(ids)
        assert_array_equal(index.query(queries, 8), (distances, ids[positions]))
        assert_array_equal(index.query_radius(queries[:1], distances[0, -1])[1][0][:8], ids[positions[0]])


def test_ids_stay_after_a_removal():
    index = Index([[0], [5], [9]])
    index.remove([0])
    assert index.query([[9]])[1].tolist() == [[2]]


def test_an_emptied_index_can_be_refilled():
    index = Index([[0], [5]])
    index.remove([0, 1])
    with pytest.raises(ValueError, match="k = 1 neighbours among 0 rows"):
        index.query([[0]])
    assert index.query_radius([[0]], 9)[1][0].tolist() == []
    index = pickle.loads(pickle.dumps(index))
    assert index.add([[7]]).tolist() == [2]
    assert index.query([[0]])[1].tolist() == [[2]]


@pytest.mark.parametrize("unknown", [-1, 1, 3, 2**40])
def test_removing_an_unknown_id_removes_nothing(unknown):
    index = Index([[0], [5], [9]])
    index.remove(1)
    with pytest.raises(ValueError, match=f"no row with id {unknown}"):
        index.remove([0, unknown])
    assert len(index) == 2


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_added_rows_keep_their_precision(dtype):
    index = Index(np.array([[0], [200]], dtype))
    index.add([[1000.1]])
    assert index.query([[1000.0]])[0][0, 0] == 1000.1 - 1000.0


def test_adding_one_row_at_a_time_seldom_rebuilds(monkeypatch):
    builds, build = [], planner.Planner._build
    monkeypatch.setattr(planner.Planner, "_build", lambda *arguments: builds.append(build(*arguments)))
    rows = np.random.default_rng(0).normal(size=(21_000, 3))
    index = Index(rows[:20_000], algorithm="kd_tree")
    for row in range(20_000, 21_000):
        index.add(rows[[row]])
        assert index.query(rows[[row]])[1] == row
    assert 1 <= len(builds) <= 3


def grow_index(rows):
    index = Index(rows, "cosine")
    return lambda: index.add(rows[:1])


def grow_renumbered_index(rows):
    index = Index(rows)
    index.remove([0])
    return functools.partial(pickle.loads(pickle.dumps(index)).add, rows[:1])


def grow_classifier(rows):
    model = KNeighborsClassifier().fit(rows, np.arange(len(rows)) % 3, np.ones(len(rows)))
    return lambda: model.partial_fit(rows[:1], [1])


def grow_regressor(rows):
    model = KNeighborsRegressor(metric="canberra").fit(rows, rows[:, 0])
    return lambda: model.partial_fit(rows[:1], [1])


@pytest.mark.parametrize("prepare", [grow_index, grow_renumbered_index, grow_classifier, grow_regressor])
def test_adding_a_row_copies_no_others(prepare):
    add = prepare(np.random.default_rng(0).normal(size=(200_000, 4)))
    add()  # makes the room
    tracemalloc.start()
    try:
        for _ in range(50):
            add()
        assert tracemalloc.get_traced_memory()[1] < 100_000  # less than a byte for each row
    finally:
        tracemalloc.stop()


def test_copies_of_an_array_grow_apart():
    start = appended(np.arange(3), np.array([3]))
    one, other = appended(start, np.array([4])), appended(start, np.array([5]))
    assert (one.tolist(), other.tolist()) == ([0, 1, 2, 3, 4], [0, 1, 2, 3, 5])
