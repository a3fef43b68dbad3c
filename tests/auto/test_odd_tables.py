"""Whatever a table holds, a model gives the right answer or an error that names the cause."""

import datetime as dt
import subprocess
import sys
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import nearwise as nw
from nearwise.tables import frames

NUMBERS = [0, 1, 2, 7]
TEXTS = ["a", "b", "", None]
DAYS = [dt.date(2020, 1, 1), dt.date(1, 1, 1), dt.date(9999, 12, 31), None]
MOMENTS = [dt.datetime(2020, 1, 1, 5), dt.datetime(1999, 3, 28, 1, 30), None, dt.datetime(2031, 1, 1)]
SPANS = [dt.timedelta(1), dt.timedelta(0, 1), dt.timedelta(-9), None]
DECIMALS = [Decimal("1.5"), Decimal(2), Decimal(-3), None]
EAST = dt.timezone(dt.timedelta(hours=9))


def objects(*values):
    return pd.Series(values, dtype=object)


# Each has four cells. None of these may be refused.
READABLE = [
    *(
        np.array(NUMBERS, each)
        for each in ("i1", "u8", ">i4", "f2", ">f8", "g", "?", "S2", "U2", "T", "m8[h]")
    ),
    *(np.array([0, 1, 9, "NaT"], object).astype(f"M8[{unit}]") for unit in ("Y", "W", "D", "s", "ns")),
    np.ma.masked_equal(NUMBERS, 2),
    np.array([0, 5e-324, 1e-320, np.nan]),
    np.array([-1e300, 1e300, 0, 1e-300]),
    np.array([1, 1 + 2e-16, 1, np.nan]),
    np.array([0.0, -0.0, np.nan, 1e18]),
    np.full(4, np.nan),
    *(
        pd.Series([0, 1, 1, None], dtype=each)
        for each in ("Int8", "UInt64", "Float32", "boolean", "category")
    ),
    *(pd.Series([0, 1, 1, None], dtype=f"{each}[pyarrow]") for each in ("int8", "float", "timestamp[s]")),
    *(pd.Series(TEXTS, dtype=each) for each in ("str", "string", "string[python]", "category", object)),
    pd.Series([0, 1, 0, np.nan], dtype="Sparse[float]"),
    pd.Series(pd.Categorical([None] * 4, ["unused"])),
    pd.Series(pd.cut([1, 5, 9, np.nan], [0, 3, 6, 10])),
    pd.Series(pd.PeriodIndex(["2020-01", "2020-02", None, "1999-01"], freq="M")),
    pd.Series(MOMENTS).dt.tz_localize(EAST),
    pd.Series(MOMENTS).astype("category"),
    pd.Series(SPANS),
    pd.Series(DAYS, dtype="date32[pyarrow]"),
    *(objects(*each) for each in (DAYS, MOMENTS, SPANS, DECIMALS)),
    objects(*np.array([0, 1, 90, 5], "m8[h]")),
    objects(None, np.nan, pd.NA, pd.NaT),
    objects(1, "one", "two", dt.date(2020, 1, 1)),
    objects(Fraction(1, 3), 2**70, np.float32(2), Decimal("NaN")),
    objects(b"\xff", b"", (1, 2), dt.time(5)),
    objects("\0", " ", "\N{RIGHT-TO-LEFT OVERRIDE}", "\ud800"),
    objects("0001-01-01T00:00+09:00", "2020-01-01", "2020-01-01 10:00Z", None),
    *(pl.Series([0, 1, 1, None]).cast(each) for each in (pl.Int128, pl.UInt8, pl.Boolean, pl.Time, pl.Date)),
    *(pl.Series(TEXTS).cast(each) for each in (pl.String, pl.Categorical, pl.Enum(TEXTS[:3]), pl.Binary)),
    *(pl.Series(each) for each in (DAYS, MOMENTS, SPANS, DECIMALS, [None] * 4)),
    pl.Series([0, 1, 9_000_000, None]).cast(pl.Date),  # a year that Python has no date in
    pl.Series([0, np.nan, None, 1], dtype=pl.Float32),
    *(pa.chunked_array([pa.array(each)]) for each in (TEXTS, DAYS, MOMENTS, SPANS, DECIMALS, [None] * 4)),
    pa.chunked_array([pa.array(TEXTS).dictionary_encode()]),
    pa.chunked_array([pa.array([0, 1, 2**60 + 1, None])]),
    pa.chunked_array([pa.array([True, False, None, True])]),
    pa.chunked_array([pa.array(np.array(NUMBERS, "f2"))]),
]
UNREADABLE = [
    objects("2020-13-45", "2020-01-01", "0001-01-01T00:00+09:00", None),
    objects(1, "one", 2.5, dt.date(2020, 1, 1)),
    np.array([0, 1, np.inf, 2]),
    np.array([0, 1, 1e305, 2]),
    np.array([0, 1, 2**60, 2], "M8[D]"),
    np.array(NUMBERS, "m8[M]"),
    objects(1, 2, 10**400, 3),
    objects(Decimal("sNaN"), 1, 2, 3),
    objects([1], [2], [], None),
    objects({}, {}, {"a": 1}, None),
    objects(*np.eye(4)),
    objects(dt.datetime.min.replace(tzinfo=EAST), None, None, None),
    pl.Series([[1], [2], [], None]),
    pl.Series([{"a": 1}, {"a": 2}, None, {"a": 3}]),
    pl.Series([0, 1, 2**31 - 1, None]).cast(pl.Date),
    pa.chunked_array([pa.array([[1], [2], [], None])]),
]


