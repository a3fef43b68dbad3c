"""Reading a column as a given kind, or saying which cell stands in the way."""

import dataclasses
from collections.abc import Mapping
from typing import Any, TypeVar

import polars as pl

from nearwise.cli.columns.categories import TRUTHS
from nearwise.cli.columns.dates import read_dates
from nearwise.cli.columns.numbers import plain_numbers, read_numbers
from nearwise.cli.columns.spelling import Spelling, as_text, blanked, is_missing
from nearwise.cli.tables.table import Batch

Side = TypeVar("Side")

_NOUNS = {"number": "a number", "date": "a date", "boolean": "true or false"}


def learn_spelling(
    given: Spelling,
    cells: pl.DataFrame,
    kinds: Mapping[str, str],
    separator: str | None,
    saved: Mapping[str, Any],
) -> Spelling:
    """Settle what 1,234 and 01/02/2024 mean in each column of numbers or dates.

    The user's word comes first, then the column's other cells, then the file's other columns, then what was
    `saved` from the training file.
    """
    text = {column.name: column for column in cells if column.name in kinds and column.dtype == pl.String}
    marks = {name: _marks_shown(column) for name, column in text.items() if kinds[name] == "number"}
    orders = {name: read_dates(column).shown() for name, column in text.items() if kinds[name] == "date"}
    return dataclasses.replace(
        given,
        decimals=_settled(marks, given.decimal, _usual_mark(separator, saved.get("decimal"))),
        days_first=_settled(orders, given.day_first, saved.get("day_first")),
    )


def _usual_mark(separator: str | None, saved: str | None) -> str | None:
    """The mark of a file that shows none. "point" settles 1.234 but not 1,234; None settles neither."""
    if saved == ",":
        return None if separator in (",", None) else ","
    if separator == ",":
        return "."
    # Semicolons are what spreadsheets put between cells wherever commas are decimal.
    return None if separator == ";" and saved is None else "point"


def _marks_shown(text: pl.Series) -> set[str]:
    if not text.str.contains(r",|\.\d{3}(\D|$)").any():  # no comma, and no point that could mark thousands
        return {"."} if text.str.contains(r"\.\d").any() else set()
    marked = text.filter(text.str.contains("[.,]")).unique(maintain_order=True).head(10_000)
    return {"." if is_point else "," for is_point in read_numbers(marked).shown()}


def _settled(shown: Mapping[str, set[Any]], said: Side | None, usual: Side | None) -> dict[str, Side | None]:
    everywhere = set().union(*shown.values())
    choices = {
        name: {said} if said is not None else own or everywhere or {usual} for name, own in shown.items()
    }
    return {name: next(iter(sides)) if len(sides) == 1 else None for name, sides in choices.items()}


def convert(batch: Batch, name: str, kind: str, spelling: Spelling, advice: str = "") -> pl.Series:
    """A column as numbers, dates or booleans. `advice` adds a way out for a cell that is none."""
    column = spelling.without_missing(batch.cells.get_column(name))
    if kind == "number":
        values = _numbers(batch, column, spelling)
    elif kind == "date":
        values = _dates(batch, column, spelling)
    else:
        words = as_text(column).str.strip_chars().str.to_lowercase()
        values = words.replace_strict(TRUTHS, default=None, return_dtype=pl.Boolean)
    if values.null_count() > column.null_count():
        is_stray = values.is_null() & ~is_missing(as_text(column))
        if is_stray.any():
            raise batch.problem(
                name,
                is_stray,
                f"is not {_NOUNS[kind]}. Correct it, pass it to --missing if it stands for no value, "
                f"or leave out its line with --skip {batch.lines[is_stray.arg_true()[0]]}.{advice}",
            )
    return values.alias(name)


def _numbers(batch: Batch, column: pl.Series, spelling: Spelling) -> pl.Series:
    mark = spelling.decimals.get(column.name, spelling.decimal or "point")
    if column.dtype != pl.String or mark in (".", "point"):
        values = plain_numbers(column)
    else:
        simple = blanked(column, column.str.contains(".", literal=True))
        values = plain_numbers(simple.str.replace(",", ".", literal=True) if mark else simple)
    if column.dtype == pl.String and values.null_count() > column.null_count():
        # Only the cells that are still unread take the slow way.
        rest = (values.is_null() & column.is_not_null()).arg_true()
        readings = read_numbers(column.gather(rest))
        if mark not in (".", ",") and (is_ambiguous := readings.is_ambiguous()).any():
            raise batch.problem(
                column.name,
                pl.repeat(False, len(column), eager=True).scatter(rest, is_ambiguous),
                "may have three decimals, or be in the thousands. Pass --decimal point or --decimal comma.",
            )
        values = values.scatter(rest, readings.values(prefer_first=mark != ","))
    if (is_infinite := values.is_infinite()).any():
        raise batch.problem(
            column.name,
            is_infinite,
            "is infinite, so it has no distance. Correct it, or pass it to --missing.",
        )
    return values


def _dates(batch: Batch, column: pl.Series, spelling: Spelling) -> pl.Series:
    readings = read_dates(column, serials=True)
    day_first = spelling.days_first.get(column.name, spelling.day_first)
    if day_first is None and (is_ambiguous := readings.is_ambiguous()).any():
        raise batch.problem(
            column.name,
            is_ambiguous,
            "can be read in two ways. Pass --dates day-first or --dates month-first.",
        )
    if day_first is not None and (not day_first) in readings.shown():
        other = readings.second if day_first else readings.first
        raise batch.problem(
            column.name,
            readings[not day_first].is_null() & other.is_not_null(),
            f"cannot have the {'day' if day_first else 'month'} first, as the other dates are taken to. "
            "Correct it, or pass the right order to --dates.",
        )
    return readings.values(prefer_first=day_first is not False)
