"""What is written can be read back, and stays text."""

import csv
import datetime
import gzip
import os
from pathlib import Path

import openpyxl
import polars as pl
import pytest

from nearwise.tables.io import sheet
from nearwise.tables.io.limits import InputError
from nearwise.tables.io.writing import output_format, write_table

FORMULAS = ["=1+1", "@SUM(A1)", "+A1", "-2+3", "\t=cmd|x", "=\nA1", '=HYPERLINK("x")', '=""&""']
HARMLESS = ["+", "-", "--", "+/-", "=", "<=50K", "-1.5", "+1e-3", "-1,5", "007", "a=b", "<r>x</r>", "{=A1}"]


def test_formulas_are_disarmed_in_csv(write):
    write_table([pl.DataFrame({"=A1": FORMULAS + HARMLESS})], "out.csv", "csv")
    with open("out.csv", newline="") as file:
        cells = [row[0] for row in csv.reader(file)]
    assert cells == [f"'{cell}" for cell in ["=A1", *FORMULAS]] + HARMLESS


def test_a_workbook_holds_text_and_numbers_but_no_formula(write):
    write_table([pl.DataFrame({"=A1": [*FORMULAS, *HARMLESS, "12", "1.10"]})], "out.xlsx", "xlsx")
    cells = [row[0] for row in openpyxl.load_workbook("out.xlsx").active.rows]
    expected = ["=A1", *FORMULAS, *(-1.5 if cell == "-1.5" else cell for cell in HARMLESS), 12, 1.1]
    assert [cell.value for cell in cells] == expected
    assert {cell.data_type for cell in cells} == {"s", "n"}


def test_a_workbook_s_header_stays_text_and_its_dates_dates(write):
    day, moment = datetime.date(2024, 1, 31), datetime.datetime(2024, 1, 31, 13, 5)
    write_table([pl.DataFrame({"<r>x</r>": [day], "b": [moment]})], "out.xlsx", "xlsx")
    rows = list(openpyxl.load_workbook("out.xlsx").active.values)
    assert rows == [("<r>x</r>", "b"), (datetime.datetime(2024, 1, 31), moment)]


def test_batches_are_joined_in_every_format(write):
    frames = [pl.DataFrame({"a": [1], "b": [None]}), pl.DataFrame({"a": [2.5], "b": ["x"]})]
    readers = {
        "out.CSV": pl.read_csv,
        "out.tsv": lambda path: pl.read_csv(path, separator="\t"),
        "out.csv.gz": lambda path: pl.read_csv(gzip.decompress(Path(path).read_bytes())),
        "out.jsonl": pl.read_ndjson,
        "out.parquet": pl.read_parquet,
    }
    for path, read in readers.items():
        write_table(frames, path, output_format(path, None))
        assert read(path).rows() == [(1, None), (2.5, "x")], path


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet", "xlsx"])
def test_an_interrupted_write_leaves_the_old_file(write, form):
    def frames():
        yield pl.DataFrame({"a": [1]})
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_table(frames(), write("old", "out"), form)
    assert (os.listdir(), Path("out").read_text()) == (["out"], "old")


def test_what_does_not_fit_is_refused(write, monkeypatch):
    monkeypatch.setattr(sheet, "_SHEET_ROWS", 3)
    with pytest.raises(InputError, match="A sheet holds 2 rows"):
        write_table([pl.DataFrame({"a": [1, 2, 3]})], "out.xlsx", "xlsx")
    with pytest.raises(InputError, match="key 'b'"):
        write_table([pl.DataFrame({"a": [1]}), pl.DataFrame({"a": [1], "b": [2]})], "out.csv", "csv")
    with pytest.raises(InputError, match="--format"):
        output_format("out.docx", None)