def taken(column, rows):
    if isinstance(column, pd.Series):
        return column.iloc[rows].reset_index(drop=True)
    return column.take(rows) if isinstance(column, pa.ChunkedArray) else column[rows]


def as_frame(columns):
    """Of the library that the first column belongs to."""
    first = next(iter(columns.values()))
    make = {pd.Series: pd.DataFrame, pl.Series: pl.DataFrame, pa.ChunkedArray: pa.table}
    return make.get(type(first), dict)(columns)


def label(column):
    return f"{type(column).__module__.partition('.')[0]}-{getattr(column, 'dtype', None) or column.type}"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("column", READABLE, ids=label)
def test_each_row_finds_itself(column, tmp_path):
    table = as_frame({"odd": taken(column, np.arange(8) % 4), "size": np.arange(8) / 3})
    for settings_ in ({}, {"categorical": ["odd"]}, {"id_column": "odd"}):
        nw.AutoRegressor(1, plain=True, **settings_).fit(table, np.arange(8)).save(tmp_path / "model")
        model = nw.load(tmp_path / "model")
        assert_array_equal(model.predict(table), np.arange(8))
        assert "Prediction: 0" in str(model.explain(as_frame({"odd": taken(column, [0]), "size": [0.0]})))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("column", UNREADABLE, ids=label)
def test_an_unreadable_column_is_named_and_can_be_ignored(column):
    table = as_frame({"odd": column, "size": np.arange(4) / 3})
    with pytest.raises((TypeError, ValueError), match=r"[Cc]olumn 'odd'"):
        nw.AutoRegressor().fit(table, np.arange(4))
    assert_array_equal(
        nw.AutoRegressor(1, ignore="odd").fit(table, np.arange(4)).predict(table), np.arange(4)
    )


@pytest.mark.filterwarnings("error")
@settings(max_examples=settings().max_examples // 4, phases=[Phase.generate])
@given(
    st.lists(st.sampled_from(READABLE), min_size=1, max_size=3),
    st.sampled_from([1, 2, 5, 41]),
    st.sampled_from([0, 1, 2, 41]),
    st.sampled_from([{}, {}, {"scale": "none"}, {"scale": "minmax", "plain": True}, {"pca": 1}]),
    st.integers(0, 2**32),
)
def test_any_mixture_is_learned(columns, count, classes, pins, seed):
    rng = np.random.default_rng(seed)
    table, queries = (
        {f"c{at}": taken(each, rng.integers(4, size=size)) for at, each in enumerate(columns)}
        for size in (count, 6)
    )
    y = (
        rng.integers(classes, size=count)
        if classes
        else rng.normal(size=count) * 10.0 ** rng.integers(-300, 299)
    )
    try:
        model = (nw.AutoClassifier if classes else nw.AutoRegressor)(**pins).fit(table, y)
    except ValueError as error:
        assert "No column can tell" in str(error)  # noqa: PT017 (either outcome may be right)
        return
    found = model.assess(queries)
    assert ((y.min() <= found.prediction) & (found.prediction <= y.max())).all()
    assert (
        found.probabilities.sum(axis=1) == pytest.approx(1) if classes else not np.isnan(found.interval).any()
    )
    assert model.feature_importances_.sum() == pytest.approx(1)
    explained = model.explain_training_row(0)
    assert sum(each.share for each in (*explained.neighbours, *explained.prior)) == pytest.approx(1)


@pytest.mark.parametrize(
    "convert",
    [
        pl.DataFrame,
        pl.DataFrame.to_pandas,
        pl.DataFrame.to_arrow,
        lambda each: each.to_pandas().astype(object),
    ],
)
@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_text_that_is_read_in_parts(convert, dtype, monkeypatch):
    monkeypatch.setattr(frames, "_ROWS_AT_ONCE", 3)
    texts = ["b", "", "c", None, None, None, "a", None, "b", "Z"]
    cells = frames.Frame(convert(pl.DataFrame({"text": pl.Series(texts, dtype=dtype)}))).cells(0)
    assert (cells.labels, cells.raw().tolist()) == (["Z", "a", "b", "c"], [each or None for each in texts])


def test_long_ids_stay_exact():
    table = pl.DataFrame({"account": [2**60 + 1, 2**60 + 2, None], "size": [0.5, 1.5, 2.5]})
    model = nw.AutoRegressor(id_column="account").fit(table, [1, 2, 3])
    assert model.training_ids_.tolist() == [str(2**60 + 1), str(2**60 + 2), None]


def test_a_duration_is_the_same_alone_as_in_a_column():
    waits = np.array([1, 2, 90], "m8[h]")
    assert nw.AutoRegressor(1).fit({"wait": waits}, [1, 2, 3]).explain({"wait": waits[2]}).prediction == 3


def test_long_integers_are_not_merged_into_one_level():
    table = {"account": 2**60 + np.arange(8) % 4}
    with pytest.raises(ValueError, match="'account' has integers too long"):
        nw.AutoRegressor(categorical=["account"]).fit(table, np.arange(8))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", np.nan], "empty or NaN"),
        (["a", ""], "empty or NaN"),
        (np.array(["a", ""]), "empty or NaN"),
        (np.ma.masked_equal([1, 2], 2), "empty or NaN"),
        ([[1, 2], [3, 4]], "1d array"),
        ([1j, 2j], "Complex"),
        ([1, np.inf], "inf"),
    ],
)
@pytest.mark.parametrize("kind", [nw.AutoClassifier, nw.AutoRegressor])
def test_odd_targets_are_named(kind, y, message):
    with pytest.raises(ValueError, match=message):
        kind().fit({"size": [1, 2]}, y)


