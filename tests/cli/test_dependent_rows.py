"""Groups, time and rare classes, through the commands."""

import numpy as np
import pytest
from auto.tables import sales, visits


def as_csv(frame, target):
    return frame.assign(outcome=target).to_csv(index=False)


@pytest.mark.parametrize("options", [[], ["--group", "Patient ID"], ["--id", "patient_id"]])
def test_fit_and_predict_say_what_new_groups_can_expect(run, write, options):
    (frame, outcomes), (new, _) = visits(60), visits(20, seed=1, first=100)
    said = " ".join(run("fit", write(as_csv(frame, outcomes)), "-t", "outcome", *options).out.split())
    assert "on rows of a new 'patient_id'" in said
    assert "Rows like the training rows can expect" in said
    new.loc[:39, "patient_id"] = "p3"
    said = " ".join(run("predict", "table.nearwise", write(new.to_csv(index=False), "new.csv")).err.split())
    assert "For 120 of 160 rows, expect R²" in said


def test_time_is_found_told_or_denied(run, write):
    table = write(as_csv(*sales(300)))
    found, told, denied = (
        run("fit", table, "-t", "outcome", "--json", *options).json()
        for options in ([], ["--time", "day"], ["--independent"])
    )
    assert found["time_columns"] == told["time_columns"] == ["day"]
    assert told["estimated_score"] == told["estimates"]["later"] < denied["estimated_score"] - 0.1
    assert denied["time_columns"] == []
    assert (
        "neither the group nor the time"
        in run("fit", table, "-t", "outcome", "--time", "outcome", fails=True).err
    )


def test_predict_names_a_column_that_has_gone_empty(run, write):
    frame, sold = sales(300)
    run("fit", write(as_csv(frame, sold)), "-t", "outcome")
    new = write(frame.assign(price=np.nan).to_csv(index=False), "new.csv")
    assert "Column 'price' is empty in 100% of these rows" in run("predict", "table.nearwise", new).err
    assert "Column" not in run("predict", "table.nearwise", "table.csv").err


def test_positive_and_threshold_decide_the_prediction(run, write):
    frame, sold = sales(300)
    table = write(as_csv(frame, np.where(sold > sold.quantile(0.3), "Yes", "No")))
    run("fit", table, "-t", "outcome", "--positive", "yes", "--threshold", "0.9", "--scoring", "f1")
    rows = run("predict", "table.nearwise", table, "--probabilities").rows()
    assert [row["prediction"] == "Yes" for row in rows] == [
        float(row["probability_Yes"]) >= 0.9 for row in rows
    ]
    assert "none of the classes: No" in run("fit", table, "-t", "outcome", "--positive", "1", fails=True).err
    assert "is for classes" in run("fit", table, "-t", "price", "--threshold", "0.2", fails=True).err
