"""What the cells of a training table are taken to mean."""

from datetime import datetime

import pytest

from nearwise.cli import files
from nearwise.cli.options import Fit, Reading
from nearwise.cli.training import read_training
from nearwise.tables.categories import Levels
from nearwise.tables.io.limits import InputError


@pytest.fixture
def learn(write):
    """Reads a table of the columns x and y."""

    def learn(x, y=None, between="\t", reading=None, name="x", **options):
        y = y or ["label"] * len(x)
        path = write("".join(f'"{a}"{between}"{b}"\n' for a, b in [(name, "y"), *zip(x, y)]))
        reading = reading or Reading()
        with files.opened(path, reading, ["y"]) as table:
            return read_training(
                table, Fit(table=path, target="y", **options), files.stated_spelling(reading)
            )

    return learn


JAN_31, FEB_1 = datetime(2024, 1, 31), datetime(2024, 2, 1)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "1.234,5", "2", "1.234", "1\xa0234,5"], [1.5, 1234.5, 2, 1234, 1234.5]),
        (["1.5", "1,234.5", "1,234", "1'234.5", "12,34,567"], [1.5, 1234.5, 1234, 1234.5, 1234567]),
        (["\u22121.5", "(2)", "3-", "+4", "1E3", "\uff15"], [-1.5, -2, -3, 4, 1000, 5]),
        (["$1.5", "-$2", "3 €", "50%"], [1.5, -2, 3, 0.5]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["1", "?", "N/A", "", "NaN", "#DIV/0!", "-"], [1, *[None] * 6]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["2024-01-31", "2024/2/1", "n/a"], [JAN_31, FEB_1, None]),
        (["31/01/2024", "01/02/2024"], [JAN_31, FEB_1]),
        (["1/31/24", "2/1/24"], [JAN_31, FEB_1]),
        (["01.02.2024"], [FEB_1]),
        (["31 Jan 2024", "1-FEB-24", "January 31, 2024"], [JAN_31, FEB_1, JAN_31]),
        (
            [
                "2024-01-31T13:05:00",
                "2024-01-31 1:05 PM",
                "2024-01-31T15:35:00.000+02:30",
                "31 Jan 2024 13:05Z",
            ],
            [datetime(2024, 1, 31, 13, 5)] * 4,
        ),
        (["Male", "male", "Male", "MALE.", "Cafe\u0301", "Café", "Café"], ["Male"] * 4 + ["Café"] * 3),
    ],
)
def test_spellings(learn, cells, values):
    assert learn(cells).frame["x"].to_list() == values


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "010", "12"],
        ["12345678901234567890", "12345678901234567891"],
        ["NA", "EU", "US", "UK", "None", "1.0", "1"],
        ["+", "-", "?"],
        ["1.2.10", "1.3.11"],
        ["0", "1", "2", "3+"] * 5,
    ],
)
def test_codes_and_labels_stay_as_typed(learn, cells):
    training = learn(cells, cells)
    assert training.frame["x"].to_list() == training.targets.to_list() == cells


@pytest.mark.parametrize(
    ("cells", "between", "message", "way_out", "values"),
    [
        (["1", "2", "ten"], ",", r"row 3 \(line 4\), column 'x': 'ten'", {"missing": ["Ten"]}, [1, 2, None]),
        (["1", "2", "inf"], ",", "row 3 .* infinite", {"skip": ["4"]}, [1, 2]),
        (["1,234", "2"], ";", "--decimal", {"decimal": "comma"}, [1.234, 2]),
        (["1.234", "2"], ";", "--decimal", {"decimal": "comma"}, [1234, 2]),
        (["1,234", "2"], "\t", "--decimal", {"decimal": "point"}, [1234, 2]),
        (["01/02/2024"], ",", "--dates", {"dates": "day-first"}, [FEB_1]),
        (["2024-01-31"] * 3 + ["soon"], ",", "'soon' is not a date", {"skip": ["3-5"]}, [JAN_31]),
        (["2024-01-31"] * 3 + ["2024-02-31"], ",", "is not a date", {"skip": ["3,4", "5"]}, [JAN_31]),
    ],
)
def test_a_doubt_is_named_and_an_option_settles_it(learn, cells, between, message, way_out, values):
    with pytest.raises(InputError, match=message):
        learn(cells, between=between)
    assert learn(cells, between=between, reading=Reading(**way_out)).frame["x"].to_list() == values


@pytest.mark.parametrize("cells", [["45322", "45323", "NA"], ["20240131", "20240201", ""]])
def test_numbers_are_dates_only_under_the_name_of_one(learn, cells):
    for name in ("date", "Order Date", "startDate"):
        assert learn(cells, name=name).frame[name].to_list() == [JAN_31, FEB_1, None]
    numbers = [int(cells[0]), int(cells[1]), None]
    for name in ("salary", "sales_to_date", "candidate"):
        assert learn(cells, name=name).frame[name].to_list() == numbers
    assert learn(cells, name="date", numeric=["date"]).frame["date"].to_list() == numbers
    assert learn([*cells, "7"], name="date").frame["date"].to_list() == [*numbers, 7]


def test_many_of_one_word_among_measurements_is_still_no_category(learn):
    with pytest.raises(InputError, match="'unknown' is not a number"):
        learn([*map(str, range(20)), *["unknown"] * 10])


def test_letter_case_in_short_codes_is_asked_about(learn):
    with pytest.raises(InputError, match="--case keep"):
        learn(["a", "A"])
    assert learn(["a", "A"], case="keep").frame["x"].to_list() == ["a", "A"]
    assert learn(["a", "A", "a"], case="ignore").frame["x"].to_list() == ["a"] * 3


def test_options_set_a_column_s_kind(learn):
    assert learn(["1", "2", "ten"], categorical=["x"]).frame["x"].to_list() == ["1", "2", "ten"]
    assert learn(["01", "02"], numeric=["X"]).frame["x"].to_list() == [1, 2]


@pytest.mark.parametrize(
    ("y", "options", "task", "targets"),
    [
        (["0", "1", "NA", "1.0"], {}, "classification", [0, 1, 1]),
        (["1", "2", "10"] * 2, {}, "classification", [1, 2, 10] * 2),
        (["1", "2", "10"] * 2, {"task": "regression"}, "regression", [1, 2, 10] * 2),
        (["1,5", "2", "", "3"], {}, "regression", [1.5, 2, 3]),
        (["100", "200", "350"], {}, "regression", [100, 200, 350]),
        (["1.1", "1.10", "1.2"], {"task": "classification"}, "classification", ["1.1", "1.10", "1.2"]),
        (["1", "2", "3", "x"], {"task": "classification"}, "classification", ["1", "2", "3", "x"]),
        (["true", "false", ""], {}, "classification", ["true", "false"]),
    ],
)
def test_tasks_and_targets(learn, y, options, task, targets):
    training = learn(["5"] * len(y), y, **options)
    assert (training.task, training.targets.to_list()) == (task, targets)
    assert training.dropped.tolist() == [row for row, cell in enumerate(y, 1) if cell in ("", "NA")]


def test_new_cells_take_the_model_s_spelling():
    cells, levels = (
        ["north ", "3.0", "NA", "?", "West", "a", "A", "07"],
        Levels(["North", "3", "NA", "a", "A", "7"]),
    )
    assert list(map(levels.spelled, cells)) == ["North", "3", "NA", None, "West", "a", "A", "07"]