def test_the_limits():
    with pytest.raises(ValueError, match="50,001 classes, and AutoClassifier takes at most 50,000"):
        nw.AutoClassifier().fit(np.arange(50_001.0)[:, None], np.arange(50_001))
    with pytest.raises(ValueError, match="100,001 columns, and may have 100,000"):
        nw.AutoRegressor().fit(np.broadcast_to(0.0, (10**6, 100_001)), [])


CAPPED = """
import re, resource, numpy as np, nearwise as nw

rng = np.random.default_rng(0)
nw.AutoClassifier(n_jobs=2).fit(rng.normal(size=(3000, 9)), np.arange(3000) % 2)  # loads the libraries
used = 1024 * int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1])
resource.setrlimit(resource.RLIMIT_DATA, (used + 800 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (240, 240))
"""
EXTREMES = {
    "huge cells": """
texts = ["a", "b"] * 1000 + ["so long " * 5_000_000]
sizes = np.arange(2001) / 3
for table in ({"text": texts, "size": sizes}, list(zip(texts, sizes))):
    model = nw.AutoClassifier(1, plain=True, n_jobs=2).fit(table, texts)
    assert model.predict(table).tolist() == texts
    assert len(str(model.explain_training_row(2000))) < 1000
""",
    "huge labels and ids": """
import polars as pl
table = pl.DataFrame({"text": ["a", "b"] * 1000 + ["so long " * 1_000_000], "size": np.arange(2001) / 3})
model = nw.AutoClassifier(1, plain=True, id_column="text", n_jobs=2).fit(table, table["text"])
assert model.predict(table).tolist() == model.training_ids_.tolist() == table["text"].to_list()
""",
    "many classes": """
labels = np.arange(30_000) // 2
model = nw.AutoClassifier(1, plain=True, weights="uniform", n_jobs=2).fit(labels[:, None], labels)
assert (model.predict(labels[:, None]) == labels).all()
""",
    "many levels": """
codes = np.arange(200_000) // 2
table = {"shop": codes.astype(str)}
model = nw.AutoRegressor(n_jobs=2, learn="weights", scale="standard").fit(table, codes % 7)
assert model.score({"shop": table["shop"][:500]}, codes[:500] % 7) > 0.9
""",
    "many columns": """
hidden = rng.normal(size=(50, 1))
table = hidden + rng.normal(size=(50, 5000))
assert nw.AutoRegressor(n_jobs=2).fit(table, hidden[:, 0]).estimated_score_ > 0.7
""",
}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's RLIMIT_DATA")
@pytest.mark.parametrize("name", EXTREMES)
def test_extremes_under_a_cap_on_memory_and_time(name):
    subprocess.run([sys.executable, "-c", CAPPED + EXTREMES[name]], check=True)
