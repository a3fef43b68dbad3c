"""One table and one row mean the same to the commands and to Python."""

import datetime
import decimal
import multiprocessing
import os
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

import nearwise as nw

RANDOM = np.random.default_rng(0)
AMOUNTS = RANDOM.integers(1000, 90_000, 60)
DAYS = [datetime.date(2024, 1, 13) + datetime.timedelta(5 * at) for at in range(60)]
SPELLED = {
    "question mark": (["?", *map(str, AMOUNTS[1:])], "number"),
    "space": ([" ", *map(str, AMOUNTS[1:])], "number"),
    "currency": ([f"${each:,}.50" for each in AMOUNTS], "number"),
    "decimal comma": ([f"{each},5" for each in AMOUNTS], "number"),
    "percent": ([f"{each % 97}%" for each in AMOUNTS], "number"),
    "time of day": ([f"{each % 24}:{each % 60:02}" for each in AMOUNTS], "number"),
    "day first": ([f"{day:%d/%m/%Y}" for day in DAYS], "date"),
    "month first": ([f"{day:%m/%d/%y} 1:05 PM" for day in DAYS], "date"),
    "counted days": ([f"{day:%Y%m%d}" for day in DAYS], "date"),
    "truths": (["TRUE", "false", "n/a"] * 20, "boolean"),
    "slips": (["Month-to-month"] * 29 + ["month-to-month "] + ["One year"] * 30, "category"),
    "codes": (["007", "7", "010"] * 20, "category"),
}


def predictions(result):
    return [float(row["prediction"]) for row in result.rows()]


@pytest.mark.parametrize(("cells", "kind"), SPELLED.values(), ids=SPELLED)
def test_one_table_gives_one_model(run, cells, kind):
    table = pd.DataFrame({"date": cells, "size": np.arange(60) % 7 / 2, "y": np.arange(60) / 4})
    table.to_csv("table.csv", index=False)
    run("fit", "table.csv", "-t", "y", "--plain", "-k", 3)
    from_command, from_python = nw.load("table.nearwise"), nw.AutoRegressor(3, plain=True)
    from_python.fit(table.drop(columns="y"), table.y).save("python.nearwise")
    assert from_python.columns_ == from_command.columns_
    assert (from_python.columns_[0].kind, from_python.columns_[0].left_out) == (kind, None)
    expected = predictions(run("predict", "table.nearwise", "table.csv"))
    assert predictions(run("predict", "python.nearwise", "table.csv")) == expected
    for model in (from_command, from_python):
        assert model.predict(table).tolist() == expected
        assert [model.predict(table[at : at + 1])[0] for at in range(0, 60, 4)] == expected[::4]


@pytest.mark.parametrize(
    ("options", "expected"),
    [([], [1.5, 2.5, 1.5, 9.5]), (["--case", "keep", "--missing", "-1"], [2.5, 2.5, 1.5, 1.5])],
)
def test_one_row_gives_one_prediction(run, write, options, expected):
    rows = [
        "Month-to-month,0,1.5",
        "Two year,1,2.5",
        "Month-to-month,-1,9.5" if not options else "Two year,0.1,2.5",
    ]
    run(
        "fit",
        write("\n".join(["contract,fee,y", *rows])),
        "-t",
        "y",
        "--task",
        "regression",
        "--plain",
        "-k",
        1,
        *options,
    )
    new = pd.DataFrame(
        {
            "Contract": ["month-to-month", "Two  year.", "Month-to-month", "Month-to-month"],
            "fee": [0.2, 1, 0, -1],
        }
    )
    new.to_csv("new.csv", index=False)
    assert predictions(run("predict", "table.nearwise", "new.csv")) == expected
    assert nw.load("table.nearwise").predict(new).tolist() == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*map(str, range(20)), "lots"], "row 20, column 'x': 'lots' is not a number.*categorical="),
        (["1,234", "2"], "'1,234' may have three decimals"),
        (["01/02/2024", "03/04/2024"], "can be read in two ways"),
    ],
)
def test_python_names_a_doubt_too(cells, message):
    with pytest.raises(ValueError, match=message):
        nw.AutoRegressor().fit({"x": cells}, range(len(cells)))
    declared = pd.DataFrame({"x": pd.Categorical(cells * 2), "other": range(2 * len(cells))})
    assert nw.AutoRegressor(plain=True).fit(declared, declared.other).columns_[0].levels == tuple(
        sorted(cells)
    )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_text_is_read_after_a_fork():
    table = {name: SPELLED[name][0] for name in ("currency", "day first", "slips")}
    model = nw.AutoRegressor(1, plain=True).fit(table, np.arange(60))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(model.predict, (table,)).get(60).tolist() == list(range(60))


@pytest.mark.parametrize(("name", "is_kept"), [("email", False), ("api_key", False), ("user_id", True)])
def test_only_a_named_id_is_kept(run, name, is_kept):
    addresses = [f"person{at}@example.com" for at in range(60)]
    pl.DataFrame({name: addresses, "x": AMOUNTS, "y": ["a", "b"] * 30}).write_csv("table.csv")
    said = run("fit", "table.csv", "-t", "y", "--plain", "--report", "report.html").out
    assert (f"The values of '{name}' are kept in the model" in said) == is_kept
    for path in ("table.nearwise", "report.html"):
        assert (b"@example.com" in Path(path).read_bytes()) == is_kept


def test_the_command_measures_degrees_along_great_circles(run, write):
    run(
        "fit",
        write("lon,lat,y\n179,48,east\n-170,48,west\n0,49,zero\n"),
        "-t",
        "y",
        "--metric",
        "haversine",
        "-k",
        1,
    )
    predicted = run("predict", "table.nearwise", write("lat,lon\n48,-179\n48,-172\n48,6\n", "new.csv"))
    assert [row["prediction"] for row in predicted.rows()] == ["east", "west", "zero"]


@pytest.mark.parametrize("form", ["xlsx", "parquet"])
def test_times_and_durations_are_numbers(run, form):
    times = [datetime.time(at // 4, at) for at in range(60)]
    spans = [datetime.timedelta(hours=at, seconds=5) for at in range(60)]
    book = openpyxl.Workbook()
    for row in [("start", "took", "y"), *zip(times, spans, np.arange(60) / 4)]:
        book.active.append(row)
    book.save("table.xlsx")
    pl.DataFrame({"start": times, "took": spans, "y": np.arange(60) / 4}).write_parquet("table.parquet")
    run("fit", f"table.{form}", "-t", "y", "--plain", "-k", 1)
    model = nw.load("table.nearwise")
    assert model.training_rows([5]) == {"start": [3900], "took": [18_005]}
    assert model.predict({"start": times[30:31], "took": spans[30:31]}) == 7.5


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_decimals_add_up_in_a_workbook(run, write, form):
    run("fit", write("fee,y\n0.1,a\n0.6,b\n"), "-t", "y", "--plain")
    fees = pl.DataFrame({"fee": [decimal.Decimal(each) for each in ("0.25", "0.50", "3.00")]})
    getattr(fees, f"write_{form}")("new")
    run("predict", "table.nearwise", "new", "-o", "out.xlsx")
    cells = [row[0] for row in openpyxl.load_workbook("out.xlsx").active.rows][1:]
    assert [(cell.value, cell.number_format) for cell in cells] == [
        (0.25, "General"),
        (0.5, "0.00"),
        (3, "0.00"),
    ]
