"""However the rows are cut up, the cluster answers as one machine does."""

import gc

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import nearwise as nw
from support import hard_data, oracle

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("client")]
# An example takes a cluster some time, so shrinking one would take minutes.
fewer_examples = settings(max_examples=settings().max_examples // 4, phases=[Phase.generate])


def cut_up(array, random):
    """Into uneven chunks, some of them empty."""
    edges = np.sort(random.integers(len(array) + 1, size=random.integers(4)))
    lengths = np.diff([0, *edges, *edges[-1:], len(array)])
    return da.from_array(array, (tuple(lengths.tolist()), *array.shape[1:]))


def shard_sizes(count):
    """From one shard for each worker to more than one merge takes, and down to single rows."""
    return st.sampled_from([None, None, 1 + count // 5, 1 + count // 37])


@fewer_examples
@given(st.data(), hard_data.rows_and_queries(columns=(1, 3, 13)), hard_data.seeds)
def test_ids_and_distances_are_the_same_bit_for_bit(data, rows_and_queries, random):
    rows, queries = rows_and_queries
    metric = data.draw(hard_data.metrics(rows.shape[1], ["euclidean", "manhattan", "cosine", "hamming"]))
    k = min(len(rows), data.draw(st.sampled_from([1, 7, 200])))
    index = nw.distributed.Index(cut_up(rows, random), **metric, shard_size=data.draw(shard_sizes(len(rows))))
    local = nw.Index(rows, **metric)
    expected = local.query(queries, k)
    for found, right in zip(da.compute(*index.query(cut_up(queries, random), k)), expected):
        assert_array_equal(found, right, strict=True)
    radius = np.median(expected[0])
    for found, right in zip(index.query_radius(queries, radius), local.query_radius(queries, radius)):
        assert [each.tolist() for each in found] == [each.tolist() for each in right]


BY_RANK = [lambda distances: 1 / (1 + distances.cumsum(axis=1))]  # a lambda is pickled whole


@st.composite
def ballots(draw):
    """Rows with many ties, queries, weights for the rows, and the parameters that both models take."""
    random, count = draw(hard_data.seeds), draw(st.sampled_from([9, 150, 2600]))
    kind = draw(st.sampled_from(["lattice", "duplicates", "identical", "normal", "rare flags"]))
    rows = hard_data.KINDS[kind](random, (count, draw(st.sampled_from([2, 7])))).astype(float)
    queries = np.vstack([rows[:4], rows[:4] + 0.5, random.normal(size=rows[:4].shape)])
    row_weights = (
        np.append(np.ones(7), random.choice([0, 0.5, 3], count - 7)) if draw(st.booleans()) else None
    )
    parameters = {
        "n_neighbors": draw(st.sampled_from([1, 4, 7])),
        "weights": draw(st.sampled_from(["uniform", "distance", "gaussian", *BY_RANK])),
        "ties": draw(st.sampled_from(["share", "share", "first"])),
        "metric": draw(st.sampled_from(["euclidean", "chebyshev", "canberra"])),
    }
    return rows, queries, row_weights, parameters, draw(shard_sizes(count)), random


def both(name, case, targets, **more):
    rows, _, row_weights, parameters, shard_size, random = case
    spread = getattr(nw.distributed, name)(**parameters, **more, shard_size=shard_size)
    cut_weights = None if row_weights is None else cut_up(row_weights, random)
    spread.fit(cut_up(rows, random), cut_up(targets, random), cut_weights)
    return spread, getattr(nw, name)(**parameters, **more).fit(rows, targets, row_weights)


@fewer_examples
@given(ballots(), st.sampled_from(["label", "nearest"]), st.sampled_from([None, "balanced", {"a": 3}]))
def test_classes_get_the_same_votes(case, tie_break, class_weight):
    rows, queries, *_, random = case
    labels = np.append("a", random.choice(["a", "bb", "c"], len(rows) - 1))
    spread, local = both("KNeighborsClassifier", case, labels, tie_break=tie_break, class_weight=class_weight)
    assert_array_equal(spread.classes_, local.classes_, strict=True)
    assert_array_equal(spread.predict(queries), local.predict(queries), strict=True)
    assert_allclose(spread.predict_proba(queries), local.predict_proba(queries), rtol=1e-12)
    assert_array_equal(spread.kneighbors(queries), local.kneighbors(queries))


@fewer_examples
@given(ballots(), st.sampled_from(["mean", "median", 0.9]), st.sampled_from([(), (1,), (2,)]))
def test_values_get_the_same_votes(case, statistic, outputs):
    rows, queries, *_, random = case
    targets = random.normal(size=(len(rows), *outputs)).round(1)
    spread, local = both("KNeighborsRegressor", case, targets, statistic=statistic)
    predicted = spread.predict(cut_up(queries, random))
    assert_allclose(predicted.compute(), local.predict(queries), rtol=1e-12, atol=1e-14, strict=True)


def test_ties_across_shards_are_shared_as_the_oracle_shares_them():
    random = np.random.default_rng(0)
    rows, labels = random.integers(3, size=(300, 2)), random.integers(3, size=300)
    model = nw.distributed.KNeighborsClassifier(50, weights="distance", shard_size=40)
    found = model.fit(da.from_array(rows, 70), labels).predict_proba([[0.5, 1]])[0]
    shares = oracle.shares(oracle.distances(rows, [0.5, 1]), np.ones(300), k=50, weights="distance")
    assert_allclose(found, [oracle.totals(shares, labels)[label] for label in range(3)])


def test_many_queries_come_back_in_order_and_cut_as_they_came():
    random = np.random.default_rng(0)
    rows, queries = random.normal(size=(500, 2)), random.normal(size=(5000, 2))
    chunks = (1, 0, 3500, 499, 1000, 0)
    index = nw.distributed.Index(da.from_array(rows, (90, 1)))
    _, ids = index.query(da.from_array(queries, (chunks, 1)), 200)  # in four blocks
    assert ids.chunks == (chunks, (200,))
    assert_array_equal(ids.compute(), nw.Index(rows).query(queries, 200)[1])
    assert index.query(queries[:0], 3)[1].shape == (0, 3)


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.normal(size=400), "b": random.integers(5, size=400)})
    frame["flag"], frame["value"] = frame.a > 1, frame.a * 2 + frame.b
    return frame.assign(kind=np.where(frame.value > 2, "high", "low"))


def test_parquet_files_with_empty_partitions(table, tmp_path):
    dd.from_pandas(table, npartitions=8).to_parquet(tmp_path)
    frame, columns = dd.read_parquet(tmp_path), ["a", "b", "flag"]
    frame, table = frame.query("index < 90 or index > 220"), table.drop(range(90, 221))
    model = nw.distributed.KNeighborsClassifier().fit(frame[columns], frame.kind)
    local = nw.KNeighborsClassifier().fit(table[columns], table.kind)
    assert model.feature_names_in_.tolist() == columns
    assert model.n_samples_fit_ == len(table)
    assert_array_equal(model.kneighbors(table[columns]), local.kneighbors(table[columns]))
    added = frame.assign(guess=model.predict(frame[columns])).compute()
    assert added.guess.tolist() == local.predict(table[columns]).tolist()
    assert model.score(frame[columns], frame.kind) == pytest.approx(local.score(table[columns], table.kind))


@pytest.mark.parametrize(
    "derive",
    [
        lambda frame, guesses: frame.assign(guess=guesses).guess,
        lambda _, guesses: dask.delayed(np.concatenate)(list(guesses.to_delayed())),
        lambda _, guesses: dask.optimize(guesses + 0)[0],
    ],
)
def test_what_is_derived_from_an_answer_keeps_it_alive(derive, table, client):
    frame = dd.from_pandas(table, npartitions=3)
    model = nw.distributed.KNeighborsRegressor(1).fit(frame[["a", "b"]], frame.value)
    derived = derive(frame, model.predict(frame[["a", "b"]]))
    gc.collect()
    client.submit(abs, -1).result()  # by now the scheduler has heard of whatever was let go
    assert_array_equal(derived.compute(), table.value)


def test_rows_keep_their_targets_through_a_shuffle(table):
    frame = dd.from_pandas(table, npartitions=7).shuffle("b")
    model = nw.distributed.KNeighborsRegressor(1).fit(frame[["a", "b"]], frame.value)
    assert_array_equal(model.predict(table[["a", "b"]]), table.value)
    assert model.score(frame[["a", "b"]], frame.value) == 1


def test_several_outputs_and_weighted_scores():
    random = np.random.default_rng(0)
    rows, weights = random.normal(size=(2, 900, 2)), random.random(900)
    targets = (rows + random.normal(size=rows.shape)).round()
    for name in ("KNeighborsRegressor", "KNeighborsClassifier"):
        spread = getattr(nw.distributed, name)(600).fit(da.from_array(rows[0], 200), targets[0])
        local = getattr(nw, name)(600).fit(rows[0], targets[0])
        score = spread.score(cut_up(rows[1], random), cut_up(targets[1], random), weights)  # in three blocks
        hits = np.average((local.predict(rows[1]) == targets[1]).all(axis=1), weights=weights)
        assert score == pytest.approx(local.score(rows[1], targets[1], weights) if "Reg" in name else hits)
    for found, right in zip(spread.predict_proba(rows[1]), local.predict_proba(rows[1]), strict=True):
        assert_allclose(found, right)


def test_the_vote_can_be_changed_after_the_fit():
    rows, targets = np.arange(9.0)[:, None], 10.0 ** np.arange(9)
    model = nw.distributed.KNeighborsRegressor(1).fit(rows, targets)
    assert model.set_params(n_neighbors=3, statistic="median").predict([[0]]) == [10]


def test_a_shard_whose_rows_all_weigh_nothing_is_absent():
    rows, labels = np.arange(8.0)[:, None], np.repeat([0, 1], 4)
    model = nw.distributed.KNeighborsClassifier(2, class_weight={0: 0}, shard_size=2).fit(rows, labels)
    assert model.kneighbors([[0]], return_distance=False).tolist() == [[4, 5]]
    assert model.predict_proba([[0]]).tolist() == [[0, 1]]


def test_sparse_chunks():
    rows = sparse.random_array((60, 30), density=0.2, rng=0).toarray()
    chunks = da.from_array(rows, (25, 30)).map_blocks(sparse.csr_array)
    found = nw.distributed.Index(chunks, "cosine").query(chunks, 4)
    expected = nw.Index(sparse.csr_array(rows), "cosine").query(sparse.csr_array(rows), 4)
    assert_array_equal(da.compute(*found), expected)


def test_a_shard_with_no_defined_distance_to_a_query():
    rows, targets = [[np.nan, 5], [np.nan, 6], [1, np.nan], [3, 1]], [20, 30, 10, 50]
    model = nw.distributed.KNeighborsRegressor(3, metric="nan_euclidean", shard_size=1).fit(rows, targets)
    assert model.predict([[0, np.nan]]) == [30]
    assert model.kneighbors([[0, np.nan]], 2, return_distance=False).tolist() == [[2, 3]]
    with pytest.raises(ValueError, match="Query 1 has a defined 'nan_euclidean' distance to only 2"):
        model.kneighbors([[0, 0], [0, np.nan]])
