"""Telling what kind of values each column of a training table holds."""

from typing import NamedTuple

import polars as pl

from nearwise.cli.columns.dates import could_be_dates, read_dates
from nearwise.cli.columns.numbers import plain_numbers, read_numbers
from nearwise.cli.columns.spelling import as_text, is_missing
from nearwise.cli.errors import quoted
from nearwise.cli.tables.table import Batch

MOST_CLASSES = 12  # whole numbers with more values than this are amounts
_CODE = r"^0\d+$|^\d{17,}$"  # as a number it would lose digits


class Guess(NamedTuple):
    kind: str  # number, date, boolean or category
    remark: str = ""


def guess_kind(batch: Batch, column: pl.Series) -> Guess:
    """A column with a few stray words among numbers is of numbers, so that converting it names them."""
    if column.dtype.is_numeric() or column.dtype == pl.Duration:
        return Guess("number")
    if column.dtype in (pl.Date, pl.Datetime):
        return Guess("date")
    if column.dtype != pl.String:
        return Guess("boolean" if column.dtype == pl.Boolean else "category")
    numbers = plain_numbers(column)
    plain = numbers.count()
    if 0 < plain == column.count() and not column.str.contains(_CODE).any():
        return Guess("number")
    unread = column.filter(numbers.is_null()).drop_nulls().alias("text").value_counts()
    unread = unread.filter(~is_missing(unread["text"]))
    if not plain and unread.is_empty():
        return Guess("category")
    if not plain and unread["text"].str.to_lowercase().is_in(["true", "false"]).all():
        return Guess("boolean")

    total = plain + unread["count"].sum()
    words = unread.filter(read_numbers(unread["text"]).values().is_null()) if unread.height else unread
    if words["count"].sum() <= total / 2:
        if (is_code := column.str.contains(_CODE)).any():
            return Guess("category", f"codes such as {quoted(column.filter(is_code)[0])}")
        if words.is_empty() or _are_strays(words, int(total), column.n_unique() - words.height):
            return Guess("number")
        first = column.is_in(words["text"].implode()).arg_true()[0]
        return Guess(
            "category", f"numbers and words, such as {quoted(column[first])} in {batch.place(first)}"
        )
    if could_be_dates(words["text"]):
        others = unread.filter(read_dates(unread["text"]).values().is_null())
        if others["count"].sum() + plain <= max(total / 10, min(2, total / 3)):
            return Guess("date")
    return Guess("category")


def _are_strays(words: pl.DataFrame, total: int, distinct_numbers: int) -> bool:
    """Whether the words among the numbers are intruders, unlike the '3+' among 0, 1 and 2."""
    count = int(words["count"].sum())
    if distinct_numbers <= MOST_CLASSES and (words["count"] >= 5).all():
        return False
    return count <= max(2, total / 10) or words.height <= 2


def guess_task(values: pl.Series) -> tuple[str, str]:
    """Classification or regression for a target of numbers, and why."""
    distinct = values.n_unique()
    if distinct <= 2:
        return "classification", f"has only {distinct} values"
    if not (values == values.floor()).all():
        return "regression", "holds numbers with decimals"
    if distinct <= min(MOST_CLASSES, len(values) / 2):
        return "classification", f"holds only {distinct} different whole numbers"
    return "regression", f"holds {distinct:,} different numbers"


def whole_labels(column: pl.Series) -> pl.Series:
    """Labels as integers if that changes no spelling, so that 10 sorts after 9; otherwise as text."""
    text = as_text(column)
    whole = text.cast(pl.Int64, strict=False)
    return whole if whole.cast(pl.String).equals(text) else text
