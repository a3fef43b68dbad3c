import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import nearwise as nw
from auto.tables import homes


def plain(k=1, **settings):
    return nw.AutoRegressor(k, plain=True, **settings)


def reading(**columns):
    count = len(next(iter(columns.values())))
    frame = pd.DataFrame({**columns, "other": np.linspace(0, 1, count)})
    return plain().fit(frame, np.zeros(count)).columns_[0]


def test_each_kind_of_column_is_read(model):
    assert {column.name: column.left_out or column.kind for column in model.columns_} == {
        "home_id": "it looks like an id",
        "area": "number",
        "district": "category",
        "age": "number",
        "lift": "boolean",
        "listed": "date",
        "country": "it has the same value in every row",
        "blurb": "it looks like free text",
    }
    assert model.id_column_ == "home_id"
    assert "left out: it looks like free text" in model.summary()


@pytest.mark.parametrize(
    ("name", "values", "is_id"),
    [
        ("PassengerId", np.arange(100) * 13, True),
        ("Unnamed: 0", np.arange(100), True),
        ("customer", np.delete(np.arange(130), np.s_[::4]), True),
        ("token", [f"u{each:x}" for each in range(100)], True),
        ("year", np.arange(1900, 2000), False),
        ("salary", np.arange(100) ** 2 + 20_000, False),
        ("acid", np.arange(100) * 13, False),
        ("height", np.linspace(1, 2, 100), False),
        ("store_id", np.arange(100) % 7, False),
        ("when", pd.date_range("2020-01-01", periods=100), False),
        ("when", pd.date_range("2020-01-01", periods=100).strftime("%Y-%m-%d"), False),
    ],
)
def test_ids_are_told_from_measures(name, values, is_id):
    assert reading(**{name: values}).left_out == ("it looks like an id" if is_id else None)


@pytest.mark.parametrize("cell", ["stray", 7.5])
def test_one_stray_cell_makes_no_column(cell):
    assert reading(extra=[None] * 99 + [cell]).left_out == "only one cell is filled"
    assert reading(extra=[None] * 98 + [cell] * 2).left_out is None


def test_the_user_overrules_the_reading():
    frame, prices = homes(30)
    model = plain(ignore="area", categorical=[3], numeric=["home_id"], id_column="blurb").fit(frame, prices)
    assert [column.name for column in model.columns_ if column.left_out] == ["area", "country", "blurb"]
    assert model.columns_[3].levels == tuple(sorted({f"{age:.0f}" for age in frame.age.dropna()}))
    assert model.explain(frame[4:5]).neighbours[0].id == frame.blurb[4]


@pytest.mark.parametrize("count", [60, 12_000])  # text in bulk takes another route
def test_every_library_gives_the_same_rows(count):
    frame, prices = homes(count)
    frame = frame.drop(columns="blurb")
    frame.loc[::9, "district"] = None
    frame.loc[::8, "listed"] = pd.NaT
    model = plain().fit(frame[:60], prices[:60])
    variants = [
        pl.from_pandas(frame),
        pl.from_pandas(frame).with_columns(
            pl.col("district").cast(pl.Categorical), pl.col("listed").dt.date()
        ),
        pa.Table.from_pandas(frame),
        frame.convert_dtypes(),
        frame.astype({"district": "category"}),
        frame.assign(listed=frame.listed.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
        frame.assign(district=frame.district.fillna(""), listed=frame.listed.dt.strftime("%Y-%m-%d")),
        frame.astype(object),
        frame.to_numpy(),
        frame[frame.columns[::-1]].drop(columns="home_id").assign(extra=1),
    ]
    for variant in variants:
        np.testing.assert_array_equal(model.embed(variant), model.embed(frame))


@pytest.mark.parametrize("levels", [2, 5, 40, 700])
@pytest.mark.parametrize(
    "settings", [{"plain": True}, {"learn": "weights", "blend": False}, {"learn": "map", "blend": False}]
)
def test_an_unseen_level_is_no_nearer_than_another_known_one(levels, settings):
    names = np.array([f"level{each}" for each in range(levels)])
    codes = np.arange(max(2 * levels, 60)) % levels
    model = nw.AutoRegressor(1, adjust=False, **settings).fit({"kind": names[codes]}, np.sin(codes))
    power = 1 if model.choices_[0].metric == "manhattan" else 2
    known = model.embed({"kind": names})
    farthest = np.array([np.linalg.norm(known - each, power, axis=1).max() for each in known])
    for stranger in ("new", None):
        distances = np.linalg.norm(known - model.embed({"kind": [stranger]}), power, axis=1)
        assert (distances >= farthest * (1 - 1e-5)).all()


def test_an_empty_category_cell_is_a_level_of_its_own():
    kinds = ["a", "b", None] * 4
    assert plain().fit({"kind": kinds}, [1, 2, 9] * 4).predict({"kind": [None, "", "a"]}).tolist() == [
        9,
        9,
        1,
    ]
    model = plain().fit({"kind": kinds, "size": np.arange(12) // 3}, [1, 2, 9] * 4)
    assert model.predict({"kind": [np.nan], "size": [1]}) == 9


def test_levels_and_labels_stay_as_typed():
    texts = ["007", "7", "7.0", "NA", "nan", "None"]
    model = nw.AutoClassifier(1, plain=True).fit({"code": texts * 2}, texts * 2)
    assert model.predict({"code": texts}).tolist() == texts


def test_an_empty_row_gets_the_prior_and_a_flag(classifier, regressor):
    empty = {name: [None] for name in classifier.feature_names_in_}
    labels, prices = classifier.training_targets_, regressor.training_targets_
    classes, value = classifier.assess(empty), regressor.assess(empty)
    assert classes.probabilities[0] == pytest.approx(
        [np.mean(labels == each) for each in classifier.classes_]
    )
    assert value.prediction[0] == pytest.approx(prices.mean())
    assert value.interval[0] == pytest.approx(np.quantile(prices, [0.05, 0.95]))
    assert classes.is_empty[0]
    assert value.is_empty[0]
    assert "Every cell is empty" in str(classifier.explain(pd.DataFrame(empty)))


def test_thousands_of_levels_are_learned_in_few_axes():
    rng = np.random.default_rng(0)
    effects, codes = rng.normal(size=2000), rng.integers(0, 2000, 12_000)
    frame = pd.DataFrame({"shop": [f"s{code}" for code in codes], "size": rng.normal(size=12_000)})
    y = effects[codes] + frame["size"]
    model = nw.AutoRegressor(learn="weights", scale="standard", metric="euclidean").fit(
        frame[1000:], y[1000:]
    )
    assert model.embed().shape[1] < 32
    assert model.score(frame[:1000], y[:1000]) > 0.85


def test_the_day_of_the_week_can_matter():
    days = np.datetime64("2020-01-01") + np.random.default_rng(0).permutation(2000)[:400]
    model = nw.AutoClassifier(learn="weights").fit({"day": days[:300]}, np.is_busday(days[:300]))
    assert model.score({"day": days[300:]}, np.is_busday(days[300:])) > 0.95


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_extreme_sizes_give_the_same_answers(size):
    X = np.random.default_rng(0).normal(size=(60, 2))
    for settings in ({"plain": True}, {"scale": "standard", "learn": "curves"}):
        model = nw.AutoRegressor(**settings).fit(X * size, X[:, 0] * size)
        expected = nw.AutoRegressor(**settings).fit(X, X[:, 0]).predict(X + 0.1)
        assert model.predict((X + 0.1) * size) / size == pytest.approx(expected, abs=0.4)
        assert model.estimated_score_ > 0.7


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.rename(columns={"area": "aera"}), "no column 'area'. Did you mean 'aera'"),
        (lambda frame: frame.assign(area=["1", "big"]), "row 1, column 'area': 'big' is not a number"),
        (lambda frame: frame.assign(area=[1, np.inf]), "row 1, column 'area': 'inf' is infinite"),
        (lambda frame: frame.assign(listed=3), "'listed' .* '3' is not a date"),
        (lambda frame: frame.assign(area=datetime.date(2020, 1, 1)), "'area' .* is not a number"),
        (lambda frame: frame.to_numpy()[:, :3], "3 features, but AutoRegressor is expecting 8"),
    ],
)
def test_bad_queries_are_named(regressor, change, message):
    with pytest.raises(ValueError, match=message):
        regressor.predict(change(homes(2)[0]))


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ({"a": [1, 2]}, [1, None], "y is empty or NaN in 1 row"),
        ({"a": [1, 2]}, ["x", "y"], "use AutoClassifier"),
        ({"a": [1, 2]}, [1], "2 and 1"),
        ({"a": [1, 1]}, [1, 2], "a: it has the same value"),
        ({"a": []}, [], "empty"),
    ],
)
def test_bad_training_tables_are_named(X, y, message):
    with pytest.raises(ValueError, match=message):
        nw.AutoRegressor().fit(X, y)
